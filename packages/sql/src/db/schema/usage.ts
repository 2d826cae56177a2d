import { integer, real } from "../drizzle.ts"

/** The details of a token count. `cost_usd` is that of the priced tokens, at the prices when they were used. */
export const usageDetails = () => ({
  cacheReadTokens: integer("cache_read_tokens").notNull().default(0),
  cacheWriteTokens: integer("cache_write_tokens").notNull().default(0),
  reasoningTokens: integer("reasoning_tokens").notNull().default(0),
  pricedInputTokens: integer("priced_input_tokens").notNull().default(0),
  pricedOutputTokens: integer("priced_output_tokens").notNull().default(0),
  costUsd: real("cost_usd").notNull().default(0),
})
