// Senders and clients for the webhook route and the MCP route, and the tests that every backend runs.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { Webhook } from "standardwebhooks"
import { expect, it, onTestFinished, vi } from "vitest"
import { graph, node, output, ref, tool } from "./graphs.ts"
import { createRecordingTool } from "./host.ts"

export const SECRET = `whsec_${btoa("the first signing secret")}`
export const SIGNED = { signature: { scheme: "standard-webhooks", credential: "sender" } }
export const JSON_HEADERS = { "content-type": "application/json" }

export const webhookGraph = (config = {}, nodes = {}) =>
  graph({ t: node("trigger", { triggerKind: "webhook", ...config }), ...nodes })

export const signStandard = (id, body, { secret = SECRET, at = new Date() } = {}) => ({
  ...JSON_HEADERS,
  "webhook-id": id,
  "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
  "webhook-signature": new Webhook(secret).sign(id, at, body),
})

export async function post(handler, path, body?, headers = {}) {
  const response = await handler(new Request(`http://localhost${path}`, { method: "POST", body, headers }))
  return { status: response.status, json: await response.json() }
}

/** Publishes a workflow with a webhook trigger. `send` posts to its path. */
export async function publishWebhook(weft, handler, config = {}, nodes = {}) {
  const { id } = await weft.workflows.create({ name: "Hook", body: webhookGraph(config, nodes) })
  const path = await weft.workflows.getWebhookPath(id)
  return { id, path, send: (body?, headers?, query = "") => post(handler, path + query, body, headers) }
}

export async function connectMcp(handler, { headers = {}, ...clientOptions } = {}) {
  const client = new Client({ name: "test", version: "1" }, clientOptions)
  const fetch = (url, init) => handler(new Request(url, init))
  await client.connect(
    new StreamableHTTPClientTransport(new URL("http://localhost/mcp"), { fetch, requestInit: { headers } }),
  )
  onTestFinished(() => client.close())
  return client
}

export const MODERN_PROTOCOL = { versionNegotiation: { mode: { pin: "2026-07-28" } } }

export const ADD_SCHEMA = {
  type: "object",
  properties: { a: { type: "number" }, b: { type: "number" } },
  required: ["a", "b"],
}
export const ADD_WORKFLOW = {
  name: "Add",
  description: "Adds two numbers.",
  body: graph({
    t: node("trigger", { triggerKind: "manual", inputSchema: ADD_SCHEMA }),
    sum: tool("add", { a: ref("t", "a"), b: ref("t", "b") }),
  }),
}

