import { type WfDataClient, withRequestIds } from "weft-sdk/client"
import { isTransientError } from "./hooks.ts"

/** An identical action this soon after the end of the last one is a repeat of it. */
const REPEAT_INTERVAL_MS = 1000

/** Each call of these methods has an effect of its own, so no later action makes its request id obsolete. */
const ADDITIVE_METHODS = /^(sendChannel|emit(All)?|start\w+|run\w+|retryRun|forkRun|create\w+|duplicate\w+)$/

const unconfirmedErrors = new WeakSet<Error>()

/** Whether the action that failed with `error` may have taken effect. */
export const isUnconfirmedError = (error: Error) => unconfirmedErrors.has(error)

interface Action {
  /** By method and arguments. */
  readonly requestIds: Map<string, string>
  /** Until when an identical call repeats this action. It is infinite while the outcome is unknown. */
  repeatsUntil: number
}

/** `crypto.randomUUID` is missing from a page that is served without TLS. */
const createRequestId = () =>
  crypto.getRandomValues(new Uint32Array(4)).reduce((id, part) => `${id}-${part}`, "action-id")

/** Gives a repeated action the request ids of the first, so that the server applies it once. One provider has one. */
export class ActionTracker {
  /** How many actions have begun. */
  actionCount = 0
  #latest: Action | undefined
  /** The request ids of the calls of `ADDITIVE_METHODS` that have had no response, by method and arguments. */
  readonly #unconfirmedIds = new Map<string, string>()

  async run<Result>(client: WfDataClient, change: (client: WfDataClient) => Promise<Result>): Promise<Result> {
    this.actionCount++
    const previous = this.#latest && performance.now() < this.#latest.repeatsUntil ? this.#latest : undefined
    const action: Action = { requestIds: new Map(), repeatsUntil: Infinity }
    const wasOnline = navigator.onLine
    const confirmCalls = () => action.requestIds.forEach((_, signature) => this.#unconfirmedIds.delete(signature))
    const getRequestId = (method: string, args: readonly unknown[]) => {
      const signature = JSON.stringify([method, args])
      const requestId = previous?.requestIds.get(signature) ?? this.#unconfirmedIds.get(signature) ?? createRequestId()
      if (ADDITIVE_METHODS.test(method)) this.#unconfirmedIds.set(signature, requestId)
      action.requestIds.set(signature, requestId)
      // Only the latest change can be repeated: on, off and on again are three.
      this.#latest = action
      return requestId
    }
    try {
      const result = await change(withRequestIds(client, getRequestId))
      action.repeatsUntil = performance.now() + REPEAT_INTERVAL_MS
      confirmCalls()
      return result
    } catch (error) {
      if (!isTransientError(error)) {
        action.repeatsUntil = 0
        confirmCalls()
      } else if (wasOnline && action.requestIds.size > 0) unconfirmedErrors.add(error as Error)
      throw error
    }
  }
}
