// A Bloom filter of tokens that SQL can test. It is text, six bits to a character, since a BLOB is not portable.
import { sql, type Statement } from "../../db/sql.ts"
import { SHARD_COUNT } from "../../store/run-blocks.ts"
import { mixHash } from "./hash.ts"

/** With two bits for each token, about 2% of the tests of an absent token pass. */
const CHARACTERS_PER_TOKEN = 2
const MIN_SHARD_LENGTH = 16
/** An entry of a PostgreSQL index holds 2,704 bytes, with the workspace and the block's id. */
const MAX_SHARD_LENGTH = 1920
const FIRST_CHARACTER = 48

function locateBits(token: number) {
  const [first, second] = [mixHash(token), mixHash(~token)]
  return [first, second].map((hash) => ({ index: Math.floor(hash / 6), mask: 1 << (hash % 6) }))
}

/** The shards of a filter that contains `tokens`, which are hashes. */
export function buildShards(tokens: ReadonlySet<number>): string[] {
  const idealLength = Math.ceil((tokens.size * CHARACTERS_PER_TOKEN) / SHARD_COUNT)
  const length = Math.min(Math.max(idealLength, MIN_SHARD_LENGTH), MAX_SHARD_LENGTH)
  const shards = Array.from({ length: SHARD_COUNT }, () => new Uint8Array(length))
  for (const token of tokens)
    for (const { index, mask } of locateBits(token)) shards[token % SHARD_COUNT]![index % length]! |= mask
  return shards.map((shard) => new TextDecoder().decode(shard.map((bits) => FIRST_CHARACTER + bits)))
}

/** Whether `bits` has those of `token`. It counts bytes, since counting characters takes a scan. */
function hasBits(token: number): Statement {
  const [first, second] = locateBits(token).map(
    ({ index, mask }) =>
      sql`(byte_at(bits, CAST(${index} AS integer) % octet_length(bits)) - 48) & CAST(${mask} AS integer) > 0`,
  )
  return sql`${first} AND ${second}`
}

/** Whether the filter of `wf_run_block AS block` may contain `token`. */
export const mayContain = (token: number) =>
  sql`(SELECT ${hasBits(token)} FROM wf_run_filter WHERE shard = ${token % SHARD_COUNT} AND block_id = block.last_id)`

/** The indexed blocks whose filters may contain `token`, for `FROM`. One scan of a shard is quicker than a lookup for each block. */
export const fromBlocksWith = (token: number) =>
  sql`wf_run_filter CROSS JOIN wf_run_block AS block ON LATERAL(last_id = block_id) WHERE shard = ${token % SHARD_COUNT} AND ${hasBits(token)}`
