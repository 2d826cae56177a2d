import type { AssistantModelMessage, ModelMessage, ToolCallPart, ToolContent, ToolResultPart } from "ai"
import type { Entry, AgentStepInfo } from "../durable/Journal.ts"
import type { StoredError } from "../values/errors.ts"
import { formatModelOutput, type ModelOutput } from "../tools/build.ts"
import type { AgentEventBody, Source, Usage } from "../services/events.ts"
import type { Compaction } from "./context/active-context.ts"
import type { ContextDescription } from "./context/describe-context.ts"
import type { ModelOrigin } from "./history/provider-rules.ts"
import { ORIGIN_KEY } from "./history/provider-state.ts"
import type { CallOutput } from "../tools/call.ts"
import { applyCorrections } from "../tools/corrections.ts"

export type AssistantParts = Exclude<AssistantModelMessage["content"], string>

/** One model turn, as it is stored. `content` is the model's message exactly as it must be sent back. */
export interface Turn {
  readonly content: AssistantParts
  readonly finishReason: string
  /** The tokens that this run is charged for the turn. */
  readonly usage: Usage
  /** For a turn that was copied from another run: the tokens that that run was charged. */
  readonly inheritedUsage?: Usage | undefined
  /** Why a call cannot be made, by its index among the turn's calls. */
  readonly rejected?: Readonly<Record<number, string>>
  /** The parsed answer of a structured agent. */
  readonly object?: unknown
  /** Why that answer could not be parsed. */
  readonly invalidObject?: string
  /** In a thread, on the first turn: the messages that this run added before it. */
  readonly opening?: readonly ModelMessage[]
  /** The provider paused during its own tool calls, and continues if it is sent this turn back. */
  readonly isPaused?: boolean | undefined
  /** The reply ended before the model had finished it. */
  readonly isIncomplete?: boolean | undefined
  /** The turn is stored for its usage, and fails its node with this `BudgetExceededError`. */
  readonly budgetFailure?:
    | { readonly message: string; readonly isOverrun?: boolean; readonly month?: string | undefined }
    | undefined
  /** The response was lost, and this message reports to the model what its provider-executed call did. */
  readonly reconciled?: string | undefined
  /**
   * The registry ids of the provider-executed tools that were called. The turn's provider parts have events only if it
   * is set, because the cursors of a stored turn cannot change.
   */
  readonly providerToolIds?: readonly string[] | undefined
  /** Whether its text was sent out as it came. */
  readonly streamed?: boolean | undefined
  /** Set if a fallback model took the turn. */
  readonly modelId?: string | undefined
  /** The cost of `usage` at the prices that were listed when the call was made, if there were any. */
  readonly costUsd?: number | undefined
  /** The model that `content` is specific to, if it is. Generated files have events only if it is set. */
  readonly origin?: ModelOrigin | undefined
  /** In a thread, on the first turn: what preceded the messages of this run. */
  readonly context?: ContextDescription | undefined
  readonly sources?: readonly Source[] | undefined
  /** How the request differed from the stored messages and settings. */
  readonly warnings?: readonly string[] | undefined
  /** `usage` includes further requests, which wrote invalid calls again. */
  readonly hasRepairedCalls?: boolean | undefined
  /** Set if the provider accepted the request only after this change to the context. */
  readonly contextRepair?: Compaction | undefined
  /** Set if the step compacted the context instead of replying. `content` is empty, and `usage` is the summarizer's. */
  readonly compaction?: Compaction | undefined
}

/** The result of one tool call. */
export interface CallResult extends CallOutput {
  readonly error?: StoredError | undefined
}

/** A turn, with one result for each of its calls. */
export interface Round {
  readonly turn: Turn
  readonly results: readonly CallResult[]
}

type TurnContent = Pick<Turn, "content" | "providerToolIds">

/** The id under which the provider awaits a decision on one of its own calls, if it does. */
export const findApprovalId = ({ content }: TurnContent, { toolCallId, providerExecuted }: ToolCallPart) =>
  providerExecuted &&
  content.flatMap((part) => (part.type === "tool-approval-request" && part.toolCallId === toolCallId ? part : []))[0]
    ?.approvalId

/** The calls that are steps: those that Weft makes, and then those of the provider that await an approval. */
export function listCallParts(turn: TurnContent): ToolCallPart[] {
  const calls = turn.content.filter((part) => part.type === "tool-call")
  const own = calls.filter(({ providerExecuted }) => !providerExecuted)
  return turn.providerToolIds ? own.concat(calls.filter((call) => findApprovalId(turn, call))) : own
}