/** `open(spec)` returns `{ weft, webhooks, createMcpHandler }`, where `weft` is a named workspace's client. */
export function testIntegrations(open) {
  it("starts one run for a signed delivery and its concurrent redeliveries, and one for each workflow", async () => {
    const record = createRecordingTool()
    const { weft, webhooks } = await open({ tools: { record } })
    await weft.credentials.set({ name: "sender", type: "signing", secret: SECRET })
    const nodes = { r: tool("record", { order: ref("t", "body.order") }) }
    const first = await publishWebhook(weft, webhooks, SIGNED, nodes)
    const second = await publishWebhook(weft, webhooks, { ...SIGNED, respondWith: "output" }, nodes)
    const body = `{"order": 12345678901234567891}`
    expect((await first.send(`${body} `, signStandard("msg_1", body))).status).toBe(401)
    expect(await weft.listRuns()).toEqual([])

    const responses = await Promise.all([1, 2, 3, 4].map(() => first.send(body, signStandard("msg_1", body))))
    const { runId } = responses[0].json
    expect(responses).toEqual(responses.map(() => ({ status: 202, json: { runId } })))
    const expected = { order: "12345678901234567891" }
    expect(await weft.getRun(runId).result()).toEqual(expected)
    for (const _ of ["delivery", "redelivery"])
      expect(await second.send(body, signStandard("msg_1", body))).toEqual({ status: 200, json: expected })
    expect([record.calls.length, (await weft.listRuns()).length]).toEqual([2, 2])
  })

  it("keeps a path across versions, and responds with 404 once it starts nothing", async () => {
    const { weft, webhooks } = await open()
    const { id, path, send } = await publishWebhook(weft, webhooks)
    const getStatus = async (other) => (await post(webhooks, other)).status
    const [token] = path.split("-")
    expect([await getStatus(token), await getStatus(`${token}-b3RoZXI`), await getStatus("/webhooks/x")]).toEqual([
      404, 404, 404,
    ])

    await weft.workflows.publish(id, graph({}))
    expect(await getStatus(path)).toBe(404)
    await weft.workflows.publish(id, webhookGraph({ respondWith: "output" }, { o: output(ref("t", "body")) }))
    expect([await weft.workflows.getWebhookPath(id), await send("Hello")]).toEqual([
      path,
      { status: 200, json: "Hello" },
    ])

    const rotated = await weft.workflows.rotateWebhookPath(id)
    expect([await getStatus(path), await getStatus(`/api${rotated}`)]).toEqual([404, 200])
    await weft.workflows.pause(id)
    expect(await getStatus(rotated)).toBe(409)
    await weft.workflows.resume(id)
    expect(await getStatus(rotated)).toBe(200)
    await weft.workflows.update(id, { archived: true })
    expect(await getStatus(rotated)).toBe(404)
  })

  it("starts every subscriber of an event once, besides the assigned workflow", async () => {
    const { weft } = await open()
    const create = async (name, subscribe) =>
      (await weft.workflows.create({ name, body: graph({ t: node("trigger", { triggerKind: "go", subscribe }) }) })).id
    for (const name of ["First", "Second", "Archived", "Unsubscribed"]) await create(name, true)
    await weft.workflows.assign(await create("Assigned", false), "go")
    await weft.workflows.update("archived", { archived: true })
    await weft.workflows.publish("unsubscribed", graph({ t: node("trigger", { triggerKind: "go" }) }))

    const emit = async () => (await weft.emitAll("go", { n: 1 }, { idempotencyKey: "event" })).map(({ id }) => id)
    const [runIds, repeatedIds] = await Promise.all([emit(), emit()])
    expect(repeatedIds).toEqual(runIds)
    expect((await weft.listRuns()).map((run) => run.workflowName).toSorted()).toEqual(["Assigned", "First", "Second"])
    expect(await weft.getRun(runIds[0]).result()).toEqual({ n: 1 })
    expect((await (await weft.emit("go", {})).describe()).workflowName).toBe("Assigned")
    expect(await weft.emitAll("other", {}, { idempotencyKey: "event" })).toEqual([])
  })

  it("lets the official MCP client list and call workflows, and fetch a result after an approval", async () => {
    const { weft, createMcpHandler } = await open()
    await weft.workflows.create(ADD_WORKFLOW)
    await weft.workflows.create({ name: "Refund", body: graph({ ok: node("approval", { title: "Refund?" }) }) })
    await weft.workflows.create({ name: "Private", body: graph({}) })
    const handler = createMcpHandler({ workflows: ["add", "refund", "missing"], resultTimeoutMs: 600_000 })
    for (const client of [await connectMcp(handler), await connectMcp(handler, MODERN_PROTOCOL)]) {
      const { tools } = await client.listTools()
      expect(tools.map(({ name }) => name)).toEqual(["add", "refund", "get_run_result"])
      expect(tools[0]).toMatchObject({ description: "Adds two numbers.", inputSchema: ADD_SCHEMA })
      const result = await client.callTool({ name: "add", arguments: { a: 2, b: 3, _idempotencyKey: "key" } })
      expect(result.structuredContent.output).toEqual({ sum: 5 })
      await expect(client.callTool({ name: "private" })).rejects.toThrow(`There is no tool "private"`)
    }
    expect(await weft.listRuns()).toHaveLength(1)

    const client = await connectMcp(handler)
    const { runId, output: early } = (await client.callTool({ name: "refund", arguments: { amount: 40 } }))
      .structuredContent
    const [wait] = await weft.listWaits({ runId })
    expect([early, wait.kind]).toEqual([undefined, "approval"])
    await weft.decide(wait.id, { approved: true })
    const fetchResult = async () =>
      (await client.callTool({ name: "get_run_result", arguments: { runId } })).structuredContent
    await vi.waitFor(async () =>
      expect(await fetchResult()).toEqual({ runId, status: "completed", output: { amount: 40 } }),
    )
  })
}
