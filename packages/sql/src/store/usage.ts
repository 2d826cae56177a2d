// The columns of `wf_run_usage` and `wf_run_sum` that hold a `MeteredUsage`.
import * as Struct from "effect/Struct"
import { addUsage, type MeteredUsage, NO_USAGE, type Usage } from "#internal/core"
import { sql, Statement } from "../db/sql.ts"

const FIELDS = Object.entries({
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  cacheReadTokens: "cache_read_tokens",
  cacheWriteTokens: "cache_write_tokens",
  reasoningTokens: "reasoning_tokens",
  pricedInputTokens: "priced_input_tokens",
  pricedOutputTokens: "priced_output_tokens",
  costUsd: "cost_usd",
} satisfies Record<keyof MeteredUsage, string>)

export const USAGE_COLUMN_NAMES = FIELDS.map(([, column]) => column)

/** One SQL expression for each usage column, joined by commas. */
export const mapUsageColumns = (format: (column: string, field: string) => string) =>
  new Statement(FIELDS.map(([field, column]) => format(column, field)).join(", "), [])

export const USAGE_ALIASES = mapUsageColumns((column, field) => `${column} AS ${field}`)
const COLUMNS = mapUsageColumns((column) => column)
const SET_EXCLUDED = mapUsageColumns((column) => `${column} = excluded.${column}`)

export const setRunUsage = (runId: string, modelId: string, usage: MeteredUsage) =>
  sql`INSERT INTO wf_run_usage (run_id, model_id, ${COLUMNS})
    VALUES (${runId}, ${modelId}, ${usage.inputTokens}, ${usage.outputTokens}, ${usage.cacheReadTokens ?? 0}, ${usage.cacheWriteTokens ?? 0},
      ${usage.reasoningTokens ?? 0}, ${usage.pricedInputTokens ?? 0}, ${usage.pricedOutputTokens ?? 0}, ${usage.costUsd ?? 0})
    ON CONFLICT (run_id, model_id) DO UPDATE SET ${SET_EXCLUDED}`

/** The token counts in `usage`, without those that are 0 and optional. */
export const omitCost = (usage: MeteredUsage): Usage =>
  Struct.omit(addUsage(NO_USAGE, usage), ["costUsd", "pricedInputTokens", "pricedOutputTokens"])
