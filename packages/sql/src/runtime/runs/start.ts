import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { ParentSpan } from "effect/Tracer"
import {
  compileWithinNodeLimit,
  Budget,
  buildManifest,
  checkAgainstHost,
  checkTriggerSchema,
  type CompiledGraph,
  containsInput,
  describeMissingSimulate,
  extractContext,
  listOverrideDelegates,
  findManifestEntry,
  type GraphInput,
  Host,
  Limits,
  type ManifestEntry,
  findExportedSpan,
  newId,
  option,
  parseTraceparent,
  parseTriggerInput,
  required,
  runOptionsSchema,
  type RunServices,
  type StoredRunOptions,
  type TestOverrides,
  toRunError,
  toStored,
  formatTraceparent,
  collectDependencies,
  listAuthorizedBlobKeys,
  yieldIfLarge,
} from "#internal/core"
import type { RunContext } from "weft-sdk/engine"
import { InvalidRequestError } from "../../db/errors.ts"
import { checkRunModels } from "../../store/model-overrides.ts"
import { RunStore } from "../../store/RunStore.ts"
import { Storage } from "../../store/Store.ts"
import { buildRunContext, type StoredRun } from "../../store/StoredRun.ts"
import { CONTINUATION_PREFIX, type NewMessage } from "../../store/thread-writes.ts"
import { freezeConnectionTools } from "../connections/freeze.ts"
import { findFrozen, findWorkflowVersion } from "../definitions/lookup.ts"
import { checkRequest } from "../options/request.ts"
import { WorkerConfig } from "../options/WorkerConfig.ts"
import { insertAndDispatchRun } from "./launch.ts"
import { resolveNewMessage, userMessageSchema } from "./new-message.ts"

/** What to run. Set exactly one. */
export interface RunTarget {
  readonly graph?: GraphInput | undefined
  /** The slug or the id of a workflow, whose latest published version is run. */
  readonly workflow?: string | undefined
  readonly workflowVersionId?: string | undefined
}

/** How to run it. */
export interface StartOptions extends StoredRunOptions {
  readonly triggerInput?: unknown
}

/** What to run, and how. */
export type StartRequest = RunTarget & StartOptions

/** The pins of test runs. They are not an option of the request, so no other start can have any. */
export const testOverridesByRequest = new WeakMap<StartRequest, TestOverrides>()

const text = option.name
const anything = Schema.optional(Schema.Unknown)

/** Checks a request to start a run. */
export const startRequestSchema = Schema.Struct({
  ...runOptionsSchema.fields,
  graph: anything,
  workflow: text,
  workflowVersionId: text,
  triggerInput: anything,
  // The graph's trigger says what the kind is.
  triggerKind: text,
  idempotencyKey: text,
  label: text,
  queue: text,
  threadId: text,
  message: Schema.optional(userMessageSchema),
  replacesMessageId: text,
  concurrency: Schema.optional(
    Schema.Struct({ key: required.name, limit: Schema.Int.check(Schema.isGreaterThanOrEqualTo(1)) }),
  ),
  budget: Schema.optional(Budget),
})

/** A published version that the caller has already read. It takes the place of a `RunTarget`. */
interface LoadedVersion {
  readonly id: string
  readonly workflowId: string
  readonly graph: CompiledGraph
}

export const resolveTarget = Effect.fnUntraced(function* (
  { graph, workflow, workflowVersionId }: RunTarget,
  loaded?: LoadedVersion,
) {
  if ([graph, workflow, workflowVersionId, loaded].filter((target) => target !== undefined).length !== 1) {
    return yield* new InvalidRequestError({
      message: "Say what to run with exactly one of graph, workflow and workflowVersionId.",
    })
  }
  const version =
    loaded ?? (graph === undefined ? yield* findWorkflowVersion({ workflow, workflowVersionId }) : undefined)
  return {
    graph: yield* compileWithinNodeLimit(version?.graph ?? graph, (yield* Limits).nodeBudget),
    workflowId: version?.workflowId,
    workflowVersionId: version?.id,
  }
})

/** Freezes the agents and workflows that a graph calls. Entries that the caller passes come before stored ones. */
export const resolveManifest = (
  graph: CompiledGraph,
  context: Pick<RunContext, "agentOverride">,
  given: readonly ManifestEntry[] = [],
) =>
  buildManifest(
    graph,
    (ref) => {
      const entry = findManifestEntry(given, ref)
      return entry ? Effect.succeed(entry) : findFrozen(ref)
    },
    listOverrideDelegates(context),
  ).pipe(Effect.flatMap((manifest) => freezeConnectionTools(graph, manifest, [context])))

