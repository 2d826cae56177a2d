// The parts of the route that a platform adapter needs before it loads the route.
import * as Schema from "effect/Schema"
import { option, type OptionFields, required } from "#internal/core"
import type { RouteOptions, ToolContextField } from "./types.ts"

/** Marks a request whose JSON a body parser has read, and so may have rounded, before the route got it. */
export const PARSED_BODY_HEADER = "x-weft-parsed-body"

const TOOL_CONTEXT_FIELD: OptionFields<ToolContextField> = {
  key: required.name,
  label: required.string,
  description: option.string,
  placeholder: option.string,
  required: option.boolean,
}

/** The options that `createHandler` and `createWfSdkHandlers` share. */
export const ROUTE_OPTIONS: OptionFields<RouteOptions> = {
  resolveContext: required.function,
  authorize: option.function,
  requireKey: option.boolean,
  maxBodyBytes: option.limit,
  onError: option.function,
  waitUntil: option.function,
  toolContextFields: Schema.optional(Schema.Array(Schema.Struct(TOOL_CONTEXT_FIELD))),
  summaryModelId: option.name,
  evalJudgeModelId: option.name,
  summarizeChanges: option.function,
  summarizeAgentChanges: option.function,
  traceUrl: option.function,
}
