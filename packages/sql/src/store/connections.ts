// The rows of connections and of their tools.
import * as Effect from "effect/Effect"
import type { RemoteTool } from "#internal/core"
import { bindList, sql, type Statement } from "../db/sql.ts"
import { decode, type Store } from "./Store.ts"

export interface Connection {
  readonly name: string
  readonly kind: "mcp" | "openapi"
  /** `null` for a document that was given as text. */
  readonly url: string | null
  readonly baseUrl: string | null
  readonly credential: string | null
  readonly tools: readonly RemoteTool[]
}

/** A connection as it is stored. */
export interface StoredConnection extends Connection {
  readonly updatedAt: number
  readonly updatedBy: string | null
}

export const listConnections = Effect.fnUntraced(function* (store: Store) {
  const [rows = [], toolRows = []] = yield* store.run([
    sql`SELECT name, kind, url, base_url AS "baseUrl", credential, updated_at AS "updatedAt", updated_by AS "updatedBy"
      FROM wf_connection ORDER BY name`,
    sql`SELECT connection_name, definition FROM wf_connection_tool ORDER BY id`,
  ])
  const toolsByName = Map.groupBy(toolRows, (row) => row.connection_name)
  return rows.map((row) => {
    const tools = toolsByName.get(row.name)?.map(({ definition }) => decode<RemoteTool>(definition)) ?? []
    return { ...row, tools } as unknown as StoredConnection
  })
})

export const findConnectionTools = (store: Store, ids: readonly string[]) =>
  Effect.map(
    store.rows(sql`SELECT definition FROM wf_connection_tool WHERE id IN ${bindList(ids)} ORDER BY id`, {}),
    (rows) => rows.map(({ definition }) => decode<RemoteTool>(definition)),
  )

const buildDeletion = (name: string) => [
  sql`DELETE FROM wf_connection_tool WHERE connection_name = ${name}`,
  sql`DELETE FROM wf_connection WHERE name = ${name} RETURNING name`,
]

export const buildConnectionWrites = (connection: StoredConnection): Statement[] => {
  const { name, kind, url, baseUrl, credential, tools, updatedAt, updatedBy } = connection
  return [
    ...buildDeletion(name),
    sql`INSERT INTO wf_connection (name, kind, url, base_url, credential, updated_at, updated_by)
      VALUES (${name}, ${kind}, ${url}, ${baseUrl}, ${credential}, ${updatedAt}, ${updatedBy})`,
    ...tools.map(
      (tool) =>
        sql`INSERT INTO wf_connection_tool (id, connection_name, definition) VALUES (${tool.id}, ${name}, ${JSON.stringify(tool)})`,
    ),
  ]
}

/** Returns whether there was such a connection. */
export const deleteConnectionRows = (store: Store, name: string) =>
  Effect.map(store.run(buildDeletion(name)), (results) => results.at(-1)!.length > 0)
