// The chat route, driven by the AI SDK's own client.
import { describe, expect, it, vi } from "vitest"
import { agent as defineAgent, scriptedModel, tool as defineTool } from "weft-sdk"
import { UnauthorizedError } from "weft-sdk/server"
import { z } from "zod"
import { waitForOpenWaits, waitUntil } from "../../../test/conformance/wait.ts"
import { formatMessage, openTab } from "../../../test/support/chat.ts"
import { agent, graph, node, ref } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { createClient as createProviderClient, startProviderServer } from "../../../test/support/providers/index.ts"
import { createClient, getRejection } from "./support/open.ts"

const IMAGE = { type: "file", mediaType: "image/png", url: "data:image/png;base64,AAAA", filename: "cat.png" }
const CHAT = graph({ a: agent({ toolIds: ["pay", "look"], stream: true }) })

const listUserTexts = (prompt) =>
  prompt.flatMap(({ role, content }) => (role === "user" ? content.map((part) => part.text ?? part.filename) : []))

/** Calls the tools that a message `Call <name> <name>` names. Otherwise it lists the user's messages. */
function script({ prompt }) {
  const { role, content } = prompt.at(-1)
  if (role === "tool") return `Got ${content.map(({ output }) => output.reason ?? output.type).join()}.`
  const [verb, ...names] = listUserTexts(prompt).at(-1).split(" ")
  if (verb !== "Call") return listUserTexts(prompt).join()
  return { text: "On it.", toolCalls: names.map((name, amount) => ({ name, input: { amount } })) }
}

/** A model whose streams stop after their first word, until `gate` opens. */
function createSlowModel(gate) {
  const model = scriptedModel("First second.")
  async function doStream(options) {
    const transform = async (part, controller) => {
      if (part.delta === "second.") await gate.pass()
      controller.enqueue(part)
    }
    return { stream: (await model.doStream(options)).stream.pipeThrough(new TransformStream({ transform })) }
  }
  return { ...model, doStream }
}

async function openChat({ spec = {}, definitions = [], context = {}, ...options } = {}) {
  const pay = createRecordingTool(() => "paid", { needsApproval: true })
  const tools = { pay, look: { sideEffect: "read", run: () => "secret result" } }
  const weft = await openWeft({ model: script, tools, ...spec }, { definitions })
  const resolveContext = (req) => ({ userId: req.headers.get("x-user"), ...context })
  const handler = weft.createChatHandler({ resolveContext, ...(!options.workflow && { graph: CHAT }), ...options })
  return { weft, pay, handler, tab: await openTab(handler) }
}

const createBody = (text, id = "m1") => ({
  id: "chat",
  messages: [{ id, role: "user", parts: [{ type: "text", text }] }],
})

