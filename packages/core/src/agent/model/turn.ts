import type { ToolSet, TypedToolCall } from "ai"
import * as Effect from "effect/Effect"
import { type AgentError, getErrorMessage, type ModelError } from "../../values/errors.ts"
import { type HostSchema, parseWith } from "../../values/host-schema.ts"
import { isRecord } from "../../values/json.ts"
import { describeUnsafeInteger } from "../../values/unsafe-integer.ts"
import { isUnexplainedEnd } from "../finish-reason.ts"
import { isPortablePart } from "../history/provider-state.ts"
import { wrapInObjectSchema, hasObjectRoot } from "../object-root.ts"
import { findProviderToolIds, listProviderCalls } from "../provider-tools.ts"
import { addUsage, listCallParts, getTurnText, type Turn } from "../transcript.ts"
import type { TurnRequest } from "../turn-request.ts"
import { CallInspector } from "./CallInspector.ts"
import { toModelError } from "./model-errors.ts"
import { listSources, toAssistantParts } from "./reply.ts"
import { sendRequest } from "./send-request.ts"
import { convertInputSchema, convertSchema, declareTools } from "./tool-set.ts"

export const requestTurn = (request: TurnRequest): Effect.Effect<Turn, ModelError | AgentError> =>
  Effect.tryPromise({ try: (signal) => generateTurn(request, signal), catch: toModelError })

const TRUNCATED_CALL = "Your reply was cut off before it ended, so this call was not made."

/** A call id of another form may be sent back unchanged only to the model that issued it. */
const PORTABLE_CALL_ID = /^[\w-]{1,40}$/

async function generateTurn(request: TurnRequest, abortSignal: AbortSignal): Promise<Turn> {
  const { messages, tools, schema } = request
  const inspector = tools.size > 0 ? new CallInspector(messages, request.sharedCallIds) : undefined
  const toolSet = inspector && (await declareTools(tools))
  const answer = schema && (await convertSchema("The answer's schema", schema))
  const isWrapped = answer !== undefined && !hasObjectRoot(answer)
  const answerSchema = answer && (isWrapped ? wrapInObjectSchema("answer", answer) : { type: "object", ...answer })
  const reply = await sendRequest(request, { toolSet, answerSchema, inspector }, abortSignal)
  const { finishReason, rawFinishReason, warnings } = reply

  const content = await toAssistantParts(reply, toolSet)
  const sources = listSources(reply)
  const isPortable = content.every(
    (part) => isPortablePart(part) && (part.type !== "tool-call" || PORTABLE_CALL_ID.test(part.toolCallId)),
  )
  const providerCalls = listProviderCalls({ content })
  const hasProviderParts = providerCalls.length > 0 || content.some(({ type }) => type === "tool-result")
  const mayBeTruncated = isUnexplainedEnd(finishReason, rawFinishReason)
  let turn: Turn = {
    content,
    finishReason,
    usage: reply.usage,
    origin: isPortable ? undefined : reply.origin,
    sources: sources.length > 0 ? sources : undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
    streamed: reply.wasStreamed || undefined,
    // A provider's own tools ran out of rounds. It continues if it is sent what it has written.
    isPaused: rawFinishReason === "pause_turn" || undefined,
    isIncomplete: finishReason === "length" || finishReason === "content-filter" || mayBeTruncated || undefined,
    providerToolIds: hasProviderParts
      ? [...new Set(providerCalls.flatMap(({ toolName }) => findProviderToolIds(tools, toolName)))]
      : undefined,
  }
  // No call is made from a turn that was stopped.
  if (finishReason === "content-filter") {
    const stopped: readonly unknown[] = listCallParts(turn)
    return {
      ...turn,
      content: content.filter((part) => !stopped.includes(part) && part.type !== "tool-approval-request"),
    }
  }
  const ownCalls = reply.content.flatMap((part) => (part.type === "tool-call" && !part.providerExecuted ? part : []))
  for (const [index, call] of ownCalls.entries()) {
    const problem = inspector?.problems.get(call.toolCallId)
    // Arguments that were truncated before they began read as `{}`, which may well be valid.
    const isTruncated = finishReason === "length" || (mayBeTruncated && JSON.stringify(call.input) === "{}")
    // The rounded arguments are dropped, so that the model cannot copy them from its history.
    if (problem) turn = rejectCall(replaceInput(turn, index, {}), index, problem)
    else if (call.invalid) turn = await repairToolCall(turn, index, call, request, abortSignal)
    else if (isTruncated) turn = rejectCall(turn, index, TRUNCATED_CALL)
  }
  if (ownCalls.length > 0) await notifyTools(turn, request, abortSignal)
  if (!schema || listCallParts(turn).length > 0 || turn.isPaused) return turn
  const parsed = await parseJson(getTurnText(turn), schema, isWrapped ? unwrapAnswer : undefined)
  if ("problem" in parsed) return { ...turn, invalidObject: parsed.problem }
  // A prefix of an object or an array is not JSON, but a prefix of a bare number is.
  return turn.isIncomplete && /^\s*-?\d/.test(getTurnText(turn)) ? turn : { ...turn, object: parsed.value }
}

