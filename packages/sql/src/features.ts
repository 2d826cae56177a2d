// What a workspace stores and shows besides its runs and definitions. The RPC methods are made of these.
export {
  listCatalogue,
  loadPricing,
  readRefreshTimes,
  setModelEnabled,
  setModelPrice,
  storeCatalogue,
} from "./features/catalogue/catalogue.ts"
export { readDashboard } from "./features/dashboard/dashboard.ts"
export type { Figures } from "./features/run-index/Figures.ts"
export { resetRollup } from "./features/run-index/rollup.ts"
export type { RunBounds } from "./features/explorer/run-filter.ts"
export { listPinnedNodePaths, startDraftRun } from "./features/drafts/draft-run.ts"
export { rejectReservedTrigger } from "./store/definitions/reserved-triggers.ts"
export { findFrozen } from "./runtime/definitions/lookup.ts"
export { readActivations } from "./store/definitions/activation.ts"
export { listDependents } from "./store/definitions/delete-workflow.ts"
export { countRuns, listPublished, readAssignments } from "./store/definitions/overview.ts"
export { CHANGES, compareEvalRuns, getFailureReason } from "./features/evals/compare.ts"
export { listCheckTargets, rejectUnknownTargets } from "./features/evals/check-targets.ts"
export { listCatalogueUsers } from "./features/catalogue/users.ts"
export { checkRunModels, readModelOverrides } from "./store/model-overrides.ts"
export { readEvidence } from "./features/evals/evidence.ts"
export { checkEvalRow, importEvalRows, saveEvalFile } from "./features/evals/files.ts"
export { readFixture } from "./runtime/runs/fixture.ts"
export { CheckResult, EvalRow, TargetKind, Verdict, WrittenEvalRow } from "./features/evals/format.ts"
export { addRowFromRun } from "./features/evals/from-run.ts"
export { gradeCell, recordFailure } from "./features/evals/grade.ts"
export { resolveDefaultJudge } from "./features/evals/judge.ts"
export {
  loadEvalRun,
  finalizeEvalRun,
  findEvalRun,
  listEvalRuns,
  openEvalRun,
  readResults,
} from "./features/evals/results.ts"
export {
  createEvalSet,
  deleteEvalRow,
  deleteEvalSet,
  requireRow,
  requireSet,
  findEvalSet,
  listEvalSets,
  listEvalSetUses,
  readRows,
  updateEvalSet,
  upsertEvalRow,
} from "./features/evals/sets.ts"
export { runEvals, startRow } from "./features/evals/start.ts"
export { listRecentAgentSteps, listRecentToolCalls } from "./features/explorer/calls.ts"
export { readGate } from "./features/explorer/gate.ts"
export { readLineage } from "./features/explorer/lineage.ts"
export { describeSimulation } from "./features/explorer/simulation.ts"
export { readSpans, SPAN_KINDS } from "./features/explorer/spans.ts"
export { readTranscript } from "./features/explorer/transcript.ts"
export type { RestoredStep } from "./features/explorer/restore.ts"
export {
  listRunTriggerKinds,
  searchAuditEntries,
  searchRuns,
  searchWaits,
  readSummaries,
} from "./features/explorer/search.ts"
export { readLatestLogs, readItemPage, readStepPage, readStep } from "./features/explorer/trace.ts"
export { acknowledgeFeedback, annotateFeedback, listFeedback, submitFeedback } from "./features/feedback/feedback.ts"
export { type ApiKey, createKey, findKey, hasActiveKey, KEY_PREFIX, listKeys, revokeKey } from "./features/keys/keys.ts"
export { exportSpecs } from "./features/spec/export.ts"
export type { SpecFile } from "./features/spec/format.ts"
export { importSpecs } from "./features/spec/import.ts"
export { executeOnce } from "./features/requests/requests.ts"
export { namesDefinition } from "./store/definitions/references.ts"
export { countUnknownCalls } from "./features/explorer/reconciliations.ts"
export { addCounts } from "./features/explorer/count.ts"
export { groupRunsByVersion, listBulkJobs, selectBulkRuns, startBulkJob } from "./features/bulk/jobs.ts"