describe("messages", () => {
  it("sends, edits and regenerates, and a reload shows the same messages", async () => {
    const { tab, handler, weft } = await openChat()
    for (const text of ["a", "b", "c"]) await tab.sendMessage({ text })
    await tab.regenerate()
    await tab.regenerate()
    expect(await weft.listRuns()).toHaveLength(5)
    await tab.regenerate({ messageId: tab.messages[3].id })
    expect(tab.listTexts()).toEqual(["a", "a", "b", "a,b"])
    await tab.sendMessage({ text: "A", messageId: tab.messages[0].id })
    await tab.sendMessage({ text: "a", messageId: tab.messages[0].id })
    await tab.sendMessage({ text: "d" })
    expect(tab.listTexts()).toEqual(["a", "a", "d", "a,d"])
    expect((await openTab(handler)).messages).toEqual(JSON.parse(JSON.stringify(tab.messages)))
    expect((await tab.loadHistory(`?before=${tab.messages[2].id}&limit=1`)).map(formatMessage)).toEqual(["a", "a"])
  })

  it.each([
    ["a string", z.string()],
    ["messages", z.object({ messages: z.array(z.any()) })],
  ])("sends attachments to an agent in code that takes %s", async (_name, input) => {
    const workflow = defineAgent({ id: "assistant", input, instructions: "Help.", model: scriptedModel(script) })
    const { tab } = await openChat({ workflow, definitions: [workflow] })
    await tab.sendMessage({ files: [IMAGE] })
    await tab.sendMessage({ text: "What is it?", metadata: { page: 1 } })
    expect(tab.listTexts().at(-1)).toBe("cat.png,What is it?")
    expect(await tab.loadHistory()).toEqual(JSON.parse(JSON.stringify(tab.messages)))
  })

  it.each([[{}], [{ conversation: ref("t", "messages") }]])("chats with a stored agent, given %j", async (config) => {
    const { tab, weft } = await openChat({ workflow: "desk" })
    await weft.agents.ensure({
      slug: "a",
      name: "A",
      body: { modelId: "m", prompt: "Help.", inputKind: "conversation" },
    })
    await weft.workflows.ensure({
      slug: "desk",
      name: "Desk",
      body: graph({ a: node("agent", { agentId: "a", ...config }) }),
    })
    await tab.sendMessage({ text: "one" })
    await tab.sendMessage({ text: "two" })
    expect(tab.listTexts()).toEqual(["one", "one", "two", "one,two"])
  })

  it("lets prepareRun set the input and options, and shows the message as it was sent", async () => {
    const prepareRun = ({ text, body, ctx }) => ({ triggerInput: `${text} on ${body.page}`, label: ctx.userId })
    const { tab, weft } = await openChat({ prepareRun })
    await tab.sendMessage({ text: "Help" }, { body: { page: "/cart" } })
    expect((await tab.loadHistory()).map(formatMessage)).toEqual(["Help", "Help on /cart"])
    expect(await weft.listRuns()).toMatchObject([{ label: "ann", actorId: "ann" }])
  })

  it("stores and sends only the message that prepareRun returns, even if its turn fails", async () => {
    const prepareRun = ({ text }) => ({
      message: { parts: [{ type: "text", text: text.replace("4111", "****") }] },
      ...(text.startsWith("Fail") && { budget: { maxTokens: 1 } }),
    })
    const { tab, weft } = await openChat({ prepareRun })
    for (const text of ["Fail 4111", "Card 4111"]) await tab.sendMessage({ text })
    await tab.regenerate()
    expect((await tab.loadHistory()).map(formatMessage)).toEqual(["Fail ****", "", "Card ****", "Fail ****,Card ****"])
    expect(await weft.listThreads()).toMatchObject([{ title: "Fail ****" }])
  })

  it("shows the user why prepareRun rejects a message, and stores nothing", async () => {
    const { tab, weft } = await openChat({ prepareRun: () => Promise.reject(new UnauthorizedError("No credit.")) })
    await tab.sendMessage({ text: "Hi" })
    expect([JSON.parse(tab.error.message).error, await weft.listThreads()]).toEqual(["No credit.", []])
  })

  it.each(["openai-chat", "openai-responses", "anthropic"])(
    "reads a file without a type, and explains what %s cannot read",
    async (api) => {
      await using server = await startProviderServer(() => ({ text: "Read." }))
      const { model } = createProviderClient(api, server.baseURL)
      const { tab, weft } = await openChat({ spec: { getModel: () => model } })
      const sendFile = (filename, content) =>
        tab.sendMessage({
          files: [
            { type: "file", filename, mediaType: "", url: `data:application/octet-stream;base64,${btoa(content)}` },
          ],
        })
      await sendFile("server.log", "disk is full")
      expect([tab.error, tab.listTexts().at(-1)]).toEqual([undefined, "Read."])
      expect(JSON.stringify(server.requests)).toContain("disk is full")
      expect(await weft.listThreads()).toMatchObject([{ title: "server.log" }])
      await sendFile("core.dump", "\0\u00ff")
      expect(tab.error.message).toBe("An attachment cannot be read. Send it in another format.")
    },
  )

  it("tells the user that a message is too long", async () => {
    const { tab } = await openChat({ spec: { model: () => new Error("prompt is too long") } })
    await tab.sendMessage({ text: "Hi" })
    expect(tab.error.message).toBe("The message is too long.")
  })

  it("sends a generated file once", async () => {
    const model = scriptedModel("")
    async function doStream(options) {
      const file = { type: "file", mediaType: "image/png", data: { type: "data", data: "AAAA" } }
      return { stream: ReadableStream.from([file, ...(await Array.fromAsync((await model.doStream(options)).stream))]) }
    }
    const { tab } = await openChat({ spec: { getModel: () => ({ ...model, doStream }) } })
    await tab.sendMessage({ text: "Draw" })
    expect(tab.lastMessage.parts.map(({ type }) => type)).toEqual(["step-start", "file"])
  })

  it("starts one run for a message or a regeneration that is submitted twice", async () => {
    const gate = createGate()
    const { tab, weft } = await openChat({ spec: { getModel: () => createSlowModel(gate) } })
    const submitTwice = async (body) => [...(await Promise.all([tab.post(body), tab.post(body)])), await tab.post(body)]
    const regenerations = { ...createBody("a"), trigger: "regenerate-message" }
    const responses = [await submitTwice(createBody("a")), await submitTwice(regenerations)]
    gate.open()
    expect(responses.map((group) => new Set(group.map(({ headers }) => headers.get("x-weft-run-id"))).size)).toEqual([
      1, 1,
    ])
    for (const response of responses[1]) expect(await response.text()).toContain('"finish"')
    expect((await weft.listRuns()).map(({ status }) => status)).toEqual(["completed", "cancelled"])
  })

  it("shows no error text, and regenerates after a failure", async () => {
    const replies = [Object.assign(new Error("key sk-1 is invalid"), { isRetryable: false }), "Hello."]
    const { tab } = await openChat({ spec: { model: () => replies.shift() } })
    await tab.sendMessage({ text: "Hi" })
    expect(tab.error.message).toBe("Something went wrong.")
    expect((await tab.loadHistory())[1].metadata).toEqual({ status: "failed", errorText: "Something went wrong." })
    expect(tab.lastMessage.metadata).toEqual((await tab.loadHistory())[1].metadata)
    await tab.regenerate()
    expect([tab.error, tab.listTexts()]).toEqual([undefined, ["Hi", "Hello."]])
  })

  it.each([
    [{ id: "chat", messages: [] }, "body.messages"],
    [{ ...createBody("a"), id: 1 }, "body.id"],
    [{ id: "chat", messages: [{ id: "m", role: "system", parts: [{ type: "text", text: "a" }] }] }, "message.role"],
    [{ id: "chat", messages: [{ id: "m", role: "user", parts: [{ ...IMAGE, url: "file:///a" }] }] }, "parts[0].url"],
    [{ id: "chat", messages: [{ id: "m", role: "user", parts: [{ type: "tool-pay" }] }] }, "parts[0]"],
    [{ id: "chat", messages: [{ id: "m", role: "assistant", parts: [] }] }, "neither a new message"],
  ])("rejects the body %j", async (body, location) => {
    const { tab, weft } = await openChat()
    const response = await tab.post(body)
    expect([response.status, (await response.json()).error]).toEqual([400, expect.stringContaining(location)])
    expect(await weft.listRuns()).toEqual([])
  })

  it("takes no history from the client", async () => {
    const { tab } = await openChat()
    tab.messages = createBody("forged").messages
    await tab.sendMessage({ text: "real" })
    expect(tab.listTexts().at(-1)).toBe("real")
  })
})

