import { once } from "node:events"
import { createServer } from "node:http"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Tracer from "effect/Tracer"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { createEngine, Engine, layerFromConfig, makeBlobRef, Recorder, Scheduler, Scheduling } from "weft-sdk/engine"
import { getRejection, waitUntil } from "../../../test/conformance/wait.ts"
import { agent, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig, IDEMPOTENT, hangForever } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const limits = { hostTimeoutMs: 30, approveTimeoutMs: 30 }
const NO_RETRIES = { retries: { limit: 0 } }
const twoSteps = graph({ a: tool("sleep", { ms: 1, value: 1 }), b: tool("sleep", { ms: 1, value: 2 }) })
const hangingSchema = { "~standard": { version: 1, vendor: "test", validate: hangForever } }
const throwError = () => {
  throw new Error("broken\nFORGED \u001b[2J")
}

function captureLogs() {
  const spies = ["log", "error"].map((method) => vi.spyOn(console, method).mockReturnValue())
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()))
  return () => spies.flatMap((spy) => spy.mock.calls.map((args) => args.at(-1)))
}

const runWithLayer = (layer, request = { graph: twoSteps }) =>
  Effect.runPromise(
    Effect.provide(
      Engine.use((engine) => engine.run(request)),
      Layer.provide(Engine.layer, Layer.merge(layerFromConfig(createTestConfig()), layer)),
    ),
  )

const BACKENDS = {
  memory: async (spec, request) => (await createEngine(createTestConfig(spec)).run(request)).output,
  SQLite: async (spec, request) => (await (await openWeft(spec)).start(request)).result(),
}

describe.each(Object.entries(BACKENDS))("on %s", (_name, run) => {
  const buildTriggerRequest = (triggerKind) => ({ graph: graph({ t: node("trigger", { triggerKind }) }) })
  const askModel = graph({ a: agent({}, { execution: NO_RETRIES }) })
  const triggerInput = makeBlobRef({ key: "file" })
  const withImage = graph({ a: agent({ imageInputs: { photo: ref("t") } }, { execution: NO_RETRIES }) })
  const contract = {
    description: "",
    inputSchema: createTestConfig().triggers.go.inputSchema,
    outputContractSchema: hangingSchema,
  }

  it.each(
    [
      ["buildRunDeps", { buildRunDeps: hangForever }, { graph: twoSteps }],
      ['getModel("model")', { getModel: hangForever }, { graph: askModel }],
      ["listModels", { listModels: hangForever }, { graph: askModel, budget: { maxCostUsd: 1 } }],
      [
        'resolveBlobRef("file")',
        { resolveBlobRef: hangForever },
        { graph: graph({ a: tool("echo", { text: ref("t") }) }), triggerInput },
      ],
      ['resolveImageRef("file")', { resolveImageRef: hangForever }, { graph: withImage, triggerInput }],
      [
        "validate function",
        { triggers: { go: { description: "", inputSchema: hangingSchema } } },
        buildTriggerRequest("go"),
      ],
      ["validate function", { triggers: { go: contract } }, { ...buildTriggerRequest("go"), triggerInput: {} }],
      [
        "validate function",
        { tools: { a: { run: () => 1, inputSchema: hangingSchema } } },
        { graph: graph({ a: tool("a") }) },
      ],
    ].filter(([name]) => name !== "listModels" || run === BACKENDS.SQLite),
  )("%s is named if it never settles", async (name, spec, request) => {
    const { message } = await getRejection(run({ ...spec, limits }, request))
    expect(message).toContain(`${name as string} did not settle within 30 ms (limits.hostTimeoutMs)`)
  })

  it.each([
    ["the step's timeout", {}, { timeoutMs: 30 }],
    ["limits.hostTimeoutMs", { limits }, {}],
  ])("buildRunDeps is called again after %s", async (_timeout, spec, execution) => {
    const buildRunDeps = vi.fn().mockImplementationOnce(hangForever).mockResolvedValue({})
    const tools = { pay: { ...IDEMPOTENT, run: () => "paid" } }
    const pay = tool("pay", {}, { ...execution, retries: { limit: 5, delayMs: 0 } })
    expect(await run({ ...spec, tools, buildRunDeps }, { graph: graph({ first: pay, second: pay }) })).toBe("paid")
    expect(buildRunDeps).toHaveBeenCalledTimes(2)
  })

  it("a step's timeout names the host function that it was waiting for", async () => {
    const request = { graph: graph({ a: tool("echo", {}, { timeoutMs: 30 }) }) }
    expect((await getRejection(run({ buildRunDeps: hangForever }, request))).message).toContain(
      "buildRunDeps had not settled",
    )
  })

  it("a tool whose build throws is named", async () => {
    const spec = { tools: { a: { build: throwError } } }
    const { message } = await getRejection(run(spec, { graph: graph({ a: tool("a") }) }))
    expect(message).toContain('Building the tool "a" failed: broken')
  })

  it("a callback that never settles does not hang the run", async () => {
    expect(await run({ onRunComplete: hangForever, limits }, { graph: twoSteps })).toEqual({ value: 2 })
  })

  it("an OTLP receiver that never responds does not hang the run", async () => {
    const server = createServer(() => {}).listen(0, "127.0.0.1")
    onTestFinished(() => server.close().closeAllConnections())
    await once(server, "listening")
    const telemetry = { otlpEndpoint: `http://127.0.0.1:${server.address().port}` }
    expect(await run({ telemetry }, { graph: twoSteps })).toEqual({ value: 2 })
  })
})

