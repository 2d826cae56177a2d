import { expect, it } from "vitest"
import { graph, literal, node, output, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, createGate } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { getRejection, findStep, waitForStatus, waitForStep, waitForOpenWaits } from "./wait.ts"

const buildWaitNode = (config = {}) => node("wait", { channel: "chat", ...config })
const joinOutputs = (...ids) => node("passthrough", { fields: Object.fromEntries(ids.map((id) => [id, ref(id)])) })

export function testMessages(backend) {
  it("receives each message once and in order, whether it is sent before, while or after the run begins to wait", async () => {
    const inside = createGate()
    const work = createRecordingTool(inside.pass)
    const { weft, restart } = await backend.open({ tools: { work } })
    const run = await weft.start({
      graph: graph({
        work: tool("work"),
        a: buildWaitNode(),
        b: buildWaitNode(),
        c: buildWaitNode(),
        d: buildWaitNode(),
        all: joinOutputs("a", "b", "c", "d"),
      }),
    })
    await inside.reached
    await run.sendChannel("chat", "early")
    await run.sendChannel("other", "not for it")
    await run.sendChannel("chat", "early too")
    inside.open()
    await run.sendChannel("chat", "meanwhile")
    await waitForStep(run, "d", "waiting")
    await restart()
    await run.sendChannel("chat", "late")
    expect(await run.result()).toEqual({ a: "early", b: "early too", c: "meanwhile", d: "late" })
    expect(work.calls).toHaveLength(1)
  })

  it("drops a message whose key it has seen, also once the first is read", async () => {
    const { weft } = await backend.open()
    const run = await weft.start({
      graph: graph({ a: buildWaitNode(), b: buildWaitNode(), all: joinOutputs("a", "b") }),
    })
    expect(await run.sendChannel("chat", 1, { key: "m1" })).toEqual({ accepted: true })
    await waitForStep(run, "b", "waiting")
    expect(await run.sendChannel("chat", 2, { key: "m1" })).toEqual({ accepted: false })
    await run.sendChannel("chat", 3, { key: "m2" })
    expect(await run.result()).toEqual({ a: 1, b: 3 })
  })

  it("takes the timeout route, and delivers a later message to the next wait", async () => {
    const { weft } = await backend.open()
    const nodes = { first: buildWaitNode({ timeoutMs: 50 }), second: buildWaitNode(), early: output() }
    const run = await weft.start({ graph: graph(nodes, "t>first?timeout>second>o first?received>early") })
    await waitForStep(run, "second", "waiting")
    await run.sendChannel("chat", "at last")
    expect(await run.result()).toBe("at last")
    expect((await findStep(run, "first")).branchResult.result).toBe("timeout")
  })

  it("sleeps through a restart, for a delay and until an instant", async () => {
    const { weft, restart } = await backend.open()
    const until = Date.now() + 1500
    const nodes = {
      a: node("wait", { delayMs: 1200 }),
      b: node("wait", { until: literal(new Date(until).toISOString()) }),
    }
    const run = await weft.start({ graph: graph(nodes), triggerInput: "kept" })
    await waitForStatus(run, "waiting")
    await restart()
    expect(await run.result()).toBe("kept")
    const [a, b] = [await findStep(run, "a"), await findStep(run, "b")]
    expect(a.finishedAt).toBeGreaterThanOrEqual((await run.describe()).startedAt + 1200)
    expect(b.finishedAt).toBeGreaterThanOrEqual(until)
  })

  it("cancels the waits that feed only a decided race, and those of a run that fails", async () => {
    const { weft } = await backend.open()
    const ask = node("approval", { title: "Go?" })
    const raced = await weft.start({
      graph: graph({ ask, next: tool("echo"), m: buildWaitNode(), r: node("race") }, "t>ask?yes>next>r t>m>r>o"),
    })
    const [approval] = (await waitForOpenWaits(weft, raced, 2)).filter(({ kind }) => kind === "approval")
    await raced.sendChannel("chat", "won")
    expect((await collectEvents(raced)).at(-1).status).toBe("completed")
    expect((await findStep(raced, "ask")).status).toBe("cancelled")
    expect(await getRejection(weft.decide(approval.id, { approved: true }))).toMatchObject({
      _tag: "WaitCancelledError",
    })

    const nodes = {
      ask,
      week: node("wait", { delayMs: 6e8 }),
      m: buildWaitNode(),
      bad: tool("fail", { message: "boom" }),
    }
    const failing = await weft.start({ graph: graph(nodes, "t>ask>o t>week t>m>bad") })
    await waitForOpenWaits(weft, failing, 2)
    await failing.sendChannel("chat")
    expect(await getRejection(failing.result())).toMatchObject({ nodeId: "bad" })
    expect(await weft.listWaits({ runId: failing.id })).toEqual([])
  })

  it("rejects a message that is too large, or for a run that is finished or unknown", async () => {
    const { weft } = await backend.open()
    const run = await weft.start({ graph: graph({ a: buildWaitNode() }) })
    expect(await getRejection(run.sendChannel("chat", "é".repeat(600_000)))).toMatchObject({
      _tag: "MessageTooLargeError",
    })
    await run.sendChannel("chat", "x".repeat(900_000))
    expect(await run.result()).toHaveLength(900_000)
    await collectEvents(run)
    expect(await getRejection(run.sendChannel("chat", 1))).toMatchObject({ _tag: "ConflictError" })
    expect(await getRejection(weft.getRun("nobody").sendChannel("chat", 1))).toMatchObject({ _tag: "NotFoundError" })
  })
}
