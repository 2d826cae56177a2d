import { expect, it } from "vitest"
import { replayRun } from "weft-sdk/eval"
import { z } from "zod"
import { agent, graph, http, node, ref, tool, withCompensation } from "../support/graphs.ts"
import { createGate, createRecordingTool, IDEMPOTENT } from "../support/host.ts"
import { ALLOW_LOOPBACK, startApi } from "../support/loopback-api.ts"
import { collectEvents } from "./cases.ts"
import { findStep, getRejection, waitForOpenWaits, waitForStatus } from "./wait.ts"

const inputSchema = z.object({
  amount: z.number().max(100),
  card: z.string().optional(),
  memo: z.string().optional(),
  nonce: z.string().default(() => crypto.randomUUID()),
})
const createPay = (execute = () => "paid", settings = {}) =>
  createRecordingTool(execute, { inputSchema, needsApproval: true, ...settings })
const listAmounts = ({ calls }) => calls.map(({ args }) => args.amount)
const callPay = (amount) => ({ toolCalls: [{ name: "pay", input: { amount } }] })

async function correct(weft, run, corrections) {
  const [wait] = await waitForOpenWaits(weft, run)
  await weft.decide(wait.id, { approved: true, corrections })
  return wait
}

export function testCorrections(backend) {
  it("rejects invalid corrections, and makes the call with valid ones and the defaults that were shown", async () => {
    const summarize = ({ card, ...shown }) => ({ ...shown, card: card.slice(-2) })
    const pay = createPay(undefined, { summarize })
    const { weft } = await backend.open({ tools: { pay } })
    const run = await weft.start({ graph: graph({ p: tool("pay", { amount: 90, card: "4242", memo: "x" }) }) })
    const [wait] = await waitForOpenWaits(weft, run)
    for (const [decision, message] of [
      [{ approved: true, corrections: { amount: 101 } }, "not valid: amount"],
      [{ approved: true, corrections: { amount: null } }, "not valid: amount"],
      [{ approved: true, corrections: { card: "1" } }, '"card" cannot be corrected'],
      [{ approved: false, corrections: { amount: 1 } }, "only if approved"],
    ])
      expect((await getRejection(weft.decide(wait.id, decision))).message).toContain(message)
    await correct(weft, run, { amount: 9, memo: null })
    await collectEvents(run)
    expect(pay.calls.map(({ args }) => args)).toEqual([{ amount: 9, card: "4242", nonce: wait.summary.nonce }])
    expect((await findStep(run, "p")).meta.args).toEqual({ amount: 9, card: "4242" })
    const [entry] = await weft.listAuditEntries({ runId: run.id })
    expect(entry.corrections).toEqual({ amount: { from: 90, to: 9 }, memo: { from: "x", to: null } })
    expect((await getRejection(run.restart())).writes).toHaveLength(1)
  })

  it.each(["a replay", "a resume"])("undoes the corrected amount after a crash and %s", async (mode) => {
    const gate = createGate()
    const pay = createPay(() => (pay.calls.length === 1 ? gate.pass() : "paid"))
    const undo = createRecordingTool(() => "undone", IDEMPOTENT)
    const { weft, restart } = await backend.open({ tools: { pay, undo } })
    const args = { amount: ref("t", "order.total"), memo: "fixed" }
    const p = withCompensation(tool("pay", args), "undo", { order: ref("t", "order") })
    const triggerInput = { order: { id: "A", total: 90 } }
    let run = await weft.start({ graph: graph({ p, hold: node("wait", { channel: "go" }) }), triggerInput })
    expect((await getRejection(correct(weft, run, { memo: "other" }))).message).toContain("cannot be corrected")
    await correct(weft, run, { amount: 9 })
    await gate.reached
    await restart()
    const [unknown] = await waitForOpenWaits(weft, run)
    expect(unknown).toMatchObject({ kind: "reconciliation", summary: { amount: 9 } })
    await weft.reconcile(unknown.id, { outcome: "retry" })
    await waitForOpenWaits(weft, run)
    if (mode === "a resume") {
      await run.cancel({ force: true })
      run = await run.resume()
      await waitForOpenWaits(weft, run)
    } else await restart()
    await run.cancel()
    await waitForStatus(run, "cancelled")
    expect(listAmounts(pay)).toEqual([9, 9])
    expect((await findStep(run, "p")).meta.args.amount).toBe(9)
    expect(undo.calls.map(({ args }) => args)).toEqual([{ order: { id: "A", total: 9 } }])
  })

  it("tells the model of a correction", async () => {
    const pay = createPay()
    const { weft } = await backend.open({ tools: { pay }, model: [callPay(90), "Done."] })
    const run = await weft.start({ graph: graph({ a: agent({ toolIds: ["pay"] }) }) })
    await correct(weft, run, { amount: 9 })
    await collectEvents(run)
    const [{ output }] = (await run.messages()).find(({ role }) => role === "tool").content
    expect(output.value).toEqual({ note: expect.stringContaining('{"amount":9}'), result: "paid" })
    expect(listAmounts(pay)).toEqual([9])
    expect((await findStep(run, "a")).meta.steps[0].toolCalls).toMatchObject([{ input: { amount: 9 } }])
    const replayed = await replayRun({ fixture: await run.fixture() })
    expect(replayed).toMatchObject({ divergence: undefined, output: await run.result() })
  })

  it("repeats a corrected call with an unknown outcome under neither of its amounts", async () => {
    // The payment is made, and its result fails the outputSchema.
    const pay = createPay(() => null, { outputSchema: z.string() })
    const turns = [callPay(90), "Done.", callPay(90), callPay(9), "Done."]
    let turnCount = 0
    const { weft } = await backend.open({ tools: { pay }, model: () => turns[turnCount++] })
    const payer = agent({ toolIds: ["pay"] })
    const run = await weft.start({ graph: graph({ a: payer, b: payer }) })
    await correct(weft, run, { amount: 9 })
    await collectEvents(run)
    expect([turnCount, listAmounts(pay)]).toEqual([turns.length, [9]])
    expect((await findStep(run, "a")).meta.steps[0].toolCalls).toMatchObject([
      { input: { amount: 9 }, error: expect.any(String) },
    ])
  })

  it("corrects the body of an HTTP request, and neither its URL nor a value's type", async () => {
    const api = await startApi(() => ({}))
    const { weft } = await backend.open(ALLOW_LOOPBACK)
    const refund = http("POST", api.url, { body: ref("t"), needsApproval: true })
    const run = await weft.start({ graph: graph({ refund }), triggerInput: { amount: 90, order: "A" } })
    for (const corrections of [{ url: `${api.url}/other` }, { amount: "9" }])
      expect(await getRejection(correct(weft, run, corrections))).toMatchObject({ _tag: "InvalidRequestError" })
    await correct(weft, run, { amount: 9 })
    await run.result()
    expect(api.requests).toMatchObject([{ body: '{"amount":9,"order":"A"}' }])
  })
}
