// A connection's file has its tools as they were read, so that an import needs no network and repeats exactly.
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { canonicalJson, decodeWithIssues, RemoteTool } from "#internal/core"
import type { Statement } from "../../db/sql.ts"
import { findConnectionProblem } from "../../runtime/connections/manage.ts"
import { buildConnectionWrites, type Connection, listConnections } from "../../store/connections.ts"
import { Storage } from "../../store/Store.ts"
import type { SpecChange, SpecFile } from "./format.ts"

const optionalText = Schema.optional(Schema.NonEmptyString)
const ConnectionFile = Schema.Struct({
  $schema: optionalText,
  kind: Schema.Literals(["mcp", "openapi"]),
  name: Schema.NonEmptyString,
  url: optionalText,
  baseUrl: optionalText,
  credential: optionalText,
  tools: Schema.Array(RemoteTool),
})

export const isConnectionPath = (path: string) => /^connections\/[^/]+$/.test(path)

const toFile = ({ kind, name, url, baseUrl, credential, tools }: Connection) => ({
  path: `connections/${name}.json`,
  content: Record.filter({ kind, name, url, baseUrl, credential, tools }, (value) => value !== null) as Record<
    string,
    unknown
  >,
})

export const exportConnections = () =>
  Effect.map(Storage.use(listConnections), (connections) => connections.map(toFile))

/** A connection that the files leave out stays, since it cannot be archived. */
export const planConnections = Effect.fnUntraced(function* (files: readonly SpecFile[], by: string | undefined) {
  const [problems, changes, writes]: [string[], SpecChange[], Statement[]] = [[], [], []]
  const stored = new Map((yield* exportConnections()).map(({ path, content }) => [path, content]))
  const updatedAt = (yield* Storage).now()
  for (const { path, content } of files.filter(({ path }) => isConnectionPath(path))) {
    const decoded = decodeWithIssues(ConnectionFile, content, { closed: true })
    if (Result.isFailure(decoded)) {
      problems.push(...decoded.failure.map(({ message }) => `${path}: ${message}`))
      continue
    }
    const { kind, name, url = null, baseUrl = null, credential = null } = decoded.success
    const tools = decoded.success.tools.toSorted((a, b) => (a.id < b.id ? -1 : 1))
    const connection = { kind, name, url, baseUrl, credential, tools }
    const file = toFile(connection)
    const problem =
      file.path === path
        ? yield* findConnectionProblem(connection)
        : `its name is "${name}", so it must be named ${file.path}.`
    if (problem) problems.push(`${path}: ${problem}`)
    const earlier = stored.get(path)
    const fields = Object.keys(connection).filter(
      (field) => canonicalJson(file.content[field]) !== canonicalJson(earlier?.[field]),
    )
    if (fields.length === 0) continue
    changes.push(earlier ? { path, action: "update", fields } : { path, action: "create", fields: [] })
    writes.push(...buildConnectionWrites({ ...connection, updatedAt, updatedBy: by ?? null }))
  }
  return { problems, changes, writes }
})
