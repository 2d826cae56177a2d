// Finds the runs that match a filter, newest first, in those blocks that may have one.
import * as Effect from "effect/Effect"
import type { RunStatus } from "#internal/core"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { joinBlockRuns, LAST_BLOCK_ID, RUNS_PER_BLOCK } from "../../store/run-blocks.ts"
import { Storage } from "../../store/Store.ts"
import { fromBlocksWith } from "../run-index/bloom-filter.ts"
import { buildStatusBlockCondition, type CompiledFilter } from "./run-filter.ts"

export interface Match {
  readonly id: string
  readonly status: RunStatus
  readonly cause: string | null
}

export interface ScanOptions {
  readonly status?: RunStatus | undefined
  /** The scan stops once it has this many, and has read `minBlockCount` blocks. */
  readonly limit: number
  readonly minBlockCount?: number
}

/** A statement reads at most this many blocks, so that it holds SQLite's thread only briefly. */
const MAX_BLOCKS_PER_READ = 32

/** The newest `count` blocks up to `maxId` that are not indexed, or that match `condition` and may contain `token`. */
function selectBlocks(condition: Statement, token: number | undefined, maxId: string, count: number): Statement {
  const select = (rows: Statement, id = sql`last_id`) =>
    sql`SELECT last_id AS lastId, after_id AS afterId FROM ${rows} AND ${id} <= ${maxId} ORDER BY ${id} DESC LIMIT ${count}`
  if (token === undefined)
    return select(sql`wf_run_block AS block WHERE CASE WHEN is_indexed THEN ${condition} ELSE TRUE END`)
  return sql`SELECT * FROM (${select(sql`${fromBlocksWith(token)} AND ${condition}`, sql`block_id`)}) AS passed
    UNION ALL SELECT * FROM (${select(sql`wf_run_block INDEXED BY wf_run_block_stale WHERE NOT is_indexed`)}) AS stale
    ORDER BY 1 DESC LIMIT ${count}`
}

/** Returns at least `limit` matches unless `isComplete`, which says that there are no others. */
export const scanRuns = Effect.fnUntraced(function* (filter: CompiledFilter, options: ScanOptions) {
  const { status, limit, minBlockCount = 0 } = options
  const store = yield* Storage
  const condition = sql`${status ? sql`status = ${status} AND` : sql``} ${filter.condition}`
  const maxRowCount = Math.min(Math.max(limit, RUNS_PER_BLOCK * minBlockCount), Number.MAX_SAFE_INTEGER)
  const selectNewest = (source: Statement, range: Statement) =>
    sql`SELECT id, status, cause FROM ${source} WHERE ${range} AND ${condition} ORDER BY id DESC LIMIT ${maxRowCount}`
  if (filter.source) {
    const matches = yield* store.rows<Match>(selectNewest(filter.source, sql`TRUE`))
    return { matches, isComplete: matches.length < maxRowCount }
  }

  const [[last] = [], matches = []] = yield* store.lookUp<Match>(
    sql`SELECT ${LAST_BLOCK_ID} AS id`,
    selectNewest(sql`wf_run AS run INDEXED BY wf_run_list`, sql`id > ${LAST_BLOCK_ID} AND id < 'g'`),
  )
  if (matches.length === maxRowCount) return { matches, isComplete: false }
  const mayMatch = sql`${filter.blockCondition} ${status ? sql`AND ${buildStatusBlockCondition(status)}` : sql``}`
  let maxBlockId = last!.id
  for (let readCount = 0; matches.length < limit || readCount < minBlockCount;) {
    const blockCount = Math.min(Math.max(readCount, minBlockCount, 2), MAX_BLOCKS_PER_READ)
    const [blocks = []] = yield* store.lookUp<{ lastId: string; afterId: string }>(
      selectBlocks(mayMatch, filter.requiredToken, maxBlockId, blockCount),
    )
    const blockIds = bindList(blocks.map(({ lastId }) => lastId))
    const select = sql`SELECT id, status, cause FROM ${joinBlockRuns(filter.workflowId)} WHERE last_id IN ${blockIds} AND ${condition} ORDER BY +id DESC LIMIT ${maxRowCount - matches.length}`
    if (blocks.length > 0) matches.push(...(yield* store.lookUp<Match>(select)).flat())
    if (matches.length === maxRowCount) break
    if (blocks.length < blockCount) return { matches, isComplete: true }
    readCount += blockCount
    maxBlockId = blocks.at(-1)!.afterId
  }
  return { matches, isComplete: false }
})
