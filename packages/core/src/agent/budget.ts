import type { ModelMessage } from "ai"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { BudgetExceededError, toRunErrorFromCause, type RunError } from "../values/errors.ts"
import type { Usage } from "../services/events.ts"
import { stringifyDeclarations } from "./declarations.ts"
import { describeModel, type ModelSource, type StoredModels } from "./model-listing.ts"
import { computeCost, getModelPrice, type Price } from "./pricing.ts"
import type { Turn } from "./transcript.ts"
import type { TurnRequest } from "./turn-request.ts"
import type { BudgetQueue } from "./BudgetQueue.ts"

export interface Spend {
  readonly tokens: number
  readonly costUsd: number
}

/** All that is spent or reserved under one cap: a run's budget or, with `month`, its workspace's. */
export interface Balance extends Spend {
  readonly month?: string | undefined
  readonly maxTokens: number
  readonly maxCostUsd: number
  /** Whether a call in flight may still release part of its reservation. */
  readonly hasOpenReservations: boolean
}

/** The caps on a run's model calls, and the record of what those reserve and spend. */
export interface BudgetLedger extends StoredModels {
  readonly maxOutputTokens: number | undefined
  readonly queue: BudgetQueue
  /** If false, a call reads and writes nothing. */
  mayHaveCap(): boolean
  readBalances(): Effect.Effect<readonly Balance[], RunError>
  /** Reserves atomically, or returns `undefined` if that would exceed a cap. A reservation that is never finalized stays spent. */
  reserve(amount: Spend, month: string | undefined): Effect.Effect<Reservation | undefined, RunError>
}

interface Reservation {
  /** Records what was spent. In a stored run, that is part of the commit of the turn's outcome. */
  finalize(spent: Spend): Effect.Effect<void>
  /** Records it at once, for an amount over the reservation, which other calls must see. */
  finalizeNow(spent: Spend): Effect.Effect<void, RunError>
}

/** The ledger of the runs that are executed in memory. */
export const InMemoryLedger = Context.Reference<BudgetLedger | undefined>("weft/InMemoryLedger", {
  defaultValue: () => undefined,
})

/** Absorbs the rounding errors of a sum of costs. */
export const COST_TOLERANCE_USD = 1e-9

type CallModel = (request: TurnRequest) => Effect.Effect<Turn, RunError>

const DEFAULT_MAX_OUTPUT = 4096
/** OpenAI rejects a request that allows fewer. */
const MIN_OUTPUT_TOKENS = 16
/** What a provider adds around the messages and the tools. */
const FRAMING_TOKENS = 256
const TOOL_FRAMING_TOKENS = 512
const TOKENS_PER_FILE = 4096
const FREE: Price = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0, reasoning: 0 }
const NO_SPEND = { tokens: 0, costUsd: 0 }

/** Takes a turn within the ledger's caps: its worst case is reserved first, and what it did not use is given back. */
export const withBudget = (
  run: ModelSource,
  ledger: BudgetLedger | undefined,
  modelId: string,
  request: TurnRequest,
  callModel: CallModel,
): Effect.Effect<Turn, RunError> =>
  ledger?.mayHaveCap() ? callWithReservation(run, ledger, modelId, request, callModel) : callModel(request)

