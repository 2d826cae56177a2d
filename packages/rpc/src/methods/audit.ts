import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { AuditEntry } from "weft-sdk/storage"
import { auditCursorSchema, canReadWaits, type RunAccess } from "#internal/sql"
import { searchAuditEntries } from "#internal/sql/features"
import { createLimitSchema, Flag, Id, Json, optional, Text, TextOrNull, Time } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { listReadableRows, RunContext } from "./run-context.ts"
import { SearchText, Trials } from "./run-list.ts"

const Entry = Schema.Struct({
  id: Id,
  /** For a repair, the run that it started. */
  runId: Id,
  at: Time,
  cursor: Text,
  action: Schema.Literals([
    "decision",
    "reconciliation",
    "message",
    "cancel",
    "resume",
    "restart",
    "failed-items",
    "fork",
  ]),
  requestedBy: optional(Text),
  reason: optional(Text),
  path: optional(Text),
  title: optional(Text),
  toolId: optional(Text),
  summary: optional(Json),
  approved: optional(Flag),
  corrections: optional(Schema.Record(Text, Schema.Struct({ from: optional(Json), to: Json }))),
  outcome: optional(Schema.Literals(["succeeded", "retry", "failed"])),
  compensationError: optional(Text),
  blobError: optional(Text),
  channel: optional(Text),
  force: optional(Flag),
  confirmWrites: optional(Flag),
  run: RunContext,
})

/** An approver reads the answers to waits, as in `listWaits`. The rest is for an inspector. */
const canReadEntry = (access: RunAccess, { action }: AuditEntry) =>
  action === "decision" || action === "reconciliation" ? canReadWaits(access) : access.canInspect

const EntryFilter = Schema.Struct({
  kind: optional(Schema.Literals(["approved", "denied", "reconciled", "message", "cancelled", "repair"])),
  workflowId: optional(Id),
  /** The default is `include`. */
  trials: optional(Trials),
  /** Words that are each part of an entry's kind, title, tool, summary, channel, author or reason, or of its run's name or ids. */
  search: optional(SearchText),
})

function getEntryKind({ action, approved }: typeof Entry.Type) {
  if (action === "decision") return approved ? "approved" : "denied"
  if (action === "reconciliation") return "reconciled"
  return action === "message" ? action : action === "cancel" ? "cancelled" : "repair"
}

function getSearchedText(entry: typeof Entry.Type): string {
  const { run, title, toolId, summary, channel, requestedBy, reason } = entry
  const summaryText = typeof summary === "string" ? summary : JSON.stringify(summary)
  const runTexts = [
    run.workflowName ?? run.triggerKind,
    run.label,
    run.id,
    run.subjectId,
    run.correlationId,
    run.actorId,
  ]
  return [getEntryKind(entry), title, toolId, summaryText, channel, requestedBy, reason, ...runTexts]
    .join("\n")
    .toLowerCase()
}

/** It tests only what an entry shows, so a search reveals nothing more. */
function createEntryTest({ kind, workflowId, trials = "include", search }: typeof EntryFilter.Type) {
  const words = search?.toLowerCase().match(/\S+/g)
  const hasWords = (text: string) => words!.every((word) => text.includes(word))
  return (entry: typeof Entry.Type) =>
    (kind === undefined || kind === getEntryKind(entry)) &&
    (workflowId === undefined || workflowId === entry.run.workflowId) &&
    (trials === "include" || entry.run.isTrial === (trials === "only")) &&
    (!words || hasWords(getSearchedText(entry)))
}

export const auditMethods = {
  listAuditEntries: method({
    summary: "Decisions, reconciliations, messages, cancels and repairs, newest first, with who made each and why.",
    scope: ["runs:approve", "runs:inspect"],
    params: {
      runId: optional(Id),
      ...EntryFilter.fields,
      /** The `next` of the page before. With a filter, a page may be short or empty although another follows. */
      before: optional(auditCursorSchema),
      limit: createLimitSchema(200),
    },
    result: Schema.Struct({ entries: Schema.Array(Entry), next: TextOrNull }),
    handle: Effect.fnUntraced(function* ({ runId, before, limit = 50, ...filter }, { caller }) {
      const readRows = (last: AuditEntry | undefined, limit: number) =>
        searchAuditEntries({ runId, before: last?.cursor ?? before, limit }, caller.bounds)
      const { rows, lastBeforeNextPage } = yield* listReadableRows(
        caller,
        limit,
        readRows,
        canReadEntry,
        createEntryTest(filter),
      )
      return { entries: rows, next: lastBeforeNextPage?.cursor ?? null }
    }),
  }),
}
