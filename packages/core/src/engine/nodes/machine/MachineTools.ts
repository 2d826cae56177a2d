import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { ApprovalNeeded } from "../../../durable/Durable.ts"
import type { CallIntent, Reconciliation } from "../../../durable/Journal.ts"
import { getMachineToolRecovery } from "../../../graph/machine/definition.ts"
import type { MachineRegisteredTool } from "../../../graph/machine/format.ts"
import { findRegisteredTool, resolveToolArguments } from "../../../graph/machine/registered-tools.ts"
import { callMachineTool } from "../../../machine/call-tool.ts"
import type { MachineToolCall } from "../../../machine/protocol.ts"
import { Egress } from "../../../services/egress/egress.ts"
import { truncateSummary } from "../../../services/events.ts"
import { Sandbox } from "../../../services/sandbox/sandbox.ts"
import type { ToolCall } from "../../../services/tool-entry.ts"
import { type CallOutput, type CallRequest, callTool, toCallOutput } from "../../../tools/call.ts"
import { isSimulated } from "../../../tools/simulation.ts"
import { getCallKeys } from "../../../tools/unknown-calls.ts"
import { AbandonedError, amendError, type RunError } from "../../../values/errors.ts"
import { getJsonType } from "../../../values/json.ts"
import { isLostEgressResponse } from "../../../values/lost-response.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"

type ToolRequest = Pick<CallRequest, "toolId" | "args" | "entry" | "simulatesItself">

const LOST_RESPONSE = "weft:LostResponse"
const SIMULATED = { status: 200, headers: { "content-type": "application/json" }, body: `{"simulated":true}` }
const simulatedEgress: Omit<Egress["Service"], "request"> = {
  fetch: (_caller, { url }) => Effect.succeed({ ...SIMULATED, url }),
  callWebhook: () => Effect.succeed({ simulated: true }),
}

/** Makes the tool calls of one machine node, each as a durable step. */
export class MachineTools {
  readonly #task: NodeTask<"machine">
  /** The calls that have no outcome yet, by the key of their step. */
  readonly #pendingCalls = new Map<string, { readonly isRegistered: boolean; readonly isNeeded: () => boolean }>()
  readonly #closed = Latch.makeUnsafe()

  constructor(task: NodeTask<"machine">) {
    this.#task = task
  }

