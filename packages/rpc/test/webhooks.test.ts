import { createHmac } from "node:crypto"
import { once } from "node:events"
import { sign as signGitHub } from "@octokit/webhooks-methods"
import express from "express"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { z } from "zod"
import { scriptedModel } from "weft-sdk/eval"
import { toNodeListener } from "weft-sdk/node"
import { createInProcessWfDataClient } from "weft-sdk/server"
import { graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool } from "../../../test/support/host.ts"
import {
  ADD_SCHEMA,
  ADD_WORKFLOW,
  JSON_HEADERS,
  post,
  publishWebhook,
  SECRET,
  SIGNED,
  signStandard,
  testIntegrations,
  webhookGraph,
} from "../../../test/support/integrations.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const postgres = usePostgres()

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", (spec) => postgres.openWeft(spec)],
])("on %s", (_, openBackend) => {
  testIntegrations(async (spec) => {
    const weft = await openBackend(spec)
    const workspace = "Ümlaut & Co/1"
    return {
      weft: weft.workspace(workspace),
      webhooks: weft.createWebhookHandler(),
      createMcpHandler: (options) => weft.createMcpHandler({ ...options, resolveContext: () => ({ workspace }) }),
    }
  })
})

async function openWebhook(config = {}, { secret = SECRET, nodes = {}, spec = {}, ...options } = {}) {
  const weft = await openWeft(spec)
  const errors = []
  const handler = weft.createWebhookHandler({ onError: ({ err }) => void errors.push(err.message), ...options })
  if (secret) await weft.credentials.set({ name: "sender", type: "signing", secret })
  const webhook = await publishWebhook(weft, handler, config, nodes)
  const getStatus = async (...args) => (await webhook.send(...args)).status
  return { weft, handler, errors, getStatus, countRuns: async () => (await weft.listRuns()).length, ...webhook }
}

const withScheme = (scheme, settings = {}) => ({ signature: { scheme, credential: "sender", ...settings } })
const createDigest = (secret, content, algorithm = "sha256") => createHmac(algorithm, secret).update(content)
const getSeconds = () => Math.floor(Date.now() / 1000)
const signStripe = (body, { secret = SECRET, at = getSeconds(), label = "v1" } = {}) => ({
  ...JSON_HEADERS,
  "stripe-signature": `t=${at},${label}=${createDigest(secret, `${at}.${body}`).digest("hex")}`,
})