const callWithReservation = Effect.fnUntraced(function* (
  run: ModelSource,
  ledger: BudgetLedger,
  modelId: string,
  request: TurnRequest,
  callModel: CallModel,
): Effect.fn.Return<Turn, RunError> {
  const grant = yield* reserveTurn(run, ledger, modelId, request)
  if (grant === "uncapped") return yield* callModel(request)
  const { reservation, reserved, price, outputTokens, shortage } = grant

  const turn = yield* Effect.onExit(
    callModel({ ...request, settings: { ...request.settings, maxOutputTokens: outputTokens } }),
    (exit) => {
      const error = exit._tag === "Failure" && toRunErrorFromCause(exit.cause)
      // A request that the provider rejected is not billed. Whatever else reports no usage may have been.
      const wasRejected = error && error._tag === "ModelError" && (!error.mayHaveRun || (error.statusCode ?? 0) >= 400)
      const spent = exit._tag === "Success" ? computeSpend(price, exit.value.usage) : NO_SPEND
      return reservation.finalize(wasRejected || spent.tokens > 0 ? spent : reserved)
    },
  )
  // A provider may add a thinking budget or its own tools' results to what was requested.
  const spent = computeSpend(price, turn.usage)
  if (spent.tokens > reserved.tokens || spent.costUsd > reserved.costUsd) {
    yield* reservation.finalizeNow(spent)
    const findOverrun = Effect.map(
      Effect.suspend(() => ledger.readBalances()),
      describeOverrun,
    )
    const overrun = (yield* findOverrun) ?? (yield* ledger.queue.retryUntilDefined(findOverrun))
    if (overrun) {
      const cause = `The model "${modelId}" used ${spent.tokens} tokens in a call that was limited to ${reserved.tokens}`
      const advice = "Allow for its thinking budget or its provider-executed tools."
      return { ...turn, budgetFailure: { message: `${cause}, so ${overrun}. ${advice}`, isOverrun: true } }
    }
  }
  // An answer that a cap truncated is not an answer.
  return turn.finishReason === "length" && shortage ? { ...turn, budgetFailure: shortage } : turn
})

/** Reserves a turn's worst case, with fewer output tokens if no call in flight can release the rest. */
const reserveTurn = Effect.fnUntraced(function* (
  run: ModelSource,
  ledger: BudgetLedger,
  modelId: string,
  request: TurnRequest,
) {
  const { maxOutputTokens = ledger.maxOutputTokens ?? DEFAULT_MAX_OUTPUT } = request.settings ?? {}
  const requestedTokens = Math.min(maxOutputTokens, ledger.maxOutputTokens ?? Infinity)
  const countInputTokens = yield* Effect.cached(Effect.promise(() => getMaxInputTokens(request)))
  const findListedPrice = yield* Effect.cached(findPrice(run, ledger, modelId, request))

  const attempt = Effect.gen(function* () {
    const balances = yield* ledger.readBalances()
    if (balances.length === 0) return "uncapped" as const
    const costCap = balances.find(({ maxCostUsd }) => maxCostUsd < Infinity)
    const price = costCap ? yield* findListedPrice : FREE
    if (!price) return yield* createMissingPriceError(modelId, costCap!)
    const inputTokens = yield* countInputTokens
    const maxPrice = {
      ...price,
      input: Math.max(price.input, price.cacheWrite),
      output: Math.max(price.output, price.reasoning),
    }

    const [tightest] = balances
      .map((balance) => ({ ...balance, outputTokens: countAffordableTokens(balance, maxPrice, inputTokens) }))
      .filter(({ outputTokens }) => outputTokens < requestedTokens)
      .toSorted((a, b) => a.outputTokens - b.outputTokens)
    if (tightest?.hasOpenReservations) return undefined
    const shortage = tightest && describeShortage(tightest)
    const outputTokens = tightest?.outputTokens ?? requestedTokens
    if (shortage && outputTokens < MIN_OUTPUT_TOKENS) return yield* new BudgetExceededError(shortage)
    const reserved = computeSpend(maxPrice, { inputTokens, outputTokens })
    const reservation = yield* ledger.reserve(reserved, balances.find(({ month }) => month)?.month)
    return reservation && { reservation, reserved, price, outputTokens, shortage }
  })
  const { queue } = ledger
  return (queue.isEmpty ? yield* attempt : undefined) ?? (yield* queue.retryUntilDefined(attempt))
})

const computeSpend = (price: Price, usage: Usage): Spend => ({
  tokens: usage.inputTokens + usage.outputTokens,
  costUsd: computeCost(price, usage),
})

