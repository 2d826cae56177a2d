import { expect, it } from "vitest"
import { z } from "zod"
import { each, graph, literal, loop, node, ref, tool, withCompensation } from "../support/graphs.ts"
import { createRecordingTool, hangForever, IDEMPOTENT } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { callWorkflow, publish } from "./children.ts"
import { findStep, getRejection, waitForOpenWaits, waitForStatus, waitUntil } from "./wait.ts"

const book = (id, name = id, execution?) =>
  withCompensation(
    tool("book", { name }, execution),
    "unbook",
    { booking: ref(id, "booking") },
    { retries: { limit: 0 } },
  )
const fail = tool("fail", { message: "sold out" })
const ask = node("approval", { title: "Go?" })

/**
 * A booking service with a log of its effects. With `IDEMPOTENT` it ignores a key that it has seen. A hook named
 * `+x` or `-x` runs once, after that effect or, if it is `before`, in its place.
 */
function createService(settings = IDEMPOTENT) {
  const [log, hooks, seenKeys] = [[], {}, new Set()]
  const apply = async (effect, { idempotencyKey }) => {
    const hook = hooks[effect]
    delete hooks[effect]
    await hook?.before?.()
    if (settings !== IDEMPOTENT || !seenKeys.has(idempotencyKey)) log.push(effect)
    seenKeys.add(idempotencyKey)
    await hook?.after?.()
  }
  const tools = {
    book: createRecordingTool(async ({ name }, call) => (await apply(`+${name}`, call), { booking: name }), settings),
    unbook: createRecordingTool(({ booking }, call) => apply(`-${booking}`, call), settings),
  }
  return { tools, hooks, getLog: () => log.join(" ") }
}
const reject = () => Promise.reject(new Error("down"))

