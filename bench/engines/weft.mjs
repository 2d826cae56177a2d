// Weft through its public Promise API, as JSON graphs, with the trace recorded. Each node calls a tool whose
// arguments are checked by the same schema that the peers' steps have.
import { compileGraph, createEngine, defineWfConfig } from "weft-sdk/engine"
import { z } from "zod"
import { add, addSchema, createMockModel } from "../lib/model.mjs"

const V = z.object({ n: z.number(), pad: z.string().optional() })
const ref = (nodeId, path = "") => ({ kind: "ref", nodeId, path })
const buildToolNode = (id, toolId, from) => ({
  id,
  kind: "tool",
  config: { toolId, args: { n: ref(from, "n"), pad: ref(from, "pad") } },
})

/** `nodes` each name the nodes that they follow in `after`. The last one returns the result. */
export function buildGraph(nodes, triggerKind = "manual") {
  const all = [
    { id: "t", kind: "trigger", config: { triggerKind } },
    ...nodes,
    { id: "o", kind: "output", after: [nodes.at(-1).id] },
  ]
  const edges = all.flatMap(({ id, after = [] }) =>
    after.map((source) => ({ id: `${source}>${id}`, source, target: id })),
  )
  return { version: 1, nodes: all.map(({ after: _, ...node }) => node), edges }
}

export async function open({ file, url, durable, synchronous, recovery = "idempotent-write" }) {
  const toolRegistry = new Map()
  const registerTool = (body, inputSchema, id = `tool${toolRegistry.size}`) => {
    toolRegistry.set(id, { id, kind: "function", description: id, recovery, inputSchema, build: () => body })
    return id
  }
  const ids = new Map()
  const getToolId = (body) => ids.get(body) ?? ids.set(body, registerTool(body, V)).get(body)
  const config = defineWfConfig({
    getModel: (turns) => createMockModel(Number(turns)),
    listModels: () => [],
    listProviders: () => [],
    buildRunDeps: () => ({}),
    triggers: {},
    toolRegistry,
    limits: { nodeBudget: 20_000 },
  })
  let weft
  async function createRunner(nodes) {
    const storage = url ? { database: url } : { database: file, synchronous }
    weft = durable && (await (await import("weft-sdk/node")).createWeft({ config, ...storage }))
    const engine = createEngine(config)
    const graph = compileGraph(buildGraph(nodes))
    if (weft) return async (triggerInput) => (await weft.start({ graph, triggerInput })).result()
    return async (triggerInput) => (await engine.run({ graph, triggerInput })).output
  }

  const buildChain = (prefix, bodies) =>
    bodies.map((body, i) => {
      const from = i === 0 ? "t" : `${prefix}_${i - 1}`
      return { ...buildToolNode(`${prefix}_${i}`, getToolId(body), from), after: [from] }
    })
  function branches(rows) {
    const lines = rows.map((bodies, i) => buildChain(`s${i}`, bodies))
    const sum = registerTool(async ({ all }) => all.reduce((total, { n }) => total + n, 0))
    return createRunner([
      ...lines.flat(),
      { id: "all", kind: "aggregate", after: lines.map((nodes) => nodes.at(-1).id) },
      { id: "sum", kind: "tool", config: { toolId: sum, args: { all: ref("all") } }, after: ["all"] },
    ])
  }
  return {
    chain: (n, body) => createRunner(buildChain("s", Array(n).fill(body))),
    fanout: (n, body) => branches(Array(n).fill([body])),
    branches,
    foreach(_n, body, concurrency) {
      const subgraph = buildGraph(buildChain("s", [body]), "iteration_item")
      return createRunner([
        { id: "each", kind: "iteration", config: { source: ref("t"), concurrency, subgraph }, after: ["t"] },
      ])
    },
    async agent(turns) {
      const config = { modelId: String(turns), toolIds: [registerTool(add, addSchema, "add")], maxSteps: turns + 1 }
      const run = await createRunner([{ id: "agent", kind: "agent", config, after: ["t"] }])
      return async () => (await run("count")).text
    },
    close: () => weft && weft.close(),
  }
}
