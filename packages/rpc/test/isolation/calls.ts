import { graph, node } from "../../../../test/support/graphs.ts"
import { createOpenApiDocument } from "../../../../test/support/openapi.ts"
import { AGENT } from "../support/definitions.ts"

const DASHBOARD_PERIOD = { since: Date.now() - 86_400_000, until: Date.now() + 86_400_000 }

/**
 * By method, the params of its calls on the `ids` that `populateWorkspace` returned. Their owner can make them all in
 * this order.
 */
export function listCalls(ids) {
  const { agentId, workflowId, versionId, runId, setId, rowId, evalRunId, subjectId, wfRunId } = ids
  const triggerInput = { text: "hello" }
  const callsAgent = graph({ a: node("agent", { agentId }) })
  const callsWorkflow = graph({ c: node("workflow", { workflowId: ids.childWorkflowId }) })
  const ticket = graph({ t: node("trigger", { triggerKind: "ticket" }) })
  const cell = { evalRunId: ids.manualEvalRunId, rowId }
  const eachRun = [runId, ids.childRunId, ids.largeRunId, ids.executingRunId].map((id) => ({ runId: id }))
  const evalFile = { kind: "eval", slug: "checks-2", name: "File", targetKind: "workflow", target: "child", rows: [] }
  return {
    getCaller: [{}],
    listThreads: [{}],
    listThreadMessages: [{ threadId: "thread" }],
    listTools: [{}],
    listToolContextFields: [{}],
    listTriggerEvents: [{ includeCode: true }],
    listModels: [{}],
    listProviders: [{}],
    getModelCatalog: [{}],
    listWorkflows: [{ includeArchived: true, includeHidden: true }],
    getWorkflow: [{ workflowId }, { workflowId: "desk" }],
    listVersions: [{ workflowId }, { workflowId: "desk" }],
    getVersion: [{ versionId }],
    listAgents: [{ includeArchived: true }],
    getAgent: [{ agentId }, { agentId: "helper" }],
    listAgentVersions: [{ agentId }],
    getAgentVersion: [{ versionId: ids.agentVersionId }],
    countAgentReferences: [{ agentId }],
    listAgentReferences: [{ agentId }],
    listRuns: [
      {},
      { workflowId },
      { workflowVersionId: versionId },
      { parentRunId: runId },
      { subjectId },
      { search: "marker" },
    ],
    listRunTriggerKinds: [{}],
    getRun: eachRun,
    getRunStatus: eachRun,
    streamRun: [...eachRun.map((params) => ({ ...params, follow: false })), { runId }],
    readArtifact: [{ artifactId: ids.artifactId }],
    getDashboard: [DASHBOARD_PERIOD],
    listBulkJobs: [{}],
    cancelBulkJob: [{ jobId: ids.jobId }],
    startBulkJob: [{ action: "cancel", filter: { workflowId, subjectId } }],
    listRunSteps: eachRun,
    getRunStep: [
      { runId, path: "c" },
      { runId: ids.executingRunId, path: "b" },
    ],
    listRunItems: [{ runId, path: "items" }],
    listRunSpans: eachRun,
    getRunLineage: eachRun,
    getRunTranscript: [{ runId, path: "c" }],
    listToolInvocations: [{ toolId: "echo" }, { toolId: "lookup" }],
    listAgentCalls: [{ agentId }],
    getRunFixture: [{ runId }],
    listWaits: [{}, { status: "all" }, { runId: ids.approvalRunId }, { kind: "reconciliation" }],
    listEvalSets: [{ includeArchived: true }],
    getEvalSet: [{ setId }, { setId: "checks" }],
    listEvalRuns: [{}, { setId }],
    listEvalCheckTargets: [{ setId }],
    listToolUsers: [{ toolId: "lookup" }],
    getEvalRun: [{ evalRunId }],
    compareEvalRuns: [{ evalRunId }, { evalRunId: ids.manualEvalRunId, baselineId: evalRunId }],
    getFeedbackForSubjects: [{ subjectIds: [subjectId] }],
    listFeedback: [{}, { search: "marker" }],
    listApiKeys: [{}],
    exportSpecs: [{}],
    summarizeChanges: [{ workflowId, graph: ticket }],
    summarizeAgentChanges: [{ agentId, config: AGENT }],

    runToolPreview: [{ toolId: "echo", args: {} }],
    runAgentPreview: [
      { config: AGENT },
      { config: { ...AGENT, subAgents: { targets: [{ kind: "agent", id: agentId }] } } },
    ],
    startRun: [
      { workflow: workflowId, triggerInput },
      { workflowVersionId: versionId, triggerInput },
      { graph: callsAgent },
      { graph: callsWorkflow },
      { workflow: "desk", triggerInput, idempotencyKey: "key" },
      { workflow: "desk", triggerInput, threadId: "thread" },
    ],
    emit: [{ triggerKind: "ticket", triggerInput }],
    emitAll: [{ triggerKind: "webhook", idempotencyKey: "key" }],
    getWebhookPath: [{ workflowId: ids.webhookWorkflowId }, { workflowId: "hook" }],
    rotateWebhookPath: [{ workflowId: ids.webhookWorkflowId }],
    startTestRun: [{ workflowId, triggerInput }],
    retryRun: [{ runId, mode: "restart", confirmWrites: true }],
    forkRun: [
      { runId: ids.largeRunId, from: "o" },
      { runId, from: "o", version: versionId, confirmWrites: true },
    ],
    sendChannel: [
      { runId: ids.listeningRunId, channel: "in", payload: 1 },
      { runId: ids.executingRunId, channel: "in", payload: 1 },
    ],
    decide: [{ waitId: ids.approvalId, approved: true }],
    reconcile: [{ waitId: ids.reconciliationId, outcome: "failed" }],

    createEvalSet: [{ name: "Other", targetKind: "workflow", targetId: workflowId }],
    updateEvalSet: [{ setId, name: "Renamed", targetKind: "workflow", targetId: ids.childWorkflowId }],
    saveEvalSet: [{ file: evalFile }],
    importEvalRows: [{ setId, rows: [{ name: "Imported" }] }],
    createEvalRowFromRun: [{ setId, runId, name: "From a run" }],
    runEvals: [{ setIds: [setId] }],
    cancelEvalRun: [{ evalRunId }],
    createEvalRun: [{ setIds: [setId] }],
    startEvalRun: [{ ...cell, attempt: 1 }],
    gradeEvalResult: [{ ...cell, wfRunId }],
    recordEvalFailure: [{ ...cell, wfRunId, attempt: 2, error: "It never started." }],
    finalizeEvalRun: [{ evalRunId: ids.manualEvalRunId }],
    upsertEvalRow: [{ id: rowId, setId, name: "Renamed" }],
    deleteEvalRow: [{ rowId }],
    deleteEvalSet: [{ setId }],

    setFeedbackAcknowledged: [{ subjectId, acknowledged: true }],
    setFeedbackInternalNote: [{ subjectId, note: "Seen." }],
    submitFeedback: [
      { subjectId, rating: "down", runId },
      { subjectId, rating: null },
    ],
    refreshModels: [{ providerId: "acme" }],
    setModelEnabled: [{ modelId: "acme/1", enabled: false }],
    setModelPrice: [{ modelId: "acme/1", price: { promptPricePerMTok: 1, completionPricePerMTok: 2 } }],
    createApiKey: [{ name: "Another", scopes: ["definitions:read"] }],
    listConnections: [{}],
    discoverConnection: [{ kind: "openapi", document: createOpenApiDocument() }],
    setConnection: [{ name: "other", kind: "openapi", document: createOpenApiDocument() }],
    deleteConnection: [{ name: "shop" }],
    listCredentials: [{}],
    setCredential: [{ name: "shared", type: "signing", secret: "secret" }],
    deleteCredential: [{ name: "shop" }],
    revokeApiKey: [{ keyId: ids.keyId }],

    createWorkflow: [{ name: "Caller", graph: callsAgent }],
    updateDraft: [{ workflowId, graph: ticket }],
    discardDraft: [{ workflowId }],
    saveVersion: [{ workflowId, graph: ticket }],
    assignWorkflow: [{ workflowId, triggerKind: "ticket" }],
    getWorkflowActivation: [{ workflowId }],
    listWorkflowDependents: [{ workflowId }],
    pauseWorkflow: [{ workflowId }],
    resumeWorkflow: [{ workflowId }],
    duplicateWorkflow: [{ workflowId, name: "Copy" }],
    deleteWorkflow: [{ workflowId: ids.unusedWorkflowId }],
    updateWorkflow: [{ workflowId, name: "Renamed", archived: true }],
    createAgent: [{ name: "Another", config: AGENT }],
    updateAgentDraft: [{ agentId, config: AGENT }],
    discardAgentDraft: [{ agentId }],
    publishAgent: [{ agentId, config: AGENT }],
    updateAgentMeta: [{ agentId, name: "Renamed" }],
    archiveAgent: [{ agentId }],
    importSpecs: [{ files: [{ path: "evals/checks-2.json", content: evalFile }], prune: true }],

    cancelRun: [{ runId: ids.executingRunId }],
    deleteThread: [{ threadId: "thread" }],
    deleteRuns: [{ runId: ids.largeRunId }, { threadId: "thread" }, { subjectId }],
    deleteAllRuns: [{}],
  }
}
