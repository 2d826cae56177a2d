import * as Effect from "effect/Effect"
import { type RunError, toRunError } from "../../values/errors.ts"
import type { Run } from "../driver/Run.ts"

type Evaluator = typeof import("../../graph/expressions/evaluate.ts")
/** JSONata loads with the first expression that runs. */
let evaluator: Promise<Evaluator> | undefined

export interface ExpressionInput {
  readonly root: unknown
  readonly variables: Readonly<Record<string, unknown>>
}

/** Binds the JSONata in `field` of a node to the run's current time, and to a seed that is made from `key`. */
export function bindExpression(run: Run, key: string, field: string, expression: string) {
  const options = {
    field,
    now: run.durable.now(),
    seed: `${run.spec.keyPrefix}:${key}`,
    maxSteps: run.limits.expressionSteps,
  }
  return ({ root, variables }: ExpressionInput): Effect.Effect<unknown, RunError> =>
    Effect.tryPromise({
      async try() {
        const { evaluateExpression } = await (evaluator ??= import("../../graph/expressions/evaluate.ts"))
        return evaluateExpression(expression, root, variables, options)
      },
      catch: toRunError,
    })
}
