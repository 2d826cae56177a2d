import { expect, it } from "vitest"
import { z } from "zod"
import { agent, each, graph, literal, loop, node, ref, tool, withAnyJoin } from "../support/graphs.ts"
import { createGate, createRecordingTool, hangForever } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { callWorkflow, publish } from "./children.ts"
import { findStep, getRejection, waitForOpenWaits, waitForStatus, waitForStep, waitUntil } from "./wait.ts"

const fail = tool("fail", { message: "boom" })
const say = (value) => node("passthrough", { value: literal(value) })

/** Pays, and loses the response to its first call: that result fails the `outputSchema`. */
function createUnansweredPayment() {
  const pay = createRecordingTool(() => (pay.calls.length === 1 ? null : "paid again"), { outputSchema: z.string() })
  return pay
}

export function testErrorRoutes(backend) {
  it.each(["an iteration", "a child run"])(
    "sets mayHaveRun on %s in which another call failed first",
    async (container) => {
      const gate = createGate()
      const check = async () => {
        await gate.reached
        throw new Error("boom")
      }
      const pay = createRecordingTool(async () => (await gate.pass(), null), { outputSchema: z.string() })
      const { weft } = await backend.open({ tools: { pay, check } })
      const nodes = { check: tool("check"), pay: tool("pay") }
      await publish(weft, "child", graph(nodes, "t>check t>pay>o"))
      const items = each(ref("t", "items"), nodes, {}, "item>check item>pay>o")
      const n = container === "an iteration" ? items : callWorkflow("child")
      const run = await weft.start({ graph: graph({ n }, "t>n>o n!>o"), triggerInput: { items: [1] } })
      const checkingRun = await waitUntil(async () => {
        const runs = [run, ...(await weft.listRuns({ parentRunId: run.id })).map(({ id }) => weft.getRun(id))]
        expect(runs).toHaveLength(n === items ? 1 : 2)
        return runs.at(-1)
      })
      await waitForStep(checkingRun, n === items ? "n/0/check" : "check", "failed")
      gate.open()
      expect((await run.result()).error).toMatchObject({ reason: { message: "boom" }, mayHaveRun: true })
    },
  )

  it("takes no route from an iteration in which one item failed and another was denied", async () => {
    const pay = { run: () => Promise.reject(new Error("boom")), needsApproval: ({ amount }) => amount > 1 }
    const { weft } = await backend.open({ tools: { pay } })
    const n = each(ref("t", "items"), { pay: tool("pay", { amount: ref("item") }) })
    const run = await weft.start({
      graph: graph({ n, fallback: say("paid") }, "t>n>o n!>fallback>o"),
      triggerInput: { items: [1, 2] },
    })
    await weft.decide((await waitForOpenWaits(weft, run))[0].id, { approved: false })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ToolError", includesDenial: true })
  })

  it("routes a failure with its input, across a restart, and keeps it in the trace", async () => {
    const notify = createRecordingTool()
    const { weft, restart } = await backend.open({ tools: { notify } })
    const nodes = {
      f: fail,
      next: tool("notify"),
      ask: node("approval", { title: "Go on?" }),
      handle: tool("notify", { message: ref("f", "error.message"), order: ref("f", "input.order") }),
    }
    const run = await weft.start({ graph: graph(nodes, "t>f>next>o f!>ask>handle>o"), triggerInput: { order: 7 } })
    const [wait] = await waitForOpenWaits(weft, run)
    await restart()
    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toEqual({ message: "boom", order: 7 })
    expect(notify.calls).toHaveLength(1)
    await collectEvents(run)
    const error = { _tag: "ToolError", message: "boom", nodeId: "f", path: "f", toolId: "fail" }
    const routed = { error: { ...error, reason: { _tag: "Error", message: "boom" } }, input: { order: 7 } }
    expect(await findStep(run, "f")).toMatchObject({ status: "failed", error: "boom", output: routed })
    expect((await findStep(run, "ask")).input).toEqual(routed)
    expect(await run.status()).toMatchObject({ status: "completed", error: null })
  })

  it.each([
    ["a transform", node("transform", { expression: "$error('no')" }), { _tag: "NodeError", nodeId: "n" }],
    ["a branch", node("branch", { operator: "greater_than", value: "x" }), { _tag: "NodeError", nodeId: "n" }],
    ["an agent", agent({ output: { kind: "boolean" } }), { _tag: "AgentError", nodeId: "n" }],
    ["an iteration", each(ref("t"), { f: fail }), { _tag: "ToolError", nodeId: "f", path: "n/0/f" }],
    ["a child run", callWorkflow("broken"), { _tag: "ToolError", nodeId: "n" }],
  ])("routes the failure of %s", async (_name, n, error) => {
    const { weft } = await backend.open()
    await publish(weft, "broken", graph({ f: fail }))
    const run = await weft.start({ graph: graph({ n }, "t>n!>o"), triggerInput: [1] })
    const result = await run.result()
    expect(result).toMatchObject({ error, input: [1] })
    await collectEvents(run)
    expect((await findStep(run, "o")).output).toEqual(result)
  })

  it("takes the edge that names the error's tag, and merges the routes with join: any", async () => {
    const parse = ({ text }) => JSON.parse(text)
    const { weft } = await backend.open({ tools: { parse } })
    const nodes = {
      p: tool("parse", { text: ref("t") }),
      syntax: say("syntax"),
      other: say("other"),
      merge: withAnyJoin(node("transform", { expression: "'got ' & $" })),
    }
    const flow = graph(nodes, "t>p>merge>o p?SyntaxError!>syntax>merge p!>other>merge")
    const results = []
    for (const triggerInput of ["1", "{"])
      results.push(await (await weft.start({ graph: flow, triggerInput })).result())
    expect(results).toEqual(["got 1", "got syntax"])
  })

  it("routes a denial by its decision, and along an error edge only if that names it", async () => {
    const { weft } = await backend.open({ tools: { pay: createRecordingTool(undefined, { needsApproval: true }) } })
    const deny = async (n, edges) => {
      const run = await weft.start({ graph: graph({ n, denied: say("denied"), other: say("other") }, edges) })
      await weft.decide((await waitForOpenWaits(weft, run))[0].id, { approved: false })
      return run.result().catch(({ _tag }) => _tag)
    }
    const ask = node("approval", { title: "Go?" })
    expect(await deny(ask, "t>n>o n?no>denied>o n!>other>o")).toBe("denied")
    expect(await deny(ask, "t>n>o n!>other>o")).toBe("ToolDeniedError")
    expect(await deny(tool("pay"), "t>n>o n!>other>o")).toBe("ToolDeniedError")
    expect(await deny(tool("pay"), "t>n>o n?ToolDeniedError!>denied>o n!>other>o")).toBe("denied")
  })

  it("fails with the first error if its route reaches no Output, and a resume tries that node again", async () => {
    const notify = createRecordingTool()
    const flaky = createRecordingTool(() => (flaky.calls.length === 1 ? Promise.reject(new Error("down")) : "up"))
    const { weft } = await backend.open({ tools: { notify, flaky } })
    const run = await weft.start({ graph: graph({ f: tool("flaky"), n: tool("notify") }, "t>f>o f!>n") })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ToolError", nodeId: "f" })
    expect(await (await run.resume()).result()).toBe("up")
    expect(notify.calls).toHaveLength(1)
  })

  it("keeps a handled failure in a resume, and tries only the handler again", async () => {
    const pay = createRecordingTool(() => Promise.reject(new Error("declined")))
    const flaky = createRecordingTool(() => (flaky.calls.length === 1 ? Promise.reject(new Error("down")) : "told"))
    const { weft } = await backend.open({ tools: { pay, flaky } })
    const run = await weft.start({ graph: graph({ p: tool("pay"), h: tool("flaky") }, "t>p>o p!>h>o") })
    expect(await getRejection(run.result())).toMatchObject({ nodeId: "h" })
    expect(await (await run.resume()).result()).toBe("told")
    expect(pay.calls).toHaveLength(1)
  })

  it("routes a call with an unknown outcome, and leaves its reconciliation open", async () => {
    const { weft } = await backend.open({ tools: { pay: createUnansweredPayment() } })
    const run = await weft.start({ graph: graph({ p: tool("pay"), h: say("told") }, "t>p>o p!>h>o") })
    expect(await run.result()).toBe("told")
    await collectEvents(run)
    expect(await weft.listWaits()).toMatchObject([{ kind: "reconciliation", path: "p" }])
  })

  const retryLoop = (p) => loop("$type($) = 'string'", { p }, {}, "item>p>o p!>o")
  describeRepeats("an error route", graph({ p: tool("pay"), again: tool("pay") }, "t>p>o p!>again>o"))
  describeRepeats("a loop", graph({ l: retryLoop(tool("pay")) }))
  describeRepeats("a loop around a child run", graph({ l: retryLoop(callWorkflow("payout")) }))
  function describeRepeats(name, flow) {
    it.each([
      [{ outcome: "succeeded", output: "paid" }, "paid", 1],
      [{ outcome: "failed" }, "paid again", 2],
    ])(`does not let ${name} repeat a call before its reconciliation: %o`, async (answer, result, callCount) => {
      const pay = createUnansweredPayment()
      const { weft, restart } = await backend.open({ tools: { pay } })
      await publish(weft, "payout", graph({ p: tool("pay") }))
      const run = await weft.start({ graph: flow })
      const [wait] = await waitForOpenWaits(weft, run)
      await waitForStatus(run, "waiting")
      await restart()
      expect(pay.calls).toHaveLength(1)
      await weft.reconcile(wait.id, answer)
      expect([await run.result(), pay.calls.length]).toEqual([result, callCount])
    })
  }

  it("does not let a loop repeat the call of a child run that timed out", async () => {
    const pay = createRecordingTool(() => (pay.calls.length === 1 ? hangForever() : "paid again"))
    const { weft } = await backend.open({ tools: { pay } })
    await publish(weft, "payout", graph({ p: tool("pay") }))
    const run = await weft.start({
      graph: graph({ l: retryLoop(callWorkflow("payout", { execution: { timeoutMs: 1000 } })) }),
    })
    const [wait] = await waitForOpenWaits(weft, run)
    expect(pay.calls).toHaveLength(1)
    await weft.reconcile(wait.id, { outcome: "failed" })
    expect(await run.result()).toBe("paid again")
  })
}
