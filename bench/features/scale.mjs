// Whether cost stays flat at the largest sizes, in µs a unit, and some standalone measurements.
import { execFileSync } from "node:child_process"
import { compileGraph, createEngine } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { createWeft } from "weft-sdk/node"
import { buildGraph } from "../engines/weft.mjs"
import { median } from "../lib/engines.mjs"
import { expectEqual, measureMedianMs, createTempDatabase, measureMs } from "../lib/feature.mjs"
import { chain, inc } from "../lib/graphs.mjs"
import base, { shapes } from "../lib/shapes.mjs"

let firstTokenAt
const streaming = scriptedModel(() => ((firstTokenAt = performance.now()), "Hello there"))
const config = { ...base, getModel: () => streaming }
const weft = await createWeft({ config, database: createTempDatabase() })
const engine = createEngine(config)
const backends = {
  memory: async (request) => (await engine.run(request)).output,
  SQLite: async (request) => (await weft.start(request)).result(),
}

function createWorkload(run, name, size) {
  const { graph, input, isCorrect } = shapes[name]
  const request = { graph: compileGraph(graph(size)), triggerInput: input(size) }
  return async () => expectEqual(isCorrect(await run(request), size), true)
}

// First, while the process's peak is still this run's own.
await createWorkload(backends.SQLite, "items", 100_000)()
const single = { "peak memory for 100,000 items on SQLite, MB": Math.round(process.resourceUsage().maxRSS / 1024) }

const rows = []
for (const [shape, sizes] of Object.entries({
  chain: [100, 10_000],
  "fan-out": [100, 10_000],
  items: [1000, 100_000],
})) {
  for (const size of sizes) {
    const row = { shape, size }
    for (const [name, run] of Object.entries(backends))
      row[name] = +(((await measureMedianMs(createWorkload(run, shape, size))) * 1000) / size).toPrecision(3)
    rows.push(row)
  }
}
console.table(rows)

const long = await weft.start({
  graph: buildGraph([
    ...chain(10_000, inc),
    { id: "ask", kind: "approval", config: { title: "Go?" }, after: ["n9999"] },
  ]),
  triggerInput: 0,
  concurrency: { key: "release-immediately", limit: 1 },
})
for await (const event of long.events()) if (event.status === "waiting") break
const [wait] = await weft.listWaits({ runId: long.id })
single["resuming 10,000 finished steps, ms"] = Math.round(
  await measureMs(
    async () => (await weft.decide(wait.id, { approved: true }), expectEqual(await long.result(), 10_000)),
  ),
)

const delays = []
const chat = compileGraph(
  buildGraph(chain(1, () => ({ kind: "agent", config: { modelId: "streaming", stream: true } }))),
)
while (delays.length < 200) {
  let receivedAt
  for await (const { type } of (await weft.start({ graph: chat })).events())
    if (type === "text") receivedAt ??= performance.now()
  delays.push(receivedAt - firstTokenAt)
}
single["model's first token to a local listener, median ms"] = +median(delays).toFixed(2)
await weft.close()

const bin = new URL("../../dist/node/cli/bin.js", import.meta.url)
single["weft --help, ms"] = Math.round(await measureMs(() => execFileSync(process.execPath, [bin.pathname, "--help"])))
console.table(single)
