import type { ToolSet } from "ai"
import * as Schema from "effect/Schema"
import {
  assertOptions,
  type BuiltTool,
  fromAiTool,
  fromJsonSchema,
  type JsonSchema,
  option,
  type OptionFields,
  RECOVERY_CLASSES,
  required,
  TURN_SETTING_FIELDS,
} from "#internal/core"
import type { ToolCall } from "weft-sdk/engine"
import { STEP_OPTIONS } from "../steps/platform.ts"
import { createConfigError } from "../workspace/bindings.ts"
import { runAgent } from "./run.ts"
import type { AgentCallbacks, AgentRequest, AgentResult, AgentSettings, AgentToolCall } from "./settings.ts"

/** The settings of a `WorkflowAgent`. */
export interface WorkflowAgentSettings<Output = unknown> extends AgentSettings<Output> {
  readonly tools?: ToolSet | undefined
}

const CALLBACK_OPTIONS: OptionFields<AgentCallbacks> = {
  experimental_onStart: option.function,
  experimental_onStepStart: option.function,
  onStepEnd: option.function,
  onEnd: option.function,
}

const recovery = Schema.Literals(RECOVERY_CLASSES)
const stepPolicy = Schema.optional(Schema.Struct(STEP_OPTIONS))

const AGENT_OPTIONS: OptionFields<WorkflowAgentSettings> = {
  ...CALLBACK_OPTIONS,
  ...TURN_SETTING_FIELDS,
  model: required.anything,
  fallbackModels: Schema.optional(Schema.Array(Schema.Union([Schema.NonEmptyString, Schema.ObjectKeyword]))),
  contextLength: option.limit,
  tools: option.object,
  bucket: option.object,
  system: option.string,
  stopWhen: option.anything,
  output: option.object,
  toolChoice: option.anything,
  repair: option.boolean,
  recovery: Schema.optional(Schema.Union([recovery, Schema.Record(Schema.String, recovery)])),
  llmPolicy: stepPolicy,
  toolPolicy: stepPolicy,
  isToolErrorRetryable: option.function,
}

const REQUEST_OPTIONS: OptionFields<AgentRequest> = {
  ...CALLBACK_OPTIONS,
  step: required.anything,
  prompt: required.anything,
  name: option.string,
  writable: option.object,
  preventClose: option.boolean,
  approve: option.function,
}

/** An AI SDK agent inside a host's own Workflow. Each turn and each call is a step. */
export class WorkflowAgent<Output = unknown> {
  readonly #settings: WorkflowAgentSettings<Output>

  constructor(settings: WorkflowAgentSettings<Output>) {
    assertOptions("WorkflowAgent", AGENT_OPTIONS, settings)
    for (const [name, { type, execute }] of Object.entries(settings.tools ?? {})) {
      if (!execute && type !== "provider")
        throw createConfigError(`tools.${name}`, `The tool "${name}" needs an execute function.`)
    }
    this.#settings = settings
  }

  /** Runs the agent to its end. A callback in `request` replaces the constructor's. */
  async stream(request: AgentRequest<Output>): Promise<AgentResult<Output>> {
    assertOptions("WorkflowAgent.stream", REQUEST_OPTIONS, request)
    const tools = new Map<string, BuiltTool>()
    for (const [name, tool] of Object.entries(this.#settings.tools ?? {})) tools.set(name, await fromAiTool(tool))
    return runAgent({ ...this.#settings, ...request }, tools)
  }
}

/** The key that is the same for every attempt at a call, from the second argument of a tool's `execute`. */
export const idempotencyKeyOf = (options: { readonly toolCallId: string }): string =>
  (options as Partial<ToolCall>).idempotencyKey ?? options.toolCallId

/** The options of `runAgentLoop`. */
export interface AgentLoopOptions<Output = unknown> extends AgentSettings<Output>, AgentRequest<Output> {
  /** The tools by name, each with a JSON Schema that its arguments are checked against. */
  readonly tools: Readonly<Record<string, { readonly description?: string; readonly inputSchema: JsonSchema }>>
  runTool(call: AgentToolCall & ToolCall): unknown
}

/** What `WorkflowAgent` does, as a function with one dispatcher for all tools. */
export async function runAgentLoop<Output>(options: AgentLoopOptions<Output>): Promise<AgentResult<Output>> {
  assertOptions(
    "runAgentLoop",
    { ...AGENT_OPTIONS, ...REQUEST_OPTIONS, tools: required.object, runTool: required.function },
    options,
  )
  const tools = Object.entries(options.tools).map(([toolName, { description = "", inputSchema }]) => {
    const tool: BuiltTool = {
      description,
      inputSchema: fromJsonSchema(inputSchema),
      outputSchema: undefined,
      needsApproval: () => false,
      execute: (input, { signal, toolCallId, idempotencyKey }) =>
        options.runTool({ toolName, input, signal, toolCallId, idempotencyKey }),
    }
    return [toolName, tool] as const
  })
  return runAgent(options, new Map(tools))
}