/** What the provider did by itself: its calls with their results, and the results of calls from earlier turns. */
export function listProviderActivity(turn: TurnContent) {
  const byId = new Map<string, { toolName: string; call?: ToolCallPart; result?: CallResult }>()
  for (const part of turn.content) {
    const isCall = part.type === "tool-call" && part.providerExecuted && !findApprovalId(turn, part)
    if (isCall) byId.set(part.toolCallId, { toolName: part.toolName, call: part })
    if (part.type === "tool-result")
      byId.getOrInsert(part.toolCallId, { toolName: part.toolName }).result = convertProviderResult(part)
  }
  return [...byId].map(([toolCallId, activity]) => ({ toolCallId, ...activity }))
}

function convertProviderResult({ output }: ToolResultPart): CallResult {
  const value = "value" in output ? output.value : output.reason
  if (!output.type.startsWith("error")) return { output: value }
  return { error: { _tag: "ToolError", message: typeof value === "string" ? value : JSON.stringify(value) } }
}

/** A turn's text, or its reasoning, in one piece. */
export const getTurnText = ({ content }: Pick<Turn, "content">, type: "text" | "reasoning" = "text") =>
  content.map((part) => (part.type === type ? part.text : "")).join("")

/** The files that a model has generated in a turn, as data URLs. */
export const listGeneratedFiles = ({ content, origin }: Turn) =>
  content.flatMap((part) =>
    origin && part.type === "file"
      ? { mediaType: part.mediaType, url: `data:${part.mediaType};base64,${part.data as string}` }
      : [],
  )

/** The result of a call that was not made, because of its name or its arguments. */
export const createRejection = (message: string): CallResult => ({ error: { _tag: "ToolSchemaError", message } })

const isDenial = ({ error }: CallResult) => error?._tag === "ToolDeniedError"

function toResultOutput(result: CallResult): ModelOutput {
  if (!result.error) return result.modelOutput ?? formatModelOutput(result.output)
  const { message } = result.error
  return isDenial(result) ? { type: "execution-denied", reason: message } : { type: "error-text", value: message }
}

const UNFINISHED: CallResult = { error: { _tag: "AbandonedError", message: "The call did not finish." } }

/** A round as the model sees it from then on. Every call gets exactly one result, or the approval that it awaits. */
export function toMessages({ turn, results }: Round): ModelMessage[] {
  if (turn.reconciled) return [{ role: "user", content: turn.reconciled }]
  const origin = turn.origin && { providerOptions: { [ORIGIN_KEY]: { ...turn.origin } } }
  const messages: ModelMessage[] =
    turn.content.length > 0 ? [{ role: "assistant", content: turn.content, ...origin }] : []
  const content = listCallParts(turn).flatMap((call, index): ToolContent => {
    const { toolCallId, toolName } = call
    const result = results[index] ?? UNFINISHED
    const approvalId = findApprovalId(turn, call)
    if (!approvalId) return [{ type: "tool-result", toolCallId, toolName, output: toResultOutput(result) }]
    const reason = result.error?.message
    return [{ type: "tool-approval-response", approvalId, approved: !result.error, reason, providerExecuted: true }]
  })
  return content.length > 0 ? [...messages, { role: "tool", content }] : messages
}

/** The message that asks a model to correct an invalid answer. */
export const createCorrectionRequest = (problem: string): ModelMessage => ({
  role: "user",
  content: `That answer is not valid: ${problem}\nAnswer again, with only the corrected JSON.`,
})

/** The messages that an agent's rounds have added to its conversation. The same as `LoopResult.messages`. */
export const listMessages = (rounds: readonly Round[]): ModelMessage[] =>
  rounds.flatMap((round, index) => {
    const { invalidObject } = round.turn
    const isCorrected = invalidObject !== undefined && index < rounds.length - 1
    return isCorrected ? [...toMessages(round), createCorrectionRequest(invalidObject)] : toMessages(round)
  })

/** Usage, with the cost of the part that had a listed price when it was used. */
export interface MeteredUsage extends Usage {
  readonly costUsd?: number
  readonly pricedInputTokens?: number
  readonly pricedOutputTokens?: number
}

export const getMeteredUsage = ({ usage, costUsd }: Pick<Turn, "usage" | "costUsd">): MeteredUsage =>
  costUsd === undefined
    ? usage
    : { ...usage, costUsd, pricedInputTokens: usage.inputTokens, pricedOutputTokens: usage.outputTokens }

const USAGE_DETAILS = [
  "cacheReadTokens",
  "cacheWriteTokens",
  "reasoningTokens",
  "costUsd",
  "pricedInputTokens",
  "pricedOutputTokens",
] as const

/** The sum of both. An optional count that is 0 is left out. */
export function addUsage(a: MeteredUsage, b: MeteredUsage): MeteredUsage {
  const sum: { -readonly [Name in keyof MeteredUsage]: number } = {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
  }
  for (const name of USAGE_DETAILS) if (a[name] || b[name]) sum[name] = (a[name] ?? 0) + (b[name] ?? 0)
  return sum
}
/** Where a sum of usage starts. */
export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0 }

