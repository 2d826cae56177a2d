import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { InMemoryLedger } from "../agent/budget.ts"
import { checkManifest, listOverrideDelegates } from "../graph/manifest.ts"
import { checkAgainstHost, parseTriggerInput } from "./driver/preflight.ts"
import { cancelsGracefully, type RunServices, type RunSpec } from "./driver/Run.ts"
import { RunCancelledError, type RunError } from "../values/errors.ts"
import { compileWithinNodeLimit, type GraphInput } from "../graph/compile.ts"
import { withHostTimeout } from "../values/host-call.ts"
import { assertOptions, ConfigError, option, type OptionFields, required } from "../values/check-options.ts"
import type { RunContext } from "../services/config.ts"
import { Host, type Notice, createNotice } from "../services/Host.ts"
import { describeMissingSimulate, extractContext, type RunOptions, runOptionsSchema } from "../services/run-options.ts"
import { Limits } from "../values/limits.ts"
import type { EventBody } from "../services/events.ts"
import { type LogRecord, MemoryRecorder, Recorder, type StepRecord } from "../services/Recorder.ts"
import { listAuthorizedBlobKeys } from "../values/blob-ref.ts"
import { newId } from "../values/ids.ts"
import { toStored } from "../values/json.ts"
import { yieldIfLarge } from "../values/slices.ts"
import { MemoryBackend, type MemoryOptions } from "./memory.ts"
import { retainShapes } from "./retain-shapes.ts"

/** A run in process, with nothing stored. */
export interface RunRequest extends RunOptions, Omit<MemoryOptions, "onWait"> {
  readonly graph: GraphInput
  readonly triggerInput?: unknown
  /** Passed to the host's functions as `ctx.workspace`. */
  readonly workspace?: string | undefined
  /** Receives the run's events as they happen. Agents stream only if it is given. */
  readonly onEvent?: ((event: EventBody) => void) | undefined
}

export const RUN_OPTIONS: OptionFields<RunRequest> = {
  ...runOptionsSchema.fields,
  graph: required.anything,
  triggerInput: option.anything,
  workspace: option.name,
  onEvent: option.function,
  approve: option.function,
  messages: Schema.optional(Schema.Record(Schema.String, Schema.Array(Schema.Unknown))),
  skipDelays: option.boolean,
}

/** The result of an in-process run, with its trace. */
export interface RunResult {
  readonly output: unknown
  readonly outputNodeId: string
  /** One for each node and item, in the order they started. */
  readonly steps: readonly StepRecord[]
  readonly logs: readonly LogRecord[]
  /** A failure that came after the result. */
  readonly error?: RunError | undefined
  /** How many items failed, those of child runs included. */
  readonly failedItems: number
}

/** Runs graphs in process. A run ends when all of its branches have. */
export class Engine extends Context.Service<Engine, { run(request: RunRequest): Effect.Effect<RunResult, RunError> }>()(
  "weft/Engine",
) {
  /** If a `Recorder` is provided too, it receives every step as well. */
  static readonly layer: Layer.Layer<Engine, never, RunServices> = Layer.effect(
    Engine,
    Effect.map(Effect.context<RunServices>(), (services) => ({
      run: (request) =>
        Effect.suspend(() => {
          assertOptions("an in-memory run", RUN_OPTIONS, request)
          return Effect.updateContext(runInMemory(request), (own: Context.Context<never>) =>
            Context.merge(services, own),
          )
        }),
    })),
  )
}

/** Checks a request as every start does, and returns its `RunSpec`. */
export const buildRunSpec = Effect.fnUntraced(function* (request: RunRequest) {
  const { triggerInput, workspace } = request
  const runContext = extractContext(request)
  const message = describeMissingSimulate(runContext)
  if (message) throw new ConfigError({ message, problems: [{ field: "simulate", message }] })
  const graph = yield* compileWithinNodeLimit(request.graph, (yield* Limits).nodeBudget)
  const manifest = yield* checkManifest(graph, runContext.manifest, listOverrideDelegates(runContext))
  const id = newId()
  const { triggerKind } = graph.plan.trigger.node.config
  const context: RunContext = {
    traceId: id,
    ...runContext,
    triggerKind,
    runId: id,
    workspace,
    manifest: manifest.entries,
  }
  yield* checkAgainstHost(graph, manifest, context)
  const input = yield* parseTriggerInput(graph, triggerInput, yield* Clock.currentTimeMillis)
  const authorizedBlobKeys = listAuthorizedBlobKeys(triggerInput)
  yield* yieldIfLarge(input)
  const budgetLedger = yield* InMemoryLedger
  return {
    id,
    keyPrefix: id,
    graph,
    manifest,
    context,
    input,
    authorizedBlobKeys,
    budgetLedger,
    isChecked: true,
  } satisfies RunSpec
})

