import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { TraceContent } from "./driver/RunTrace.ts"
import type { TelemetryConfig } from "../services/config.ts"

/** Exports spans and metrics while its scope is open, and flushes them when that closes. */
export const layerTelemetry = (config: TelemetryConfig | undefined): Layer.Layer<never> =>
  config
    ? Layer.merge(
        Layer.unwrap(Effect.promise(async () => (await import("./otlp.ts")).layerOtlp(config))),
        Layer.succeed(TraceContent, config.includeContent ?? false),
      )
    : Layer.empty