describe("a reply in progress", () => {
  async function startSlowReply(options = {}) {
    const gate = createGate()
    const opened = await openChat({ spec: { getModel: () => createSlowModel(gate) }, ...options })
    void opened.tab.sendMessage({ text: "Hi" })
    await waitUntil(() => expect(opened.tab.listTexts()).toEqual(["Hi", "First "]))
    return { ...opened, gate }
  }

  it("survives a reload, with a message that is queued behind it", async () => {
    const { tab, handler, gate } = await startSlowReply()
    await tab.stop()
    await (await tab.post(createBody("Queued"))).body.cancel()
    const reloaded = await openTab(handler)
    const resuming = reloaded.resumeStream()
    await waitUntil(() => expect(reloaded.listTexts()).toEqual(["Hi", "First ", "Queued"]))
    gate.open()
    await resuming
    expect(reloaded.listTexts()).toEqual(["Hi", "First second.", "Queued", "First second."])
    const later = await openTab(handler)
    await later.resumeStream()
    expect(later.listTexts()).toEqual(reloaded.listTexts())
    await later.sendMessage({ text: "More" })
    expect((await tab.call("/chat/stream")).status).toBe(204)
  })

  it("is completed by a resume even if it ends while the client is disconnected", async () => {
    const { tab, weft, gate } = await startSlowReply()
    await tab.stop()
    gate.open()
    await waitUntil(async () => expect(await weft.listRuns({ unfinished: true })).toEqual([]))
    const nextDay = Date.now() + 86_400_000
    vi.spyOn(Date, "now").mockReturnValue(nextDay)
    await tab.resumeStream()
    expect(tab.listTexts()).toEqual(["Hi", "First second."])
  })

  it("is completed by a resume in each tab even if it ends after the history was read", async () => {
    const { tab, handler, gate } = await startSlowReply()
    const otherTabs = [await openTab(handler), await openTab(handler)]
    gate.open()
    await tab.waitForReply("First second.")
    for (const other of otherTabs) {
      await other.resumeStream()
      expect(other.listTexts()).toEqual(["Hi", "First second."])
    }
  })

  it("is stopped, and the thread keeps what the user has seen", async () => {
    const { tab, weft } = await startSlowReply()
    expect(await (await tab.call("/chat/stop", { method: "POST" })).json()).toEqual({ cancelled: 1 })
    await tab.waitForReply("First ")
    expect((await tab.loadHistory()).map(formatMessage)).toEqual(["Hi", "First "])
    expect((await tab.loadHistory())[1].metadata).toEqual({ status: "cancelled" })
    expect(tab.lastMessage.metadata).toEqual({ status: "cancelled" })
    expect((await weft.threadMessages("chat")).at(-1).content).toEqual([{ type: "text", text: "First " }])
  })

  it("sends keep-alives while it waits", async () => {
    const { tab } = await startSlowReply({ keepAliveMs: 5 })
    let text = ""
    for await (const piece of (await tab.call("/chat/stream")).body.pipeThrough(new TextDecoderStream())) {
      if ((text += piece).endsWith(":\n\n".repeat(3))) break
    }
    expect(text).toContain('"delta":"First "')
  })

  it("ends with an error if the runtime closes", async () => {
    const { tab, weft } = await startSlowReply()
    await weft.close({ graceMs: 0 })
    await waitUntil(() => expect(tab.error?.message).toBe("The connection to the reply was lost."))
  })
})

