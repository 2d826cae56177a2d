import { expect, it } from "vitest"
import { agent, each, graph, literal, node, ref, tool } from "../../../../test/support/graphs.ts"
import { createClient, waitForEnd, collectEvents, captureError, waitForOpenWait } from "./client.ts"
import { AGENT } from "./definitions.ts"

export function testRuns(getUrl) {
  const client = () => createClient(getUrl("a"), { userId: "ann", additionalScopes: ["runs:delete"] })
  const run = async (params) => waitForEnd(client(), await client().startRun(params))

  it("manages a webhook's path, and emits an event to its subscribers", async () => {
    const api = client()
    const { workflowId } = await api.createWorkflow({ name: "Subscriber", graph: graph({}) })
    expect(await api.getWebhookPath(workflowId)).toEqual({ path: null })
    expect((await captureError(api.rotateWebhookPath(workflowId))).code).toBe("ConflictError")
    await api.saveVersion({
      workflowId,
      graph: graph({ t: node("trigger", { triggerKind: "webhook", subscribe: true }) }),
    })
    const [first, rotated] = [await api.getWebhookPath(workflowId), await api.rotateWebhookPath(workflowId)]
    expect([await api.getWebhookPath(workflowId), rotated.path === first.path]).toEqual([rotated, false])

    const event = { triggerKind: "webhook", triggerInput: { body: 1 }, idempotencyKey: "event" }
    const { runIds } = await api.emitAll(event)
    expect([runIds.length, await api.emitAll(event)]).toEqual([1, { runIds }])
    await waitForEnd(api, { runId: runIds[0] })
    const other = createClient(getUrl("a"), { userId: "bob" })
    expect((await captureError(other.emitAll(event))).code).toBe("IdempotencyConflictError")
    await api.deleteRuns({ runId: runIds[0] })
  })

  it("emits an event, streams its run, approves it, and prices it", async () => {
    const api = client()
    const { agentId } = await api.createAgent({ name: "Triage", config: AGENT })
    const nodes = {
      t: node("trigger", { triggerKind: "ticket" }),
      ok: node("approval", { title: "Answer?" }),
      a: node("agent", { agentId }),
    }
    const { workflowId } = await api.createWorkflow({ name: "Support desk", graph: graph(nodes) })
    await api.assignWorkflow({ workflowId, triggerKind: "ticket" })
    expect((await captureError(api.emit({ triggerKind: "ticket", triggerInput: {} }))).code).toBe("TriggerInputError")

    const { runId } = await api.emit({ triggerKind: "ticket", triggerInput: { text: "Help" }, subjectId: "order_7" })
    const following = collectEvents(api, runId)
    const wait = await waitForOpenWait(api, { runId })
    expect(wait).toMatchObject({ title: "Answer?", run: { workflowName: "Support desk", subjectId: "order_7" } })
    expect((await api.getRun(runId)).steps.at(-1)).toMatchObject({
      path: "ok",
      status: "waiting",
      input: { text: "Help" },
    })
    expect(await api.getWaitForm({ waitId: wait.id })).toEqual({})
    await api.decide({ waitId: wait.id, approved: true })
    expect((await api.listAuditEntries({ runId })).entries).toMatchObject([{ action: "decision", requestedBy: "ann" }])
    expect(await captureError(api.decide({ waitId: wait.id, approved: false }))).toMatchObject({
      status: 409,
      code: "WaitDecidedError",
    })
    const events = await following
    expect(events.at(-1)).toMatchObject({ type: "status", status: "completed" })
    expect((await api.listWaits({ runId, status: "all" })).waits[0].answer).toEqual({
      approved: true,
      decidedBy: "ann",
    })

    const lastSeen = events.at(-3).cursor
    const resumed = await (
      await fetch(`${getUrl("a")}?stream=${runId}`, { headers: { "last-event-id": `${lastSeen}` } })
    ).text()
    expect(resumed.match(/(?<=^id: )\d+/gm).map(Number)).toEqual(events.slice(-2).map(({ cursor }) => cursor))

    const detail = await api.getRun(runId)
    expect(detail.run).toMatchObject({
      output: { text: "All done" },
      totalTokens: 30,
      costUsd: 0.04,
      traceUrl: `/traces/${runId}`,
    })
    expect(detail.steps.map(({ path, costUsd }) => [path, costUsd])).toEqual([
      ["t", null],
      ["ok", null],
      ["a", 0.04],
      ["o", null],
    ])
    const { workflowVersionId: knownVersionId, settledStepCursor } = detail
    expect(await api.getRun(runId, { knownVersionId, settledStepCursor })).toMatchObject({
      graph: null,
      steps: [],
      stepsPartial: true,
    })
    expect(await api.listAgentCalls({ agentId })).toMatchObject([
      { runId, workflowName: "Support desk", output: { text: "All done" } },
    ])
    expect(await api.listToolInvocations({ toolId: "lookup" })).toMatchObject([
      { runId, args: { id: "secret-arg" }, status: "completed" },
    ])
    expect(await api.listRunTriggerKinds()).toEqual(["ticket"])
    expect((await api.getDashboard()).totals).toMatchObject({
      runs: 1,
      completed: 1,
      steps: 4,
      totalTokens: 30,
      costUsd: 0.04,
    })
  })

  it("filters, searches and pages the run list", async () => {
    const api = client()
    const runs = []
    for (const label of ["100% one", "two", "three"])
      runs.push(await run({ graph: graph({}), label, correlationId: "paged" }))
    const search = async (query) =>
      api.listRuns(query).then(({ runs, total }) => [total, ...runs.map(({ label }) => label)])
    expect(await search({ correlationId: "paged", limit: 1, offset: 1 })).toEqual([3, "two"])
    expect(await search({ correlationId: "paged", offset: 9 })).toEqual([3])
    expect(await search({ search: "0% ONE" })).toEqual([1, "100% one"])
    expect(await search({ search: "t_o" })).toEqual([0])
    expect(await search({ search: "long ".repeat(20) })).toEqual([0])
    expect(await search({ search: "desk", workflowId: "support-desk", status: "completed" })).toEqual([1, null])
    expect(await search({ since: (await api.getRun(runs[2].runId)).run.createdAt })).toEqual([1, "three"])
  })

  it("pages steps and items, and restores a late step's values by itself", async () => {
    const api = client()
    const items = each(
      ref("list"),
      {
        pass: node("passthrough"),
        odd: tool("odd", { n: ref("pass"), tag: ref("t", "tag") }),
      },
      { allowFailedItems: true },
    )
    const list = node("passthrough", { value: literal([1, 2, 3]) })
    const { runId } = await run({ graph: graph({ list, items }), triggerInput: { tag: "outer" } })
    expect(await api.getRunStatus(runId)).toMatchObject({ status: "completed", failedItems: 1 })
    const { steps } = await api.getRun(runId)
    const paged = []
    for (let page = { cursor: 0, hasMore: true }; page.hasMore; paged.push(...page.steps))
      page = await api.listRunSteps({ runId, cursor: page.cursor, limit: 1 })
    expect(paged).toEqual(steps)
    expect(await api.getRunStep({ runId, path: "items/2/odd" })).toMatchObject({
      input: 3,
      output: 3,
      meta: { args: { n: 3, tag: "outer" } },
    })
    const listPathsWithin = async (within) =>
      (await api.listRunSteps({ runId, within, values: false })).steps.map(({ path }) => path)
    expect(await listPathsWithin("")).toEqual(["t", "list", "items", "o"])
    expect(await listPathsWithin("items/1")).toEqual(["items/1/item", "items/1/pass", "items/1/odd"])
    expect((await api.listRunItems({ runId, path: "items" })).items.map(({ status }) => status)).toEqual([
      "completed",
      "failed",
      "completed",
    ])
    expect(await api.listRunItems({ runId, path: "items", status: "failed" })).toMatchObject({
      total: 1,
      items: [{ index: 1 }],
    })
    expect(await api.listToolInvocations({ toolId: "odd", limit: 2 })).toHaveLength(2)
    const retried = await waitForEnd(api, await api.retryRun({ runId, mode: "failed-items" }))
    expect(retried.status).toBe("completed")
    const successor = { id: retried.runId }
    expect(await api.getRunLineage(runId)).toMatchObject({
      source: null,
      successors: [{ mode: "failed-items", run: successor }],
      continuation: successor,
    })
    expect((await api.getRunLineage(retried.runId)).source).toMatchObject({ mode: "failed-items", run: { id: runId } })
  })

  it("lists an agent's turns and a tool's failed attempts, and reads a transcript", async () => {
    const api = client()
    const flaky = tool("hang", {}, { timeoutMs: 20, retries: { limit: 1, delayMs: 1 } })
    const { runId } = await run({ graph: graph({ a: agent(), flaky }) })
    const { spans, gate } = await api.listRunSpans(runId)
    expect([spans.at(0), spans.at(-1), gate]).toMatchObject([
      { kind: "attempt", key: "flaky", attempt: 1, error: expect.stringContaining("timed out") },
      { kind: "turn", status: "completed" },
      null,
    ])
    const { meta } = await api.getRunStep({ runId, path: "a" })
    expect(await api.getRunTranscript({ runId, path: "a" })).toMatchObject({ systemPrompt: "Help.", turns: meta.steps })
    expect(await api.getRunTranscript({ runId, path: "missing" })).toBeNull()
    await api.deleteRuns({ runId })
  })

  it("truncates a huge value, and gives the rest when asked", async () => {
    const api = client()
    const { runId, output } = await run({ graph: graph({ big: tool("large", { length: 200_000 }) }) })
    const { run: summary, steps } = await api.getRun(runId)
    expect(summary).toMatchObject({ output: null, truncated: { output: { length: 200_002 } } })
    expect(Object.keys(steps[2].truncated)).toEqual(["input", "output"])
    expect((await api.getRunStep({ runId, path: "big" })).output).toBe(output)
    const { artifact } = (await collectEvents(api, runId)).find(({ type }) => type === "output")
    expect((await api.readArtifact(artifact.id)).text).toHaveLength(200_002)
  })

  it("tests a draft with its writes simulated, and forks only once they are confirmed", async () => {
    const api = client()
    const { workflowId } = await api.createWorkflow({ name: "Refunds", graph: graph({}) })
    await api.updateDraft({ workflowId, graph: graph({ r: tool("refund") }) })
    expect((await waitForEnd(api, await api.startTestRun({ workflowId }))).output).toEqual({ simulated: true })
    const pinned = await api.startTestRun({ workflowId, pins: { r: { id: 1 } } })
    expect((await waitForEnd(api, pinned)).output).toEqual({ id: 1 })
    expect((await api.getRun(pinned.runId)).pinnedNodePaths).toEqual(["r"])
    const { runId, output } = await waitForEnd(api, await api.startTestRun({ workflowId, simulate: false }))
    expect(output).toEqual({ refunded: true })
    expect(await captureError(api.forkRun({ runId, from: "r" }))).toMatchObject({
      status: 409,
      writes: [{ toolId: "refund" }],
    })
    const listSimulatedFlags = async (includeTrials) =>
      (await api.listToolInvocations({ toolId: "refund", includeTrials })).map(({ isSimulated }) => isSimulated)
    expect([await listSimulatedFlags(false), await listSimulatedFlags(true)]).toEqual([[false], [false, true, true]])
    expect((await api.getRun(pinned.runId)).simulation.simulatedNodePaths).toEqual(["r"])
    const starter = createClient(getUrl("a"), { scopes: ["runs:trigger"] })
    expect((await captureError(starter.forkRun({ runId, from: "r", confirmWrites: true }))).status).toBe(403)
    expect((await waitForEnd(api, await api.forkRun({ runId, from: "r", output: "edited" }))).output).toBe("edited")
    const countRuns = async (trials) => (await api.listRuns({ workflowId, trials })).total
    expect([await countRuns(undefined), await countRuns("include")]).toEqual([2, 4])
  })

  it("sends to a channel, lists children, and restarts", async () => {
    const api = client()
    const { runId } = await api.startRun({
      graph: graph({ c: node("workflow", { workflowId: "refunds" }), w: node("wait", { channel: "in" }) }),
    })
    expect(await api.sendChannel({ runId, channel: "in", payload: "hello", key: "1" })).toEqual({ accepted: true })
    expect(JSON.stringify((await waitForEnd(api, { runId })).output)).toContain("hello")
    expect((await api.listRuns({ parentRunId: runId })).runs).toMatchObject([{ workflowName: "Refunds" }])
    const again = await api.retryRun({ runId, mode: "restart" })
    await waitForOpenWait(api, again, "event")
    expect((await api.listRunSpans(again.runId)).spans).toMatchObject([
      { kind: "message", key: "w/wait", status: "waiting", name: "in" },
      { kind: "child", key: "c/child", status: "completed", run: { workflowName: "Refunds" } },
    ])
    expect(await api.cancelRun(again.runId)).toEqual({ status: "cancelled" })
  })

  it("resumes a run only once its call with an unknown outcome is reconciled, and then purges", async () => {
    const api = client()
    const { runId } = await run({ graph: graph({ h: tool("hang", {}, { timeoutMs: 50 }) }) })
    const { id: waitId } = await waitForOpenWait(api, { runId }, "reconciliation")
    expect(await captureError(api.retryRun({ runId, mode: "resume" }))).toMatchObject({
      code: "UnreconciledError",
      waitIds: [waitId],
    })
    await api.reconcile({ waitId, outcome: "succeeded", output: "it went" })
    expect((await waitForEnd(api, await api.retryRun({ runId, mode: "resume" }))).output).toBe("it went")
    expect((await api.getDashboard()).recentFailures).toMatchObject([{ id: runId }])
    expect(await api.deleteRuns({ runId })).toEqual({ deleted: 2 })
    expect((await api.deleteAllRuns()).deleted).toBeGreaterThan(10)
    expect(await api.getRun(runId)).toBeNull()
  })
}
