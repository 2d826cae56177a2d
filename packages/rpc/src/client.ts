// The client of the RPC route. At run time it needs only `fetch` and a parser for server-sent events.
import type { ResultOf } from "./methods/index.ts"

export type { Decision, Reconciliation, RunEvent, RunStatus, StepStatus } from "weft-sdk/engine"
export type { Scope } from "./access/scopes.ts"
export { createHttpWfDataClient, createInProcessWfDataClient, type WfDataClient } from "./client/client.ts"
export type { StreamOptions } from "./client/events.ts"
export { withRequestIds } from "./client/request-ids.ts"
export type { HttpClientOptions } from "./client/transport.ts"
export { WfRpcError, type WfRpcErrorCode } from "./client/WfRpcError.ts"
export type { WrittenGraph } from "./methods/workflows.ts"
export type { ErrorCodeOf, MethodName, ParamsOf, ResultOf } from "./methods/index.ts"

/** A run as lists show it. */
export type WfRun = ResultOf<"listRuns">["runs"][number]
/** The trace record of one node, for one item. */
export type WfStep = ResultOf<"listRunSteps">["steps"][number]
/** Something that a run waits for, with that run. */
export type WfWait = ResultOf<"listWaits">["waits"][number]
