import { randomUUID } from "node:crypto"
import { expect, it } from "vitest"
import { graph, node } from "../../../../test/support/graphs.ts"
import { createClient, waitForEnd, waitForOpenWait } from "./client.ts"

export function testBulkJobs(getUrl) {
  it("cancels and then resumes the runs that a filter matches", async () => {
    const client = createClient(getUrl("a"))
    const search = randomUUID()
    const gated = graph({ ask: node("approval", { title: "Pay?" }) })
    const runs = await Promise.all([search, search, "other"].map((label) => client.startRun({ graph: gated, label })))
    for (const run of runs) await waitForOpenWait(client, run)
    for (const [action, status] of [["cancel"], ["resume", "cancelled"]]) {
      expect((await client.startBulkJob({ action: "resume", filter: { search } })).total).toBe(0)
      const { jobId } = await client.startBulkJob({ action, filter: { search, status } })
      await waitForEnd(client, { runId: jobId })
      expect((await client.listBulkJobs())[0]).toMatchObject({
        id: jobId,
        action,
        status: "completed",
        total: 2,
        appliedCount: 2,
      })
      await client.cancelBulkJob(jobId)
    }
    const page = await client.listRuns({ search })
    expect([page.total, page.statusCounts.cancelled]).toEqual([4, 2])
    expect(await client.getRunStatus(runs[2].runId)).toMatchObject({ status: "waiting" })
    for (const { id } of [...page.runs, { id: runs[2].runId }]) await client.cancelRun(id)
  })
}
