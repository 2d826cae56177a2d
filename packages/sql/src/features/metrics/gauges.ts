import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import { getMetrics, type QueueMetrics } from "../../store/metrics.ts"
import type { Storage } from "../../store/Store.ts"

const SAMPLE_INTERVAL_MS = 10_000

type Sample = readonly [value: number, attributes?: Readonly<Record<string, string>>]

const listGauges = (metrics: QueueMetrics): [name: string, description: string, ...samples: Sample[]][] => [
  ["weft_queue_depth", "Runs that are due and not claimed.", [metrics.queueDepth]],
  ["weft_oldest_due_run_age_seconds", "Time for which the oldest run has been due.", [metrics.oldestDueAgeMs / 1000]],
  ["weft_stalled_runs", "Due runs that lack code, or whose lease has expired.", [metrics.stalledRuns]],
  ["weft_leased_runs", "Runs that a worker has leased.", [metrics.leasedRuns]],
  ["weft_throttled_runs", "Runs that wait for a concurrency limit.", [metrics.throttledRuns]],
  [
    "weft_open_waits",
    "Open waits by kind.",
    ...Object.entries(metrics.openWaits).map(([kind, count]): Sample => [count, { kind }]),
  ],
  ["weft_failing_callbacks", "Callbacks whose last attempt threw.", [metrics.failingCallbacks]],
]

/** `metrics` in Prometheus's text format. */
export const formatPrometheusMetrics = (metrics: QueueMetrics): string =>
  listGauges(metrics)
    .flatMap(([name, description, ...samples]) => [
      `# HELP ${name} ${description}\n# TYPE ${name} gauge\n`,
      ...samples.map(([value, attributes]) => `${name}${attributes ? `{kind="${attributes.kind}"}` : ""} ${value}\n`),
    ])
    .join("")

const updateGauges = Effect.gen(function* () {
  for (const [name, description, ...samples] of listGauges(yield* getMetrics()))
    for (const [value, attributes] of samples)
      yield* Metric.update(Metric.gauge(name, { description, attributes }), value)
}).pipe(Effect.ignore)

/** Samples the database's metrics into Effect gauges, which the OTLP exporter reads. */
export const layerGauges: Layer.Layer<never, never, Storage> = Layer.effectDiscard(
  Effect.andThen(updateGauges, Effect.forkScoped(Effect.forever(Effect.delay(updateGauges, SAMPLE_INTERVAL_MS)))),
)
