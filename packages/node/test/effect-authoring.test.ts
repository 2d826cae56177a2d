import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import {
  agent,
  CurrentRun,
  effectTool,
  Engine,
  Host,
  layerDefaults,
  layerDefinitions,
  layerFromConfig,
  ModelProvider,
  runDefinition,
  scriptedModel,
  step,
  tool,
  ToolRegistry,
  workflow,
} from "weft-sdk"
import { layerSqlite } from "weft-sdk/node"
import { createTempDirectory } from "../../../test/support/sqlite.ts"

class Declined extends Schema.TaggedError<Declined>()("Declined", { limit: Schema.BigInt, at: Schema.Date }) {
  override get message() {
    return `The limit is ${this.limit}.`
  }
}
class Bank extends Context.Service<Bank, { charge(amount: number): Effect.Effect<string, Declined> }>()("Bank") {}

function createBank() {
  const amounts: number[] = []
  const charge = (amount: number) => {
    amounts.push(amount)
    return amount > 100 ? Effect.fail(new Declined({ limit: 100n, at: new Date(5) })) : Effect.succeed(`paid ${amount}`)
  }
  return { amounts, layer: Layer.succeed(Bank, { charge }) }
}

const charge = (amount: number) => Bank.use((bank) => bank.charge(amount))
const schemas = { input: Schema.Finite, output: Schema.String }
const settings = { id: "charge", errors: [Declined], recovery: "idempotent-write" } as const
const nodes = {
  step: step({ ...settings, ...schemas, execute: ({ input }) => charge(input) }),
  tool: tool({ ...settings, ...schemas, execute: charge }),
  effectTool: effectTool({ ...settings, description: "Charges.", inputSchema: Schema.Finite, execute: charge }),
}
const createFlow = (node, id = "checkout") =>
  workflow({ id, ...schemas })
    .then(node)
    .commit()
const layerWeft = (definitions, services, database = ":memory:") =>
  Layer.provide(layerSqlite({ database, definitions }), Layer.merge(layerDefaults, services))

for (const [kind, node] of Object.entries(nodes)) {
  it.live(`a node made with ${kind}() uses a service, and its declared error is an instance and is not retried`, () => {
    const [flow, bank] = [createFlow(node), createBank()]
    return Effect.gen(function* () {
      expect(yield* runDefinition(flow, 20)).toBe("paid 20")
      const error = yield* Effect.flip(runDefinition(flow, 500))
      expect(error).toBeInstanceOf(Declined)
      expect(error).toMatchObject({ limit: 100n, at: new Date(5), message: "The limit is 100." })
      expect(bank.amounts).toEqual([20, 500])
    }).pipe(Effect.provide(layerWeft([flow], bank.layer)))
  })
}

it.live("a declared error propagates from a child run inside foreach, and is decoded after a restart", () =>
  Effect.gen(function* () {
    const flow = workflow({ id: "batch", input: Schema.Array(Schema.Finite), output: Schema.Array(Schema.String) })
      .foreach(createFlow(nodes.step))
      .commit()
    const [bank, database] = [createBank(), join(createTempDirectory(), "weft.db")]
    const getError = Effect.flip(runDefinition(flow, [500], { idempotencyKey: "batch-1" }))
    expect(yield* Effect.provide(getError, layerWeft([flow], bank.layer, database))).toBeInstanceOf(Declined)
    expect(yield* Effect.provide(getError, layerWeft([flow], bank.layer, database))).toBeInstanceOf(Declined)
    expect(bank.amounts).toEqual([500])
  }),
)

it.live("an undeclared error is retried and stays a ToolError", () => {
  const durability = { retry: { maxAttempts: 2, delayMs: 0 } }
  const flow = createFlow(step({ id: "charge", ...schemas, durability, execute: ({ input }) => charge(input) }))
  const bank = createBank()
  return Effect.gen(function* () {
    const error = yield* Effect.flip(runDefinition(flow, 500))
    expect(error).toMatchObject({ _tag: "ToolError", reason: { _tag: "Declined" } })
    expect(bank.amounts).toEqual([500, 500])
  }).pipe(Effect.provide(layerWeft([flow], bank.layer)))
})

it.live("a step with state and an async body may throw a declared error", () => {
  const execute = () => Promise.reject(new Declined({ limit: 1n, at: new Date(0) }))
  const flow = workflow({ id: "stateful", ...schemas, state: Schema.Struct({}) })
    .then(step({ ...settings, ...schemas, execute }))
    .commit()
  return Effect.gen(function* () {
    expect(yield* Effect.flip(runDefinition(flow, 1))).toBeInstanceOf(Declined)
  }).pipe(Effect.provide(layerWeft([flow], Layer.empty)))
})

it("rejects errors that are not schemas", () => {
  expect(() => step({ id: "charge", ...schemas, errors: [TypeError], execute: () => "" })).toThrow(/Schema.TaggedError/)
})

