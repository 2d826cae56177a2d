import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { newId } from "#internal/core"
import { eq, or } from "../../db/drizzle.ts"
import { ConflictError, createNotFoundError, InvalidRequestError, tryStorage } from "../../db/errors.ts"
import { getVisibleColumns, type VisibleRow } from "../../db/schema/columns.ts"
import { wfEvalRow, wfEvalSet } from "../../db/schema/evals.ts"
import { guard, sql, type Statement } from "../../db/sql.ts"
import { Definitions } from "../../runtime/definitions/Definitions.ts"
import { createSlug } from "../../store/definitions/lifecycle.ts"
import { decode, Storage, type Store } from "../../store/Store.ts"
import type { EvalRow, WrittenEvalRow } from "./format.ts"
import { findPatternProblems } from "./patterns.ts"

/** A set without its rows. */
export type EvalSet = VisibleRow<typeof wfEvalSet>
type SetFields = Pick<typeof wfEvalSet.$inferInsert, "name" | "targetKind" | "targetId"> &
  Partial<Pick<EvalSet, "description" | "targetVersion" | "triggerKind" | "archived">>

/** Every set by name, with the number of its rows. */
export const listEvalSets = ({ includeArchived = false } = {}) =>
  Storage.use(({ db }) =>
    tryStorage(async () => {
      const found = await db
        .select({
          set: getVisibleColumns(wfEvalSet),
          rowCount: db.$count(wfEvalRow, eq(wfEvalRow.setId, wfEvalSet.id)),
        })
        .from(wfEvalSet)
        .where(includeArchived ? undefined : eq(wfEvalSet.archived, false))
        .orderBy(wfEvalSet.name)
      return found.map(({ set, rowCount }) => ({ ...set, rowCount }))
    }),
  )

/** A set by its id or its slug, or `undefined`. */
export const findEvalSet = (id: string) =>
  Storage.use(({ db }) =>
    tryStorage(async (): Promise<EvalSet | undefined> => {
      const sets = await db
        .select(getVisibleColumns(wfEvalSet))
        .from(wfEvalSet)
        .where(or(eq(wfEvalSet.id, id), eq(wfEvalSet.slug, id)))
      return sets.find((set) => set.id === id) ?? sets[0]
    }),
  )

/** An eval set, or a `NotFoundError`. */
export const requireSet = (id: string) =>
  Effect.flatMap(findEvalSet(id), (set) =>
    set ? Effect.succeed(set) : Effect.fail(createNotFoundError("eval set", id)),
  )

const requireTarget = Effect.fnUntraced(function* ({ targetKind, targetId }: SetFields) {
  const target = yield* (yield* Definitions)[`${targetKind}s`].get(targetId)
  return target ? target.id : yield* createNotFoundError(targetKind, targetId)
})

/** Makes a set, or replaces the fields of the one with this id. */
export const writeSet = (id: string, slug: string, set: SetFields, now: number, by?: string): Statement =>
  sql`INSERT INTO wf_eval_set (id, slug, name, description, target_kind, target_id, target_version, trigger_kind, archived,
      created_by, created_at, updated_at)
    VALUES (${id}, ${slug}, ${set.name}, ${set.description || null}, ${set.targetKind}, ${set.targetId}, ${set.targetVersion},
      ${set.triggerKind ?? "manual"}, ${set.archived ?? false}, ${by}, ${now}, ${now})
    ON CONFLICT (id) DO UPDATE SET name = excluded.name, description = excluded.description, target_kind = excluded.target_kind,
      target_id = excluded.target_id, target_version = excluded.target_version, trigger_kind = excluded.trigger_kind,
      archived = excluded.archived, updated_at = excluded.updated_at`

/** Stores an empty set, under a slug that no other has. */
export const createEvalSet = Effect.fnUntraced(function* (fields: SetFields, by?: string) {
  const id = newId()
  const baseSlug = createSlug(fields.name) || "eval"
  const slug = (yield* findEvalSet(baseSlug)) ? `${baseSlug}-${id.slice(-6)}` : baseSlug
  const set = { ...fields, targetId: yield* requireTarget(fields) }
  yield* (yield* Storage).rows(writeSet(id, slug, set, yield* Clock.currentTimeMillis, by))
  return id
})

/** Changes the given fields of a set. */
export const updateEvalSet = Effect.fnUntraced(function* (id: string, changes: Partial<SetFields>) {
  const set = { ...(yield* requireSet(id)), ...changes }
  if (changes.targetId ?? changes.targetKind) set.targetId = yield* requireTarget(set)
  yield* (yield* Storage).rows(writeSet(set.id, set.slug, set, yield* Clock.currentTimeMillis))
})

/** Deletes a set and its rows. Its reports stay. */
export const deleteEvalSet = Effect.fnUntraced(function* (idOrSlug: string) {
  const { id } = yield* requireSet(idOrSlug)
  yield* (yield* Storage).run([
    sql`DELETE FROM wf_eval_row WHERE set_id = ${id}`,
    sql`DELETE FROM wf_eval_set WHERE id = ${id}`,
  ])
})

