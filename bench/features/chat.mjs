// node bench/features/chat.mjs [--runs 5] [--chats 300] [--deltas 100] [-e 'weft.*,mastra'] [-w 'stream,handler']
import { execFile } from "node:child_process"
import { join } from "node:path"
import { parseArgs, promisify } from "node:util"
import { startPostgres } from "../../scripts/postgres.mjs"
import { chatEngines } from "../chat/engines.mjs"
import { filterKeys, median, quietEnv } from "../lib/engines.mjs"
import { createTempDatabase } from "../lib/feature.mjs"
import { formatRange, formatTable } from "../lib/format.mjs"
import { createDatabase } from "../lib/postgres.mjs"

const MAX_SHARE_OF_MASTRA = 0.5
const MAX_DELAY_MS = 10

const { values: args } = parseArgs({
  options: {
    runs: { type: "string", default: "5" },
    chats: { type: "string", default: "300" },
    deltas: { type: "string", default: "100" },
    engines: { type: "string", short: "e" },
    workloads: { type: "string", short: "w" },
  },
})
const names = filterKeys(chatEngines, args.engines)
const server = names.includes("weft-postgres") && (await startPostgres())
const sizes = { chatCount: Number(args.chats), deltaCount: Number(args.deltas) }

async function measure(engine, workload, runIndex) {
  const database =
    engine === "weft-postgres" ? await createDatabase(server, `${workload}_${runIndex}`) : createTempDatabase()
  const options = JSON.stringify({ engine, isHttp: workload === "handler", database, ...sizes })
  const script = join(import.meta.dirname, "../chat/load.mjs")
  return JSON.parse((await promisify(execFile)(process.execPath, [script, options], { env: quietEnv })).stdout)
}

const rows = []
try {
  for (const workload of filterKeys({ stream: true, handler: true }, args.workloads)) {
    const samples = new Map(names.map((name) => [name, []]))
    // The AI SDK and the floor are in no ratio, so they run once.
    for (let runIndex = 0; runIndex < Number(args.runs); runIndex++)
      for (const name of names.filter((name) => runIndex === 0 || /^(weft|mastra)/.test(name)))
        samples.get(name).push(await measure(name, workload, runIndex))
    const listValues = (name, field) => samples.get(name).map((sample) => sample[field])
    const formatCell = (name, field) => {
      const values = listValues(name, field)
      if (!name.startsWith("weft") || !samples.has("mastra")) return formatRange(values)
      const limit = field === "delayMs" ? MAX_DELAY_MS : MAX_SHARE_OF_MASTRA * median(listValues("mastra", field))
      return formatRange(values) + (median(values) > limit ? ", missed" : "")
    }
    for (const name of names)
      rows.push([workload, name, ...["cpuUs", "delayMs", "rssMb"].map((field) => formatCell(name, field))])
  }
} finally {
  if (server) await server.stop()
}
console.log(formatTable(["Workload", "Engine", "CPU per delta, µs", "Event loop delay at p99, ms", "RSS, MB"], rows, 2))
console.log(`\nTargets: at most half of Mastra's CPU and memory, and a delay under ${MAX_DELAY_MS} ms.`)
