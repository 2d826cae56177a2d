// The shapes of work that features/ times, as graphs and in code. This module is also the config for the CLI.
import { agent, defineMachine, step, tool, workflow } from "weft-sdk/engine"
import { z } from "zod"
import { buildGraph } from "../engines/weft.mjs"
import { chain, createConfig, inc, range, ref } from "./graphs.mjs"
import { add, addSchema, createMockModel } from "./model.mjs"

const big = { kind: "report", rows: range(20_000).map((id) => ({ id, text: "x".repeat(30) })) }
const config = createConfig(
  { inc: async ({ n }) => n + 1, add, big: () => big },
  { getModel: (turns) => createMockModel(Number(turns)) },
)
config.toolRegistry.get("add").inputSchema = addSchema
export default config

export const callee = buildGraph(chain(1, inc))
const items = (nodes) =>
  chain(1, (from) => ({
    kind: "iteration",
    config: { source: ref(from), concurrency: 16, subgraph: buildGraph(nodes, "iteration_item") },
  }))
const buildState = (target) => ({ always: [{ guard: "hasMore", target }, "done"] })

const any = z.any()
const createStep = (id, execute = ({ input }) => input + 1) => step({ id, input: any, output: any, execute })
const flow = (id) => workflow({ id, input: any, output: any })
const repeat = (id, n, add) => range(n).reduce(add, flow(id))

/** Each has a usual size and one ten times that. `code` is set if the code API can express the shape. */
export const shapes = {
  chain: {
    sizes: [100, 1000],
    graph: (n) => buildGraph(chain(n, inc)),
    code: (id, n) => repeat(id, n, (built, i) => built.then(createStep(`s${i}`))),
    input: () => 0,
    isCorrect: (out, n) => out === n,
  },
  "fan-out": {
    sizes: [100, 1000],
    graph: (n) =>
      buildGraph([
        ...range(n).map((i) => ({ id: `n${i}`, ...inc("t"), after: ["t"] })),
        { id: "all", kind: "aggregate", after: range(n).map((i) => `n${i}`) },
      ]),
    code: (id, n) => flow(id).parallel(range(n).map((i) => createStep(`s${i}`))),
    input: () => 0,
    isCorrect: (out, n) => Object.values(out).filter((value) => value === 1).length === n,
  },
  items: {
    sizes: [1000, 10_000],
    graph: () => buildGraph(items(chain(1, inc))),
    code: (id) => flow(id).foreach(createStep("s"), { concurrency: 16 }),
    input: range,
    isCorrect: (out, n) => out.at(-1) === n,
  },
  "nested items": {
    sizes: [1024, 10_000],
    graph: () => buildGraph(items(items(chain(1, inc)))),
    input: (n) => range(n ** 0.5).map(() => range(n ** 0.5)),
    isCorrect: (out, n) => out.flat().length === n,
  },
  transforms: {
    sizes: [100, 1000],
    graph: (n) => buildGraph(chain(n, () => ({ kind: "transform", config: { expression: "$ + 1" } }))),
    input: () => 0,
    isCorrect: (out, n) => out === n,
  },
  "branches on 1 MB": {
    sizes: [100, 1000],
    graph: (n) => buildGraph(chain(n, () => ({ kind: "branch", config: { operator: "is_not_empty" } }))),
    code: (id, n) =>
      repeat(id, n, (built, i) => built.branch([[({ rows }) => rows.length === 0, createStep(`s${i}`)]])),
    input: () => big,
    isCorrect: (out) => out.rows.length === big.rows.length,
  },
  "child runs": {
    sizes: [100, 1000],
    graph: () => buildGraph(items(chain(1, () => ({ kind: "workflow", config: { workflowId: "callee" } })))),
    code: (id) => flow(id).foreach(flow(`${id}-child`).then(createStep("s")).commit(), { concurrency: 16 }),
    input: range,
    isCorrect: (out, n) => out.at(-1) === n,
  },
  "machine transitions": {
    sizes: [90, 900],
    graph: (n) =>
      defineMachine({
        guards: { hasMore: "context.go" },
        context: { go: "boolean" },
        machine: {
          initial: "s0",
          states: {
            ...Object.fromEntries(range(n).map((i) => [`s${i}`, buildState(i + 1 < n ? `s${i + 1}` : "last")])),
            last: { type: "final" },
            done: { type: "final" },
          },
        },
      }),
    input: () => ({ go: true }),
    isCorrect: (out) => out.value === "last",
  },
  "spilled results of 1 MB": {
    sizes: [3, 30],
    graph: (n) => buildGraph(chain(n, () => ({ kind: "tool", config: { toolId: "big" } }))),
    code: (id, n) => repeat(id, n, (built, i) => built.then(createStep(`s${i}`, () => big))),
    input: () => 0,
    isCorrect: (out) => out.rows.length === big.rows.length,
  },
  "agent turns": {
    sizes: [20, 200],
    graph: (n) =>
      buildGraph(
        chain(1, () => ({ kind: "agent", config: { modelId: String(n), toolIds: ["add"], maxSteps: n + 1 } })),
      ),
    code(id, n) {
      const counter = { id: `${id}-add`, input: addSchema, output: any, recovery: "idempotent-write", execute: add }
      // Without doStream, so that it does the same as the graph's agent.
      const model = createMockModel(n)
      delete model.doStream
      const settings = { input: any, instructions: "Count.", model, maxTurns: n + 1 }
      return flow(id).then(agent({ id: `${id}-agent`, ...settings, tools: { add: tool(counter) } }))
    },
    input: () => "count",
    isCorrect: (out, n) => out.text === String(n),
  },
}
