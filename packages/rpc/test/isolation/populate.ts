import { randomUUID } from "node:crypto"
import { vi } from "vitest"
import { each, graph, literal, node, ref, tool } from "../../../../test/support/graphs.ts"
import { createOpenApiDocument } from "../../../../test/support/openapi.ts"
import { collectEvents, waitForEnd, waitForOpenWait } from "../support/client.ts"
import { AGENT } from "../support/definitions.ts"

/** Stores one of everything through `api`, with `marker` in its content, and returns the ids. Slugs and keys are fixed. */
export async function populateWorkspace(api, marker) {
  const named = (slug) => ({ slug, name: `${marker} ${slug}`, description: marker })
  const agent = await api.createAgent({
    ...named("helper"),
    requestId: "the-same-in-every-workspace",
    config: { ...AGENT, prompt: marker },
  })
  const child = await api.createWorkflow({
    ...named("child"),
    graph: graph({ e: tool("echo", { marker }) }),
  })
  const nodes = {
    t: node("trigger", { triggerKind: "ticket" }),
    a: node("agent", { agentId: agent.agentId }),
    c: node("workflow", { workflowId: child.workflowId }),
    list: node("passthrough", { value: literal([marker]) }),
    items: each(ref("list"), { e: tool("echo", { item: ref("item") }) }),
  }
  const workflow = await api.createWorkflow({ ...named("desk"), graph: graph(nodes) })
  await api.assignWorkflow({ workflowId: workflow.workflowId, triggerKind: "ticket" })
  const periodic = node("trigger", { triggerKind: "periodic", cron: "0 0 29 2 *" })
  await api.createWorkflow({ ...named("scheduled"), graph: graph({ t: periodic }) })

  const hook = node("trigger", { triggerKind: "webhook", subscribe: true })
  const { workflowId: webhookWorkflowId } = await api.createWorkflow({ ...named("hook"), graph: graph({ t: hook }) })
  await api.getWebhookPath(webhookWorkflowId)
  const unused = await api.createWorkflow({ ...named("unused"), graph: graph({}) })

  const subjectId = randomUUID().replaceAll("-", "")
  const common = { label: marker, triggerInput: { text: marker }, subjectId, correlationId: marker }
  const start = (request) => api.startRun({ ...common, ...request })
  const [completed, large, failed, approval, listening, executing] = await Promise.all([
    start({ workflow: "desk", threadId: "thread", idempotencyKey: "key", budget: { maxTokens: 100_000 } }),
    start({ graph: graph({}), triggerInput: marker.repeat(20_000) }),
    start({ graph: graph({ h: tool("hang", { marker }, { timeoutMs: 50 }) }) }),
    start({ graph: graph({ ask: node("approval", { title: marker }) }) }),
    start({ graph: graph({ w: node("wait", { channel: "in" }) }) }),
    start({
      graph: graph({ b: tool("block", { marker }, { timeoutMs: 600_000 }) }),
      concurrency: { key: "slot", limit: 1 },
    }),
  ])
  for (const run of [completed, large, failed]) await waitForEnd(api, run)
  await waitForOpenWait(api, listening, "event")
  await api.sendChannel({ runId: listening.runId, channel: "unread", payload: marker })

  const { setId } = await api.createEvalSet({
    name: "Checks",
    description: marker,
    targetKind: "workflow",
    targetId: "child",
  })
  const checks = { op: "and", checks: [{ type: "tool_called", toolId: "echo", called: true }] }
  const { rowId } = await api.upsertEvalRow({ setId, name: marker, checks })
  const { evalRunId } = await api.runEvals({ setIds: [setId], label: marker })
  await waitForEnd(api, { runId: evalRunId })
  const { evalRunId: manualEvalRunId } = await api.createEvalRun({ setIds: [setId] })
  const { wfRunId } = await api.startEvalRun({ evalRunId: manualEvalRunId, rowId })
  await waitForEnd(api, { runId: wfRunId })

  await api.submitFeedback({ subjectId, rating: "up", note: marker, runId: completed.runId })
  const key = await api.createApiKey({ name: marker, scopes: ["definitions:read"] })
  await api.setCredential({ name: "shop", type: "bearer", domains: [`${marker}.example`], secret: marker })
  await api.setConnection({ name: "shop", kind: "openapi", document: createOpenApiDocument(marker) })
  await api.refreshModels({ providerId: "acme" })
  await api.setModelEnabled({ modelId: "acme/1", enabled: true })
  await api.getDashboard()
  const { jobId } = await api.startBulkJob({ action: "cancel", filter: { search: "nothing" }, reason: marker })
  await waitForEnd(api, { runId: jobId })
  const findStep = () => api.getRunStep({ runId: executing.runId, path: "b" }).catch(() => undefined)
  await vi.waitUntil(findStep, { timeout: 30_000 })
  return {
    agentId: agent.agentId,
    agentVersionId: agent.versionId,
    workflowId: workflow.workflowId,
    versionId: workflow.versionId,
    childWorkflowId: child.workflowId,
    webhookWorkflowId,
    unusedWorkflowId: unused.workflowId,
    runId: completed.runId,
    childRunId: (await api.listRuns({ parentRunId: completed.runId })).runs[0].id,
    largeRunId: large.runId,
    approvalRunId: approval.runId,
    listeningRunId: listening.runId,
    executingRunId: executing.runId,
    artifactId: (await collectEvents(api, large.runId)).find(({ artifact }) => artifact).artifact.id,
    approvalId: (await waitForOpenWait(api, approval)).id,
    reconciliationId: (await waitForOpenWait(api, failed, "reconciliation")).id,
    keyId: key.id,
    jobId,
    subjectId,
    setId,
    rowId,
    evalRunId,
    manualEvalRunId,
    wfRunId,
  }
}
