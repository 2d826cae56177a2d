import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Engine, MemoryRecorder, ModelProvider, Recorder, step, ToolRegistry, workflow } from "weft-sdk/engine"
import { crashTest, layerTest, runWorkflowUnderConditions, scriptedModel } from "weft-sdk/eval"
import { agent, graph, tool } from "../../../test/support/graphs.ts"

class Rate extends Context.Service<Rate, number>()("Rate") {}
const layerRate = Layer.succeed(Rate, 2)

const schemas = { input: Schema.Finite, output: Schema.Finite }
const flow = workflow({ id: "convert", ...schemas })
  .then(step({ id: "multiply", ...schemas, execute: ({ input }) => Rate.useSync((rate) => input * rate) }))
  .commit()

const getOutput = (json, triggerInput?) =>
  Engine.use((engine) => Effect.map(engine.run({ graph: json, triggerInput }), ({ output }) => output))

describe.each([
  ["provided to", Layer.provide],
  ["merged over", Layer.merge],
])("a layer that is %s layerTest", (_name, compose) => {
  it.effect("adds its services and tools to the definitions and fixtures", () => {
    const own = Layer.merge(layerRate, ToolRegistry.layerTest({ lookup: "own" }))
    return Effect.gen(function* () {
      expect(yield* getOutput(flow.graph, 21)).toBe(42)
      expect(yield* getOutput(graph({ call: tool("lookup") }))).toBe("own")
      expect(yield* getOutput(graph({ call: tool("search") }))).toBe("fixture")
    }).pipe(Effect.provide(compose(layerTest({ definitions: [flow], tools: { search: "fixture" } }), own)))
  })

  it.effect("replaces the default models and recorder", () => {
    const recorder = new MemoryRecorder()
    const own = Layer.merge(
      ModelProvider.layer({ getModel: () => scriptedModel("own") }),
      Recorder.layerMemory(recorder),
    )
    return Effect.gen(function* () {
      expect(yield* getOutput(graph({ answer: agent() }), "Hi")).toEqual({ text: "own" })
      expect(recorder.steps.map(({ nodeId }) => nodeId)).toContain("answer")
    }).pipe(Effect.provide(compose(layerTest(), own)))
  })
})

it.effect.each([{ model: "option" }, { config: { getModel: () => scriptedModel("option") } }])(
  "an option of layerTest takes precedence over a provided service: %o",
  (options) =>
    Effect.gen(function* () {
      expect(yield* getOutput(graph({ answer: agent() }), "Hi")).toEqual({ text: "option" })
    }).pipe(Effect.provide(Layer.provide(layerTest(options), ModelProvider.layerTest()))),
)

it("the Promise test kit provides the services of its layer option", async () => {
  const conditions = { graph: flow, triggerInput: 4, layer: layerRate }
  expect((await runWorkflowUnderConditions(conditions)).output).toBe(8)
  expect((await crashTest(conditions)).output).toBe(8)
})
