// Finds PostgreSQL for the tests, the soak and the benchmarks, and starts private servers. Run as a script, it installs
// PostgreSQL and PgBouncer if they are missing.
import { execFileSync, execSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { chownSync, existsSync, globSync, mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"

const CONDA_PREFIX = join(tmpdir(), "weft-postgresql")
const isRoot = process.getuid?.() === 0

const findBinDirectory = () =>
  [
    process.env.POSTGRES_BIN,
    ...(process.env.PATH ?? "").split(delimiter),
    ...globSync(["/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin"])
      .toSorted()
      .toReversed(),
    join(CONDA_PREFIX, "bin"),
  ].find((directory) => directory && ["initdb", "postgres"].every((name) => existsSync(join(directory, name))))

export const findPgBouncer = () =>
  [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
    .map((directory) => join(directory, "pgbouncer"))
    .find((file) => existsSync(file))

export async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await server[Symbol.asyncDispose]()
  return port
}

/** PostgreSQL refuses to run as root. */
export function getServerUser() {
  const readId = (flag) => Number(execFileSync("id", [flag, "nobody"]))
  return isRoot ? { uid: readId("-u"), gid: readId("-g") } : {}
}

/**
 * Starts a cluster on a loopback port. `settings` are server parameters. The cluster in `directory` is created if
 * there is none. `stop` deletes it.
 */
export async function startPostgres(settings = {}, directory = mkdtempSync(join(tmpdir(), "weft-postgres-"))) {
  const binDirectory = findBinDirectory()
  if (!binDirectory) throw new Error("There is no PostgreSQL. Run `node scripts/postgres.mjs`, or set POSTGRES_BIN.")
  const user = getServerUser()
  if (isRoot) chownSync(directory, user.uid, user.gid)
  const options = { ...user, cwd: directory }
  const initArguments = ["-D", "data", "-U", "weft", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
  if (!existsSync(join(directory, "data"))) execFileSync(join(binDirectory, "initdb"), initArguments, options)

  const port = await findFreePort()
  const parameters = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", ...settings }
  const serverArguments = Object.entries(parameters).flatMap(([name, value]) => ["-c", `${name}=${value}`])
  let server
  let log = ""

  async function start() {
    log = ""
    server = spawn(join(binDirectory, "postgres"), ["-D", "data", ...serverArguments], {
      ...options,
      stdio: ["ignore", "ignore", "pipe"],
    })
    await new Promise((resolve, reject) => {
      server.stderr.on("data", (chunk) => {
        log = log.slice(-1_000_000) + chunk
        if (chunk.includes("ready to accept connections")) resolve()
      })
      server.once("exit", () => reject(new Error(`PostgreSQL did not start:\n${log}`)))
    })
  }
  /** SIGINT is a clean shutdown. After SIGQUIT, the next start recovers from the write-ahead log. */
  async function shutDown(signal) {
    if (server.kill(signal)) await once(server, "exit")
  }
  const killOnExit = () => server.kill("SIGQUIT")
  process.on("exit", killOnExit)
  await start()

  return {
    url: `postgres://weft@127.0.0.1:${port}/postgres`,
    port,
    directory,
    getPid: () => server.pid,
    readLog: () => log,
    start,
    shutDown,
    async stop() {
      process.off("exit", killOnExit)
      await shutDown("SIGQUIT")
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 })
    },
  }
}

/** Runs the first of `commands` whose package manager is present. */
function install(name, commands) {
  console.error(`Installing ${name}...`)
  const isPresent = (manager) => (manager !== "apt-get" || isRoot) && !spawnSync(manager, ["--version"]).error
  const command = commands.find((command) => isPresent(command.split(" ")[0]))
  if (!command) throw new Error(`${name} is missing. Install it, and put its programs on PATH.`)
  execSync(command, { stdio: ["ignore", 2, 2], env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } })
}

if (import.meta.main) {
  const listCommands = (name) => [`apt-get update -qq && apt-get install -y -qq ${name}`, `brew install ${name}`]
  const viaConda = `micromamba create -y -q -p "${CONDA_PREFIX}" -c conda-forge postgresql`
  if (!findBinDirectory()) install("PostgreSQL", [...listCommands("postgresql"), viaConda])
  if (!findPgBouncer()) install("PgBouncer", listCommands("pgbouncer"))
}
