// Workloads, shared by every engine. An adapter's open() returns any of:
//   chain(n, body)         => (v) => v      n nodes in a line
//   fanout(n, body)        => (v) => number n sibling nodes and a join that sums .n
//   foreach(n, body, conc) => (v[]) => v[]  one node mapped over a list, in order
//   branches(bodies[][])   => (v) => number parallel chains and a join that sums .n
//   agent(turns)           => () => string  `turns` tool calls, then a final answer
// Building is not timed. Every run's result is checked.
import { setTimeout as sleep } from "node:timers/promises"

const inc = async (v) => ({ n: v.n + 1 })
const assertEqual = (actual, expected) => {
  if (actual !== expected) throw new Error(`wrong result: ${JSON.stringify(actual)}, expected ${expected}`)
}
const usPer = (n) => (ms) => (ms * 1000) / n

const chain = (n) => async (e) => {
  const run = await e.chain(n, inc)
  return async () => assertEqual((await run({ n: 0 })).n, n)
}
const fanout = (n) => async (e) => {
  const run = await e.fanout(n, inc)
  return async () => assertEqual(await run({ n: 0 }), n)
}
const foreach = (n) => async (e) => {
  const run = await e.foreach(n, inc, 16)
  const items = Array.from({ length: n }, (_, i) => ({ n: i }))
  return async () => {
    const out = await run(items)
    assertEqual(out.length, n)
    for (let i = 0; i < n; i++) assertEqual(out[i].n, i + 1)
  }
}
// 4 branches of 4 nodes; node j of branch i sleeps 50 ms if i == j, else 5 ms.
// Critical path 65 ms; with a barrier after every level, 200 ms.
const stagger = (method) => async (e) => {
  const four = [0, 1, 2, 3]
  const run = await e[method](
    four.map((i) =>
      four.map((j) => async (v) => {
        await sleep(i === j ? 50 : 5)
        return { n: v.n + 1 }
      }),
    ),
  )
  return async () => assertEqual(await run({ n: 0 }), 16)
}

export const workloads = {
  chain10: { needs: "chain", build: chain(10), unit: "runs/s", value: (ms) => 1000 / ms },
  conc200: {
    needs: "chain",
    unit: "steps/s",
    value: (ms) => 2e6 / ms,
    build: async (e) => {
      const run = await e.chain(10, inc)
      return () =>
        Promise.all(Array.from({ length: 200 }, async (_, i) => assertEqual((await run({ n: i })).n, i + 10)))
    },
  },
  chain100: { needs: "chain", build: chain(100), unit: "us/node", value: usPer(100) },
  fan100: { needs: "fanout", build: fanout(100), unit: "us/node", value: usPer(100) },
  stagger: { needs: "branches", build: stagger("branches"), unit: "ms", value: (ms) => ms },
  staggerSub: { needs: "branchesAsSubgraphs", build: stagger("branchesAsSubgraphs"), unit: "ms", value: (ms) => ms },
  agent10: {
    needs: "agent",
    unit: "ms/run",
    value: (ms) => ms,
    build: async (e) => {
      const run = await e.agent(10)
      return async () => assertEqual(await run(), "10")
    },
  },
  each1000: { needs: "foreach", build: foreach(1000), unit: "us/item", value: usPer(1000) },
  chain1000: { needs: "chain", build: chain(1000), unit: "us/node", value: usPer(1000) },
  fan1000: { needs: "fanout", build: fanout(1000), unit: "us/node", value: usPer(1000) },
  each10000: { needs: "foreach", build: foreach(10000), unit: "us/item", value: usPer(10000) },
}
