import { expect, it } from "vitest"
import { agent, each, graph, literal, loop, node, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, hangForever, IDEMPOTENT } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { findStep, getRejection, waitForOpenWaits, waitForStatus, waitUntil } from "./wait.ts"

const increment = tool("increment", { n: ref("item", "n") })
const createIncrement = (onCall = (_n): unknown => undefined) =>
  createRecordingTool(async ({ n }) => (await onCall(n), { n: n + 1 }), IDEMPOTENT)
const listArguments = ({ calls }) => calls.map(({ args }) => args.n)
const range = (count) => Array.from({ length: count }, (_, index) => index)

export function testLoops(backend) {
  it.each([
    ["$ >", "config.until is not valid"],
    ["count + 1", "config.until must be true or false"],
  ])("rejects the condition %s before the first pass", async (until, message) => {
    const { weft } = await backend.open()
    const error = await getRejection(weft.start({ graph: graph({ l: loop(until, { a: tool("echo") }) }) }))
    expect(error.problems).toMatchObject([
      { nodeId: "l", field: "config.until", message: expect.stringContaining(message) },
    ])
  })

  it("gives each pass the output of the one before, under a path and a key of its own", async () => {
    const tools = { increment: createIncrement() }
    const { weft } = await backend.open({ tools })
    const nodes = { l: loop("n = 3 and $index = 2", { i: increment }, { source: ref("t", "start") }) }
    const run = await weft.start({ graph: graph(nodes), triggerInput: { start: { n: 0 } } })
    expect(await run.result()).toEqual({ n: 3 })
    expect(tools.increment.calls.map(({ key }) => key)).toEqual(range(3).map((index) => `${run.id}:l/${index}/i`))
    await collectEvents(run)
    expect(await findStep(run, "l")).toMatchObject({ status: "completed", meta: { passes: 3 }, output: { n: 3 } })
    expect(await findStep(run, "l/2/i")).toMatchObject({ input: { n: 2 }, itemIndex: 2, meta: { args: { n: 2 } } })
  })

  it("continues in its pass after a kill, and repeats no finished call", async () => {
    let hasHung = false
    const tools = { increment: createIncrement((n) => n === 20 && !hasHung && ((hasHung = true), hangForever())) }
    const { weft, restart } = await backend.open({ tools })
    const run = await weft.start({ graph: graph({ l: loop("n = 30", { i: increment }) }), triggerInput: { n: 0 } })
    await waitUntil(() => expect(hasHung).toBe(true))
    await restart()
    expect(await run.result()).toEqual({ n: 30 })
    expect(listArguments(tools.increment)).toEqual(range(30).toSpliced(20, 0, 20))
    const ends = (await collectEvents(run)).filter(({ type, nodeId }) => type === "node-end" && nodeId === "i")
    expect(ends.map(({ path }) => path)).toEqual(range(30).map((index) => `l/${index}/i`))
  })

  it("keeps what skipped passes did to the run: tokens, failed items and a late failure", async () => {
    const model = { text: "Draft", usage: { inputTokens: 3, outputTokens: 2 } }
    const { weft, restart } = await backend.open({ model: () => model })
    const items = each(ref("t"), { f: tool("fail", { message: "item" }) }, { allowFailedItems: true })
    const body = { a: agent(), items, late: tool("fail", { message: "late" }) }
    const first = loop("$index = 9", body, {}, "item>a>items>o items>late")
    const nodes = { first, ask: node("approval", { title: "Go?" }), b: agent() }
    const run = await weft.start({ graph: graph(nodes), triggerInput: [1] })
    const [wait] = await waitForOpenWaits(weft, run)
    await waitForStatus(run, "waiting")
    await restart()
    await weft.decide(wait.id, { approved: true })
    await collectEvents(run)
    expect(await run.describe()).toMatchObject({
      status: "completed",
      totalTokens: 55,
      failedItems: 10,
      error: 'Node "late" at first/0/late failed: late',
    })
  })

  it("nests loops, iterations and approvals, beside a branch that goes on", async () => {
    const tools = { increment: createIncrement() }
    const { weft, restart } = await backend.open({ tools })
    const inner = loop("$index = 9", { i: increment })
    const outer = loop("$index = 1", { inner, ask: node("approval", { title: "Again?" }) })
    const nodes = { all: each(ref("t"), { outer }), side: node("wait", { channel: "side" }), both: node("aggregate") }
    const run = await weft.start({
      graph: graph(nodes, "t>all>both>o t>side>both"),
      triggerInput: [{ n: 0 }, { n: 100 }],
    })
    for (const waitCount of [3, 2]) {
      const approvals = (await waitForOpenWaits(weft, run, waitCount)).filter(({ kind }) => kind === "approval")
      await restart()
      if (waitCount === 3) await run.sendChannel("side", "sent")
      for (const { id } of approvals) await weft.decide(id, { approved: true })
    }
    expect(await run.result()).toEqual([[{ n: 20 }, { n: 120 }], "sent"])
    expect(tools.increment.calls).toHaveLength(40)
  })

  it("waits between passes on a timer that survives a restart", async () => {
    const tools = { increment: createIncrement() }
    const { weft, restart } = await backend.open({ tools })
    const nodes = { l: loop("n = 2", { i: increment }, { delayMs: 3_600_000 }) }
    const run = await weft.start({ graph: graph(nodes), triggerInput: { n: 0 } })
    await waitForStatus(run, "waiting")
    await restart()
    await run.sendChannel("wake")
    await waitForStatus(run, "waiting")
    expect([await run.cancel(), listArguments(tools.increment)]).toEqual(["cancelled", [0]])

    nodes.l.config.delayMs = 100
    const quick = await weft.start({ graph: graph(nodes), triggerInput: { n: 0 } })
    await collectEvents(quick)
    const [before, after] = [await findStep(quick, "l/0/i"), await findStep(quick, "l/1/i")]
    expect(after.finishedAt - before.finishedAt).toBeGreaterThanOrEqual(100)
  })

  it("fails with a typed error at maxIterations, which an error edge can take", async () => {
    const { weft } = await backend.open({ tools: { increment: createIncrement() } })
    const l = loop("n < 0", { i: increment }, { maxIterations: 2 })
    const failed = await weft.start({ graph: graph({ l }), triggerInput: { n: 0 } })
    expect(await getRejection(failed.result())).toMatchObject({ _tag: "LoopLimitError", nodeId: "l", maxIterations: 2 })
    const best = node("passthrough", { value: ref("l", "error.lastOutput") })
    const routed = await weft.start({ graph: graph({ l, best }, "t>l>o l!>best>o"), triggerInput: { n: 0 } })
    expect(await routed.result()).toEqual({ n: 2 })
  })

  it("fails if until gives no boolean, or the passes together exceed timeoutMs", async () => {
    const { weft } = await backend.open({ tools: { hang: { run: hangForever, recovery: "read-only" } } })
    const mistyped = await weft.start({ graph: graph({ l: loop("acepted", { e: tool("echo", { accepted: true }) }) }) })
    expect((await getRejection(mistyped.result())).message).toBe(
      'Node "l" failed: config.until must be true or false, and gave no value for the output of pass 0.',
    )
    const l = { ...loop("false", { h: tool("hang", {}, { retries: { limit: 0 } }) }), execution: { timeoutMs: 100 } }
    const slow = await weft.start({ graph: graph({ l }) })
    expect(await getRejection(slow.result())).toMatchObject({ _tag: "StepTimeoutError", nodeId: "l" })
  })

  it("resumes in the pass that failed, and forks with new keys from a pass on", async () => {
    let isBroken = true
    const tools = { increment: createIncrement((n) => n === 10 && isBroken && Promise.reject(new Error("down"))) }
    const { weft } = await backend.open({ tools })
    const i = { ...increment, execution: { retries: { limit: 0 } } }
    const failed = await weft.start({ graph: graph({ l: loop("n >= 12", { i }, { source: literal({ n: 0 }) }) }) })
    expect(await getRejection(failed.result())).toMatchObject({ path: "l/10/i" })
    isBroken = false
    const resumed = await failed.resume()
    expect(await resumed.result()).toEqual({ n: 12 })
    expect(listArguments(tools.increment)).toEqual([...range(11), 10, 11])
    await collectEvents(resumed)

    const from = { from: "l/8/i", output: { n: 7 } }
    const { writes } = await getRejection(resumed.fork(from))
    expect(writes.map(({ path }) => path)).toEqual(["l/9/i", "l/10/i", "l/11/i"])
    const forked = await resumed.fork({ ...from, confirmWrites: true })
    expect(await forked.result()).toEqual({ n: 12 })
    expect(tools.increment.calls.slice(13)).toEqual(
      range(5).map((index) => ({ args: { n: 7 + index }, key: `${forked.id}:l/${9 + index}/i` })),
    )
  })
}
