import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { ApprovalNeeded, type Attempt } from "../durable/Durable.ts"
import { unwrapDeclaredError } from "../values/declared-errors.ts"
import {
  amendError,
  getErrorMessage,
  NodeError,
  type RunError,
  ToolDeniedError,
  ToolError,
  ToolSchemaError,
} from "../values/errors.ts"
import { type Async, runHostCode } from "../values/host-call.ts"
import { truncateSummary } from "../services/events.ts"
import { type HostSchema, parseWith } from "../values/host-schema.ts"
import { findJsonSchema } from "../services/catalog.ts"
import { parseJsonSchema } from "../graph/shapes/json-schema.ts"
import { createPlaceholder } from "../graph/shapes/placeholder.ts"
import { isRecord, toStored } from "../values/json.ts"
import { describeArguments, restoreArguments, restoreValues } from "./approved-arguments.ts"
import { applyCorrections, describeCorrectable, findUncorrectable } from "./corrections.ts"
import { isLostResponse } from "../values/lost-response.ts"
import { decideRetry } from "../values/retry.ts"
import { encodeNestedBinary } from "../values/binary.ts"
import { type BuiltTool, type CallContext, isContentOutput } from "./build.ts"
import type { CallOutput, CallRequest } from "./call.ts"
import { isReadOnly, getRecovery, type ToolCall, type ToolSettings } from "../services/tool-entry.ts"
import { isSimulated } from "./simulation.ts"
import { type CallKeys, describeUnknownOutcome, getCallKeys, mayBeSameCall } from "./unknown-calls.ts"
import { listUnknownCalls, type Network, type ToolCaller } from "./ToolCaller.ts"
import type { Session } from "./SessionCache.ts"

const { flatMapEager: then } = Effect
type Stage<A = unknown> = Effect.Effect<A, RunError | ApprovalNeeded>

const noMessages = () => []

class Context implements CallContext {
  readonly signal: AbortSignal
  readonly toolCallId: string
  readonly idempotencyKey: string
  readonly messages: CallContext["messages"]
  readonly #network: Network | undefined

  constructor(
    signal: AbortSignal,
    idempotencyKey: string,
    byModel: CallRequest["byModel"],
    network: Network | undefined,
  ) {
    this.#network = network
    this.signal = signal
    this.toolCallId = byModel?.agentStep.toolCallId ?? idempotencyKey
    this.idempotencyKey = idempotencyKey
    this.messages = byModel?.messages ?? noMessages
  }

  static getNetwork(call: ToolCall): Network | undefined {
    return #network in call ? call.#network : undefined
  }

  /** A getter, so that a tool can destructure it and other calls allocate nothing. */
  get readFile(): CallContext["readFile"] {
    const blobs = this.#network?.blobs
    return blobs && ((ref) => Effect.runPromise(blobs.readFile(ref)))
  }
}

/** The run behind a call, for Weft's own tools. A host's tool cannot reach its credentials. */
export const getNetwork = (call: ToolCall) => Context.getNetwork(call)

/**
 * One attempt at a tool call, by a node, an agent, a machine or a `WorkflowAgent`. Most of its stages have nothing to
 * wait for, and a generator would cost more than all of them.
 */
export class CallAttempt {
  /** Absent in a host's own Workflow, which has no blobs, no simulation and no reconciliation. */
  readonly #run: ToolCaller | undefined
  readonly #entry: ToolSettings
  readonly #tool: BuiltTool
  readonly #request: CallRequest
  readonly #attempt: Attempt
  readonly #context: CallContext
  #keys: CallKeys | undefined
  /** The arguments before parsing, with an approver's corrections once they are applied. */
  #given: unknown

  constructor(
    run: ToolCaller | undefined,
    entry: ToolSettings,
    tool: BuiltTool,
    request: CallRequest,
    attempt: Attempt,
    idempotencyKey: string,
  ) {
    this.#run = run
    this.#entry = entry
    this.#tool = tool
    this.#request = request
    this.#attempt = attempt
    this.#given = request.args
    this.#context = new Context(attempt.signal, idempotencyKey, request.byModel, run)
  }

