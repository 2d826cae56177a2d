import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { sql, type SqlConnection, toStorageError } from "#internal/sql"

const SYNC_INTERVAL_MS = 5000
const SELECT_TIME = sql`SELECT extract(epoch FROM clock_timestamp()) * 1000 AS time`

/**
 * The server's clock, which every worker shares whatever its own says. It advances with this process's monotonic
 * clock, and is corrected every few seconds until the scope closes.
 */
export const makeDatabaseClock = Effect.fnUntraced(function* (driver: SqlConnection) {
  const local = yield* Clock.Clock
  let offset = performance.timeOrigin
  const synchronize = Effect.tryPromise({
    async try() {
      const sentAt = performance.now()
      const time = (await driver.batch([SELECT_TIME]))[0]![0]!.time as number
      // The server read its clock at some moment of the round trip, so a slow one corrects less, and never wrongly.
      offset = Math.min(Math.max(offset, time - performance.now()), time - sentAt)
    },
    catch: toStorageError,
  })
  yield* synchronize
  yield* Effect.forkScoped(Effect.forever(Effect.delay(Effect.ignore(synchronize), SYNC_INTERVAL_MS)))

  const getMillis = () => Math.floor(performance.now() + offset)
  const getNanos = () => BigInt(Math.floor((performance.now() + offset) * 1000)) * 1000n
  return {
    currentTimeMillisUnsafe: getMillis,
    currentTimeMillis: Effect.sync(getMillis),
    currentTimeNanosUnsafe: getNanos,
    currentTimeNanos: Effect.sync(getNanos),
    monotonicTimeNanosUnsafe: () => local.monotonicTimeNanosUnsafe(),
    monotonicTimeNanos: local.monotonicTimeNanos,
    sleep: (duration) => local.sleep(duration),
  } satisfies Clock.Clock as Clock.Clock
})
