// Sets and rows that come from files. Rows are matched by name, so that reports stay comparable across imports.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import {
  formatProblemList,
  canonicalJson,
  decodeWithIssues,
  forEachInSlices,
  newId,
  SLICE_WEIGHT,
  yieldIfHeavy,
  yieldToEventLoop,
} from "#internal/core"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { Storage } from "../../store/Store.ts"
import { Definitions } from "../../runtime/definitions/Definitions.ts"
import { InvalidRequestError } from "../../db/errors.ts"
import { EvalFile, type EvalRow, WrittenEvalRow } from "./format.ts"
import { findPatternProblems } from "./patterns.ts"
import { completeRow, type EvalSet, requireSet, findEvalSet, readRows, writeRow, writeSet } from "./sets.ts"

/** Checks one row of a file. It fails with all that is wrong with it. */
export const checkEvalRow = Effect.fnUntraced(function* (json: unknown) {
  const decoded = decodeWithIssues(WrittenEvalRow, json, { closed: true })
  if (Result.isFailure(decoded)) return yield* Effect.fail(decoded.failure.map(({ message }) => message))
  const problems = yield* findPatternProblems(decoded.success)
  return problems.length > 0 ? yield* Effect.fail(problems) : decoded.success
})

/** The weight in a slice of checking a row, or of comparing it. */
const ROW_WEIGHT = 10

const findRowProblems = Effect.fnUntraced(function* (rows: readonly WrittenEvalRow[]) {
  const problems: string[] = []
  for (const [index, row] of rows.entries()) {
    if ((index + 1) % (SLICE_WEIGHT / ROW_WEIGHT) === 0) yield* yieldToEventLoop
    for (const problem of yield* findPatternProblems(row)) problems.push(`rows[${index}].${problem}`)
  }
  return problems
})

/** The same for a whole set's file. */
export const checkEvalFile = Effect.fnUntraced(function* (json: unknown) {
  const decoded = decodeWithIssues(EvalFile, json, { closed: true })
  if (Result.isFailure(decoded)) return yield* Effect.fail(decoded.failure.map(({ message }) => message))
  const problems = yield* findRowProblems(decoded.success.rows)
  return problems.length > 0 ? yield* Effect.fail(problems) : decoded.success
})

/** The writes that bring a set's rows into line. Without `replace`, the rows that are not named stay. */
const buildRowWrites = Effect.fnUntraced(function* (
  setId: string,
  written: readonly WrittenEvalRow[],
  replace: boolean,
) {
  const [store, now, stored] = [yield* Storage, yield* Clock.currentTimeMillis, yield* readRows(setId)]
  const unmatched = Map.groupBy(stored, ({ name }) => name)
  const end = (stored.at(-1)?.sortOrder ?? -1) + 1
  yield* yieldIfHeavy(ROW_WEIGHT * written.length)
  const writes: Statement[] = []
  yield* forEachInSlices(
    written,
    (given, i) => {
      const earlier = unmatched.get(given.name)?.shift()
      const sortOrder = replace ? i : (earlier?.sortOrder ?? end + i)
      const row = completeRow(given, { id: earlier?.id ?? newId(), setId, sortOrder, revision: earlier?.revision ?? 0 })
      if (canonicalJson(row) !== canonicalJson(earlier)) writes.push(writeRow(store, row, now))
    },
    () => ROW_WEIGHT,
  )
  yield* yieldIfHeavy(ROW_WEIGHT * writes.length)
  const gone = replace ? [...unmatched.values()].flat().map(({ id }) => id) : []
  return gone.length > 0 ? [...writes, sql`DELETE FROM wf_eval_row WHERE id IN ${bindList(gone)}`] : writes
})

/** What it takes to make the stored set equal to its file, and which fields differ. `targetId` is that of the file's target. */
export const planEvalFile = Effect.fnUntraced(function* (file: EvalFile, targetId: string, by?: string) {
  const earlier = yield* findEvalSet(file.slug)
  const id = earlier?.id ?? newId()
  const { name, targetKind, triggerKind, targetVersion = null, archived = false } = file
  const set = {
    name,
    description: file.description || null,
    targetKind,
    targetId,
    targetVersion,
    triggerKind,
    archived,
  }
  const rows = yield* buildRowWrites(id, file.rows, true)
  const fields = Object.entries(set)
    .filter(([field, value]) => earlier && earlier[field as keyof typeof set] !== value)
    .map(([field]): string => (field === "targetId" ? "target" : field))
  if (earlier && rows.length > 0) fields.push("rows")
  const isSame = earlier && fields.length === 0
  const writes = isSame ? [] : [writeSet(id, file.slug, set, yield* Clock.currentTimeMillis, by), ...rows]
  return { id, isNew: !earlier, fields, writes }
})

/** A set as its file. Defaults are left out. */
export const toEvalFile = (set: EvalSet, rows: readonly EvalRow[], target: string): EvalFile => ({
  kind: "eval",
  slug: set.slug,
  name: set.name,
  ...(set.description && { description: set.description }),
  targetKind: set.targetKind,
  target,
  ...(set.targetVersion !== null && { targetVersion: set.targetVersion }),
  triggerKind: set.triggerKind,
  ...(set.archived && { archived: true }),
  rows: rows.map(({ name, description, input, tools, checks, sortOrder }, i) => ({
    name,
    ...(description && { description }),
    input,
    tools,
    checks,
    ...(sortOrder !== i && { sortOrder }),
  })),
})

const failWithMessage = (heading: string) => (problems: readonly string[]) =>
  new InvalidRequestError({
    message: formatProblemList(
      heading,
      Arr.map(problems, (message) => ({ message })),
    ),
  })

/** Stores a set from its file, in one batch. Its target need not be stored: a run can be given a graph in its place. */
export const saveEvalFile = Effect.fnUntraced(function* (json: unknown, by?: string) {
  const file = yield* Effect.mapError(checkEvalFile(json), failWithMessage("The eval set is not valid:"))
  const target = yield* (yield* Definitions)[`${file.targetKind}s`].get(file.target)
  const { id, writes } = yield* planEvalFile(file, target?.id ?? file.target, by)
  if (writes.length > 0) yield* (yield* Storage).run(writes)
  return id
})

/** Adds rows to a set in one batch. One whose name is there already takes that row's place. */
export const importEvalRows = Effect.fnUntraced(function* (setId: string, rows: readonly WrittenEvalRow[]) {
  const problems = yield* findRowProblems(rows)
  if (problems.length > 0) return yield* failWithMessage("No row was imported:")(problems)
  const writes = yield* buildRowWrites((yield* requireSet(setId)).id, rows, false)
  if (writes.length > 0) yield* (yield* Storage).run(writes)
  return writes.length
})
