import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import pg from "pg"
import { startPostgres } from "../../scripts/postgres.mjs"

export const openSqlite = (directory) => ({
  database: join(directory, "weft.db"),
  workerCount: 3,
  async injectFault() {},
  countIntegrityErrors: async (runQuery) =>
    (await runQuery("PRAGMA integrity_check")).filter((row) => row.integrity_check !== "ok").length,
  async close() {},
})

/** A server that restarts every 5 to 10 s, in turn cleanly and by a crash, and that drops connections in between. */
export async function openPostgres() {
  const server = await startPostgres()
  const getNextRestartTime = () => Date.now() + 5000 + Math.random() * 5000
  let restartAt = getNextRestartTime()
  return {
    database: server.url,
    workerCount: 4,
    async injectFault(counts) {
      if (Date.now() >= restartAt) {
        restartAt = getNextRestartTime()
        counts.restarts = (counts.restarts ?? 0) + 1
        counts.deadlocks = (counts.deadlocks ?? 0) + server.readLog().split("deadlock detected").length - 1
        await server.shutDown(counts.restarts % 2 === 0 ? "SIGINT" : "SIGQUIT")
        await sleep(Math.random() * 500)
        return server.start()
      }
      const client = new pg.Client(server.url)
      await client.connect()
      const { rowCount } = await client.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'weft' AND random() < 0.1",
      )
      counts.droppedConnections = (counts.droppedConnections ?? 0) + rowCount
      await client.end()
    },
    // A run that has ended has no lease, no open wait and no running step.
    countIntegrityErrors: async (runQuery) =>
      (
        await runQuery(`SELECT id FROM wf_run WHERE owner IS NOT NULL OR due_at IS NOT NULL OR gate IS NOT NULL
          UNION ALL SELECT id FROM wf_wait WHERE status IN ('held', 'open')
          UNION ALL SELECT run_id FROM wf_run_step WHERE status = 'running'`)
      ).length,
    close: () => server.stop(),
  }
}
