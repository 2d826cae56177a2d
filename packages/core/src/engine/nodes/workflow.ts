import * as Effect from "effect/Effect"
import { listRepeatedToolIds } from "../driver/repeated-calls.ts"
import { cancelsGracefully, type Run } from "../driver/Run.ts"
import type { ChildAnswer } from "../../durable/Journal.ts"
import { NodeError, reviveError, RunCancelledError, StepTimeoutError } from "../../values/errors.ts"
import { resolveBindings } from "../../graph/bindings.ts"
import type { NodeRunner } from "../driver/NodeRunners.ts"
import type { ChildRunRequest, CompletedWrite } from "../../services/child-run.ts"
import * as StepPath from "../../values/StepPath.ts"
import { withTimer } from "./deadline.ts"

export const runWorkflow: NodeRunner<"workflow"> = Effect.fnUntraced(function* ({ run, node, input, outputs, step }) {
  const { workflowId, inputs } = node.config
  const callee = run.spec.manifest.workflow(workflowId)
  if (!callee) {
    const message = workflowId ? `There is no published workflow "${workflowId}".` : "No workflow is chosen."
    return yield* new NodeError({ message })
  }
  const { versionId, versionNumber, name, compiled } = callee
  const meta: Record<string, unknown> = (step.meta = { workflowId, versionId, versionNumber, name })
  const given = Object.keys(inputs).length > 0 ? resolveBindings(inputs, outputs) : input
  const child = { graph: compiled, input: given, workflowVersionId: versionId, isQuiet: !node.config.relayEvents }
  const answer = yield* callChild(run, `${step.path}/child`, child, node.execution?.timeoutMs)
  meta.childRunId = answer.runId
  return answer.error ? yield* reviveError(answer.error) : { output: answer.output }
})

/** Starts a child run and waits for its result or its failure. */
export const callChild = Effect.fnUntraced(function* (
  run: Run,
  key: string,
  child: Omit<ChildRunRequest, "kind" | "authorizedBlobKeys">,
  timeoutMs?: number,
) {
  const request: ChildRunRequest = {
    ...child,
    kind: "child",
    authorizedBlobKeys: run.blobs.listAuthorizedKeys(child.input),
    repeatedToolIds: listRepeatedToolIds(run, key, child.graph),
  }
  const answer = yield* awaitChild(run, key, request, timeoutMs)
  run.mayHaveUnknownCalls = true
  if (!answer)
    return yield* new StepTimeoutError({
      message: `The child run of step "${key}" timed out: timeoutMs is ${timeoutMs}.`,
    })
  run.blobs.authorizeKeys(answer.vouched)
  const path = child.subject?.path ?? StepPath.getParent(key)
  if (answer.writes) run.compensations?.addChildWrites(path, key, answer.writes as CompletedWrite[])
  if (answer.failedItems) run.addFailedItems(key, answer.failedItems)
  if (answer.error?.isOverrun === true) run.budgetOverrun ??= reviveError(answer.error)
  return answer
})

/** The child's answer, or `undefined` if it timed out. One that has writes to settle is awaited even then. */
function awaitChild(run: Run, key: string, request: ChildRunRequest, timeoutMs: number | undefined) {
  if (timeoutMs === undefined || !cancelsGracefully({ ...run.spec, ...request, context: run.context }))
    return run.durable.awaitResponse<ChildAnswer>(key, request, timeoutMs)
  let hasTimedOut = false
  const cancel = () => {
    hasTimedOut = true
    const message = `The child run was cancelled: it exceeded execution.timeoutMs of the parent step "${key}".`
    run.durable.cancelChild(key, new RunCancelledError({ message }))
  }
  return Effect.map(
    withTimer(run, `${key}:deadline`, timeoutMs, run.durable.awaitResponse<ChildAnswer>(key, request), cancel),
    (answer) => (hasTimedOut && answer?.error?._tag === "RunCancelledError" ? undefined : answer),
  )
}