/** A run of this many steps has had the engine's code optimized. */
const LONG_RUN_STEP_COUNT = 1000
const CALLBACK_RETRIES = 2
/** How long a finished run waits for its callbacks. A slower one continues in the background. */
const CALLBACK_GRACE_MS = 3000

export const runInMemory = Effect.fnUntraced(function* (
  request: RunRequest,
): Effect.fn.Return<RunResult, RunError, RunServices> {
  const spec = yield* buildRunSpec(request)
  const services = yield* Effect.context<RunServices>()
  const host = Context.get(services, Host)

  const deliveries: Fiber.Fiber<unknown>[] = []
  const notifyHost = (notice: Notice) => {
    if (!host.listensTo(notice.callback)) return
    const delivery = withHostTimeout(notice.callback, host.notify(spec.context, notice)).pipe(
      Effect.retry({
        times: CALLBACK_RETRIES,
        while: ({ reason }) => reason._tag !== "TimeoutError",
        schedule: Schedule.exponential(request.skipDelays ? 0 : 100),
      }),
      Effect.catch(({ message }) => Effect.sync(() => recorder.emit({ type: "log", level: "error", message }))),
    )
    deliveries.push(Effect.runForkWith(services)(delivery))
  }
  let hasResult = false
  const recorder: MemoryRecorder = new MemoryRecorder({
    also: Context.getOrUndefined(services, Recorder),
    onEvent: request.onEvent,
    onResult(output, outputNodeId) {
      hasResult = true
      notifyHost(createNotice.result(spec.id, output, outputNodeId, recorder.failedItemCount))
    },
  })
  const backend = new MemoryBackend(spec, services, recorder, {
    ...request,
    onWait: (wait) => wait.kind !== "event" && notifyHost(createNotice.wait(wait)),
  })

  const notifyCancellation = Effect.sync(() => {
    if (!hasResult) notifyHost(createNotice.cancellation(spec.id, "The run was cancelled.", recorder.failedItemCount))
  })
  const outcome = yield* Effect.onInterrupt(executeUntilInterrupted(backend, spec), () => notifyCancellation)
  if (outcome.status !== "completed")
    notifyHost(createNotice.failure(spec.id, outcome.error.message, outcome.failedItems))
  if (deliveries.length > 0) yield* awaitDeliveries(deliveries)
  const { steps, logs } = recorder
  if (steps.length >= LONG_RUN_STEP_COUNT) retainShapes(runInMemory)
  if (outcome.status !== "completed") return yield* withTrace(outcome.error, { steps, logs })
  const { output, outputNodeId, error, failedItems } = outcome
  yield* yieldIfLarge(output)
  // A copy: the output may be a literal that the compiled graph still uses.
  return { output: toStored(output, "result"), outputNodeId, steps, logs, error, failedItems }
})

/** Executes the run. If it has writes to undo, an interruption waits for that. */
function executeUntilInterrupted(backend: MemoryBackend, spec: RunSpec) {
  if (!cancelsGracefully(spec)) return backend.execute(spec)
  return Effect.flatMap(Effect.forkDetach(backend.execute(spec), { startImmediately: true }), (fiber) =>
    Effect.onInterrupt(Fiber.join(fiber), () => {
      backend.cancel(new RunCancelledError({ message: "The run was cancelled." }))
      return Fiber.await(fiber)
    }),
  )
}

const awaitDeliveries = (deliveries: readonly Fiber.Fiber<unknown>[]) =>
  withHostTimeout("A callback", Fiber.awaitAll(deliveries)).pipe(
    Effect.updateService(Limits, (limits) => ({ ...limits, hostTimeoutMs: CALLBACK_GRACE_MS })),
    Effect.ignore,
  )

/** A failed run's error carries its `steps` and `logs`. They are not enumerable, so logging it leaks no values. */
const withTrace = (error: RunError, { steps, logs }: Pick<RunResult, "steps" | "logs">) =>
  Object.defineProperties(error, { steps: { value: steps }, logs: { value: logs } })
