import type * as Effect from "effect/Effect"
import { agentMethods } from "./agents.ts"
import { auditMethods } from "./audit.ts"
import { connectionMethods } from "./connections.ts"
import { credentialMethods } from "./credentials.ts"
import { evalRunMethods } from "./eval-runs.ts"
import { evalSetMethods } from "./eval-sets.ts"
import { feedbackMethods } from "./feedback.ts"
import { hostMethods } from "./host.ts"
import { modelMethods } from "./models.ts"
import { playgroundMethods } from "./playground.ts"
import { runControlMethods } from "./run-control.ts"
import { testRunMethods } from "./test-runs.ts"
import { bulkJobMethods } from "./bulk-jobs.ts"
import { dashboardMethods } from "./dashboard.ts"
import { runListMethods } from "./run-list.ts"
import { runMethods } from "./runs.ts"
import { stepMethods } from "./steps.ts"
import { traceMethods } from "./trace.ts"
import { threadMethods } from "./threads.ts"
import { waitMethods } from "./waits.ts"
import { webhookMethods } from "./webhooks.ts"
import { workflowMethods } from "./workflows.ts"
import { workspaceMethods } from "./workspace.ts"
import type { CommonErrorCode } from "../table/errors.ts"
import type { Method } from "../table/method.ts"

// Without this type, the declaration file would repeat the type of every method.
type Table = typeof hostMethods &
  typeof modelMethods &
  typeof playgroundMethods &
  typeof workflowMethods &
  typeof webhookMethods &
  typeof agentMethods &
  typeof connectionMethods &
  typeof credentialMethods &
  typeof runMethods &
  typeof runListMethods &
  typeof dashboardMethods &
  typeof bulkJobMethods &
  typeof stepMethods &
  typeof traceMethods &
  typeof runControlMethods &
  typeof testRunMethods &
  typeof threadMethods &
  typeof waitMethods &
  typeof auditMethods &
  typeof evalSetMethods &
  typeof evalRunMethods &
  typeof feedbackMethods &
  typeof workspaceMethods

/** Every method, by name. The handler, the clients and the OpenAPI document all come from it. */
export const methods: Table = {
  ...hostMethods,
  ...modelMethods,
  ...playgroundMethods,
  ...workflowMethods,
  ...webhookMethods,
  ...agentMethods,
  ...connectionMethods,
  ...credentialMethods,
  ...runMethods,
  ...runListMethods,
  ...dashboardMethods,
  ...bulkJobMethods,
  ...stepMethods,
  ...traceMethods,
  ...runControlMethods,
  ...testRunMethods,
  ...threadMethods,
  ...waitMethods,
  ...auditMethods,
  ...evalSetMethods,
  ...evalRunMethods,
  ...feedbackMethods,
  ...workspaceMethods,
} satisfies Record<string, Method>

/** The name of an RPC method. */
export type MethodName = keyof Table
/** The parameters that a method takes on the wire. */
export type ParamsOf<Name extends MethodName> = Parameters<Table[Name]["handle"]>[0]
/** The result type of a method. */
export type ResultOf<Name extends MethodName> = Effect.Success<ReturnType<Table[Name]["handle"]>>
/** The error codes that a method may respond with. */
export type ErrorCodeOf<Name extends MethodName> = Table[Name]["errors"][number] | CommonErrorCode
