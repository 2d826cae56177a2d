#!/usr/bin/env node
// The time that one event takes when its machine must be loaded again, by the length of the machine's history.
// Build first: npm run build && node bench/features/machine-wake.mjs
import { setTimeout as sleep } from "node:timers/promises"
import { defineMachine } from "weft-sdk/engine"
import { createWeft } from "weft-sdk/node"
import { expectEqual, createTempDatabase, measureMs } from "../lib/feature.mjs"
import { createConfig } from "../lib/graphs.mjs"

const config = createConfig({})
const buildMachineGraph = (guard) =>
  defineMachine({
    guards: { isPositive: "event.n > 0" },
    events: { tick: null, stop: null },
    context: { n: "number" },
    machine: { initial: "a", states: { a: { on: { tick: { guard, target: "a" }, stop: "z" } }, z: { type: "final" } } },
  })

/** A `warm` worker has not seen the run, but has started its sandbox. A `cold` one has just been opened. */
async function measureWakeMs(guard, events, worker) {
  const options = { config, database: createTempDatabase(), synchronous: "normal" }
  let weft = await createWeft(options)
  const run = await weft.start({ graph: buildMachineGraph(guard) })
  for (let n = 1; n <= events; n++) await run.sendChannel("tick", { n })
  // Wait until the run has read every event and its lease is released.
  const dueRunQuery = { text: "SELECT 1 FROM wf_run WHERE due_at IS NOT NULL", params: [] }
  while ((await weft.db.driver.batch([dueRunQuery]))[0].length > 0) await sleep(50)
  if (worker !== "same") weft = await weft.close().then(() => createWeft(options))
  if (worker === "warm") {
    const other = await weft.start({ graph: buildMachineGraph(guard) })
    await other.sendChannel("tick", { n: 1 })
    await other.sendChannel("stop", {})
    await other.result()
  }
  const ms = await measureMs(async () => {
    await weft.getRun(run.id).sendChannel("stop", {})
    expectEqual((await weft.getRun(run.id).result()).context.n, events)
  })
  await weft.close()
  return Math.round(ms)
}

await measureWakeMs("isPositive", 1000, "same")
const cases = {
  "no guard": [undefined, "same"],
  "a guard, same worker": ["isPositive", "same"],
  "a guard, another worker": ["isPositive", "warm"],
  "a guard, new worker": ["isPositive", "cold"],
}
const rows = {}
for (const [name, [guard, worker]] of Object.entries(cases)) {
  rows[name] = {}
  // Each count is one short of a checkpoint, which is the longest replay.
  for (const events of [7, 1007, 10_007]) rows[name][`${events} (ms)`] = await measureWakeMs(guard, events, worker)
}
console.table(rows)