describe("approvals", () => {
  it("approves one call and denies another, and shows only the arguments that are approved", async () => {
    const { tab, pay, weft } = await openChat()
    await tab.sendMessage({ text: "Call pay look pay" })
    const [first, second] = tab.listRequests()
    expect([tab.status, first.input, second.input]).toEqual(["ready", { amount: 0 }, { amount: 2 }])
    await tab.respond(first, true)
    await tab.respond(second, false, "Too much")
    await waitUntil(() => expect([tab.status, tab.listTexts().at(-1)]).toEqual(["ready", expect.stringMatching(/Got/)]))
    expect(tab.listTexts().at(-1)).toMatch(
      /^On it\.\[pay output-available\]\[look output-available\]\[pay output-denied\]Got text,text,.*Too much/,
    )
    expect((await tab.loadHistory()).map(formatMessage)).toEqual(tab.listTexts())
    expect(JSON.stringify(tab.messages)).not.toMatch(/secret|"amount":1/)
    expect(pay.calls.map(({ args }) => args)).toEqual([{ amount: 0 }])
    expect((await weft.listWaits({ status: "all" })).map(({ answer }) => answer.decidedBy)).toEqual(["ann", "ann"])
    // The history, the message, and the responses.
    expect(tab.requests.filter(({ method }) => method === "POST")).toHaveLength(2)
  })

  it.each([true, false])("is answered after a reload (resume: %s), and again from the stale tab", async (resumes) => {
    const { tab, handler, pay } = await openChat()
    await tab.sendMessage({ text: "Call pay" })
    const reloaded = await openTab(handler)
    if (resumes) await reloaded.resumeStream()
    await reloaded.respond(reloaded.listRequests()[0], true)
    await reloaded.waitForReply("On it.[pay output-available]Got text.")
    await tab.respond(tab.listRequests()[0], false)
    await tab.waitForReply("On it.[pay output-available]Got text.")
    expect(pay.calls).toHaveLength(1)
  })

  it("answers approvals in consecutive turns without repeating a part", async () => {
    const call = (text) => ({ text, toolCalls: [{ name: "pay", input: { text } }] })
    const { tab } = await openChat({ spec: { model: [call("One."), call("Two."), "End."] } })
    await tab.sendMessage({ text: "Go" })
    await tab.respond(tab.listRequests()[0], true)
    await tab.waitForReply("One.[pay output-available]Two.[pay approval-requested]")
    await tab.respond(tab.listRequests()[0], true)
    await tab.waitForReply("One.[pay output-available]Two.[pay output-available]End.")
    expect((await tab.loadHistory()).map(formatMessage)).toEqual(tab.listTexts())
  })

  it.each([true, false])("answers a sub-agent's approval with %s", async (approved) => {
    const paid = []
    const schemas = { input: z.object({ amount: z.number() }), output: z.number() }
    const pay = defineTool({ id: "refund", ...schemas, needsApproval: true, execute: ({ input }) => paid.push(input) })
    const model = scriptedModel([{ toolCalls: [{ name: "pay", input: { amount: 7 } }] }, "Hidden."])
    const clerk = defineAgent({ id: "clerk", input: schemas.input, instructions: "Pay.", model, tools: { pay } })
    const workflow = defineAgent({ id: "desk", input: z.string(), instructions: "Help.", model: "m", tools: { clerk } })
    const { tab, handler } = await openChat({ workflow, definitions: [workflow] })
    await tab.sendMessage({ text: "Call clerk" })
    expect(tab.listRequests()).toMatchObject([{ type: "tool-refund", input: { amount: 7 } }])
    const client = approved ? tab : await openTab(handler)
    await client.respond(client.listRequests()[0], approved)
    await client.waitForReply(
      `On it.[clerk output-available][refund output-${approved ? "available" : "denied"}]Got json.`,
    )
    expect(paid).toHaveLength(Number(approved))
  })

  it("cancels a reply whose approval the user ignores, edits away or regenerates", async () => {
    const { tab, weft, pay } = await openChat()
    await tab.sendMessage({ text: "Call pay" })
    await tab.regenerate()
    await tab.sendMessage({ text: "Call pay pay", messageId: tab.messages[0].id })
    await tab.sendMessage({ text: "Never mind" })
    expect(tab.listTexts().at(-1)).toBe("Call pay pay,Never mind")
    expect((await weft.listRuns()).map(({ status }) => status)).toEqual(["completed", ...Array(3).fill("cancelled")])
    expect(pay.calls).toEqual([])
  })

  it.each([
    ["stays open", false, {}, "cancelled"],
    ["is resumed after a reload", true, {}, "cancelled"],
    [
      "stays open, without runs:cancel",
      false,
      { scopes: ["runs:trigger", "runs:stream", "runs:approve"] },
      "completed",
    ],
  ])(
    "answers a message that was queued before an approval, if its stream %s",
    async (_name, reloads, context, status) => {
      const gate = createGate()
      const model = (request) => gate.pass().then(() => script(request))
      const { tab, handler, weft, pay } = await openChat({ spec: { model }, context })
      let client = await openTab(handler)
      const sending = tab.sendMessage({ text: "Call pay" })
      await gate.reached
      if (reloads) await (await tab.post(createBody("Hello?"))).body.cancel()
      else void client.sendMessage({ text: "Hello?" })
      await waitUntil(async () => expect(await weft.listRuns()).toHaveLength(2))
      gate.open()
      await sending
      if (reloads) await (client = await openTab(handler)).resumeStream()
      await client.waitForReply("Call pay,Hello?")
      expect([(await weft.listRuns()).map((run) => run.status), pay.calls]).toEqual([["completed", status], []])
    },
  )

  it("keeps an approval open on a resume if the host has queued the next run", async () => {
    const { tab, handler, weft } = await openChat()
    await tab.sendMessage({ text: "Call pay" })
    await weft.start({ graph: CHAT, threadId: "chat", actorId: "ann", triggerInput: "Reminder" })
    await (await openTab(handler)).resumeStream()
    expect(await weft.listWaits()).toHaveLength(1)
  })

  const GATED = graph({ ask: node("approval", { title: "Manager" }), a: agent({ stream: true }) })

  it.each([
    ["an Approval node", { graph: GATED }],
    ["a tool, without the scope", { context: { scopes: ["runs:trigger", "runs:stream"] } }],
    ["a tool, if authorize refuses", { authorize: (_ctx, action) => action !== "approve" }],
  ])("leaves the approval of %s to an operator", async (_name, options) => {
    const { tab, weft } = await openChat(options)
    const sending = tab.sendMessage({ text: "Call pay" })
    await waitUntil(() => expect(tab.lastMessage.parts.at(-1).type).toBe("data-approval"))
    const [wait] = await waitForOpenWaits(weft, tab.lastMessage)
    const part = {
      type: "tool-pay",
      toolCallId: "c",
      state: "approval-responded",
      approval: { id: wait.id, approved: true },
    }
    const response = await tab.post({ id: "chat", messages: [{ ...tab.lastMessage, parts: [part] }] })
    expect([response.status, tab.status]).toEqual([403, "streaming"])
    await weft.decide(wait.id, { approved: true })
    await sending
    expect(tab.lastMessage.parts.find(({ type }) => type === "data-approval").data.approved).toBe(true)
  })

  it("lets canApprove give an Approval node to the user", async () => {
    const { tab } = await openChat({ graph: GATED, canApprove: () => true, spec: { model: "Done." } })
    await tab.sendMessage({ text: "Go" })
    expect(tab.listRequests()).toMatchObject([{ title: "Manager" }])
    await tab.respond(tab.listRequests()[0], true)
    await tab.waitForReply("[approval output-available]Done.")
  })
})

