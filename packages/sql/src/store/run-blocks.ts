// Runs are grouped, in the order of their ids, into blocks. Each block lists its runs' attributes, and has a Bloom filter of their text.
import { bindList, sql, type Statement } from "../db/sql.ts"

export const RUNS_PER_BLOCK = 256
export const SHARD_COUNT = 64
export const SHARDS = bindList(Array.from({ length: SHARD_COUNT }, (_, shard) => shard))

/** The runs with higher ids are in no block yet. */
export const LAST_BLOCK_ID = sql`(SELECT coalesce(max(last_id), '') FROM wf_run_block)`

/** Discards the filters of the blocks that contain the runs `ids`. A filter must keep no trace of a deleted run. */
export function invalidateBlocks(ids: Statement): Statement[] {
  const blockIds = sql`(SELECT (SELECT min(last_id) FROM wf_run_block WHERE last_id >= run.id) FROM wf_run AS run WHERE id IN ${ids})`
  return [
    sql`UPDATE wf_run_block SET revision = revision + 1, is_indexed = FALSE, attributes = NULL WHERE last_id IN ${blockIds}`,
    sql`DELETE FROM wf_run_filter WHERE shard IN ${SHARDS} AND block_id IN ${blockIds}`,
  ]
}

/** Each block with its runs, or with those of one workflow, which PostgreSQL then filters within its scan. */
export const joinBlockRuns = (workflowId?: string) =>
  sql`wf_run_block AS block CROSS JOIN wf_run AS run INDEXED BY wf_run_list
    ON LATERAL(id > after_id AND id <= last_id ${workflowId === undefined ? sql`` : sql`AND workflow_id = ${workflowId}`})`
