import { expect, it } from "vitest"
import { z } from "zod"
import { graph, node, tool } from "../support/graphs.ts"
import { createRecordingTool } from "../support/host.ts"
import { getRejection, waitForOpenWaits, waitForStatus } from "./wait.ts"

export function testAudit(backend) {
  it("records each change to a run once, with who and why, and deletes it with the run", async () => {
    // The payment is made, and its result fails the outputSchema.
    const pay = createRecordingTool(() => null, { outputSchema: z.string() })
    const { weft } = await backend.open({ tools: { pay } })
    const nodes = {
      ask: node("approval", { title: "Refund?" }),
      listen: node("wait", { channel: "chat" }),
      pay: tool("pay"),
      again: node("approval", { title: "Close the ticket?" }),
    }
    const run = await weft.start({ graph: graph(nodes) })
    const [approval] = await waitForOpenWaits(weft, run)
    for (const requestedBy of ["sender", "duplicate"]) await run.sendChannel("chat", "hi", { key: "k", requestedBy })
    await weft.decide(approval.id, { approved: true, decidedBy: "approver", note: "Damaged" })
    const late = await getRejection(weft.decide(approval.id, { approved: false, decidedBy: "late" }))
    expect(late.message).toContain('by "approver"')
    await waitForStatus(run, "failed")
    await getRejection(run.sendChannel("chat", "hi", { requestedBy: "rejected" }))
    await getRejection(run.resume({ requestedBy: "rejected" }))
    await run.cancel({ requestedBy: "no effect" })
    const [unknown] = await waitForOpenWaits(weft, run)
    await weft.reconcile(unknown.id, {
      outcome: "succeeded",
      output: "paid",
      decidedBy: "operator",
      note: "In the ledger",
    })
    const resumed = await run.resume({ requestedBy: "repairer", reason: "Outage" })
    await run.resume({ requestedBy: "duplicate" })
    await waitForOpenWaits(weft, resumed)
    for (const requestedBy of ["canceller", "duplicate"]) await resumed.cancel({ requestedBy, reason: "Solved" })

    const entries = await weft.listAuditEntries()
    const byAuthor = Object.fromEntries(entries.map((entry) => [entry.requestedBy, entry]))
    expect(byAuthor).toMatchObject({
      sender: { action: "message", runId: run.id, channel: "chat" },
      approver: { action: "decision", approved: true, reason: "Damaged", title: "Refund?", path: approval.path },
      operator: { action: "reconciliation", outcome: "succeeded", reason: "In the ledger", toolId: "pay" },
      repairer: { action: "resume", runId: resumed.id, reason: "Outage" },
      canceller: { action: "cancel", runId: resumed.id, reason: "Solved" },
    })
    expect(entries).toHaveLength(5)
    expect(entries.map(({ at }) => at)).toEqual(entries.map(({ at }) => at).toSorted((a, b) => b - a))
    const listAuthors = async ({ id }) =>
      (await weft.listAuditEntries({ runId: id })).map(({ requestedBy }) => requestedBy).toSorted()
    expect(await listAuthors(run)).toEqual(["approver", "operator", "repairer", "sender"])
    expect(await listAuthors(resumed)).toEqual(["canceller", "repairer"])
    for (const [index, { cursor }] of entries.entries())
      expect(await weft.listAuditEntries({ before: cursor, limit: 2 })).toEqual(entries.slice(index + 1, index + 3))
    expect(await getRejection(weft.listAuditEntries({ before: "yesterday" }))).toMatchObject({
      _tag: "InvalidRequestError",
    })

    await weft.deleteRuns({ runId: run.id })
    expect(await weft.listAuditEntries()).toEqual([])
  })
}
