import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { describe, expect, it } from "vitest"
import { Egress, Sandbox } from "#internal/core"
import { collectGraphIssues, createEngine, defineMachine, inProcessMachines } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { graph, node } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { evaluateGuard } from "../src/engine/nodes/machine/guards.ts"

const done = { type: "final" }
const createMachineGraph = (a, rest = {}) => ({ ...rest, machine: { initial: "a", states: { a, done } } })
const guarded = (source) =>
  createMachineGraph({ always: { guard: "check", target: "done" } }, { guards: { check: source } })
const buildCallReply = (source, rest = {}) =>
  createMachineGraph(
    { invoke: { src: "callTool", input: { name: "work" }, onDone: "done" } },
    {
      server: { domain: "shop.invalid", toolWebhookUrl: "https://shop.invalid/tools" },
      tools: { work: source },
      context: { simulated: "boolean", n: "number" },
      ...rest,
    },
  )
const run = (definition, request = {}, spec = {}) =>
  createEngine(createTestConfig(spec), { machines: inProcessMachines }).run({
    graph: defineMachine(definition),
    ...request,
  })

describe("validation", () => {
  it("rejects unknown targets, guards, tools and events together", () => {
    const definition = createMachineGraph({ on: { go: { target: "don", guard: "ok", actions: "send" } } })
    const issues = collectGraphIssues(graph({ m: node("machine", { definition }) }))
    expect(issues.map(({ nodeId, message }) => nodeId + message).join("\n")).toMatch(
      /(?=.*"don")(?=.*guard "ok")(?=.*tool "send")(?=.*event "go")/s,
    )
    expect(() => defineMachine(definition)).toThrow(`Did you mean "done"?`)
  })

  it("requires a known model for an ai state", async () => {
    const definition = createMachineGraph({ meta: { ai: true }, on: { go: "done" } }, { events: { go: null } })
    expect(() => defineMachine(definition)).toThrow("config.modelId is missing")
    const getModel = () => expect.unreachable()
    await expect(run({ ...definition, modelId: "gone" }, {}, { getModel })).rejects.toThrow(
      `the model "gone" is unknown`,
    )
  })

  it("checks the input against the context, and the host's egress settings", async () => {
    const wrong = run(buildCallReply(null), { triggerInput: { n: "one" } })
    await expect(wrong).rejects.toMatchObject({ _tag: "MachineError", code: "input" })
    expect(() => createEngine(createTestConfig({ egress: { alow: [] } }))).toThrow(
      `egress.alow is not an option. Did you mean "allow"?`,
    )
  })
})

describe("a bare engine", () => {
  const bare = (definition, spec = {}) => createEngine(createTestConfig(spec)).run({ graph: defineMachine(definition) })

  it("runs no guard until the host has chosen a sandbox", async () => {
    await expect(bare(guarded("true"))).rejects.toThrow(/Guard "check" cannot run.*nodeMachines/)
  })

  it("sends nothing to a name that it cannot check, unless that is listed", async () => {
    const sent = []
    const transport = async ({ url }) => (sent.push(url), { status: 200, headers: {}, body: [] })
    await expect(bare(buildCallReply(null), { egress: { transport } })).rejects.toThrow("cannot check where")
    await bare(buildCallReply(null), { egress: { transport, allow: ["shop.invalid"] } })
    expect(sent).toEqual(["https://shop.invalid/tools/work"])
  })
})

it("under simulate, no webhook and no fetch is sent, and a local tool still runs", async () => {
  const egress = { allow: ["shop.invalid"], transport: () => expect.unreachable() }
  const contextOf = async (definition, rest = {}) =>
    (await run(definition, { simulate: true, ...rest }, { egress })).output.context
  expect(await contextOf(buildCallReply(null))).toEqual({ simulated: true, n: null })
  const local = buildCallReply(`async () => ({ n: 1, ...(await (await fetch("https://shop.invalid/")).json()) })`)
  expect(await contextOf(local)).toEqual({ simulated: true, n: 1 })
  const read = buildCallReply(null, { recovery: { work: "read-only" } })
  expect(await contextOf(read, { fixtures: { work: { n: 5 } } })).toEqual({ simulated: null, n: 5 })
})

it("a guard that fails transiently is retried, and never selects another path", async () => {
  const runWith = (failures) => {
    const runner = async () =>
      failures-- > 0 ? { ok: false, reason: "time", detail: "ran too long" } : { ok: true, json: "true" }
    const machines = () => Layer.merge(Layer.succeed(Sandbox, Sandbox.make(runner)), Egress.layer())
    const tolerant = node("machine", { definition: guarded("true") }, { execution: { continueOnError: true } })
    return createEngine(createTestConfig(), { machines }).run({ graph: graph({ m: tolerant }) })
  }
  expect((await runWith(2)).output.value).toBe("done")
  await expect(runWith(3)).rejects.toThrow(`Guard "check" ran too long`)
})

describe("an ai state", () => {
  const amount = JSON.stringify({ type: "object", properties: { n: { type: "number" } }, required: ["n"] })
  const definition = createMachineGraph(
    {
      description: "Take a bid.",
      meta: { ai: true },
      on: { "bid.place": { description: "Bid.", guard: "high", target: "done" } },
    },
    {
      modelId: "m",
      maxTurns: 4,
      guards: { high: "event.n > 5" },
      events: { "bid.place": amount },
      context: { n: "number" },
    },
  )
  const bid = (n) => ({ toolCalls: [{ name: "bid_place", input: { n } }] })

  it("reports to the model why an event was ignored, and sends it the conversation", async () => {
    const model = scriptedModel(["How much?", bid("x"), bid(1), bid(9)])
    const { output } = await run(definition, { messages: { message: ["Nine."] } }, { getModel: () => model })
    expect(output).toEqual({ value: "done", context: { n: 9 } })
    const { prompt, tools } = model.calls.at(-1)
    expect(tools).toMatchObject([{ name: "bid_place", description: "Bid.", inputSchema: JSON.parse(amount) }])
    expect(JSON.stringify(prompt)).toMatch(/Take a bid.*How much.*Nine.*does not match its schema.*No guard/)
  })

  it("stops a model that never replies", async () => {
    const model = scriptedModel(bid(1))
    await expect(run(definition, {}, { getModel: () => model })).rejects.toMatchObject({ code: "turn-limit" })
    expect(model.calls).toHaveLength(4)
  })
})

it("runs a guard again only if something that it can see differs", async () => {
  let runs = 0
  const sandbox = { evaluateGuard: ({ event }) => Effect.sync(() => (runs++, event.n > 0)) }
  function ask({ now = 0, keyPrefix = "run", ...changed } = {}) {
    const durable = { now: () => now, compute: (work) => work }
    const task = { run: { sandbox, durable, spec: { keyPrefix } }, step: { path: "m" } }
    const request = { name: "g", source: "event.n > 0", context: {}, event: { n: 1 }, transition: 1, ...changed }
    return Effect.runPromise(evaluateGuard(task, request))
  }
  const changes = [
    {},
    { event: { n: 0 } },
    { context: { a: 1 } },
    { source: "true" },
    { now: 1 },
    { keyPrefix: "other" },
  ]
  for (const _replay of [false, true]) {
    expect(await Promise.all(changes.map(ask))).toEqual([true, false, true, true, true, true])
    expect(runs).toBe(changes.length)
  }
})
