import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { runOptionsSchema } from "#internal/core"
import { IdempotencyConflictError, Runs, type StartOptions } from "weft-sdk/storage"
import { ATTRIBUTION_OPTIONS, createNotFoundError, startRequestSchema, THREAD_OPTIONS } from "#internal/sql"
import { rejectReservedTrigger } from "#internal/sql/features"
import type { Caller } from "../access/Caller.ts"
import { UnauthorizedError } from "../access/errors.ts"
import { rejectPrivilegedMessages } from "../access/messages.ts"
import { OwnThreads, startInOwnThread } from "../access/threads.ts"
import { Flag, GraphInput, Id, Json, optional, Variables } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { RunStatus } from "./views.ts"

export const Started = Schema.Struct({ runId: Id })

export const START_ERRORS = [
  "GraphInvalidError",
  "WorkflowBudgetError",
  "TriggerInputError",
  "ConflictError",
  "IdempotencyConflictError",
] as const
const REPEAT_ERRORS = [...START_ERRORS, "UnreconciledError", "UnconfirmedWritesError"] as const

/** These fields control prompts and tool results, so they require an author's scope. */
const authorFields = {
  promptVariables: optional(Variables),
  ...Struct.pick(runOptionsSchema.fields, ["simulate", "fixtures", "liveReads", "freezeTools"]),
}
/** These belong to the host. */
const hostFields = Struct.pick(startRequestSchema.fields, [
  "agentOverride",
  "executionOverride",
  "queue",
  "concurrency",
  "traceId",
])
const KeyId = Id.check(Schema.isMaxLength(256))
const ShortId = optional(KeyId)
export const startFields = {
  triggerInput: optional(Json),
  label: optional(Id),
  idempotencyKey: ShortId,
  threadId: ShortId,
  message: startRequestSchema.fields.message,
  replacesMessageId: ShortId,
  budget: startRequestSchema.fields.budget,
  subjectId: optional(Id),
  correlationId: optional(Id),
  actorId: optional(Id),
  ...authorFields,
  ...hostFields,
}

type StartFields = Schema.Struct<typeof startFields>["Type"]

/** The options of a start. It fails if `caller` may not set one of `fields`. */
const resolveStartOptions = Effect.fnUntraced(function* (caller: Caller, fields: StartFields) {
  yield* caller.rejectFields(fields, Struct.keys(hostFields))
  const authorField = Struct.keys(authorFields).find((name) => fields[name] !== undefined)
  if (authorField) yield* caller.requireScope(["definitions:edit"], authorField)
  yield* rejectPrivilegedMessages(caller, fields)
  const { userId } = caller
  // A thread's owner is the actor of its first run.
  if (fields.threadId && userId !== undefined && (fields.actorId ?? userId) !== userId)
    return yield* Effect.fail(new UnauthorizedError("With threadId, actorId must be the caller's own userId."))
  return {
    ...fields,
    ...(yield* caller.resolveIdentity(fields)),
    idempotencyKey: caller.scopeName(fields.idempotencyKey),
  } as StartOptions
})

/**
 * Callers without scopes share their idempotency keys with the host, so that two of them cannot both act on one order.
 * The second gets a conflict, and not another user's run.
 */
const rejectForeignRun = Effect.fnUntraced(function* (
  caller: Caller,
  key: string | undefined,
  options: StartOptions,
  runId: string,
) {
  if (key === undefined || caller.userId === undefined) return
  const { actorId } = yield* (yield* Runs).describe(runId)
  if (actorId === null || actorId === options.actorId) return
  const message = `idempotencyKey ${JSON.stringify(key)} already belongs to a run of another user.`
  yield* new IdempotencyConflictError({ message })
})

/** Calls `start` with the options in `fields`. */
export const startAs = Effect.fnUntraced(function* <E, R>(
  caller: Caller,
  fields: StartFields,
  start: (options: StartOptions) => Effect.Effect<string, E, R>,
) {
  const options = yield* resolveStartOptions(caller, fields)
  const { threadId: name, replacesMessageId } = fields
  // The error for a missing message must not depend on another user's thread.
  if (name && replacesMessageId && !(yield* new OwnThreads(caller, { allowsHost: true }).findId(name)))
    return yield* createNotFoundError("message", replacesMessageId)
  const runId = yield* startInOwnThread(caller, name, (threadId) => start({ ...options, threadId }))
  yield* rejectForeignRun(caller, fields.idempotencyKey, options, runId)
  return { runId }
})

/** A repeat inherits earlier approvals, so allowing it to write again is equivalent to approving. */
const requireRepeatAccess = Effect.fnUntraced(function* (
  caller: Caller,
  runId: string,
  confirmWrites: boolean | undefined,
) {
  if (confirmWrites) yield* caller.requireScope(["runs:approve"], "confirmWrites")
  yield* caller.requireRun("retry", runId)
  if (confirmWrites) yield* caller.requireRun("approve", runId)
})

/** Why the caller does this. It goes into the run's audit trail, with the caller's `userId`. */
const { reason } = ATTRIBUTION_OPTIONS

