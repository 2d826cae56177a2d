import diff from "microdiff"

export const DRAFT_KINDS = ["workflow", "agent", "row", "note"] as const
export type DraftKind = (typeof DRAFT_KINDS)[number]

/** What the server has of a draft. For a workflow or an agent, each `body` is a graph or a config as it was written. */
export interface Snapshot {
  readonly name: string
  readonly body: unknown
  readonly revision: number
  /** The latest published version, where there are versions. */
  readonly version?: { readonly id: string; readonly versionNumber: number; readonly body: unknown }
}

export interface PublishedVersion {
  readonly versionId: string
  readonly versionNumber: number
}

/** How a `Draft` reads and writes one workflow, agent, eval row or feedback note. */
export interface DraftSource<Value> {
  readonly kind: DraftKind
  readonly id: string
  /** Whether it is saved only on request. That suits a value that takes effect as soon as it is saved. */
  readonly isManual?: boolean
  /** Resolves to `undefined` if it has been deleted. */
  load(): Promise<Snapshot | undefined>
  parse(body: unknown): Value
  save(value: Value, revision: number): Promise<{ revision: number }>
  publish?(
    value: Value,
    revision: number,
    changeNote: string | undefined,
  ): Promise<PublishedVersion & { revision: number }>
  /** Whether two values would run alike, so that publishing one after the other makes an empty version. */
  isEquivalent?(left: Value, right: Value): boolean
  /** Adds to each next value what must outlast the previous one, also across an undo. */
  carryOver?(previous: Value, next: Value): Value
}

/** Ignores the order of keys and the properties that are undefined. */
export const isSameJson = (left: unknown, right: unknown) =>
  diff(...(JSON.parse(JSON.stringify([[left], [right]])) as [unknown[], unknown[]]), { cyclesFix: false }).length === 0
