// The statements that sum runs. Stored sums and those of runs that are summed on reading come from the same `selectCells`.
import { sql, Statement } from "../db/sql.ts"
import { IS_SIMULATED } from "./StoredRun.ts"
import { mapUsageColumns, USAGE_COLUMN_NAMES } from "./usage.ts"

/** Every write to the sums, the mark and the blocks takes this lock. */
export const RUN_INDEX_LOCK = "run-index"
export const ALL_WORKFLOWS = "*"

/**
 * What a row counts. `run` and `trial` are runs without a parent, outside evals. `cause` and `latency` divide the failed
 * and the completed ones of `run` by their `detail`. `model` is every run's tokens by model, and its steps under `''`.
 */
export type Facet = "run" | "trial" | "cause" | "latency" | "model"

export const QUARTER_HOUR_MS = 900_000
export const LEVEL_SIZE = 100_000_000
/** A slot is the offset of its level plus its index since 1970. Every time zone's days consist of quarter hours. */
export const QUARTER_LEVEL = { offset: 0, widthMs: QUARTER_HOUR_MS }
export const HOUR_LEVEL = { offset: LEVEL_SIZE, widthMs: 4 * QUARTER_HOUR_MS }
export const DAY_LEVEL = { offset: 2 * LEVEL_SIZE, widthMs: 24 * HOUR_LEVEL.widthMs }
/** Widest first. With four days and four hours, a month takes about 18 slots instead of 52. */
export const LEVELS = [
  { offset: 4 * LEVEL_SIZE, widthMs: 4 * DAY_LEVEL.widthMs },
  DAY_LEVEL,
  { offset: 3 * LEVEL_SIZE, widthMs: 4 * HOUR_LEVEL.widthMs },
  HOUR_LEVEL,
  QUARTER_LEVEL,
]

/** The upper bounds of the latency bins: ten to each power of ten, from 10 ms to three months. */
const LATENCY_BOUNDS = Array.from({ length: 9 }, (_, exponent) =>
  [10, 12, 15, 20, 25, 30, 40, 50, 60, 80].map((step) => step * 10 ** exponent),
).flat()

/** A binary search, since SQLite tries the branches of a CASE in turn. */
function selectBound(bounds: readonly number[]): string {
  if (bounds.length === 1) return `'${bounds[0]}'`
  const [lower, upper] = [bounds.slice(0, bounds.length / 2), bounds.slice(bounds.length / 2)]
  return `CASE WHEN duration_ms <= ${lower.at(-1)} THEN ${selectBound(lower)} ELSE ${selectBound(upper)} END`
}

const createFragment = (text: string) => new Statement(text, [])
const SUMMED_COLUMNS = ["run_count", "deleted_count", "duration_ms", "steps", ...USAGE_COLUMN_NAMES]
const DIMENSIONS = sql`facet, trigger_kind, status, detail`
export const SUM_COLUMNS = sql`slot, workflow_id, ${DIMENSIONS}, ${createFragment(SUMMED_COLUMNS.join(", "))}`
const LATENCY_BIN = createFragment(selectBound(LATENCY_BOUNDS))
const ZERO_USAGE = mapUsageColumns((column) => `0 AS ${column}`)
const SUMMED_USAGE = mapUsageColumns((column) => `sum(${column}) AS ${column}`)
const LEVEL_ROWS = createFragment(
  LEVELS.map(({ offset, widthMs }) => `SELECT ${offset} AS base, ${widthMs / QUARTER_HOUR_MS} AS width`).join(
    " UNION ALL ",
  ),
)

export const WATERMARK = sql`(SELECT coalesce(max(run_id), '') FROM wf_tally_mark)`
/** The upper bound makes PostgreSQL expect few rows, and so use an index. */
export const selectIdsAfter = (id: Statement) =>
  sql`SELECT id FROM wf_run INDEXED BY wf_run_list WHERE id > ${id} AND id < 'g'`
/** Selects the ids of the runs that `wf_run_sum` does not include yet. An id may occur twice. */
export const UNSUMMED_IDS = sql`SELECT run_id AS id FROM wf_tally_pending WHERE NOT is_summed UNION ALL ${selectIdsAfter(WATERMARK)}`

