// Ended and waiting runs are summed in the background and before a reading, so a run's own commits pay nothing for it.
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import { getIdPrefix } from "#internal/core"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { invalidateBlocks, LAST_BLOCK_ID, RUNS_PER_BLOCK } from "../../store/run-blocks.ts"
import {
  invalidateSlots,
  RUN_INDEX_LOCK,
  selectIdsAfter,
  subtractWaitingRuns,
  sumRuns,
  sumWaitingRuns,
  WATERMARK,
} from "../../store/run-sums.ts"
import { Storage, type Store } from "../../store/Store.ts"
import { assignCauses } from "./causes.ts"
import { assignLiveTools } from "./live-tools.ts"

/** A run is stored a little after its id is made, and clocks differ, so the mark keeps this far behind. */
const LAG_MS = 120_000
/** It bounds the time for which one batch locks the database. */
const BLOCKS_PER_BATCH = 4
const RUNS_PER_BATCH = BLOCKS_PER_BATCH * RUNS_PER_BLOCK
const LOCKS = { keys: [RUN_INDEX_LOCK] }

/** The runs with lower ids were created at least `ageMs` before the mark may pass them. */
export const getHorizon = (store: Store, ageMs = 0) => getIdPrefix(store.now() - LAG_MS - ageMs)

const IS_SUMMABLE = sql`(finished_at IS NOT NULL AND (status <> 'failed' OR cause IS NOT NULL))`

/** The pending runs that have ended, have begun to wait, or have changed since they were summed as waiting. */
const CHANGED_PENDING_IDS = sql`SELECT id FROM wf_run INDEXED BY wf_run_changed WHERE summed_epoch <> epoch
  UNION SELECT run_id FROM wf_tally_pending WHERE is_late OR (NOT is_summed AND +run_id <= ${WATERMARK} AND (
    SELECT finished_at IS NOT NULL OR (status = 'waiting' AND owner IS NULL) FROM wf_run WHERE id = run_id))`

/** Adds a block without a filter, if the mark has passed enough runs for one. */
const ADD_BLOCK = sql`INSERT INTO wf_run_block (last_id, after_id) SELECT id, ${LAST_BLOCK_ID}
  FROM (${selectIdsAfter(LAST_BLOCK_ID)} AND id <= ${WATERMARK} ORDER BY id LIMIT 1 OFFSET ${RUNS_PER_BLOCK - 1}) AS last_run`

/** Another caller may have passed the runs `ids` meanwhile. A run may end between two statements, so only the first tests that. */
function moveMark(ids: Statement): Statement[] {
  return [
    sql`INSERT INTO wf_tally_pending (run_id) SELECT id FROM wf_run WHERE id IN ${ids} AND +id > ${WATERMARK}
      AND NOT ${IS_SUMMABLE} ON CONFLICT DO NOTHING`,
    sumRuns(sql`(SELECT value FROM ${ids} AS ids WHERE value > ${WATERMARK}
      AND (SELECT count(*) FROM wf_tally_pending WHERE run_id = value) = 0)`),
    sql`INSERT INTO wf_tally_mark (run_id) SELECT value FROM ${ids} AS ids WHERE value > ${WATERMARK} ORDER BY value DESC LIMIT 1`,
    sql`DELETE FROM wf_tally_mark WHERE run_id < ${WATERMARK}`,
    ...Array.from({ length: BLOCKS_PER_BATCH }, () => ADD_BLOCK),
  ]
}

/** A run may end between two statements, so those that must agree all read `is_ended`. */
const sumPendingRuns = (ids: Statement) => [
  ...subtractWaitingRuns(ids),
  sql`UPDATE wf_tally_pending SET is_ended = TRUE WHERE run_id IN ${ids} AND +run_id <= ${WATERMARK}
    AND (SELECT ${IS_SUMMABLE} FROM wf_run WHERE id = run_id)`,
  sumRuns(sql`(SELECT run_id FROM wf_tally_pending WHERE is_ended)`),
  ...invalidateBlocks(
    sql`(SELECT run_id FROM wf_tally_pending WHERE (is_ended OR is_late) AND +run_id <= ${LAST_BLOCK_ID})`,
  ),
  sql`UPDATE wf_tally_pending SET is_late = FALSE WHERE is_late`,
  sql`DELETE FROM wf_tally_pending WHERE is_ended`,
  ...sumWaitingRuns(ids),
]

/**
 * Moves the mark toward the present, and adds the runs that have ended. Each batch is atomic, so callers may race.
 * Returns whether it stopped after `maxBatchCount` full batches.
 */
export const rollUpRuns = Effect.fnUntraced(function* (maxBatchCount: number = Infinity) {
  const store = yield* Storage
  const passed = sql`${selectIdsAfter(WATERMARK)} AND id < ${getHorizon(store)} ORDER BY id LIMIT ${RUNS_PER_BATCH}`
  const listIds = (select: Statement) =>
    Effect.map(store.lookUp<{ id: string }>(select), ([rows = []]) => rows.map(({ id }) => id))
  const runBatch = Effect.fnUntraced(function* (ids: Statement, buildStatements: typeof moveMark) {
    yield* assignCauses(ids)
    yield* assignLiveTools(ids)
    yield* store.run([...buildStatements(ids), invalidateSlots(ids)], LOCKS)
  })

  let remainingCount = maxBatchCount
  for (let ids = yield* listIds(passed); ids.length > 0; ids = yield* listIds(passed)) {
    yield* runBatch(bindList(ids), moveMark)
    if (ids.length === RUNS_PER_BATCH && --remainingCount === 0) return true
  }
  for (const ids of chunksOf(yield* listIds(CHANGED_PENDING_IDS), RUNS_PER_BATCH)) {
    yield* runBatch(bindList(ids), sumPendingRuns)
    if (ids.length === RUNS_PER_BATCH && --remainingCount === 0) return true
  }
  return false
})

/** Makes the sums, the blocks and the causes valid for a reading. */
export const prepareReading = (needsCauses: boolean) =>
  Effect.andThen(rollUpRuns(), needsCauses ? assignCauses(sql`(${selectIdsAfter(WATERMARK)})`) : Effect.void)

/** Forgets the sums, so that the next reading counts the runs that are stored by then. */
export const resetRollup = () =>
  Storage.use((store) =>
    store.run(
      [
        sql`DELETE FROM wf_run_sum`,
        sql`UPDATE wf_slot_figures SET revision = revision + 1, totals = NULL, workflows = NULL`,
        sql`DELETE FROM wf_waiting_sum`,
        sql`DELETE FROM wf_tally_mark`,
        sql`DELETE FROM wf_tally_pending`,
      ],
      LOCKS,
    ),
  )
