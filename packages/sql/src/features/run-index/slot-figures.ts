// Stores each slot's sums as JSON. A slot has hundreds of rows, which updates scatter over as many pages on PostgreSQL.
import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { ALL_WORKFLOWS, RUN_INDEX_LOCK } from "../../store/run-sums.ts"
import { Storage } from "../../store/Store.ts"
import { USAGE_ALIASES } from "../../store/usage.ts"
import { type Cell, Figures } from "./Figures.ts"

/** A row of D1 holds 2 MB, and a character up to 3 bytes. */
const MAX_WORKFLOWS_LENGTH = 500_000

const COLUMNS = { totals: sql`totals`, workflows: sql`workflows` }

/** Selects the column `name` as `figures`, for those of `slots` that have it. */
export const selectSlotFigures = (name: keyof typeof COLUMNS, slots: readonly number[], key: Statement) =>
  sql`SELECT ${key} AS slot, ${COLUMNS[name]} AS figures FROM wf_slot_figures WHERE slot IN ${bindList(slots)} AND ${COLUMNS[name]} IS NOT NULL`

/** The sums of the other `slots`, for `FROM`. Every slot that has sums has a row in `wf_slot_figures`. */
export const fromSumsWithout = (name: keyof typeof COLUMNS, slots: readonly number[]) =>
  sql`(SELECT slot AS stale_slot FROM wf_slot_figures WHERE slot IN ${bindList(slots)} AND ${COLUMNS[name]} IS NULL) AS stale
    CROSS JOIN wf_run_sum AS sums ON LATERAL(slot = stale_slot)`

/** Stores the figures of up to `maxSlotCount` slots that have none, widest first. Returns whether there may be more. */
export const storeSlotFigures = Effect.fnUntraced(function* (maxSlotCount: number) {
  const store = yield* Storage
  const [slots = []] = yield* store.lookUp<{ slot: number; revision: number }>(sql`
    SELECT slot, revision FROM wf_slot_figures INDEXED BY wf_slot_figures_stale WHERE totals IS NULL ORDER BY slot DESC LIMIT ${maxSlotCount}`)
  const updates = []
  for (const { slot, revision } of slots) {
    const [cells = []] = yield* store.lookUp<Cell>(sql`
      SELECT workflow_id AS workflowId, facet, status, detail, run_count AS runCount, deleted_count AS deletedCount,
        duration_ms AS durationMs, steps, ${USAGE_ALIASES} FROM wf_run_sum WHERE slot = ${slot}`)
    const [totals, workflows] = [new Figures(), new Map<string, Figures>()]
    for (const cell of cells) {
      if (cell.workflowId === ALL_WORKFLOWS) totals.add(cell)
      else workflows.getOrInsertComputed(cell.workflowId, () => new Figures()).add(cell)
    }
    const json = JSON.stringify([...workflows])
    // If the sums have changed since `revision` was read, the slot stays without figures.
    updates.push(sql`UPDATE wf_slot_figures SET totals = ${JSON.stringify(totals)}, workflows = ${json.length > MAX_WORKFLOWS_LENGTH ? null : json}
      WHERE slot = ${slot} AND revision = ${revision}`)
  }
  if (updates.length > 0) yield* store.run(updates, { keys: [RUN_INDEX_LOCK] })
  return slots.length === maxSlotCount
})
