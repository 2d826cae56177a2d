import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import { type AnySpan, nativeTracer, ParentSpan, type Span, type SpanKind, Tracer } from "effect/Tracer"
import { type ModelCall, ModelCallTracer } from "../../agent/model-spans.ts"
import { describePrompt, describeReply, describeRequest, describeUsage } from "./genai-attributes.ts"
import type { RunOutcome } from "./execute.ts"
import type { RunSpec } from "./Run.ts"
import { ApprovalNeeded, Durable, type StepBody } from "../../durable/Durable.ts"
import { overrideDurable } from "../../durable/forward.ts"
import type { StepPolicy } from "../../durable/policy.ts"
import { toRunErrorFromCause } from "../../values/errors.ts"
import { callObserver } from "../../values/observer.ts"
import { Recorder, type StepRecord } from "../../services/Recorder.ts"
import { formatPreview } from "../../values/json.ts"
import { findExportedSpan, parseTraceparent, formatTraceparent } from "../../services/traceparent.ts"
import type { ChildRunRequest } from "../../services/child-run.ts"
import * as StepPath from "../../values/StepPath.ts"

/** Whether spans may contain prompts, arguments, outputs and the text of errors. They do not by default. */
export const TraceContent = Context.Reference<boolean>("weft/TraceContent", { defaultValue: () => false })

const MAX_CONTENT_LENGTH = 16_384
const toNanos = (ms: number) => BigInt(Math.round(ms)) * 1_000_000n
type Attributes = Record<string, unknown>

function setAttribute(span: Span, name: string, value: unknown): void {
  if (value !== undefined) callObserver("Span.attribute", () => span.attribute(name, value))
}

function setAttributes(span: Span, attributes: Attributes): void {
  for (const [name, value] of Object.entries(attributes)) setAttribute(span, name, value)
}

/**
 * A run's spans. The run's and each node's span outlive any one process, so their ids are derived from their paths:
 * each execution opens them again, and only the one that stores their end exports them.
 */
export class RunTrace {
  readonly #spec: RunSpec
  readonly #tracer: Tracer
  readonly #durable: Durable["Service"]
  readonly #recorder: Recorder["Service"]
  readonly #hasContent: boolean
  readonly #root: Span
  readonly #nodes = new Map<string, Span>()

  /** Nothing, unless a tracer is installed. */
  static of(spec: RunSpec, services: Context.Context<Durable | Recorder>): RunTrace | undefined {
    return Context.get(services, Tracer) === nativeTracer ? undefined : new RunTrace(spec, services)
  }

  private constructor(spec: RunSpec, services: Context.Context<Durable | Recorder>) {
    const { id, context } = spec
    this.#spec = spec
    this.#tracer = Context.get(services, Tracer)
    this.#durable = Context.get(services, Durable)
    this.#recorder = Context.get(services, Recorder)
    this.#hasContent = Context.get(services, TraceContent)
    // A stored run's caller has returned, and its span is in `traceparent`.
    const caller = this.#recorder.whenStored
      ? undefined
      : findExportedSpan(Context.getOrUndefined(services, ParentSpan))
    const parent = parseTraceparent(context.traceparent) ?? caller
    const attributes = {
      "gen_ai.operation.name": "invoke_workflow",
      "weft.run.id": id,
      "weft.trigger.kind": context.triggerKind,
    }
    this.#root = this.#openSpan(`invoke_workflow ${context.triggerKind}`, parent, this.#durable.now(), attributes)
    Object.defineProperty(this.#root, "spanId", { value: this.#getSpanId("") })
    if (!parent) Object.defineProperty(this.#root, "traceId", { value: context.traceId ?? id })
  }

  /** The run's services, with a `Recorder` and a `Durable` that also make spans. */
  instrument<R>(services: Context.Context<R>): Context.Context<R> {
    const [recorder, durable] = [this.#recorder, this.#durable]
    return services.pipe(
      Context.add(Recorder, {
        streams: recorder.streams,
        started: (step, via) => {
          const hadEnded = recorder.hadEnded?.(step.path)
          const isNew = recorder.started(step, via)
          if (!hadEnded) this.#startNode(step)
          return isNew
        },
        finished: (step) => {
          recorder.finished(step)
          this.#endNode(step)
        },
        setFailedItemCount: (count) => recorder.setFailedItemCount?.(count),
        hadOutcome: (key) => recorder.hadOutcome?.(key) ?? false,
        beginCompensation: (cause) => recorder.beginCompensation?.(cause),
        setCompensation: (...args) => recorder.setCompensation?.(...args),
        emit: (event) => recorder.emit(event),
        result: (...result) => recorder.result(...result),
      }),
      Context.add(
        Durable,
        overrideDurable(durable, {
          step: (key, policy, body) =>
            durable.step(key, policy, policy.resource ? this.#traceAttempts(key, policy, body) : body),
          awaitResponse: (key, request, timeoutMs) =>
            durable.awaitResponse(
              key,
              request.kind === "child"
                ? ({ ...request, traceparent: formatTraceparent(this.#findSpan(key)) } as ChildRunRequest)
                : request,
              timeoutMs,
            ),
        }),
      ),
    )
  }

  end({ status, error }: RunOutcome): void {
    setAttribute(this.#root, "weft.run.status", status)
    if (status === "failed") setAttribute(this.#root, "error.type", error._tag)
    this.#endWhenStored(this.#root, Date.now(), status === "failed" ? error.message : undefined)
  }

  #startNode({ path, nodeId, nodeKind, startedAt }: StepRecord): void {
    const isAgent = nodeKind === "agent"
    const attributes = { "weft.node.id": nodeId, "weft.node.kind": nodeKind, "weft.node.path": path }
    const asAgent = isAgent && { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": nodeId }
    const span = this.#openSpan(`${isAgent ? "invoke_agent" : nodeKind} ${nodeId}`, this.#findSpan(path), startedAt, {
      ...attributes,
      ...asAgent,
    })
    this.#nodes.set(path, Object.defineProperty(span, "spanId", { value: this.#getSpanId(path) }))
  }

  #endNode({ path, status, error, input, output, meta, startedAt, finishedAt = startedAt }: StepRecord): void {
    const span = this.#nodes.get(path)
    if (!span) return
    this.#nodes.delete(path)
    setAttribute(span, "weft.node.status", status)
    this.#addContent(span, {
      "weft.node.input": input,
      "weft.node.output": output,
      "gen_ai.tool.call.arguments": meta?.args,
    })
    this.#endWhenStored(span, finishedAt, status === "failed" ? error : undefined)
  }

  /** Each call of a model and each attempt at a tool call is a span. The spans of an Effect tool go beneath it. */
  #traceAttempts<A>(key: string, { resource, agentStep, undoIntent }: StepPolicy, body: StepBody<A>): StepBody<A> {
    return (attempt) => {
      const location = {
        "weft.step.key": key,
        "weft.step.attempt": attempt.number,
        "weft.step.is_compensation": undoIntent && true,
      }
      if (resource!.kind === "models")
        return Effect.provideService(body(attempt), ModelCallTracer, (call) =>
          this.#traceModelCall(key, location, call),
        )
      const span = this.#openSpan(`execute_tool ${resource!.id}`, this.#findSpan(key), Date.now(), {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": resource!.id,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": agentStep?.type === "call" ? agentStep.toolCallId : undefined,
        ...location,
      })
      return this.#runInSpan(span, body(attempt), (value) =>
        this.#addContent(span, { "gen_ai.tool.call.result": value }),
      )
    }
  }

