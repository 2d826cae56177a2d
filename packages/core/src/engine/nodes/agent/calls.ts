import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { listReachableToolIds } from "../../driver/reachable-tools.ts"
import type { Run } from "../../driver/Run.ts"
import { ApprovalNeeded } from "../../../durable/Durable.ts"
import { SINGLE_CALL } from "../../../durable/policy.ts"
import { NodeError, reviveError, type RunError, storeError } from "../../../values/errors.ts"
import { callHost } from "../../../values/host-call.ts"
import { callChild } from "../workflow.ts"
import { callTool } from "../../../tools/call.ts"
import { applyCorrections } from "../../../tools/corrections.ts"
import { getRecovery, type ToolSettings } from "../../../services/tool-entry.ts"
import { FailedCalls, NON_REPEATABLE_CALL } from "../../../tools/unknown-calls.ts"
import { truncateSummary } from "../../../services/events.ts"
import type { AgentSpec } from "../../../graph/agent-config.ts"
import type { Delegate } from "./delegates.ts"
import type { CallPlan } from "../../../agent/loop.ts"
import type { CallResult } from "../../../agent/transcript.ts"

/** Failures of the run rather than of the call. Any other is returned to the model. */
const FATAL_ERROR_TAGS: readonly RunError["_tag"][] = [
  "AbandonedError",
  "BudgetExceededError",
  "HostError",
  "InternalError",
]

/** After these, a call that may start only once has started, or may have. */
const mayHaveStarted = (error: RunError) =>
  error._tag !== "ToolDeniedError" && !(error._tag === "ToolSchemaError" && error.side === "input")

const startsAtMostOnce = (tool: ToolSettings | undefined) =>
  tool === undefined || getRecovery(tool) === "unknown-outcome"

type Call = Effect.Effect<CallResult, RunError>

/** Makes the calls of one agent node, to tools and to delegates. */
export function createCallRunner(run: Run, spec: AgentSpec, delegates: ReadonlyMap<string, Delegate>) {
  const { maxSpawns, maxConcurrent } = spec.subAgents
  const slots = Semaphore.makeUnsafe(maxConcurrent)
  const failedCalls = new FailedCalls()
  let spawnCount = 0

  // A step, so that the rejection appears in the trace like any other result.
  const rejectCall = ({ key, agentStep }: CallPlan, message: string) =>
    run.durable.step(key, { ...SINGLE_CALL, agentStep }, () => Effect.fail(new NodeError({ message })))

  /** Makes a call, unless the same one has failed before and `mayHaveTakenEffect` said that it must not be repeated. */
  function runUnlessRepeated(
    plan: CallPlan,
    makeCall: () => Call,
    mayHaveTakenEffect: (error: RunError) => boolean,
  ): Call {
    const { toolName, input } = plan.call
    if (failedCalls.has(toolName, input)) return rejectCall(plan, NON_REPEATABLE_CALL)
    return Effect.tapError(makeCall(), (error) =>
      Effect.sync(() => {
        if (!mayHaveTakenEffect(error)) return
        failedCalls.add(toolName, input)
        const corrections = run.durable.getCorrections?.(plan.key)
        if (corrections) failedCalls.add(toolName, applyCorrections(input, corrections))
      }),
    )
  }

  function callDelegate(plan: CallPlan, delegate: Delegate): Call {
    const request = { ...delegate.buildChild(plan.call.input), subject: plan.agentStep }
    const makeCall = (): Call => {
      if (++spawnCount > maxSpawns)
        return rejectCall(plan, `No more than ${maxSpawns} tasks can be delegated. Do the rest yourself.`)
      return Effect.flatMap(slots.withPermit(callChild(run, plan.key, request)), ({ output, error }) =>
        error ? Effect.fail(reviveError(error)) : Effect.succeed({ output }),
      )
    }
    // A second child would start from the top, and make again the calls that the first one got through.
    return runUnlessRepeated(plan, makeCall, () =>
      listReachableToolIds(request.graph, run.spec.manifest, run.context).some((id) =>
        startsAtMostOnce(run.tools.get(id)),
      ),
    )
  }

  function callRegisteredTool(plan: CallPlan): Call {
    const { key, agentStep, history, listEarlierMessages } = plan
    const messages = async () => [...((await listEarlierMessages?.()) ?? []), ...history]
    const { toolName: toolId, input: args } = plan.call
    const makeCall = () =>
      callTool(run, { key, toolId, args, byModel: { agentStep, messages }, correctionRule: {} }) as Call
    return runUnlessRepeated(
      plan,
      makeCall,
      (error) => startsAtMostOnce(run.tools.get(toolId)) && mayHaveStarted(error),
    )
  }

  /** The provider makes the call in the next turn, if it is approved. */
  function awaitApproval({ key, agentStep, turn, call }: CallPlan): Call {
    const { toolName: title, toolCallId } = call
    const toolId = turn.providerToolIds?.[0] ?? title
    const entry = run.tools.get(toolId)
    return run.durable.step(key, { ...SINGLE_CALL, agentStep: { ...agentStep, toolId } }, (attempt) => {
      if (attempt.approved) return Effect.succeed({})
      const summarize = () => truncateSummary(entry?.summarize ? entry.summarize(call.input) : call.input)
      return Effect.flatMap(callHost(`summarize of the tool "${toolId}"`, summarize), (summary) =>
        Effect.fail(
          new ApprovalNeeded({ kind: "approval", title, summary, toolId, toolCallId }, entry?.approvalTimeoutMs),
        ),
      )
    })
  }

  return (plan: CallPlan): Call => {
    const delegate = delegates.get(plan.call.toolName)
    const result = plan.call.providerExecuted
      ? awaitApproval(plan)
      : delegate
        ? callDelegate(plan, delegate)
        : callRegisteredTool(plan)
    return Effect.catch(result, (error) =>
      FATAL_ERROR_TAGS.includes(error._tag) ? Effect.fail(error) : Effect.succeed({ error: storeError(error) }),
    )
  }
}
