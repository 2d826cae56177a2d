import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Decision, Reconciliation } from "weft-sdk/engine"
import { Runs, type StoredWait, WaitNotFoundError } from "weft-sdk/storage"
import { canReadWaits, decisionSchema, reconciliationSchema } from "#internal/sql"
import { searchWaits } from "#internal/sql/features"
import type { Caller } from "../access/Caller.ts"
import { rejectPrivilegedMessages } from "../access/messages.ts"
import {
  Id,
  Json,
  JsonObject,
  createLimitSchema,
  createObjectSchema,
  optional,
  Text,
  TextOrNull,
  Time,
} from "../table/fields.ts"
import { command, method } from "../table/method.ts"
import { listReadableRows, RunContext } from "./run-context.ts"
import { describeWaitForm, WaitForm } from "./wait-form.ts"

const Kind = Schema.Literals(["approval", "reconciliation", "event"])

const Wait = Schema.Struct({
  id: Id,
  runId: Id,
  kind: Kind,
  status: Schema.Literals(["open", "answered", "expired", "cancelled"]),
  /** The step that waits. It starts with the path of its node. */
  path: Text,
  title: optional(Text),
  summary: optional(Json),
  toolId: optional(Text),
  toolCallId: optional(Text),
  idempotencyKey: optional(Text),
  /** Set on a reconciliation for a compensation that has failed. */
  compensationError: optional(Text),
  channels: optional(Schema.Array(Text)),
  createdAt: Time,
  expiresAt: optional(Time),
  answeredAt: optional(Time),
  answer: optional(
    createObjectSchema<Decision | Reconciliation>("The decision or the reconciliation, with who made it."),
  ),
  /** The result that the call returned to a worker whose lease had expired. */
  evidence: optional(JsonObject),
  run: RunContext,
})

const ANSWER_ERRORS = [
  "WaitNotFoundError",
  "WaitDecidedError",
  "WaitExpiredError",
  "WaitCancelledError",
  "MessageTooLargeError",
] as const

/** Checks that the caller may resolve a wait, and returns its run and the name to record with the response. */
const authorizeResponder = Effect.fnUntraced(function* (
  caller: Caller,
  waitId: string,
  response: { readonly decidedBy?: string | undefined },
) {
  yield* caller.rejectFields(response, ["decidedBy"])
  const [wait] = yield* (yield* Runs).listWaits({ id: waitId, status: "all" })
  if (!wait || !(yield* caller.findRun("approve", wait.runId)))
    return yield* new WaitNotFoundError({ waitId, message: `There is no wait "${waitId}".` })
  return { runId: wait.runId, decidedBy: response.decidedBy ?? caller.userId }
})

export const waitMethods = {
  listWaits: method({
    summary: "What runs are waiting for, oldest first, each with its run. With runId, that run's and its descendants'.",
    scope: ["runs:approve", "runs:inspect"],
    params: {
      id: optional(Id),
      runId: optional(Id),
      kind: optional(Kind),
      status: optional(Schema.Literals(["open", "all"])),
      /** The `next` of the page before. */
      after: optional(Id),
      limit: createLimitSchema(200),
    },
    result: Schema.Struct({ waits: Schema.Array(Wait), next: TextOrNull }),
    handle: Effect.fnUntraced(function* ({ limit = 100, after, ...filter }, { caller }) {
      const readRows = (last: StoredWait | undefined, limit: number) =>
        searchWaits({ ...filter, after: last?.id ?? after, limit }, caller.bounds)
      const { rows, lastBeforeNextPage } = yield* listReadableRows(caller, limit, readRows, canReadWaits)
      return { waits: rows, next: lastBeforeNextPage?.id ?? null }
    }),
  }),

  getWaitForm: method({
    summary: "The JSON Schemas of the answers to an open wait: corrected arguments, a reconciled output, or messages.",
    scope: ["runs:approve", "runs:inspect"],
    params: { waitId: Id },
    result: Schema.NullOr(WaitForm),
    handle: Effect.fnUntraced(function* ({ waitId }, { caller }) {
      const [wait] = yield* (yield* Runs).listWaits({ id: waitId })
      const found = wait && (yield* caller.getAccessById([wait.runId])).get(wait.runId)
      return found && canReadWaits(found.access) ? yield* describeWaitForm(wait, found.access) : null
    }),
  }),

  decide: command({
    summary: "Approves or denies. Only the first decision counts.",
    scope: "runs:approve",
    params: { waitId: Id, ...decisionSchema.fields },
    errors: ANSWER_ERRORS,
    handle: Effect.fnUntraced(function* ({ waitId, ...decision }, { caller }) {
      const { runId, decidedBy } = yield* authorizeResponder(caller, waitId, decision)
      // An end user who confirms their own call must not be able to change its amount.
      if (decision.corrections) {
        yield* caller.requireScope(["runs:inspect"], "corrections")
        yield* caller.requireRun("inspect", runId)
        yield* rejectPrivilegedMessages(caller, decision, Effect.all([(yield* Runs).graph(runId)]))
      }
      yield* (yield* Runs).decide(waitId, { ...decision, decidedBy })
    }),
  }),

  reconcile: command({
    summary: "Records the outcome of a call whose response was lost.",
    scope: "runs:approve",
    params: { waitId: Id, ...reconciliationSchema.fields },
    errors: ANSWER_ERRORS,
    handle: Effect.fnUntraced(function* ({ waitId, ...outcome }, { caller }) {
      const { runId, decidedBy } = yield* authorizeResponder(caller, waitId, outcome)
      const runs = yield* Runs
      yield* rejectPrivilegedMessages(caller, outcome, Effect.all([runs.graph(runId)]))
      yield* runs.reconcile(waitId, { ...outcome, decidedBy })
    }),
  }),
}