const USAGE_CELLS = sql`
  UNION ALL SELECT slot, root_workflow_id, 'model', '', status, '', 0, 0, 0,
    sum((SELECT count(*) FROM every.wf_run_step WHERE run_id = chosen.id)), ${ZERO_USAGE} FROM chosen GROUP BY slot, root_workflow_id, status
  UNION ALL SELECT slot, root_workflow_id, 'model', '', status, model_id, count(*), 0, 0, 0, ${SUMMED_USAGE}
    FROM chosen CROSS JOIN wf_run_usage ON run_id = id GROUP BY slot, root_workflow_id, status, model_id`
const selectCauseCells = (slot: Statement) => sql`
  UNION ALL SELECT ${slot}, workflow_id, 'cause', trigger_kind, status, cause, count(*), 0, 0, 0, ${ZERO_USAGE}
    FROM chosen WHERE facet = 'run' AND status = 'failed' GROUP BY 1, workflow_id, trigger_kind, status, cause`
const selectLatencyCells = (slot: Statement) => sql`
  UNION ALL SELECT ${slot}, workflow_id, 'latency', '', 'completed', bin, count(*), 0, 0, 0, ${ZERO_USAGE}
    FROM (SELECT slot, workflow_id, ${LATENCY_BIN} AS bin FROM chosen WHERE facet = 'run' AND status = 'completed') AS binned
    GROUP BY 1, workflow_id, bin`

export const RUN_QUARTER = sql`(created_at / 900000)`
/** The index of the first quarter hour in a stored slot. */
export const SLOT_QUARTER = createFragment(
  `(slot % ${LEVEL_SIZE} * CASE slot / ${LEVEL_SIZE} ${LEVELS.map(({ offset, widthMs }) => `WHEN ${offset / LEVEL_SIZE} THEN ${widthMs / QUARTER_HOUR_MS}`).join(" ")} END)`,
)

export interface CellOptions {
  /** Which of the slower facets to include. The default is all. */
  readonly facets?: readonly Facet[]
  /** What to group by instead of `RUN_QUARTER`. Causes and latencies are then all in slot 0, since no series has them. */
  readonly slot?: Statement
  /** `wf_run AS run` with the index to use. */
  readonly source?: Statement
}

/** The runs that match `condition`, as rows of `SUM_COLUMNS` by slot and workflow. */
export function selectCells(
  condition: Statement,
  { facets = ["model", "cause", "latency"], slot = RUN_QUARTER, source = sql`wf_run AS run` }: CellOptions = {},
): Statement {
  const detailSlot = slot === RUN_QUARTER ? sql`slot` : sql`0`
  return sql`(
  WITH chosen AS MATERIALIZED (
    SELECT id, ${slot} AS slot, coalesce(workflow_id, '') AS workflow_id, trigger_kind, status, coalesce(cause, '') AS cause,
      CASE status WHEN 'completed' THEN finished_at - created_at ELSE 0 END AS duration_ms,
      CASE WHEN parent_run_id IS NULL AND NOT is_eval THEN CASE WHEN ${IS_SIMULATED} THEN 'trial' ELSE 'run' END END AS facet,
      coalesce(CASE WHEN parent_run_id IS NULL THEN workflow_id ELSE (SELECT workflow_id FROM wf_run WHERE id = run.root_run_id) END, '') AS root_workflow_id
    FROM ${source} WHERE ${condition})
  SELECT slot, workflow_id, facet, trigger_kind, status, '' AS detail, count(*) AS run_count, 0 AS deleted_count,
      sum(duration_ms) AS duration_ms, 0 AS steps, ${ZERO_USAGE}
    FROM chosen WHERE facet IS NOT NULL GROUP BY slot, workflow_id, facet, trigger_kind, status
  ${facets.includes("model") ? USAGE_CELLS : sql``} ${facets.includes("cause") ? selectCauseCells(detailSlot) : sql``}
  ${facets.includes("latency") ? selectLatencyCells(detailSlot) : sql``})`
}

/** Adds `values`, which are expressions over the cells of some runs, to each slot that contains them. */
function addCells(cells: Statement, values: readonly string[]): Statement {
  const increments = SUMMED_COLUMNS.map((name) => `${name} = wf_run_sum.${name} + excluded.${name}`)
  // Only the series of all workflows needs quarter hours, and it has no use for causes or latencies.
  // The order puts a slot's rows into the same pages on PostgreSQL.
  return sql`INSERT INTO wf_run_sum (${SUM_COLUMNS})
    SELECT base + slot / width, coalesce(scope, workflow_id), ${DIMENSIONS}, ${createFragment(values.join(", "))}
    FROM ${cells} AS cells CROSS JOIN (${LEVEL_ROWS}) AS levels ON TRUE CROSS JOIN (SELECT '*' AS scope UNION ALL SELECT NULL) AS scopes ON TRUE
    WHERE CASE WHEN scope IS NULL THEN width > 1 ELSE facet NOT IN ('cause', 'latency') END
    GROUP BY base + slot / width, coalesce(scope, workflow_id), ${DIMENSIONS} ORDER BY 1, 2, 3
    ON CONFLICT (workspace, slot, workflow_id, ${DIMENSIONS}) DO UPDATE SET ${createFragment(increments.join(", "))}`
}