describe("signatures", () => {
  it("accepts the reference vector of Standard Webhooks at its time, and not later", async () => {
    const { getStatus } = await openWebhook(SIGNED, { secret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw" })
    const headers = {
      "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
      "webhook-timestamp": "1614265330",
      "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    expect(await getStatus(`{"test": 2432232314}`, headers)).toBe(401)
    const now = vi.spyOn(Date, "now").mockReturnValue(1_614_265_330_000)
    onTestFinished(() => now.mockRestore())
    expect(await getStatus(`{"test": 2432232314}`, headers)).toBe(202)
  })

  it("accepts the vector in GitHub's docs, and that of RFC 4231", async () => {
    const github = await openWebhook(withScheme("github"), { secret: "It's a Secret to Everybody" })
    const digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    expect(await github.getStatus("Hello, World!", { "x-hub-signature-256": `sha256=${digest}` })).toBe(202)
    expect(await github.getStatus("Hello, World?", { "x-hub-signature-256": `sha256=${digest}` })).toBe(401)
    const hmac = await openWebhook(withScheme("hmac"), { secret: "Jefe" })
    const headers = { "x-signature": "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843" }
    expect(await hmac.getStatus("what do ya want for nothing?", headers)).toBe(202)
  })

  it("rejects every malformed Standard Webhooks request, and accepts any valid one of several signatures", async () => {
    const { getStatus, countRuns } = await openWebhook(SIGNED)
    const valid = signStandard("msg_1", "{}")
    const foreign = signStandard("msg_1", "{}", { secret: `whsec_${btoa("another signing secret")}` })
    for (const headers of [
      JSON_HEADERS,
      foreign,
      { ...valid, "webhook-id": "msg_2" },
      { ...valid, "webhook-timestamp": "soon" },
      { ...valid, "webhook-signature": "v1," },
      { ...valid, "webhook-signature": "v1,%%%" },
      { ...valid, "webhook-signature": valid["webhook-signature"].slice(0, -8) },
      { ...valid, "webhook-signature": valid["webhook-signature"].replace("v1", "v2") },
      signStandard("", "{}"),
      signStandard("msg_1", "{}", { at: new Date(Date.now() - 400_000) }),
      signStandard("msg_1", "{}", { at: new Date(Date.now() + 400_000) }),
    ])
      expect(await getStatus("{}", headers), JSON.stringify(headers)).toBe(401)
    expect(await countRuns()).toBe(0)

    const both = `v1a,abcd ${foreign["webhook-signature"]} ${valid["webhook-signature"]}`
    expect(await getStatus("{}", { ...valid, "webhook-signature": both })).toBe(202)
    const svix = Object.entries(valid).map(([name, value]) => [name.replace("webhook", "svix"), value])
    expect(await getStatus("{}", [...svix, ["idempotency-key", "replay"], ["webhook-id", "replay"]])).toBe(202)
    expect(await countRuns()).toBe(1)
    expect([await getStatus("{}", signStandard("msg_2", "{}")), await countRuns()]).toEqual([202, 2])
  })

  it("verifies Stripe's v1 signatures, and deduplicates by the event's id", async () => {
    const { getStatus, countRuns } = await openWebhook(withScheme("stripe"))
    const createEvent = (id, pending) => JSON.stringify({ id, object: "event", pending_webhooks: pending })
    const body = createEvent("evt_1", 2)
    for (const options of [{ label: "v0" }, { secret: "whsec_other" }, { at: getSeconds() - 400 }])
      expect(await getStatus(body, signStripe(body, options))).toBe(401)
    const rolled = signStripe(body)["stripe-signature"].replace(",", `,v1=${"0".repeat(64)},`)
    expect(await getStatus(body, { ...JSON_HEADERS, "stripe-signature": rolled })).toBe(202)
    for (const event of [createEvent("evt_1", 1), createEvent("evt_2", 1)])
      expect(await getStatus(event, signStripe(event, { at: getSeconds() - 60 }))).toBe(202)
    expect(await countRuns()).toBe(2)
  })

  it("verifies a plain HMAC over bytes that are not UTF-8, in hex or base64", async () => {
    const config = { ...withScheme("hmac", { header: "X-Digest", algorithm: "sha512" }), respondWith: "output" }
    const { send } = await openWebhook(config)
    const body = Buffer.from("René", "latin1")
    const encode = (encoding) => createDigest(SECRET, body, "sha512").digest(encoding)
    const headers = { "content-type": "text/plain; charset=iso-8859-1" }
    for (const digest of [encode("hex"), `sha512=${encode("hex").toUpperCase()}`, encode("base64")])
      expect((await send(body, { ...headers, "x-digest": digest })).json).toEqual({ body: "René", query: {}, headers })
  })

  it("accepts previousCredential until it is deleted", async () => {
    const { weft, getStatus } = await openWebhook(withScheme("github", { previousCredential: "old" }))
    await weft.credentials.set({ name: "old", type: "signing", secret: "the old secret" })
    const send = async (secret) => getStatus("a", { "x-hub-signature-256": await signGitHub(secret, "a") })
    expect([await send(SECRET), await send("the old secret")]).toEqual([202, 202])
    await weft.credentials.delete("old")
    expect([await send(SECRET), await send("the old secret")]).toEqual([202, 401])
  })

  it("fails closed with a 500 until the credential is usable", async () => {
    const { weft, send, errors, countRuns } = await openWebhook(SIGNED, { secret: "" })
    const deliver = () => send("{}", signStandard("msg_1", "{}"))
    const failure = { status: 500, json: { code: "InternalError", error: "Something went wrong on the server." } }
    expect(await deliver()).toEqual(failure)
    await weft.credentials.set({ name: "sender", type: "bearer", domains: ["example.com"], secret: SECRET })
    expect(await deliver()).toEqual(failure)
    await weft.credentials.set({ name: "sender", type: "signing", secret: "this is not base64!" })
    expect([await deliver(), await countRuns()]).toEqual([failure, 0])
    expect(errors).toEqual(["does not exist", "another type", "base64"].map((text) => expect.stringContaining(text)))
    await weft.credentials.set({ name: "sender", type: "signing", secret: SECRET })
    expect((await deliver()).status).toBe(202)
  })

  it("reads the secret from the host's vault", async () => {
    const spec = { resolveCredential: () => ({ type: "signing", secret: SECRET }) }
    const { getStatus } = await openWebhook(SIGNED, { secret: "", spec })
    expect(await getStatus("{}", signStandard("msg_1", "{}"))).toBe(202)
  })

  it("names a body parser that has consumed the signed bytes", async () => {
    const { handler, path, errors } = await openWebhook(SIGNED)
    const app = express().use("/raw", toNodeListener(handler)).use(express.json(), toNodeListener(handler))
    const server = app.listen(0, "127.0.0.1")
    onTestFinished(() => void server.close())
    await once(server, "listening")
    const init = { method: "POST", body: "{ }", headers: signStandard("msg_1", "{ }") }
    const getStatus = async (prefix) =>
      (await fetch(`http://127.0.0.1:${server.address().port}${prefix}${path}`, init)).status
    expect([await getStatus("/raw"), await getStatus("")]).toEqual([202, 500])
    expect(errors).toEqual([expect.stringContaining("Mount the webhook handler before it")])
  })
})

describe("redelivery", () => {
  it.each([
    ["deliveryId", [1, 1, 2, 3]],
    ["body", [1, 1, 1, 2]],
  ])("deduplicates GitHub's deliveries by %s", async (deduplicateBy, expected) => {
    const { send, countRuns } = await openWebhook({ ...withScheme("github"), deduplicateBy })
    const counts = []
    for (const [id, body] of ["1a", "1a", "2a", "2b"]) {
      await send(body, { "x-github-delivery": id, "x-hub-signature-256": await signGitHub(SECRET, body) })
      counts.push(await countRuns())
    }
    expect(counts).toEqual(expected)
  })

  it("merges unsigned requests only if Idempotency-Key, body and query are equal, also across versions", async () => {
    const { weft, id, send, countRuns } = await openWebhook()
    const key = { "idempotency-key": "1" }
    const first = await send("a", key)
    await weft.workflows.publish(id, webhookGraph({}, { e: tool("echo") }))
    expect(await send("a", key)).toEqual(first)
    for (const args of [["a"], ["a"], ["b", key], ["a", key, "?n=2"]]) await send(...args)
    expect(await countRuns()).toBe(5)
  })
})

describe("the trigger's input", () => {
  const FORM = "application/x-www-form-urlencoded"

  it("parses each kind of body", async () => {
    const { send } = await openWebhook({ respondWith: "output" })
    for (const [type, body, expected] of [
      ["application/json", `\uFEFF{"a":"é\\u0000"}`, { a: "é\0" }],
      ["Application/Vnd.Api+JSON; charset=UTF-8", "[9007199254740993, 1.5]", ["9007199254740993", 1.5]],
      ["application/json", Buffer.from(`\uFEFF"é"`, "utf16le"), "é"],
      [`application/json; charset="ISO-8859-1"`, Buffer.from(`"é"`, "latin1"), "é"],
      ["application/json", "", null],
      ["application/json", undefined, null],
      [FORM, "a=1&a=2&b=x+%C3%A9&constructor=c", { a: ["1", "2"], b: "x é", constructor: "c" }],
      [FORM, `{"a":"x=1&y"}`, { a: "x=1&y" }],
      [FORM, "[a]=1", { "[a]": "1" }],
      [`${FORM}; charset=windows-1252`, "a=%E9%26", { a: "é&" }],
      ["application/xml", "<a/>", "<a/>"],
      ["text/plain", "123", "123"],
    ])
      expect((await send(body, { "content-type": type })).json.body, type).toEqual(expected)
  })

  it("reads the JSON in a form from GitHub", async () => {
    const { send } = await openWebhook({ ...withScheme("github"), respondWith: "output" })
    const body = new URLSearchParams({ payload: `{"action":"opened"}` }).toString()
    const { json } = await send(body, { "content-type": FORM, "x-hub-signature-256": await signGitHub(SECRET, body) })
    expect(json.body).toEqual({ action: "opened" })
  })

  it("rejects a bad body, and stores nothing", async () => {
    const { send, getStatus, handler, path, countRuns, errors } = await openWebhook()
    for (const body of ["{", "[".repeat(50_000) + "]".repeat(50_000), "1e999"])
      expect(await getStatus(body, JSON_HEADERS), body.slice(0, 9)).toBe(400)
    expect((await send("{", JSON_HEADERS)).json.error).toContain("not valid application/json")
    expect(await getStatus("x", { "content-type": "multipart/form-data; boundary=b" })).toBe(400)
    expect(await getStatus(Uint8Array.of(0xc3, 0x28))).toBe(415)
    expect(await getStatus("x", { "content-type": "text/plain; charset=unknown" })).toBe(415)
    expect(await getStatus("x", { "content-encoding": "gzip" })).toBe(415)
    expect((await handler(new Request(`http://localhost${path}`))).status).toBe(405)
    expect([await countRuns(), errors]).toEqual([0, []])
  })

  it("stops reading an oversized body", async () => {
    const { handler, path, getStatus, countRuns } = await openWebhook({}, { maxBodyBytes: 1000 })
    let chunkCount = 0
    const body = new ReadableStream({ pull: (stream) => (chunkCount++, stream.enqueue(new Uint8Array(100))) })
    const response = await handler(new Request(`http://localhost${path}`, { method: "POST", body, duplex: "half" }))
    expect([response.status, await getStatus("x".repeat(1001)), await countRuns()]).toEqual([413, 413, 0])
    expect(chunkCount).toBeLessThan(20)
    expect(await getStatus("x".repeat(1000))).toBe(202)
  })

  it("checks the body against inputSchema", async () => {
    const { send, countRuns } = await openWebhook({ inputSchema: ADD_SCHEMA })
    const { status, json } = await send(`{"a":1,"b":"2"}`, JSON_HEADERS)
    expect([status, json.error, await countRuns()]).toEqual([400, expect.stringMatching(/body.*b: /), 0])
    expect((await send(`{"a":1,"b":2}`, JSON_HEADERS)).status).toBe(202)
  })

  it("omits secret headers, and the path is in no run and no spec export", async () => {
    const { weft, send, path } = await openWebhook({ ...SIGNED, respondWith: "output" })
    const body = JSON.stringify({ url: path })
    const secrets = ["authorization", "cookie", "x-api-key", "x-gitlab-token", "x-auth-user", "cf-access-jwt-assertion"]
    const headers = { ...signStandard("msg_1", body), "x-original-uri": path, "idempotency-key": "1", "x-author": "a" }
    const { json } = await send(
      body,
      { ...headers, ...Object.fromEntries(secrets.map((name) => [name, "x"])) },
      "?a=1&a=2",
    )
    const redacted = "/webhooks/[redacted]"
    expect(json).toEqual({
      body: { url: redacted },
      query: { a: ["1", "2"] },
      headers: { ...headers, "webhook-signature": undefined, "x-original-uri": redacted },
    })
    const api = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
    const specs = JSON.stringify(await api.exportSpecs())
    expect(specs).toContain("standard-webhooks")
    const rows = await weft.db.driver.batch([{ text: "SELECT * FROM wf_run", params: [] }])
    expect(specs + JSON.stringify(rows)).not.toContain(path.slice(-48))
  })

  it("takes no run option and no blob ref from a body", async () => {
    const resolveBlobRef = vi.fn(() => "private")
    const record = createRecordingTool()
    const nodes = { r: tool("record", { file: ref("t", "body.file") }) }
    const { weft, send } = await openWebhook({}, { nodes, spec: { resolveBlobRef, tools: { record } } })
    const body = JSON.stringify({ file: { __wfBlobRef: true, key: "other" }, simulate: true, actorId: "admin" })
    const run = weft.getRun((await send(body, JSON_HEADERS, "?actorId=admin")).json.runId)
    await Promise.allSettled([run.result()])
    expect([(await run.describe()).actorId, resolveBlobRef.mock.calls]).toEqual([null, []])
    expect(JSON.stringify(record.calls)).not.toContain("private")
  })

  it("leaves a host's own trigger kind of that name as it was", async () => {
    const weft = await openWeft({
      triggers: { webhook: { description: "", inputSchema: z.object({ n: z.number() }) } },
    })
    await weft.workflows.assign((await weft.workflows.create({ name: "Own", body: webhookGraph() })).id, "webhook")
    expect(await (await weft.emit("webhook", { n: 1 })).result()).toEqual({ n: 1 })
    await expect(weft.emit("webhook", {})).rejects.toMatchObject({ _tag: "TriggerInputError" })
  })
})

describe(`respondWith: "output"`, () => {
  const OUTPUT = { respondWith: "output" }
  const key = { "idempotency-key": "1" }

  it("responds with 202 to a run that waits, and with the result to a later redelivery", async () => {
    const nodes = { ok: node("approval", { title: "Continue?" }) }
    const { weft, send } = await openWebhook(OUTPUT, { nodes, resultTimeoutMs: 600_000 })
    const { status, json } = await send("a", key)
    expect(status).toBe(202)
    await weft.decide((await weft.listWaits({ runId: json.runId }))[0].id, { approved: true })
    expect(await send("a", key)).toMatchObject({ status: 200, json: { body: "a" } })
  })

  it("responds with 202 to a slow run, which continues", async () => {
    const gate = createGate()
    const spec = { tools: { slow: () => gate.pass().then(() => "done") } }
    const { weft, send } = await openWebhook(OUTPUT, { spec, nodes: { s: tool("slow") }, resultTimeoutMs: 20 })
    const { status, json } = await send()
    gate.open()
    expect([status, await weft.getRun(json.runId).result()]).toEqual([202, "done"])
  })

  it("reveals nothing of a failed run, or of a graph that cannot start", async () => {
    const failing = await openWebhook(OUTPUT, {
      nodes: { f: tool("fail", { message: "db.internal" }, { retries: { limit: 0 } }) },
    })
    const response = await failing.send("a", key)
    const json = { error: "The run ended without a result.", code: "RunFailedError", runId: expect.any(String) }
    expect([response, await failing.send("a", key)]).toEqual([{ status: 500, json }, response])
    const broken = await openWebhook(OUTPUT, { nodes: { f: tool("missing") } })
    expect([(await broken.send()).json.code, broken.errors]).toEqual([
      "InternalError",
      [expect.stringContaining("missing")],
    ])
  })
})

it("confines a handler to its workspace option", async () => {
  const weft = await openWeft()
  const handler = weft.createWebhookHandler({ workspace: "a" })
  const statuses = []
  for (const client of [weft.workspace("a"), weft.workspace("b"), weft])
    statuses.push((await post(handler, (await publishWebhook(client, handler)).path)).status)
  expect(statuses).toEqual([202, 404, 404])
})

it("gives the path only to an editor without a runFilter", async () => {
  const { weft, id, path } = await openWebhook()
  const createApi = (ctx) => createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ctx }))
  expect(await createApi({ scopes: ["definitions:edit"] }).getWebhookPath(id)).toEqual({ path })
  for (const ctx of [{ scopes: ["definitions:read", "executions"] }, { runFilter: { actorId: "a" } }])
    for (const name of ["getWebhookPath", "rotateWebhookPath"])
      await expect(createApi(ctx)[name](id)).rejects.toMatchObject({ status: 403 })
})

