#!/usr/bin/env node
// The cost of one guarded transition in memory, from 100 transitions to 10,000. Each is triggered by an event.
// Build first: npm run build && node bench/features/machine.mjs
import { createEngine, defineMachine, inProcessMachines } from "weft-sdk/engine"
import { nodeMachines } from "weft-sdk/node"

const config = {
  getModel() {},
  listModels: () => [],
  listProviders: () => [],
  buildRunDeps: () => ({}),
  triggers: {},
  toolRegistry: new Map(),
}
const buildState = (target) => ({ on: { tick: [{ guard: "hasMore", target }, "done"] } })
const graph = defineMachine({
  guards: { hasMore: "event.n < context.last" },
  events: { tick: null },
  context: { n: "number", last: "number" },
  machine: { initial: "a", states: { a: buildState("b"), b: buildState("a"), done: { type: "final" } } },
})

async function measureTransitionMs(engine, last) {
  const messages = { tick: Array.from({ length: last }, (_, i) => ({ n: i + 1 })) }
  const start = performance.now()
  const { output } = await engine.run({ graph, triggerInput: { last }, messages })
  if (output.context.n !== last) throw new Error("Wrong result.")
  return (performance.now() - start) / last
}

const rows = {}
for (const [name, machines] of Object.entries({ nodeMachines, inProcessMachines })) {
  const engine = createEngine(config, { machines })
  await measureTransitionMs(engine, 2000)
  rows[name] = {}
  for (const [count, rounds] of [
    [100, 15],
    [1000, 5],
    [10_000, 3],
  ]) {
    const times = []
    while (times.length < rounds) times.push(await measureTransitionMs(engine, count))
    rows[name][`${count} (ms each)`] = +times.toSorted((a, b) => a - b)[rounds >> 1].toFixed(3)
  }
}
console.table(rows)