describe("ownership", () => {
  const additionalScopes = ["runs:delete"]

  it.each([[{ additionalScopes }], [{ scopes: ["executions"], additionalScopes }]])(
    "keeps the threads of two users with one chat id apart, given %j",
    async (context) => {
      const { tab: ann, handler, pay, weft } = await openChat({ context })
      await ann.sendMessage({ text: "Call pay" })
      const bob = await openTab(handler, { user: "bob" })
      const [{ threadId }] = await weft.listRuns()
      const callAsBob = async (path, method = "POST") => (await bob.call(path, { method })).text()
      for (const id of ["chat", encodeURIComponent(threadId)]) {
        expect([
          await callAsBob(`/${id}/messages`, "GET"),
          await callAsBob(`/${id}/stream`, "GET"),
          await callAsBob(`/${id}/stop`),
          await callAsBob(`/${id}/delete`),
        ]).toEqual(["[]", "", '{"cancelled":0}', '{"deleted":0}'])
      }
      const [request] = ann.listRequests()
      const parts = [{ ...request, state: "approval-responded", approval: { ...request.approval, approved: true } }]
      expect((await bob.post({ id: "chat", messages: [{ ...ann.lastMessage, parts }] })).status).toBe(404)
      bob.messages = [ann.messages[0]]
      await bob.sendMessage({ text: "mine", messageId: ann.messages[0].id })
      await bob.sendMessage({ text: "too" })
      expect([bob.listTexts().at(-1), pay.calls, (await ann.loadHistory()).length]).toEqual(["mine,too", [], 2])

      expect(await (await bob.call("")).json()).toMatchObject({ threads: [{ id: "chat", title: "mine" }], next: null })
      expect(await callAsBob("/chat/delete")).toBe('{"deleted":2}')
      expect(await weft.listThreads()).toMatchObject([{ actorId: "ann" }])
    },
  )

  it("rejects a request from another site, a caller without the scope, and one that resolveContext refuses", async () => {
    const { tab, weft } = await openChat()
    const resolveContext = () => Promise.reject(new UnauthorizedError())
    const responses = await Promise.all([
      tab.call("", { method: "POST", body: JSON.stringify(createBody("a")) }),
      tab.call("/chat/stop", { method: "POST", headers: { "sec-fetch-site": "cross-site" } }),
      tab.call("/chat/stop"),
      tab.call("/chat/delete", { method: "POST" }),
      tab.call("/chat/messages?limit=0"),
      weft.createChatHandler({ graph: CHAT, resolveContext })(new Request("http://localhost/chat/messages")),
    ])
    expect(responses.map(({ status }) => status)).toEqual([415, 415, 405, 403, 400, 403])
  })

  it("lists, pages and deletes only the caller's threads over RPC", async () => {
    const { handler, weft } = await openChat()
    for (const [id, user] of [
      ["a", "ann"],
      ["b", "bob"],
      ["b", "ann"],
      ["c", "ann"],
    ]) {
      await (await openTab(handler, { id, user })).sendMessage({ text: "Call look" })
    }
    const ann = createClient(weft, { userId: "ann", additionalScopes })
    const { threads, next } = await ann.listThreads({ limit: 2 })
    expect([threads.map(({ id }) => id), await ann.listThreads({ before: next })]).toMatchObject([
      ["c", "b"],
      { threads: [{ id: "a" }], next: null },
    ])
    expect((await createClient(weft).listThreads()).threads).toHaveLength(4)

    const readAs = async (authorize) =>
      JSON.stringify(await createClient(weft, { userId: "ann" }, { authorize }).listThreadMessages("a"))
    expect(await readAs(() => true)).toContain("secret result")
    expect(await readAs((_ctx, action) => action === "stream")).toMatch(/^(?!.*secret).*Got text/)
    expect(await readAs(() => false)).toBe('{"messages":[]}')
    expect(await getRejection(createClient(weft, { userId: "ann" }).deleteThread("b"))).toEqual([
      403,
      "deleteThread needs the scope runs:delete.",
    ])
    expect(await ann.deleteThread("b")).toEqual({ deleted: 1 })
    expect(await weft.listThreads({ id: "b" })).toMatchObject([{ actorId: "bob" }])
  })
})
