import type { ModelMessage } from "ai"
import * as Effect from "effect/Effect"
import { pickCallSettings, type TurnSettings } from "../graph/kinds/model-settings.ts"
import type { RunError } from "../values/errors.ts"
import { resolveFileRefs, type ResolveFile } from "./history/file-refs.ts"
import { estimateTextTokens, estimateTokens, truncateText } from "./history/tokens.ts"
import type { TurnPlan } from "./loop.ts"
import { estimateDeclarationTokens } from "./declarations.ts"
import type { TurnRequest } from "./turn-request.ts"
import { getTurnText, NO_USAGE, type Turn } from "./transcript.ts"
import type { ActiveContext, Compaction, ContextState } from "./context/active-context.ts"
import { applySummary, planCompaction } from "./context/compaction.ts"
import { PromptView } from "./context/PromptView.ts"
import { buildSummaryPrompt } from "./context/summary-prompt.ts"

/** One turn of an agent, whichever of its models takes it. */
export interface TurnInput extends Pick<
  TurnRequest,
  "instructions" | "messages" | "tools" | "schema" | "repair" | "sharedCallIds" | "onDelta"
> {
  readonly plan: TurnPlan
  /** The conversation before `messages`, which are the agent's initial ones. */
  readonly context?: ActiveContext | undefined
  readonly settings: TurnSettings & { readonly answerReservePercent?: number }
  readonly resolveFile?: ResolveFile | undefined
}

/** A model, and the function that calls it. A summary is not streamed, and offers no tools. */
export interface TurnModel extends Pick<TurnRequest, "model" | "capabilities"> {
  readonly id: string
  readonly contextLength?: number | undefined
  /** Whether it took `plan.previousTurn`. */
  readonly tookPreviousTurn: boolean
  call(request: TurnRequest, purpose: "reply" | "summary"): Effect.Effect<Turn, RunError>
}

const DEFAULT_RESERVE_PERCENT = 10
/** After an overflow, the window is taken to be at most this share of the prompt that was rejected. */
const OVERFLOW_SHARE = 0.8
const MIN_WINDOW_TOKENS = 256
/** A reasoning model spends output tokens before it writes the summary. */
const MAX_SUMMARY_OUTPUT_TOKENS = 8192
const CONTENT_POLICY_MESSAGE = /content.?(filter|policy|management)|safety|moderation|flagged/i

const hasCode = (error: RunError, code: string) => error._tag === "ModelError" && error.code === code

/**
 * One attempt at a turn by one model. Its result is a reply or, if the prompt is near the model's limit, a compaction.
 * The choice is made inside the step and stored as its outcome, so a replay never makes it again.
 */
export class ManagedTurn {
  readonly #input: TurnInput
  readonly #model: TurnModel
  readonly #conversation: readonly ModelMessage[]
  readonly #view: PromptView
  #fixedTokens = 0
  /** The provider's count of a prompt's tokens, divided by the estimate. At least 1. */
  #scale = 1

  constructor(input: TurnInput, model: TurnModel) {
    const { context, messages, plan } = input
    this.#input = input
    this.#model = model
    this.#conversation = (context?.messages ?? []).concat(messages, plan.history)
    this.#view = this.#createView(plan.compaction?.state ?? context?.state ?? { trimmedCount: 0 })
  }

