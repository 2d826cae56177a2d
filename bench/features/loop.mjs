#!/usr/bin/env node
// The cost of a loop's pass against that of a chain's node, and the time that waking a loop takes after many passes.
// Build first: npm run build && node bench/features/loop.mjs
import { setTimeout as sleep } from "node:timers/promises"
import { compileGraph, createEngine } from "weft-sdk/engine"
import { createWeft } from "weft-sdk/node"
import { median } from "../lib/engines.mjs"
import { createTempDatabase, expectEqual, measureMs } from "../lib/feature.mjs"

const increment = { id: "increment", kind: "function", description: "", recovery: "idempotent-write" }
const config = {
  limits: { nodeBudget: 20_000 },
  toolRegistry: new Map([
    [
      "increment",
      {
        ...increment,
        build:
          () =>
          ({ n }) => ({ n: n + 1 }),
      },
    ],
  ]),
}

const createCall = (id, from) => ({
  id,
  kind: "tool",
  config: { toolId: "increment", args: { n: { kind: "ref", nodeId: from, path: "n" } } },
})
function link(triggerKind, triggerId, steps) {
  const nodes = [{ id: triggerId, kind: "trigger", config: { triggerKind } }, ...steps, { id: "out", kind: "output" }]
  const edges = nodes.slice(1).map(({ id }, index) => ({ id, source: nodes[index].id, target: id }))
  return { version: 1, nodes, edges }
}
const buildChain = (count) =>
  link(
    "manual",
    "n0",
    Array.from({ length: count }, (_, index) => createCall(`n${index + 1}`, `n${index}`)),
  )
const buildLoop = (until, steps) =>
  link("manual", "in", [
    {
      id: "loop",
      kind: "loop",
      config: { until, maxIterations: 20_000, subgraph: link("iteration_item", "pass", steps) },
    },
  ])

async function openRunner(storage) {
  if (storage === "memory") {
    const engine = createEngine(config)
    return { run: async (graph) => (await engine.run({ graph, triggerInput: { n: 0 } })).output, async close() {} }
  }
  const weft = await createWeft({ config, database: createTempDatabase(), synchronous: storage })
  return {
    run: async (graph) => (await weft.start({ graph, triggerInput: { n: 0 } })).result(),
    close: () => weft.close(),
  }
}

const costs = {}
for (const storage of ["full", "normal", "memory"]) {
  const runner = await openRunner(storage)
  for (const count of [100, 1000, 10_000]) {
    const graphs = [buildChain(count), buildLoop(`n = ${count}`, [createCall("call", "pass")])].map(compileGraph)
    const samples = [[], []]
    // The two alternate, and the median leaves out the warm-up.
    for (let round = 0; round < (storage === "full" && count > 1000 ? 3 : Math.max(5, 5000 / count)); round++)
      for (const [index, graph] of graphs.entries())
        samples[index].push(await measureMs(async () => expectEqual((await runner.run(graph)).n, count)))
    const [node, pass] = samples.map((times) => (median(times) * 1000) / count)
    costs[`${storage}, ${count}`] = {
      "node (µs)": +node.toFixed(1),
      "pass (µs)": +pass.toFixed(1),
      ratio: +(pass / node).toFixed(2),
    }
  }
  await runner.close()
}
console.table(costs)

/** From a message to the result, in a new worker, for a loop that has read `passCount` messages. */
async function measureWakeMs(passCount) {
  const options = { config, database: createTempDatabase(), synchronous: "normal" }
  const first = await createWeft(options)
  const steps = [{ id: "read", kind: "wait", config: { channel: "next" } }, createCall("call", "read")]
  const run = await first.start({ graph: buildLoop("n = 0", steps) })
  for (let n = 0; n < passCount; n++) await run.sendChannel("next", { n })
  const dueRunQuery = { text: "SELECT 1 FROM wf_run WHERE due_at IS NOT NULL", params: [] }
  while ((await first.db.driver.batch([dueRunQuery]))[0].length > 0) await sleep(50)
  await first.close()
  const weft = await createWeft(options)
  const ms = await measureMs(async () => {
    await weft.getRun(run.id).sendChannel("next", { n: -1 })
    expectEqual((await weft.getRun(run.id).result()).n, 0)
  })
  await weft.close()
  return +ms.toFixed(1)
}
await measureWakeMs(15)
// Each count is one short of a checkpoint, which is the longest replay.
const wakes = {}
for (const passCount of [15, 1007, 10_007]) wakes[`${passCount} passes (ms)`] = await measureWakeMs(passCount)
console.table({ wake: wakes })
