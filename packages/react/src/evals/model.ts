import type { ResultOf } from "weft-sdk/client"

type Found = NonNullable<ResultOf<"getEvalSet">>
export type EvalSet = Found["set"]
export type EvalRow = Found["rows"][number]
export type EvalCheck = EvalRow["checks"]["checks"][number]
export type Comparison = ResultOf<"compareEvalRuns">

/** Rounded down, so that a run with one failure never shows 100%. */
export const formatRate = (rate: number | null | undefined) =>
  rate == null ? "–" : `${Math.floor(rate * 100 + 1e-6)}%`
