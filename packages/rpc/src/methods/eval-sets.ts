import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { integer } from "#internal/core"
import type { RunFixture } from "weft-sdk/eval"
import {
  addRowFromRun,
  createEvalSet,
  deleteEvalRow,
  deleteEvalSet,
  EvalRow,
  findEvalSet,
  importEvalRows,
  listCheckTargets,
  listEvalSets,
  readFixture,
  readRows,
  rejectUnknownTargets,
  saveEvalFile,
  TargetKind,
  updateEvalSet,
  upsertEvalRow,
  WrittenEvalRow,
} from "#internal/sql/features"
import { Count, Flag, Id, createObjectSchema, optional, BoundedText, Text, TextOrNull, Time } from "../table/fields.ts"
import { command, method } from "../table/method.ts"

const EvalSet = Schema.Struct({
  id: Id,
  slug: Text,
  name: Text,
  description: TextOrNull,
  targetKind: TargetKind,
  targetId: Id,
  /** Null for the latest. */
  targetVersion: Schema.NullOr(Count),
  triggerKind: Text,
  archived: Flag,
  createdBy: TextOrNull,
  createdAt: Time,
  updatedAt: Time,
})

const identityFields = { name: Id, targetKind: TargetKind, targetId: Id }
const settings = {
  description: optional(Schema.NullOr(BoundedText)),
  targetVersion: optional(Schema.NullOr(integer(1))),
  triggerKind: optional(Id),
}
const SetId = Schema.Struct({ setId: Id })
const RowId = Schema.Struct({ rowId: Id })

export const evalSetMethods = {
  listEvalSets: method({
    summary: "The eval sets, by name.",
    scope: "definitions:read",
    params: { includeArchived: optional(Flag) },
    result: Schema.Array(Schema.Struct({ ...EvalSet.fields, rowCount: Count })),
    handle: (params) => listEvalSets(params),
  }),

  getEvalSet: method({
    summary: "An eval set with its rows, by its id or its slug.",
    scope: "definitions:read",
    params: SetId.fields,
    result: Schema.NullOr(Schema.Struct({ set: EvalSet, rows: Schema.Array(EvalRow) })),
    handle: Effect.fnUntraced(function* ({ setId }) {
      const set = yield* findEvalSet(setId)
      return set ? { set, rows: yield* readRows(set.id) } : null
    }),
  }),

  createEvalSet: method({
    summary: "Creates an empty set that tests an agent or a workflow.",
    scope: "definitions:edit",
    params: { ...identityFields, ...settings },
    result: SetId,
    handle: (params, { caller }) => Effect.map(createEvalSet(params, caller.userId), (setId) => ({ setId })),
  }),

  updateEvalSet: command({
    summary: "Updates the specified fields of a set.",
    scope: "definitions:edit",
    params: { setId: Id, ...Struct.map(identityFields, Schema.optionalKey), ...settings, archived: optional(Flag) },
    handle: ({ setId, ...changes }) => updateEvalSet(setId, changes),
  }),

  deleteEvalSet: command({
    summary: "Deletes a set and its rows. Its reports stay.",
    scope: "definitions:edit",
    params: SetId.fields,
    handle: ({ setId }) => deleteEvalSet(setId),
  }),

  saveEvalSet: method({
    summary: "Creates or replaces the set with a file's slug from that file. Its target need not be stored.",
    scope: "definitions:edit",
    params: { file: createObjectSchema<object>("An eval set's spec file.") },
    result: SetId,
    handle: ({ file }, { caller }) => Effect.map(saveEvalFile(file, caller.userId), (setId) => ({ setId })),
  }),

  upsertEvalRow: method({
    summary:
      "Adds a row or, with id, updates the specified fields of one. With revision, the response is 409 if it has a later one.",
    scope: "definitions:edit",
    params: { id: optional(Id), setId: Id, revision: optional(Count), ...WrittenEvalRow.fields },
    result: Schema.Struct({ rowId: Id, revision: Count }),
    errors: ["ConflictError"],
    handle: ({ setId, ...row }) =>
      Effect.andThen(rejectUnknownTargets(setId, row.id, row.checks?.checks ?? []), upsertEvalRow(setId, row)),
  }),

  listEvalCheckTargets: method({
    summary: "The nodes of a set's target, and the tools that it declares itself. Null if the target is not stored.",
    scope: "definitions:read",
    params: SetId.fields,
    result: Schema.NullOr(
      Schema.Struct({ nodes: Schema.Array(Schema.Struct({ id: Text, label: Text })), toolIds: Schema.Array(Text) }),
    ),
    handle: ({ setId }) => listCheckTargets(setId),
  }),

  deleteEvalRow: command({
    summary: "Deletes a row. Its results stay.",
    scope: "definitions:edit",
    params: RowId.fields,
    handle: ({ rowId }) => deleteEvalRow(rowId),
  }),

  importEvalRows: method({
    summary: "Adds rows, all or none. One whose name is in the set already replaces that row.",
    scope: "definitions:edit",
    params: { setId: Id, rows: Schema.Array(WrittenEvalRow) },
    result: Schema.Struct({ changed: Count }),
    handle: ({ setId, rows }) => Effect.map(importEvalRows(setId, rows), (changed) => ({ changed })),
  }),

  createEvalRowFromRun: method({
    summary:
      "Adds a row with a run's input, reads, decisions and messages, and checks of the path that it took. Also requires runs:inspect.",
    scope: "definitions:edit",
    params: { setId: Id, runId: Id, name: optional(Id) },
    result: RowId,
    errors: ["ConflictError"],
    handle: Effect.fnUntraced(function* ({ setId, runId, name }, { caller }) {
      yield* caller.requireScope(["runs:inspect"], "Making a row from a run")
      yield* caller.requireRun("inspect", runId)
      return { rowId: yield* addRowFromRun(setId, runId, name) }
    }),
  }),

  getRunFixture: method({
    summary: "A run that has ended, as a fixture for replayRun.",
    scope: "runs:inspect",
    params: { runId: Id },
    result: createObjectSchema<RunFixture>("A run's fixture."),
    errors: ["ConflictError"],
    handle: ({ runId }, { caller }) => Effect.andThen(caller.requireRun("inspect", runId), readFixture(runId)),
  }),
}
