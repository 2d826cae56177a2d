import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { assertOptions, option, type OptionFields } from "../values/check-options.ts"
import type { TelemetryConfig } from "../services/config.ts"
import type { RunServices } from "./driver/Run.ts"
import { layerTelemetry } from "./telemetry.ts"
import { Engine, type RunRequest, type RunResult } from "./Engine.ts"

/** What any call that can take long accepts. */
export interface CallOptions {
  readonly signal?: AbortSignal | undefined
}

export const CALL_OPTIONS: OptionFields<CallOptions> = { signal: option.signal }

/** Runs an Effect for a caller that knows only Promises. An abort rejects with the signal's own reason. */
export const runForPromise = <A, E, R>(
  runtime: Pick<ManagedRuntime.ManagedRuntime<R, unknown>, "runPromise">,
  effect: Effect.Effect<A, E, R>,
  { signal }: CallOptions = {},
): Promise<A> => {
  if (!signal) return runtime.runPromise(effect)
  return runtime.runPromise(signal.aborted ? Effect.interrupt : effect, { signal }).catch((error: unknown) => {
    throw signal.aborted ? signal.reason : error
  })
}

/** Runs graphs in process. */
export interface WfEngine {
  /** Runs a graph until all its branches have ended. It rejects with a tagged error if the run fails. */
  run(request: RunRequest & CallOptions): Promise<RunResult>
}

/** The Promise facade of an `Engine` on `services`. */
export function createEngineFromLayer(services: Layer.Layer<RunServices>, telemetry?: TelemetryConfig): WfEngine {
  const runtime = ManagedRuntime.make(Layer.provide(Engine.layer, services))
  const run = (request: RunRequest) => Engine.use((engine) => engine.run(request))
  // An engine is never closed, so each run has an exporter of its own, which flushes when the run ends.
  const traced = telemetry ? (request: RunRequest) => Effect.provide(run(request), layerTelemetry(telemetry)) : run
  // For the same reason, `runPromise` bypasses the runtime's tracking of fibers.
  const runPromise: typeof runtime.runPromise = (effect, options) =>
    runtime.cachedContext
      ? Effect.runPromiseWith(runtime.cachedContext)(effect, options)
      : runtime.runPromise(effect, options)
  return {
    async run({ signal, ...request }) {
      if (signal !== undefined) assertOptions("an in-memory run", CALL_OPTIONS, { signal })
      return runForPromise({ runPromise }, traced(request), { signal })
    },
  }
}
