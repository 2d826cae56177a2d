import { expect, it } from "vitest"
import { z } from "zod"
import { agent, graph, node, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, createGate, IDEMPOTENT } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { callWorkflow, publish } from "./children.ts"
import { getRejection, waitForStep, waitForOpenWaits, waitUntil } from "./wait.ts"

async function waitForEnd(starting) {
  const run = await starting
  await collectEvents(run)
  return run
}

/** A read that fails until `isUp` is set. */
function createOutage() {
  const outage = {
    isUp: false,
    tool: { sideEffect: "read", run: () => (outage.isUp ? "up" : Promise.reject(new Error("down"))) },
    node: tool("check", {}, { retries: { limit: 0 } }),
  }
  return outage
}

const inputSchema = z.object({ amount: z.number().transform((dollars) => dollars * 100) })
const triggers = { order: { description: "", inputSchema } }
const buildOrderGraph = (nodes = {}) => graph({ t: node("trigger", { triggerKind: "order" }), ...nodes })

export function testRepeats(backend) {
  it("restarts with the first run's parsed input, on the latest version, and again from the restart", async () => {
    const { weft } = await backend.open({ triggers })
    await publish(weft, "charge", buildOrderGraph())
    const first = await waitForEnd(weft.start({ workflow: "charge", triggerInput: { amount: 40 }, subjectId: "s" }))
    await weft.workflows.publish(
      "charge",
      buildOrderGraph({ e: node("transform", { expression: "{'cents': amount}" }) }),
    )
    const second = await waitForEnd(first.restart())
    expect([await first.result(), await second.result()]).toEqual([{ amount: 4000 }, { cents: 4000 }])
    expect(await second.describe()).toMatchObject({ sourceRunId: first.id, subjectId: "s" })
    expect(await (await second.restart()).result()).toEqual({ cents: 4000 })
  })

  it("forks a trigger with the parsed input or an edit of it, also in a child run", async () => {
    const { weft } = await backend.open({ triggers })
    await publish(weft, "charge", buildOrderGraph())
    const parent = await waitForEnd(
      weft.start({ graph: graph({ c: callWorkflow("charge") }), triggerInput: { amount: 40 } }),
    )
    const child = await waitForEnd(weft.getRun((await weft.listRuns({ parentRunId: parent.id }))[0].id))
    expect(await (await child.fork({ from: "t" })).result()).toEqual({ amount: 4000 })
    expect(await (await child.fork({ from: "t", output: { amount: 4500 } })).result()).toEqual({ amount: 4500 })
    expect(await getRejection(child.fork({ from: "t", output: { amount: "45" } }))).toMatchObject({
      _tag: "TriggerInputError",
    })
  })

  it("does not pass a parsed input to another kind of trigger", async () => {
    const { weft } = await backend.open({ triggers: { ...triggers, other: triggers.order } })
    await publish(weft, "charge", buildOrderGraph())
    const run = await waitForEnd(weft.start({ workflow: "charge", triggerInput: { amount: 40 } }))
    await weft.workflows.publish("charge", graph({ t: node("trigger", { triggerKind: "other" }) }))
    expect((await getRejection(run.restart())).message).toContain('parsed for the trigger "order"')
  })

  it("restarts only once an unknown outcome is reconciled and the write is confirmed", async () => {
    const inFlight = createGate()
    const pay = createRecordingTool(() => (pay.calls.length === 1 ? inFlight.pass() : "paid"))
    const { weft } = await backend.open({ tools: { pay } })
    const run = await weft.start({ graph: graph({ p: tool("pay") }) })
    await inFlight.reached
    await run.cancel()
    const [wait] = await waitForOpenWaits(weft, run)
    inFlight.open()
    expect(await getRejection(run.restart({ confirmWrites: true }))).toMatchObject({
      _tag: "UnreconciledError",
      waitIds: [wait.id],
    })
    await weft.reconcile(wait.id, { outcome: "succeeded" })
    expect(await getRejection(run.restart())).toMatchObject({
      _tag: "UnconfirmedWritesError",
      writes: [{ runId: run.id, path: "p", toolId: "pay" }],
    })
    expect(pay.calls).toHaveLength(1)
    expect(await (await run.restart({ confirmWrites: true })).result()).toBe("paid")
    expect(new Set(pay.calls.map(({ key }) => key)).size).toBe(2)
  })

  const operations = {
    resume: (run, options?) => run.resume(options),
    restart: (run, options?) => run.restart(options),
    fork: (run, options?) => run.fork({ from: "c", ...options }),
  }
  const pairs = Object.keys(operations).flatMap((first) => Object.keys(operations).map((second) => [first, second]))
  it.each(pairs.filter((pair) => String(pair) !== "resume,resume"))(
    "after a %s has paid, a %s of the same failed run needs confirmation",
    async (first, second) => {
      const [outage, pay] = [createOutage(), createRecordingTool()]
      const { weft } = await backend.open({ tools: { check: outage.tool, pay } })
      const failed = await waitForEnd(weft.start({ graph: graph({ c: outage.node, p: tool("pay") }) }))
      outage.isUp = true
      const paid = await waitForEnd(operations[first](failed))
      expect((await getRejection(operations[second](failed))).writes).toEqual([
        { runId: paid.id, path: "p", toolId: "pay" },
      ])
      expect(pay.calls).toHaveLength(1)
      await waitForEnd(operations[second](failed, { confirmWrites: true }))
      expect(pay.calls).toHaveLength(2)
    },
  )

  it("pays once when a restart is requested three times at once, and lets read-only restarts overlap", async () => {
    const [outage, pay] = [createOutage(), createRecordingTool()]
    const { weft } = await backend.open({ tools: { check: outage.tool, pay } })
    const writer = await waitForEnd(weft.start({ graph: graph({ c: outage.node, p: tool("pay") }) }))
    const reader = await waitForEnd(weft.start({ graph: graph({ c: outage.node }) }))
    outage.isUp = true
    const restartThrice = (run) => Promise.allSettled([1, 2, 3].map(() => waitForEnd(run.restart())))
    const describeAll = (outcomes) => outcomes.map(({ reason }) => reason?._tag ?? "started").toSorted()
    expect(describeAll(await restartThrice(writer))).toEqual([
      "UnconfirmedWritesError",
      "UnconfirmedWritesError",
      "started",
    ])
    expect(pay.calls).toHaveLength(1)
    expect(describeAll(await restartThrice(reader))).toEqual(["started", "started", "started"])
  })

  it("asks before a restart assigns an interrupted idempotent write a new key", async () => {
    const inFlight = createGate()
    const { weft } = await backend.open({ tools: { save: { ...IDEMPOTENT, run: inFlight.pass } } })
    const run = await weft.start({ graph: graph({ s: tool("save") }) })
    await inFlight.reached
    await waitForStep(run, "s", "running")
    await run.cancel()
    inFlight.open()
    expect((await getRejection(run.restart())).writes).toEqual([{ runId: run.id, path: "s", toolId: "save" }])
    expect(await (await waitForEnd(run.resume())).status()).toMatchObject({ status: "completed" })
  })

  it.each(["resume", "retryFailedItems", "fork", "restart"])("%s rejects an unknown option by name", async (name) => {
    const { weft } = await backend.open()
    const run = await waitForEnd(weft.start({ graph: graph({ f: tool("fail") }) }))
    const error = await getRejection(run[name]({ ...(name === "fork" && { from: "f" }), confirmWrite: true }))
    expect(error).toMatchObject({ _tag: "InvalidRequestError", message: expect.stringContaining("confirmWrite") })
  })

  it("parses a reconciled output with the tool's outputSchema, and keeps the wait open for a bad one", async () => {
    const inFlight = createGate()
    const outputSchema = z.object({ cents: z.number().transform((dollars) => dollars * 100) })
    const { weft, restart } = await backend.open({ tools: { pay: { run: inFlight.pass, outputSchema } } })
    const run = await weft.start({ graph: graph({ p: tool("pay") }) })
    await inFlight.reached
    await restart()
    const [wait] = await waitForOpenWaits(weft, run)
    for (const output of [null, undefined, { cents: "4" }]) {
      expect(await getRejection(weft.reconcile(wait.id, { outcome: "succeeded", output }))).toMatchObject({
        _tag: "InvalidRequestError",
        message: expect.stringContaining('output does not match the outputSchema of "pay"'),
      })
    }
    await weft.reconcile(wait.id, { outcome: "succeeded", output: { cents: 4 } })
    expect(await run.result()).toEqual({ cents: 400 })
  })

  it("rejects an idempotency key that belongs to another workflow or graph", async () => {
    const { weft } = await backend.open()
    for (const slug of ["charge", "ship"]) await publish(weft, slug, graph({}))
    const start = (target) => weft.start({ ...target, idempotencyKey: "order-1" })
    const first = await start({ workflow: "charge" })
    await weft.workflows.publish("charge", graph({ e: tool("echo") }))
    expect((await start({ workflow: "charge" })).id).toBe(first.id)
    for (const target of [{ workflow: "ship" }, { graph: graph({ e: tool("add") }) }])
      expect(await getRejection(start(target))).toMatchObject({ _tag: "IdempotencyConflictError" })
    expect(await weft.listRuns()).toHaveLength(1)
  })

  it("keeps a trial's idempotency key, thread turn and concurrency slot apart from real runs", async () => {
    const [pay, lookup] = [createRecordingTool(() => "paid"), createGate()]
    const { weft } = await backend.open({ tools: { pay, look: { sideEffect: "read", run: lookup.pass } } })
    const shared = { idempotencyKey: "invoice-9", threadId: "chat", concurrency: { key: "tenant", limit: 1 } }
    const trialRequest = {
      ...shared,
      graph: graph({ l: tool("look"), p: tool("pay") }),
      simulate: true,
      liveReads: true,
    }
    const trial = await weft.start(trialRequest)
    await lookup.reached
    expect(await (await weft.start({ ...shared, graph: graph({ p: tool("pay") }) })).result()).toBe("paid")
    lookup.open()
    expect([await trial.result(), (await weft.start(trialRequest)).id]).toEqual([{ simulated: true }, trial.id])
    expect(pay.calls).toHaveLength(1)
  })

  it("notifies the host of no trial's result, and of a trial's wait only if its call is real", async () => {
    const notifications: string[] = []
    const listen = (name) => (context) => void notifications.push(`${name} ${context.subjectId}`)
    const callbacks = Object.fromEntries(["onRunComplete", "onRunFailed", "onWait"].map((name) => [name, listen(name)]))
    const { weft } = await backend.open({
      tools: { pay: createRecordingTool(undefined, { needsApproval: true }) },
      ...callbacks,
    })
    const requests = {
      trial: { simulate: true },
      denied: { simulate: true },
      live: { simulate: true, liveToolIds: ["pay"] },
      preview: { isPreview: true },
      real: {},
    }
    for (const [subjectId, options] of Object.entries(requests)) {
      const run = await weft.start({ graph: graph({ p: tool("pay") }), subjectId, ...options })
      await weft.decide((await waitForOpenWaits(weft, run))[0].id, { approved: subjectId !== "denied" })
      await collectEvents(run)
    }
    await waitUntil(() =>
      expect(notifications.toSorted()).toEqual(["onRunComplete real", "onWait live", "onWait preview", "onWait real"]),
    )
  })

  it("shows a trial the real thread, and never a real run the trial", async () => {
    const model = ({ prompt }) => prompt.flatMap(({ role, content }) => (role === "user" ? content[0].text : [])).join()
    const { weft } = await backend.open({ model })
    const sendMessage = async (triggerInput, simulate?, actorId?) => {
      const run = await waitForEnd(
        weft.start({ graph: graph({ a: agent() }), threadId: "c", triggerInput, simulate, actorId }),
      )
      return (await run.result()).text
    }
    expect([
      await sendMessage("one"),
      await sendMessage("test", true),
      await sendMessage("again", true),
      await sendMessage("other", true, "user-2"),
      await sendMessage("two"),
    ]).toEqual(["one", "one,test", "one,test,again", "one,other", "one,two"])
    expect(await weft.threadMessages("c")).toHaveLength(4)
  })

  it.each([
    ["an agent", graph({ a: agent({ toolIds: ["pay"] }) })],
    ["a child's tool node", graph({ c: node("workflow", { workflowId: "payout", inputs: { order: ref("t") } }) })],
  ])("rejects in a thread's next run the call of %s whose outcome is unknown", async (_name, firstGraph) => {
    const inFlight = createGate()
    const pay = createRecordingTool(() => (pay.calls.length === 1 ? inFlight.pass() : "paid"), {
      inputSchema: z.object({ order: z.string() }),
      summarize: () => "redacted",
    })
    const results = []
    function model({ prompt }) {
      const { role, content } = prompt.at(-1)
      results.push(prompt.flatMap(({ role, content }) => (role === "tool" ? content[0].output : [])))
      return role === "tool"
        ? "done"
        : { toolCalls: [{ name: "pay", input: { order: content[0].text, extra: results.length } }] }
    }
    const { weft } = await backend.open({ tools: { pay }, model })
    await publish(weft, "payout", graph({ p: tool("pay", { order: ref("t", "order") }) }))
    const sendMessage = (triggerInput, chat = graph({ a: agent({ toolIds: ["pay"] }) })) =>
      weft.start({ graph: chat, threadId: "chat", triggerInput })
    const first = await sendMessage("A", firstGraph)
    await inFlight.reached
    await first.cancel()
    const [wait] = await waitForOpenWaits(weft, first)
    inFlight.open()

    await waitForEnd(sendMessage("A"))
    expect(results.at(-1).at(-1)).toEqual({
      type: "execution-denied",
      reason:
        'An earlier call of "pay" may have taken effect: its outcome is unknown until an operator reconciles it. The identical call is rejected until then.',
    })
    await waitForEnd(sendMessage("B"))
    await weft.reconcile(wait.id, { outcome: "retry" })
    await waitForEnd(sendMessage("A"))
    expect(pay.calls.map(({ args }) => args.order)).toEqual(["A", "B", "A"])
  })

  it("shows a thread what became of a call that was reconciled after its run had ended", async () => {
    const inFlight = createGate()
    const { weft } = await backend.open({ tools: { pay: inFlight.pass }, model: [{ toolCalls: [{ name: "pay" }] }] })
    const run = await weft.start({ graph: graph({ a: agent({ toolIds: ["pay"] }) }), threadId: "chat" })
    await inFlight.reached
    await run.cancel()
    const [wait] = await waitForOpenWaits(weft, run)
    inFlight.open()
    const getResult = async () => (await weft.threadMessages("chat")).at(-1).content[0].output
    expect(await getResult()).toEqual({ type: "error-text", value: expect.stringContaining("outcome is unknown") })
    await weft.reconcile(wait.id, { outcome: "succeeded", output: { refundId: "r1" } })
    expect(await getResult()).toEqual({ type: "json", value: { refundId: "r1" } })
  })
}
