import { describe } from "vitest"
import { testActivation } from "./activation.ts"
import { testApprovals } from "./approvals.ts"
import { testAudit } from "./audit.ts"
import { testBudgets } from "./budgets.ts"
import { executeStored, testGraphCases } from "./cases.ts"
import { testChildRuns } from "./children.ts"
import { testCompensation } from "./compensation.ts"
import { testConnections } from "./connections.ts"
import { testCorrections } from "./corrections.ts"
import { testDeletion } from "./deletion.ts"
import { testErrorRoutes } from "./error-routes.ts"
import { testHttp } from "./http.ts"
import { testItems } from "./items.ts"
import { testMachineCheckpoints } from "./machine-checkpoints.ts"
import { testMachineTools } from "./machine-tools.ts"
import { testLoops } from "./loops.ts"
import { testMessages } from "./messages.ts"
import { testRecovery } from "./recovery.ts"
import { testRepair } from "./repair.ts"
import { testRepeats } from "./repeats.ts"
import { testReplay } from "./replay.ts"
import { testRetries } from "./retries.ts"
import { testStreams } from "./streams.ts"
import { testThreads } from "./threads.ts"
import { testUnknownCalls } from "./unknown-calls.ts"

const testStoredGraphCases = (backend) =>
  testGraphCases(async (request) => executeStored((await backend.open()).weft, request))

/**
 * The conformance suite of a durable backend. `backend.open(spec)` accepts the spec of `createTestConfig`, uses empty
 * storage, and returns `{weft, restart}`: a `WeftClient`, and a function that kills the executing runs and resumes
 * them.
 */
export function testDurableBackend(backend) {
  const parts = {
    cases: testStoredGraphCases,
    replay: testReplay,
    recovery: testRecovery,
    retries: testRetries,
    machineCheckpoints: testMachineCheckpoints,
    machineTools: testMachineTools,
    messages: testMessages,
    approvals: testApprovals,
    audit: testAudit,
    corrections: testCorrections,
    streams: testStreams,
    children: testChildRuns,
    items: testItems,
    loops: testLoops,
    errorRoutes: testErrorRoutes,
    compensation: testCompensation,
    http: testHttp,
    connections: testConnections,
    budgets: testBudgets,
    repair: testRepair,
    repeats: testRepeats,
    threads: testThreads,
    deletion: testDeletion,
    activation: testActivation,
    unknownCalls: testUnknownCalls,
  }
  describe.each(Object.keys(parts))("%s", (name) => {
    parts[name](backend)
  })
}