export const runControlMethods = {
  startRun: method({
    summary:
      "Starts a workflow by id or slug, one version of it, or a graph. The run is stored before the response is sent.",
    scope: "runs:trigger",
    params: { workflow: optional(Id), workflowVersionId: optional(Id), graph: optional(GraphInput), ...startFields },
    result: Started,
    errors: START_ERRORS,
    handle: Effect.fnUntraced(function* ({ workflow, workflowVersionId, graph, ...fields }, { caller }) {
      if (graph) yield* caller.requireScope(["definitions:edit"], "Running a graph")
      yield* rejectReservedTrigger(graph)
      if (workflowVersionId) yield* caller.requireScope(["definitions:read"], "Choosing a version")
      const runs = yield* Runs
      return yield* startAs(caller, fields, (options) => runs.start({ ...options, workflow, workflowVersionId, graph }))
    }),
  }),

  emit: method({
    summary: "Starts the workflow that is assigned to a kind of event.",
    scope: "runs:trigger",
    params: { triggerKind: Id, ...startFields },
    result: Started,
    errors: START_ERRORS,
    handle: Effect.fnUntraced(function* ({ triggerKind, ...fields }, { caller }) {
      const runs = yield* Runs
      return yield* startAs(caller, fields, ({ triggerInput, ...options }) =>
        runs.emit(triggerKind, triggerInput, options),
      )
    }),
  }),

  emitAll: method({
    summary:
      "Starts every workflow that subscribes to a kind of event or is assigned to it, once for each idempotencyKey.",
    scope: "runs:trigger",
    params: { triggerKind: Id, ...Struct.omit(startFields, THREAD_OPTIONS), idempotencyKey: KeyId },
    result: Schema.Struct({ runIds: Schema.Array(Id) }),
    errors: START_ERRORS,
    handle: Effect.fnUntraced(function* ({ triggerKind, ...fields }, { caller }) {
      const { triggerInput, ...options } = yield* resolveStartOptions(caller, fields)
      const idempotencyKey = options.idempotencyKey!
      const runIds = yield* (yield* Runs).emitAll(triggerKind, triggerInput, { ...options, idempotencyKey })
      for (const runId of runIds) yield* rejectForeignRun(caller, fields.idempotencyKey, options, runId)
      return { runIds }
    }),
  }),

  cancelRun: method({
    summary:
      "Cancels a run and its descendants, and undoes their writes unless `force` is set. A run that has ended stays as it is.",
    scope: "runs:cancel",
    params: { runId: Id, force: optional(Schema.Boolean), reason },
    result: Schema.Struct({ status: RunStatus }),
    handle: Effect.fnUntraced(function* ({ runId, ...options }, { caller }) {
      yield* caller.requireRun("cancel", runId)
      return { status: yield* (yield* Runs).cancel(runId, { ...options, requestedBy: caller.userId }) }
    }),
  }),

  sendChannel: method({
    summary: "Stores a message for a run. accepted is false if one with the same key came before.",
    scope: "runs:send-input",
    params: { runId: Id, channel: Id, payload: optional(Json), key: optional(Id), reason },
    result: Schema.Struct({ accepted: Flag }),
    errors: ["ConflictError", "MessageTooLargeError"],
    handle: Effect.fnUntraced(function* ({ runId, channel, payload, ...options }, { caller }) {
      yield* caller.requireRun("send-input", runId)
      const runs = yield* Runs
      yield* rejectPrivilegedMessages(caller, { payload }, Effect.all([runs.graph(runId)]))
      return yield* runs.sendChannel(runId, channel, payload, { ...options, requestedBy: caller.userId })
    }),
  }),

  retryRun: method({
    summary:
      "A new run from an ended one: restart starts from the trigger, resume keeps its finished steps, failed-items tries those again.",
    scope: "runs:trigger",
    params: {
      runId: Id,
      mode: Schema.Literals(["restart", "resume", "failed-items"]),
      confirmWrites: optional(Flag),
      reason,
    },
    result: Started,
    errors: REPEAT_ERRORS,
    handle: Effect.fnUntraced(function* ({ runId, mode, ...options }, { caller }) {
      yield* requireRepeatAccess(caller, runId, options.confirmWrites)
      const runs = yield* Runs
      const repeat = { restart: runs.restart, resume: runs.resume, "failed-items": runs.retryFailedItems }[mode]
      return { runId: yield* repeat(runId, { ...options, requestedBy: caller.userId }) }
    }),
  }),

  forkRun: method({
    summary: "A new run that shares an ended one's steps up to a node, with that node's output edited if one is given.",
    scope: "runs:trigger",
    params: {
      runId: Id,
      /** A node's id, or a step's path. */
      from: Schema.NonEmptyString,
      output: optional(Json),
      /** `latest`, or a version's id. */
      version: optional(Id),
      confirmWrites: optional(Flag),
      reason,
    },
    result: Started,
    errors: REPEAT_ERRORS,
    handle: Effect.fnUntraced(function* ({ runId, ...options }, { caller }) {
      if (options.output !== undefined || options.version)
        yield* caller.requireScope(["definitions:edit"], "Changing a fork's output or version")
      yield* requireRepeatAccess(caller, runId, options.confirmWrites)
      return { runId: yield* (yield* Runs).fork(runId, { ...options, requestedBy: caller.userId }) }
    }),
  }),
}
