import jsonata from "jsonata"
import { getErrorMessage, NodeError } from "../../values/errors.ts"
import { toStored } from "../../values/json.ts"
import {
  type BaseFrame,
  type EvaluationOptions,
  MAX_SEQUENCE,
  EvaluationMonitor,
  ON_ENTRY,
} from "./EvaluationMonitor.ts"
import type { SyntaxNode } from "./syntax.ts"

const MAX_CACHED_EXPRESSIONS = 16_384

/** An evaluation's monitor is bound under a name that no expression can spell. */
const MONITOR_BINDING = "weft monitor"

/** Evaluates a JSONata expression within bounds on its steps, memory and depth, yielding to the event loop. */
export async function evaluateExpression(
  source: string,
  root: unknown,
  variables: Readonly<Record<string, unknown>>,
  options: EvaluationOptions & { readonly field?: string },
): Promise<unknown> {
  const monitor = new EvaluationMonitor(options)
  let result: unknown
  try {
    result = await compile(source).evaluate(root, { ...variables, [MONITOR_BINDING]: monitor })
  } catch (thrown) {
    monitor.budget.close()
    const { position } = thrown as { position?: number }
    const where = position === undefined ? "" : ` at character ${position}`
    throw new NodeError({
      message: `${options.field ?? "config.expression"} failed${where}: ${getErrorMessage(thrown)}`,
    })
  }
  return toStored(result, "output")
}

const compiled = new Map<string, jsonata.Expression>()

function compile(source: string): jsonata.Expression {
  if (compiled.size > MAX_CACHED_EXPRESSIONS) compiled.clear()
  return compiled.getOrInsertComputed(source, () => {
    const expression = jsonata(source, { sequence: MAX_SEQUENCE })
    expression.assign(ON_ENTRY as never, attachMonitor)
    return expression
  })
}

/** Only the root of an expression comes here. From then on the monitor has the hook. */
const attachMonitor = (root: SyntaxNode, input: unknown, base: BaseFrame) =>
  (base.lookup(MONITOR_BINDING) as EvaluationMonitor).attach(base, root, input)
