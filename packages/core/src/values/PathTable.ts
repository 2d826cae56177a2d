import * as StepPath from "./StepPath.ts"

/** Stands for the pass at `index` of the loop at `path`, and for all later ones. It is stored. */
export const getPassRange = (path: string, index: number) => `${path}/${index}+`

/** The pass that a segment under a loop belongs to, as in `3`, `until:3` and `3+`. */
const getPassIndex = (path: string) => Number(/[/:](\d+)\+?$/.exec(path)?.[1])

/** Values by path or by range of passes. */
export class PathTable<A> {
  readonly #byPath = new Map<string, A>()
  /** By the path of the loop, highest start first. */
  readonly #ranges = new Map<string, { readonly start: number; readonly value: A }[]>()

  constructor(entries: Iterable<readonly [string, A]>) {
    for (const [path, value] of entries) {
      const isRange = /\/\d+\+$/.test(path) && StepPath.listSegments(path).length % 2 === 0
      if (isRange) this.#ranges.getOrInsert(StepPath.getParent(path), []).push({ start: getPassIndex(path), value })
      else this.#byPath.set(path, value)
    }
    for (const ranges of this.#ranges.values()) ranges.sort((a, b) => b.start - a.start)
  }

  /** The value of the innermost path or range that `key` lies at or under. */
  find(key: string): A | undefined {
    for (const path of StepPath.listPrefixes(key).toReversed()) {
      const ranges = this.#ranges.size > 0 ? this.#ranges.get(StepPath.getParent(path)) : undefined
      const value = this.#byPath.get(path) ?? ranges?.find(({ start }) => start <= getPassIndex(path))?.value
      if (value !== undefined) return value
    }
    return undefined
  }
}
