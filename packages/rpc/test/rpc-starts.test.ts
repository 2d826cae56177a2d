import { describe, expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { step, workflow } from "weft-sdk/engine"
import { createWfSdkHandlers } from "weft-sdk/server"
import { z } from "zod"
import { each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { waitForEnd, captureError, waitForOpenWait } from "./support/client.ts"
import { createClient, getRejection } from "./support/open.ts"

const UNLISTED = [403, '"payout" is not listed in definitions, so only the code that uses it can start it.']
const AGENT = { modelId: "model", prompt: "Help.", userPrompt: "Go." }
const callWorkflow = (workflowId) => graph({ w: node("workflow", { workflowId }) })
const delegateTo = (id) => ({ ...AGENT, subAgents: { targets: [{ kind: "workflow", id }] } })
const triggerInput = { amount: 9999 }

/** `refund` asks for an approval and then calls `payout`. Only `refund` is listed. */
async function openRefunds() {
  const payments = []
  const [input, output] = [z.object({ amount: z.number() }), z.string()]
  const pay = step({ id: "pay", input, output, execute: ({ input }) => (payments.push(input.amount), "paid") })
  const payout = workflow({ id: "payout", input, output }).then(pay).commit()
  const refund = workflow({ id: "refund", input, output }).approval({ title: "Manager" }).then(payout).commit()
  const weft = await openWeft({}, { definitions: [refund] })
  return { weft, payments, payout, refund, client: createClient(weft) }
}

async function createEvalRow(client, targetKind, targetId) {
  const { setId } = await client.createEvalSet({ name: `Test ${targetId}`, targetKind, targetId })
  const { rowId } = await client.upsertEvalRow({ setId, name: "Row" })
  return { setIds: [setId], rowId }
}

describe("a definition that is registered only as another's child", () => {
  it("cannot be started by any method", async () => {
    const { weft, client, payments } = await openRefunds()
    const { id, latest } = await weft.workflows.get("payout")
    await weft.workflows.create({ name: "Wrapper", body: callWorkflow("payout") })
    await weft.workflows.create({ name: "Plain", body: graph({}) })
    await weft.agents.create({ name: "Delegator", body: delegateTo("payout") })
    await weft.agents.create({ name: "Solo", body: AGENT })
    await client.updateDraft({ workflowId: "plain", graph: callWorkflow(id) })
    await weft.workflows.assign("payout", "go")
    const [direct, plain, solo] = [
      await createEvalRow(client, "workflow", "payout"),
      await createEvalRow(client, "workflow", "plain"),
      await createEvalRow(client, "agent", "solo"),
    ]
    const { evalRunId } = await client.createEvalRun({ setIds: direct.setIds })
    const start = (params) => () => client.startRun({ triggerInput, ...params })
    const routes = {
      slug: start({ workflow: "payout" }),
      id: start({ workflow: id }),
      version: start({ workflowVersionId: latest.id }),
      graph: start({ graph: callWorkflow("payout") }),
      subgraph: start({ graph: graph({ l: each(ref("t"), { w: node("workflow", { workflowId: id }) }) }) }),
      storedWrapper: start({ workflow: "wrapper" }),
      nestedWrapper: start({ graph: callWorkflow("wrapper") }),
      storedAgent: start({ graph: graph({ a: node("agent", { agentId: "delegator" }) }) }),
      override: start({
        graph: graph({ a: node("agent", { agentId: "solo" }) }),
        agentOverride: { config: delegateTo("payout") },
      }),
      emit: () => client.emit({ triggerKind: "go", triggerInput }),
      testRun: () => client.startTestRun({ workflowId: "payout", triggerInput, simulate: false }),
      draft: () => client.startTestRun({ workflowId: "plain", triggerInput, simulate: false }),
      evals: () => client.runEvals({ setIds: direct.setIds }),
      evalOfDraft: () => client.runEvals({ setIds: plain.setIds, draft: true }),
      evalRow: () => client.startEvalRun({ evalRunId, rowId: direct.rowId }),
      evalOverride: () => client.startEvalRun({ evalRunId, rowId: solo.rowId, config: delegateTo("payout") }),
      preview: () => client.runAgentPreview({ config: delegateTo("payout") }),
      livePreview: () => client.runAgentPreview({ config: delegateTo("payout"), liveToolIds: ["echo"] }),
    }
    for (const [name, route] of Object.entries(routes)) expect(await getRejection(route()), name).toEqual(UNLISTED)
    expect([payments, await weft.listRuns(), (await client.listEvalRuns()).length]).toEqual([[], [], 1])
  })

  it("cannot be called by a published graph, an agent or an assignment, which a schedule or the host would start", async () => {
    const { client } = await openRefunds()
    await client.createWorkflow({ name: "Plain", graph: callWorkflow("refund") })
    await client.createAgent({ name: "Solo", config: delegateTo("refund") })
    const files = JSON.parse(JSON.stringify(await client.exportSpecs()).replaceAll('"refund"', '"payout"'))
    for (const publish of [
      () => client.createWorkflow({ name: "Other", graph: callWorkflow("payout") }),
      () => client.saveVersion({ workflowId: "plain", graph: callWorkflow("payout") }),
      () => client.assignWorkflow({ workflowId: "payout", triggerKind: "go" }),
      () => client.createAgent({ name: "Other", config: delegateTo("payout") }),
      () => client.publishAgent({ agentId: "solo", config: delegateTo("payout") }),
    ])
      expect(await getRejection(publish())).toEqual(UNLISTED)
    expect((await captureError(client.importSpecs({ files }))).problems.map(({ message }) => message)).toEqual(
      ["agents/solo.json", "workflows/plain.json"].map((path) => `${path}: ${UNLISTED[1]}`),
    )
  })

  it("runs under its parent and for the host, and its runs cannot be repeated on their own", async () => {
    const { weft, client, payments, payout } = await openRefunds()
    const run = await client.startRun({ workflow: "refund", triggerInput: { amount: 1 } })
    await client.decide({ waitId: (await waitForOpenWait(client, run)).id, approved: true })
    expect((await waitForEnd(client, run)).output).toBe("paid")
    const [child] = await weft.listRuns({ parentRunId: run.runId })
    const direct = await weft.trigger(payout, { amount: 2 })
    await direct.result()
    await waitForEnd(client, { runId: direct.id })

    const fork = client.forkRun({ runId: child.id, from: "pay", confirmWrites: true })
    expect(await getRejection(fork)).toEqual(UNLISTED)
    const restart = client.retryRun({ runId: direct.id, mode: "restart", confirmWrites: true })
    expect(await getRejection(restart)).toEqual(UNLISTED)
    expect(payments).toEqual([1, 2])
  })

  it("keeps its steps from a preview and from a fork onto an author's version", async () => {
    const { client, payments, payout } = await openRefunds()
    const { toolId } = payout.graph.nodes.find(({ kind }) => kind === "step").config
    const preview = client.runAgentPreview({ config: delegateTo("refund"), liveToolIds: [toolId] })
    expect(await getRejection(preview)).toEqual([404, `There is no tool "${toolId}".`])

    await client.createWorkflow({ name: "Plain", graph: graph({ a: tool("echo") }) })
    const { runId } = await waitForEnd(client, await client.startRun({ workflow: "plain", triggerInput }))
    await client.saveVersion({ workflowId: "plain", graph: graph({ a: node("step", { toolId }) }) })
    const fork = client.forkRun({ runId, from: "a", version: "latest", confirmWrites: true })
    expect([(await captureError(fork)).code, payments]).toEqual(["GraphInvalidError", []])
  })

  it("is listed by the handler's definitions, or else by the runtime's", async () => {
    const { weft, refund, payout } = await openRefunds()
    const start = (options, workflow) => {
      const handler = createWfSdkHandlers({ config: createTestConfig(), resolveContext: () => ({}), ...options })
      const started = createInProcessWfDataClient(handler).startRun({ workflow, triggerInput })
      return started.then(() => 200).catch(({ status }) => status)
    }
    const getStatuses = async (options) => [await start(options, "refund"), await start(options, "payout")]
    const [runtime, resolveDb] = [() => weft, () => weft.db]
    expect(await getStatuses({ runtime })).toEqual([200, 403])
    expect(await getStatuses({ runtime, definitions: [] })).toEqual([403, 403])
    expect(await getStatuses({ runtime, definitions: [refund, payout] })).toEqual([200, 200])
    expect(await getStatuses({ resolveDb, definitions: [refund] })).toEqual([200, 403])
    expect(await getStatuses({ resolveDb })).toEqual([400, 400])
  })
})

describe("authorize with the start action", () => {
  it("is asked about every way to start a run, and a rejection stores nothing", async () => {
    const weft = await openWeft()
    const author = createClient(weft)
    const { versionId } = await author.createWorkflow({ name: "Flaky", graph: graph({ f: tool("fail") }) })
    await author.assignWorkflow({ workflowId: "flaky", triggerKind: "go" })
    const { setIds, rowId } = await createEvalRow(author, "workflow", "flaky")
    const { evalRunId } = await author.createEvalRun({ setIds })
    const { runId } = await waitForEnd(author, await author.startRun({ workflow: "flaky", actorId: "ann" }))

    const starts = []
    function authorize(_, action, run) {
      if (action === "start") starts.push([run.workflowSlug, run.versionNumber, run.actorId, run.sourceRunId])
      return action !== "start"
    }
    const client = createClient(weft, { userId: "ann" }, { authorize })
    const [published, draft, unsaved, repeat] = [
      ["flaky", 1, "ann", null],
      ["flaky", null, "ann", null],
      [null, null, "ann", null],
      ["flaky", 1, "ann", runId],
    ]
    for (const [start, expected] of [
      [() => client.startRun({ workflow: "flaky" }), published],
      [() => client.startRun({ workflowVersionId: versionId }), published],
      [() => client.emit({ triggerKind: "go" }), published],
      [() => client.runEvals({ setIds }), published],
      [() => client.startEvalRun({ evalRunId, rowId }), published],
      [() => client.startTestRun({ workflowId: "flaky" }), draft],
      [() => client.startRun({ graph: graph({}) }), unsaved],
      [() => client.runToolPreview({ toolId: "echo", args: {} }), unsaved],
      [() => client.runAgentPreview({ config: AGENT }), unsaved],
      [() => client.runAgentPreview({ config: AGENT, liveToolIds: ["echo"] }), unsaved],
      [() => client.retryRun({ runId, mode: "resume" }), repeat],
      [() => client.retryRun({ runId, mode: "restart", confirmWrites: true }), repeat],
      [() => client.forkRun({ runId, from: "f", confirmWrites: true }), repeat],
    ]) {
      const target = expected[0] ? 'the workflow "flaky"' : "an unsaved graph"
      expect(await getRejection(start())).toEqual([403, `"start" is not allowed on ${target}.`])
      expect(starts.splice(0)).toEqual([expected])
    }
    expect((await weft.listRuns()).map(({ id }) => id)).toEqual([runId])
  })

  it("is asked about the callees of an unpublished graph, and not about those of a published one", async () => {
    const weft = await openWeft()
    await weft.workflows.create({ name: "Inner", body: graph({}) })
    await weft.workflows.create({ name: "Outer", body: callWorkflow("inner") })
    const authorize = (_, action, run) => action !== "start" || run.workflowSlug !== "inner"
    const client = createClient(weft, {}, { authorize })
    const expected = [403, '"start" is not allowed on the workflow "inner".']
    expect(await getRejection(client.startRun({ graph: callWorkflow("inner") }))).toEqual(expected)
    expect(await getRejection(client.runAgentPreview({ config: delegateTo("inner") }))).toEqual(expected)
    expect((await waitForEnd(client, await client.startRun({ workflow: "outer" }))).status).toBe("completed")
  })

  it("gets the summary that the run then has", async () => {
    const weft = await openWeft()
    await weft.workflows.create({ name: "Plain", body: graph({}) })
    const summaries = []
    const client = createClient(weft, { userId: "ann" }, { authorize: (_, __, run) => summaries.push(run) > 0 })
    const { runId } = await client.startRun({ workflow: "plain", label: "First", subjectId: "s", threadId: "t" })
    const { status, startedAt, finishedAt, ...fixedFields } = await weft.getRun(runId).describe()
    expect(summaries).toEqual([{ ...fixedFields, status: "queued", startedAt: null, finishedAt: null }])
  })
})
