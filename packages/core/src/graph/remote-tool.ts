// A tool that is only data: an operation of an OpenAPI document, or a tool of a remote MCP server.
import * as Schema from "effect/Schema"
import { RECOVERY_CLASSES } from "./machine/format.ts"

const { optional, Literal, Literals, NonEmptyString, Struct } = Schema
const JsonSchema = Schema.Record(Schema.String, Schema.Unknown)

const Parameter = Struct({
  name: NonEmptyString,
  /** The tool's argument that has its value. */
  argument: NonEmptyString,
  in: Literals(["path", "query", "header"]),
  /** Set if a list or an object is sent as one value. */
  separator: optional(Schema.String),
  isDeepObject: optional(Schema.Boolean),
})

const OpenApiTarget = Struct({
  kind: Literal("openapi"),
  method: NonEmptyString,
  /** With a `{name}` for each path parameter. */
  url: NonEmptyString,
  parameters: Schema.Array(Parameter),
  /** The body is the argument `body` or, with `isInline`, all the arguments that are not parameters. */
  body: optional(
    Struct({
      type: Literals(["json", "form", "text", "multipart"]),
      contentType: NonEmptyString,
      isInline: Schema.Boolean,
    }),
  ),
  idempotencyHeader: optional(NonEmptyString),
})
export type OpenApiTarget = typeof OpenApiTarget.Type

export const RemoteTool = Struct({
  id: NonEmptyString,
  /** Its name in the document or on the server. */
  name: NonEmptyString,
  description: Schema.String,
  inputSchema: JsonSchema,
  /** For the editor. A result is not checked against it. */
  outputSchema: optional(JsonSchema),
  recovery: Literals(RECOVERY_CLASSES),
  needsApproval: optional(Schema.Boolean),
  credential: optional(NonEmptyString),
  target: Schema.Union([OpenApiTarget, Struct({ kind: Literal("mcp"), url: NonEmptyString })]),
})
export type RemoteTool = typeof RemoteTool.Type

/** A tool that a source offers, before it has been given an id and a credential. */
export type Operation = Omit<RemoteTool, "id" | "credential">

/** What a source offers. `unsupported` lists the operations that cannot be tools. */
export interface Offer {
  readonly title: string
  readonly operations: readonly Operation[]
  readonly unsupported: readonly { readonly name: string; readonly reason: string }[]
}

export const CONNECTION_NAME = /^[a-z][a-z\d]*([_-][a-z\d]+)*$/i

/** The ids of a connection's tools start with this. */
export const getConnectionPrefix = (connectionName: string) => `${connectionName}__`

/** Whether a stored connection could have a tool of this id. */
export const isConnectionToolId = (toolId: string) => /^[a-z][\w-]*__[\w-]+$/i.test(toolId)
