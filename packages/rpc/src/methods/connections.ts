// Remote MCP servers and OpenAPI documents, whose operations are tools.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { POLICY_OPTIONS, RECOVERY_CLASSES, type RemoteTool } from "#internal/core"
import { Definitions, type StoredConnection } from "weft-sdk/storage"
import { Flag, Id, Json, optional, Text, TextOrNull, Time } from "../table/fields.ts"
import { command, method } from "../table/method.ts"

const Kind = Schema.Literals(["mcp", "openapi"])
const sourceFields = {
  kind: Kind,
  url: optional(Text),
  document: optional(Json),
  baseUrl: optional(Text),
  credential: optional(Id),
}
const operationFields = {
  name: Text,
  description: Text,
  /** The HTTP method of an OpenAPI operation. */
  method: TextOrNull,
  recovery: Schema.Literals(RECOVERY_CLASSES),
}
const Connection = Schema.Struct({
  name: Id,
  kind: Kind,
  url: TextOrNull,
  baseUrl: TextOrNull,
  credential: TextOrNull,
  tools: Schema.Array(Schema.Struct({ id: Id, ...operationFields, needsApproval: Flag })),
  updatedAt: Time,
  updatedBy: TextOrNull,
})

const describeOperation = ({ name, description, recovery, target }: Omit<RemoteTool, "id">) => ({
  name,
  description,
  method: target.kind === "openapi" ? target.method : null,
  recovery,
})

const describeConnection = (connection: StoredConnection) => ({
  ...connection,
  tools: connection.tools.map((tool) => ({
    id: tool.id,
    ...describeOperation(tool),
    needsApproval: tool.needsApproval ?? false,
  })),
})

export const connectionMethods = {
  listConnections: method({
    summary: "Every connection, with its tools. listTools has their schemas.",
    scope: "definitions:read",
    result: Schema.Array(Connection),
    handle: () =>
      Effect.map(
        Definitions.use(({ connections }) => connections.list()),
        (listed) => listed.map(describeConnection),
      ),
  }),

  discoverConnection: method({
    summary: "The operations of an MCP server or an OpenAPI document. Nothing is stored.",
    scope: "definitions:edit",
    params: sourceFields,
    result: Schema.Struct({
      title: Text,
      operations: Schema.Array(Schema.Struct(operationFields)),
      unsupported: Schema.Array(Schema.Struct({ name: Text, reason: Text })),
    }),
    handle: Effect.fnUntraced(function* (source) {
      const offer = yield* (yield* Definitions).connections.discover(source)
      return { ...offer, operations: offer.operations.map(describeOperation) }
    }),
  }),

  setConnection: method({
    summary: "Creates or replaces a connection. Runs that have started keep its tools as they were.",
    scope: "definitions:edit",
    params: { name: Id, ...sourceFields, operations: optional(Schema.Array(Text)), ...POLICY_OPTIONS },
    result: Connection,
    handle: Effect.fnUntraced(function* (connection, { caller }) {
      return describeConnection(yield* (yield* Definitions).connections.set({ ...connection, by: caller.userId }))
    }),
  }),

  deleteConnection: command({
    summary: "Deletes a connection. A workflow that names one of its tools can then not be started.",
    scope: "definitions:edit",
    params: { name: Id },
    handle: ({ name }) => Definitions.use(({ connections }) => connections.delete(name)),
  }),
}