describe("an observer that fails is logged on one line, and does not alter the run", () => {
  const ESCAPED = "failed: broken\\nFORGED \\u001b[2J"

  it.each(["started", "finished", "result"])("Recorder.%s", async (method) => {
    const getLogs = captureLogs()
    const recorder = {
      streams: false,
      started: () => true,
      finished() {},
      emit() {},
      result() {},
      [method]: throwError,
    }
    expect((await runWithLayer(Recorder.layerMemory(recorder))).output).toEqual({ value: 2 })
    expect(new Set(getLogs())).toEqual(new Set([`Recorder.${method} ${ESCAPED}`]))
  })

  it.each([throwError, async () => throwError()])("onEvent %#", async (onEvent) => {
    const getLogs = captureLogs()
    expect((await createEngine(createTestConfig()).run({ graph: twoSteps, onEvent })).output).toEqual({ value: 2 })
    expect(new Set(getLogs())).toEqual(new Set([`onEvent ${ESCAPED}`]))
  })

  it.each([
    ["Tracer.span", throwError],
    ["Span.end", (options) => Object.assign(Tracer.nativeTracer.span(options), { end: throwError })],
  ])("%s", async (name, span) => {
    const getLogs = captureLogs()
    expect((await runWithLayer(Layer.succeed(Tracer.Tracer, Tracer.make({ span })))).output).toEqual({ value: 2 })
    expect(new Set(getLogs())).toEqual(new Set([`${name} ${ESCAPED}`]))
  })

  it("a stored callback", async () => {
    const getLogs = captureLogs()
    const run = await (await openWeft({ onRunComplete: throwError })).start({ graph: twoSteps })
    const expected = `onRunComplete for the run ${run.id} has failed 4 times: onRunComplete ${ESCAPED}`
    await waitUntil(() => expect(getLogs()).toEqual([expected]))
  })
})

it.each(["seedTrigger", "take", "report"])("a Scheduler whose %s throws fails the run by name", async (method) => {
  const make = (plan, outer) => Object.assign(new Scheduler(plan, outer), { [method]: throwError })
  expect(await getRejection(runWithLayer(Layer.succeed(Scheduling, { make })))).toMatchObject({
    _tag: "HostError",
    message: expect.stringContaining(`Scheduler.${method} failed: broken`),
  })
})

it("an approve that never settles fails the run by name", async () => {
  const request = { graph: graph({ a: node("approval", { title: "Pay?" }) }, "t>a a?yes>o"), approve: hangForever }
  const { message } = await getRejection(createEngine(createTestConfig({ limits })).run(request))
  expect(message).toBe("approve did not settle within 30 ms (limits.approveTimeoutMs).")
})

it("a callback that never settles blocks neither another run's callback nor close", async () => {
  const delivered = []
  const weft = await openWeft({
    onRunComplete: (_context, { output }) => (output === "hang" ? hangForever() : delivered.push(output)),
  })
  for (const triggerInput of ["hang", "next"]) await (await weft.start({ graph: graph({}), triggerInput })).result()
  await waitUntil(() => expect(delivered).toEqual(["next"]))
  await expect(weft.close({ graceMs: 10 })).resolves.toBeUndefined()
})

it("a schedule whose start hangs does not stop the worker from claiming runs", async () => {
  const getModel = vi.fn(hangForever)
  const weft = await openWeft({ getModel })
  const body = graph({ t: node("trigger", { triggerKind: "periodic", cron: "* * * * * *" }), a: agent() })
  await weft.workflows.create({ name: "Every second", body })
  await waitUntil(() => expect(getModel).toHaveBeenCalled())
  const client = await openWeft({}, { database: weft.database, worker: false })
  expect(await (await client.start({ graph: twoSteps })).result()).toEqual({ value: 2 })
})
