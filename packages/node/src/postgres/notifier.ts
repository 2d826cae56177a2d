import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import type * as pg from "pg"
import { newId, nextTick } from "#internal/core"
import { HostTransaction, type Notifier, quoteIdentifier, sql, type SqlConnection } from "#internal/sql"

/** A payload holds 8,000 bytes. */
const RUN_IDS_PER_NOTIFICATION = 200
const RECONNECT_DELAY_MS = 1000

interface NotifierOptions {
  readonly driver: SqlConnection
  readonly channel: string
  readonly local: Notifier["Service"]
  /** Creates the connection that listens. Without it, only polling finds what other processes store. */
  readonly createClient: (() => pg.Client) | undefined
}

/** Listens on one connection until it fails. */
const listen = (client: pg.Client, channel: string, onPayload: (payload: string) => void) =>
  Effect.ensuring(
    Effect.callback<void>((resume) => {
      const stop = () => resume(Effect.void)
      client.on("error", stop).on("end", stop)
      client.on("notification", ({ payload = "" }) => onPayload(payload))
      client
        .connect()
        .then(() => client.query(`LISTEN ${quoteIdentifier(channel)}`))
        .catch(stop)
    }),
    Effect.sync(() => void client.end().catch(() => {})),
  )

/** Wakes this process's workers directly, and the others by NOTIFY. Polling recovers a notification that is lost. */
export const makePostgresNotifier = Effect.fnUntraced(function* ({
  driver,
  channel,
  local,
  createClient,
}: NotifierOptions) {
  const processId = newId()
  const pendingIds = new Set<string>()
  const notify = (sender: string, runIds: Iterable<string>, transaction?: object) => {
    const statements = chunksOf(runIds, RUN_IDS_PER_NOTIFICATION).map(
      (ids) => sql`SELECT pg_notify(${channel}, ${[sender, ...ids].join(" ")})`,
    )
    return Promise.allSettled(statements.map((statement) => driver.batch([statement], { transaction })))
  }
  // NOTIFY serializes the commits that contain it, so it follows Weft's own commit instead of joining it.
  const flush = () => {
    const sent = notify(processId, pendingIds)
    pendingIds.clear()
    return sent
  }
  yield* Effect.addFinalizer(() => Effect.promise(flush))

  return {
    wake: Effect.fnUntraced(function* (runIds) {
      const transaction = yield* HostTransaction
      // The server delivers this one at the host's commit, to this process too.
      if (transaction) return yield* Effect.asVoid(Effect.promise(() => notify("host", runIds, transaction)))
      if (pendingIds.size === 0) nextTick(() => void flush())
      for (const id of runIds) pendingIds.add(id)
      yield* local.wake(runIds)
    }),
    subscribe: Effect.fnUntraced(function* (listener) {
      yield* local.subscribe(listener)
      if (!createClient) return
      const onPayload = (payload: string) => {
        const [sender, ...runIds] = payload.split(" ")
        if (sender !== processId) listener(runIds)
      }
      const listenOnce = Effect.suspend(() => listen(createClient(), channel, onPayload))
      yield* Effect.forkScoped(Effect.forever(Effect.andThen(listenOnce, Effect.sleep(RECONNECT_DELAY_MS))))
    }),
  } satisfies Notifier["Service"] as Notifier["Service"]
})
