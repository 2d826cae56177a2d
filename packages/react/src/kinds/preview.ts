import jsonata from "jsonata"

const LIMITS = { timeout: 250, stack: 200, sequence: 100_000 }

/** One call of these can outlast any timeout, and only the engine has safe versions of them. */
const createUnavailableFunction = (feature: string) =>
  function throwUnavailable(): never {
    throw new Error(`${feature} cannot be previewed. Start a test run to see the result.`)
  }

/** Evaluates an expression within tight bounds, so that a runaway one cannot hang the page. */
export async function previewExpression(source: string, input: unknown, variables: Record<string, unknown>) {
  const expression = jsonata(source, {
    ...LIMITS,
    RegexEngine: createUnavailableFunction("A regular expression") as never,
  })
  expression.registerFunction("pad", createUnavailableFunction("$pad"))
  expression.assign(Symbol.for("jsonata.__evaluate_exit") as never, (...[, , , result]: unknown[]) => {
    if (typeof result === "string" && result.length > 1_000_000) createUnavailableFunction("A text this long")()
  })
  // Round-trip through JSON, because JSONata returns a function as a cyclic object.
  return JSON.parse(JSON.stringify(await expression.evaluate(input, variables)) ?? "null") as unknown
}
