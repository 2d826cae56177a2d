import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import { defaultSettingsMiddleware, wrapLanguageModel } from "ai"
import { describe, expect, it } from "vitest"
import { createEngine } from "weft-sdk/engine"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { callWorkflow, publish } from "../../../test/conformance/children.ts"
import { getRejection, findStep, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { agent, each, graph, ref } from "../../../test/support/graphs.ts"
import { createGate, createTestConfig } from "../../../test/support/host.ts"
import { startMcpShop } from "../../../test/support/providers/mcp-shop.ts"
import { buildAnthropicMessage, DISCONNECT, startRawServer } from "../../../test/support/providers/raw-server.ts"
import { sqliteBackend } from "../../../test/support/sqlite.ts"

const shopGraph = graph({ a: agent({ toolIds: ["shop"] }, { execution: { retries: { delayMs: 0 } } }) })

/** `outcomes` replace the provider's responses, one for each refund. */
async function openShop({ requireApproval, settings, outcomes = [] } = {}) {
  const refunds = []
  const shop = await startMcpShop(() => (refunds.push("A1"), outcomes.shift()?.()), { requireApproval })
  const spec = { getModel: () => shop.model, tools: { shop: { ...shop.tool, ...settings } } }
  return { ...shop, ...(await sqliteBackend.open(spec)), refunds, spec }
}

describe("a tool that the provider executes", () => {
  it("appears in the trace and in the events, and needs confirmation to be repeated", async () => {
    const { weft, refunds } = await openShop()
    const run = await weft.start({ graph: shopGraph })
    const events = await collectEvents(run)
    const made = { toolCallId: "mcp_1", toolName: "mcp.refund", providerExecuted: true }
    const [input, output] = [{ orderId: "A1" }, { output: "refunded" }]
    expect((await findStep(run, "a")).meta.steps[0].toolCalls).toMatchObject([{ ...made, input, output }])
    expect(events.filter(({ type }) => type.startsWith("tool-"))).toMatchObject([
      { type: "tool-call", ...made, input },
      { type: "tool-result", ...made, output },
    ])
    expect((await getRejection(run.restart())).writes).toEqual([{ runId: run.id, path: "a/turn:0", toolId: "shop" }])
    expect(refunds).toHaveLength(1)
  })

  it("is rejected at the start, by name, if it has needsApproval", async () => {
    const { weft, requests, spec } = await openShop({ settings: { needsApproval: true } })
    const expected = { _tag: "GraphInvalidError", message: expect.stringContaining('"shop" has needsApproval') }
    expect(await getRejection(weft.start({ graph: shopGraph }))).toMatchObject(expected)
    expect(await getRejection(createEngine(createTestConfig(spec)).run({ graph: shopGraph }))).toMatchObject(expected)
    expect(requests).toEqual([])
  })

  it("is simulated like any tool, and is hosted under liveReads only if it reads", async () => {
    const write = await openShop()
    const trial = await write.weft.start({ graph: shopGraph, simulate: true, liveReads: true })
    expect([await trial.result(), write.refunds]).toEqual([{ text: 'Result: {"simulated":true}' }, []])

    const read = await openShop({ settings: { sideEffect: "read" } })
    const start = (options) => read.weft.start({ graph: shopGraph, simulate: true, ...options })
    expect(await (await start({ fixtures: { shop: 7 } })).result()).toEqual({ text: "Result: 7" })
    expect([await (await start({ liveReads: true })).result(), read.refunds]).toEqual([{ text: "Refunded." }, ["A1"]])
  })

  it.each([
    [true, "Refunded.", ["A1"]],
    [false, "Not refunded.", []],
  ])("opens a wait for the provider's approval request, and sends approved=%s", async (approved, text, expected) => {
    const { weft, restart, refunds } = await openShop({ requireApproval: "always" })
    const run = await weft.start({ graph: shopGraph })
    const [wait] = await waitForOpenWaits(weft, run)
    expect(wait).toMatchObject({ kind: "approval", title: "mcp.refund", toolId: "shop", summary: { orderId: "A1" } })
    await restart()
    expect(refunds).toEqual([])
    await weft.decide(wait.id, { approved })
    expect([await run.result(), refunds]).toEqual([{ text }, expected])
  })

  it("retries a turn that the provider rejected, but not one whose response was lost", async () => {
    const { weft, refunds } = await openShop({ outcomes: [() => (refunds.pop(), 429), () => DISCONNECT] })
    const run = await weft.start({ graph: shopGraph })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ModelError" })
    await collectEvents(run)
    const { waitIds } = await getRejection(run.resume())
    await weft.reconcile(waitIds[0], { outcome: "succeeded", output: "refunded" })
    expect([await (await run.resume()).result(), refunds]).toEqual([{ text: "Refunded earlier." }, ["A1"]])
  })

  it.each([
    ["succeeded", "Refunded earlier.", 1],
    ["retry", "Refunded.", 2],
  ])("waits for reconciliation after a crash during the turn: %s", async (outcome, text, refundCount) => {
    const inFlight = createGate()
    const { weft, restart, refunds } = await openShop({ outcomes: [inFlight.pass] })
    const run = await weft.start({ graph: shopGraph })
    await inFlight.reached
    await restart()
    const [wait] = await waitForOpenWaits(weft, run)
    expect(wait).toMatchObject({ kind: "reconciliation", toolId: "shop", path: "a/turn:0" })
    await weft.reconcile(wait.id, { outcome })
    expect([await run.result(), refunds.length]).toEqual([{ text }, refundCount])
  })

  it("does not send a spent approval again in the thread's next run", async () => {
    const { weft, refunds } = await openShop({ requireApproval: "always", outcomes: [() => DISCONNECT] })
    const first = await weft.start({ graph: shopGraph, threadId: "chat" })
    await weft.decide((await waitForOpenWaits(weft, first))[0].id, { approved: true })
    await collectEvents(first)
    await weft.reconcile((await waitForOpenWaits(weft, first))[0].id, { outcome: "failed" })
    const second = await weft.start({ graph: shopGraph, threadId: "chat" })
    expect([(await waitForOpenWaits(weft, second))[0].kind, refunds]).toEqual(["approval", ["A1"]])
  })
})

describe("a reply", () => {
  it("that the provider paused is joined from all its turns", async () => {
    const search = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "q" } }
    const replies = [
      buildAnthropicMessage([{ type: "text", text: "Part one. " }, search], { stop_reason: "pause_turn" }),
      DISCONNECT,
      buildAnthropicMessage([
        { type: "web_search_tool_result", tool_use_id: search.id, content: [] },
        { type: "text", text: "Part two." },
      ]),
    ]
    const anthropic = createAnthropic({ ...(await startRawServer(() => replies.shift())), apiKey: "test" })
    const shop = { kind: "ai-tool", build: () => anthropic.tools.webSearch_20250305() }
    const { weft } = await sqliteBackend.open({ getModel: () => anthropic("claude-sonnet-4-5"), tools: { shop } })
    const run = await weft.start({ graph: shopGraph })
    expect(await run.result()).toEqual({ text: "Part one. Part two." })
    expect((await collectEvents(run)).filter(({ type }) => type.startsWith("tool-"))).toMatchObject([
      { type: "tool-call", turn: 0, input: { query: "q" } },
      { type: "tool-result", turn: 1, output: [] },
    ])
  })

  it.each([
    ["abort", { _tag: "AgentError", code: "no-answer" }],
    [null, { _tag: "AgentError", code: "no-answer" }],
    ["eos", { text: "The text" }],
  ])("that ends with the reason %s returns %j", async (reason, expected) => {
    const choice = { index: 0, message: { role: "assistant", content: "The text" }, finish_reason: reason }
    const { baseURL } = await startRawServer(() => ({ id: "1", choices: [choice] }))
    const { weft } = await sqliteBackend.open({ getModel: () => createOpenAI({ baseURL, apiKey: "test" }).chat("m") })
    const run = await weft.start({ graph: graph({ a: agent() }) })
    expect(await run.result().catch((error) => error)).toMatchObject(expected)
  })
})

