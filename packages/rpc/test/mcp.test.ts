import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { expect, it, onTestFinished } from "vitest"
import { z } from "zod"
import { step, workflow } from "weft-sdk"
import { createInProcessWfDataClient } from "weft-sdk/server"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createGate } from "../../../test/support/host.ts"
import {
  ADD_SCHEMA,
  ADD_WORKFLOW,
  connectMcp,
  JSON_HEADERS,
  MODERN_PROTOCOL,
  post,
  webhookGraph,
} from "../../../test/support/integrations.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { serveWeft } from "../../node/src/server/serve.ts"

const LIST = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" })
const HEADERS = { ...JSON_HEADERS, accept: "application/json, text/event-stream" }
const ADD = { name: "add", arguments: { a: 1, b: 2 } }

async function openServer(options = {}, spec?, weftOptions?) {
  const weft = await openWeft(spec, weftOptions)
  await weft.workflows.create(ADD_WORKFLOW)
  const resolveContext = (req) => JSON.parse(req.headers.get("x-caller") ?? "{}")
  const handler = weft.createMcpHandler({ resolveContext, workflows: ["add"], ...options })
  return { weft, handler, connect: (ctx = {}) => connectMcp(handler, { headers: { "x-caller": JSON.stringify(ctx) } }) }
}

const listNames = async (client) => (await client.listTools()).tools.map(({ name }) => name)
const getResult = (client, runId) => client.callTool({ name: "get_run_result", arguments: { runId } })
const toolError = (text) => ({ isError: true, content: [{ text: expect.stringContaining(text) }] })

it("exposes nothing by default, and no archived workflow", async () => {
  expect(await listNames(await (await openServer({ workflows: undefined })).connect())).toEqual([])
  const { weft, connect } = await openServer()
  await weft.workflows.update("add", { archived: true })
  expect(await listNames(await connect())).toEqual([])
})

it("describes a workflow in code, a host's trigger and a webhook's body", async () => {
  const types = { input: z.string(), output: z.number() }
  const measure = step({ id: "measure", ...types, execute: ({ input }) => input.length })
  const length = workflow({ id: "length", description: "Counts characters.", ...types })
    .then(measure)
    .commit()
  const spec = { triggers: { go: { description: "", inputSchema: z.strictObject({ text: z.string() }) } } }
  const { weft, connect } = await openServer({ workflows: [length, "event", "hook"] }, spec, { definitions: [length] })
  await weft.workflows.create({ name: "Event", body: webhookGraph({ triggerKind: "go" }) })
  await weft.workflows.create({ name: "Hook", body: webhookGraph({ inputSchema: ADD_SCHEMA }) })
  const client = await connect()
  expect((await client.listTools()).tools.slice(0, 3)).toMatchObject([
    { description: "Counts characters.", inputSchema: { properties: { input: { type: "string" } } } },
    { inputSchema: { required: ["text"] } },
    { inputSchema: ADD_SCHEMA },
  ])
  const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent.output
  expect(await call("length", { input: "four" })).toBe(4)
  expect(await call("event", { text: "a", _idempotencyKey: "1" })).toEqual({ text: "a" })
  expect((await call("hook", { a: 1, b: 2 })).body).toEqual({ a: 1, b: 2 })
})

it("returns bad arguments and a failed run as tool errors, with the cause only for an inspector", async () => {
  const { weft, connect } = await openServer({ workflows: ["add", "fail"] })
  await weft.workflows.create({
    name: "Fail",
    body: graph({ f: tool("fail", { message: "db.internal" }, { retries: { limit: 0 } }) }),
  })
  const client = await connect()
  expect(await client.callTool({ name: "add", arguments: { a: 1, b: "2" } })).toMatchObject(toolError("b: "))
  expect(await client.callTool({ name: "add", arguments: { ...ADD.arguments, _idempotencyKey: 1 } })).toMatchObject(
    toolError("string"),
  )
  expect(await weft.listRuns()).toEqual([])
  expect(await client.callTool({ name: "fail" })).toMatchObject(toolError("db.internal"))
  const redacted = await (await connect({ scopes: ["runs:trigger", "runs:stream"] })).callTool({ name: "fail" })
  expect([redacted.isError, JSON.stringify(redacted).includes("db.internal")]).toEqual([true, false])
})

it("returns a slow run's id, and its result later", async () => {
  const gate = createGate()
  const spec = { tools: { slow: () => gate.pass().then(() => "done") } }
  const { weft, connect } = await openServer({ workflows: ["slow"], resultTimeoutMs: 20 }, spec)
  await weft.workflows.create({ name: "Slow", body: graph({ s: tool("slow") }) })
  const client = await connect()
  const { structuredContent, isError } = await client.callTool({ name: "slow" })
  expect([structuredContent, isError]).toEqual([{ runId: expect.any(String), status: "running" }, undefined])
  gate.open()
  await weft.getRun(structuredContent.runId).result()
  expect((await getResult(client, structuredContent.runId)).structuredContent.output).toBe("done")
})

