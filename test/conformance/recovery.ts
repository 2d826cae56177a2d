import { expect, it } from "vitest"
import { agent, graph, node, tool } from "../support/graphs.ts"
import { createRecordingTool, createGate, IDEMPOTENT, hangForever } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { waitUntil, getRejection, findStep, waitForStatus, waitForOpenWaits } from "./wait.ts"

export function testRecovery(backend) {
  it("retries through a provider's outage on a durable timer, and shows the retry", async () => {
    let callCount = 0
    const model = () => (++callCount === 1 ? Object.assign(new Error("Overloaded."), { isRetryable: true }) : "Back.")
    const { weft, restart } = await backend.open({ model })
    const run = await weft.start({ graph: graph({ a: agent() }) })
    await waitForStatus(run, "waiting")
    await restart()
    expect([await run.result(), callCount]).toEqual([{ text: "Back." }, 2])
    expect((await collectEvents(run)).filter(({ type }) => type === "retry")).toMatchObject([{ path: "a", attempt: 1 }])
  })

  /** Returns a run that was killed during its first call of a tool with default recovery settings. */
  async function crashDuringRefund(spec = {}) {
    const inside = createGate()
    const refund = createRecordingTool(() => (refund.calls.length === 1 ? inside.pass() : "second"))
    const { weft, restart } = await backend.open({ tools: { refund }, ...spec })
    const run = await weft.start({ graph: graph({ r: tool("refund", { amount: 5 }) }) })
    await inside.reached
    await restart()
    const [wait] = await waitForOpenWaits(weft, run)
    return { weft, restart, run, refund, wait }
  }

  it("does not start an unknown-outcome call again, however many restarts there are", async () => {
    const notifications = []
    const { weft, restart, run, refund, wait } = await crashDuringRefund({
      onWait: (_ctx, wait) => void notifications.push(wait),
    })
    expect(wait).toMatchObject({
      kind: "reconciliation",
      toolId: "refund",
      summary: { amount: 5 },
      idempotencyKey: refund.calls[0].key,
    })
    await waitForStatus(run, "waiting")
    await waitUntil(() => expect(notifications[0]).toMatchObject({ id: wait.id, kind: "reconciliation" }))
    await restart()
    await weft.reconcile(wait.id, { outcome: "succeeded", output: "found at the bank" })
    expect(await run.result()).toBe("found at the bank")
    expect(refund.calls).toHaveLength(1)
  })

  it("makes the call again, with the same key, when it is reconciled as retry", async () => {
    const { weft, run, refund, wait } = await crashDuringRefund()
    await weft.reconcile(wait.id, { outcome: "retry" })
    expect(await run.result()).toBe("second")
    expect(refund.calls[1]).toEqual(refund.calls[0])
  })

  it("fails the node when it is reconciled as failed", async () => {
    const { weft, run, wait } = await crashDuringRefund()
    expect(await getRejection(weft.decide(wait.id, { approved: true }))).toMatchObject({ _tag: "WaitNotFoundError" })
    await weft.reconcile(wait.id, { outcome: "failed", error: "The bank rejected it" })
    expect((await getRejection(run.result())).message).toContain("The bank rejected it")
  })

  it("fails a call that timed out, and lets nothing repeat it until it is reconciled", async () => {
    const refund = createRecordingTool(hangForever)
    const { weft } = await backend.open({ tools: { refund } })
    const run = await weft.start({ graph: graph({ r: tool("refund", {}, { timeoutMs: 300 }) }) })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "StepTimeoutError" })
    const [wait] = await waitForOpenWaits(weft, run)
    expect(await getRejection(run.resume())).toMatchObject({ _tag: "UnreconciledError", waitIds: [wait.id] })
    expect(await getRejection(run.fork({ from: "r", confirmWrites: true }))).toMatchObject({
      _tag: "UnreconciledError",
    })
    await weft.reconcile(wait.id, { outcome: "succeeded", output: "late" })
    expect(await (await run.resume()).result()).toBe("late")
    expect(refund.calls).toHaveLength(1)
  })

  it("retries a repeatable call with one key, and keeps count across a restart", async () => {
    const flaky = createRecordingTool(() => Promise.reject(new Error("busy")), IDEMPOTENT)
    const { weft, restart } = await backend.open({ tools: { flaky } })
    const run = await weft.start({ graph: graph({ f: tool("flaky", {}, { retries: { limit: 1, delayMs: 1500 } }) }) })
    await waitForStatus(run, "waiting")
    await restart()
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ToolError" })
    expect(flaky.calls).toEqual([flaky.calls[0], flaky.calls[0]])
    expect((await findStep(run, "f")).attempts).toBe(2)
  })

  it("aborts a running call on cancel, and leaves it as a reconciliation item", async () => {
    const [inside, aborted] = [createGate(), createGate()]
    const refund = (_args, { signal }) => (signal.addEventListener("abort", aborted.pass), inside.pass())
    const { weft } = await backend.open({ tools: { refund } })
    const run = await weft.start({ graph: graph({ r: tool("refund") }) })
    await inside.reached
    expect(await run.cancel()).toBe("cancelled")
    await aborted.reached
    expect(await getRejection(run.result())).toMatchObject({ _tag: "RunCancelledError" })
    expect(await waitForOpenWaits(weft, run)).toMatchObject([{ kind: "reconciliation", toolId: "refund" }])
    expect((await collectEvents(run)).at(-1)).toMatchObject({ type: "status", status: "cancelled" })
  })

  it("continues with the reconciled result of a call that was cancelled as soon as it began", async () => {
    const inside = createGate()
    const refund = createRecordingTool(() => inside.pass())
    const { weft } = await backend.open({ tools: { refund } })
    const run = await weft.start({ graph: graph({ r: tool("refund") }) })
    await inside.reached
    await run.cancel()
    const [wait] = await waitForOpenWaits(weft, run)
    await weft.reconcile(wait.id, { outcome: "succeeded", output: "found at the bank" })
    expect(await (await run.resume()).result()).toBe("found at the bank")
    expect(refund.calls).toHaveLength(1)
  })

  it("aborts a model call on cancel", async () => {
    const [inside, aborted] = [createGate(), createGate()]
    const { weft } = await backend.open({
      model: ({ abortSignal }) => (abortSignal.addEventListener("abort", aborted.pass), inside.pass()),
    })
    const run = await weft.start({ graph: graph({ a: agent() }) })
    await inside.reached
    await run.cancel()
    await aborted.reached
    expect((await run.status()).status).toBe("cancelled")
  })

  it("notifies the host of a result and of a failure, with the same key on every attempt", async () => {
    const [completed, failed] = [[], []]
    const { weft } = await backend.open({
      onRunComplete(ctx, result) {
        if (completed.push({ ...result, subjectId: ctx.subjectId }) === 1) throw new Error("The host is busy.")
      },
      onRunFailed: (_ctx, failure) => void failed.push(failure),
    })
    const good = await weft.start({ graph: graph({ a: tool("echo", { n: 1 }) }), subjectId: "chat-1" })
    const bad = await weft.start({ graph: graph({ a: tool("fail", { message: "boom" }) }) })
    await waitUntil(() => expect([completed.length, failed.length]).toEqual([2, 1]))
    expect(completed[0]).toMatchObject({
      output: { n: 1 },
      outputNodeId: "o",
      subjectId: "chat-1",
      key: completed[1].key,
    })
    expect(failed).toMatchObject([{ workflowRunId: bad.id, error: 'Node "a" failed: boom' }])
    expect((await good.status()).status).toBe("completed")
  })

  it("runs no more than the limit for a concurrency key, while other keys continue", async () => {
    const opening = createGate()
    let [active, maxActive] = [0, 0]
    async function work() {
      maxActive = Math.max(maxActive, ++active)
      await opening.pass()
      active--
    }
    const { weft } = await backend.open({ tools: { work } })
    const backlog = []
    for (let i = 0; i < 6; i++)
      backlog.push(await weft.start({ graph: graph({ w: tool("work") }), concurrency: { key: "big", limit: 2 } }))
    await waitUntil(() => expect(active).toBe(2))
    const other = await weft.start({
      graph: graph({ e: tool("echo", { ok: 1 }) }),
      concurrency: { key: "small", limit: 2 },
    })
    expect(await other.result()).toEqual({ ok: 1 })
    opening.open()
    await Promise.all(backlog.map((run) => run.result()))
    expect(maxActive).toBe(2)
  })

  it("releases a waiting or a cancelled run's slot to the next run with its key", async () => {
    const inside = createGate()
    const { weft } = await backend.open({ tools: { work: inside.pass } })
    const start = (nodes) => weft.start({ graph: graph(nodes), concurrency: { key: "tenant", limit: 1 } })
    await waitForOpenWaits(weft, await start({ ask: node("approval", { title: "Go?" }) }))
    const busy = await start({ w: tool("work") })
    await inside.reached
    const next = await start({ e: tool("echo", { ok: 1 }) })
    await busy.cancel()
    expect(await next.result()).toEqual({ ok: 1 })
  })
}
