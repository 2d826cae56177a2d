import { expect, it } from "vitest"
import { each, graph, node, output, ref, tool } from "../support/graphs.ts"
import { createGate, createRecordingTool } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { getRejection, findStep, waitForStatus, waitForOpenWaits, waitUntil } from "./wait.ts"

/** A host whose `charge` tool fails for even numbers until `recover` is called. */
async function openHost(backend) {
  let isDown = true
  const charge = createRecordingTool(({ n }) =>
    isDown && n % 2 === 0 ? Promise.reject(new Error(`declined ${n}`)) : n * 10,
  )
  const email = createRecordingTool(({ totals }) => totals)
  const notices = []
  const notify = (_, { error, failedItems }) => void notices.push({ error, failedItems })
  const { weft, restart } = await backend.open({ tools: { charge, email }, onRunComplete: notify, onRunFailed: notify })
  const listCharges = () => charge.calls.map(({ args }) => args.n).toSorted((a, b) => a - b)
  return { weft, restart, email, notices, listCharges, recover: () => (isDown = false) }
}

const charge = tool("charge", { n: ref("item") })
const email = tool("email", { totals: ref("loop") })
const buildLoop = (config) => each(ref("t"), { charge }, { concurrency: 1, ...config })
const call = node("workflow", { workflowId: "inner" })
const approvalNode = node("approval", { title: "Go?" })
/** The item's Output is reached first, and `charge` runs after it. */
const loopWithLateCall = each(ref("t"), { o: output(), charge }, {}, "item>o item>charge")

