import { spawn } from "node:child_process"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { findFreePort, findPgBouncer, getServerUser } from "../../scripts/postgres.mjs"

/** Starts PgBouncer in transaction mode in front of `server`, until the test ends. Returns its URL. */
export async function startPooler(server) {
  const port = await findFreePort()
  const file = join(server.directory, `pgbouncer-${port}.ini`)
  writeFileSync(
    file,
    `[databases]
postgres = host=127.0.0.1 port=${server.port} user=weft
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`,
  )
  const pooler = spawn(findPgBouncer(), [file], { ...getServerUser(), stdio: ["ignore", "ignore", "pipe"] })
  onTestFinished(() => void pooler.kill("SIGKILL"))
  const isListening = new Promise((resolve) =>
    pooler.stderr.on("data", (chunk) => chunk.includes("process up") && resolve()),
  )
  await Promise.race([
    isListening,
    once(pooler, "exit").then(() => Promise.reject(new Error("PgBouncer did not start."))),
  ])
  return `postgres://weft@127.0.0.1:${port}/postgres`
}
