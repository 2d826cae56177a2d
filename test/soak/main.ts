// `npm run soak [-- [--postgres] <runs>]`: worker processes share one database, and one is killed or paused every second.
import { fork } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { createWeft } from "weft-sdk/node"
import { openPostgres, openSqlite } from "./databases.ts"
import { config, workflow } from "./host.ts"

const { values: flags, positionals } = parseArgs({ options: { postgres: { type: "boolean" } }, allowPositionals: true })
const runCount = Number(positionals[0] ?? 5000)
const TIME_LIMIT_MS = 15 * 60_000
const cwd = mkdtempSync(join(tmpdir(), "weft-soak-"))
const startedAt = Date.now()

const storage = await (flags.postgres ? openPostgres() : openSqlite(cwd))
// Its own worker only migrates the database: no run is in its queue.
const weft = await createWeft({ config, database: storage.database, queue: "unused" })
/** Repeats a call whose connection was dropped. */
const retry = (call, count = 5) =>
  call().catch((error) => (count > 0 ? sleep(50).then(() => retry(call, count - 1)) : Promise.reject(error)))
const runQuery = async (text) => (await retry(() => weft.db.driver.batch([{ text, params: [] }])))[0]

// Runs take slots in each way that there is: freely, under a workspace's limit, under a key, and in a thread.
const workspaces = [weft, weft.workspace("a"), weft.workspace("b"), weft.workspace("limited")]
await workspaces[3].setLimits({ maxConcurrentRuns: 30 })
const getAdmission = (n) =>
  [{ concurrency: { key: `key-${n % 3}`, limit: 5 } }, { threadId: `thread-${n % 1000}` }][n % 10]
const runs = await Promise.all(
  Array.from({ length: runCount }, (_, n) =>
    workspaces[n % 4].start({ graph: workflow, triggerInput: n, queue: "default", ...getAdmission(n) }),
  ),
)

const startWorker = () => fork(join(import.meta.dirname, "worker.ts"), [storage.database], { cwd })
const workers = Array.from({ length: storage.workerCount }, startWorker)
const faultCounts = { kills: 0, pauses: 0, reconciliations: 0 }
try {
  while (
    Date.now() - startedAt < TIME_LIMIT_MS &&
    (await runQuery("SELECT 1 FROM wf_run WHERE finished_at IS NULL LIMIT 1")).length > 0
  ) {
    await sleep(700 + Math.random() * 600)
    const index = Math.floor(Math.random() * workers.length)
    const worker = workers[index]
    if (Math.random() < 0.5) {
      worker.kill("SIGKILL")
      workers[index] = startWorker()
      faultCounts.kills++
    } else {
      worker.kill("SIGSTOP")
      setTimeout(() => worker.kill("SIGCONT"), Math.random() * 3000)
      faultCounts.pauses++
    }
    for (const workspace of workspaces) {
      const waits = await retry(() => workspace.listWaits())
      // One that fails is listed again in the next round.
      const results = await Promise.allSettled(waits.map(({ id }) => workspace.reconcile(id, { outcome: "succeeded" })))
      faultCounts.reconciliations += results.filter(({ status }) => status === "fulfilled").length
    }
    await storage.injectFault(faultCounts)
  }
} finally {
  for (const worker of workers) worker.kill("SIGKILL")
}

const states = await Promise.all(runs.map((run) => retry(() => run.status())))
const calls = readFileSync(join(cwd, "ledger.txt"), "utf8")
  .trim()
  .split("\n")
  .map((line) => line.split(" "))
const outcomes =
  await runQuery(`SELECT run_id || ':' || path AS key, finished_at AS at FROM wf_run_step WHERE attempts IS NOT NULL
  UNION ALL SELECT run_id || ':' || key, at FROM wf_run_entry`)
const finishedAt = new Map(outcomes.map(({ key, at }) => [key, at]))
const refunds = calls.filter(([kind]) => kind === "refund").map(([, key]) => key)
const lostRuns = states.flatMap((state, n) =>
  state.status === "completed" && state.output === n ? [] : { id: runs[n].id, ...state },
)
const repeatedCalls = calls.filter(([, key, at]) => !(Number(at) <= finishedAt.get(key)))
for (const run of lostRuns.slice(0, 10)) console.error("Lost:", run.id, run.status, run.error)
for (const [, key, at] of repeatedCalls.slice(0, 10)) console.error("Repeated:", key, at, finishedAt.get(key))
const violations = {
  lostRuns: lostRuns.length,
  finishedStepsRepeated: repeatedCalls.length,
  refundsStartedTwice: refunds.length - new Set(refunds).size,
  integrityErrors: await storage.countIntegrityErrors(runQuery),
}
console.log(
  JSON.stringify(
    {
      runs: runCount,
      calls: calls.length,
      ...faultCounts,
      seconds: Math.round((Date.now() - startedAt) / 1000),
      violations,
    },
    null,
    2,
  ),
)
await weft.close()
await storage.close()
if (Object.values(violations).some((count) => count > 0)) {
  console.error(`The ledger, and a SQLite database, are in ${cwd}`)
  process.exitCode = 1
} else rmSync(cwd, { recursive: true })
