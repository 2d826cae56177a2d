// Describes workflows as MCP tools.
import * as Effect from "effect/Effect"
import {
  getJsonSchema,
  hasObjectRoot,
  InternalError,
  type JsonSchema,
  RUN_STATUSES,
  WEBHOOK_TRIGGER,
  wrapInObjectSchema,
} from "#internal/core"
import { type CodeDefinition, Host, type Registrable } from "weft-sdk/engine"
import { findWorkflowVersion } from "#internal/sql"
import type { Tool } from "./sdk.ts"

export const KEY_ARGUMENT = "_idempotencyKey"
const KEY_SCHEMA = {
  type: "string",
  description:
    "Optional. Choose a new random value for each action. A retry with the same value and arguments returns the first call's run.",
}

const RUN_SCHEMA = {
  type: "object" as const,
  properties: {
    runId: { type: "string" },
    status: { type: "string", enum: [...RUN_STATUSES] },
    output: { description: "The workflow's result, once it has one." },
    error: { type: "string" },
  },
  required: ["runId"],
}

export const RESULT_TOOL = {
  name: "get_run_result",
  description: "Returns the status and the result of a run that an earlier call left unfinished. It starts nothing.",
  inputSchema: { type: "object", properties: { runId: { type: "string" } }, required: ["runId"] },
  outputSchema: RUN_SCHEMA,
  annotations: { readOnlyHint: true },
} satisfies Tool

export interface WorkflowTool {
  readonly workflowId: string
  readonly tool: Tool
  readonly toTriggerInput: (args: Record<string, unknown>) => unknown
}

const describeWorkflow = Effect.fnUntraced(function* (id: string, definitions: readonly Registrable<unknown>[]) {
  const { workflowId, slug, name, description, graph } = yield* findWorkflowVersion({ workflow: id })
  if (slug === RESULT_TOOL.name)
    return yield* new InternalError({
      message: `createMcpHandler: the slug "${slug}" is the name of a built-in tool. Change it.`,
    })
  const { triggerKind, inputSchema } = graph.plan.trigger.node.config
  const isWebhook = triggerKind === WEBHOOK_TRIGGER
  // A Cloudflare client without `config` has the definitions, but not their triggers.
  const definition = definitions.find((it): it is CodeDefinition => "parts" in it && it.id === slug)
  const entry = definition?.parts.trigger ?? (yield* Host).triggers.get(triggerKind)
  const hostSchema = entry && (yield* Effect.promise(() => getJsonSchema(entry.inputSchema).catch(() => undefined)))
  const schema: JsonSchema = inputSchema ?? hostSchema ?? { type: "object" }
  // A tool's arguments are an object.
  const isWrapped = !hasObjectRoot(schema)
  const root = isWrapped ? wrapInObjectSchema("input", schema) : schema
  const properties = { ...(root.properties as object), [KEY_ARGUMENT]: KEY_SCHEMA }
  return {
    workflowId,
    tool: {
      name: slug,
      title: name,
      description: description || `Runs the workflow "${name}".`,
      inputSchema: { ...root, type: "object", properties },
      outputSchema: RUN_SCHEMA,
    },
    toTriggerInput(args) {
      const input = isWrapped ? args.input : args
      return isWebhook && schema !== hostSchema ? { body: input } : input
    },
  } satisfies WorkflowTool
})

/** The tools of `workflows`. One that the caller's workspace lacks or has archived is omitted. */
export const listWorkflowTools = Effect.fnUntraced(function* (
  workflows: readonly (string | CodeDefinition)[],
  definitions: readonly Registrable<unknown>[],
) {
  const tools = new Map<string, WorkflowTool>()
  for (const workflow of workflows) {
    const id = typeof workflow === "string" ? workflow : workflow.id
    if (typeof workflow !== "string" && !definitions.some((it) => "parts" in it && it.id === id))
      return yield* new InternalError({ message: `createMcpHandler: add "${id}" to definitions.` })
    const described = yield* Effect.catchTag(
      describeWorkflow(id, definitions),
      ["NotFoundError", "ConflictError"],
      () => Effect.undefined,
    )
    if (described) tools.set(described.tool.name, described)
  }
  return tools
})
