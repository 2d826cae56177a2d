import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { ContextType } from "../graph/machine/format.ts"
import { getJsonType } from "../values/json.ts"

/** A machine's data: a value or null for every declared key. */
export type MachineContext = Readonly<Record<string, unknown>>

type ContextTypes = Readonly<Record<string, ContextType>>

/**
 * Copies the declared keys of `source` over `context`, or reports which have the wrong type.
 * When `source` has none of them, the result is `context` itself.
 */
export function mergeContext(
  types: ContextTypes,
  context: MachineContext,
  source: unknown,
): Result.Result<MachineContext, string> {
  if (!Predicate.isObject(source)) return Result.succeed(context)
  const given = Object.entries(source).filter(([key, value]) => Object.hasOwn(types, key) && value !== undefined)
  const mismatches = given
    .filter(([key, value]) => value !== null && getJsonType(value) !== types[key])
    .map(([key, value]) => `"${key}" is declared as ${types[key]}, but got ${getJsonType(value)}`)
  if (mismatches.length > 0) return Result.fail(mismatches.join("; "))
  return Result.succeed(given.length === 0 ? context : { ...context, ...Object.fromEntries(given) })
}

/** The context that a trigger's input initializes. Missing keys are null. */
export function createInitialContext(types: ContextTypes, input: unknown): Result.Result<MachineContext, string> {
  if (Predicate.isNotNullish(input) && !Predicate.isObject(input)) {
    return Result.fail(`expected an object, but got ${getJsonType(input)}`)
  }
  return mergeContext(types, Object.fromEntries(Object.keys(types).map((key) => [key, null])), input)
}