it("repeats a run only for the same user, key and arguments", async () => {
  const { connect } = await openServer()
  const [ann, bob] = [await connect({ userId: "ann" }), await connect({ userId: "bob" })]
  const call = async (client, args) =>
    (await client.callTool({ name: "add", arguments: { _idempotencyKey: "1", ...args } })).structuredContent.runId
  const [first, retry] = await Promise.all([call(ann, { a: 1, b: 2 }), call(ann, { b: 2, a: 1 })])
  expect(retry).toBe(first)
  expect(new Set([first, await call(ann, { a: 1, b: 3 }), await call(bob, { a: 1, b: 2 })]).size).toBe(3)
})

it("applies scopes, runFilter, workspaces and authorize", async () => {
  const { weft, connect } = await openServer({ authorize: (ctx, action) => action !== ctx.denied })
  const { runId } = (await (await connect({ userId: "ann" })).callTool(ADD)).structuredContent
  expect((await weft.getRun(runId).describe()).actorId).toBe("ann")

  const reader = await connect({ scopes: ["runs:stream"] })
  expect(await listNames(reader)).toEqual(["get_run_result"])
  expect(await reader.callTool(ADD)).toMatchObject(toolError("runs:trigger"))
  expect(await (await connect({ denied: "start" })).callTool(ADD)).toMatchObject(toolError("not allowed"))
  expect(await weft.listRuns()).toHaveLength(1)

  const starter = await connect({ scopes: ["runs:trigger"] })
  expect((await starter.callTool(ADD)).structuredContent).toEqual({ runId: expect.any(String) })
  expect(await getResult(starter, runId)).toMatchObject(toolError("runs:stream"))
  expect(await getResult(await connect({ denied: "stream" }), runId)).toMatchObject(toolError("not allowed"))
  for (const ctx of [{ runFilter: { actorId: "bob" } }, { workspace: "other" }])
    expect(await getResult(await connect(ctx), runId)).toMatchObject(toolError("no run"))
  const unexposed = await weft.start({ graph: graph({}) })
  expect(await getResult(reader, unexposed.id)).toMatchObject(toolError("no run"))
  expect((await getResult(reader, runId)).structuredContent.output).toEqual({ sum: 3 })
})

it("reports an internal error to onError, and not to the caller", async () => {
  const errors = []
  const authorize = () => Promise.reject(new Error("db.internal"))
  const { connect } = await openServer({ authorize, onError: ({ err }) => void errors.push(err.message) })
  await expect((await connect()).callTool(ADD)).rejects.toThrow(/Something went wrong on the server.$/)
  expect(errors).toEqual([expect.stringContaining("db.internal")])
})

it("validates Origin, Host and the request's format", async () => {
  const { weft, handler } = await openServer({ maxBodyBytes: 200 })
  const listed = weft.createMcpHandler({
    resolveContext: () => ({}),
    allowedHosts: ["api.test"],
    allowedOrigins: ["https://app.test"],
  })
  const getStatus = async (route, host, headers = {}, body = LIST) =>
    (await route(new Request(`http://${host}/mcp`, { method: "POST", body, headers: { ...HEADERS, ...headers } })))
      .status
  for (const [route, host, origin, expected] of [
    [handler, "api.test", undefined, 200],
    [handler, "localhost:1", "http://localhost:1", 200],
    [handler, "localhost:1", "http://other.test", 403],
    [handler, "other.test", "http://other.test", 403],
    [listed, "api.test", "https://app.test", 200],
    [listed, "api.test", "http://api.test", 200],
    [listed, "other.test", undefined, 403],
  ])
    expect(await getStatus(route, host, origin && { origin }), JSON.stringify([host, origin])).toBe(expected)
  expect(await getStatus(handler, "localhost", { "content-type": "text/plain" })).toBe(415)
  for (const body of ["{", `{"id":9007199254740993}`]) expect(await getStatus(handler, "localhost", {}, body)).toBe(400)
  expect(await getStatus(handler, "localhost", {}, LIST + " ".repeat(200))).toBe(413)
})

it("holds no stream open for a subscription", async () => {
  const client = await connectMcp((await openServer()).handler, MODERN_PROTOCOL)
  await expect(client.listen({ toolsListChanged: true })).rejects.toThrow("limit")
})

it("is mounted by weft serve behind its keys, beside the webhooks, which need none", async () => {
  const { weft } = await openServer()
  const owner = createInProcessWfDataClient(
    weft.createHandler({ resolveContext: () => ({ additionalScopes: ["keys:manage"] }) }),
  )
  const { secret } = await owner.createApiKey({ name: "agent", scopes: ["runs:trigger", "runs:stream"] })
  const server = await serveWeft(weft, { port: 0, requireKey: true, mcpWorkflows: ["add"] })
  onTestFinished(() => server.close({ graceMs: 0 }))
  const forward = (req) => fetch(new Request(new URL(new URL(req.url).pathname, server.url), req))
  expect((await post(forward, "/mcp", LIST, HEADERS)).status).toBe(401)

  const client = new Client({ name: "test", version: "1" })
  const requestInit = { headers: { authorization: `Bearer ${secret}` } }
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", server.url), { requestInit }))
  expect((await client.callTool(ADD)).structuredContent.output).toEqual({ sum: 3 })
  await client.close()

  await weft.workflows.create({ name: "Hook", body: webhookGraph() })
  expect((await post(forward, await weft.workflows.getWebhookPath("hook"), "a")).status).toBe(202)
})
