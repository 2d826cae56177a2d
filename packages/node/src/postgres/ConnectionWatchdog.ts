import type { Socket } from "node:net"
import type * as pg from "pg"

const CHECK_INTERVAL_MS = 1500
const PROBE_TIMEOUT_MS = 5000
/** The limit for a connection about which no probe could tell. */
const RESPONSE_TIMEOUT_MS = 120_000
/** A response may be in transit during one probe. */
const MAX_IDLE_PROBES = 2

const LIST_BUSY_BACKENDS = `SELECT pid, pg_backend_pid() AS probe_pid, xact_start < now() - interval '1 second' AS is_slow
  FROM pg_stat_activity WHERE usename = session_user AND datname = current_database() AND state NOT LIKE 'idle%'`

interface Backend {
  readonly pid: number
  readonly probe_pid: number
  readonly is_slow: boolean | null
}

interface Watch {
  /** At the previous check. */
  bytesRead: number
  /** The monotonic time of the check that first saw this `bytesRead`. */
  silentSince: number
  idleProbeCount: number
}

/** `pg` publishes no types for these properties. */
type Client = pg.Client & { readonly processID: number; readonly connection: { readonly stream: Socket } }

/**
 * Closes the connections that the network has dropped without a reset. It tells them from slow queries by asking the
 * server, over a new connection, whether it is still executing anything for them.
 */
export class ConnectionWatchdog {
  readonly #pool: pg.Pool
  readonly #watches = new Map<Client, Watch>()
  #isCheckDue = false

  constructor(pool: pg.Pool) {
    this.#pool = pool
  }

  /** Watches a client that awaits a response, until `unwatch`. */
  watch(client: pg.PoolClient): void {
    this.#watches.set(client as unknown as Client, { bytesRead: -1, silentSince: 0, idleProbeCount: 0 })
    this.#scheduleCheck()
  }

  unwatch(client: pg.PoolClient): void {
    this.#watches.delete(client as unknown as Client)
  }

  #scheduleCheck(): void {
    if (this.#isCheckDue) return
    this.#isCheckDue = true
    setTimeout(async () => {
      await this.#check()
      this.#isCheckDue = false
      if (this.#watches.size > 0) this.#scheduleCheck()
    }, CHECK_INTERVAL_MS).unref()
  }

  async #check(): Promise<void> {
    const silent = [...this.#watches].filter(([client, watch]) => {
      const { bytesRead } = client.connection.stream
      if (watch.bytesRead === bytesRead) return true
      Object.assign(watch, { bytesRead, silentSince: performance.now(), idleProbeCount: 0 })
      return false
    })
    if (silent.length === 0) return
    const isBusy = await this.#probe(silent[0]![0]).catch(() => () => true)
    for (const [client, watch] of silent) {
      if (this.#watches.get(client) !== watch) continue
      watch.idleProbeCount = isBusy(client) ? 0 : watch.idleProbeCount + 1
      const hasTimedOut = performance.now() - watch.silentSince >= RESPONSE_TIMEOUT_MS
      if (hasTimedOut || watch.idleProbeCount >= MAX_IDLE_PROBES) void client.end()
    }
  }

  /** Returns whether the server may be executing a client's query. The pool's other connections may be silent too. */
  async #probe(sample: Client): Promise<(client: Client) => boolean> {
    const { options } = this.#pool
    // A pool hides `password` from enumeration.
    const config = {
      ...options,
      password: options.password,
      connectionTimeoutMillis: PROBE_TIMEOUT_MS,
      query_timeout: PROBE_TIMEOUT_MS,
    }
    const probe = new (sample.constructor as typeof pg.Client)(config) as Client
    try {
      await probe.on("error", () => {}).connect()
      const { rows } = await probe.query<Backend>(LIST_BUSY_BACKENDS)
      const isDirect = Number(rows[0]?.probe_pid) === probe.processID
      // A pooler gives its clients ids of its own, so behind one any slow query may be theirs.
      return ({ processID }) => rows.some(({ pid, is_slow }) => (isDirect ? Number(pid) === processID : is_slow))
    } finally {
      probe.end().catch(() => {})
    }
  }
}
