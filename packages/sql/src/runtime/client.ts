import type { ModelMessage } from "ai"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { ManagedRuntime } from "effect/ManagedRuntime"
import { hasProperty } from "effect/Predicate"
import * as Record from "effect/Record"
import { Scheduler } from "effect/Scheduler"
import * as Struct from "effect/Struct"
import { CALL_OPTIONS, type OptionFields, runForPromise } from "#internal/core"
import type { CallOptions, RunEvent, RunStatus, StepRecord, WorkflowGraph } from "weft-sdk/engine"
import type { RunFixture } from "weft-sdk/eval"
import { StorageError } from "../db/errors.ts"
import type { RunSummary } from "../store/inspect.ts"
import type { Startable } from "./code/start.ts"
import { Definitions } from "./definitions/Definitions.ts"
import { findArgumentError } from "./options/request.ts"
import type { ForkOptions } from "./repair/fork.ts"
import type { RepeatOptions } from "./repair/repeat.ts"
import { FeedIterator } from "./feed/FeedIterator.ts"
import { Runs } from "./Runs.ts"
import type { EmitAllOptions } from "./runs/emit.ts"
import type { CancelOptions, SendOptions } from "./runs/signals.ts"
import type { FollowOptions } from "./runs/follow.ts"
import { FOLLOW_OPTIONS } from "./runs/parameters.ts"
import type { StartOptions, StartRequest } from "./runs/start.ts"
import type { TransactionOptions } from "./runs/transaction.ts"

type RunOperations = Runs["Service"]
type Promised<Operations> = {
  [Name in keyof Operations]: Operations[Name] extends (...args: infer Args) => Effect.Effect<infer A, unknown>
    ? (...args: Args) => Promise<A>
    : never
}

/** A stored run. Any process that shares the database can get one. */
export interface RunHandle<Output = unknown> {
  readonly id: string
  /** The output, as soon as the first Output is reached. If the run fails first, it rejects with a tagged error. */
  result(options?: CallOptions): Promise<Output>
  status(): ReturnType<Promised<RunOperations>["status"]>
  describe(): Promise<RunSummary>
  /** Every step with its values, in the order they started. */
  steps(): Promise<StepRecord[]>
  graph(): Promise<WorkflowGraph>
  /** The messages of the agent that gave the answer, tool results included. */
  messages(): Promise<ModelMessage[]>
  /** What `replayRun` needs to play this run again with no network. */
  fixture(): Promise<RunFixture>
  /** The run's timeline, from a cursor until the run ends. */
  events(options?: FollowOptions & CallOptions): AsyncIterable<RunEvent>
  /** Stores a message for the run. `accepted` is false if one with the same `key` came before. */
  sendChannel(channel: string, payload?: unknown, options?: SendOptions): Promise<{ accepted: boolean }>
  /** Cancels the run and its descendants, and returns its status. */
  cancel(options?: CancelOptions): Promise<RunStatus>
  /** A new run that continues from this failed or cancelled one, without repeating its finished steps. */
  resume(options?: RepeatOptions): Promise<RunHandle<Output>>
  /** A new run that tries this one's failed items again. */
  retryFailedItems(options?: RepeatOptions): Promise<RunHandle<Output>>
  /** A new run that shares this one's steps up to a node. */
  fork(options: ForkOptions): Promise<RunHandle<Output>>
  /** A new run from the start, with the same input and options, on the workflow's latest version. */
  restart(options?: RepeatOptions): Promise<RunHandle<Output>>
}

const SHARED = [
  "listWaits",
  "listAuditEntries",
  "decide",
  "reconcile",
  "readArtifact",
  "listThreads",
  "listThreadMessages",
  "deleteThread",
  "threadMessages",
  "prune",
  "deleteRuns",
  "getMetrics",
  "checkReadiness",
  "listFailingCallbacks",
  "getLimits",
  "setLimits",
] as const

/** The key under which a client keeps its Effect services, for the RPC handler. */
export const SERVICES = Symbol.for("weft/services")

/** A workspace's runs and definitions, for a host that knows only Promises. */
export interface WeftClient extends Promised<Pick<RunOperations, (typeof SHARED)[number]>> {
  /** Resolves once the run is stored. A bad graph, an unknown tool or bad input is rejected here. */
  start(request: StartRequest, options?: TransactionOptions): Promise<RunHandle>
  /** The same as `definition.trigger(input)`, in this client's database and workspace. */
  trigger<Input, Output>(
    definition: Startable<Input, Output>,
    input: NoInfer<Input>,
    options?: Omit<StartOptions, "triggerInput">,
  ): Promise<RunHandle<Output>>
  /** Starts the workflow that is assigned to a kind of event. */
  emit(triggerKind: string, triggerInput?: unknown, options?: Omit<StartOptions, "triggerInput">): Promise<RunHandle>
  /** Starts every workflow that subscribes to a kind of event or is assigned to it, once for each `idempotencyKey`. */
  emitAll(triggerKind: string, triggerInput: unknown, options: EmitAllOptions): Promise<RunHandle[]>
  getRun(id: string): RunHandle
  readonly listRuns: Promised<RunOperations>["list"]
  readonly workflows: Promised<Definitions["Service"]["workflows"]>
  readonly agents: Promised<Definitions["Service"]["agents"]>
  readonly connections: Promised<Definitions["Service"]["connections"]>
  readonly credentials: Promised<Definitions["Service"]["credentials"]>
  /** `untilClosed` fails once the client is closed. */
  readonly [SERVICES]: {
    readonly context: Context.Context<Runs | Definitions>
    readonly untilClosed: Effect.Effect<never, StorageError>
  }
}