  #traceModelCall(key: string, location: Attributes, call: ModelCall) {
    const { name, attributes } = describeRequest(call)
    const span = this.#openSpan(name, this.#findSpan(key), Date.now(), { ...attributes, ...location }, "client")
    const observer: ModelCall["request"]["observer"] = {
      onPrompt: (prompt) => this.#hasContent && setAttributes(span, describePrompt(prompt)),
      onResponse: ({ id, modelId }) =>
        setAttributes(span, { "gen_ai.response.id": id, "gen_ai.response.model": modelId }),
    }
    return this.#runInSpan(span, call.send({ ...call.request, observer }), (turn) => {
      setAttributes(span, describeUsage(turn))
      if (this.#hasContent) setAttributes(span, describeReply(turn))
    })
  }

  #runInSpan<A, E>(span: Span, effect: Effect.Effect<A, E>, onSuccess: (value: A) => void): Effect.Effect<A, E> {
    const end = (exit: Exit.Exit<A, unknown>) => {
      // Requesting approval is not a call.
      if (Option.getOrUndefined(Exit.findErrorOption(exit)) instanceof ApprovalNeeded) return
      const error = exit._tag === "Failure" ? toRunErrorFromCause(exit.cause) : undefined
      if (error) setAttribute(span, "error.type", Exit.hasInterrupts(exit) ? "Aborted" : error._tag)
      if (exit._tag === "Success") onSuccess(exit.value)
      this.#endSpan(span, Date.now(), error?.message)
    }
    return Effect.onExit(Effect.withParentSpan(effect, span), (exit) => Effect.sync(() => end(exit)))
  }

  #addContent(span: Span, content: Attributes): void {
    for (const [name, value] of this.#hasContent ? Object.entries(content) : []) {
      if (value !== undefined) setAttribute(span, name, formatPreview(value, MAX_CONTENT_LENGTH))
    }
  }

  #findSpan(key: string): Span {
    return this.#nodes.get(StepPath.listPrefixes(key).findLast((path) => this.#nodes.has(path)) ?? "") ?? this.#root
  }

  #getSpanId(path: string): string {
    const half = Effect.map(Random.nextIntBetween(1, 0xff_ff_ff_ff), (n) => n.toString(16).padStart(8, "0"))
    return Effect.runSync(
      Random.withSeed(
        Effect.zipWith(half, half, (a, b) => a + b),
        `${this.#spec.id}/${path}`,
      ),
    )
  }

  #openSpan(
    name: string,
    parent: AnySpan | undefined,
    startedAt: number,
    attributes: Attributes,
    kind: SpanKind = "internal",
  ): Span {
    const position = { parent: Option.fromUndefinedOr(parent), root: !parent, sampled: parent?.sampled ?? true }
    const options = { ...position, name, kind, startTime: toNanos(startedAt), annotations: Context.empty(), links: [] }
    const span = callObserver("Tracer.span", () => this.#tracer.span(options)) ?? nativeTracer.span(options)
    setAttributes(span, attributes)
    return span
  }

  /** A span that was exported before its end was stored would be exported again after a crash. */
  #endWhenStored(span: Span, at: number, error: string | undefined): void {
    if (this.#recorder.whenStored) this.#recorder.whenStored(() => this.#endSpan(span, at, error))
    else this.#endSpan(span, at, error)
  }

  /** An error's text may quote a value. */
  #endSpan(span: Span, at: number, error: string | undefined): void {
    const message = this.#hasContent ? error : "The operation failed. The error is in the run's trace."
    const exit = error === undefined ? Exit.void : Exit.fail(Object.assign(new Error(message), { stack: "" }))
    callObserver("Span.end", () => span.end(toNanos(at), exit))
  }
}
