import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { TestClock } from "effect/testing"
import {
  agent as defineAgent,
  effectTool,
  layerDefinitions,
  Engine,
  layerDefaults,
  MemoryRecorder,
  ModelProvider,
  NodeRunners,
  nodeRunners,
  Recorder,
  ToolRegistry,
} from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { agent, graph, node, ref, tool } from "../../../test/support/graphs.ts"

class Stock extends Context.Service<Stock, Map<string, number>>()("Stock") {}
class OutOfStock extends Schema.TaggedError<OutOfStock>()("OutOfStock", { sku: Schema.String }) {}

const reserve = effectTool({
  id: "reserve",
  description: "Reserves an item",
  inputSchema: Schema.Struct({ sku: Schema.String }),
  execute: ({ sku }) =>
    Stock.use((stock) => (stock.has(sku) ? Effect.succeed(stock.get(sku)) : Effect.fail(new OutOfStock({ sku })))),
})
const tools = Layer.provide(ToolRegistry.layer([reserve]), Layer.succeed(Stock, new Map([["lamp", 3]])))
const layerEngine = (...layers) => Layer.provide(Engine.layer, Layer.mergeAll(layerDefaults, ...layers))
const run = (json, triggerInput?) => Engine.use((engine) => engine.run({ graph: json, triggerInput }))
const reserving = graph({ r: tool("reserve", { sku: ref("t") }) })

it.effect("a tool is an Effect with the host's own services, and its error is caught by tag", () =>
  Effect.gen(function* () {
    expect((yield* run(reserving, "lamp")).output).toBe(3)
    const reason = yield* Effect.catchTag(run(reserving, "desk"), "ToolError", (error) => Effect.succeed(error.reason))
    expect(reason).toMatchObject({ _tag: "OutOfStock", sku: "desk" })
  }).pipe(Effect.provide(layerEngine(tools))),
)

it.effect("an agent registers its effectTool, which gets the services of layerDefinitions", () => {
  const model = scriptedModel(({ turn, prompt }) =>
    turn === 0
      ? { toolCalls: [{ name: "reserve", input: { sku: "lamp" } }] }
      : `${prompt.at(-1).content[0].output.value}`,
  )
  const clerk = defineAgent({ id: "clerk", input: Schema.String, instructions: "", model, tools: { reserve } })
  const stock = Layer.succeed(Stock, new Map([["lamp", 3]]))
  const definitions = Layer.provide(layerDefinitions([clerk]), [layerDefaults, stock])
  return Effect.gen(function* () {
    expect((yield* run(clerk.graph, "A lamp.")).output).toEqual({ text: "3" })
  }).pipe(Effect.provide(layerEngine(definitions)))
})

it.effect("each service can be swapped for a layer of the host's", () => {
  const recorder = new MemoryRecorder()
  const runners = Layer.succeed(NodeRunners, {
    ...nodeRunners,
    "feature-request": () => Effect.succeed({ output: "built" }),
  })
  const models = ModelProvider.layerTest({ model: scriptedModel(({ prompt }) => `${prompt[1].content[0].text}!`) })
  return Effect.gen(function* () {
    expect((yield* run(graph({ f: node("feature-request"), a: agent() }))).output).toEqual({ text: "built!" })
    expect(recorder.steps.map(({ nodeId }) => nodeId)).toEqual(["t", "f", "a", "o"])
  }).pipe(Effect.provide(layerEngine(runners, models, Recorder.layerMemory(recorder))))
})

it.effect("timers, backoff and timeouts follow the test clock", () => {
  const attemptsAt = []
  const flaky = effectTool({
    id: "flaky",
    description: "",
    sideEffect: "read",
    execute: () =>
      Effect.clockWith((clock) =>
        attemptsAt.push(clock.currentTimeMillisUnsafe()) < 3 ? Effect.fail("busy") : Effect.never,
      ),
  })
  const week = 7 * 86_400_000
  return Effect.gen(function* () {
    const fiber = yield* Effect.forkChild(
      Effect.flip(run(graph({ w: node("wait", { delayMs: week }), f: tool("flaky") }))),
    )
    yield* TestClock.adjust("8 days")
    expect((yield* Fiber.join(fiber))._tag).toBe("StepTimeoutError")
    expect(attemptsAt).toEqual([week, week + 1000, week + 3000])
  }).pipe(Effect.provide(layerEngine(ToolRegistry.layer([flaky]))))
})