it.live("an effectTool may be both a node and an entry of ToolRegistry.layer", () => {
  const [flow, bank] = [createFlow(nodes.effectTool), createBank()]
  const services = Layer.provideMerge(ToolRegistry.layer([nodes.effectTool]), bank.layer)
  return Effect.gen(function* () {
    expect(yield* runDefinition(flow, 3)).toBe("paid 3")
  }).pipe(Effect.provide(layerWeft([flow], services)))
})

it.live("an agent's tool() uses the services of layerSqlite", () => {
  const input = Schema.Struct({ amount: Schema.Finite })
  const pay = tool({ id: "pay", input, output: Schema.String, execute: ({ amount }) => charge(amount) })
  const cashier = agent({ id: "cashier", input: Schema.String, instructions: "Pay.", model: "m", tools: { pay } })
  const model = scriptedModel([{ toolCalls: [{ name: "pay", input: { amount: 7 } }] }, "Done"])
  const bank = createBank()
  return Effect.gen(function* () {
    expect(yield* runDefinition(cashier, "Pay 7")).toEqual({ text: "Done" })
    expect(bank.amounts).toEqual([7])
  }).pipe(Effect.provide(layerWeft([cashier], Layer.merge(bank.layer, ModelProvider.layerTest({ m: model })))))
})

it.effect("layerDefinitions keeps the services that only it was provided with", () => {
  const flow = createFlow(nodes.step)
  const definitions = Layer.provide(layerDefinitions([flow]), createBank().layer)
  return Effect.gen(function* () {
    expect((yield* (yield* Engine).run({ graph: flow.graph, triggerInput: 4 })).output).toBe("paid 4")
  }).pipe(Effect.provide(Layer.provide(Engine.layer, Layer.provideMerge(definitions, layerDefaults))))
})

const describeRun = step({
  id: "describe",
  ...schemas,
  execute: () => CurrentRun.useSync(({ runId, actorId, deps }) => JSON.stringify({ runId, actorId, deps })),
})

it.live("CurrentRun has the run's id, its options and its deps", () => {
  const flow = createFlow(describeRun)
  const services = layerFromConfig({ buildRunDeps: ({ runId }) => ({ builtFor: runId }) })
  return Effect.gen(function* () {
    const run = JSON.parse(yield* runDefinition(flow, 1, { actorId: "ada" }))
    expect(run).toEqual({ runId: expect.any(String), actorId: "ada", deps: { builtFor: run.runId } })
  }).pipe(Effect.provide(layerWeft([flow], services)))
})

it.effect("buildDeps sees the context of the run's caller", () => {
  const Region = Context.Reference("Region", { defaultValue: () => "none" })
  const flow = createFlow(describeRun)
  const host = Layer.effect(
    Host,
    Host.useSync((base) => ({ ...base, buildDeps: () => Region.useSync((region) => region) })),
  )
  const services = Layer.provideMerge(host, layerFromConfig({}, { definitions: [flow] }))
  return Effect.gen(function* () {
    const run = (yield* Engine).run({ graph: flow.graph, triggerInput: 1 })
    const { output } = yield* Effect.provideService(run, Region, "eu")
    expect(JSON.parse(output).deps).toBe("eu")
  }).pipe(Effect.provide(Layer.provide(Engine.layer, services)))
})

const NUMBERS = { input: Schema.Finite, output: Schema.Finite }
const createStepFlow = (execute) =>
  workflow({ id: "flow", ...NUMBERS })
    .then(step({ id: "query", ...NUMBERS, execute }))
    .commit()

it.live("closes a step's scope when its attempt ends", () => {
  let openCount = 0
  const flow = createStepFlow(() =>
    Effect.acquireRelease(
      Effect.sync(() => ++openCount),
      () => Effect.sync(() => openCount--),
    ),
  )
  return Effect.gen(function* () {
    expect([yield* runDefinition(flow, 0), yield* runDefinition(flow, 0), openCount]).toEqual([1, 1, 0])
  }).pipe(Effect.provide(Layer.provide(layerSqlite({ database: ":memory:", definitions: [flow] }), layerDefaults)))
})

it.live("runs an interrupted step's finalizers before its services are released", () =>
  Effect.gen(function* () {
    const events = []
    const record = (event) => Effect.sync(() => void events.push(event))
    const started = Promise.withResolvers()
    const flow = createStepFlow(() =>
      Effect.onInterrupt(Effect.andThen(Effect.sync(started.resolve), Effect.never), () =>
        Effect.delay(record("rolled back"), 50),
      ),
    )
    const pool = Layer.effectDiscard(Effect.addFinalizer(() => record("pool closed")))
    const weft = Layer.provide(layerSqlite({ database: ":memory:", definitions: [flow], worker: { graceMs: 0 } }), [
      layerDefaults,
      pool,
    ])
    yield* Effect.provide(
      Effect.raceFirst(
        runDefinition(flow, 0),
        Effect.promise(() => started.promise),
      ),
      weft,
    )
    expect(events).toEqual(["rolled back", "pool closed"])
  }),
)