const selectRows = Effect.fnUntraced(function* (where: Statement) {
  const store = yield* Storage
  const rows = yield* store.rows<Omit<VisibleRow<typeof wfEvalRow>, "updatedAt">>(
    sql`SELECT id, set_id AS setId, name, description, input, tools, checks, sort_order AS sortOrder, revision
      FROM wf_eval_row WHERE ${where} ORDER BY sort_order, id`,
  )
  yield* store.loadOffloadedValues(rows, "input", "tools", "checks")
  return rows.map((row): EvalRow => ({
    ...row,
    input: decode(row.input),
    tools: decode(row.tools),
    checks: decode(row.checks),
  }))
})

/** A set's rows, in order. */
export const readRows = (setId: string) => selectRows(sql`set_id = ${setId}`)

/** Each set that is not archived, with the models that judge it and the tools that its checks name. */
export const listEvalSetUses = Effect.fnUntraced(function* (defaultJudgeId?: string) {
  const store = yield* Storage
  const rows = yield* store.rows<{ setId: string; checks: string }>(
    sql`SELECT DISTINCT set_id AS setId, checks FROM wf_eval_row`,
  )
  yield* store.loadOffloadedValues(rows, "checks")
  const rowsBySet = Map.groupBy(rows, ({ setId }) => setId)
  return (yield* listEvalSets()).map(({ id, name }) => {
    const checks = rowsBySet.get(id)?.flatMap((row) => decode<EvalRow["checks"]>(row.checks).checks) ?? []
    return {
      id,
      name,
      models: checks.flatMap((check) => (check.type === "llm_judge" ? (check.modelId ?? defaultJudgeId ?? []) : [])),
      tools: checks.flatMap((check) => ("toolId" in check ? check.toolId : [])),
    }
  })
})

/** An eval row, or a `NotFoundError`. */
export const requireRow = (id: string) =>
  Effect.flatMap(selectRows(sql`id = ${id}`), ([row]) =>
    row ? Effect.succeed(row) : Effect.fail(createNotFoundError("eval row", id)),
  )

/** A written row with its defaults filled in. */
export const completeRow = (
  row: WrittenEvalRow,
  place: Pick<EvalRow, "id" | "setId" | "sortOrder" | "revision">,
): EvalRow => ({
  id: place.id,
  setId: place.setId,
  name: row.name,
  description: row.description || null,
  input: row.input ?? { kind: "task" },
  tools: row.tools ?? { mode: "mocked" },
  checks: row.checks ?? { op: "and", checks: [] },
  sortOrder: row.sortOrder ?? place.sortOrder,
  revision: place.revision,
})

export function writeRow(store: Store, row: EvalRow, now: number): Statement {
  const json = (value: unknown) => store.encode(value, "evals")
  return sql`INSERT INTO wf_eval_row (id, set_id, name, description, sort_order, updated_at, input, tools, checks)
    VALUES (${row.id}, ${row.setId}, ${row.name}, ${row.description}, ${row.sortOrder}, ${now},
      ${json(row.input)}, ${json(row.tools)}, ${json(row.checks)})
    ON CONFLICT (id) DO UPDATE SET name = excluded.name, description = excluded.description, sort_order = excluded.sort_order,
      updated_at = excluded.updated_at, input = excluded.input, tools = excluded.tools, checks = excluded.checks,
      revision = wf_eval_row.revision + 1
    RETURNING revision`
}

/** Adds a row at the end of a set or, with `id`, changes the parts of a row that are given, if it still has `revision`. */
export const upsertEvalRow = Effect.fnUntraced(function* (
  setIdOrSlug: string,
  {
    id,
    revision,
    ...written
  }: WrittenEvalRow & { readonly id?: string | undefined; readonly revision?: number | undefined },
) {
  const store = yield* Storage
  const { id: setId } = yield* requireSet(setIdOrSlug)
  const problems = yield* findPatternProblems(written)
  if (problems.length > 0) return yield* new InvalidRequestError({ message: problems.join(" ") })
  const earlier = id === undefined ? undefined : yield* requireRow(id)
  if (earlier && earlier.setId !== setId) return yield* createNotFoundError("eval row", earlier.id)
  const [last] = yield* store.rows<{ next: number }>(
    sql`SELECT coalesce(max(sort_order) + 1, 0) AS next FROM wf_eval_row WHERE set_id = ${setId}`,
  )
  const row = completeRow({ ...earlier, ...written }, { id: id ?? newId(), setId, sortOrder: last!.next, revision: 0 })
  const guards =
    earlier && revision !== undefined
      ? [guard(sql`EXISTS (SELECT 1 FROM wf_eval_row WHERE id = ${id} AND revision = ${revision})`)]
      : []
  const write = store.batch([...guards, writeRow(store, row, yield* Clock.currentTimeMillis)])
  const results = yield* Effect.catchTag(write, "PreconditionFailedError", () =>
    Effect.fail(new ConflictError({ message: `The row "${earlier!.name}" has changed since revision ${revision}.` })),
  )
  return { rowId: row.id, revision: results.at(-1)![0]!.revision as number }
})

/** Removes a row from its set. */
export const deleteEvalRow = (id: string) =>
  Storage.use((store) => Effect.andThen(requireRow(id), store.run([sql`DELETE FROM wf_eval_row WHERE id = ${id}`])))
