// A decision in one process to the next step in another, on PostgreSQL. Then an idle worker's CPU by workspace count.
import { fork } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { createWeft } from "weft-sdk/node"
import { startPostgres } from "../../scripts/postgres.mjs"
import { median } from "../lib/engines.mjs"
import { createTempDatabase } from "../lib/feature.mjs"

const DECISION_COUNT = 200
const IDLE_MS = 10_000
// All processes read the same monotonic clock.
const readClockMs = () => Number(process.hrtime.bigint()) / 1e6

const stamp = { id: "stamp", kind: "function", description: "", recovery: "idempotent-write", build: () => readClockMs }
const config = { toolRegistry: new Map([["stamp", stamp]]) }
const graph = {
  version: 1,
  nodes: [
    { id: "t", kind: "trigger", config: { triggerKind: "manual" } },
    { id: "review", kind: "approval", config: { title: "Review", timeoutMs: 7 * 86_400_000 } },
    { id: "stamp", kind: "tool", config: { toolId: "stamp" } },
    { id: "o", kind: "output" },
  ],
  edges: ["t review", "review stamp", "stamp o"].map((id) => ({
    id,
    source: id.split(" ")[0],
    target: id.split(" ")[1],
  })),
}

async function startWorker(database) {
  const worker = fork(import.meta.filename, [database])
  await once(worker, "message")
  return worker
}

async function waitForApproval(client, { id: runId }) {
  for (; ; await sleep(5)) {
    const [wait] = await client.listWaits({ runId })
    if (wait) return wait
  }
}

async function measureDecisions(database) {
  const worker = await startWorker(database)
  await using weft = await createWeft({ config, database, worker: false })
  const samples = []
  for (let i = 0; i < DECISION_COUNT; i++) {
    const run = await weft.start({ graph })
    const { id } = await waitForApproval(weft, run)
    // By now the worker has released the run, so the time includes a claim and a replay.
    await sleep(20)
    const decidedAt = readClockMs()
    await weft.decide(id, { approved: true })
    await sleep(30)
    samples.push((await run.result()) - decidedAt)
  }
  worker.kill()
  const p95 = samples.toSorted((a, b) => a - b)[Math.floor(DECISION_COUNT * 0.95)]
  console.log(`decision to next step: median ${median(samples).toFixed(1)} ms, p95 ${p95.toFixed(1)} ms`)
}

/** The nanoseconds for which a process and its children have been on a CPU. Linux only. */
function readCpuNs(pid) {
  const read = (name) => readFileSync(`/proc/${pid}/task/${pid}/${name}`, "utf8").split(" ").filter(Boolean)
  return read("children").reduce((sum, child) => sum + readCpuNs(child), Number(read("schedstat")[0]))
}

/** Each workspace has a run that waits for an approval with a deadline. */
async function measureIdleCpu(name, database, workspaceCount, serverPid) {
  {
    await using weft = await createWeft({ config, database })
    for (let first = 0; first < workspaceCount; first += 200) {
      const clients = Array.from({ length: Math.min(200, workspaceCount - first) }, (_, i) =>
        weft.workspace(`tenant-${first + i}`),
      )
      const runs = await Promise.all(clients.map((client) => client.start({ graph })))
      await Promise.all(clients.map((client, i) => waitForApproval(client, runs[i])))
    }
  }
  const worker = await startWorker(database)
  await sleep(IDLE_MS)
  const pids = serverPid ? [worker.pid, serverPid] : [worker.pid]
  const before = pids.map(readCpuNs)
  await sleep(IDLE_MS)
  const [own, server] = pids.map((pid, i) => `${((readCpuNs(pid) - before[i]) / IDLE_MS / 1e4).toFixed(2)}%`)
  console.log(
    `${name}, ${workspaceCount} idle workspace(s): worker ${own} of a core${server ? `, server ${server}` : ""}`,
  )
  worker.kill()
}

if (process.send) {
  await createWeft({ config, database: process.argv[2] })
  process.on("disconnect", () => process.exit())
  process.send("ready")
} else {
  const server = await startPostgres()
  await measureDecisions(server.url)
  await server.stop()
  for (const workspaceCount of [1, 10_000]) {
    // A vacuum of the rows that were just written is not idle cost.
    const server = await startPostgres({ autovacuum: "off" })
    await measureIdleCpu("PostgreSQL", server.url, workspaceCount, server.getPid())
    await server.stop()
    await measureIdleCpu("SQLite", createTempDatabase(), workspaceCount)
  }
}
