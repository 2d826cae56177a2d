import * as Effect from "effect/Effect"
import { getErrorMessage } from "../values/errors.ts"
import { compileGuardedCheck, type Matches } from "../values/json-schema.ts"
import { formatPath, parsePointer } from "../values/path.ts"

/** Whether `text` matches `pattern`. It runs where a backtracking pattern can be stopped. */
type MatchPattern<E, R> = (pattern: string, text: string) => Effect.Effect<boolean, E, R>

/**
 * Compiles an event's schema into a check that yields what is wrong with a payload, if anything.
 * The schema's author is not trusted, so none of its regular expressions is run here.
 */
export function compilePayloadCheck(schemaText: string) {
  const check = compileGuardedCheck(JSON.parse(schemaText), { shortCircuit: true })

  function findProblem(payload: unknown, matches: Matches): string | undefined {
    try {
      const errors = check(payload, matches)
      // Errors run from the outermost to the most specific. A "false" one only repeats its parent.
      const error = errors.findLast(({ keyword }) => keyword !== "false") ?? errors[0]
      return error && `${formatPath(["payload", ...parsePointer(error.instanceLocation)])}: ${error.error}`
    } catch (error) {
      return `The payload could not be checked: ${getErrorMessage(error)}.`
    }
  }

  return Effect.fnUntraced(function* <E, R>(payload: unknown, match: MatchPattern<E, R>) {
    const matchResults = new Map<string, boolean>()
    // The validator cannot wait, so it runs on assumed matches until it has needed no assumption.
    while (true) {
      const assumed = new Map<string, [pattern: string, text: string]>()
      const problem = findProblem(payload, (pattern, text) => {
        const key = JSON.stringify([pattern, text])
        if (!matchResults.has(key)) assumed.set(key, [pattern, text])
        return matchResults.get(key) ?? true
      })
      if (assumed.size === 0) return problem
      for (const [key, [pattern, text]] of assumed) matchResults.set(key, yield* match(pattern, text))
    }
  })
}
