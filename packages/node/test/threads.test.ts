import { rmSync } from "node:fs"
import { APICallError } from "ai"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { agent as defineAgent, makeBlobRef, scriptedModel, step, workflow } from "weft-sdk"
import { join } from "node:path"
import { ENCRYPTION_KEY } from "../../../test/support/loopback-api.ts"
import { createSharedWeft } from "weft-sdk/node"
import { z } from "zod"
import { agent, graph, ref } from "../../../test/support/graphs.ts"
import { createGate } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createTempDirectory, openWeft, sqliteBackend } from "../../../test/support/sqlite.ts"
import { migrations as sqliteMigrations } from "../../sql/src/db/migrations.generated.ts"
import { migrations as postgresMigrations } from "../src/postgres/migrations.generated.ts"

const CHAT = graph({ a: agent() })
const postgres = usePostgres()

const listUserTexts = (prompt) => prompt.flatMap(({ role, content }) => (role === "user" ? content[0].text : []))

it("keeps a thread of 1,000 messages within an 8,000-token window, through a crash during a compaction", async () => {
  const FACT = "The door code is 4417."
  const crash = createGate()
  let summaryCount = 0
  async function model({ prompt }) {
    const text = JSON.stringify(prompt)
    const usage = { inputTokens: Math.ceil(text.length / 4), outputTokens: 50 }
    if (usage.inputTokens > 8000)
      return new APICallError({
        message: "The test's window is exceeded.",
        url: "",
        requestBodyValues: {},
        statusCode: 401,
      })
    if (!prompt[0].content.startsWith("Summarize"))
      return { text: `${text.includes(FACT)} ${"word ".repeat(40)}`, usage }
    if (++summaryCount === 3) await crash.pass()
    return { text: text.includes(FACT) ? FACT : "Nothing of note.", usage }
  }
  const listModels = () => [{ id: "model", label: "", providerId: "p", contextLength: 8000 }]
  const { weft, restart } = await sqliteBackend.open({ model, listModels })
  const restarted = crash.reached.then(restart)
  const { driver } = weft.db
  // The runs are queued first, so that each admits the next without a poll.
  const runs = []
  for (let index = 0; index < 500; index++) {
    const triggerInput = index === 0 ? FACT : `Message ${index}. ${"text ".repeat(40)}`
    runs.push(await weft.start({ graph: CHAT, threadId: "long", triggerInput }))
  }
  const replies = []
  for (const run of runs.toReversed()) replies.push((await run.result()).text.split(" ")[0])
  await restarted
  expect(new Set(replies)).toEqual(new Set(["true"]))
  expect(summaryCount).toBeGreaterThan(10)
  expect(summaryCount).toBeLessThan(50)
  const history = await weft.threadMessages("long")
  expect([history.length, history[0].content]).toEqual([1000, FACT])
  const text = "SELECT max(context_depth) AS depth FROM wf_thread_message"
  expect((await driver.batch([{ text, params: [] }]))[0][0].depth).toBeGreaterThan(420)
})

it("resolves an image's ref again in each later turn", async () => {
  const urls = []
  let version = 0
  const resolveImageRef = async () => ({ url: `https://example.com/${++version}`, mediaType: "image/png" })
  const model = ({ prompt }) => (urls.push(JSON.stringify(prompt).match(/example\.com\/\d/g)), "ok")
  const weft = await openWeft({ model, resolveImageRef })
  const chat = graph({ a: agent({ imageInputs: { photo: ref("t", "photo") } }) })
  for (const photo of [makeBlobRef({ key: "a.png" }), null]) {
    const triggerInput = { messages: [{ role: "user", content: "Look." }], photo }
    await (await weft.start({ graph: chat, threadId: "chat", triggerInput })).result()
  }
  expect(urls).toEqual([["example.com/1"], ["example.com/2"]])
})

it("goes on after the blob of an earlier message is lost", async () => {
  const weft = await openWeft({ model: ({ prompt }) => `${prompt.length} messages` })
  const sendMessage = async (triggerInput) =>
    (await weft.start({ graph: CHAT, threadId: "chat", triggerInput })).result()
  await sendMessage("x".repeat(200_000))
  rmSync(`${weft.database}.blobs`, { recursive: true })
  expect([await sendMessage("Hello?"), (await weft.listThreadMessages("chat")).length]).toEqual([
    { text: "4 messages" },
    3,
  ])
})

