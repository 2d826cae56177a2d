import { expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { getRejection, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

it("limits the audit trail and corrections by scope, runFilter and authorize", async () => {
  const pay = createRecordingTool(() => "paid", { needsApproval: true, summarize: ({ amount }) => ({ amount }) })
  const weft = await openWeft(undefined, { config: createTestConfig({ tools: { pay } }) })
  const connect = (context, options = {}) =>
    createInProcessWfDataClient(weft.createHandler({ resolveContext: () => context, ...options }))
  const operator = connect({ userId: "operator" })
  const approver = connect({ userId: "customer", scopes: ["runs:approve"] })
  const start = (subjectId) => weft.start({ graph: graph({ p: tool("pay", { amount: 9, card: "4242" }) }), subjectId })
  const [paid, cancelled] = [await start("a"), await start("b")]
  const [{ id: waitId }] = await waitForOpenWaits(weft, paid)

  expect((await operator.getWaitForm({ waitId })).correctable.values).toEqual({ amount: 9 })
  expect(await approver.getWaitForm({ waitId })).toEqual({})
  expect(await connect({ runFilter: { subjectId: "b" } }).getWaitForm({ waitId })).toBeNull()
  const correction = { waitId, approved: true, corrections: { amount: 900 } }
  const uninspecting = connect({}, { authorize: (_context, action) => action !== "inspect" })
  for (const caller of [approver, uninspecting])
    expect(await getRejection(caller.decide(correction))).toMatchObject({ status: 403 })
  await approver.decide({ waitId, approved: true })
  await paid.result()
  await operator.cancelRun(cancelled.id, { reason: "Duplicate" })

  const list = async (caller, params = {}) =>
    (await caller.listAuditEntries(params)).entries.map(({ action, requestedBy }) => `${action} ${requestedBy}`)
  expect(await list(operator)).toEqual(["cancel operator", "decision customer"])
  expect(await list(approver)).toEqual(["decision customer"])
  const { next } = await operator.listAuditEntries({ limit: 1 })
  expect(await list(operator, { before: next })).toEqual(["decision customer"])
  for (const caller of [
    connect({ runFilter: { subjectId: "b" } }),
    connect({}, { authorize: (_context, _action, run) => run.subjectId === "b" }),
  ])
    expect([await list(caller), await list(caller, { runId: paid.id })]).toEqual([["cancel operator"], []])
  expect(JSON.stringify(await operator.listAuditEntries())).not.toContain("4242")
})