  run(): Effect.Effect<Turn, RunError> {
    if (this.#view.inputBudget === Infinity) return this.#reply()
    return Effect.flatMap(this.#measure(), () => {
      const view = this.#view
      const plan = planCompaction(view, this.#fixedTokens, this.#getBudget(view))
      if (!plan) return this.#reply()
      if (plan.type === "summarize") return this.#summarize(plan.count)
      return Effect.succeed(this.#createCompactionTurn({ ...view.state, trimmedCount: plan.count }))
    })
  }

  #getWindow({ inferredWindows = {} }: ContextState): number {
    const { id, contextLength } = this.#model
    if (this.#input.settings.contextManagement === false) return Infinity
    return Math.min(contextLength || Infinity, Object.hasOwn(inferredWindows, id) ? inferredWindows[id]! : Infinity)
  }

  #createView(state: ContextState): PromptView {
    const { settings, plan } = this.#input
    const { answerReservePercent = DEFAULT_RESERVE_PERCENT, maxOutputTokens = 0 } = settings
    const window = this.#getWindow(state)
    const inputBudget = Math.max(
      Math.min(window * (1 - answerReservePercent / 100), window - maxOutputTokens),
      window / 2,
    )
    const summarizedCount = plan.compaction?.summarizedCount ?? 0
    return new PromptView(this.#conversation, { state, summarizedCount }, inputBudget)
  }

  /** The input budget, in estimated tokens. */
  #getBudget({ inputBudget }: PromptView): number {
    return inputBudget / this.#scale
  }

  #measure(): Effect.Effect<void> {
    const { instructions = "", tools, schema, plan } = this.#input
    return Effect.promise(async () => {
      this.#fixedTokens = estimateTextTokens(instructions) + (await estimateDeclarationTokens(tools, schema))
      const previous = this.#model.tookPreviousTurn ? plan.previousTurn : undefined
      // The usage of a turn with a provider's own calls, or with a repaired call, is that of several prompts.
      if (!previous || previous.compaction || previous.providerToolIds || previous.hasRepairedCalls) return
      const { head, tail } = this.#view
      const replyIndex = tail.findLastIndex(({ role }) => role === "assistant")
      const estimate = this.#fixedTokens + estimateTokens(head) + estimateTokens(tail.slice(0, replyIndex))
      // A provider's own framing dominates a short prompt, and says nothing about the messages that follow.
      const added = estimateTokens(tail.slice(replyIndex))
      const { inputTokens } = previous.inheritedUsage ?? previous.usage
      this.#scale = Math.max((inputTokens + added) / (estimate + added), 1)
    })
  }

  #buildMessages(view: PromptView) {
    return view.buildMessages(this.#getBudget(view) - this.#fixedTokens)
  }

  #createCompaction(state: ContextState, addedCount = 0): Compaction {
    return { state, summarizedCount: this.#view.summarizedCount + addedCount, messageCount: this.#conversation.length }
  }

