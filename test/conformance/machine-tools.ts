import { expect, it } from "vitest"
import { defineMachine, NonRetryableError } from "weft-sdk/engine"
import { z } from "zod"
import { literal } from "../support/graphs.ts"
import { createGate, createRecordingTool } from "../support/host.ts"
import { getRejection, waitForOpenWaits, waitUntil } from "./wait.ts"

const FINAL = { type: "final" }
const ARGS = { order: "context.order", currency: literal("EUR") }

function defineRefundMachine(stateFields = {}, states = {}) {
  const invoke = { src: "callTool", input: { name: "refund" }, onDone: "refunded", onError: "failed" }
  return defineMachine({
    tools: { refund: { toolId: "shop.refund", args: ARGS, resultKey: "receipt" } },
    events: { close: null },
    context: { order: "string", receipt: "string" },
    machine: {
      initial: "refunding",
      states: { refunding: { invoke, ...stateFields }, refunded: FINAL, failed: FINAL, ...states },
    },
  })
}

export function testMachineTools(backend) {
  async function startRefund(run, settings = {}, request = {}) {
    const refund = createRecordingTool(run, { outputSchema: z.string(), ...settings })
    const opened = await backend.open({ tools: { "shop.refund": refund } })
    const triggerInput = { order: "A1" }
    return {
      ...opened,
      refund,
      run: await opened.weft.start({ graph: defineRefundMachine(), triggerInput, ...request }),
    }
  }

  it("calls a registered tool once it is approved, and guards that write against a restart", async () => {
    const { weft, run, refund, restart } = await startRefund(() => "R1", { needsApproval: true })
    const [wait] = await waitForOpenWaits(weft, run)
    expect([wait.toolId, wait.summary]).toEqual(["shop.refund", { order: "A1", currency: "EUR" }])
    await restart()
    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toEqual({ value: "refunded", context: { order: "A1", receipt: "R1" } })
    const expected = { _tag: "UnconfirmedWritesError", writes: [{ toolId: "shop.refund" }] }
    expect(await getRejection(run.restart())).toMatchObject(expected)
    expect(refund.calls.map(({ args }) => args)).toEqual([{ order: "A1", currency: "EUR" }])
  })

  it("takes onError after a denial", async () => {
    const { weft, run, refund } = await startRefund(() => "R1", { needsApproval: true })
    await weft.decide((await waitForOpenWaits(weft, run))[0].id, { approved: false })
    expect([(await run.result()).value, refund.calls.length]).toEqual(["failed", 0])
  })

  it.each([
    ["a final error", { recovery: "idempotent-write" }, 1],
    ["invalid arguments", { inputSchema: z.object({ order: z.number() }) }, 0],
  ])("takes onError after %s", async (_name, settings, callCount) => {
    const { run, refund } = await startRefund(() => Promise.reject(new NonRetryableError("Too late.")), settings)
    expect([(await run.result()).value, refund.calls.length]).toEqual(["failed", callCount])
  })

  it("cancels the approval of a state that a timer has left", async () => {
    const graph = defineRefundMachine({ after: { 300: "expired" } }, { expired: { on: { close: "failed" } } })
    const { weft, run, refund } = await startRefund(() => "R1", { needsApproval: true }, { graph })
    await waitUntil(async () => {
      expect((await weft.listWaits({ runId: run.id })).map(({ kind }) => kind)).toEqual(["event"])
    })
    await run.sendChannel("close")
    expect([(await run.result()).value, refund.calls.length]).toEqual(["failed", 0])
  })

  it.each([
    [{ outcome: "succeeded", output: "R0" }, "refunded", "R0", 1],
    [{ outcome: "retry" }, "refunded", "R1", 2],
    [{ outcome: "failed" }, "failed", null, 1],
  ])("stays in its state after a lost response, until %j", async (answer, value, receipt, callCount) => {
    const { weft, run, refund } = await startRefund(
      () => (refund.calls.length === 1 ? Promise.reject(new Error("HTTP 502")) : "R1"),
      { summarize: ({ order }) => `Refund ${order}` },
    )
    const [wait] = await waitForOpenWaits(weft, run)
    expect(wait).toMatchObject({ kind: "reconciliation", toolId: "shop.refund", summary: "Refund A1" })
    const rejection = await getRejection(weft.reconcile(wait.id, { outcome: "succeeded", output: 1 }))
    expect(rejection.message).toContain("outputSchema")
    await weft.reconcile(wait.id, answer)
    expect(await run.result()).toMatchObject({ value, context: { receipt } })
    expect(refund.calls.map(({ key }) => key)).toEqual(Array(callCount).fill(wait.idempotencyKey))
  })

  it("does not repeat a call that a crash interrupted", async () => {
    const inFlight = createGate()
    const { weft, run, refund, restart } = await startRefund(inFlight.pass)
    await inFlight.reached
    await restart()
    await weft.reconcile((await waitForOpenWaits(weft, run))[0].id, { outcome: "succeeded", output: "R0" })
    expect([(await run.result()).context.receipt, refund.calls.length]).toEqual(["R0", 1])
  })

  it("simulates the call in a trial", async () => {
    const { run, refund } = await startRefund(() => "R1", {}, { simulate: true })
    expect([(await run.result()).value, refund.calls.length]).toEqual(["refunded", 0])
  })

  it("rejects the start if the host lacks the tool", async () => {
    const { weft } = await backend.open({ tools: { "shop.refunds": () => "R1" } })
    expect((await getRejection(weft.start({ graph: defineRefundMachine() }))).message).toContain(
      `config.definition.tools.refund.toolId: there is no tool "shop.refund". Did you mean "shop.refunds"?`,
    )
  })
}
