import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { countUnknownCalls, readGate, readLineage, readSpans, readTranscript, SPAN_KINDS } from "#internal/sql/features"
import type { Caller } from "../access/Caller.ts"
import { Count, Flag, Id, createObjectSchema, optional, Text, TextOrNull, Time } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { CallReconciliation, Run } from "./views.ts"

const RUN_LINK_FIELDS = [
  "id",
  "status",
  "label",
  "triggerKind",
  "workflowName",
  "versionNumber",
  "createdAt",
  "error",
  "failedItems",
] as const
const RunLink = Schema.Struct(Struct.pick(Run.fields, [...RUN_LINK_FIELDS, "unknownCalls"]))

/** Returns a function that finds the link to one of `runIds`. The link is null if the caller may not inspect that run. */
const loadRunLinks = Effect.fnUntraced(function* (caller: Caller, runIds: readonly (string | null | undefined)[]) {
  const runs = yield* caller.filterAuthorizedById(
    "inspect",
    runIds.flatMap((id) => id ?? []),
  )
  const unknownCallCounts = yield* countUnknownCalls([...runs.keys()])
  return (id: string | null | undefined): typeof RunLink.Type | null => {
    const run = runs.get(id ?? "")
    return run ? { ...Struct.pick(run, RUN_LINK_FIELDS), unknownCalls: unknownCallCounts.get(run.id) ?? 0 } : null
  }
})

const Span = Schema.Struct({
  kind: Schema.Literals(SPAN_KINDS),
  /** It starts with the path of its step. */
  key: Text,
  status: Schema.Literals(["waiting", "completed", "failed", "cancelled", "denied", "expired"]),
  /** Only the end of an attempt, a turn or a call is stored. */
  startedAt: optional(Time),
  finishedAt: optional(Time),
  /** When a timer fires, a wait expires, or the next attempt is due. */
  dueAt: optional(Time),
  /** An approval's title, a tool, a model, or the channels of a wait. */
  name: optional(Text),
  /** The number of the attempt that failed. */
  attempt: optional(Count),
  error: optional(Text),
  /** For a reconciliation, and for the turn or the call that it is about. */
  reconciliation: optional(CallReconciliation),
  /** For a child. It is null if the caller may not inspect that run. */
  run: optional(Schema.NullOr(RunLink)),
})

const Gate = Schema.Struct({
  kind: Schema.Literals(["key", "thread", "workspace"]),
  concurrencyKey: TextOrNull,
  limit: Schema.NullOr(Count),
  /** A run that has to end first. */
  blockingRun: Schema.NullOr(RunLink),
})

const Repair = Schema.Struct({
  mode: Schema.Literals(["resume", "failed-items", "restart", "fork"]),
  /** For a fork: the step that it starts from, and whether that step's output was replaced. */
  path: optional(Text),
  isOutputEdited: optional(Flag),
  /** It is null if that run was deleted, or the caller may not inspect it. */
  run: Schema.NullOr(RunLink),
})

export const traceMethods = {
  listRunSpans: method({
    summary:
      "What happens inside a run's steps: waits, failed attempts, turns, an agent's calls and children, up to 2,000 of each.",
    scope: "runs:inspect",
    params: { runId: Id },
    result: Schema.Struct({
      spans: Schema.Array(Span),
      isTruncated: Flag,
      /** The limit that keeps the run out of the queue. */
      gate: Schema.NullOr(Gate),
    }),
    handle: Effect.fnUntraced(function* ({ runId }, { caller }) {
      yield* caller.requireRun("inspect", runId)
      const { spans, isTruncated } = yield* readSpans(runId)
      const gate = yield* readGate(runId)
      const findLink = yield* loadRunLinks(caller, [...spans.map(({ childRunId }) => childRunId), gate?.blockingRunId])
      return {
        spans: spans.map(({ childRunId, ...span }) => (childRunId ? { ...span, run: findLink(childRunId) } : span)),
        isTruncated,
        gate: gate ? { ...Struct.omit(gate, ["blockingRunId"]), blockingRun: findLink(gate.blockingRunId) } : null,
      }
    }),
  }),

  getRunLineage: method({
    summary: "How a run was made from another, and the latest 100 runs that were made from it.",
    scope: "runs:inspect",
    params: { runId: Id },
    result: Schema.Struct({
      source: Schema.NullOr(Repair),
      successors: Schema.Array(Repair),
      /** The last of the resumes and item retries that continue the run. A further repair starts from that one. */
      continuation: Schema.NullOr(RunLink),
    }),
    handle: Effect.fnUntraced(function* ({ runId }, { caller }) {
      yield* caller.requireRun("inspect", runId)
      const { source, successors, continuationId } = yield* readLineage(runId)
      const linkedIds = [source?.runId, continuationId, ...successors.map((link) => link.runId)]
      const findLink = yield* loadRunLinks(caller, linkedIds)
      const toRepair = ({ runId: id, ...origin }: (typeof successors)[number]) => ({
        ...origin,
        run: findLink(id),
      })
      return {
        source: source ? toRepair(source) : null,
        successors: successors.map(toRepair).filter(({ run }) => run),
        continuation: findLink(continuationId),
      }
    }),
  }),

  getRunTranscript: method({
    summary: "The whole prompt and the turns of an agent or a machine, with the text of a turn that did not finish.",
    scope: "runs:inspect",
    params: { runId: Id, path: Schema.NonEmptyString },
    result: Schema.NullOr(
      Schema.Struct({
        systemPrompt: optional(Text),
        messages: optional(Schema.Array(Schema.Struct({ role: Text, text: Text }))),
        turns: Schema.Array(createObjectSchema<object>("A turn, as in an agent step's meta.steps.")),
      }),
    ),
    handle: Effect.fnUntraced(function* ({ runId, path }, { caller }) {
      return ((yield* caller.findRun("inspect", runId)) && (yield* readTranscript(runId, path))) || null
    }),
  }),
}
