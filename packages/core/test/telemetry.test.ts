import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as Tracer from "effect/Tracer"
import { expect, it } from "vitest"
import { createEngine, effectTool, Engine, layerDefaults, ToolRegistry, weftMetrics } from "weft-sdk/engine"
import { startReceiver } from "../../../test/conformance/tracing.ts"
import { agent, graph, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"

it("an Effect host's tracer gets the run beneath its own span, and a tool's spans beneath the call", async () => {
  const spans = []
  class Recorded extends Tracer.NativeSpan {}
  // Not a NativeSpan itself, which stands for "exported nowhere".
  const tracer = Tracer.make({
    span: (options) =>
      spans[spans.push(new Proxy(new Recorded(options), { getPrototypeOf: () => Object.prototype })) - 1],
  })
  let attempts = 0
  const execute = () => Effect.withSpan(attempts++ ? Effect.void : Effect.fail("busy"), "query")
  const layer = Layer.provide(
    Engine.layer,
    Layer.merge(
      layerDefaults,
      ToolRegistry.layer([effectTool({ id: "look", description: "", sideEffect: "read", execute })]),
    ),
  )
  const program = Effect.gen(function* () {
    yield* Effect.withSpan(
      Engine.use((engine) => engine.run({ graph: graph({ l: tool("look") }), skipDelays: true })),
      "request",
    )
    const counters = [
      Metric.withAttributes(weftMetrics.runs, { status: "completed" }),
      weftMetrics.steps,
      weftMetrics.retries,
    ]
    return (yield* Effect.forEach(counters, Metric.value)).map(({ count }) => count)
  })
  expect(
    await Effect.runPromise(
      program.pipe(
        Effect.provide(layer),
        Effect.withTracer(tracer),
        Effect.provideService(Metric.MetricRegistry, new Map()),
      ),
    ),
  ).toEqual([1, 1, 1])
  const lineage = (span) => (span ? [...lineage(span.parent.value), span.name] : [])
  expect(spans.filter(({ name }) => name === "query").map(lineage)).toEqual(
    Array(2).fill(["request", "invoke_workflow manual", "tool l", "execute_tool look", "query"]),
  )
  expect(spans.filter(({ status }) => status._tag !== "Ended")).toEqual([])
})

it.each([false, true])(
  "a plain host's spans hold prompts, outputs and errors only if it opts in: %s",
  async (includeContent) => {
    const { otlpEndpoint, spans, metrics } = await startReceiver()
    const nodes = {
      a: agent({ systemPrompt: "secret prompt" }),
      f: tool("fail", { message: "secret error" }, { continueOnError: true }),
    }
    await createEngine(createTestConfig({ model: "secret answer", telemetry: { otlpEndpoint, includeContent } })).run({
      graph: graph(nodes),
    })
    expect(spans).toHaveLength(7)
    expect(
      ["secret prompt", "secret answer", "secret error"].map((text) => JSON.stringify(spans).includes(text)),
    ).toEqual(Array(3).fill(includeContent))
    expect(spans.find(({ name }) => name === "tool f").status.code).toBe(2)
    expect(metrics.map(({ name }) => name)).toEqual(expect.arrayContaining(["weft_runs", "weft_steps", "weft_tokens"]))
  },
)