/** The ids of the tools that `run` may call, as JSON. If the host's config is available, it must have all that `run` names. */
export const checkRequiredTools = Effect.fnUntraced(function* (run: StoredRun) {
  const { graph, manifest, settings } = run
  const services = (yield* Effect.context<never>()) as Context.Context<RunServices>
  if (!Context.getOrUndefined(services, Host))
    return JSON.stringify(
      [...collectDependencies(graph, manifest, settings.context).tools.keys()].filter((id) => !manifest.hasTool(id)),
    )
  const context = buildRunContext(run, (yield* WorkerConfig).env)
  return JSON.stringify(yield* Effect.provideContext(checkAgainstHost(graph, manifest, context), services))
})

/** Checks a run and stores it. Where the host's config is not available, the checks are left to the run's first step. */
export const startRun = Effect.fnUntraced(function* (request: StartRequest, version?: LoadedVersion) {
  yield* checkRequest(startRequestSchema, request, "start")
  if (request.idempotencyKey?.startsWith(CONTINUATION_PREFIX))
    return yield* new InvalidRequestError({ message: `idempotencyKey may not start with "${CONTINUATION_PREFIX}".` })
  const { triggerInput, budget } = request
  const {
    subjectId,
    correlationId,
    actorId,
    traceId,
    isEval,
    manifest: given,
    env: _,
    ...context
  } = extractContext(request)
  const trialProblem = describeMissingSimulate(context)
  if (trialProblem) return yield* new InvalidRequestError({ message: `start: ${trialProblem}` })
  // JSON would drop a variable that is undefined, and its prompts would then fail on an unknown name.
  context.promptVariables &&= Record.map(context.promptVariables, (value) => value ?? "")
  const { graph, workflowId, workflowVersionId } = yield* resolveTarget(request, version)
  const manifest = yield* resolveManifest(graph, context, given)
  const workerConfig = yield* WorkerConfig
  const services = yield* Effect.context<never>()
  const caller = parseTraceparent(context.traceparent) ?? findExportedSpan(Context.getOrUndefined(services, ParentSpan))
  context.traceparent = caller && formatTraceparent(caller)
  const isChecked = Context.getOrUndefined(services, Host) !== undefined

  const createdAt = yield* Clock.currentTimeMillis
  const id = newId(createdAt)
  const stored = <A>(value: A, name: string) => Effect.try({ try: () => toStored(value, name) as A, catch: toRunError })
  const run = {
    id,
    workspace: (yield* Storage).workspace,
    graph,
    manifest,
    input: undefined as unknown,
    settings: {
      context: yield* stored(context, "options"),
      isChecked,
      vouched: [] as string[],
      isInputReparsable: undefined as boolean | undefined,
      budget: budget && { ...budget, id },
      testOverrides: testOverridesByRequest.get(request),
    },
    queue: request.queue ?? workerConfig.queue,
    requiredToolIds: "",
    keyPrefix: id,
    rootRunId: id,
    createdAt,
    isEval,
    concurrency: request.concurrency,
    threadId: request.threadId,
    message: undefined as NewMessage | undefined,
    workflowId,
    workflowVersionId,
    subjectId,
    correlationId,
    actorId,
    traceId: caller?.traceId ?? traceId ?? id,
    label: request.label,
    idempotencyKey: request.idempotencyKey,
  } satisfies StoredRun
  run.requiredToolIds = yield* checkRequiredTools(run)
  run.input = yield* isChecked
    ? Effect.provideContext(parseTriggerInput(graph, triggerInput, createdAt), services as Context.Context<Host>)
    : Effect.tap(stored(triggerInput, "input"), (input) => checkTriggerSchema(graph, input ?? {}))
  yield* yieldIfLarge(run.input)
  if (isChecked && graph.plan.trigger.node.config.triggerKind !== "manual")
    run.settings.isInputReparsable = containsInput(run.input, triggerInput)
  run.message = yield* resolveNewMessage(request, run.input)
  run.settings.vouched = listAuthorizedBlobKeys(triggerInput)
  const modelCheck = yield* Effect.result(checkRunModels(yield* Storage, graph, manifest, context))
  if (modelCheck._tag === "Failure") {
    // A repeated start is not new work.
    const existingId = run.idempotencyKey && (yield* (yield* RunStore).findByIdempotencyKey(run))
    return existingId || (yield* modelCheck.failure)
  }
  // The run that has the idempotency key may be pruned before it is read.
  while (!(yield* insertAndDispatchRun(run))) {
    const existingId = yield* (yield* RunStore).findByIdempotencyKey(run)
    if (existingId !== undefined) return existingId
  }
  return id
})
