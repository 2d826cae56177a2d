import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { assertOptions, integer, MAX_TIMER_MS, option, type OptionFields } from "#internal/core"
import type { CodeDefinition } from "weft-sdk/engine"
import type { CallerContext } from "../access/Caller.ts"
import { ACCESS_OPTIONS, WorkflowReference } from "./chat.ts"
import { ROUTE_OPTIONS } from "./schema.ts"
import type { AccessOptions } from "./types.ts"

/** The options of `createWebhookHandler`. */
export interface WebhookOptions extends Pick<AccessOptions, "onError" | "waitUntil"> {
  /** The default is 4 MiB. */
  readonly maxBodyBytes?: number | undefined
  /** How long a request with `respondWith: "output"` waits for the result before a 202. The default is 8 seconds. */
  readonly resultTimeoutMs?: number | undefined
  /** Serves only the paths of this workspace. By default those of all workspaces are served. */
  readonly workspace?: string | undefined
}

/** The options of `createMcpHandler`. */
export interface McpOptions<Ctx extends CallerContext = CallerContext> extends AccessOptions<Ctx> {
  /** The workflows that are tools: slugs or ids of stored ones, or workflows and agents that are among `definitions`. */
  readonly workflows?: readonly (string | CodeDefinition)[] | undefined
  /** How long a call waits for the result before it returns the run's id and status. The default is 25 seconds. */
  readonly resultTimeoutMs?: number | undefined
  /** The host names that a request may be addressed to. By default, any. */
  readonly allowedHosts?: readonly string[] | undefined
  /** The origins of web pages that may call, besides the route's own on loopback or on one of `allowedHosts`. */
  readonly allowedOrigins?: readonly string[] | undefined
}

const resultTimeoutMs = Schema.optional(integer(0, MAX_TIMER_MS))

export const WEBHOOK_OPTIONS: OptionFields<WebhookOptions> = {
  ...Struct.pick(ROUTE_OPTIONS, ["maxBodyBytes", "onError", "waitUntil"]),
  resultTimeoutMs,
  workspace: option.name,
}

const MCP_OPTIONS: OptionFields<McpOptions> = {
  ...ACCESS_OPTIONS,
  workflows: Schema.optional(Schema.Array(WorkflowReference)),
  resultTimeoutMs,
  allowedHosts: option.strings,
  allowedOrigins: option.strings,
}

export const assertMcpOptions = (options: unknown) => assertOptions("createMcpHandler", MCP_OPTIONS, options)
