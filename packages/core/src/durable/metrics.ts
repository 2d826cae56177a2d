import type { Context } from "effect/Context"
import * as Metric from "effect/Metric"
import type { Entry } from "./Journal.ts"

const createCounter = (name: string, description: string) => Metric.counter(name, { description, incremental: true })

/** Weft's Effect metrics. A replay counts nothing again. */
export const weftMetrics = {
  runs: createCounter("weft_runs", "Runs that were executed to their end, by status"),
  steps: createCounter("weft_steps", "Model turns, tool calls and waits that reached an outcome"),
  retries: createCounter("weft_retries", "Attempts after a step's first"),
  tokens: createCounter("weft_tokens", "Tokens, by model and by type (input or output)"),
}

const runCounters = {
  completed: Metric.withAttributes(weftMetrics.runs, { status: "completed" }),
  failed: Metric.withAttributes(weftMetrics.runs, { status: "failed" }),
  cancelled: Metric.withAttributes(weftMetrics.runs, { status: "cancelled" }),
}

const tokenCounters = new Map<string, Record<"input" | "output", typeof weftMetrics.tokens>>()

function getTokenCounters(model: string) {
  const createTokenCounter = (type: string) => Metric.withAttributes(weftMetrics.tokens, { model, type })
  return tokenCounters.getOrInsertComputed(model, () => ({
    input: createTokenCounter("input"),
    output: createTokenCounter("output"),
  }))
}

export const countRun = (status: keyof typeof runCounters, context: Context<never>) =>
  runCounters[status].updateUnsafe(1, context)

export function countOutcome({ attempts, subject, value, error }: Entry, context: Context<never>): void {
  weftMetrics.steps.updateUnsafe(1, context)
  if (attempts > 1) weftMetrics.retries.updateUnsafe(attempts - 1, context)
  if (subject?.type !== "turn" || error) return
  const { usage, modelId } = value as { usage: Record<"inputTokens" | "outputTokens", number>; modelId?: string }
  const { input, output } = getTokenCounters(modelId ?? subject.modelId)
  input.updateUnsafe(usage.inputTokens, context)
  output.updateUnsafe(usage.outputTokens, context)
}
