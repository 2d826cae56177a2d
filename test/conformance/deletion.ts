import { expect, it } from "vitest"
import { agent, graph, node, ref, tool } from "../support/graphs.ts"
import { createGate } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { callWorkflow, publish } from "./children.ts"
import { getRejection, waitForOpenWaits } from "./wait.ts"

const waitForEnd = async (starting) => {
  const run = await starting
  await collectEvents(run)
  return run
}
const listRunIds = async (weft) => (await weft.listRuns()).map(({ id }) => id).toSorted()

export function testDeletion(backend) {
  it("deletes the runs that match every given id, and rejects an empty filter", async () => {
    const { weft } = await backend.open()
    const start = (ids) => waitForEnd(weft.start({ graph: graph({}), ...ids }))
    const kept = await start({ subjectId: "a", actorId: "kept" })
    const ids = [{ subjectId: "a", actorId: "x" }, { threadId: "t" }, { correlationId: "c" }, { actorId: "y" }]
    const [byId] = await Promise.all([{}, ...ids].map(start))

    for (const filter of [undefined, {}, { subjectId: undefined }, { subjectId: "" }, { subject: "a" }, null])
      expect((await getRejection(weft.deleteRuns(filter)))._tag).toBe("InvalidRequestError")
    for (const filter of [{ runId: byId.id }, ...ids]) expect(await weft.deleteRuns(filter)).toBe(1)
    expect(await weft.deleteRuns({ runId: byId.id })).toBe(0)
    expect(await listRunIds(weft)).toEqual([kept.id])
    // The snapshot of the graph is deleted with its last run, and stored again.
    expect(await weft.deleteRuns({ subjectId: "a" })).toBe(1)
    expect(await (await weft.start({ graph: graph({}), triggerInput: 1 })).result()).toBe(1)
  })

  it("deletes a run with its descendants and successors, and keeps its source", async () => {
    const { weft } = await backend.open()
    await publish(weft, "callee", graph({ e: tool("echo", { value: 1 }) }))
    const source = await waitForEnd(weft.start({ graph: graph({ c: callWorkflow("callee"), e: tool("echo") }) }))
    const [child] = await weft.listRuns({ parentRunId: source.id })
    const fork = () => waitForEnd(source.fork({ from: "e", confirmWrites: true }))
    const [first, second] = [await fork(), await fork()]
    await waitForEnd(second.fork({ from: "e", confirmWrites: true }))

    expect((await getRejection(weft.deleteRuns({ runId: child.id }))).message).toBe(
      `deleteRuns: run ${child.id} is a descendant of run ${source.id}, which contains its input and output. Delete that run.`,
    )
    expect(await weft.deleteRuns({ runId: first.id })).toBe(1)
    expect((await source.status()).status).toBe("completed")
    expect(await weft.deleteRuns({ runId: source.id })).toBe(4)
    expect(await listRunIds(weft)).toEqual([])
  })

  it("cancels unfinished runs first, and admits those that they blocked", async () => {
    const gate = createGate()
    const { weft } = await backend.open({ tools: { block: gate.pass } })
    const concurrency = { key: "k", limit: 1 }
    const running = await weft.start({ graph: graph({ b: tool("block") }), subjectId: "a", concurrency })
    await gate.reached
    await waitForOpenWaits(
      weft,
      await weft.start({ graph: graph({ a: node("approval", { title: "?" }) }), subjectId: "a" }),
    )
    const next = await weft.start({ graph: graph({}), triggerInput: "next", concurrency })

    expect(await weft.deleteRuns({ subjectId: "a" })).toBe(2)
    gate.open("late")
    expect(await next.result()).toBe("next")
    expect((await getRejection(running.status()))._tag).toBe("NotFoundError")
    expect(await weft.listWaits({ status: "all" })).toEqual([])
  })

  it("prunes no part of a thread or a family that is in use", async () => {
    const { weft } = await backend.open()
    const chat = graph({ a: agent() })
    const approval = graph({ e: tool("echo", { input: ref("t") }), a: node("approval", { title: "?" }) })
    await waitForEnd(weft.start({ graph: chat, triggerInput: "Hi", threadId: "ended" }))
    await waitForEnd(weft.start({ graph: chat, triggerInput: "Hi", threadId: "active" }))
    const waiting = await weft.start({ graph: approval, threadId: "active" })
    await waitForOpenWaits(weft, waiting)
    await (await weft.start({ graph: chat, triggerInput: "Hi", threadId: "active" })).cancel()
    const source = await weft.start({ graph: approval })
    await waitForOpenWaits(weft, source)
    await source.cancel()
    const restarted = await source.restart({ confirmWrites: true })
    // Cancelled during its tool call, it would open a reconciliation, which blocks the resume.
    await waitForOpenWaits(weft, restarted)
    await restarted.cancel()
    const successor = await source.resume({ confirmWrites: true })
    const history = await weft.threadMessages("active")

    expect(await weft.prune({ olderThanMs: 0 })).toBe(1)
    expect(history.map(({ role }) => role)).toEqual(["user", "assistant", "user"])
    expect(await weft.threadMessages("active")).toEqual(history)
    await Promise.all([waiting.cancel(), successor.cancel()])
    expect(await weft.prune({ olderThanMs: 0 })).toBe(6)
  })

  it("counts open waits, and is ready", async () => {
    const { weft } = await backend.open()
    await waitForOpenWaits(weft, await weft.start({ graph: graph({ a: node("approval", { title: "?" }) }) }))
    expect((await weft.getMetrics()).openWaits).toEqual({ approval: 1, reconciliation: 0, event: 0 })
    expect(await weft.checkReadiness()).toEqual({ isReady: true })
  })
}
