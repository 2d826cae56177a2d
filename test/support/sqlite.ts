import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { createWeft } from "weft-sdk/node"
import { installFastPoller } from "./fast-poller.ts"
import { createTestConfig } from "./host.ts"
import { ENCRYPTION_KEY } from "./loopback-api.ts"

/** Creates a directory that is deleted when the test ends. */
export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "weft-"))
  onTestFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }))
  return directory
}

/** The bytes of a new database. Copying them takes a fraction of the time of the migrations. */
let emptyDatabase

async function createDatabaseFile() {
  const database = join(createTempDirectory(), "weft.db")
  if (emptyDatabase) writeFileSync(database, emptyDatabase)
  else {
    await (await createWeft({ database, synchronous: "normal" })).close()
    emptyDatabase = readFileSync(database)
  }
  return database
}

/** Opens a Weft on `database`, by default a new SQLite file, and closes it when the test ends. */
export async function openWeft(spec?, { database, ...options } = {}) {
  database ??= await createDatabaseFile()
  const weft = await createWeft({
    config: createTestConfig(spec),
    database,
    synchronous: "normal",
    encryptionKey: ENCRYPTION_KEY,
    ...options,
  })
  onTestFinished(() => weft.close({ graceMs: 0 }))
  return Object.assign(weft, { database, location: { database } })
}

/**
 * A backend of the conformance suite. `open` is `openWeft` for a kind of database. `weft` outlives `restart`, which
 * simulates a worker crash: in-flight work is aborted, and none of its later writes is stored.
 */
export const createBackend = (name, open, workspace?) => ({
  name,
  async open(spec) {
    const options = { worker: { pollMs: 10, leaseMs: 300 } }
    let worker = await open(spec, options)
    const { location } = worker
    const client = await open(spec, { ...location, worker: false })
    await installFastPoller(client)
    async function restart() {
      const { driver } = worker.db
      // Reads return no rows and writes are rejected, as for a fenced worker. It must not conclude that its run was deleted.
      driver.batch = (statements) =>
        /wf_guard|^SELECT id FROM wf_run WHERE id IN/.test(statements[0]?.text)
          ? Promise.reject(new Error("wf_guard_refused"))
          : Promise.resolve(statements.map(() => []))
      await worker.close({ graceMs: 0 })
      worker = await open(spec, { ...options, ...location })
    }
    return { weft: workspace ? client.workspace(workspace) : client, restart }
  },
})

export const sqliteBackend = createBackend("SQLite", openWeft)
