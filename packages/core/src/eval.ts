// The test kit: run a workflow under scripted conditions, crash it at every boundary, or replay a stored run.
export {
  type Conditions,
  layerTest,
  runWorkflowUnderConditions,
  type TestHost,
  type TestLayerOptions,
} from "./testing/test-host.ts"
export { type CrashOptions, type CrashReport, crashTest, CrashTestError } from "./testing/crash/crash-test.ts"
export type { Divergence } from "./testing/replay/divergence.ts"
export { type ReplayOptions, type ReplayResult, replayRun, type RunFixture } from "./testing/replay/replay.ts"
export {
  type ModelScript,
  type ScriptedModel,
  scriptedModel,
  type ScriptedReply,
  type ScriptedRequest,
} from "./testing/scripted-model.ts"
export type { ToolFixtures } from "./testing/tools.ts"
