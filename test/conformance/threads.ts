import { expect, it } from "vitest"
import { agent, each, graph, literal, node, output, ref, tool } from "../support/graphs.ts"
import { createGate, createRecordingTool } from "../support/host.ts"
import { getRejection, waitForOpenWaits } from "./wait.ts"

const CHAT = graph({ a: agent() })
const NO_RETRIES = { execution: { retries: { limit: 0 } } }
const IMAGE = { type: "file", mediaType: "image/png", url: "data:image/png;base64,AAAA", filename: "cat.png" }

const getText = ({ content, parts = content }) =>
  typeof parts === "string" ? parts : parts.map((part) => part.text ?? "").join("")
const listUserTexts = (prompt) =>
  prompt.flatMap(({ role, content }) => (role === "user" ? content.flatMap(({ text }) => text ?? []) : []))
/** Replies with all the user's messages that it is sent. */
const listMessages = ({ prompt }) => listUserTexts(prompt).join()

async function waitForEnd(starting) {
  const run = await starting
  await Array.fromAsync(run.events())
  return run
}

async function openThread(backend, spec = {}) {
  const opened = await backend.open({ model: listMessages, ...spec })
  const { weft } = opened
  const start = (triggerInput, options = {}) => weft.start({ graph: CHAT, threadId: "chat", triggerInput, ...options })
  const getReply = async (starting) => (await (await waitForEnd(starting)).result()).text
  return {
    ...opened,
    start,
    getReply,
    send: (text, options?) => getReply(start(text, options)),
    listTexts: async (options?) => (await weft.listThreadMessages("chat", options)).map(getText),
  }
}

