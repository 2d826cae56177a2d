import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { Validator } from "@cfworker/json-schema"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, it, onTestFinished, vi } from "vitest"
import { createHttpWfDataClient, createInProcessWfDataClient } from "weft-sdk/client"
import { WfClient } from "weft-sdk/client/effect"
import { createWfSdkHandlers, methods, openApiDocument, SCOPES, toNextRoute } from "weft-sdk/server"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { post } from "./support/open.ts"
import { waitForEnd, collectEvents, captureError, waitForOpenWait } from "./support/client.ts"

async function openRoute(options = {}) {
  const weft = await openWeft()
  const handler = createWfSdkHandlers({
    config: createTestConfig(),
    runtime: () => weft,
    resolveContext: () => ({}),
    ...options,
  })
  return { weft, handler, client: createInProcessWfDataClient(handler) }
}
const gated = graph({ a: node("approval", { title: "Go?" }) })

it("passes the cause of a 500 only to onError", async () => {
  const onError = vi.fn()
  const { weft, client } = await openRoute({ onError })
  await weft.db.driver.batch([{ text: "DROP TABLE wf_workflow_draft", params: [] }])
  const error = await captureError(client.createWorkflow({ name: "private name", graph: graph({}) }))
  expect(error).toMatchObject({ status: 500, message: "Something went wrong on the server." })
  expect(onError.mock.calls).toMatchObject([
    [{ method: "createWorkflow", err: { message: expect.stringContaining("wf_workflow_draft") } }],
  ])
})

it.each([
  ["resolveContext returns nothing", { resolveContext: () => {} }, 403],
  ["a filter's value is missing", { resolveContext: () => ({ runFilter: { actorId: undefined } }) }, 500],
  ["a filter is misspelt", { resolveContext: () => ({ runFilter: { userId: "ann" } }) }, 500],
  ["userId is not a string", { resolveContext: () => ({ userId: 7 }) }, 500],
  ["scopes is null", { resolveContext: () => ({ scopes: null }) }, 500],
  ["resolveDb and runtime disagree", { resolveDb: async () => (await openWeft()).db }, 500],
  ["a key is required", { requireKey: true }, 401],
])("fails closed when %s", async (_, options, status) => {
  const { client } = await openRoute({ onError() {}, ...options })
  expect((await captureError(client.listRuns())).status).toBe(status)
})

it("lists the calls of a tool that its model knows by another name", async () => {
  const tools = { "crm.find": () => "found", other: () => "other" }
  const model = [
    {
      toolCalls: [
        { name: "crm_find", input: { id: 7 } },
        { name: "other", input: {} },
      ],
    },
    "Done.",
  ]
  const weft = await openWeft({ tools, model })
  const { client } = await openRoute({ runtime: () => weft })
  await (await weft.start({ graph: graph({ a: agent({ toolIds: Object.keys(tools) }) }) })).result()
  expect(await client.listToolInvocations({ toolId: "crm.find" })).toMatchObject([{ args: { id: 7 }, output: "found" }])
})

it("with only resolveDb, stores runs for a worker to take", async () => {
  const { db } = await openWeft({}, { worker: { pollMs: 10 } })
  const { POST } = toNextRoute(
    createWfSdkHandlers({ config: createTestConfig(), resolveDb: () => db, resolveContext: () => ({}) }),
  )
  const client = createInProcessWfDataClient(POST)
  expect(
    (await waitForEnd(client, await client.startRun({ graph: graph({ a: tool("add", { a: 1, b: 2 }) }) }))).output,
  ).toEqual({ sum: 3 })
  expect((await captureError(client.startRun({ graph: graph({ a: tool("none") }) }))).code).toBe("GraphInvalidError")
})

it("resumes a stream that is disconnected after every event, and loses and repeats nothing", async () => {
  const { handler, client } = await openRoute()
  const { runId } = await waitForEnd(client, await client.startRun({ graph: graph({}) }))
  async function fetchTruncated(url, init) {
    const response = await handler(new Request(url, init))
    const [, frame, next = ""] = (await response.text()).split("\n\n")
    return new Response(`${frame}\n\n${next.slice(0, 20)}`, response)
  }
  const flaky = createHttpWfDataClient({ baseUrl: "http://localhost", fetch: fetchTruncated })
  expect(await collectEvents(flaky, runId)).toEqual(await collectEvents(client, runId))
})

it("reports a response that is not Weft's, and a timeout", async () => {
  const callWith = (fetch) => captureError(createHttpWfDataClient({ baseUrl: "/", fetch, timeoutMs: 10 }).listRuns())
  expect(await callWith(async () => new Response("<html>", { status: 502 }))).toMatchObject({
    code: "NetworkError",
    status: 502,
  })
  const never = (_, { signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject))
  expect((await callWith(never)).code).toBe("TimeoutError")
})