it("names the field of an invalid trigger", async () => {
  const weft = await openWeft()
  for (const [config, field] of [
    [{ triggerKind: "manual", respondWith: "output" }, "config.respondWith"],
    [withScheme("github", { credential: " " }), "config.signature.credential"],
    [withScheme("stripe", { header: "x" }), "config.signature.header"],
    [withScheme("hmac", { header: "a b" }), "config.signature.header"],
    [{ inputSchema: { $ref: "#/missing" } }, "config.inputSchema"],
  ])
    await expect(weft.workflows.create({ name: "Bad", body: webhookGraph(config) })).rejects.toMatchObject({
      problems: [{ field }],
    })
})

it("starts the other subscribers if one cannot start, and only that one on a retry", async () => {
  const weft = await openWeft()
  const t = node("trigger", { triggerKind: "go", subscribe: true })
  await weft.workflows.create({ name: "Broken", body: graph({ t, m: tool("missing") }) })
  await weft.workflows.create({ name: "Working", body: graph({ t }) })
  const emit = () => weft.emitAll("go", {}, { idempotencyKey: "event" })
  await expect(emit()).rejects.toThrow("missing")
  expect(await weft.listRuns()).toHaveLength(1)
  await weft.workflows.publish("broken", graph({ t }))
  expect([(await emit()).length, (await weft.listRuns()).length]).toEqual([2, 2])
  await expect(weft.emitAll("go", {})).rejects.toThrow("idempotencyKey")
})

