import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Layer from "effect/Layer"
import * as OtlpMetrics from "effect/observability/OtlpMetrics"
import * as OtlpSerialization from "effect/observability/OtlpSerialization"
import * as OtlpTracer from "effect/observability/OtlpTracer"
import type { TelemetryConfig } from "../services/config.ts"

/** Spans that are still in memory when a process is killed are lost, so they do not stay long. */
const EXPORT_INTERVAL_MS = 50
const MAX_QUEUED_SPANS = 100_000

export function layerOtlp({ otlpEndpoint, headers, serviceName = "weft" }: TelemetryConfig): Layer.Layer<never> {
  const getExporterOptions = (signal: string) => ({
    url: `${otlpEndpoint.replace(/\/(v1\/traces\/?)?$/, "")}/v1/${signal}`,
    headers,
    resource: { serviceName },
  })
  // Effect 4.0 has no `maxQueueSize`, and ignores it.
  const traceOptions = {
    ...getExporterOptions("traces"),
    exportInterval: EXPORT_INTERVAL_MS,
    maxQueueSize: MAX_QUEUED_SPANS,
  }
  return Layer.merge(OtlpTracer.layer(traceOptions), OtlpMetrics.layer(getExporterOptions("metrics"))).pipe(
    Layer.provide([OtlpSerialization.layerJson, FetchHttpClient.layer]),
  )
}
