import { expect, it } from "vitest"
import { z } from "zod"
import { agent, each, graph, node, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, createGate, IDEMPOTENT } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { callWorkflow, publish } from "./children.ts"
import { getRejection, waitForOpenWaits } from "./wait.ts"

/** Creates a tool that throws while `broken(args)` is true. */
function createFailingTool(broken = (_args) => true) {
  const tool = createRecordingTool((args) => (tool.isFixed || !broken(args) ? args : Promise.reject(new Error("down"))))
  return Object.defineProperty(tool, "isFixed", { value: false, writable: true })
}
const waitForEnd = async (starting) => {
  const run = await starting
  await collectEvents(run)
  return run
}

export function testRepair(backend) {
  it("resumes a failed run without repeating a finished step at any depth, and with the same keys", async () => {
    const [work, flaky] = [createRecordingTool(), createFailingTool()]
    const { weft } = await backend.open({ tools: { work, flaky } })
    await publish(weft, "inner", graph({ w: tool("work", { at: "child" }), f: tool("flaky", { ok: true }) }))
    const nodes = {
      tolerated: tool("fail", { message: "tolerated" }, { continueOnError: true }),
      loop: each(ref("t"), { w: tool("work", { at: ref("item") }) }),
      c: callWorkflow("inner"),
    }
    const first = await waitForEnd(weft.start({ graph: graph(nodes), triggerInput: ["a", "b"] }))
    const second = await waitForEnd(first.resume())
    expect((await second.status()).status).toBe("failed")
    flaky.isFixed = true
    const third = await second.resume()
    expect(await third.result()).toEqual({ ok: true })
    expect(work.calls.map(({ args }) => args.at).toSorted()).toEqual(["a", "b", "child"])
    expect(flaky.calls).toEqual(Array(3).fill(flaky.calls[0]))
    expect((await second.resume()).id).toBe(third.id)
    expect((await third.steps()).find(({ path }) => path === "loop/1/w")).toMatchObject({
      status: "completed",
      output: { at: "b" },
    })
    await collectEvents(third)
    expect(await getRejection(third.resume())).toMatchObject({ _tag: "ConflictError" })
  })

  it("delivers to a resumed run the messages that the failed one had not read", async () => {
    const flaky = createFailingTool()
    const { weft } = await backend.open({ tools: { flaky } })
    const listen = node("wait", { channel: "notes" })
    const run = await weft.start({
      graph: graph({ go: node("wait", { channel: "go" }), f: tool("flaky"), a: listen, b: listen }),
    })
    const large = "x".repeat(200_000)
    for (const note of ["first", large]) await run.sendChannel("notes", note)
    await run.sendChannel("go", null)
    await collectEvents(run)
    flaky.isFixed = true
    const [resumed] = await Promise.all([run.resume(), run.resume()])
    expect(await resumed.result()).toBe(large)
  })

  it("delivers to each child of a resumed run the messages that its predecessor had not read, once and in order", async () => {
    const flaky = createFailingTool()
    const { weft } = await backend.open({ tools: { flaky } })
    const listen = (timeoutMs?) => node("wait", { channel: "notes", timeoutMs })
    const all = tool("echo", { a: ref("a"), b: ref("b"), c: ref("c"), more: ref("more") })
    await publish(
      weft,
      "inner",
      graph({
        a: listen(),
        go: node("wait", { channel: "go" }),
        f: tool("flaky"),
        b: listen(1),
        c: listen(1),
        more: listen(1),
        all,
      }),
    )
    await publish(weft, "outer", graph({ c: callWorkflow("inner") }))
    const first = await weft.start({ graph: graph({ c: callWorkflow("outer") }) })
    const grandchild = weft.getRun((await waitForOpenWaits(weft, first))[0].runId)
    const large = "x".repeat(200_000)
    for (const note of ["read", "unread", large]) await grandchild.sendChannel("notes", note)
    await grandchild.sendChannel("go", null)
    await collectEvents(first)
    const second = await waitForEnd(first.resume())
    flaky.isFixed = true
    expect(await (await second.resume()).result()).toEqual({ a: "read", b: "unread", c: large, more: null })
  })

  it("delivers unread messages to a run that retries failed items too", async () => {
    const flaky = createFailingTool()
    const { weft } = await backend.open({ tools: { flaky } })
    const loop = each(ref("t"), { f: tool("flaky"), note: node("wait", { channel: "notes" }) })
    const run = await weft.start({
      graph: graph({ go: node("wait", { channel: "go" }), loop }),
      triggerInput: [1],
    })
    await run.sendChannel("notes", "kept")
    await run.sendChannel("go", null)
    await collectEvents(run)
    flaky.isFixed = true
    expect(await (await run.retryFailedItems()).result()).toEqual(["kept"])
  })

  it.each([
    ["fails its schema", { id: 1 }, { outputSchema: z.object({ id: z.string() }) }],
    ["cannot be stored", { id: Number.NaN }, {}],
  ])(
    "does not repeat a call whose result %s, and continues with the reconciled one",
    async (_name, result, settings) => {
      const pay = createRecordingTool(() => result, settings)
      const { weft } = await backend.open({ tools: { pay } })
      const run = await waitForEnd(weft.start({ graph: graph({ p: tool("pay") }) }))
      const { waitIds } = await getRejection(run.resume())
      await weft.reconcile(waitIds[0], { outcome: "succeeded", output: { id: "1" } })
      expect(await (await run.resume()).result()).toEqual({ id: "1" })
      expect(pay.calls).toHaveLength(1)
    },
  )

  it("resumes an agent from the turn that failed", async () => {
    const look = createRecordingTool()
    let answer = ""
    const turns = []
    const { weft } = await backend.open({
      tools: { look },
      model: ({ turn }) => (turns.push(turn), turn ? answer : { toolCalls: [{ name: "look" }] }),
    })
    const run = await waitForEnd(weft.start({ graph: graph({ a: agent({ toolIds: ["look"] }) }) }))
    expect((await run.status()).failure).toMatchObject({ _tag: "AgentError", code: "no-answer" })
    answer = "Found."
    expect(await (await run.resume()).result()).toEqual({ text: "Found." })
    expect([turns, look.calls.length]).toEqual([[0, 1, 1], 1])
  })

  it("retries only the failed items, and asks before it repeats the write that follows them", async () => {
    const [work, flaky, send] = [
      createRecordingTool(),
      createFailingTool(({ n }) => n === 2),
      createRecordingTool(undefined, IDEMPOTENT),
    ]
    const { weft } = await backend.open({ tools: { work, flaky, send } })
    const loop = each(
      ref("t"),
      { w: tool("work", { n: ref("item") }), f: tool("flaky", { n: ref("item") }) },
      { allowFailedItems: true },
    )
    const run = await waitForEnd(
      weft.start({ graph: graph({ loop, s: tool("send", { all: ref("loop") }) }), triggerInput: [1, 2, 3] }),
    )
    expect((await run.describe()).failedItems).toBe(1)
    flaky.isFixed = true
    expect(await getRejection(run.retryFailedItems())).toMatchObject({
      _tag: "UnconfirmedWritesError",
      writes: [{ path: "s", toolId: "send" }],
    })
    const retried = await waitForEnd(run.retryFailedItems({ confirmWrites: true }))
    expect(await retried.result()).toEqual({ all: [{ n: 1 }, { n: 2 }, { n: 3 }] })
    expect([work.calls.length, flaky.calls.length, (await retried.describe()).failedItems]).toEqual([3, 4, 0])
    expect(send.calls[1].key).not.toBe(send.calls[0].key)
  })

  it("forks from a node, with an edited output, or onto a newer version", async () => {
    const [read, write] = [createRecordingTool(undefined, { sideEffect: "read" }), createRecordingTool()]
    const { weft } = await backend.open({ tools: { read, write } })
    const version = (tag) =>
      graph({
        w: tool("write", { n: 1 }),
        r: tool("read", { n: ref("w", "n") }),
        last: tool("read", { n: ref("r", "n"), tag }),
      })
    await publish(weft, "flow", version("old"))
    const run = await waitForEnd(weft.start({ workflow: "flow" }))

    expect(await (await run.fork({ from: "r" })).result()).toEqual({ n: 1, tag: "old" })
    expect(await (await run.fork({ from: "w", output: { n: 9 } })).result()).toEqual({ n: 9, tag: "old" })
    await weft.workflows.publish("flow", version("new"))
    const readsBefore = read.calls.length
    expect(await (await run.fork({ from: "o", version: "latest" })).result()).toEqual({ n: 1, tag: "new" })
    expect([read.calls.length - readsBefore, write.calls.length]).toEqual([1, 1])

    expect(await getRejection(run.fork({ from: "w" }))).toMatchObject({
      _tag: "UnconfirmedWritesError",
      writes: [{ toolId: "write" }],
    })
    expect(await getRejection(run.fork({ from: "lats" }))).toMatchObject({
      message: expect.stringContaining('Did you mean "last"?'),
    })
    await (await run.fork({ from: "w", confirmWrites: true })).result()
    expect(write.calls[1].key).not.toBe(write.calls[0].key)
  })

  it("lists the writes that left no outcome: a reconciled call, and those of a cancelled child", async () => {
    const gate = createGate()
    const { weft } = await backend.open({ tools: { pay: createRecordingTool(), mail: gate.pass } })
    await publish(weft, "inner", graph({ p: tool("pay"), ask: node("approval", { title: "Go?" }) }))
    const run = await weft.start({ graph: graph({ c: callWorkflow("inner"), m: tool("mail") }, "t>c>o t>m") })
    await Promise.all([waitForOpenWaits(weft, run), gate.reached])
    await run.cancel()
    const [lost] = await waitForOpenWaits(weft, run)
    await weft.reconcile(lost.id, { outcome: "succeeded" })
    gate.open()
    expect(await getRejection(run.fork({ from: "m" }))).toMatchObject({ writes: [{ path: "m", toolId: "mail" }] })
    expect(await getRejection(run.fork({ from: "c" }))).toMatchObject({ writes: [{ path: "p", toolId: "pay" }] })
  })

  it("does not fork a run while a call of the run that resumed it has an unknown outcome", async () => {
    const [flaky, gate] = [createFailingTool(), createGate()]
    const { weft } = await backend.open({ tools: { flaky, pay: gate.pass } })
    const first = await waitForEnd(weft.start({ graph: graph({ f: tool("flaky"), p: tool("pay") }) }))
    flaky.isFixed = true
    const second = await first.resume()
    await gate.reached
    await second.cancel()
    gate.open()
    expect(await getRejection(first.fork({ from: "f", confirmWrites: true }))).toMatchObject({
      _tag: "UnreconciledError",
    })
  })

  it("prunes ended runs with their children, and keeps unfinished runs", async () => {
    const { weft } = await backend.open({ tools: { big: () => "x".repeat(300_000) } })
    await publish(weft, "big", graph({ b: tool("big") }))
    const old = await waitForEnd(weft.start({ graph: graph({ c: callWorkflow("big") }) }))
    await collectEvents(weft.getRun((await weft.listRuns({ parentRunId: old.id }))[0].id))
    const waiting = await weft.start({ graph: graph({ b: tool("big"), ask: node("approval", { title: "Go?" }) }) })
    const [wait] = await waitForOpenWaits(weft, waiting)
    expect(await weft.prune({ olderThanMs: 3_600_000 })).toBe(0)
    expect(await weft.prune({ olderThanMs: 0 })).toBe(2)
    expect(await getRejection(old.status())).toMatchObject({ _tag: "NotFoundError" })
    await weft.decide(wait.id, { approved: true })
    expect(await waiting.result()).toHaveLength(300_000)
  })
}