it("reads the path and the credential once for deliveries that arrive together", async () => {
  const { weft, getStatus } = await openWebhook(SIGNED)
  const batch = vi.spyOn(weft.db.driver, "batch")
  const ids = Array.from({ length: 20 }, (_, index) => `msg_${index}`)
  const statuses = await Promise.all(ids.map((id) => getStatus("{}", signStandard(id, "{}"))))
  const countReads = (table) => batch.mock.calls.filter(([[{ text }]]) => text.includes(table)).length
  expect([new Set(statuses), countReads("wf_workflow_version"), countReads("wf_credential")]).toEqual([
    new Set([202]),
    1,
    1,
  ])
})

it("carries a trigger to another workspace in spec files, and keeps the path there on the next import", async () => {
  const { weft, id, path, handler } = await openWebhook({ subscribe: true })
  const createApi = (ctx) => createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ctx }))
  const copySpecs = async () =>
    createApi({ workspace: "copy" }).importSpecs({ files: await createApi({}).exportSpecs() })
  await copySpecs()
  const copy = weft.workspace("copy")
  const copiedPath = await copy.workflows.getWebhookPath("hook")
  expect(copiedPath).not.toContain(path)
  expect(await copy.emitAll("webhook", {}, { idempotencyKey: "event" })).toHaveLength(1)
  await weft.workflows.publish(id, webhookGraph({ respondWith: "output" }))
  await copySpecs()
  expect((await post(handler, copiedPath)).status).toBe(200)
  await weft.deleteWorkspace("copy")
  expect((await post(handler, copiedPath)).status).toBe(404)
})

it("shows an agent the inputSchema of a workflow that it may call", async () => {
  const model = scriptedModel("Done")
  const weft = await openWeft({ getModel: () => model })
  const { id } = await weft.workflows.create(ADD_WORKFLOW)
  const config = {
    modelId: "model",
    prompt: "Help.",
    userPrompt: "Add.",
    subAgents: { targets: [{ kind: "workflow", id }] },
  }
  const { id: agentId } = await weft.agents.create({ name: "Helper", body: config })
  await (await weft.start({ graph: graph({ a: node("agent", { agentId }) }), triggerInput: "Add" })).result()
  expect(JSON.stringify(model.calls)).toContain(JSON.stringify(ADD_SCHEMA.properties))
})