describe("a model that thinks beyond maxOutputTokens", () => {
  async function openThinker() {
    const { baseURL } = await startRawServer(({ max_tokens }) =>
      buildAnthropicMessage([{ type: "text", text: "Done." }], {
        usage: { input_tokens: 20, output_tokens: max_tokens },
      }),
    )
    const providerOptions = { anthropic: { thinking: { type: "enabled", budgetTokens: 16_000 } } }
    const model = wrapLanguageModel({
      model: createAnthropic({ baseURL, apiKey: "test" })("claude-sonnet-4-5"),
      middleware: defaultSettingsMiddleware({ settings: { providerOptions } }),
    })
    const { weft } = await sqliteBackend.open({ getModel: () => model })
    await publish(weft, "thinker", graph({ a: agent() }))
    return weft
  }
  const tolerant = { execution: { continueOnError: true } }

  it.each([
    ["an agent", { a: agent() }],
    ["an agent with continueOnError", { a: agent({}, tolerant) }],
    ["a child with continueOnError", { c: callWorkflow("thinker", tolerant) }],
    ["an item with allowFailedItems", { l: each(ref("t"), { a: agent() }, { allowFailedItems: true }) }],
  ])("fails a run that %s takes over budget.maxTokens", async (_name, nodes) => {
    const weft = await openThinker()
    const run = await weft.start({ graph: graph(nodes), triggerInput: ["Hi"], budget: { maxTokens: 5000 } })
    expect(await getRejection(run.result())).toMatchObject({
      _tag: "BudgetExceededError",
      message: expect.stringContaining("20116 tokens are used of budget.maxTokens=5000"),
    })
    await collectEvents(run)
    expect((await run.status()).status).toBe("failed")
  })

  it("completes while the total stays within the cap, and fails the second of two parallel calls", async () => {
    const weft = await openThinker()
    const start = (triggerInput) =>
      weft.start({ graph: graph({ l: each(ref("t"), { a: agent() }) }), triggerInput, budget: { maxTokens: 30_000 } })
    expect(await (await start(["Hi"])).result()).toEqual([{ text: "Done." }])
    expect(await getRejection((await start(["Hi", "Hi"])).result())).toMatchObject({ _tag: "BudgetExceededError" })
  })
})