/** Discards the stored figures of the slots that contain the runs `ids`. Every batch that changes their sums includes it. */
export const invalidateSlots = (ids: Statement) => sql`INSERT INTO wf_slot_figures (slot)
  SELECT base + ${RUN_QUARTER} / width FROM wf_run CROSS JOIN (${LEVEL_ROWS}) AS levels ON TRUE
  WHERE id IN ${ids} GROUP BY base + ${RUN_QUARTER} / width
  ON CONFLICT (workspace, slot) DO UPDATE SET revision = wf_slot_figures.revision + 1, totals = NULL, workflows = NULL`

const SUMS = SUMMED_COLUMNS.map((name) => `sum(${name})`)

export const sumRuns = (ids: Statement) => addCells(selectCells(sql`id IN ${ids}`), SUMS)

const selectWaitingCells = (ids: Statement) => sql`(SELECT * FROM wf_waiting_sum WHERE run_id IN ${ids})`

/**
 * Sums those of the pending runs `ids` that wait without a worker, so that a reading need not look at each. Such a run
 * changes only after its epoch has risen, which puts it into the index `wf_run_changed`. None of `ids` may be summed.
 */
export function sumWaitingRuns(ids: Statement): Statement[] {
  const idleEpoch = sql`CASE WHEN status = 'waiting' AND owner IS NULL AND id <= ${WATERMARK} THEN epoch END`
  const summedIds = sql`(SELECT run_id FROM wf_tally_pending WHERE run_id IN ${ids} AND is_summed)`
  return [
    sql`UPDATE wf_run SET summed_epoch = ${idleEpoch} WHERE id IN (
      SELECT id FROM wf_run WHERE id IN ${ids} AND summed_epoch IS DISTINCT FROM ${idleEpoch} FOR UPDATE SKIP LOCKED)`,
    sql`UPDATE wf_tally_pending SET is_summed = TRUE WHERE run_id IN ${ids} AND (SELECT summed_epoch = epoch FROM wf_run WHERE id = run_id)`,
    sql`INSERT INTO wf_waiting_sum (run_id, created_at, ${SUM_COLUMNS})
      SELECT slot, run.created_at, run.created_at / 900000, cells.workflow_id, facet, cells.trigger_kind, 'waiting', detail, ${createFragment(SUMMED_COLUMNS.join(", "))}
      FROM ${selectCells(sql`id IN ${summedIds}`, { facets: ["model"], slot: sql`id` })} AS cells CROSS JOIN wf_run AS run ON run.id = slot`,
    addCells(selectWaitingCells(ids), SUMS),
  ]
}

/** Undoes `sumWaitingRuns` for the runs `ids`. */
export const subtractWaitingRuns = (ids: Statement): Statement[] => [
  addCells(
    selectWaitingCells(ids),
    SUMS.map((sum) => `-${sum}`),
  ),
  sql`DELETE FROM wf_run_sum WHERE status = 'waiting' AND run_count = 0 AND steps = 0
    AND slot IN (SELECT base + cells.slot / width FROM ${selectWaitingCells(ids)} AS cells CROSS JOIN (${LEVEL_ROWS}) AS levels ON TRUE)`,
  sql`DELETE FROM wf_waiting_sum WHERE run_id IN ${ids}`,
  sql`UPDATE wf_tally_pending SET is_summed = FALSE WHERE run_id IN ${ids} AND is_summed`,
]

/** Marks those of the runs `ids` that have been summed as deleted. The dashboard still counts them, and the run list does not. */
export const countDeletedRuns = (ids: Statement) =>
  addCells(
    selectCells(
      sql`id IN ${ids} AND +id <= ${WATERMARK} AND NOT EXISTS (SELECT 1 FROM wf_tally_pending WHERE run_id = run.id)`,
      { facets: ["model", "cause"] },
    ),
    SUMMED_COLUMNS.map((name) => (name === "deleted_count" ? "sum(run_count)" : "0")),
  )
