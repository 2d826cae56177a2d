// `node bench/features/evals.mjs [rows]`, after `npm run build`: a stored eval on a scripted model, and the test kit.
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { runWorkflowUnderConditions, scriptedModel } from "weft-sdk/eval"
import { createWeft } from "weft-sdk/node"

const ROWS = Number(process.argv[2] ?? 1000)
const model = scriptedModel(({ prompt }) => `You asked: ${prompt.at(-1).content[0].text}`)
const config = {
  getModel: () => model,
  listModels: () => [],
  listProviders: () => [],
  buildRunDeps: () => ({}),
  toolRegistry: new Map(),
  triggers: {},
}

const directory = mkdtempSync(join(tmpdir(), "weft-evals-"))
const weft = await createWeft({ config, database: join(directory, "weft.db") })
const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
await weft.agents.create({ name: "Echo", body: { modelId: "scripted", prompt: "Answer.", userPrompt: "${question}" } })
const { setId } = await client.createEvalSet({ name: "Bench", targetKind: "agent", targetId: "echo" })
const rows = Array.from({ length: ROWS }, (_, i) => ({
  name: `Row ${i}`,
  input: { kind: "task", variables: { question: `number ${i}` } },
  checks: { op: "and", checks: [{ type: "output_match", path: "text", match: "regex", value: `number ${i}$` }] },
}))

const startedAt = performance.now()
await client.importEvalRows({ setId, rows })
const { evalRunId } = await client.runEvals({ setIds: [setId] })
while ((await client.getEvalRun(evalRunId, { results: false })).run.status === "running") await sleep(100)
const { run } = await client.compareEvalRuns({ evalRunId })
const seconds = (performance.now() - startedAt) / 1000
await weft.close()
rmSync(directory, { recursive: true })
if (run.passed !== ROWS) throw new Error(`Only ${run.passed} of ${ROWS} rows passed.`)
console.log(`${ROWS} rows imported, run, graded and reported on SQLite: ${seconds.toFixed(2)} s`)

const graph = {
  version: 1,
  nodes: [
    { id: "start", kind: "trigger", config: { triggerKind: "manual" } },
    { id: "week", kind: "wait", config: { delayMs: 7 * 86_400_000 } },
    { id: "end", kind: "output" },
  ],
  edges: [
    { id: "in", source: "start", target: "week" },
    { id: "out", source: "week", target: "end" },
  ],
}
const WAITS = 200
const waitStartedAt = performance.now()
for (let i = 0; i < WAITS; i++) await runWorkflowUnderConditions({ graph })
console.log(`A seven-day wait in a test: ${((performance.now() - waitStartedAt) / WAITS).toFixed(2)} ms`)
