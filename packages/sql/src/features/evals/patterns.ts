import * as Effect from "effect/Effect"
import { getErrorMessage, formatPreview } from "#internal/core"
import type { WrittenEvalRow } from "./format.ts"

const LONGEST_PATTERN = 1024

/** Compiles a `regex` check's value for an engine that never backtracks, or says why it cannot. */
export const compilePattern = Effect.fnUntraced(function* (pattern: unknown) {
  if (typeof pattern !== "string" || pattern.length > LONGEST_PATTERN)
    return yield* Effect.fail(
      `a regex must be text of up to ${LONGEST_PATTERN} characters, not ${formatPreview(pattern)}.`,
    )
  const { RE2JS } = yield* Effect.promise(() => import("re2js"))
  const compiled = yield* Effect.try({
    try: () => RE2JS.compile(RE2JS.translateRegExp(pattern), RE2JS.LOOKBEHINDS),
    catch: (thrown) =>
      `${formatPreview(pattern)} is not a regex without lookahead or backreferences: ${getErrorMessage(thrown)}.`,
  })
  return (text: string): boolean => compiled.matcher(text).find()
})

/** What is wrong with a row's regexes, which its schema cannot detect. */
export const findPatternProblems = Effect.fnUntraced(function* ({ checks }: WrittenEvalRow) {
  const problems: string[] = []
  for (const [i, check] of (checks?.checks ?? []).entries()) {
    if (!("match" in check) || check.match !== "regex") continue
    const compiled = yield* Effect.result(compilePattern(check.value))
    if (compiled._tag === "Failure") problems.push(`checks.checks[${i}].value: ${compiled.failure}`)
  }
  return problems
})
