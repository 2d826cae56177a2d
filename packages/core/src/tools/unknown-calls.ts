import type * as Effect from "effect/Effect"
import type { CallIntent, Reconciliation } from "../durable/Journal.ts"
import type { RunError } from "../values/errors.ts"
import type { Async } from "../values/host-call.ts"
import { sha256 } from "../values/ids.ts"
import { canonicalJson } from "../values/json.ts"

/** A call whose outcome was unknown when its run ended. `answer` is absent until it is reconciled. */
export interface UnknownCall {
  readonly waitId: string
  readonly key: string
  readonly request: CallIntent
  readonly answer: Reconciliation | undefined
}

/** Finds the calls whose outcome is unknown, so that no model causes one of them to be made again. */
export interface UnknownCallIndex {
  /** Whether the run is in a thread or under a run of one. */
  readonly isInThread: boolean
  /** Whether a model started the run, or one of its ancestors, as a tool. */
  readonly isDelegated: boolean
  /** The unreconciled calls of a tool by the thread's other runs and, if `includesOwnTree`, by this run's tree. */
  list(toolId: string, includesOwnTree: boolean): Effect.Effect<readonly UnknownCall[], RunError>
}

export const NON_REPEATABLE_CALL = "This exact call failed before and may have taken effect, so it was not made again."

export const describeUnknownOutcome = (toolId: string) =>
  `An earlier call of "${toolId}" may have taken effect: its outcome is unknown until an operator reconciles it.`

/** Parsed arguments as JSON. Parsing may have made a `bigint`, which JSON lacks. */
export const toPlainJson = (args: unknown): unknown =>
  JSON.parse(JSON.stringify(args ?? null, (_key, value) => (typeof value === "bigint" ? `${value}` : value)))

const MAX_UNHASHED_LENGTH = 256

/** Identifies a call's parsed arguments: their canonical JSON or, if that is long, its hash, which takes a thread hop. */
export function getArgumentsKey(args: unknown): Async<string> {
  const json = canonicalJson(toPlainJson(args))
  return json.length <= MAX_UNHASHED_LENGTH ? json : sha256(json)
}

export type CallKeys = Pick<CallIntent, "argumentsKey" | "inputKey" | "uncorrectedKey">

/** Identifies a call by its arguments, both as parsed and as given. */
export async function getCallKeys(parsed: unknown, given: unknown): Promise<CallKeys> {
  const [argumentsKey, inputKey] = [await getArgumentsKey(parsed), await getArgumentsKey(given)]
  return { argumentsKey, inputKey: inputKey === argumentsKey ? undefined : inputKey }
}

/** Whether the call that `earlier` recorded may be the same as the one with `keys` and `summary`. */
export function mayBeSameCall(earlier: CallIntent, keys: CallKeys, summary: unknown): boolean {
  // The arguments of a provider's call are not known.
  if (earlier.turn) return true
  if (earlier.argumentsKey === undefined) return canonicalJson(earlier.summary) === canonicalJson(summary)
  const earlierKeys = [earlier.argumentsKey, earlier.inputKey, earlier.uncorrectedKey]
  return [keys.argumentsKey, keys.inputKey].some((key) => key !== undefined && earlierKeys.includes(key))
}

/**
 * The `unknown-outcome` calls of one agent that have failed. A replay rebuilds it from their outcomes. Those that threw
 * need no reconciliation, so an `UnknownCallIndex` does not list them.
 */
export class FailedCalls {
  readonly #calls = new Set<string>()

  add(toolName: string, args: unknown): void {
    this.#calls.add(canonicalJson([toolName, toPlainJson(args)]))
  }

  has(toolName: string, args: unknown): boolean {
    return this.#calls.size > 0 && this.#calls.has(canonicalJson([toolName, toPlainJson(args)]))
  }
}
