import { hash } from "node:crypto"
import type * as pg from "pg"
import type { BoundValue, Row } from "#internal/sql"
import { decodeValue, encodeValue, FLOAT_OID } from "./values.ts"

/** A statement in PostgreSQL's own SQL. */
export interface Query {
  readonly text: string
  readonly values: readonly BoundValue[]
  readonly asArrays?: boolean | undefined
  /** Without it, the rows are discarded. */
  readonly onRows?: ((rows: Row[]) => void) | undefined
}

/** The part of `pg`'s connection that a custom query writes to. Its published types lack the current signatures. */
interface Protocol {
  readonly stream: { cork(): void; uncork(): void }
  close(message: { type: "S"; name: string }): void
  parse(message: { name: string; text: string; types: number[] }): void
  bind(message: { statement: string; values: (string | null)[] }): void
  describe(message: { type: "P" }): void
  execute(): void
  sync(): void
}

const MAX_CACHED_TEXTS = 2000
const descriptions = new Map<string, { readonly name: string; readonly returnsRows: boolean }>()
const preparedNames = new WeakMap<object, Set<string>>()

/** A statement's name is a hash of its text, so it means the same on any server connection behind a pooler. */
function describeText(text: string) {
  if (descriptions.size > MAX_CACHED_TEXTS) descriptions.clear()
  return descriptions.getOrInsertComputed(text, () => ({
    name: `weft_${hash("sha256", text).slice(0, 32)}`,
    returnsRows: /^(SELECT|WITH|EXPLAIN|SHOW)\b|\bRETURNING\b/i.test(text),
  }))
}

const isFloat = (value: BoundValue) => typeof value === "number" && !Number.isSafeInteger(value)

/** Writes `queries` and one Sync. Returns the name of each. */
function writeQueries(
  connection: Protocol,
  queries: readonly Query[],
  prepared: ReadonlySet<string> | undefined,
): string[] {
  const parsedNow = new Set<string>()
  const names = queries.map(({ text, values, onRows }) => {
    const description = describeText(text)
    // The server infers `bigint` for a time, and would reject a fraction as its text.
    const types = values.some(isFloat) ? values.map((value) => (isFloat(value) ? FLOAT_OID : 0)) : []
    const name = prepared && types.length === 0 ? description.name : ""
    if (name === "" || !(prepared!.has(name) || parsedNow.has(name))) {
      // An earlier pipeline may have failed after preparing it.
      if (name !== "") connection.close({ type: "S", name })
      connection.parse({ name, text, types })
      parsedNow.add(name)
    }
    connection.bind({ statement: name, values: values.map(encodeValue) })
    if (onRows && description.returnsRows) connection.describe({ type: "P" })
    connection.execute()
    return name
  })
  connection.sync()
  return names
}

/**
 * Runs `queries` in one round trip. The server skips those after one that fails.
 * `pg` sends a Sync after each query, so this uses its interface for custom queries.
 */
export function runPipeline(
  client: pg.ClientBase,
  queries: readonly Query[],
  preparesStatements: boolean,
): Promise<void> {
  const { promise, resolve, reject } = Promise.withResolvers<void>()
  const prepared = preparesStatements ? preparedNames.getOrInsertComputed(client, () => new Set()) : undefined
  let index = 0
  let rows: unknown[] = []
  let fields: pg.FieldDef[] = []
  let names: string[] = []

  // A client in pipeline mode accepts only instances of its own Query class.
  const { Query } = client.constructor as unknown as typeof pg
  const query = Object.assign(new Query(""), {
    callback: (error?: unknown) => (error ? reject(error) : resolve()),
    submit(connection: unknown) {
      const protocol = connection as Protocol
      protocol.stream.cork()
      names = writeQueries(protocol, queries, prepared)
      protocol.stream.uncork()
    },
    handleRowDescription: (message: { fields: pg.FieldDef[] }) => (fields = message.fields),
    handleDataRow(message: { fields: (string | null)[] }) {
      const { asArrays, onRows } = queries[index]!
      if (!onRows) return
      const row = (asArrays ? [] : {}) as Row
      for (const [i, { name, dataTypeID }] of fields.entries())
        row[Array.isArray(row) ? i : name] = decodeValue(message.fields[i] ?? null, dataTypeID)
      rows.push(row)
    },
    handleCommandComplete() {
      prepared?.add(names[index]!)
      queries[index++]!.onRows?.(rows as Row[])
      rows = []
    },
  })
  client.query(query)
  return promise
}
