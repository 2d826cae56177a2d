import { expect, it, vi } from "vitest"
import { replayRun } from "weft-sdk/eval"
import { agent, graph, node, ref, tool } from "../../../../test/support/graphs.ts"
import { createClient, waitForEnd, captureError, waitForOpenWait } from "./client.ts"

const all = (...checks) => ({ op: "and", checks })
const expectText = (value) => ({ type: "output_match", path: "text", match: "contains", value })

export function testEvals(getUrl) {
  const createCaller = (caller = {}) => createClient(getUrl("a"), caller)
  const client = new Proxy({}, { get: (_, name) => createCaller()[name] })
  const waitForReport = ({ evalRunId }) =>
    vi.waitUntil(
      async () => {
        const report = await client.getEvalRun(evalRunId)
        return report.run.status !== "running" && report
      },
      { timeout: 30_000, interval: 50 },
    )
  const buildDeskGraph = (toolIds) =>
    graph({ gate: node("approval", { title: "Go?" }), a: agent({ toolIds }) }, "t>gate?yes>a>o gate?no>o")

  it("runs a set durably against a version and a draft, and puts the regression first", async () => {
    const { workflowId } = await client.createWorkflow({ name: "Judged", graph: buildDeskGraph(["lookup", "refund"]) })
    const { setId } = await client.createEvalSet({ name: "Desk", targetKind: "workflow", targetId: "judged" })
    const rows = [
      { name: "answers", checks: all(expectText("done")) },
      { name: "refunds", checks: all({ type: "tool_called", toolId: "refund", called: true }) },
    ]
    expect(await client.importEvalRows({ setId, rows })).toEqual({ changed: 2 })
    const first = await waitForReport(await client.runEvals({ setIds: [setId] }))
    expect(first.run).toMatchObject({ status: "completed", label: "version 1", total: 2, passed: 2 })
    expect(first.results[0].costUsd).toBeCloseTo(0.04)
    expect(JSON.stringify(await client.getRun(first.results[1].wfRunId))).toContain(`"simulated":true`)

    await client.updateDraft({ workflowId, graph: buildDeskGraph(["lookup"]) })
    const second = await waitForReport(await client.runEvals({ setIds: ["desk"], draft: true }))
    const report = await client.compareEvalRuns({ evalRunId: second.run.id })
    expect(report.baselineRun.id).toBe(first.run.id)
    expect(report.rows.map(({ rowName, change, reason }) => [rowName, change, reason])).toEqual([
      ["refunds", "regressed", `"refund" was not called.`],
      ["answers", "same", null],
    ])
    expect((await client.listEvalRuns({ setId })).map(({ passed }) => passed)).toEqual([1, 2])
    expect(await client.cancelEvalRun(second.run.id)).toEqual({ ok: true })
    expect((await captureError(createCaller({ runFilter: { actorId: "eve" } }).listEvalRuns())).status).toBe(403)
    expect(
      (await captureError(createCaller({ scopes: ["definitions:edit"] }).runEvals({ setIds: [setId] }))).status,
    ).toBe(403)
  })

  it("lets a caller start, grade and total rows itself", async () => {
    const { set, rows } = await client.getEvalSet("desk")
    const { evalRunId } = await client.createEvalRun({ setIds: [set.id] })
    const { wfRunId } = await client.startEvalRun({ evalRunId, rowId: rows[0].id })
    await waitForEnd(client, { runId: wfRunId })
    expect(await client.gradeEvalResult({ evalRunId, rowId: rows[0].id, wfRunId })).toMatchObject({ status: "pass" })
    await client.recordEvalFailure({ evalRunId, rowId: rows[1].id, error: "It never started." })
    expect(await client.finalizeEvalRun({ evalRunId })).toMatchObject({ total: 2, passed: 1, failed: 1, errors: 1 })
    expect((await captureError(client.startEvalRun({ evalRunId, rowId: rows[0].id }))).status).toBe(409)
  })

  it("rejects an outdated row and unknown check targets, and repeats a denial", async () => {
    const { set, rows } = await client.getEvalSet("desk")
    const row = { id: rows[0].id, setId: set.id, name: "answers", revision: rows[0].revision }
    expect(await client.upsertEvalRow({ ...row, description: "First" })).toEqual({ rowId: row.id, revision: 1 })
    expect((await captureError(client.upsertEvalRow({ ...row, description: "Lost" }))).status).toBe(409)
    expect((await client.getEvalSet("desk")).rows[0]).toMatchObject({ description: "First", revision: 1 })
    expect((await client.listEvalCheckTargets(set.id)).nodes.map(({ id }) => id).toSorted()).toEqual([
      "a",
      "gate",
      "o",
      "t",
    ])
    const checks = all({ type: "node_visited", nodeId: "gone", visited: false })
    expect((await captureError(client.upsertEvalRow({ ...row, revision: 1, checks }))).status).toBe(400)

    const run = await client.startRun({ workflow: "judged" })
    await client.decide({ waitId: (await waitForOpenWait(client, run)).id, approved: false })
    await waitForEnd(client, run)
    const { rowId } = await client.createEvalRowFromRun({ setId: set.id, runId: run.runId })
    const { run: report } = await waitForReport(await client.runEvals({ setIds: [set.id] }))
    const { results } = await client.getEvalRun(report.id, { rowId })
    expect(results).toMatchObject([
      { status: "pass", checkResults: [{ check: { toolId: "refund", called: false } }, {}] },
    ])
    await client.deleteEvalRow(rowId)
  })

  it("disables and prices a model, and lists its users", async () => {
    const user = { kind: "workflow", name: "Judged", isIndirect: false }
    expect((await client.getModelCatalog()).usage.model).toContainEqual(expect.objectContaining(user))
    expect(await client.listToolUsers("refund")).toContainEqual(expect.objectContaining({ kind: "eval", name: "Desk" }))
    await client.setModelEnabled({ modelId: "model", enabled: false })
    const error = await captureError(client.startRun({ workflow: "judged" }))
    await client.setModelEnabled({ modelId: "model", enabled: true })
    expect(error.message).toContain('the model "model" is disabled')
    await client.setModelPrice({ modelId: "model", price: { promptPricePerMTok: 0, completionPricePerMTok: 0 } })
    const { results } = await waitForReport(await client.runEvals({ setIds: ["desk"] }))
    await client.setModelPrice({ modelId: "model", price: null })
    expect(results.map(({ costUsd }) => costUsd)).toEqual([0, 0])
    expect((await client.getEvalRun((await client.listEvalRuns())[0].id)).results[0].costUsd).toBe(0)
  })

  it("creates a row and a fixture from a run, and edits and deletes sets", async () => {
    const finder = graph({ find: tool("lookup", { id: ref("t", "id") }) })
    const { runId } = await waitForEnd(client, await client.startRun({ graph: finder, triggerInput: { id: "7" } }))
    const file = { kind: "eval", slug: "found", name: "Found", targetKind: "workflow", target: "unsaved", rows: [] }
    const { setId } = await client.saveEvalSet({ file })
    const { rowId } = await client.createEvalRowFromRun({ setId, runId })
    await client.upsertEvalRow({ id: rowId, setId, name: "Seven" })
    expect((await client.getEvalSet(setId)).rows).toMatchObject([
      { name: "Seven", input: { payload: { id: "7" } }, tools: { fixtures: { lookup: { found: "secret-result" } } } },
    ])
    expect((await waitForReport(await client.runEvals({ setIds: [setId], graph: finder }))).run.passed).toBe(1)
    expect(await replayRun({ fixture: await client.getRunFixture(runId) })).toMatchObject({
      divergence: undefined,
      output: { found: "secret-result" },
    })

    await client.deleteEvalRow(rowId)
    await client.updateEvalSet({ setId, archived: true })
    expect(await client.listEvalSets()).toMatchObject([{ slug: "desk", rowCount: 2 }])
    await client.deleteEvalSet(setId)
    expect(await client.getEvalSet(setId)).toBeNull()
  })
}
