import type {
  LanguageModel,
  ModelMessage,
  OutputInterface,
  StopCondition,
  ToolChoice,
  ToolSet,
  UIMessageChunk,
} from "ai"
import type { Async, Source, TurnSettings, Usage } from "#internal/core"
import type { Recovery } from "weft-sdk/engine"
import type { PlatformStep, StepConfig } from "../steps/platform.ts"
import type { SpillOptions } from "../steps/WorkflowSteps.ts"

/** The default retries and timeout of a model turn. The delays add up to over four minutes. */
export const LLM_TURN = {
  retries: { limit: 7, delay: "2 seconds", backoff: "exponential" },
  timeout: "8 minutes",
} as const satisfies StepConfig

/** The default retries and timeout of a tool call. Only a repeatable call is retried. */
export const TOOL_CALL = {
  retries: { limit: 2, delay: "1 second", backoff: "exponential" },
  timeout: "2 minutes",
} as const satisfies StepConfig

/** A call that the model has made. */
export interface AgentToolCall {
  readonly toolCallId: string
  readonly toolName: string
  readonly input: unknown
}

/** One turn, with the results of its calls. */
export interface AgentStep {
  readonly stepNumber: number
  readonly text: string
  readonly reasoningText: string | undefined
  readonly finishReason: string
  readonly usage: Usage
  /** Set if a fallback model took the turn: `fallback:` and its index in `fallbackModels`. */
  readonly modelId?: string | undefined
  readonly sources?: readonly Source[] | undefined
  /** The files that the model has generated, as data URLs. */
  readonly files?: readonly { readonly url: string; readonly mediaType: string }[] | undefined
  readonly warnings?: readonly string[] | undefined
  readonly toolCalls: readonly AgentToolCall[]
  /** A call that failed or was denied has the `error` that the model was shown. */
  readonly toolResults: readonly (AgentToolCall & { readonly output?: unknown; readonly error?: string | undefined })[]
}

/** How an agent ended. */
export interface AgentResult<Output = unknown> {
  /** The text of the last reply. */
  readonly text: string
  /** The whole conversation, prompt included. */
  readonly messages: ModelMessage[]
  readonly steps: AgentStep[]
  /** The tokens of all steps, and of the summaries that kept the conversation within the context window. */
  readonly totalUsage: Usage
  /** The value is `tool-calls` if `stopWhen` ended the agent before it answered. */
  readonly finishReason: string
  /** The parsed answer in its JSON form, if `output` was given. */
  readonly output?: Output | undefined
}

/** These run outside the steps, so a replay calls them again. What they throw is logged, and changes nothing. */
export interface AgentCallbacks<Output = unknown> {
  experimental_onStart?(event: { messages: readonly ModelMessage[] }): Async<void>
  experimental_onStepStart?(event: { stepNumber: number; messages: readonly ModelMessage[] }): Async<void>
  onStepEnd?(step: AgentStep): Async<void>
  onEnd?(result: AgentResult<Output>): Async<void>
}

// oxlint-disable-next-line typescript/no-explicit-any -- The AI SDK's own conditions are typed so.
type Condition = StopCondition<any, any>

/** What an agent is, apart from its tools. */
export interface AgentSettings<Output = unknown> extends AgentCallbacks<Output>, SpillOptions, TurnSettings {
  readonly model: LanguageModel
  /** They take over, in order, during an outage of `model`. */
  readonly fallbackModels?: readonly LanguageModel[] | undefined
  /** The context window of `model`, in tokens. Without it, the first compaction follows an overflow error. */
  readonly contextLength?: number | undefined
  readonly system?: string | undefined
  /** The default is `isStepCount(20)`. The agent also ends when the model calls no tool. */
  readonly stopWhen?: Condition | readonly Condition[] | undefined
  readonly output?: OutputInterface<Output> | undefined
  readonly toolChoice?: ToolChoice<ToolSet> | undefined
  /** Whether a call with invalid arguments is written once more. The default is true. */
  readonly repair?: boolean | undefined
  /** For all tools, or for each by name. An `unknown-outcome` call, the default, starts at most once. */
  readonly recovery?: Recovery | Readonly<Record<string, Recovery>> | undefined
  readonly llmPolicy?: StepConfig | undefined
  readonly toolPolicy?: StepConfig | undefined
  /** Whether the call is made again, or the model gets the error. By default, it gets only a zod validation error. */
  readonly isToolErrorRetryable?: ((error: unknown) => boolean) | undefined
}

/** One run of an agent, inside a Workflow. */
export interface AgentRequest<Output = unknown> extends AgentCallbacks<Output> {
  readonly step: PlatformStep
  readonly prompt: string | readonly ModelMessage[]
  /** Starts the names of its steps. Agents that run side by side in one Workflow need different ones. */
  readonly name?: string | undefined
  /** Gets UI message chunks, and is closed at the end unless `preventClose` is set. */
  readonly writable?: WritableStream<UIMessageChunk> | undefined
  readonly preventClose?: boolean | undefined
  /** Called with each call's parsed input, outside any step, so it may wait for an event. Its first result is stored. */
  readonly approve?: ((call: AgentToolCall) => Async<boolean | { approved: boolean; reason?: string }>) | undefined
}

export type AgentOptions<Output = unknown> = AgentSettings<Output> & AgentRequest<Output>