/** The Promise face of `Runs` and `Definitions`. `closed` aborts when the runtime is about to be disposed of. */
export function makeClient(
  runtime: ManagedRuntime<Runs | Definitions, unknown>,
  closed?: AbortSignal,
  workspaceServices: Context.Context<never> = Context.empty(),
): WeftClient {
  const context = Context.merge(getRuntimeContext(runtime), workspaceServices)
  const runs = Context.get(context, Runs)
  const definitions = Context.get(context, Definitions)
  const isClosed = () =>
    new StorageError({
      message: "This Weft has been closed. Its unfinished runs are stored, and go on when a worker takes them.",
    })
  const untilClosed = Effect.mapError(aborted(closed), isClosed)
  const call = <A>(effect: Effect.Effect<A, unknown>, options?: CallOptions) =>
    runForPromise(runtime, effect, options).catch((error: unknown) => {
      throw closed?.aborted && !hasProperty(error, "_tag") ? isClosed() : error
    })
  const promised = <Operations extends object>(operations: Operations) =>
    Record.map(
      operations as Record<string, (...args: unknown[]) => Effect.Effect<unknown>>,
      (operation) =>
        (...args: unknown[]) =>
          call(Effect.suspend(() => operation(...args))),
    ) as Promised<Operations>

  const started = (start: Effect.Effect<string, unknown>) => call(start).then(getRun)
  const getRun = (id: string): RunHandle => ({
    id,
    async result(options) {
      assertClientOptions("result", CALL_OPTIONS, options)
      return call(runs.result(id), options)
    },
    events(allOptions = {}) {
      assertClientOptions("events", { ...FOLLOW_OPTIONS, ...CALL_OPTIONS }, allOptions)
      const { signal, ...options } = allOptions
      const interruption = signal ? Effect.raceFirst(aborted(signal), untilClosed) : untilClosed
      return { [Symbol.asyncIterator]: () => new FeedIterator(runs.feedEvents(id, options), interruption) }
    },
    // The rest parameters are empty by type. They carry stray options to the check that rejects them.
    status: (...rest) => call(runs.status(id, ...rest)),
    describe: (...rest) => call(runs.describe(id, ...rest)),
    steps: (...rest) => call(runs.steps(id, ...rest)),
    graph: (...rest) => call(runs.graph(id, ...rest)),
    messages: (...rest) => call(runs.messages(id, ...rest)),
    fixture: (...rest) => call(runs.fixture(id, ...rest)),
    cancel: (...rest) => call(runs.cancel(id, ...rest)),
    sendChannel: (channel, payload, options) => call(runs.sendChannel(id, channel, payload, options)),
    resume: (options) => started(runs.resume(id, options)),
    retryFailedItems: (options) => started(runs.retryFailedItems(id, options)),
    fork: (options) => started(runs.fork(id, options)),
    restart: (options) => started(runs.restart(id, options)),
  })
  return {
    ...promised(Struct.pick(runs, SHARED)),
    start: (...args) => started(runs.start(...args)),
    emit: (triggerKind, triggerInput, options) => started(runs.emit(triggerKind, triggerInput, options)),
    emitAll: async (...args) => (await call(runs.emitAll(...args))).map(getRun),
    trigger: (definition, input, options) =>
      started(runs.startDefinition(definition, input, options)) as Promise<never>,
    getRun,
    listRuns: (filter) => call(runs.list(filter)),
    workflows: promised(definitions.workflows),
    agents: promised(definitions.agents),
    connections: promised(definitions.connections),
    credentials: promised(definitions.credentials),
    [SERVICES]: { context, untilClosed },
  }
}

const runtimeContexts = new WeakMap<object, Context.Context<Runs | Definitions>>()

/** It is kept, so that a workspace's client can be created after the runtime is disposed of, and reject like any other. */
const getRuntimeContext = (runtime: ManagedRuntime<Runs | Definitions, unknown>) =>
  runtimeContexts.getOrInsertComputed(runtime, () =>
    // The scheduler of `runSync` never yields to the event loop, and must not reach the routes.
    Context.omit(Scheduler)(runtime.runSync(Effect.context<Runs | Definitions>())),
  )

function assertClientOptions(functionName: string, fields: OptionFields, options: unknown): void {
  const error = findArgumentError(functionName, { options: fields }, [options])
  if (error) throw error
}

/** Fails with a signal's reason when it aborts. */
const aborted = (signal: AbortSignal | undefined) =>
  Effect.callback<never, unknown>((resume) => {
    const fail = () => resume(Effect.fail(signal?.reason))
    if (signal?.aborted) fail()
    signal?.addEventListener("abort", fail, { once: true })
    return Effect.sync(() => signal?.removeEventListener("abort", fail))
  })