export function testThreads(backend) {
  it.each([
    ["a transform", graph({ a: agent(), x: node("transform", { expression: '{"text": text}' }) })],
    ["a race", graph({ a: agent(), r: node("race") })],
    ["a tool", graph({ a: agent(), e: tool("echo", { text: ref("a", "text") }) })],
  ])("gives the thread to an agent whose reply passes through %s", async (_name, chat) => {
    const { send } = await openThread(backend)
    expect([await send("one", { graph: chat }), await send("two", { graph: chat })]).toEqual(["one", "one,two"])
  })

  it("gives the thread only to the agents that reply, unless useThread says otherwise", async () => {
    const calls = {}
    function model({ prompt }) {
      calls[prompt[0].content] = listUserTexts(prompt).length
      return prompt[0].content === "guard" ? { object: { answer: true, reason: "" } } : "ok"
    }
    const { weft, start } = await openThread(backend, { model })
    const named = (systemPrompt, config = {}) => agent({ systemPrompt, ...config })
    const buildGraph = (useThread) =>
      graph(
        {
          router: named("router", { useThread }),
          writer: named("writer", { useThread: useThread && false }),
          guard: named("guard", { output: { kind: "boolean" } }),
          x: node("transform", { expression: "text", source: ref("writer") }),
          list: node("passthrough", { value: literal([1]) }),
          items: each(ref("list"), { a: named("item") }),
          refusal: output(ref("guard")),
        },
        "t>router>writer>guard?yes>x>o guard?no>refusal t>list>items",
      )
    await waitForEnd(start("one"))
    await waitForEnd(start("two", { graph: buildGraph(undefined) }))
    expect(calls).toMatchObject({ router: 1, writer: 2, item: 1 })
    const { length } = await weft.threadMessages("chat")
    await waitForEnd(start("three", { graph: buildGraph(true) }))
    expect([calls.router > 2, calls.writer]).toEqual([true, 1])
    expect((await weft.threadMessages("chat")).slice(length, length + 2).map(getText)).toEqual(["three", "ok"])
  })

  it("keeps the user's message and the partial reply of a run that failed or was cancelled", async () => {
    const inFlight = createGate()
    const prompts = []
    async function model({ prompt }) {
      prompts.push(prompt.slice(1))
      const text = listUserTexts(prompt).at(-1)
      if (text === "cancelled") await inFlight.pass()
      return text === "failed" ? { text: "Half a", error: "overloaded" } : "Done."
    }
    const { start, listTexts } = await openThread(backend, { model })
    await waitForEnd(start("failed", { graph: graph({ a: agent({ stream: true }, NO_RETRIES) }) }))
    const running = await start("cancelled")
    await inFlight.reached
    const queued = await start("queued")
    expect(await listTexts()).toEqual(["failed", "Half a", "cancelled", "", "queued"])
    await queued.cancel()
    await running.cancel()
    inFlight.open()
    await waitForEnd(start("next"))
    expect(listUserTexts(prompts.at(-1))).toEqual(["failed", "cancelled", "queued", "next"])
    expect(getText(prompts.at(-1)[1])).toBe("Half a")
    expect(await listTexts()).toEqual(["failed", "Half a", "cancelled", "", "queued", "", "next", "Done."])
  })

  it("keeps a reply that no agent wrote", async () => {
    const { weft, start } = await openThread(backend)
    await waitForEnd(start("Hours?", { graph: graph({ p: node("passthrough", { value: literal("9 to 5.") }) }) }))
    expect((await weft.threadMessages("chat")).map(getText)).toEqual(["Hours?", "9 to 5."])
  })

  it("sends later turns only what an agent was sent of a message, whatever became of its run", async () => {
    const inFlight = createGate()
    const guarding = createGate()
    const prompts = []
    async function model({ prompt }) {
      const text = listUserTexts(prompt).at(-1)
      if (prompt[0].content === "guard") {
        if (text.startsWith("unchecked")) await guarding.pass()
        return { object: { answer: !text.startsWith("blocked"), reason: text } }
      }
      prompts.push(prompt.slice(1))
      if (text.startsWith("cancelled")) await inFlight.pass()
      return text.startsWith("failed") ? new Error("invalid request") : "Done."
    }
    const { weft, start, listTexts } = await openThread(backend, { model })
    const buildGraph = (refusal) =>
      graph(
        {
          guard: agent({ systemPrompt: "guard", output: { kind: "boolean" } }),
          redact: node("transform", { expression: '$substringBefore($, " ")', source: ref("t") }),
          a: agent({}, NO_RETRIES),
          refusal: output(refusal),
        },
        "t>guard?yes>redact>a>o guard?no>refusal",
      )
    const guarded = { graph: buildGraph({ kind: "template", template: "Refused.", inputs: {} }) }
    await waitForEnd(start("blocked SECRET", guarded))
    await waitForEnd(start("blocked SECRET", { graph: buildGraph(ref("guard", "reason")) }))
    await waitForEnd(start("answered SECRET", guarded))
    await waitForEnd(start("failed SECRET", guarded))
    for (const [text, gate] of [
      ["cancelled SECRET", inFlight],
      ["unchecked SECRET", guarding],
    ]) {
      const run = await start(text, guarded)
      await gate.reached
      // The model is called while that write is still in flight.
      await expect.poll(async () => JSON.stringify(await weft.threadMessages("chat"))).toContain("cancelled")
      await run.cancel()
      gate.open()
    }
    const message = { parts: [{ type: "text", text: "failed SECRET" }] }
    await waitForEnd(start("failed early", { message, graph: graph({ a: agent({}, NO_RETRIES) }) }))
    const bound = agent({ conversation: ref("t", "history") }, NO_RETRIES)
    const history = [{ role: "user", content: "failed in a field" }]
    await waitForEnd(start({ history, token: "SECRET" }, { graph: graph({ a: bound }) }))
    await waitForEnd(start("next"))

    const withheld = "[A message was not passed on to the assistant.]"
    expect(listUserTexts(prompts.at(-1))).toEqual([
      withheld,
      withheld,
      "answered",
      "failed",
      "cancelled",
      withheld,
      "failed early",
      "failed in a field",
      "next",
    ])
    expect(getText(prompts.at(-1)[1])).toBe("Refused.")
    expect(JSON.stringify(prompts)).not.toContain("SECRET")
    // The user still sees what they wrote.
    expect((await listTexts()).filter((text) => /^\w+ SECRET$/.test(text))).toHaveLength(8)
  })

  it("sends a message's files to the agent, and only names those that a model has rejected", async () => {
    const prompts = []
    const model = ({ prompt }) => (prompts.push(prompt), prompts.length === 1 ? new Error("corrupt image") : "ok")
    const { weft, start } = await openThread(backend, { model })
    const message = { parts: [IMAGE, { type: "text", text: "Look." }], metadata: { source: "web" } }
    await waitForEnd(start("Look.", { message, graph: graph({ a: agent({}, NO_RETRIES) }) }))
    await waitForEnd(start("Look.", { message: { ...message, id: "m2" } }))
    await waitForEnd(start("And?"))
    const parts = prompts.at(-1).flatMap(({ role, content }) => (role === "user" ? content : []))
    expect(parts.map(({ text, filename }) => text ?? filename)).toEqual([
      "Look.\n[The attachment cat.png was not processed.]",
      "Look.",
      "cat.png",
      "And?",
    ])
    expect((await weft.listThreadMessages("chat"))[2]).toEqual({ ...message, id: "m2", role: "user" })
  })

  it("branches at the message that is edited, forked or restarted", async () => {
    const { weft, start, send, getReply, listTexts } = await openThread(backend)
    const runs = []
    for (const text of ["a", "b", "c"]) runs.push(await waitForEnd(start(text)))
    const [, , { id: secondId }] = await weft.listThreadMessages("chat")
    expect([await send("B", { replacesMessageId: secondId }), await send("d")]).toEqual(["a,B", "a,B,d"])
    expect(await getReply(runs[0].fork({ from: "t", output: "A" }))).toBe("A")
    expect([await listTexts(), (await weft.listThreads())[0].title]).toEqual([["A", "A"], "A"])
    // The third run is on a branch that was left twice.
    expect([await getReply(runs[2].restart()), await send("e")]).toEqual(["a,b,c", "a,b,c,e"])
    expect(await getRejection(start("x", { replacesMessageId: "none" }))).toMatchObject({ _tag: "NotFoundError" })
  })

  it("puts a resumed run in the position of the failed one, without changing what a waiting run has read", async () => {
    let isDown = true
    const prompts = []
    function model({ prompt }) {
      if (isDown) return new Error("down")
      prompts.push(prompt.slice(1).map(getText).join("|"))
      const text = getText(prompt.at(-1))
      return text === "pay" ? { toolCalls: [{ name: "pay" }] } : `re ${text}`
    }
    const pay = createRecordingTool(undefined, { needsApproval: true })
    const { weft, start, restart, listTexts } = await openThread(backend, { model, tools: { pay } })
    const failed = await waitForEnd(start("one", { graph: graph({ a: agent({}, NO_RETRIES) }) }))
    isDown = false
    const waiting = await start("pay", { graph: graph({ a: agent({ toolIds: ["pay"] }) }) })
    const [wait] = await waitForOpenWaits(weft, waiting)
    const resumed = await failed.resume()
    await restart()
    await weft.decide(wait.id, { approved: true })
    await waitForEnd(resumed)
    expect([prompts[1].startsWith(prompts[0]), prompts[2]]).toEqual([true, "one"])
    expect(await listTexts()).toEqual(["one", "re one", "pay", "re "])
  })

  it("lets agents share a thread, in one run and in several", async () => {
    const prompts = {}
    const model = ({ prompt }) => (
      (prompts[prompt[0].content] = prompt.slice(1).map(getText)),
      `by ${prompt[0].content}`
    )
    const { weft, start } = await openThread(backend, { model })
    const member = (systemPrompt) => agent({ systemPrompt, useThread: true })
    const review = node("passthrough", { value: literal("Review it.") })
    await waitForEnd(start("one", { graph: graph({ a: member("A"), review, b: member("B") }) }))
    expect(prompts.B).toEqual(["one", "by A", "Review it."])
    await waitForEnd(start("two", { graph: graph({ c: member("C"), d: member("D") }, "t>c>o t>d") }))
    const texts = (await weft.threadMessages("chat")).map(getText)
    expect([texts.slice(0, 5), texts.slice(5).toSorted()]).toEqual([
      ["one", "by A", "Review it.", "by B", "two"],
      ["by C", "by D"],
    ])
  })

  it("hands the conversation to another agent, which answers later messages until it returns it", async () => {
    const offeredTools = {}
    function model({ prompt, tools = [] }) {
      const name = prompt[0].content
      offeredTools[name] = tools.map((tool) => tool.name)
      const text = getText(prompt.at(-1))
      return text.startsWith("transfer") ? { toolCalls: [{ name: text }] } : `${name}: ${listUserTexts(prompt).length}`
    }
    const { weft, start, send, getReply, restart } = await openThread(backend, { model, tools: { refund: () => null } })
    const body = { modelId: "other", prompt: "Billing", inputKind: "conversation", toolIds: ["refund"] }
    await weft.agents.ensure({ slug: "billing", name: "Billing", body })
    const options = { graph: graph({ a: agent({ systemPrompt: "Triage", handoffs: [{ agentId: "billing" }] }) }) }
    const first = await waitForEnd(start("Hello", options))
    const transfer = await waitForEnd(start("transfer_to_billing", options))
    await restart()
    expect([(await transfer.result()).text, await send("More", options)]).toEqual(["Billing: 2", "Billing: 3"])
    expect(offeredTools).toEqual({ Triage: ["transfer_to_billing"], Billing: ["transfer_back", "refund"] })
    expect([await send("transfer_back", options), await send("Bye", options)]).toEqual(["Triage: 4", "Triage: 5"])
    // A handoff is no write that a repeat has to confirm, and it belongs to its branch.
    expect([await getReply(transfer.restart()), await send("More", options)]).toEqual(["Billing: 2", "Billing: 3"])
    expect([await getReply(first.restart()), await send("More", options)]).toEqual(["Triage: 1", "Triage: 2"])
  })

  it("lists, pages and deletes threads", async () => {
    const { weft, start, send, listTexts } = await openThread(backend)
    await send("Other", { threadId: "other", actorId: "ann" })
    const runs = []
    for (const text of ["a", "b", "c"]) runs.push(await waitForEnd(start(text, { actorId: "bob" })))
    await send("Trial", { threadId: "trial", simulate: true })
    const threads = await weft.listThreads()
    expect(threads).toMatchObject([
      { id: "chat", title: "a", actorId: "bob", lastRunId: runs[2].id },
      { id: "other", title: "Other", actorId: "ann" },
    ])
    expect(await weft.listThreads({ before: threads[0].lastRunId, limit: 1 })).toEqual([threads[1]])
    expect(await weft.listThreads({ actorId: "ann" })).toEqual([threads[1]])

    const lastPage = await weft.listThreadMessages("chat", { limit: 2 })
    expect(lastPage.map(getText)).toEqual(["b", "a,b", "c", "a,b,c"])
    const firstPage = await weft.listThreadMessages("chat", { before: lastPage[0].id })
    expect([firstPage.map(getText), await listTexts({ before: firstPage[0].id })]).toEqual([["a", "a"], []])

    await weft.deleteRuns({ runId: runs[1].id })
    expect([await send("d"), await listTexts({ limit: 3 })]).toEqual(["a,c,d", ["a", "a", "c", "a,b,c", "d", "a,c,d"]])
    expect(await weft.deleteThread("chat")).toBe(3)
    expect([await weft.listThreads(), await listTexts(), await send("new")]).toEqual([[threads[1]], [], "new"])
    await weft.prune({ olderThanMs: 0 })
    expect(await weft.listThreads()).toEqual([])
  })
}