  #createCompactionTurn(state: ContextState, addedCount = 0): Turn {
    const compaction = this.#createCompaction(state, addedCount)
    return { content: [], finishReason: "compaction", usage: NO_USAGE, compaction }
  }

  #reply(): Effect.Effect<Turn, RunError> {
    return this.#requestReply(this.#view).pipe(
      Effect.catch((error) => (hasCode(error, "invalid-request") ? this.#replyAfterRepair(error) : Effect.fail(error))),
      Effect.catch((error) => (hasCode(error, "context-overflow") ? this.#lowerWindow(error) : Effect.fail(error))),
    )
  }

  #requestReply(view: PromptView): Effect.Effect<Turn, RunError> {
    const { plan, context, settings, resolveFile, ...shared } = this.#input
    const { model, capabilities } = this.#model
    const { messages, warnings } = this.#buildMessages(view)
    // Providers require the last message to be a user's or a tool's, unless the host has written a prefill.
    if (shared.messages.length + plan.history.length === 0 && messages.at(-1)?.role === "assistant")
      messages.push({ role: "user", content: "(It is your turn.)" })
    // Writing to the cache costs extra, so a prompt that nothing will continue has only its instructions cached.
    const mayContinue = context !== undefined || shared.tools.size > 0 || messages.length > 1
    const caching = settings.promptCaching === false ? undefined : mayContinue ? "prompt" : "instructions"
    const request = { ...shared, model, capabilities, warnings, toolChoice: plan.toolChoice, caching } as const
    return Effect.flatMapEager(resolveFileRefs(messages, resolveFile), (resolved) =>
      this.#model.call({ ...request, messages: resolved, settings: pickCallSettings(settings) }, "reply"),
    )
  }

  /** A provider may reject what it once accepted: a stored item has expired, a key has changed, or a URL is gone. */
  #replyAfterRepair(rejection: RunError): Effect.Effect<Turn, RunError> {
    return Effect.gen({ self: this }, function* () {
      for (const state of this.#view.listRepairedStates()) {
        const result = yield* Effect.result(this.#requestReply(this.#createView(state)))
        if (result._tag === "Failure" && hasCode(result.failure, "invalid-request")) continue
        const turn = yield* Effect.fromResult(result)
        const removed = state.filelessCount === this.#view.state.filelessCount ? "" : "files and "
        const warning = `The earlier messages were sent without their ${removed}provider state. ${rejection.message}`
        return { ...turn, warnings: [...(turn.warnings ?? []), warning], contextRepair: this.#createCompaction(state) }
      }
      return yield* Effect.fail(rejection)
    })
  }

  /** Stores a window that the rejected prompt exceeds, so that the next step compacts. Fails if that cannot help. */
  #lowerWindow(error: RunError, summaryPromptTokens?: number): Effect.Effect<Turn, RunError> {
    if (this.#input.settings.contextManagement === false) return Effect.fail(error)
    return Effect.flatMap(this.#measure(), () => {
      const { state } = this.#view
      const countTokens = (view: PromptView) => this.#fixedTokens + estimateTokens(this.#buildMessages(view).messages)
      const promptTokens = countTokens(this.#view)
      const reported = (error._tag === "ModelError" && error.contextLength) || Infinity
      const rejectedTokens = Math.min((summaryPromptTokens ?? promptTokens) * this.#scale, this.#getWindow(state))
      const window = Math.floor(Math.min(rejectedTokens * OVERFLOW_SHARE, reported))
      const lowered = { ...state, inferredWindows: { ...state.inferredWindows, [this.#model.id]: window } }
      const view = this.#createView(lowered)
      const canShrink =
        planCompaction(view, this.#fixedTokens, this.#getBudget(view)) || countTokens(view) < promptTokens
      if (!canShrink || window < MIN_WINDOW_TOKENS) return Effect.fail(error)
      const warnings = [`The context window of "${this.#model.id}" is taken to be ${window} tokens. ${error.message}`]
      return Effect.succeed({ ...this.#createCompactionTurn(lowered), warnings })
    })
  }

  #summarize(maxCount: number): Effect.Effect<Turn, RunError> {
    const view = this.#view
    const { headers, providerOptions } = this.#input.settings
    const { instructions, transcript, count, maxSummaryTokens } = buildSummaryPrompt(
      view,
      maxCount,
      this.#getBudget(view),
    )
    const maxOutputTokens = Math.min(Math.ceil(view.inputBudget / 4), MAX_SUMMARY_OUTPUT_TOKENS)
    const request: TurnRequest = {
      model: this.#model.model,
      instructions,
      messages: [{ role: "user", content: transcript }],
      tools: new Map(),
      settings: { headers, providerOptions, maxOutputTokens },
    }
    const finish = ({ usage, costUsd, budgetFailure }: Partial<Turn>, text: string): Turn => {
      if (budgetFailure) return { content: [], finishReason: "compaction", usage: usage!, costUsd, budgetFailure }
      // A conversation that the model declines to summarize must still become shorter.
      const summary = truncateText(text.trim() || transcript, maxSummaryTokens)
      const warnings = text.trim() ? undefined : ["The model returned no summary, so an excerpt replaces it."]
      const turn = this.#createCompactionTurn(applySummary(view, count, summary), count)
      return { ...turn, usage: usage ?? NO_USAGE, costUsd, warnings }
    }
    return Effect.matchEffect(this.#model.call(request, "summary"), {
      onSuccess: (turn) =>
        Effect.succeed(finish(turn, turn.finishReason === "content-filter" ? "" : getTurnText(turn))),
      onFailure: (error) => {
        if (hasCode(error, "context-overflow"))
          return this.#lowerWindow(error, estimateTextTokens(instructions + transcript) + maxOutputTokens)
        const isFiltered = hasCode(error, "invalid-request") && CONTENT_POLICY_MESSAGE.test(error.message)
        return isFiltered ? Effect.succeed(finish({}, "")) : Effect.fail(error)
      },
    })
  }
}