export function testCompensation(backend) {
  async function open(settings?, config = {}) {
    const service = createService(settings)
    const opened = await backend.open({ ...config, tools: { ...service.tools, ...config.tools } })
    const waitForLog = (log) => waitUntil(() => expect(service.getLog()).toBe(log))
    return { ...service, ...opened, waitForLog }
  }

  it("undoes nothing when a run is cancelled after it has given its result", async () => {
    const { weft, getLog } = await open()
    const run = await weft.start({ graph: graph({ a: book("a"), ask }, "t>a>o a>ask") })
    expect(await run.result()).toEqual({ booking: "a" })
    await waitForOpenWaits(weft, run)
    await run.cancel()
    await waitForStatus(run, "cancelled")
    expect(getLog()).toBe("+a")
  })

  it("ignores what a compensation returns", async () => {
    const { weft } = await open(IDEMPOTENT, { tools: { unbook: { run: () => 1, outputSchema: z.string() } } })
    const run = await weft.start({ graph: graph({ a: book("a"), fail }) })
    expect((await getRejection(run.result())).message).toBe('Node "fail" failed: sold out')
  })

  it("undoes the completed writes in reverse order, and then fails with the original cause", async () => {
    const failures = []
    const { weft, getLog, tools } = await open(IDEMPOTENT, { onRunFailed: () => void failures.push(getLog()) })
    const run = await weft.start({ graph: graph({ a: book("a"), b: book("b"), c: withCompensation(fail, "unbook") }) })
    expect(await getRejection(run.result())).toMatchObject({ nodeId: "c", message: 'Node "c" failed: sold out' })
    expect(tools.unbook.calls.map(({ key }) => key)).toEqual([`${run.id}:b/undo:0`, `${run.id}:a/undo:0`])
    const events = (await collectEvents(run)).filter(({ type }) => type === "status" || type === "compensation")
    expect(events.map(({ path = "run", status }) => `${path} ${status}`)).toEqual([
      "run running",
      "run compensating",
      "b running",
      "b completed",
      "a running",
      "a completed",
      "run failed",
    ])
    const undone = { status: "completed", toolId: "unbook", undoneWriteCount: 1 }
    expect((await run.steps()).map(({ compensation }) => compensation)).toEqual([undefined, undone, undone, undefined])
    await waitUntil(() => expect(failures).toEqual(["+a +b -b -a"]))
  })

  it("undoes nothing when the run completes, also after a handled failure", async () => {
    const { weft, getLog } = await open()
    const run = await weft.start({ graph: graph({ a: book("a"), f: fail }, "t>a>f!>o") })
    await collectEvents(run)
    expect([await run.cancel(), getLog()]).toEqual(["completed", "+a"])
  })

  it("undoes the writes of items, passes and child runs, across checkpoints and restarts", async () => {
    const { weft, restart, hooks, getLog, waitForLog } = await open()
    await publish(weft, "inner", graph({ g: book("g") }))
    await publish(weft, "outer", graph({ c: book("c"), inner: callWorkflow("inner") }))
    const next = node("transform", { expression: "$number(booking) + 1" })
    const nodes = {
      items: each(ref("t"), { i: book("i", ref("item")) }, { concurrency: 1 }),
      passes: loop("$index = 9", { p: book("p", ref("item")), next }, { source: literal(0) }),
      outer: callWorkflow("outer"),
      ask,
      fail,
    }
    const run = await weft.start({ graph: graph(nodes), triggerInput: ["x", "y"] })
    const [wait] = await waitForOpenWaits(weft, run)
    await restart()
    hooks["-5"] = { after: hangForever }
    await weft.decide(wait.id, { approved: true })
    const written = "+x +y +0 +1 +2 +3 +4 +5 +6 +7 +8 +9 +c +g"
    await waitForLog(`${written} -g -c -9 -8 -7 -6 -5`)
    expect(await run.status()).toMatchObject({ status: "compensating", error: 'Node "fail" failed: sold out' })
    await restart()
    expect(await getRejection(run.result())).toMatchObject({ nodeId: "fail" })
    expect(getLog()).toBe(`${written} -g -c -9 -8 -7 -6 -5 -4 -3 -2 -1 -0 -y -x`)

    const { compensation, meta } = await findStep(run, "outer")
    expect(compensation).toMatchObject({ status: "completed", undoneWriteCount: 2 })
    expect((await findStep(weft.getRun(meta.childRunId), "c")).compensation.status).toBe("completed")
    const events = (await collectEvents(run)).filter(
      ({ type, status }) => type === "compensation" && status !== "running",
    )
    expect(events).toHaveLength(13)
  })

  it("lets a child that fails undo its own writes before its parent goes on", async () => {
    const { weft, getLog } = await open()
    await publish(weft, "child", graph({ c: book("c"), fail }))
    const nodes = { a: book("a"), child: callWorkflow("child"), b: book("b") }
    await collectEvents(await weft.start({ graph: graph(nodes, "t>a>child>o child!>b>o") }))
    expect(getLog()).toBe("+a +c -c +b")
  })

  it("undoes the writes of a cancelled tree, children first, and refuses a late approval", async () => {
    const cancellations = []
    const { weft, getLog } = await open(IDEMPOTENT, { onRunCancelled: () => void cancellations.push(getLog()) })
    await publish(weft, "plain", graph({ ask }))
    await publish(weft, "child", graph({ c: book("c"), plain: callWorkflow("plain"), d: book("d") }))
    const run = await weft.start({
      graph: graph({ a: book("a"), child: callWorkflow("child"), b: book("b") }, "t>a>child>o child!>b>o"),
    })
    const [wait] = await waitForOpenWaits(weft, run)
    expect(await run.cancel()).toBe("compensating")
    await run.cancel()
    expect(await getRejection(weft.decide(wait.id, { approved: true }))).toMatchObject({ _tag: "WaitCancelledError" })
    expect(await getRejection(run.result())).toMatchObject({
      _tag: "RunCancelledError",
      message: "The run was cancelled.",
    })
    expect((await weft.listRuns()).map(({ status }) => status)).toEqual(["cancelled", "cancelled", "cancelled"])
    expect(await weft.listWaits()).toEqual([])
    await waitUntil(() => expect(cancellations).toEqual(["+a +c -c -a"]))
  })

  it("undoes the writes of a child that runs out of time before those of its parent", async () => {
    const { weft, getLog } = await open()
    await publish(weft, "child", graph({ c: book("c"), ask }))
    const run = await weft.start({
      graph: graph({ a: book("a"), child: callWorkflow("child", { execution: { timeoutMs: 1000 } }) }),
    })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "StepTimeoutError", nodeId: "child" })
    expect(getLog()).toBe("+a +c -c -a")
  })

  it("learns the outcome of an idempotent write that a cancel interrupted, and undoes it", async () => {
    const { weft, hooks, getLog, waitForLog } = await open()
    hooks["+b"] = { after: hangForever }
    const run = await weft.start({ graph: graph({ a: book("a"), b: book("b"), c: book("c") }) })
    await waitForLog("+a +b")
    await run.cancel()
    await waitForStatus(run, "cancelled")
    expect(getLog()).toBe("+a +b -b -a")
  })

  it.each([
    ["a timeout", { outcome: "succeeded", output: { booking: "b" } }, "+a +b -b -a", "failed"],
    ["a timeout", { outcome: "failed" }, "+a +b -a", "failed"],
    ["a cancel", { outcome: "succeeded", output: { booking: "b" } }, "+a +b -b -a", "cancelled"],
    ["a cancel", { outcome: "retry" }, "+a +b -a", "cancelled"],
  ])("has a write reconciled after %s, before it undoes any: %o", async (cause, answer, log, status) => {
    const { weft, restart, hooks, getLog, waitForLog } = await open({})
    hooks["+b"] = { after: hangForever }
    const b = book("b", "b", cause === "a timeout" ? { timeoutMs: 200 } : undefined)
    const run = await weft.start({ graph: graph({ a: book("a"), b }) })
    await waitForLog("+a +b")
    if (cause === "a cancel") await run.cancel()
    const [wait] = await waitForOpenWaits(weft, run)
    await waitForStatus(run, "compensating")
    await restart()
    expect([wait.path, getLog()]).toEqual(["b", "+a +b"])
    await weft.reconcile(wait.id, answer)
    await waitForStatus(run, status)
    expect(getLog()).toBe(log)
  })

  it("asks before it repeats an unknown-outcome compensation that a kill interrupted", async () => {
    const { weft, restart, hooks, getLog, waitForLog } = await open({})
    hooks["-b"] = { after: hangForever }
    const run = await weft.start({ graph: graph({ a: book("a"), b: book("b"), fail }) })
    await waitForLog("+a +b -b")
    await restart()
    const [wait] = await waitForOpenWaits(weft, run)
    expect(wait).toMatchObject({ kind: "reconciliation", toolId: "unbook", path: "b/undo:0" })
    await weft.reconcile(wait.id, { outcome: "succeeded" })
    await waitForStatus(run, "failed")
    expect(getLog()).toBe("+a +b -b -a")
  })

  it.each([
    ["retry", "+a +b -b -a", "completed", ""],
    ["succeeded", "+a +b -a", "completed", ""],
    ["failed", "+a +b -a", "failed", '\nNot undone: b ("unbook": down).'],
  ])("sends a compensation that fails to the inbox, and goes on after %s", async (outcome, log, status, note) => {
    const { weft, restart, hooks, getLog } = await open()
    hooks["-b"] = { before: reject }
    const run = await weft.start({ graph: graph({ a: book("a"), b: book("b"), fail }) })
    const [wait] = await waitForOpenWaits(weft, run)
    expect(wait).toMatchObject({ kind: "reconciliation", compensationError: "down", summary: { booking: "b" } })
    await restart()
    expect([await run.cancel(), getLog()]).toEqual(["compensating", "+a +b"])
    await weft.reconcile(wait.id, { outcome })
    expect((await getRejection(run.result())).message).toBe(`Node "fail" failed: sold out${note}`)
    expect([getLog(), (await findStep(run, "b")).compensation.status]).toEqual([log, status])
  })

  it("skips compensation on a forced cancel, and a resume that fails then undoes the inherited write", async () => {
    const { weft, getLog } = await open()
    const run = await weft.start({ graph: graph({ a: book("a"), ask }) })
    await waitForOpenWaits(weft, run)
    expect([await run.cancel({ force: true }), getLog()]).toEqual(["cancelled", "+a"])
    const resumed = await run.resume()
    await weft.decide((await waitForOpenWaits(weft, resumed))[0].id, { approved: false })
    await waitForStatus(resumed, "failed")
    expect(getLog()).toBe("+a -a")

    // The first run's trace shows no compensation, but its write is gone.
    await waitForOpenWaits(weft, await run.fork({ from: "ask" }))
    expect(getLog()).toBe("+a -a +a")
  })

  it.each([
    ["succeeded", "completed", "+a +a"],
    ["retry", "failed", "+a"],
  ])(
    "stores the outcome %s of an undo that a forced cancel stopped, and a resume acts on it",
    async (outcome, status, log) => {
      const { weft, hooks, getLog } = await open()
      hooks["-a"] = { before: reject }
      const run = await weft.start({ graph: graph({ a: book("a"), ask }) })
      await waitForOpenWaits(weft, run)
      await run.cancel()
      await waitUntil(async () => expect(await weft.listWaits({ kind: "reconciliation" })).toHaveLength(1))
      await run.cancel({ force: true })
      await weft.reconcile((await weft.listWaits({ kind: "reconciliation" }))[0].id, { outcome })
      expect((await findStep(run, "a")).compensation.status).toBe(status)
      await waitForOpenWaits(weft, await run.resume({ confirmWrites: true }))
      expect(getLog()).toBe(log)
    },
  )

  it("makes undone writes again in a resume, under new keys, and keeps what came before them", async () => {
    const read = createRecordingTool(undefined, { recovery: "read-only" })
    const { weft, hooks, getLog } = await open(IDEMPOTENT, { tools: { read } })
    await publish(weft, "done", graph({ c: book("c") }))
    await publish(weft, "failing", graph({ d: book("d"), e: book("e", "e", { retries: { limit: 0 } }) }))
    const nodes = { r: tool("read"), done: callWorkflow("done"), failing: callWorkflow("failing") }
    hooks["+e"] = { before: reject }
    let run = await weft.start({ graph: graph({ ...nodes, a: book("a") }, "t>r>a>done>failing>o") })
    const attempt = "+a +c +d -d -c -a"
    for (const isFixed of [false, true]) {
      await waitForStatus(run, "failed")
      if (!isFixed) hooks["+e"] = { before: reject }
      run = await run.resume()
    }
    expect(await run.result()).toEqual({ booking: "e" })
    expect([getLog(), read.calls.length]).toEqual([`${attempt} ${attempt} +a +c +d +e`, 1])
  })

  it("leaves the writes of a completed run standing when its fork fails", async () => {
    const { weft, hooks, getLog } = await open()
    await publish(weft, "child", graph({ c: book("c") }))
    const nodes = {
      a: book("a"),
      child: callWorkflow("child"),
      b: book("b"),
      z: book("z", "z", { retries: { limit: 0 } }),
    }
    const run = await weft.start({ graph: graph(nodes) })
    await collectEvents(run)
    hooks["+z"] = { before: reject }
    await waitForStatus(await run.fork({ from: "b", confirmWrites: true }), "failed")
    expect(getLog()).toBe("+a +c +b +z +b -b")
  })

  it("only simulates the compensations of a simulated run", async () => {
    const { weft, getLog } = await open()
    const run = await weft.start({
      graph: graph({ a: book("a"), n: node("transform", { expression: "$error('no')" }) }),
      simulate: true,
    })
    await waitForStatus(run, "failed")
    expect([getLog(), (await findStep(run, "a")).compensation.status]).toEqual(["", "completed"])
  })
}
