// Builds the filter of each block that has none.
import * as Effect from "effect/Effect"
import { bindList, guard, sql } from "../../db/sql.ts"
import { RUN_INDEX_LOCK } from "../../store/run-sums.ts"
import { Storage, type Store } from "../../store/Store.ts"
import { buildShards } from "./bloom-filter.ts"
import { addGrams, type Attribute, encodeAttribute, listWords, SEARCHED_TEXT } from "./tokens.ts"

const LOCKS = { keys: [RUN_INDEX_LOCK] }
const ATTRIBUTES = ["workflow", "version", "trigger", "status", "cause", "trial", "failed-items"] satisfies Attribute[]

interface Block {
  readonly afterId: string
  readonly lastId: string
  readonly revision: number
}

type IndexedRun = Record<(typeof ATTRIBUTES)[number], string | null> & {
  text: string
  createdAt: number
  finishedAt: number | null
}

function encodeAttributes(runs: readonly IndexedRun[], modelIds: readonly string[]): string {
  const attributes = modelIds.map((id) => encodeAttribute("model", id))
  for (const name of ATTRIBUTES)
    for (const value of new Set(runs.map((run) => run[name])))
      if (value !== null) attributes.push(encodeAttribute(name, value))
  return attributes.join("").replaceAll("  ", " ")
}

function collectTokens(runs: readonly IndexedRun[]): Set<number> {
  const tokens = new Set<number>()
  for (const word of new Set(listWords(runs.map(({ text }) => text).join(" ")))) addGrams(tokens, word)
  return tokens
}

/** If the block changes meanwhile, it stays without a filter. */
const indexBlock = Effect.fnUntraced(function* (store: Store, { afterId, lastId, revision }: Block) {
  const inBlock = sql`wf_run AS run INDEXED BY wf_run_list WHERE id > ${afterId} AND id <= ${lastId}`
  const [rows = [], models = []] = yield* store.run([
    sql`SELECT ${SEARCHED_TEXT} AS text, created_at AS createdAt, finished_at AS finishedAt, workflow_id AS workflow,
      workflow_version_id AS version, trigger_kind AS "trigger", status, cause, CASE WHEN is_trial THEN '' END AS trial,
      CASE WHEN failed_items > 0 THEN '' END AS "failed-items" FROM ${inBlock}`,
    sql`SELECT DISTINCT model_id AS id FROM wf_run_usage WHERE run_id > ${afterId} AND run_id <= ${lastId}`,
  ])
  const runs = rows as unknown as IndexedRun[]
  const times = runs.map(({ createdAt }) => createdAt)
  const attributes = encodeAttributes(
    runs,
    models.map(({ id }) => id as string),
  )
  const shards = buildShards(collectTokens(runs))
  const entries = bindList(shards.map((bits, shard) => String(shard).padStart(2, "0") + bits))
  const changes =
    runs.length === 0
      ? [sql`DELETE FROM wf_run_block WHERE last_id = ${lastId}`]
      : [
          sql`UPDATE wf_run_block SET is_indexed = TRUE, has_unfinished = ${runs.some(({ finishedAt }) => finishedAt === null)},
            min_created_at = ${Math.min(...times)}, max_created_at = ${Math.max(...times)}, attributes = ${attributes} WHERE last_id = ${lastId}`,
          sql`INSERT INTO wf_run_filter (shard, block_id, bits)
            SELECT CAST(substr(value, 1, 2) AS integer), ${lastId}, substr(value, 3) FROM ${entries} AS entries`,
        ]
  // The row is locked, since a late error invalidates a block without `RUN_INDEX_LOCK`.
  const isUnchanged = sql`EXISTS (SELECT 1 FROM wf_run_block WHERE last_id = ${lastId} AND revision = ${revision} AND NOT is_indexed FOR UPDATE)`
  yield* Effect.catchTag(
    store.batch([guard(isUnchanged), ...changes], LOCKS),
    "PreconditionFailedError",
    () => Effect.void,
  )
})

const FIND_STALE_BLOCK = sql`SELECT after_id AS afterId, last_id AS lastId, revision FROM wf_run_block INDEXED BY wf_run_block_stale
  WHERE NOT is_indexed ORDER BY last_id DESC LIMIT 1`

/** Indexes up to `maxBlockCount` blocks, newest first. Returns whether there may be more. */
export const indexBlocks = Effect.fnUntraced(function* (maxBlockCount: number) {
  const store = yield* Storage
  for (let blockCount = 0; blockCount < maxBlockCount; blockCount++) {
    const [block] = yield* store.rows<Block>(FIND_STALE_BLOCK)
    if (!block) return false
    yield* indexBlock(store, block)
  }
  return true
})
