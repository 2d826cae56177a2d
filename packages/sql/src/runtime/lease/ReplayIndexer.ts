import { StepPath } from "#internal/core"
import type { IndexedRow, ReplayIndex } from "../../store/replay-index.ts"

/** A larger index would not fit in a row of D1, and a replay of that many rows gains little from it. */
const MAX_LISTED_CURSORS = 50_000

/** Tracks which of a run's rows no checkpoint stands for, so that a claim reads only those. */
export class ReplayIndexer {
  /** In the order of their cursors. */
  #rows: IndexedRow[] = []
  #head: number
  /** The cursor of the latest checkpoint, by the path of its node. */
  readonly #checkpointCursors = new Map<string, number>()
  #hasNewCheckpoint = false
  #indexedRowCount = 0

  constructor(rows: readonly IndexedRow[], stored: ReplayIndex | undefined) {
    this.#head = stored?.head ?? Infinity
    for (const { cursor, key } of rows.toSorted((a, b) => a.cursor - b.cursor)) this.addRow(cursor, key)
    this.#hasNewCheckpoint = false
  }

  get rowCount(): number {
    return this.#rows.length
  }

  addRow(cursor: number, key: string): void {
    this.#rows.push({ cursor, key })
    const path = StepPath.findCheckpointOwner(key)
    if (path === undefined) return
    this.#checkpointCursors.set(path, cursor)
    this.#hasNewCheckpoint = true
  }

  /** A new index, if one is due. The rows must have grown by half, so that the cost of a row stays constant. */
  takeIndex(): Omit<ReplayIndex, "usage"> | undefined {
    if (!this.#hasNewCheckpoint || this.#rows.length < this.#indexedRowCount * 1.5) return undefined
    this.#hasNewCheckpoint = false
    const tail = this.#rows.at(-1)!.cursor
    this.#rows = this.#rows.filter((row) => {
      if (!this.#isSuperseded(row)) return true
      this.#head = Math.min(this.#head, row.cursor - 1)
      return false
    })
    this.#indexedRowCount = this.#rows.length
    const cursors = this.#rows.flatMap(({ cursor }) => (cursor > this.#head ? cursor : []))
    const isUseful = this.#head < Infinity && cursors.length <= MAX_LISTED_CURSORS
    return isUseful ? { head: this.#head, cursors, tail } : undefined
  }

  #isSuperseded({ cursor, key }: IndexedRow): boolean {
    for (let end = key.indexOf("/"); end >= 0; end = key.indexOf("/", end + 1))
      if (cursor < (this.#checkpointCursors.get(key.slice(0, end)) ?? 0)) return true
    return false
  }
}