  /** Parses the arguments, checks the approval, records the intent, calls the tool and parses its result. */
  start(recordsCallIntent: boolean, session?: Session): Stage {
    return then(this.#parseArguments(session), (args) =>
      then(this.#rejectUnknownRepeat(args), () =>
        then(this.#requireApproval(args), (approvedArgs) => this.#call(approvedArgs, recordsCallIntent)),
      ),
    )
  }

  #parseArguments(session: Session | undefined): Stage {
    const blobs = this.#run?.blobs
    const { inputSchema } = this.#tool
    // A copy, so that a tool which changes its arguments cannot change another node's output.
    const args = toStored(this.#given, "args")
    if (this.#request.byModel || !session || !blobs?.isActive) return this.#parseWithSchema("input", inputSchema, args)
    return then(blobs.expand(args, session), (expanded) => this.#parseWithSchema("input", inputSchema, expanded))
  }

  /** Fails if a model has caused the same call before, in this thread or this tree of runs, with an unknown outcome. */
  #rejectUnknownRepeat(args: unknown): Stage<void> {
    const run = this.#run
    const { toolId, byModel } = this.#request
    if (!run?.unknownCalls || getRecovery(this.#entry) !== "unknown-outcome") return Effect.void
    if (!byModel && !run.unknownCalls.isDelegated && !run.unknownCalls.isInThread) return Effect.void
    return Effect.gen({ self: this }, function* () {
      // A model that repeats its call gives the arguments as they were before their correction.
      const uncorrectedKey = this.#keys && (this.#keys.inputKey ?? this.#keys.argumentsKey)
      const keys = yield* this.#runToolCode(() => getCallKeys(args, this.#given))
      this.#keys = { ...keys, uncorrectedKey }
      const unknownCalls = yield* listUnknownCalls(run, toolId, byModel !== undefined)
      const summary = unknownCalls.length > 0 && (yield* this.#summarize(args))
      if (!unknownCalls.some(({ request }) => mayBeSameCall(request, keys, summary))) return
      const message = `${describeUnknownOutcome(toolId)} The identical call is rejected until then.`
      yield* new ToolDeniedError({ message })
    })
  }

  /** Returns the arguments to run with, or fails with `ApprovalNeeded` if an approver must decide first. */
  #requireApproval(args: unknown): Stage {
    const { approved } = this.#attempt
    const approvedArguments = approved?.arguments
    if (approvedArguments) {
      return then(
        this.#runToolCode(() => restoreArguments(args, approvedArguments)),
        ({ restored, isApproved }) => (isApproved ? this.#applyCorrections(restored) : this.#requestApproval(args)),
      )
    }
    if (approved || !(this.#entry.needsApproval || this.#tool.native?.needsApproval)) return Effect.succeed(args)
    return then(
      this.#runToolCode(() => this.#tool.needsApproval(args, this.#context)),
      (isNeeded) => (isNeeded ? this.#requestApproval(args) : Effect.succeed(args)),
    )
  }

  /** Parses the corrected arguments, and keeps the generated values that the approver saw in the others. */
  #applyCorrections(approvedArgs: unknown): Stage {
    const { corrections, approved } = this.#attempt
    if (!corrections) return Effect.succeed(approvedArgs)
    return Effect.gen({ self: this }, function* () {
      const { correctable, values } = approved!.arguments!
      const message = findUncorrectable(correctable, corrections)
      if (message) return yield* new ToolDeniedError({ message })
      this.#given = applyCorrections(this.#given, corrections, correctable!.within)
      const parsed = yield* this.#parseArguments(undefined)
      const defaults = values.filter(({ path, isDefault }) => isDefault && !Object.hasOwn(corrections, path[0]!))
      const args = restoreValues(parsed, defaults)
      yield* this.#rejectUnknownRepeat(args)
      return args
    })
  }

  #requestApproval(args: unknown): Stage<never> {
    return Effect.gen({ self: this }, function* () {
      const { name, approvalTimeoutMs } = this.#entry
      const { toolId, args: given, correctionRule } = this.#request
      const hasBlobRefs = this.#run?.blobs.needsExpanding(given)
      // The wait contains neither a blob's text nor a value that is not JSON.
      const canShowParsed = !hasBlobRefs && Result.isSuccess(Result.try(() => toStored(args, "args")))
      const summary = yield* this.#summarize(args, canShowParsed ? args : given)
      const isRepeat = this.#attempt.approved !== undefined
      const described = yield* this.#runToolCode(() => describeArguments(args, given, isRepeat))
      const shown = this.#entry.summarize && { value: summary }
      const correctable =
        correctionRule && !hasBlobRefs
          ? yield* this.#runToolCode(() => describeCorrectable(given, correctionRule, this.#tool.inputSchema, shown))
          : undefined
      const request = {
        kind: "approval",
        title: name ?? toolId,
        summary,
        toolId,
        toolCallId: this.#context.toolCallId,
        arguments: { ...described, correctable },
      } as const
      return yield* Effect.fail(new ApprovalNeeded(request, approvalTimeoutMs))
    })
  }

  #call(args: unknown, recordsCallIntent: boolean): Stage {
    const context = this.#request.simulatesItself ? undefined : this.#run?.context
    if (context && isSimulated(context, this.#entry)) return this.#simulate(context.fixtures)
    const { native } = this.#tool
    if (native && !native.execute) {
      const message = `The tool "${this.#request.toolId}" has no execute function, so Weft cannot call it.`
      return Effect.fail(new NodeError({ message }))
    }
    const permission = recordsCallIntent ? this.#recordCallIntent(args) : this.#attempt.confirmLease()
    return then(permission, () => this.#execute(args))
  }

  #simulate(fixtures: Readonly<Record<string, unknown>> = {}): Stage {
    const { toolId, byModel, simulate } = this.#request
    const fixture = Object.hasOwn(fixtures, toolId) ? fixtures[toolId] : {}
    const isRead = isReadOnly(this.#entry)
    const output = isRead ? fixture : { simulated: true }
    if (byModel) return Effect.succeed({ output } satisfies CallOutput)
    const { outputSchema } = this.#tool
    if (isRead || simulate || !outputSchema) return Effect.succeed(simulate?.(output) ?? output)
    // Later nodes bind the fields of `outputSchema`.
    return Effect.promise(async () => {
      const placeholder = createPlaceholder(parseJsonSchema(await findJsonSchema(outputSchema)))
      return isRecord(placeholder) ? { ...placeholder, simulated: true } : output
    })
  }

  #recordCallIntent(args: unknown): Stage<void> {
    const { toolId } = this.#request
    const { idempotencyKey } = this.#context
    const fields = { toolId, idempotencyKey, ...this.#keys, hasOutputSchema: this.#tool.outputSchema && true }
    return then(this.#summarize(args), (summary) => {
      const intent = { kind: "reconciliation", summary, ...fields } as const
      this.#request.onCallIntent?.(intent)
      return this.#attempt.recordCallIntent(intent)
    })
  }

  #execute(args: unknown): Stage {
    const { outputSchema } = this.#tool
    const called = Effect.catch(
      runHostCode(() => this.#tool.execute(args, this.#context)),
      (thrown) => this.#failCall(thrown),
    )
    // Nothing reads a compensation's output, so it need not be valid or JSON.
    if (this.#request.undoIntent) return Effect.as(called, null)
    const checked = outputSchema
      ? then(called, (output) => this.#parseWithSchema("output", outputSchema, output))
      : called
    return this.#request.byModel ? then(checked, (output) => this.#addModelOutput(output, args)) : checked
  }

  #failCall(thrown: unknown): Stage<never> {
    const { toolId, entry } = this.#request
    // A machine reconciles the lost responses of its own tools in a separate step.
    const mayHaveRun = this.#request.isLostResponse?.(thrown) ?? (!entry && isLostResponse(thrown))
    const createError = (hostDecision: boolean | undefined) =>
      ToolError.from(toolId, thrown, mayHaveRun, decideRetry(thrown, hostDecision))
    return Effect.matchEffect(
      runHostCode(() => this.#entry.isRetryable?.(unwrapDeclaredError(thrown))),
      {
        onSuccess: (decision) => createError(decision === undefined ? undefined : Boolean(decision)),
        onFailure(failure) {
          const message = `${getErrorMessage(thrown)} (not retried: isRetryable threw "${getErrorMessage(failure)}")`
          return Effect.fail(amendError(createError(false), { message }))
        },
      },
    )
  }

  #addModelOutput(output: unknown, args: unknown): Stage<CallOutput> {
    const { toModelOutput } = this.#tool
    if (!toModelOutput) return Effect.succeed({ output })
    return Effect.map(
      this.#runToolCode(() => toModelOutput(output, args, this.#context)),
      // A tool that shows a model a file may return its bytes, which are stored as base64.
      (modelOutput) =>
        (isContentOutput(modelOutput)
          ? encodeNestedBinary({ output, modelOutput })
          : { output, modelOutput }) as CallOutput,
    )
  }

  #summarize(args: unknown, fallback = this.#given): Stage {
    const entry = this.#entry
    return this.#runToolCode(() => truncateSummary(entry.summarize ? entry.summarize(args) : fallback))
  }

  #runToolCode<A>(code: () => Async<A> | Effect.Effect<A, unknown>): Stage<A> {
    return runHostCode(code, (thrown) => ToolError.from(this.#request.toolId, thrown))
  }

  #parseWithSchema(side: "input" | "output", schema: HostSchema | undefined, value: unknown): Stage {
    if (!schema) return Effect.succeed(value)
    return Effect.mapErrorEager(parseWith(schema, value), (issues) => {
      const { toolId } = this.#request
      const what = side === "input" ? `The arguments for "${toolId}" are` : `The result of "${toolId}" is`
      return new ToolSchemaError({ toolId, side, message: `${what} not valid: ${issues}` })
    })
  }
}
