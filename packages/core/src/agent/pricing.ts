import type { LanguageModel } from "ai"
import { getModelOrigin, getProviderRules } from "./history/provider-rules.ts"
import type { ModelOption } from "../services/config.ts"
import type { Usage } from "../services/events.ts"

/** US dollars for one token of each type. */
export interface Price {
  readonly input: number
  readonly cacheRead: number
  readonly cacheWrite: number
  readonly output: number
  readonly reasoning: number
}

/** Anthropic's prices for its five-minute cache, as multiples of the input price. Weft turns that cache on. */
const ANTHROPIC_CACHE = { read: 0.1, write: 1.25 }

/** A listed model's price, if it has one. A type of token without its own price costs as much as the others. */
export function getPrice(model: ModelOption | undefined, isAnthropic = false): Price | undefined {
  const {
    costPerMTok,
    promptPricePerMTok: input = costPerMTok,
    completionPricePerMTok: output = costPerMTok,
  } = model ?? {}
  if (!model || input === undefined || output === undefined) return undefined
  const { read, write } = isAnthropic ? ANTHROPIC_CACHE : { read: 1, write: 1 }
  return {
    input: input / 1e6,
    cacheRead: (model.cacheReadPricePerMTok ?? input * read) / 1e6,
    cacheWrite: (model.cacheWritePricePerMTok ?? input * write) / 1e6,
    output: output / 1e6,
    reasoning: (model.reasoningPricePerMTok ?? output) / 1e6,
  }
}

/** The price of `listed`, which `model` is the client of. */
export const getModelPrice = (listed: ModelOption | undefined, model: LanguageModel) =>
  listed && getPrice(listed, getProviderRules(getModelOrigin(model)).api === "anthropic")

export function computeCost(price: Price, usage: Usage): number {
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = usage
  const costUsd =
    Math.max(inputTokens - cacheReadTokens - cacheWriteTokens, 0) * price.input +
    cacheReadTokens * price.cacheRead +
    cacheWriteTokens * price.cacheWrite +
    Math.max(outputTokens - reasoningTokens, 0) * price.output +
    reasoningTokens * price.reasoning
  // Removes the rounding error of the sum.
  return Number(costUsd.toPrecision(14))
}

/** The prices that an admin has set for a model, in US dollars for a million tokens. */
export interface ModelPrices {
  readonly promptPricePerMTok: number
  readonly completionPricePerMTok: number
  readonly cacheReadPricePerMTok?: number | undefined
  readonly cacheWritePricePerMTok?: number | undefined
}

/** `model` with `prices` in place of all its own, so that no listed cache or reasoning price is mixed with them. */
export function replacePrices<Model extends ModelOption>(model: Model, prices: ModelPrices | undefined): Model {
  if (!prices) return model
  const properties = Object.entries(model).filter(([name]) => !name.endsWith("PerMTok"))
  return { ...Object.fromEntries(properties), ...prices } as Model
}
