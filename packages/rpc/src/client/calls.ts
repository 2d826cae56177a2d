import type { MethodName, ParamsOf } from "../methods/index.ts"

/** A method's calling convention. `by` names the positional param, and a `slow` method has a two-minute timeout. */
interface CallStyle<Name extends MethodName> {
  readonly by?: keyof ParamsOf<Name>
  readonly slow?: true
}

const plain = {}
const slow = { slow: true } as const

/** The calling convention of each method. It does not compile unless it names exactly the table's methods. */
export const CALLS = {
  listTools: plain,
  listToolContextFields: plain,
  listTriggerEvents: plain,

  listModels: plain,
  listProviders: plain,
  getModelCatalog: plain,
  refreshModels: slow,
  setModelEnabled: plain,
  setModelPrice: plain,
  listToolUsers: { by: "toolId" },

  runToolPreview: slow,
  runAgentPreview: slow,

  listWorkflows: plain,
  getWorkflow: { by: "workflowId" },
  createWorkflow: plain,
  updateWorkflow: plain,
  assignWorkflow: plain,
  pauseWorkflow: { by: "workflowId" },
  resumeWorkflow: { by: "workflowId" },
  getWorkflowActivation: { by: "workflowId" },
  listWorkflowDependents: { by: "workflowId" },
  duplicateWorkflow: plain,
  deleteWorkflow: { by: "workflowId" },
  updateDraft: plain,
  discardDraft: plain,
  saveVersion: plain,
  summarizeChanges: slow,
  listVersions: { by: "workflowId" },
  getVersion: { by: "versionId" },
  getWebhookPath: { by: "workflowId" },
  rotateWebhookPath: { by: "workflowId" },

  listAgents: plain,
  getAgent: { by: "agentId" },
  createAgent: plain,
  updateAgentMeta: plain,
  archiveAgent: { by: "agentId" },
  updateAgentDraft: plain,
  discardAgentDraft: plain,
  publishAgent: plain,
  summarizeAgentChanges: slow,
  listAgentVersions: { by: "agentId" },
  getAgentVersion: { by: "versionId" },
  countAgentReferences: { by: "agentId" },
  listAgentReferences: { by: "agentId" },

  listRuns: plain,
  listRunTriggerKinds: plain,
  getRun: { by: "runId" },
  getRunStatus: { by: "runId" },
  readArtifact: { by: "artifactId" },
  getDashboard: plain,
  startBulkJob: slow,
  listBulkJobs: plain,
  cancelBulkJob: { by: "jobId" },

  listRunSteps: plain,
  getRunStep: plain,
  listRunItems: plain,
  listRunSpans: { by: "runId" },
  getRunLineage: { by: "runId" },
  getRunTranscript: plain,
  listToolInvocations: plain,
  listAgentCalls: plain,

  startRun: plain,
  emit: plain,
  emitAll: plain,
  startTestRun: plain,
  cancelRun: { by: "runId" },
  sendChannel: plain,
  retryRun: plain,
  forkRun: plain,

  listThreads: plain,
  listThreadMessages: { by: "threadId" },
  deleteThread: { by: "threadId", slow: true },

  listWaits: plain,
  getWaitForm: plain,
  listAuditEntries: plain,
  decide: plain,
  reconcile: plain,

  listEvalSets: plain,
  getEvalSet: { by: "setId" },
  createEvalSet: plain,
  updateEvalSet: plain,
  deleteEvalSet: { by: "setId" },
  saveEvalSet: slow,
  upsertEvalRow: plain,
  listEvalCheckTargets: { by: "setId" },
  deleteEvalRow: { by: "rowId" },
  importEvalRows: slow,
  createEvalRowFromRun: plain,
  getRunFixture: { by: "runId" },

  runEvals: slow,
  cancelEvalRun: { by: "evalRunId" },
  listEvalRuns: plain,
  getEvalRun: { by: "evalRunId" },
  compareEvalRuns: plain,
  createEvalRun: plain,
  startEvalRun: slow,
  gradeEvalResult: slow,
  recordEvalFailure: plain,
  finalizeEvalRun: plain,

  submitFeedback: plain,
  getFeedbackForSubjects: plain,
  listFeedback: plain,
  setFeedbackAcknowledged: plain,
  setFeedbackInternalNote: plain,

  getCaller: plain,
  createApiKey: plain,
  listApiKeys: plain,
  revokeApiKey: { by: "keyId" },
  listConnections: plain,
  discoverConnection: slow,
  setConnection: slow,
  deleteConnection: { by: "name" },
  listCredentials: plain,
  setCredential: plain,
  deleteCredential: { by: "name" },
  exportSpecs: plain,
  importSpecs: slow,
  deleteRuns: slow,
  deleteAllRuns: slow,
} as const satisfies { readonly [Name in MethodName]: CallStyle<Name> }

/** The param that every method accepts. Calls with the same `requestId` and params have one effect and one response. */
interface RequestParams {
  readonly requestId?: string | undefined
}

type Args<Params> = {} extends Params ? [params?: Params & RequestParams] : [params: Params & RequestParams]

/** The arguments of a method on a client. */
export type ArgsOf<Name extends MethodName> = (typeof CALLS)[Name] extends { by: infer Key extends string }
  ? [id: string, ...Args<Omit<ParamsOf<Name>, Key>>]
  : Args<ParamsOf<Name>>

/** An object with a function for each method, which passes the method's name and params to `call`. */
export const bindCalls = (call: (method: MethodName, params: unknown, isSlow: boolean) => unknown): object =>
  Object.fromEntries(
    Object.entries<{ by?: string; slow?: true }>(CALLS).map(([name, { by, slow = false }]) => [
      name,
      (first?: unknown, second?: object) =>
        call(name as MethodName, by ? { ...second, [by]: first } : (first ?? {}), slow),
    ]),
  )