export function testItems(backend) {
  it.each([
    ["an approval node", { ask: approvalNode, pay: tool("pay", { n: ref("item") }) }, {}],
    ["a tool's approval", { pay: tool("pay", { n: ref("item") }) }, { needsApproval: true }],
  ])("opens %s of every item, and executes 2 approved items at once", async (_, nodes, settings) => {
    let [activeCount, maxActiveCount] = [0, 0]
    const gate = createGate()
    const pay = createRecordingTool(async ({ n }) => {
      maxActiveCount = Math.max(maxActiveCount, ++activeCount)
      await gate.pass()
      activeCount--
      return n
    }, settings)
    const { weft, restart } = await backend.open({ tools: { pay } })
    const items = [0, 1, 2, 3, 4, 5, 6]
    const run = await weft.start({
      graph: graph({ loop: each(ref("t"), nodes, { concurrency: 2 }) }),
      triggerInput: items,
    })
    const waits = await waitForOpenWaits(weft, run, 7)
    await waitForStatus(run, "waiting")
    await restart()
    for (const { id } of waits.toReversed()) await weft.decide(id, { approved: true })
    await waitUntil(async () =>
      expect(
        (await Array.fromAsync(run.events({ follow: false }))).filter(({ type }) => type === "wait-end"),
      ).toHaveLength(7),
    )
    await waitUntil(() => expect(pay.calls).toHaveLength(2))
    gate.open()
    expect(await run.result()).toEqual(items)
    expect([pay.calls.length, maxActiveCount]).toEqual([7, 2])
  })

  it("reports a cancelled run once, and not its child", async () => {
    const notices = []
    const { weft } = await backend.open({ onRunCancelled: (_, notice) => void notices.push(notice) })
    await weft.workflows.create({ name: "inner", body: graph({ ask: approvalNode }) })
    const run = await weft.start({ graph: graph({ call }) })
    await waitForOpenWaits(weft, run)
    await run.cancel()
    await run.cancel()
    const reason = "The run was cancelled."
    await waitUntil(() =>
      expect(notices).toEqual([{ key: `${run.id}:cancelled`, workflowRunId: run.id, reason, failedItems: 0 }]),
    )
  })

  it.each(["retryFailedItems", "resume"])(
    "finishes the other items and fails, and %s repeats only the failed ones",
    async (repair) => {
      const { weft, notices, listCharges, recover, ...tools } = await openHost(backend)
      const run = await weft.start({ graph: graph({ loop: buildLoop(), email }), triggerInput: [1, 2, 3, 4, 5] })
      const message = 'Node "charge" at loop/1/charge failed: declined 2 (2 of 5 items of "loop" failed)'
      expect(await getRejection(run.result())).toMatchObject({ _tag: "ToolError", message })
      expect(await run.status()).toMatchObject({ status: "failed", failedItems: 2 })
      expect([listCharges(), tools.email.calls]).toEqual([[1, 2, 3, 4, 5], []])
      await waitUntil(() => expect(notices).toEqual([{ error: message, failedItems: 2 }]))

      recover()
      const repaired = await run[repair]()
      expect(await repaired.result()).toEqual([10, 20, 30, 40, 50])
      await collectEvents(repaired)
      expect(await repaired.status()).toMatchObject({ status: "completed", error: null, failedItems: 0 })
      expect([listCharges(), tools.email.calls.length]).toEqual([[1, 2, 2, 3, 4, 4, 5], 1])
    },
  )

  it.each([
    ["its own", graph({ loop: buildLoop({ allowFailedItems: true }), ask: approvalNode })],
    ["a child run's", graph({ call, ask: approvalNode })],
  ])("with allowFailedItems, reports %s failed items in status() and the callback", async (_, json) => {
    const { weft, restart, notices } = await openHost(backend)
    await weft.workflows.create({ name: "inner", body: graph({ loop: buildLoop({ allowFailedItems: true }) }) })
    const run = await weft.start({ graph: json, triggerInput: [1, 2] })
    const [wait] = await waitForOpenWaits(weft, run)
    expect(await run.status()).toMatchObject({ failedItems: 1 })
    await restart()
    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toEqual([10, { __iterationError: "declined 2" }])
    await collectEvents(run)
    expect(await run.status()).toMatchObject({ status: "completed", error: null, failedItems: 1 })
    await waitUntil(() => expect(notices).toEqual([{ error: undefined, failedItems: 1 }]))
  })

  it("retries the items that failed a child run", async () => {
    const { weft, listCharges, recover } = await openHost(backend)
    await weft.workflows.create({ name: "inner", body: graph({ loop: buildLoop() }) })
    const run = await weft.start({ graph: graph({ call }), triggerInput: [1, 2] })
    await waitForStatus(run, "failed")
    expect(await run.status()).toMatchObject({ failedItems: 1 })
    recover()
    expect(await (await run.retryFailedItems()).result()).toEqual([10, 20])
    expect(listCharges()).toEqual([1, 2, 2])
  })

  it.each([
    ["an item's Output", graph({ loop: loopWithLateCall, email })],
    ["a child run's result", graph({ loop: call, email })],
  ])("completes with the error of a failure after %s, and a resume repeats only that call", async (_, json) => {
    const { weft, listCharges, recover, ...tools } = await openHost(backend)
    await weft.workflows.create({ name: "inner", body: graph({ loop: loopWithLateCall }) })
    const run = await weft.start({ graph: json, triggerInput: [1, 2] })
    expect(await run.result()).toEqual([1, 2])
    await collectEvents(run)
    const error = 'Node "charge" at loop/1/charge failed: declined 2'
    await waitUntil(async () =>
      expect(await run.status()).toMatchObject({ status: "completed", error, failedItems: 0 }),
    )

    recover()
    const resumed = await run.resume()
    await collectEvents(resumed)
    await waitUntil(async () => expect(await weft.listRuns({ unfinished: true })).toEqual([]))
    expect(await resumed.status()).toMatchObject({ status: "completed", output: [1, 2], error: null })
    expect([listCharges(), tools.email.calls.length]).toEqual([[1, 2, 2], 1])
  })

  it("reports a grandchild's failure that follows the end of the root run", async () => {
    const { weft } = await openHost(backend)
    const late = graph({ o: output(), ask: approvalNode }, "t>o t>ask")
    await weft.workflows.create({ name: "innermost", body: late })
    await weft.workflows.create({ name: "inner", body: graph({ call: node("workflow", { workflowId: "innermost" }) }) })
    const run = await weft.start({ graph: graph({ call }), triggerInput: 1 })
    await collectEvents(run)
    const [wait] = await waitForOpenWaits(weft, run)
    await weft.decide(wait.id, { approved: false })
    const error = 'Node "ask" failed: "Go?" was not approved. Denied.'
    await waitUntil(async () => expect(await run.status()).toMatchObject({ status: "completed", output: 1, error }))
  })

  it("asks again when a denied run is resumed, and only for the denied item", async () => {
    const { weft, listCharges } = await openHost(backend)
    const run = await weft.start({
      graph: graph({ loop: each(ref("t"), { ask: approvalNode, charge }) }),
      triggerInput: [1, 3],
    })
    const waits = await waitForOpenWaits(weft, run, 2)
    for (const { id, path } of waits) await weft.decide(id, { approved: path.startsWith("loop/0") })
    expect((await getRejection(run.result()))._tag).toBe("ToolDeniedError")
    expect(await findStep(run, "loop/1/ask")).toMatchObject({ status: "failed", branchResult: { result: "no" } })
    expect(listCharges()).toEqual([1])

    const resumed = await run.resume()
    const [wait] = await waitForOpenWaits(weft, resumed)
    await weft.decide(wait.id, { approved: true })
    expect(await resumed.result()).toEqual([10, 30])
    expect(listCharges()).toEqual([1, 3])
  })

  it("does not get past a denial in a fork with an edited output", async () => {
    const { weft, listCharges } = await openHost(backend)
    const nodes = { n: node("transform", { expression: "1" }), ask: approvalNode, pay: tool("charge", { n: ref("n") }) }
    const deny = async (run) => {
      const [wait] = await waitForOpenWaits(weft, run)
      await weft.decide(wait.id, { approved: false })
      expect((await getRejection(run.result()))._tag).toBe("ToolDeniedError")
      await collectEvents(run)
    }
    const run = await weft.start({ graph: graph(nodes) })
    await deny(run)
    expect((await getRejection(run.fork({ from: "ask", output: true })))._tag).toBe("InvalidRequestError")
    await deny(await run.fork({ from: "n", output: 3 }))
    await deny(await run.fork({ from: "pay" }))
    expect(listCharges()).toEqual([])
  })

  it.each([[[]], [[1]], [[1, 3]]])("iterates over the matches %j of a JSONata filter", async (matches) => {
    const { weft } = await openHost(backend)
    const filter = node("transform", { expression: "invoices[overdue].n" })
    const invoices = [{ n: 7, overdue: false }, ...matches.map((n) => ({ n, overdue: true }))]
    const run = await weft.start({
      graph: graph({ filter, loop: each(ref("filter"), { charge }) }),
      triggerInput: { invoices },
    })
    expect(await run.result()).toEqual(matches.map((n) => n * 10))
    const itemSteps = (await run.steps()).filter(({ nodeId }) => nodeId === "item")
    expect(itemSteps.map(({ input }) => input)).toEqual(matches)
  })

  it("keeps an explicit null input, in a child run too", async () => {
    const { weft } = await openHost(backend)
    await weft.workflows.create({ name: "inner", body: graph({}) })
    expect(await (await weft.start({ graph: graph({ call }), triggerInput: null })).result()).toBe(null)
    expect(await (await weft.start({ graph: graph({ call }) })).result()).toEqual({})
  })
}
