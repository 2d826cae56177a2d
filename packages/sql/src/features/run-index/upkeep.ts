// Keeps the sums and the blocks current, so that the first reading after many runs is as quick as any other.
import * as Effect from "effect/Effect"
import { sql } from "../../db/sql.ts"
import { Storage } from "../../store/Store.ts"
import { indexBlocks } from "./index-blocks.ts"
import { getHorizon, rollUpRuns } from "./rollup.ts"
import { storeSlotFigures } from "./slot-figures.ts"

/** Finds each workspace that has a run with one index lookup. */
const ALL_WORKSPACES = sql`WITH RECURSIVE found(name) AS (
    SELECT min(workspace) FROM every.wf_run INDEXED BY wf_run_list
    UNION ALL SELECT (SELECT min(workspace) FROM every.wf_run INDEXED BY wf_run_list WHERE workspace > name) FROM found WHERE name IS NOT NULL)
  SELECT name FROM found`

/**
 * The workspaces with runs to sum, blocks to index or figures to store. With `windowMs`, it considers only runs that became due that
 * recently, so idle workspaces cost nothing. One that it misses is summed by its next run or reading.
 */
export const listUnindexedWorkspaces = Effect.fnUntraced(function* (windowMs?: number) {
  const store = yield* Storage
  const horizon = getHorizon(store)
  const candidates =
    windowMs === undefined
      ? ALL_WORKSPACES
      : sql`SELECT DISTINCT +workspace AS name FROM every.wf_run WHERE id > ${getHorizon(store, windowMs)} AND id < ${horizon}`
  const [rows = []] = yield* store.lookUp<{ workspace: string }>(sql`
    SELECT name AS workspace FROM (${candidates}) AS candidates
    WHERE (SELECT max(id) FROM every.wf_run INDEXED BY wf_run_list WHERE workspace = name AND id < ${horizon})
      > (SELECT coalesce(max(run_id), '') FROM every.wf_tally_mark WHERE workspace = name)
    UNION SELECT workspace FROM every.wf_run_block INDEXED BY wf_run_block_stale WHERE NOT is_indexed
    UNION SELECT workspace FROM every.wf_slot_figures INDEXED BY wf_slot_figures_stale WHERE totals IS NULL`)
  return rows.map(({ workspace }) => ({ workspace: store.getWorkspaceName(workspace) }))
})

/** Sums and indexes about 1,000 runs of the current workspace. Returns whether there may be more. */
export const updateRunIndex = Effect.fnUntraced(function* () {
  const isRollupUnfinished = yield* rollUpRuns(1)
  const hasMoreBlocks = yield* indexBlocks(5)
  // The next batch of the rollup would discard the figures again.
  return isRollupUnfinished || (yield* storeSlotFigures(8)) || hasMoreBlocks
})

/** At most how many queries `updateRunIndex` takes. */
export const RUN_INDEX_QUERIES = 100