/** A model that does not enforce the schema may omit the wrapper object. */
const unwrapAnswer = (raw: unknown) => (isRecord(raw) && Object.keys(raw).join() === "answer" ? raw.answer : raw)

/** Calls the input hooks of the AI SDK tools that `turn` calls, as `generateText` does. */
async function notifyTools(turn: Turn, { tools, messages }: TurnRequest, abortSignal: AbortSignal): Promise<void> {
  for (const [index, { toolCallId, toolName, input, providerExecuted }] of listCallParts(turn).entries()) {
    const { native, inputSchema } = tools.get(toolName) ?? {}
    if (!(native?.onInputStart ?? native?.onInputAvailable) || providerExecuted || turn.rejected?.[index]) continue
    const options = { toolCallId, messages: [...messages], abortSignal, context: undefined }
    const parsed = inputSchema ? await Effect.runPromise(parseWith(inputSchema, structuredClone(input))) : input
    await native.onInputStart?.(options)
    await native.onInputAvailable?.({ ...options, input: parsed })
  }
}

async function parseJson(
  reply: string,
  schema: HostSchema | undefined,
  unwrap = (raw: unknown) => raw,
): Promise<{ value: unknown; raw: unknown } | { problem: string }> {
  const text = reply.trim().replace(/^```(?:json)?\n|\n```$/g, "")
  let raw: unknown
  try {
    const problem = describeUnsafeInteger(text)
    if (problem) return { problem }
    raw = unwrap(JSON.parse(text))
  } catch {
    return { problem: "the text is not JSON." }
  }
  const parsed = await Effect.runPromise(Effect.result(schema ? parseWith(schema, raw) : Effect.succeed(raw)))
  return parsed._tag === "Success" ? { value: parsed.success, raw } : { problem: parsed.failure }
}

const rejectCall = (turn: Turn, index: number, problem: string): Turn => ({
  ...turn,
  rejected: { ...turn.rejected, [index]: problem },
})

function replaceInput(turn: Turn, index: number, input: unknown): Turn {
  const call = listCallParts(turn)[index]!
  return { ...turn, content: turn.content.map((part) => (part === call ? { ...call, input } : part)) }
}

/** Regenerates an invalid call once. If that is disabled or fails, the model receives the validation error. */
async function repairToolCall(
  turn: Turn,
  index: number,
  call: TypedToolCall<ToolSet>,
  request: TurnRequest,
  abortSignal: AbortSignal,
): Promise<Turn> {
  const { model, capabilities, repair = "malformed" } = request
  const { maxOutputTokens, headers, providerOptions } = request.settings ?? {}
  const { input } = listCallParts(turn)[index]!
  const problem = getErrorMessage(call.error)
  const rejected = rejectCall(isRecord(input) ? turn : replaceInput(turn, index, {}), index, problem)

  const tool = request.tools.get(call.toolName)
  const isRequested = repair === "invalid" || (repair === "malformed" && typeof call.input === "string")
  // Arguments that were truncated cannot be repaired, only invented.
  if (!tool || !isRequested || turn.isIncomplete) return rejected
  // Under a budget, the repair must fit into what is left of this turn's share.
  const prompt = `Correct the arguments of this call to "${call.toolName}". Keep every value. Answer with only the JSON.\n${problem}`
  const remainingTokens =
    maxOutputTokens && maxOutputTokens - turn.usage.outputTokens - 2 * new TextEncoder().encode(prompt).length
  if (remainingTokens !== undefined && remainingTokens <= 0) return rejected

  const repairRequest: TurnRequest = {
    model,
    capabilities,
    instructions: undefined,
    messages: [{ role: "user", content: prompt }],
    tools: new Map(),
    settings: { headers, providerOptions, maxOutputTokens: remainingTokens },
  }
  const answerSchema = await convertInputSchema(call.toolName, tool.inputSchema)
  const reply = await sendRequest(repairRequest, { answerSchema }, abortSignal).catch(() => undefined)
  if (!reply) return rejected
  const text = reply.content.map((part) => (part.type === "text" ? part.text : "")).join("")
  const repaired = await parseJson(text, tool.inputSchema)
  return {
    ...("raw" in repaired && isRecord(repaired.raw) ? replaceInput(turn, index, repaired.raw) : rejected),
    usage: addUsage(turn.usage, reply.usage),
    hasRepairedCalls: true,
  }
}
