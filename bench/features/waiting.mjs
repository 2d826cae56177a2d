// What 100,000 runs that wait for an approval cost, and how soon one resumes once it is decided.
import { execFileSync } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import { compileGraph } from "weft-sdk/engine"
import { createWeft } from "weft-sdk/node"
import { buildGraph } from "../engines/weft.mjs"
import { median } from "../lib/engines.mjs"
import { expectEqual, createTempDatabase, measureMs } from "../lib/feature.mjs"
import { createConfig } from "../lib/graphs.mjs"

const RUNS = 100_000
let calledAt
const config = createConfig({ next: () => void (calledAt = performance.now()) })
const graph = compileGraph(
  buildGraph([
    { id: "ask", kind: "approval", config: { title: "Go?" }, after: ["t"] },
    { id: "next", kind: "tool", config: { toolId: "next" }, after: ["ask"] },
  ]),
)
async function measureMemory(flavor = "regular") {
  await sleep(1000)
  void gc({ type: "major", flavor })
  await sleep(500)
  return process.memoryUsage()
}
const countOpenWaits = async (weft) =>
  (await weft.db.driver.batch([{ text: "SELECT count(*) AS n FROM wf_wait WHERE status = 'open'", params: [] }]))[0][0]
    .n
const startMany = (weft, length) => Promise.all(Array.from({ length }, () => weft.start({ graph })))

// With a database argument, this script is a worker that serves it and prints its memory and CPU usage.
if (process.argv[2]) {
  await createWeft({ config, database: process.argv[2] })
  const { rss } = await measureMemory()
  // V8 collects garbage in the background for some seconds after a start.
  await sleep(10_000)
  const cpu = process.cpuUsage()
  await sleep(10_000)
  const { user, system } = process.cpuUsage(cpu)
  console.log(JSON.stringify({ rss, cpuPercent: (user + system) / 100_000 }))
  process.exit()
}
const measureWorker = (database) =>
  JSON.parse(execFileSync(process.execPath, ["--expose-gc", import.meta.filename, database]))

const database = createTempDatabase()
let weft = await createWeft({ config, database })
// Runs that end come first, so that the baseline includes the heap that V8 reserves for any busy process.
const brief = compileGraph(buildGraph([{ id: "next", kind: "tool", config: { toolId: "next" }, after: ["t"] }]))
for (let i = 0; i < 200; i++)
  await Promise.all(Array.from({ length: 100 }, async () => (await weft.start({ graph: brief })).result()))
const before = await measureMemory()
for (let started = 0; started < RUNS / 2; started += 100) await startMany(weft, 100)
const halfway = await measureMemory()
for (let started = RUNS / 2; started < RUNS; started += 100) await startMany(weft, 100)
const after = await measureMemory()
// V8 keeps the pages that it has freed in a pool, until memory is short.
const afterRelease = await measureMemory("last-resort")
expectEqual(await countOpenWaits(weft), RUNS)
await weft.close()

const [full, empty] = [measureWorker(database), measureWorker(createTempDatabase())]
const openMs = await measureMs(async () => (weft = await createWeft({ config, database })))

const delays = []
for (const { id, runId } of await weft.listWaits({ limit: 200 })) {
  const decidedAt = performance.now()
  await weft.decide(id, { approved: true })
  await weft.getRun(runId).result()
  delays.push(calledAt - decidedAt)
}
await weft.close()
console.table({
  "heap added, MB": ((after.heapUsed - before.heapUsed) / 1e6).toFixed(1),
  "resident memory added to a worker that serves them, MB": ((full.rss - empty.rss) / 1e6).toFixed(1),
  "resident memory added to the process that started them, MB": ((after.rss - before.rss) / 1e6).toFixed(1),
  "of which for the second half of the runs, MB": ((after.rss - halfway.rss) / 1e6).toFixed(1),
  "resident memory that V8 then releases on demand, MB": ((after.rss - afterRelease.rss) / 1e6).toFixed(1),
  "idle CPU of a worker that serves them, % of a core": full.cpuPercent.toFixed(2),
  "idle CPU of a worker with no runs, % of a core": empty.cpuPercent.toFixed(2),
  "opening the database, ms": openMs.toFixed(0),
  "decision to next step, median ms": median(delays).toFixed(1),
})
