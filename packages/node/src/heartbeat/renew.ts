import { pathToFileURL } from "node:url"
import type { Beat } from "./messages.ts"

const TABLES = ["wf_run", "wf_callback"]

async function renewOnSqlite(file: string, owner: string, { leaseMs, intervalMs }: Beat): Promise<void> {
  const { DatabaseSync } = await import("node:sqlite")
  // The worker may have been closed, and its file deleted, since its last beat.
  const existingFile = new URL(`${pathToFileURL(file).href}?mode=rw`)
  using db = new DatabaseSync(existingFile, { timeout: Math.ceil(intervalMs) })
  for (const table of TABLES) {
    const index = table === "wf_run" ? "wf_run_admitted" : "wf_callback_owner"
    db.prepare(`UPDATE ${table} INDEXED BY ${index} SET due_at = ? WHERE owner = ?`).run(Date.now() + leaseMs, owner)
  }
}

/** Renews the leases of the runs and callbacks that `owner` has, on a connection that lasts only for this call. */
export async function renewLeases(owner: string, beat: Beat): Promise<void> {
  const { database, leaseMs } = beat
  if ("file" in database) return renewOnSqlite(database.file, owner, beat)

  const { default: pg } = await import("pg")
  const client = new pg.Client({ ...database.config, connectionTimeoutMillis: leaseMs, query_timeout: leaseMs })
  try {
    await client.on("error", () => {}).connect()
    // Each statement is its own transaction, so it passes through a pooler. It waits for no lock, so it closes no cycle.
    for (const table of TABLES.map((name) => `${database.quotedSchema}.${name}`)) {
      await client.query(
        `UPDATE ${table} SET due_at = floor(extract(epoch FROM clock_timestamp()) * 1000 + $1::float8)
          WHERE id = ANY(ARRAY(SELECT id FROM ${table} WHERE owner = $2 FOR UPDATE SKIP LOCKED))`,
        [leaseMs, owner],
      )
    }
  } finally {
    await client.end()
  }
}