it("hands a thread from one agent in code to another", async () => {
  const common = { input: z.string(), instructions: "Help." }
  const billing = defineAgent({ ...common, id: "billing", model: scriptedModel("From billing.") })
  const model = scriptedModel([{ toolCalls: [{ name: "transfer_to_billing" }] }])
  const triage = defineAgent({ ...common, id: "triage", model, handoffs: [billing] })
  await openWeft({}, { definitions: [triage] })
  const sendMessage = async (text) => (await triage.triggerAndWait(text, { threadId: "chat" })).text
  expect([await sendMessage("Refund"), await sendMessage("When?"), model.calls.length]).toEqual([
    "From billing.",
    "From billing.",
    1,
  ])
})

it.each([
  ["SQLite", openWeft, sqliteMigrations, []],
  ["PostgreSQL", (spec) => postgres.openWeft(spec), postgresMigrations, ["SET LOCAL search_path TO $schema"]],
])("links the runs of earlier releases into threads on %s", async (_name, open, migrations, prologue) => {
  const weft = await open({ model: ({ prompt }) => listUserTexts(prompt).join() })
  const sendMessage = async (triggerInput, options = {}) => {
    const run = await weft.start({ graph: CHAT, threadId: "chat", triggerInput, ...options })
    await Array.fromAsync(run.events())
    return run
  }
  await sendMessage("a")
  await sendMessage("trial", { simulate: true })
  await sendMessage("other", { threadId: "other" })
  await (await (await sendMessage("b")).restart()).result()
  const history = await weft.threadMessages("chat")

  const backfill = migrations
    .flatMap(({ statements }) => statements)
    .filter((text) => text.startsWith("INSERT INTO wf_thread"))
  const texts = [...prologue, "DELETE FROM wf_thread", "DELETE FROM wf_thread_message", ...backfill]
  await weft.db.driver.batch(texts.map((text) => ({ text: text.replace("$schema", weft.location.schema), params: [] })))
  expect([await weft.threadMessages("chat"), (await weft.listThreads()).length]).toEqual([history, 2])
  expect((await (await sendMessage("c")).result()).text).toBe("a,b,c")
})

describe("createSharedWeft", () => {
  const schemas = { input: z.unknown(), output: z.number() }
  const defineFlow = (edition) =>
    workflow({ id: "edition", ...schemas })
      .then(step({ id: "read", ...schemas, execute: () => edition }))
      .commit()

  it("is required for a worker under next dev", async () => {
    vi.stubEnv("NEXT_RUNTIME", "nodejs").stubEnv("NODE_ENV", "development")
    onTestFinished(() => void vi.unstubAllEnvs())
    await expect(openWeft()).rejects.toThrow("Call createSharedWeft")
    const database = join(createTempDirectory(), "weft.db")
    await using shared = await createSharedWeft({ name: "dev", database })
    const client = await openWeft({}, { database, worker: false })
    expect([await shared.listRuns(), await client.listRuns()]).toEqual([[], []])
  })

  it("forwards every route and namespace to the Weft that replaces it", async () => {
    const open = () => createSharedWeft({ name: "routes", database: ":memory:", encryptionKey: ENCRYPTION_KEY })
    const first = await open()
    const resolveContext = () => ({})
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" }
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" })
    const handlers = [first.createWebhookHandler(), first.createMcpHandler({ resolveContext })]
    await first.close()
    await using second = await open()
    await second.credentials.set({ name: "crm", type: "bearer", domains: ["crm.example"], secret: "token" })
    expect(await first.credentials.list()).toMatchObject([{ name: "crm" }])
    const request = new Request(`http://localhost/webhooks/${"a".repeat(43)}`, { method: "POST", headers, body })
    const responses = await Promise.all(handlers.map((handler) => handler(request.clone())))
    expect(responses.map(({ status }) => status)).toEqual([404, 200])
  })

  it("gives every copy of a module the first one's runtime, until that is closed", async () => {
    const open = (flow) => createSharedWeft({ name: "copies", database: ":memory:", definitions: [flow] })
    const copies = [1, 2].map(defineFlow)
    const [first, second] = await Promise.all(copies.map(open))
    const run = await second.workspace("acme").trigger(copies[1], null)
    expect([await run.result(), await defineFlow(3).triggerAndWait(null)]).toEqual([1, 1])
    expect([(await first.listRuns()).length, (await first.workspace("acme").listRuns()).length]).toEqual([1, 1])
    await second.close()
    await using reopened = await open(defineFlow(4))
    expect([await copies[0].triggerAndWait(null), (await reopened.listRuns()).length]).toEqual([4, 1])
  })
})
