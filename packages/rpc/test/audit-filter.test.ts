import { expect, it } from "vitest"
import { sql } from "#internal/sql"
import { waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { graph, node } from "../../../test/support/graphs.ts"
import { runStatements } from "../../../test/support/run-rows.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { createClient } from "./support/open.ts"

it("filters the whole audit trail, and tests a limited number of entries in one request", async () => {
  const weft = await openWeft()
  const client = createClient(weft)
  const ask = graph({ ask: node("approval", { title: "Pay Müller?" }) })
  const { workflowId } = await client.createWorkflow({ name: "Payouts", graph: ask })
  const runs = {
    denied: await weft.start({ workflow: workflowId, subjectId: "Ticket-7" }),
    trial: await weft.start({ graph: ask, simulate: true }),
    cancelled: await weft.start({ graph: ask }),
  }
  for (const reason of ["denied", "trial"])
    await weft.decide((await waitForOpenWaits(weft, runs[reason]))[0].id, {
      approved: reason === "trial",
      decidedBy: "Ann",
      note: reason,
    })
  await runs.cancelled.cancel({ reason: "cancelled" })
  const listReasons = async (filter) =>
    (await client.listAuditEntries(filter)).entries.map(({ reason }) => String(reason)).toSorted()
  for (const [filter, expected] of [
    [{}, ["cancelled", "denied", "trial"]],
    [{ kind: "approved" }, ["trial"]],
    [{ kind: "cancelled" }, ["cancelled"]],
    [{ workflowId }, ["denied"]],
    [{ trials: "exclude" }, ["cancelled", "denied"]],
    [{ trials: "only", search: "ann" }, ["trial"]],
    [{ search: " MÜLLER payouts ticket-7" }, ["denied"]],
    [{ search: "müller nowhere" }, []],
  ])
    expect(await listReasons(filter), JSON.stringify(filter)).toEqual(expected)

  await runStatements(weft, [
    sql`INSERT INTO wf_audit (id, run_id, at, action, details) SELECT 'message-' || value, ${runs.denied.id}, ${Date.now() + 1}, 'message', '{}'
      FROM json_each(${JSON.stringify(Array.from({ length: 2100 }, (_, index) => index))})`,
  ])
  const first = await client.listAuditEntries({ kind: "denied" })
  expect(first).toEqual({ entries: [], next: expect.any(String) })
  expect(await client.listAuditEntries({ kind: "denied", before: first.next })).toMatchObject({
    entries: [{ reason: "denied" }],
    next: null,
  })
})
