import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { HostError } from "../values/errors.ts"
import type { WaitInfo } from "./events.ts"
import { callHostWithoutTimeout } from "../values/host-call.ts"
import {
  assertConfigOptions,
  type RunCallbacks,
  type RunContext,
  type TriggerEntry,
  type WfSdkConfig,
} from "./config.ts"

/** The name of one of the host's run callbacks. */
export type CallbackName = keyof RunCallbacks

/** One call of a host's callback, as data. */
export type Notice = {
  [Name in CallbackName]: { readonly callback: Name; readonly payload: Parameters<NonNullable<RunCallbacks[Name]>>[1] }
}[CallbackName]

/** The rest of the host: its triggers, its per-run deps and its callbacks. Callers apply `withHostTimeout`. */
export class Host extends Context.Service<
  Host,
  {
    readonly triggers: ReadonlyMap<string, TriggerEntry>
    buildDeps(context: RunContext): Effect.Effect<unknown, HostError>
    listensTo(callback: CallbackName): boolean
    notify(context: RunContext, notice: Notice): Effect.Effect<void, HostError>
  }
>()("weft/Host") {
  static readonly layer = (host: Partial<Pick<WfSdkConfig, "triggers" | "buildRunDeps">> & RunCallbacks = {}) => {
    assertConfigOptions("Host.layer", host)
    return Layer.succeed(Host, {
      triggers: new Map(Object.entries(host.triggers ?? {})),
      buildDeps: (context) => callHostWithoutTimeout("buildRunDeps", () => host.buildRunDeps?.(context)),
      listensTo: (callback) => host[callback] !== undefined,
      notify: (context, { callback, payload }) =>
        callHostWithoutTimeout(callback, () => host[callback]?.(context, payload as never)),
    })
  }
}

/** The notices of a run. Each has the key that every delivery of it will carry. */
export const createNotice = {
  result: (runId: string, output: unknown, outputNodeId: string, failedItems: number): Notice => ({
    callback: "onRunComplete",
    payload: { key: `${runId}:complete`, workflowRunId: runId, output, outputNodeId, failedItems },
  }),
  failure: (runId: string, error: string, failedItems: number): Notice => ({
    callback: "onRunFailed",
    payload: { key: `${runId}:failed`, workflowRunId: runId, error, failedItems },
  }),
  cancellation: (runId: string, reason: string, failedItems: number): Notice => ({
    callback: "onRunCancelled",
    payload: { key: `${runId}:cancelled`, workflowRunId: runId, reason, failedItems },
  }),
  wait: (wait: WaitInfo): Notice => ({ callback: "onWait", payload: { ...wait, key: `${wait.id}:wait` } }),
}
