import type { ModelMessage, Tool, ToolResultPart } from "ai"
import * as Effect from "effect/Effect"
import { hasProperty } from "effect/Predicate"
import { encodeDeclaredError } from "../values/declared-errors.ts"
import { type Async, mapReturnedEffect, runHostCode } from "../values/host-call.ts"
import { isRecord } from "../values/json.ts"
import { CurrentRun } from "../services/CurrentRun.ts"
import { fromJsonSchema, type HostSchema, isHostSchema, type JsonSchema } from "../values/host-schema.ts"
import type { ToolCall, ToolRegistryEntry } from "../services/tool-entry.ts"

export type ModelOutput = ToolResultPart["output"]

/** `messages` is the conversation that led to the call. */
export type CallContext = ToolCall & { readonly messages: () => Async<ModelMessage[]> }

/** A tool of either kind, bound to a run's deps. */
export interface BuiltTool {
  readonly description: string
  readonly inputSchema: HostSchema | undefined
  readonly outputSchema: HostSchema | undefined
  /** The AI SDK tool that it was made from, if any. */
  readonly native?: Tool
  needsApproval(args: unknown, call: CallContext): Async<boolean>
  /** May return a value, a Promise or an Effect. */
  readonly execute: (args: unknown, call: CallContext) => unknown
  toModelOutput?: ((output: unknown, args: unknown, call: CallContext) => Async<ModelOutput>) | undefined
}

/** How a model is shown a tool's output. */
export const formatModelOutput = (output: unknown): ModelOutput =>
  typeof output === "string" && output !== ""
    ? { type: "text", value: output }
    : { type: "json", value: (output ?? null) as never }

/** Whether `value` is the AI SDK's form of a result with files: `{ type: "content", value: [...parts] }`. */
export const isContentOutput = (value: unknown): value is ModelOutput & { type: "content" } =>
  isRecord(value) &&
  value.type === "content" &&
  Array.isArray(value.value) &&
  value.value.every((part) => hasProperty(part, "type"))

const convertModelOutput = (value: unknown) => (isContentOutput(value) ? value : formatModelOutput(value))

/** Makes a registry entry callable, with a run's deps. An Effect that it returns is provided with `run`, and with a scope of its own. */
export function buildTool(entry: ToolRegistryEntry, deps: unknown, run?: CurrentRun["Service"]): Async<BuiltTool> {
  if (entry.kind === "ai-tool")
    return fromAiTool(entry.build(deps), entry).then((tool) => ({
      ...tool,
      execute: withDeclaredErrors(tool.execute, entry),
    }))
  const code = entry.build(deps)
  const execute = mapReturnedEffect(code, (effect) =>
    Effect.scoped(run ? Effect.provideService(effect, CurrentRun, run) : effect),
  )
  return {
    description: entry.description,
    inputSchema: entry.inputSchema,
    outputSchema: entry.outputSchema,
    needsApproval: (args, call) => evaluateApprovalRule(entry.needsApproval, args, call),
    execute: withDeclaredErrors(execute, entry),
    toModelOutput: entry.toModelOutput && (async (output) => convertModelOutput(await entry.toModelOutput!(output))),
  }
}

const withDeclaredErrors = (execute: BuiltTool["execute"], { errors }: ToolRegistryEntry): BuiltTool["execute"] =>
  errors
    ? (args, call) =>
        runHostCode(
          () => execute(args, call),
          (thrown) => encodeDeclaredError(errors, thrown),
        )
    : execute

const evaluateApprovalRule = <Call>(
  rule: boolean | ((args: never, call: Call) => Async<boolean>) | undefined,
  args: unknown,
  call: Call,
) => (typeof rule === "function" ? rule(args as never, call) : rule === true)

/** Adapts an AI SDK tool. The settings of `entry` take precedence. */
export async function fromAiTool(tool: Tool, entry: Partial<ToolRegistryEntry> = {}): Promise<BuiltTool> {
  const toExecutionOptions = async ({ toolCallId, idempotencyKey, signal, messages }: CallContext) => ({
    toolCallId,
    idempotencyKey,
    abortSignal: signal,
    messages: await messages(),
    context: undefined,
  })
  const description =
    typeof tool.description === "function" ? tool.description({ context: undefined }) : tool.description
  return {
    native: tool,
    description: description || (entry.description ?? ""),
    inputSchema: entry.inputSchema ?? (await toHostSchema(tool.inputSchema)),
    outputSchema: entry.outputSchema,
    needsApproval: async (args, call) =>
      (await evaluateApprovalRule(entry.needsApproval, args, call)) ||
      evaluateApprovalRule(tool.needsApproval, args, await toExecutionOptions(call)),
    async execute(args, call) {
      const result: unknown = await tool.execute!(args, await toExecutionOptions(call))
      if (!hasProperty(result, Symbol.asyncIterator)) return result
      // A streaming tool's last value is its result.
      let last: unknown
      for await (last of result as AsyncIterable<unknown>);
      return last
    },
    toModelOutput:
      tool.toModelOutput && ((output, input, { toolCallId }) => tool.toModelOutput!({ toolCallId, input, output })),
  }
}

/** The AI SDK has a schema type of its own, which validates only if it was given a validator. */
async function toHostSchema(schema: Tool["inputSchema"] | undefined): Promise<HostSchema | undefined> {
  if (schema === undefined || isHostSchema(schema)) return schema
  const { asSchema } = await import("../values/ai-functions.ts")
  const { jsonSchema, validate } = asSchema(schema)
  return fromJsonSchema(
    (await jsonSchema) as JsonSchema,
    validate &&
      (async (value) => {
        const result = await validate(value)
        return result.success ? { value: result.value } : { issues: [result.error] }
      }),
  )
}
