import { expect, it } from "vitest"
import { agent, each, graph, node, ref } from "../support/graphs.ts"
import { createGate } from "../support/host.ts"
import { callWorkflow, publish } from "./children.ts"
import { getRejection, waitForOpenWaits, waitUntil } from "./wait.ts"

const pricedModels = {
  listModels: () => [{ id: "model", label: "Model", promptPricePerMTok: 1000, completionPricePerMTok: 2000 }],
}

export function testBudgets(backend) {
  it("keeps 50 parallel agents under one token cap, with a crash in the middle", async () => {
    const maxTokens = 12_000
    const stuck = createGate()
    let [billed, calls] = [0, 0]
    // The provider bills every request that it receives, whether or not the response arrives.
    function model({ maxOutputTokens }) {
      const usage = { inputTokens: 200, outputTokens: maxOutputTokens }
      billed += usage.inputTokens + usage.outputTokens
      return ++calls === 10 ? stuck.pass() : { text: "ok", usage }
    }
    const { weft, restart } = await backend.open({ model })
    const loop = each(ref("t"), { a: agent() }, { concurrency: 50, allowFailedItems: true })
    const run = await weft.start({
      graph: graph({ loop }),
      triggerInput: Array(50).fill("Hi"),
      budget: { maxTokens, maxOutputTokens: 200 },
    })
    await stuck.reached
    // A crash before any turn is stored would leave the whole budget reserved, and no item an answer.
    await waitUntil(async () => expect((await weft.listRuns())[0].totalTokens).toBeGreaterThan(0))
    await restart()
    const results = await run.result()
    expect(billed).toBeLessThanOrEqual(maxTokens)
    expect(results.filter(({ text }) => text === "ok").length).toBeGreaterThan(0)
    expect(
      results.filter(({ __iterationError }) => __iterationError?.includes("budget")).length,
    ).toBeGreaterThanOrEqual(20)
  })

  it("makes calls wait for one another's reservations rather than fail while budget remains", async () => {
    const { weft } = await backend.open()
    const loop = each(ref("t"), { a: agent() }, { concurrency: 8 })
    const run = await weft.start({
      graph: graph({ loop }),
      triggerInput: Array(8).fill("Hi"),
      budget: { maxTokens: 10_000 },
    })
    expect(await run.result()).toEqual(Array(8).fill({ text: "Hello" }))
  })

  it("counts a child's cost against its parent's cap", async () => {
    let calls = 0
    const model = () => (calls++, { text: "ok", usage: { inputTokens: 300, outputTokens: 100 } })
    const { weft } = await backend.open({ model, ...pricedModels })
    await publish(weft, "writer", graph({ a: agent() }))
    const run = await weft.start({
      graph: graph({ one: callWorkflow("writer"), two: callWorkflow("writer"), three: agent() }),
      budget: { maxCostUsd: 1.2, maxOutputTokens: 100 },
    })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "BudgetExceededError", nodeId: "three" })
    expect(calls).toBe(2)
  })

  it("makes no call that leaves a reply fewer tokens than a provider accepts", async () => {
    const listModels = () => [{ id: "model", label: "", promptPricePerMTok: 0, completionPricePerMTok: 1e6 }]
    const { weft } = await backend.open({ listModels })
    const start = (maxCostUsd) => weft.start({ graph: graph({ a: agent() }), budget: { maxCostUsd } })
    expect(await getRejection((await start(15)).result())).toMatchObject({ _tag: "BudgetExceededError" })
    expect(await (await start(16)).result()).toEqual({ text: "Hello" })
  })

  it("fails closed when a capped model has no price", async () => {
    const { weft } = await backend.open({ model: () => expect.unreachable() })
    const run = await weft.start({ graph: graph({ a: agent() }), budget: { maxCostUsd: 100 } })
    expect(await getRejection(run.result())).toMatchObject({
      _tag: "BudgetExceededError",
      message: expect.stringContaining("no price"),
    })
  })

  /** A call reserves $4.096 for its reply, and spends $1. */
  const dollarModel = (onCall = async () => {}) => ({
    listModels: () => [{ id: "model", label: "", promptPricePerMTok: 0, completionPricePerMTok: 1000 }],
    async model({ maxOutputTokens = Infinity }) {
      await onCall()
      const outputTokens = Math.min(maxOutputTokens, 1000)
      return {
        text: "ok",
        usage: { inputTokens: 10, outputTokens },
        ...(outputTokens < 1000 && { finishReason: "length" }),
      }
    },
  })
  const getMonthlyCost = async (weft) => (await weft.getLimits()).costUsdThisMonth

  it("stops concurrent runs and their children at the workspace's cap, which deleting runs does not reset", async () => {
    let callCount = 0
    const { weft } = await backend.open(dollarModel(() => callCount++))
    await weft.setLimits({ maxCostUsdPerMonth: 5.001 })
    await publish(weft, "writer", graph({ a: agent() }))
    const graphs = [graph({ a: agent() }), graph({ c: callWorkflow("writer") })]
    const runs = await Promise.all([0, 1, 0, 1, 0, 1, 0].map((index) => weft.start({ graph: graphs[index] })))
    const results = await Promise.allSettled(runs.map((run) => run.result()))
    const month = new Date().toISOString().slice(0, 7)
    const error = { _tag: "BudgetExceededError", month, message: expect.stringContaining("$5.0000 of $5.001") }
    expect(results.flatMap(({ reason }) => reason ?? [])).toMatchObject([error, error])
    expect(callCount).toBe(5)
    expect(await weft.prune({ olderThanMs: 0 })).toBeGreaterThan(0)
    expect(await getMonthlyCost(weft)).toBeCloseTo(5, 9)
  })

  it("resumes a run that the workspace's cap truncated, once the cap is raised", async () => {
    const { weft } = await backend.open(dollarModel())
    await weft.setLimits({ maxCostUsdPerMonth: 1.5005 })
    const run = await weft.start({ graph: graph({ one: agent(), two: agent() }) })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "BudgetExceededError", nodeId: "two" })
    await weft.setLimits({ maxCostUsdPerMonth: 100 })
    expect(await (await run.resume()).result()).toEqual({ text: "ok" })
    expect(await getMonthlyCost(weft)).toBeCloseTo(2.5, 9)
  })

  it("charges a call to both its run's budget and the workspace's cap", async () => {
    const { weft } = await backend.open(dollarModel())
    await weft.setLimits({ maxCostUsdPerMonth: 3.001 })
    const start = () =>
      weft.start({ graph: graph({ a: agent(), b: agent(), c: agent() }), budget: { maxCostUsd: 2.001 } })
    const [first, second] = [await getRejection((await start()).result()), await getRejection((await start()).result())]
    expect([first.nodeId, first.month, second.nodeId, second.month]).toEqual(["c", undefined, "b", expect.any(String)])
    expect(await getMonthlyCost(weft)).toBeCloseTo(3, 9)
  })

  it("applies a new cap to the later calls of runs in flight, and counts no earlier call", async () => {
    const gate = createGate()
    const { weft } = await backend.open(dollarModel(gate.pass))
    const waiting = await weft.start({ graph: graph({ ask: node("approval", { title: "Go?" }), b: agent() }) })
    const [wait] = await waitForOpenWaits(weft, waiting)
    const executing = await weft.start({ graph: graph({ a: agent(), b: agent() }) })
    await gate.reached
    await weft.setLimits({ maxCostUsdPerMonth: 0 })
    gate.open()
    await weft.decide(wait.id, { approved: true })
    for (const run of [executing, waiting])
      expect(await getRejection(run.result())).toMatchObject({ _tag: "BudgetExceededError", nodeId: "b" })
    expect(await getMonthlyCost(weft)).toBe(0)
  })

  it("keeps a crashed call charged to the workspace at its reservation, and does not wait for it", async () => {
    const stuck = createGate()
    let callCount = 0
    const { weft, restart } = await backend.open(dollarModel(() => ++callCount === 1 && stuck.pass()))
    await weft.setLimits({ maxCostUsdPerMonth: 6 })
    const run = await weft.start({ graph: graph({ a: agent() }) })
    await stuck.reached
    await restart()
    expect(await run.result()).toEqual({ text: "ok" })
    expect(await getMonthlyCost(weft)).toBeCloseTo(5.096, 9)
  })

  it("rejects a model without a price only while the workspace has a cap", async () => {
    const { weft } = await backend.open()
    await weft.setLimits({ maxCostUsdPerMonth: 100 })
    const run = await weft.start({ graph: graph({ a: agent() }) })
    expect((await getRejection(run.result())).message).toContain(
      'The workspace has maxCostUsdPerMonth, and listModels returns no price for "model".',
    )
    await weft.setLimits({ maxCostUsdPerMonth: null })
    expect(await (await run.resume()).result()).toEqual({ text: "Hello" })
  })
}