it("gives Effect hosts typed failures, and a stream that they can interrupt", async () => {
  const { handler } = await openRoute()
  const program = Effect.gen(function* () {
    const client = yield* WfClient
    const { runId } = yield* client.startRun({ graph: gated })
    const events = yield* Stream.runCollect(Stream.takeUntil(client.streamRun(runId), ({ type }) => type === "wait"))
    return [events.at(-1).wait.title, (yield* Effect.flip(client.cancelRun("none"))).code]
  })
  const layer = WfClient.layer({ baseUrl: "http://localhost", fetch: (url, init) => handler(new Request(url, init)) })
  expect(await Effect.runPromise(Effect.provide(program, layer))).toEqual(["Go?", "NotFoundError"])
})

it("counts each run once on the dashboard, whether it ends before or after it is summed", async () => {
  const { client } = await openRoute({ resolveContext: () => ({ additionalScopes: ["runs:delete"] }) })
  await waitForEnd(client, await client.startRun({ graph: graph({ a: agent() }) }))
  const late = await client.startRun({ graph: gated })
  const { id: waitId } = await waitForOpenWait(client, late)
  const getTotals = async () => (await client.getDashboard()).totals
  const fresh = await getTotals()
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  expect(await Promise.all([getTotals(), getTotals()])).toEqual([fresh, fresh])
  await client.decide({ waitId, approved: true })
  await waitForEnd(client, late)
  for (let i = 0; i < 2; i++)
    expect(await getTotals()).toMatchObject({ runs: 2, completed: 2, steps: 6, totalTokens: 15 })
  await client.deleteAllRuns()
  expect((await getTotals()).runs).toBe(0)
})

it("makes as many round trips for twelve rows as for two", async () => {
  const { weft, client: writer } = await openRoute()
  const reader = await openWeft({}, { database: weft.database, worker: false })
  const { client } = await openRoute({ runtime: () => reader })
  const batch = vi.spyOn(reader.db.driver, "batch")
  const { agentId } = await writer.createAgent({
    name: "A",
    config: { modelId: "model", prompt: "p", userPrompt: "u" },
  })
  const body = graph({ e: tool("echo"), a: node("agent", { agentId }), w: node("approval", { title: "Go?" }) })
  const calls = {
    listRuns: {},
    listWorkflows: {},
    listWaits: {},
    getDashboard: {},
    exportSpecs: {},
    listAgentCalls: { agentId },
    listToolInvocations: { toolId: "echo" },
  }
  async function countRoundTrips(count) {
    for (let i = 0; i < count; i++) {
      const { workflowId } = await writer.createWorkflow({ name: "W", graph: body })
      await waitForOpenWait(writer, await writer.startRun({ workflow: workflowId }))
    }
    const trips = {}
    for (const [name, params] of Object.entries(calls)) {
      await client[name](params)
      batch.mockClear()
      await client[name](params)
      trips[name] = batch.mock.calls.length
    }
    return trips
  }
  expect(await countRoundTrips(2)).toEqual(await countRoundTrips(10))
})

it("describes real calls and answers in its OpenAPI document, and every method in the docs", async () => {
  const { client, handler } = await openRoute({ resolveContext: () => ({ scopes: SCOPES }) })
  const { schemas } = openApiDocument().components
  const isValid = (name, value) => new Validator(schemas[name], { defaultDraft: "2020-12" }).validate(value).valid
  const { runId } = await waitForEnd(client, await client.startRun({ graph: graph({ a: agent() }) }))
  expect(isValid("getRun.result", await client.getRun(runId))).toBe(true)
  expect([50, 500].map((limit) => isValid("listRuns.request", { method: "listRuns", params: { limit } }))).toEqual([
    true,
    false,
  ])
  expect(["listRuns", "getRun", "decide"].map((method) => isValid(`${method}.request`, { method }))).toEqual([
    true,
    false,
    false,
  ])
  for (const method of Object.keys(methods)) {
    const lacksParams = ({ message }) => /^params\.\w+ is (missing|required)/.test(message)
    const isRejected = await post(handler, JSON.stringify({ method })).then(lacksParams)
    expect(schemas[`${method}.request`].required.includes("params"), method).toBe(isRejected)
  }
  expect(JSON.stringify(schemas)).not.toContain("$ref")
  const docs = readFileSync("docs/reference/rpc.md", "utf8")
  expect(Object.keys(methods).filter((name) => !docs.includes(`\`${name}\``))).toEqual([])
})

it("bundles the server without a platform, and the client without Effect", () => {
  const bundle = (entry) =>
    execFileSync(
      "node_modules/.bin/esbuild",
      [`packages/rpc/src/${entry}.ts`, "--bundle", "--format=esm", "--conditions=weft-source"],
      { encoding: "utf8", maxBuffer: 2 ** 26 },
    )
  expect(bundle("server")).not.toMatch(/["'](node:sqlite|cloudflare:workers)["']/)
  const sources = bundle("client").match(/^\/\/ \S+\.[jt]s$/gm)
  expect(sources.filter((source) => !/packages\/rpc\/src\/(client|values)|eventsource-parser/.test(source))).toEqual([])
})
