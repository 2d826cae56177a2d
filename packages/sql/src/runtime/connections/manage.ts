// The operations on a workspace's connections.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import {
  CONNECTION_NAME,
  type ConnectionSource,
  discoverOperations,
  Egress,
  formatPreview,
  getConnectionPrefix,
  getErrorMessage,
  isConnectionToolId,
  type Selection,
  selectTools,
} from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { createNotFoundError, InvalidRequestError } from "../../db/errors.ts"
import {
  buildConnectionWrites,
  type Connection,
  deleteConnectionRows,
  type StoredConnection,
} from "../../store/connections.ts"
import { Storage } from "../../store/Store.ts"
import { createCredentialLookup } from "../credentials/lookup.ts"
import { WorkerConfig } from "../options/WorkerConfig.ts"

/** A connection to store. `by` names who stored it. */
export interface NewConnection extends ConnectionSource, Selection {
  readonly name: string
  readonly by?: string | undefined
}

const MAX_NAME_LENGTH = 24
const MAX_TOOLS = 200
/** A row on D1 may have 2 MB. */
const MAX_TOOL_LENGTH = 512 * 1024

const reject = (message: string) => new InvalidRequestError({ message })

/** What a source offers. Nothing is stored. */
export const discoverConnection = Effect.fnUntraced(function* (source: ConnectionSource) {
  const services = (yield* Effect.context<Storage>()) as Context.Context<Storage | Egress>
  const egress = Context.getOrUndefined(services, Egress)
  if (!egress)
    return yield* reject("Connections need the host's config, for its egress rules. Pass config to this client.")
  const context = { workspace: (yield* Storage).workspace, env: (yield* WorkerConfig).env }
  const access = { egress, lookUpCredential: createCredentialLookup(services)(context) }
  return yield* Effect.mapError(discoverOperations(access, source), reject)
})

const findNameProblem = (name: string) =>
  CONNECTION_NAME.test(name) && name.length <= MAX_NAME_LENGTH
    ? undefined
    : `name must be a letter and then up to ${MAX_NAME_LENGTH - 1} letters, digits and single "_" or "-", not ${formatPreview(name)}.`

/** Why `connection` cannot be stored, if there is a reason. */
export const findConnectionProblem = Effect.fnUntraced(function* ({ name, tools }: Connection) {
  const registry = Option.getOrUndefined(yield* Effect.serviceOption(ToolRegistry))
  if (tools.length > MAX_TOOLS)
    return `A connection may have ${MAX_TOOLS} tools, not ${tools.length}. Choose some with operations.`
  const ids = new Set<string>()
  for (const tool of tools) {
    const { id } = tool
    if (!id.startsWith(getConnectionPrefix(name)) || !isConnectionToolId(id) || ids.has(id))
      return `The id "${id}" must be unique, and be "${getConnectionPrefix(name)}" and then letters, digits, "_" or "-".`
    if (registry?.has(id)) return `The host already has a tool "${id}". Choose another name for the connection.`
    if (JSON.stringify(tool).length > MAX_TOOL_LENGTH)
      return `The schemas of "${tool.name}" have more than ${MAX_TOOL_LENGTH} characters.`
    ids.add(id)
  }
  return findNameProblem(name)
})

/** Reads the source, and creates or replaces the connection with the chosen operations as they are now. */
export const setConnection = Effect.fnUntraced(function* (given: NewConnection) {
  const { name, kind, url = null, baseUrl = null, credential = null, by = null } = given
  const nameProblem = findNameProblem(name)
  if (nameProblem) return yield* reject(nameProblem)
  const offer = yield* discoverConnection(given)
  const tools = yield* Effect.try({
    try: () => selectTools(offer, given, getConnectionPrefix(name)).toSorted((a, b) => (a.id < b.id ? -1 : 1)),
    catch: (thrown) => reject(`The connection "${name}" ${getErrorMessage(thrown)}`),
  })
  const store = yield* Storage
  const connection: StoredConnection = {
    name,
    kind,
    url,
    baseUrl,
    credential,
    tools,
    updatedAt: store.now(),
    updatedBy: by,
  }
  const problem = yield* findConnectionProblem(connection)
  if (problem) return yield* reject(problem)
  yield* store.run(buildConnectionWrites(connection))
  return connection
})

export const deleteConnection = Effect.fnUntraced(function* (name: string) {
  if (!(yield* deleteConnectionRows(yield* Storage, name))) yield* createNotFoundError("connection", name)
})
