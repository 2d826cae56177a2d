#!/usr/bin/env node
// A 50-step chain written in code against the same chain as JSON: run time on each backend, and type-check time.
// Build first: npm run build && node bench/features/code-api.mjs
import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { compileGraph, createEngine, step, workflow } from "weft-sdk/engine"
import { createWeft } from "weft-sdk/node"
import { z } from "zod"

const STEPS = 50
const ids = Array.from({ length: STEPS }, (_, i) => `s${i}`)
const value = z.object({ n: z.number() })
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

const flow = ids
  .map((id) => step({ id, input: value, output: value, execute: ({ input }) => ({ n: input.n + 1 }) }))
  .reduce((builder, next) => builder.then(next), workflow({ id: "chain", input: value, output: value }))
  .commit()

// The JSON graph validates the same values, and has the same recovery class.
const add = { id: "add", kind: "function", description: "", recovery: "idempotent-write" }
const config = {
  getModel() {},
  listModels: () => [],
  listProviders: () => [],
  buildRunDeps: () => ({}),
  triggers: { go: { description: "", inputSchema: value, outputContractSchema: value } },
  toolRegistry: new Map([
    [
      "add",
      {
        ...add,
        inputSchema: value,
        outputSchema: value,
        build:
          () =>
          ({ n }) => ({ n: n + 1 }),
      },
    ],
  ]),
}
const order = ["in", ...ids, "out"]
const graph = compileGraph({
  version: 1,
  nodes: [
    { id: "in", kind: "trigger", config: { triggerKind: "go" } },
    ...ids.map((id, i) => ({
      id,
      kind: "tool",
      config: { toolId: "add", args: { n: { kind: "ref", nodeId: order[i], path: "n" } } },
    })),
    { id: "out", kind: "output" },
  ],
  edges: order.slice(1).map((target, i) => ({ id: target, source: order[i], target })),
})

/** Median milliseconds for a run. The two alternate, so that a change in load affects both. */
async function compareRunTimes(rounds, json, code) {
  const times = [[], []]
  for (let round = -rounds / 2; round < rounds; round++) {
    for (const [i, run] of [json, code].entries()) {
      const start = performance.now()
      if ((await run()).n !== STEPS) throw new Error("Wrong result.")
      if (round >= 0) times[i].push(performance.now() - start)
    }
  }
  const [jsonMs, codeMs] = times.map(median)
  return { "JSON (ms)": +jsonMs.toFixed(3), "code (ms)": +codeMs.toFixed(3), ratio: +(codeMs / jsonMs).toFixed(2) }
}

const triggerInput = { n: 0 }
const engine = createEngine(config)
const rows = {
  memory: await compareRunTimes(
    2000,
    async () => (await engine.run({ graph, triggerInput })).output,
    () => flow.run(triggerInput),
  ),
}
const directory = mkdtempSync(join(tmpdir(), "weft-bench-"))
for (const synchronous of ["normal", "full"]) {
  const weft = await createWeft({
    config,
    database: join(directory, `${synchronous}.db`),
    synchronous,
    definitions: [flow],
  })
  await weft.workflows.create({ name: "json", body: graph.graph })
  rows[`SQLite, ${synchronous}`] = await compareRunTimes(
    100,
    async () => (await weft.start({ workflow: "json", triggerInput })).result(),
    () => flow.triggerAndWait(triggerInput),
  )
  await weft.close()
}
rmSync(directory, { recursive: true })
console.table(rows)

/** Median milliseconds for tsc to check a chain in which every step has types of its own. */
function measureTypeCheckMs(length) {
  // Inside the repository, where weft-sdk resolves.
  const project = mkdtempSync(join(import.meta.dirname, "chain-"))
  const shape = (i) => `z.object({ f${i}: z.number(), tags: z.array(z.string()) })`
  const link = (_, i) =>
    `.then(step({ id: "s${i}", input: ${shape(i)}, output: ${shape(i + 1)}, execute: ({ input }) => ({ f${i + 1}: input.f${i}, tags: input.tags }) }))`
  const source = `import { step, workflow } from "weft-sdk/engine"\nimport { z } from "zod"
    export const flow = workflow({ id: "chain", input: ${shape(0)}, output: ${shape(length)} })${Array.from({ length }, link).join("\n")}.commit()`
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: "nodenext",
    target: "es2024",
    types: [],
  }
  try {
    writeFileSync(join(project, "chain.mts"), source)
    writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }))
    const check = () => {
      const start = performance.now()
      execFileSync(join(import.meta.dirname, "../../node_modules/.bin/tsc"), ["-p", project], { stdio: "inherit" })
      return performance.now() - start
    }
    return median(Array.from({ length: 5 }, check))
  } finally {
    rmSync(project, { recursive: true })
  }
}
const [none, all] = [measureTypeCheckMs(0), measureTypeCheckMs(STEPS)]
console.log(`Type check: ${none.toFixed(0)} ms with no step, ${all.toFixed(0)} ms with ${STEPS}.`)