/** The output tokens that fit into `balance` beside `inputTokens`. */
function countAffordableTokens({ maxTokens, tokens, maxCostUsd, costUsd }: Balance, price: Price, inputTokens: number) {
  const remainingUsd = maxCostUsd - costUsd - inputTokens * price.input
  const byCost = remainingUsd < 0 ? 0 : price.output > 0 ? Math.floor(remainingUsd / price.output) : Infinity
  return Math.min(maxTokens - tokens - inputTokens, byCost)
}

function describeShortage({ month, tokens, maxTokens, costUsd, maxCostUsd }: Balance) {
  const usedUsd = `$${costUsd.toFixed(4)} of $${maxCostUsd}`
  if (month) {
    const message = `The workspace's maxCostUsdPerMonth is insufficient for this model call: ${usedUsd} are used in ${month}. Raise it with setLimits, then resume the run.`
    return { message, month }
  }
  const used = maxCostUsd === Infinity ? `${tokens} of ${maxTokens} tokens` : `${usedUsd} and ${tokens} tokens`
  return { message: `The budget is insufficient for this model call: ${used} are used.` }
}

/**
 * Which cap of the run's own budget is exceeded, `false` for none, or `undefined` while a call in flight can change
 * that. An excess over the workspace's cap fails only later calls.
 */
function describeOverrun(balances: readonly Balance[]): string | false | undefined {
  const balance = balances.find(({ month }) => !month)
  if (!balance) return false
  const { tokens, maxTokens, costUsd, maxCostUsd, hasOpenReservations } = balance
  if (tokens <= maxTokens && costUsd <= maxCostUsd + COST_TOLERANCE_USD) return false
  if (hasOpenReservations) return undefined
  return tokens > maxTokens
    ? `${tokens} tokens are used of budget.maxTokens=${maxTokens}`
    : `$${costUsd.toFixed(4)} is used of budget.maxCostUsd=${maxCostUsd}`
}

/** The price at which the turn's cost is recorded. */
const findPrice = Effect.fnUntraced(function* (
  run: ModelSource,
  ledger: BudgetLedger,
  modelId: string,
  { model }: TurnRequest,
) {
  const price = getModelPrice(yield* describeModel(run, modelId, ledger), model)
  if (price) return price
  // `describeModel` ignores a failure of `listModels`, and may reuse a listing from before the price was added.
  const listed = yield* run.models.list(run.context.env, run.context.workspace)
  return getModelPrice(
    listed.find(({ id }) => id === modelId),
    model,
  )
})

function createMissingPriceError(modelId: string, { month }: Balance) {
  const cap = month ? "The workspace has maxCostUsdPerMonth" : "The run has a cost cap"
  const message = `${cap}, and listModels returns no price for "${modelId}".`
  return new BudgetExceededError({ message, ...(month && { month }) })
}

/** An upper bound, whatever the tokenizer: no token is shorter than a byte. */
async function getMaxInputTokens({ instructions, messages, tools, schema }: TurnRequest): Promise<number> {
  const framing = FRAMING_TOKENS + (tools.size > 0 || schema ? TOOL_FRAMING_TOKENS : 0)
  const fixedTokens =
    framing + countBytes(JSON.stringify([instructions, []]) + (await stringifyDeclarations(tools, schema)))
  const separatorCount = Math.max(messages.length - 1, 0)
  return messages.reduce(
    (sum, message) => sum + maxMessageTokens.getOrInsertComputed(message, getMaxMessageTokens),
    fixedTokens + separatorCount,
  )
}

/** Each turn sends the earlier messages again. */
const maxMessageTokens = new WeakMap<ModelMessage, number>()

const countBytes = (text: string) => new TextEncoder().encode(text).length

function getMaxMessageTokens(message: ModelMessage): number {
  let imageCount = 0
  const text = JSON.stringify(message, (_key, part) => {
    if (part?.type !== "image" && !(part?.type === "file" && String(part.mediaType).startsWith("image"))) return part
    imageCount++
    return null
  })
  return countBytes(text) + imageCount * TOKENS_PER_FILE
}