/** A round as the trace shows it. */
export const describeRound = ({ turn, results }: Round, stepNumber: number) => ({
  stepNumber,
  finishReason: turn.finishReason,
  text: getTurnText(turn),
  reasoning: getTurnText(turn, "reasoning") || undefined,
  usage: turn.usage,
  modelId: turn.modelId,
  costUsd: turn.costUsd,
  context: turn.context,
  sources: turn.sources,
  files: turn.content.some(({ type }) => type === "file") ? listGeneratedFiles(turn) : undefined,
  warnings: turn.warnings,
  compaction: turn.compaction && describeCompaction(turn.compaction),
  toolCalls: [
    ...listProviderActivity(turn).map(({ call, result, ...names }) =>
      describeCall({ ...names, input: call?.input, providerExecuted: true }, result),
    ),
    ...listCallParts(turn).map((call, index) => describeCall(call, results[index])),
  ],
})

const describeCompaction = ({ summarizedCount, state: { trimmedCount, summary } }: Compaction) => ({
  summary,
  summarizedCount,
  trimmedCount,
})

const describeCall = (
  { toolCallId, toolName, input, providerExecuted }: Omit<ToolCallPart, "type">,
  { output, error, corrections }: CallResult = {},
) => ({
  toolCallId,
  toolName,
  input: corrections ? applyCorrections(input, corrections) : input,
  output,
  ...(error && { error: error.message }),
  ...(providerExecuted && { providerExecuted }),
})

const toCallResult = ({ value, error }: Entry): CallResult =>
  error ? { error, corrections: (value as CallResult | undefined)?.corrections } : (value as CallResult)

/** The rounds of each agent, by its path, rebuilt from a journal. */
export function groupRounds(entries: Iterable<Entry>): Map<string, Round[]> {
  const agents = new Map<string, { turn: Turn; results: CallResult[] }[]>()
  for (const entry of entries) {
    const { subject } = entry
    if (!subject) continue
    const rounds = agents.getOrInsert(subject.path, [])
    const round = rounds[subject.turn]
    if (subject.type === "call" && round) round.results[subject.index] = toCallResult(entry)
    if (subject.type === "call" || entry.error) continue
    const turn = entry.value as Turn
    const results: CallResult[] = []
    for (const [index, message] of Object.entries(turn.rejected ?? {}))
      results[Number(index)] = createRejection(message)
    rounds[subject.turn] = { turn, results }
  }
  return agents
}

/** The timeline events that a stored turn or call represents, so that its values are stored only once. */
export function toAgentEvents(entry: Entry): AgentEventBody[] {
  const { subject } = entry
  if (!subject) return []
  const { path, turn: number } = subject
  const at = { path, turn: number }
  const createResultEvent = (
    { toolCallId, toolName }: Pick<AgentStepInfo & { type: "call" }, "toolCallId" | "toolName">,
    result: CallResult,
  ) => {
    const outcome = result.error ? { error: result.error.message, denied: isDenial(result) } : { output: result.output }
    return { type: "tool-result", ...at, toolCallId, toolName, ...outcome } as const
  }
  // An approved call of the provider has its result in the next turn.
  if (subject.type === "call")
    return subject.isApproval && !entry.error ? [] : [createResultEvent(subject, toCallResult(entry))]
  if (entry.error) return []

  const turn = entry.value as Turn
  const { answer } = subject
  const { modelId = subject.modelId, finishReason, compaction } = turn
  const usageEvent = { type: "usage", ...at, ...turn.usage, modelId, finishReason } as const
  if (compaction) return [{ type: "compaction", ...at, ...describeCompaction(compaction) }, usageEvent]
  const events: AgentEventBody[] = turn.streamed ? [] : [{ type: "turn-start", ...at, answer }]
  for (const type of turn.streamed ? [] : (["reasoning", "text"] as const)) {
    const delta = getTurnText(turn, type)
    if (delta) events.push({ type, ...at, delta, answer })
  }
  const createCallEvent = ({ toolCallId, toolName, input, providerExecuted }: ToolCallPart) =>
    ({ type: "tool-call", ...at, toolCallId, toolName, input, ...(providerExecuted && { providerExecuted }) }) as const
  for (const { call, result, ...names } of turn.providerToolIds ? listProviderActivity(turn) : []) {
    if (call) events.push(createCallEvent(call))
    if (result) events.push({ ...createResultEvent(names, result), providerExecuted: true })
  }
  for (const source of turn.sources ?? []) events.push({ type: "source", ...at, source, answer })
  for (const file of listGeneratedFiles(turn)) events.push({ type: "file", ...at, ...file, answer })
  for (const [i, call] of listCallParts(turn).entries()) {
    events.push(createCallEvent(call))
    if (turn.rejected?.[i]) events.push(createResultEvent(call, createRejection(turn.rejected[i])))
  }
  return [...events, usageEvent]
}