  /** The tool's result. `isNeeded` turns false once the machine has left the state that made the call. */
  call(call: MachineToolCall, isNeeded = () => true, round = 0): Effect.Effect<unknown, RunError> {
    const { node, step } = this.#task
    const registered = findRegisteredTool(node.config.definition, call.name)
    const callKey = `${step.path}/${call.key}/call:${encodeURIComponent(registered?.toolId ?? call.name)}`
    const key = round === 0 ? callKey : `${callKey}/again:${round}`
    const request = registered
      ? { toolId: registered.toolId, args: resolveToolArguments(registered, call.state) }
      : this.#buildOwnRequest(call)
    this.#pendingCalls.set(key, { isRegistered: registered !== undefined, isNeeded })
    return this.#runCallStep(key, callKey, request, isNeeded).pipe(
      Effect.ensuring(Effect.sync(() => this.#pendingCalls.delete(key))),
      Effect.map((outcome) => (outcome as CallOutput).output),
      Effect.map((output) => (registered ? this.#dropUnusableStandIn(registered, output) : output)),
      Effect.catch((error) => {
        if (error._tag === "StepTimeoutError") {
          return Effect.fail(amendError(error, { message: `Tool "${call.name}" did not respond. ${error.message}` }))
        }
        const intent = this.#findLostIntent(callKey, call, error)
        if (!intent) return Effect.fail(error)
        return Effect.flatMap(this.#awaitReconciliation(`${callKey}/reconcile:${round}`, intent), (answer) => {
          if (answer.outcome === "retry") return this.call(call, isNeeded, round + 1)
          if (answer.outcome === "succeeded") return Effect.succeed(answer.output)
          const message = answer.error ?? error.message
          return Effect.fail(amendError(error, { message, reason: { _tag: "Reconciled", message } }))
        })
      }),
    )
  }

  /** Cancels the approvals of registered tools whose states the machine has left. */
  cancelUnneededWaits(): void {
    for (const [key, { isRegistered, isNeeded }] of this.#pendingCalls)
      if (isRegistered && !isNeeded()) this.#task.run.durable.abandon(key)
  }

  /** Aborts the calls that are still in flight. One that may have taken effect keeps its open reconciliation. */
  close(): void {
    for (const key of this.#pendingCalls.keys()) this.#task.run.durable.abandon(key, { timeOut: true })
    this.#closed.openUnsafe()
  }

  /** What an operator is asked about, if `error` is the lost response of an `unknown-outcome` call. */
  #findLostIntent(callKey: string, { name, state }: MachineToolCall, error: RunError) {
    const { run, node } = this.#task
    const { definition } = node.config
    if (error._tag !== "ToolError") return undefined
    if (findRegisteredTool(definition, name))
      return error.reason._tag === LOST_RESPONSE ? Effect.succeed(error.reason.intent as CallIntent) : undefined
    if (getMachineToolRecovery(definition, name) !== "unknown-outcome" || !isLostEgressResponse(error.reason))
      return undefined
    const summary = truncateSummary({ problem: error.message, ...state })
    const ids = Effect.all([run.getIdempotencyKey(callKey), Effect.promise(() => getCallKeys(state, state))])
    return Effect.map(run.durable.compute(ids), ([idempotencyKey, keys]): CallIntent => ({
      kind: "reconciliation",
      toolId: name,
      summary,
      idempotencyKey,
      ...keys,
    }))
  }

  /** The machine stays in its state meanwhile. Stored runs have this wait under a key of its own, after the failed call. */
  #awaitReconciliation(key: string, getIntent: Effect.Effect<CallIntent>) {
    return Effect.flatMap(getIntent, (intent) =>
      Effect.raceFirst(
        this.#task.run.durable.awaitResponse(key, intent) as Effect.Effect<Reconciliation, RunError>,
        Effect.andThen(this.#closed.await, Effect.fail(createCallCancelledError(intent.toolId))),
      ),
    )
  }

  /** `callKey` determines the idempotency key, which stays the same when an operator has the call made again. */
  #runCallStep(key: string, callKey: string, request: ToolRequest, isNeeded: () => boolean) {
    const { run, node } = this.#task
    let intent: CallIntent | undefined
    // Without `mayHaveRun`, the step closes its call intent, and `call` opens the reconciliation that the machine awaits.
    const deferReconciliation = (error: RunError | ApprovalNeeded) =>
      intent && error._tag === "ToolError" && error.mayHaveRun
        ? amendError(error, { mayHaveRun: undefined, reason: { _tag: LOST_RESPONSE, message: error.message, intent } })
        : error
    return callTool(run, {
      ...request,
      key,
      keyedAs: callKey,
      // A node's retries are for its model's turns. On a call they would waive the call intent.
      execution: { timeoutMs: node.execution?.timeoutMs, retries: request.simulatesItself ? { limit: 0 } : undefined },
      onCallIntent: (recorded) => (intent = recorded),
      around: (attempt) =>
        isNeeded()
          ? Effect.mapBoth(attempt, { onSuccess: toCallOutput, onFailure: deferReconciliation })
          : Effect.fail(createCallCancelledError(request.toolId)),
      reconciled: toCallOutput,
    })
  }

  /** A simulated result that `resultKey` cannot hold would send a trial to `onError`, where a real run does not go. */
  #dropUnusableStandIn({ toolId, resultKey }: MachineRegisteredTool, output: unknown): unknown {
    const { run, node } = this.#task
    if (!resultKey || !isSimulated(run.context, run.getToolEntry(toolId))) return output
    return getJsonType(output) === node.config.definition.context?.[resultKey] ? output : null
  }

  /** A webhook or a local tool. */
  #buildOwnRequest(call: MachineToolCall): ToolRequest {
    const { run, node } = this.#task
    const { definition } = node.config
    const { simulate, liveReads } = run.context
    const { name, state } = call
    const declared = getMachineToolRecovery(definition, name)
    // A local tool has effects only through `fetch`, so a simulation runs it and replaces only that.
    const isLocal = typeof definition.tools?.[name] === "string"
    const simulatesItself = simulate === true && isLocal && !(liveReads && declared === "read-only")
    const execute = (state: MachineToolCall["state"], { idempotencyKey }: ToolCall) =>
      callMachineTool(definition, { ...call, state }, idempotencyKey, run.lookUpCredential).pipe(
        Effect.provideService(Egress, simulatesItself ? { ...run.egress, ...simulatedEgress } : run.egress),
        Effect.provideService(Sandbox, run.sandbox),
      )
    const recovery = simulatesItself ? "read-only" : declared
    return {
      toolId: name,
      args: state,
      entry: { id: name, kind: "function", description: "", internal: true, recovery, build: () => execute },
      simulatesItself,
    }
  }
}

const createCallCancelledError = (toolName: string) =>
  new AbandonedError({ message: `The machine has left the state that called the tool "${toolName}".` })
