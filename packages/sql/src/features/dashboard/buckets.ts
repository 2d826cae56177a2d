import * as DateTime from "effect/DateTime"
import * as Effect from "effect/Effect"
import { formatPreview } from "#internal/core"
import { InvalidRequestError } from "../../db/errors.ts"
import { sql, type Statement } from "../../db/sql.ts"
import { QUARTER_HOUR_MS } from "../../store/run-sums.ts"
import type { Period } from "../run-index/read-sums.ts"

export type BucketSize = "hour" | "day"

export const HOUR_MS = 3_600_000
const MAX_BUCKETS = 1000

const modulo = (value: number, divisor: number) => ((value % divisor) + divisor) % divisor

/** The hours or days of `timeZone` that `period` touches. The first and the last are cut to it. */
export const listBuckets = Effect.fnUntraced(function* (period: Period, size: BucketSize, timeZone: string) {
  const zone = DateTime.zoneMakeNamed(timeZone)
  if (zone._tag === "None")
    return yield* new InvalidRequestError({
      message: `timeZone must be a name such as "Europe/Paris", not ${formatPreview(timeZone)}.`,
    })
  if (period.to - period.from > MAX_BUCKETS * HOUR_MS * (size === "day" ? 24 : 1))
    return yield* new InvalidRequestError({ message: `since and until are over ${MAX_BUCKETS} ${size}s apart.` })

  const readOffset = (time: number) => DateTime.zonedOffset(DateTime.makeZonedUnsafe(time, { timeZone: zone.value }))
  const offsets = new Map<number, number>()
  const getOffset = (time: number) => offsets.getOrInsertComputed(time, readOffset)
  const widthMs = size === "day" ? 24 * HOUR_MS : HOUR_MS
  function getNextStart(time: number): number {
    // By the offset, since an hour on the clock occurs twice when daylight saving time ends.
    const next = time + widthMs - modulo(time + getOffset(time), widthMs)
    if (size === "hour" || getOffset(next) === getOffset(time)) return next
    // Midnight by the new offset, unless the change skips it.
    const midnight = next + getOffset(time) - getOffset(next)
    return getOffset(midnight) === getOffset(next) ? midnight : next
  }
  const buckets: Period[] = []
  for (let from = period.from; from < period.to; from = buckets.at(-1)!.to)
    buckets.push({ from, to: Math.min(getNextStart(from), period.to) })
  return buckets
})

export type BucketKey = ReturnType<typeof createBucketKey>

/** A number that SQL can compute from the index of a quarter hour. It rises at the start of each bucket, and seldom elsewhere. */
export function createBucketKey(buckets: readonly Period[], size: BucketSize) {
  const width = size === "day" ? 96 : 4
  const quarters = buckets.map(({ from }) => Math.floor(from / QUARTER_HOUR_MS))
  // One for each offset that the time zone has in the period.
  const shifts = [...new Set(quarters.slice(1).map((quarter) => width - (quarter % width)))]
  const firstKeys = quarters.map((quarter) =>
    shifts.reduce((key, shift) => key + Math.floor((quarter + shift) / width), 0),
  )
  return {
    toSql: (quarter: Statement) =>
      shifts.reduce<Statement>(
        (key, shift) => sql`${key} + (${quarter} + CAST(${shift} AS integer)) / CAST(${width} AS integer)`,
        sql`0`,
      ),
    findBucketIndex: (key: number) => firstKeys.findLastIndex((firstKey) => firstKey <= key),
  }
}
