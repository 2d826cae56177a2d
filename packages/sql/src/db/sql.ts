import type { BaseSQLiteDatabase } from "drizzle-orm/sqlite-core"
import type { SqliteRemoteDatabase } from "drizzle-orm/sqlite-proxy"
import type * as Effect from "effect/Effect"
import type { BoundValue, SqlValue } from "./dialect/compile.ts"
import type { StorageError } from "./errors.ts"

/** A parameter that takes I/O to produce, such as the key of a spilled value. */
export class DeferredParam {
  readonly resolve: Effect.Effect<string, StorageError>
  /** The run under whose id `resolve` writes a blob. */
  readonly runId: string | undefined
  constructor(resolve: DeferredParam["resolve"], runId?: string) {
    this.resolve = resolve
    this.runId = runId
  }
}

export type { BoundValue, SqlValue }
/** What a statement may bind: a value, or one that is known only when the statement is written. */
export type Param = BoundValue | DeferredParam
/** One row of a result, by column name. */
export type Row = Record<string, SqlValue>

/** Lets a connection merge statements with the same text, from all batches of a commit, by repeating their `VALUES` row. */
export interface Merge {
  /** Where in the transaction the merged statement runs. */
  readonly position: "first" | "last"
  /** Of a workspace's statements with one key, only the latest runs. */
  readonly key: string | object | undefined
}

/** SQL text, and the values of its placeholders. */
export class Statement<P = Param> {
  readonly text: string
  readonly params: P[]
  merge?: Merge | undefined
  /** Returns each row as an array, as Drizzle requires. */
  asArrays?: boolean | undefined
  constructor(text: string, params: P[]) {
    this.text = text
    this.params = params
  }
}

/** What a batch locks before its first statement, on a database that does not serialize its writers. */
export interface Locks {
  /** Locks the root of each of these runs. All writes to a run tree hold that lock. */
  readonly runIds?: readonly string[]
  /** The same, where the roots are known. */
  readonly rootRunIds?: readonly string[]
  /** Also locks the thread, the concurrency key and the workspace limit of each of `runIds`. */
  readonly changesAdmission?: boolean
  /** Named locks within the workspace. */
  readonly keys?: readonly string[] | undefined
  /** The statements take their own locks with `SKIP LOCKED`, so they share no transaction. */
  readonly skipsLocked?: boolean
}

export interface BatchOptions {
  /** The value of the `workspace` column to which every statement is confined. Without it, they run as written. */
  readonly workspace?: string | undefined
  /** By default, a batch that writes excludes the other such batches of its workspace. */
  readonly locks?: Locks | undefined
  /** The statements only read, and look up a few of many rows. A planner must not scan a table for them, whatever it estimates. */
  readonly usesIndexes?: boolean | undefined
  /** The host's client, in whose open transaction the batch runs. */
  readonly transaction?: object | undefined
}

/** What a platform implements for its database. It returns Promises because Drizzle shares it. */
export interface SqlConnection {
  /** Whether several transactions can write at once, so that `Locks` and `FOR UPDATE` have an effect. */
  readonly hasRowLocks?: boolean
  /** Runs the statements in one transaction, and resolves with the rows of each once that is durable. */
  batch(statements: readonly Statement<BoundValue>[], options?: BatchOptions): Promise<Row[][]>
  /** For group commit: commits the pending batches without waiting for more. */
  flush?(): void
}

/** The plus changes no value. Without it, SQLite plans a statement that sorts or limits anew each time it is bound. */
const PARAMETER = "+?"

type Interpolation<P> = P | Statement<P> | boolean | undefined

const texts = new WeakMap<TemplateStringsArray, string>()
const joinWithParameters = (strings: TemplateStringsArray) => strings.join(PARAMETER)

const latestTexts = new WeakMap<TemplateStringsArray, { readonly parts: readonly string[]; readonly text: string }>()

/** Returns the same string as last time for the same `parts`. A new one is flattened and hashed to find its compiled form. */
function joinWithParts(strings: TemplateStringsArray, parts: readonly string[]): string {
  const latest = latestTexts.get(strings)
  if (latest?.parts.every((part, index) => part === parts[index])) return latest.text
  const text = strings.reduce((text, string, index) => text + parts[index - 1]! + string)
  latestTexts.set(strings, { parts, text })
  return text
}

/**
 * A statement whose values are all bound, never spliced. Another statement may stand in it as a fragment.
 * Write it in the SQL that `dialect/` translates. The journal uses this because a query builder costs more than its writes.
 */
export function sql(strings: TemplateStringsArray, ...values: Interpolation<BoundValue>[]): Statement<BoundValue>
export function sql(strings: TemplateStringsArray, ...values: Interpolation<Param>[]): Statement
export function sql(strings: TemplateStringsArray, ...values: Interpolation<Param>[]): Statement {
  let isFlat = true
  for (let i = 0; i < values.length; i++) {
    const value = values[i]
    if (value === undefined) values[i] = null
    else if (typeof value === "boolean") values[i] = Number(value)
    else if (value instanceof Statement) isFlat = false
  }
  if (isFlat) {
    return new Statement(texts.getOrInsertComputed(strings, joinWithParameters), values as Param[])
  }
  const parts: string[] = []
  const params: Param[] = []
  for (const value of values) {
    const isFragment = value instanceof Statement
    parts.push(isFragment ? value.text : PARAMETER)
    if (isFragment) for (const param of value.params) params.push(param)
    else params.push(value as Param)
  }
  return new Statement(joinWithParts(strings, parts), params)
}

/** A list for `IN`, in one parameter: D1 allows only 100 to a statement. */
export const bindList = (values: readonly SqlValue[]) => sql`LIST(${values})`

/** Rolls the whole batch back unless the condition is true. */
export const guard = (condition: Statement) => sql`INSERT INTO wf_guard SELECT 1 WHERE NOT (${condition})`

export function withMerge(position: Merge["position"], key: Merge["key"], statement: Statement): Statement {
  statement.merge = { position, key }
  return statement
}

/** A Drizzle handle on a database, with its connection. */
export type WfDb = BaseSQLiteDatabase<"async", unknown> &
  Pick<SqliteRemoteDatabase, "batch"> & { readonly driver: SqlConnection }
