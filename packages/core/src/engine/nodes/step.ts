import * as Effect from "effect/Effect"
import type { Checkpoint } from "../state/checkpoint.ts"
import { type AcceptedMessage, type Batch, StepScope, type Suspension } from "../state/StepScope.ts"
import type { StepBody } from "../../durable/Durable.ts"
import { resolvePolicy, REPEATABLE_CALL } from "../../durable/policy.ts"
import { amendError, DefinitionError, NodeError, reviveError, ToolError } from "../../values/errors.ts"
import { runHostCode } from "../../values/host-call.ts"
import { callTool, toCallOutput } from "../../tools/call.ts"
import { formatPreview, toStored } from "../../values/json.ts"
import { copyLazily } from "../../values/lazy-copy.ts"
import { allowCorrections } from "../driver/corrected-outputs.ts"
import { logForNode } from "../driver/GraphExecutor.ts"
import type { NodeRunner, NodeTask } from "../driver/NodeRunners.ts"

type Attempt = ReturnType<StepBody<unknown>>

/** What is stored of one start of a step that may set the state or read channels. */
interface Outcome {
  readonly output?: unknown
  readonly checkpoint?: unknown
  readonly checkpointInput?: Checkpoint["input"]
  readonly suspension?: Suspension
  /** With `suspension`: the messages of the latest batch that the step has read. */
  readonly accepted?: readonly AcceptedMessage[] | undefined
}

export const runStep: NodeRunner<"step"> = (task) => {
  const { run, node, input, step } = task
  const { toolId, state, channels } = node.config
  step.meta = { toolId }
  if (state === "write" || channels) return runInRounds(task)
  // The step's outcome is the node's output, so the two are stored as one row.
  const around = state ? withStepScope(task, [], (output) => output) : addSchemaHint
  const isCompensated = node.config.compensation !== undefined
  const { correctionRule, onCorrected } = allowCorrections(task)
  const { execution } = node
  const request = { key: step.path, toolId, args: input, execution, around, isCompensated, correctionRule, onCorrected }
  return Effect.map(callTool(run, request), (output) => ({ output }))
}

/** Starts the step again after each batch of messages that it waited for, until it has an output. */
const runInRounds = Effect.fnUntraced(function* (task: NodeTask<"step">) {
  const { run, node, input, step } = task
  const batches: Batch[] = []
  for (let round = 0; ; round++) {
    const { output, checkpoint, checkpointInput, suspension, accepted } = (yield* callTool(run, {
      key: `${step.path}/run:${round}`,
      keyedAs: step.path,
      toolId: node.config.toolId,
      args: input,
      execution: node.execution,
      isCompensated: node.config.compensation !== undefined,
      around: withStepScope(task, batches, (output, { checkpoint }): Outcome => ({
        output,
        checkpoint: checkpoint?.state,
        checkpointInput: checkpoint?.input,
      })),
      reconciled: toCallOutput,
    })) as Outcome
    if (checkpoint !== undefined) {
      step.meta!.state = checkpoint
      run.state = { state: checkpoint, input: checkpointInput }
    }
    if (!suspension) return { output }
    const latest = batches.pop()
    if (latest) batches.push({ ...latest, accepted: accepted ?? inferAccepted(task, latest) })
    const { channel, timeoutMs } = suspension
    const received = yield* run.durable.receive(`${step.path}/read:${round}`, {
      channels: [channel],
      batch: true,
      timeoutMs,
    })
    batches.push({ channel, payloads: received.map(({ payload }) => payload) })
  }
})

/** Release 0.1.0 did not store which messages a step accepted, but it logged each one that it skipped. */
const inferAccepted = ({ run }: NodeTask<"step">, { payloads }: Batch) =>
  run.spec.decisions?.skippedNoMessages ? payloads.map((_, index) => ({ index })) : undefined

/** Provides a new scope to each attempt, and reads back what the step's code left in it. */
const withStepScope =
  (
    task: NodeTask<"step">,
    batches: readonly Batch[],
    finish: (output: unknown, scope: StepScope["Service"]) => unknown,
  ) =>
  (attempt: Attempt): Attempt =>
    Effect.suspend(() => {
      const scope: StepScope["Service"] = {
        state: task.run.state,
        mayWrite: task.node.config.state === "write",
        batches,
        warn: (message) => logForNode(task, "warn", message),
      }
      const unlessSuspended = (ending: Attempt): Attempt => {
        if (scope.misuse) return Effect.fail(scope.misuse)
        return scope.suspension
          ? Effect.succeed({ suspension: scope.suspension, accepted: scope.accepted } satisfies Outcome)
          : ending
      }
      return Effect.matchEffect(Effect.provideService(addSchemaHint(attempt), StepScope, scope), {
        onSuccess: (output) => unlessSuspended(Effect.succeed(finish(output, scope))),
        onFailure: (error) => unlessSuspended(Effect.fail(error)),
      })
    })

/** Adds the fix to a validation error, and lets a misused step fail at once: another attempt would not help. */
const addSchemaHint = (attempt: Attempt): Attempt =>
  Effect.mapError(attempt, (error) => {
    if (error._tag === "ToolError" && error.reason._tag === "DefinitionError") return reviveError(error.reason)
    if (error._tag !== "ToolSchemaError") return error
    const origin = error.side === "input" ? "the previous node returns" : "its execute returns"
    return amendError(error, { message: `${error.message}. Change what ${origin}, or its ${error.side} schema.` })
  })

const isDataCloneError = (thrown: unknown) => thrown instanceof DOMException && thrown.name === "DataCloneError"

const evaluatePredicate = Effect.fnUntraced(function* (
  { run, node }: NodeTask,
  toolId: string,
  input: unknown,
  index: number | undefined,
) {
  const predicate = yield* (yield* run.getSession()).tool(run.getToolEntry(toolId))
  const context = { checkpoint: run.state, ...(index !== undefined && { index }) }
  const callWith = (copy: unknown) =>
    runHostCode(() => predicate.execute({ ...context, input: copy }, undefined as never))
  const answer = yield* callWith(copyLazily(input)).pipe(
    // A predicate may be called again, so one that passes its value to `structuredClone` gets an ordinary copy.
    Effect.catchIf(isDataCloneError, () => callWith(toStored(input, "input"))),
    Effect.mapError((thrown) => (thrown instanceof DefinitionError ? thrown : ToolError.from(toolId, thrown))),
  )
  if (typeof answer === "boolean") return answer
  const subject = node.id.startsWith("when:approval:") ? "approval's `when`" : `${node.kind}'s predicate`
  return yield* new NodeError({
    message: `The ${subject} must return true or false, not ${formatPreview(answer)}.`,
  })
})

/** Asks registered code about `input`. The answer is stored, so a changed predicate cannot turn a run around. */
export function callPredicate(task: NodeTask, key: string, toolId: string, input: unknown, index?: number) {
  const { run, node } = task
  // A loop's own policy is for all its passes together.
  const own = node.kind === "loop" ? undefined : node.execution
  const policy = resolvePolicy(REPEATABLE_CALL, own, run.context.executionOverride)
  return run.durable.step(key, policy, () => evaluatePredicate(task, toolId, input, index))
}

/** A branch that registered code decides. */
export const runPredicate = (task: NodeTask<"branch">, toolId: string) =>
  Effect.map(callPredicate(task, `${task.step.path}/decision`, toolId, task.input), (isTrue) => ({
    output: task.input,
    branchResult: { result: isTrue ? "yes" : "no", reasoning: `The predicate returned ${isTrue}` },
  }))
