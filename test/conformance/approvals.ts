import { expect, it } from "vitest"
import { agent, graph, literal, node, output, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, createGate, IDEMPOTENT } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { waitUntil, getRejection, findStep, waitForStatus, waitForOpenWaits } from "./wait.ts"

const buildApprovalGraph = (config = {}) =>
  graph(
    {
      ask: node("approval", { title: "Refund?", ...config }),
      no: node("passthrough", { value: literal("denied") }),
      o2: output(),
    },
    "t>ask?yes>o ask?no>no>o2",
  )

const listToolResults = (messages) => messages.filter(({ role }) => role === "tool").flatMap(({ content }) => content)
const buildAgentGraph = (...toolIds) => graph({ a: agent({ toolIds }) })

export function testApprovals(backend) {
  it("waits through a restart, takes one decision, and stores who made it", async () => {
    const { weft, restart } = await backend.open()
    const run = await weft.start({
      graph: buildApprovalGraph({ summary: ref("t", "amount") }),
      triggerInput: { amount: 12 },
    })
    const [wait] = await waitForOpenWaits(weft, run)
    expect(wait).toMatchObject({ kind: "approval", runId: run.id, title: "Refund?", summary: 12 })
    await waitForStatus(run, "waiting")
    await restart()
    const outcomes = await Promise.allSettled(
      ["first", "second"].map((decidedBy) => weft.decide(wait.id, { approved: true, decidedBy })),
    )
    expect(outcomes.map(({ reason }) => reason?._tag ?? "taken")).toEqual(
      expect.arrayContaining(["WaitDecidedError", "taken"]),
    )
    expect(await run.result()).toEqual({ amount: 12 })
    const decidedBy = outcomes[0].status === "fulfilled" ? "first" : "second"
    expect((await findStep(run, "ask")).meta).toMatchObject({ approved: true, decidedBy })
    expect(await weft.listWaits({ runId: run.id, status: "all" })).toMatchObject([
      { status: "answered", answer: { decidedBy } },
    ])
  })

  it("takes an expired approval as a denial, and rejects a decision that is late, unknown or malformed", async () => {
    const { weft } = await backend.open()
    const run = await weft.start({ graph: buildApprovalGraph({ timeoutMs: 50 }) })
    expect(await run.result()).toBe("denied")
    const [wait] = await weft.listWaits({ runId: run.id, status: "all" })
    expect(await getRejection(weft.decide(wait.id, { approved: true }))).toMatchObject({ _tag: "WaitExpiredError" })
    expect(await getRejection(weft.decide("nothing", { approved: true }))).toMatchObject({ _tag: "WaitNotFoundError" })
    expect(await getRejection(weft.decide(wait.id, { approved: "false" }))).toMatchObject({
      _tag: "InvalidRequestError",
    })
  })

  it("gates a tool node on its arguments, and shows only what the tool lets it", async () => {
    const pay = createRecordingTool(undefined, {
      needsApproval: ({ amount }) => amount > 100,
      summarize: ({ amount }) => ({ amount }),
    })
    const { weft } = await backend.open({ tools: { pay } })
    const start = (amount) => weft.start({ graph: graph({ p: tool("pay", { amount, card: "4242" }) }) })
    await (await start(5)).result()
    const [approved, denied] = [await start(500), await start(900)]
    const [[yes], [no]] = [await waitForOpenWaits(weft, approved), await waitForOpenWaits(weft, denied)]
    expect(yes.summary).toEqual({ amount: 500 })
    await weft.decide(yes.id, { approved: true })
    await weft.decide(no.id, { approved: false, note: "Too much" })
    await approved.result()
    expect(await getRejection(denied.result())).toMatchObject({
      _tag: "ToolDeniedError",
      message: expect.stringContaining("Too much"),
    })
    expect(pay.calls.map(({ args }) => args.amount)).toEqual([5, 500])
  })

  it("does not ask again after a crash in an approved call", async () => {
    const inside = createGate()
    const save = createRecordingTool(() => (save.calls.length === 1 ? inside.pass() : "saved"), {
      ...IDEMPOTENT,
      needsApproval: true,
    })
    const { weft, restart } = await backend.open({ tools: { save } })
    const run = await weft.start({ graph: graph({ s: tool("save") }) })
    await weft.decide((await waitForOpenWaits(weft, run))[0].id, { approved: true })
    await inside.reached
    await restart()
    expect(await run.result()).toBe("saved")
    expect(await weft.listWaits({ runId: run.id, status: "all" })).toHaveLength(1)
  })

  it("runs a turn's free call once, however long its gated one waits", async () => {
    const [free, gated] = [createRecordingTool(), createRecordingTool(undefined, { needsApproval: true })]
    const { weft, restart } = await backend.open({
      tools: { free, gated },
      model: [{ toolCalls: [{ name: "gated" }, { name: "free" }] }, "done"],
    })
    const run = await weft.start({ graph: buildAgentGraph("free", "gated") })
    const [wait] = await waitForOpenWaits(weft, run)
    await waitForStatus(run, "waiting")
    expect([free.calls.length, gated.calls.length]).toEqual([1, 0])
    await restart()
    await weft.decide(wait.id, { approved: true })
    await run.result()
    expect([free.calls.length, gated.calls.length]).toEqual([1, 1])
  })

  it("takes a decision for each of three calls, and sends the model one result for each", async () => {
    const pay = createRecordingTool(undefined, { needsApproval: true })
    const prompts = []
    const model = ({ turn, prompt }) => (
      prompts.push(prompt),
      turn ? "done" : { toolCalls: [1, 2, 3].map((n) => ({ name: "pay", input: { n } })) }
    )
    const { weft } = await backend.open({ tools: { pay }, model })
    const run = await weft.start({ graph: buildAgentGraph("pay") })
    const waits = (await waitForOpenWaits(weft, run, 3)).toSorted((a, b) => b.summary.n - a.summary.n)
    for (const { id, summary } of waits) await weft.decide(id, { approved: summary.n !== 2, note: "Not this one" })
    await run.result()
    expect(pay.calls.map(({ args }) => args.n).toSorted((a, b) => a - b)).toEqual([1, 3])
    expect(listToolResults(prompts.at(-1)).map(({ toolCallId, output }) => [toolCallId, output])).toEqual([
      ["call_0_0", { type: "json", value: { n: 1 } }],
      ["call_0_1", { type: "execution-denied", reason: "The call was denied: Not this one" }],
      ["call_0_2", { type: "json", value: { n: 3 } }],
    ])
  })

  it("leaves one result for each call in the history when one expires and one is cancelled", async () => {
    const tools = {
      brief: createRecordingTool(undefined, { needsApproval: true, approvalTimeoutMs: 50 }),
      pay: createRecordingTool(undefined, { needsApproval: true }),
    }
    const { weft } = await backend.open({
      tools,
      model: [{ toolCalls: [{ name: "brief" }] }, { toolCalls: [{ name: "pay" }] }],
    })
    const run = await weft.start({ graph: buildAgentGraph("brief", "pay") })
    await waitUntil(async () => expect(await weft.listWaits({ runId: run.id })).toMatchObject([{ toolId: "pay" }]))
    await run.cancel()
    expect(listToolResults(await run.messages()).map(({ toolName, output }) => [toolName, output.type])).toEqual([
      ["brief", "execution-denied"],
      ["pay", "error-text"],
    ])
  })

  it("executes a thread's runs in order, each with the history of the earlier ones", async () => {
    const prompts = []
    const model = ({ turn, prompt }) => (
      prompts.push(prompt),
      [{ toolCalls: [{ name: "pay" }] }, "Paid.", "You are welcome.", "Hi."][turn]
    )
    const { weft } = await backend.open({
      tools: { pay: createRecordingTool(undefined, { needsApproval: true }) },
      model,
    })
    const sendMessage = (triggerInput) =>
      weft.start({ graph: buildAgentGraph("pay"), triggerInput, threadId: "chat-1" })
    const first = await sendMessage("Pay it.")
    const [wait] = await waitForOpenWaits(weft, first)
    const second = await sendMessage("Thanks!")
    await collectEvents(await weft.start({ graph: graph({ e: tool("echo") }) }))
    expect([(await second.status()).status, prompts.length]).toEqual(["queued", 1])
    await weft.decide(wait.id, { approved: true })
    expect(await second.result()).toEqual({ text: "You are welcome." })
    const formatMessage = ({ role, content }) => `${role}: ${content[0].text ?? content[0].type ?? content}`
    expect(prompts.at(-1).slice(1).map(formatMessage)).toEqual([
      "user: Pay it.",
      "assistant: tool-call",
      "tool: tool-result",
      "assistant: Paid.",
      "user: Thanks!",
    ])
    expect(await weft.threadMessages("chat-1")).toHaveLength(6)
  })
}
