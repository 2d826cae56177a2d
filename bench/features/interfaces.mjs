// Each shape of work through each interface that reaches it, at a usual size and at ten times that, in µs a unit.
// `node bench/features/interfaces.mjs <pattern>` times only the shapes that match.
import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { fileURLToPath } from "node:url"
import * as Layer from "effect/Layer"
import * as Effect from "effect/Effect"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { compileGraph, createEngine, Engine, layerFromConfig, Runs } from "weft-sdk"
import { createHttpWfDataClient } from "weft-sdk/client"
import { createWeft, layerSqlite, nodeMachines, toNodeListener } from "weft-sdk/node"
import { buildGraph } from "../engines/weft.mjs"
import { expectEqual, measureMedianMs, createTempDatabase } from "../lib/feature.mjs"
import { chain, inc } from "../lib/graphs.mjs"
import config, { callee, shapes } from "../lib/shapes.mjs"

const cases = Object.entries(shapes)
  .filter(([name]) => new RegExp(process.argv[2] ?? "").test(name))
  .flatMap(([name, shape], i) =>
    shape.sizes.map((size) => ({ name, shape, size, flow: shape.code?.(`flow-${i}-${size}`, size).commit() })),
  )

const database = createTempDatabase()
const weft = await createWeft({ config, database, definitions: cases.flatMap(({ flow }) => flow ?? []) })
await weft.workflows.create({ name: "callee", body: callee })
const manifest = [{ kind: "workflow", id: "callee", versionId: "1", versionNumber: 1, name: "callee", graph: callee }]
const engine = createEngine(config, { machines: nodeMachines })
const runtime = ManagedRuntime.make(
  Layer.provide(
    Layer.merge(Engine.layer, layerSqlite({ database: createTempDatabase() })),
    layerFromConfig(config, { machines: nodeMachines }),
  ),
)
const server = createServer(toNodeListener(weft.createHandler({ resolveContext: () => ({}) }))).listen(0, "127.0.0.1")
await once(server, "listening")
const client = createHttpWfDataClient({ baseUrl: `http://127.0.0.1:${server.address().port}` })

const resolvePath = (relative) => fileURLToPath(new URL(relative, import.meta.url))
function runCli(slug, triggerInput) {
  writeFileSync(`${database}.input`, JSON.stringify(triggerInput))
  const flags = ["--input", `@${database}.input`, "--db", database, "--config", resolvePath("../lib/shapes.mjs")]
  const options = { stdio: ["ignore", "pipe", "ignore"], maxBuffer: Infinity }
  return JSON.parse(
    execFileSync(process.execPath, [resolvePath("../../dist/node/cli/bin.js"), "run", slug, ...flags], options),
  )
}

const interfaces = {
  "memory: facade": async ({ request }) => (await engine.run(request)).output,
  "memory: Effect": async ({ request }) =>
    (await runtime.runPromise(Engine.use((service) => service.run(request)))).output,
  "memory: code": ({ flow, triggerInput }) => flow.run(triggerInput),
  facade: async ({ slug, triggerInput }) => (await weft.start({ workflow: slug, triggerInput })).result(),
  Effect: ({ request }) => runtime.runPromise(Runs.use(({ start, result }) => Effect.flatMap(start(request), result))),
  code: ({ flow, triggerInput }) => flow.triggerAndWait(triggerInput),
  async RPC({ slug, triggerInput }) {
    const { runId } = await client.startRun({ workflow: slug, triggerInput })
    for await (const _ of client.streamRun(runId));
    return (await client.getRunStatus(runId)).output
  },
  CLI: ({ slug, triggerInput }) => runCli(slug, triggerInput),
}

await weft.workflows.create({ name: "nothing", body: buildGraph([{ id: "n", kind: "passthrough", after: ["t"] }]) })
const cliStartMs = await measureMedianMs(() => expectEqual(runCli("nothing", 1), 1), 5)

const rows = []
for (const [i, { name, shape, size, flow }] of cases.entries()) {
  const [slug, graph, triggerInput] = [`graph-${i}`, compileGraph(shape.graph(size)), shape.input(size)]
  await weft.workflows.create({ name: slug, body: graph.graph })
  const context = { slug, flow, triggerInput, request: { graph, triggerInput, manifest } }
  const row = { shape: name, size }
  for (const [interfaceName, run] of Object.entries(interfaces)) {
    if (interfaceName.endsWith("code") && !flow) continue
    const work = async () => expectEqual(shape.isCorrect(await run(context), size), true)
    if (interfaceName !== "CLI") await work()
    const ms = await measureMedianMs(work)
    if (interfaceName === "CLI") row["CLI, whole ms"] = Math.round(ms)
    else row[interfaceName] = +((ms * 1000) / size).toPrecision(3)
  }
  rows.push(row)
  console.error(`${name} at ${size} done`)
}
console.table(rows)
console.log(`\`weft run\` of a graph that does nothing: ${Math.round(cliStartMs)} ms`)

const validation = []
for (const size of [500, 5000]) {
  const graph = buildGraph(chain(size, inc))
  const { workflowId } = await client.createWorkflow({ name: `validated-${size}`, graph: callee })
  writeFileSync(`${database}.json`, JSON.stringify(graph))
  // A graph that was seen before is not checked again.
  const createUniqueGraph = () => ({
    ...graph,
    nodes: graph.nodes.with(0, { ...graph.nodes[0], label: crypto.randomUUID() }),
  })
  const args = [
    resolvePath("../../dist/node/cli/bin.js"),
    "validate",
    `${database}.json`,
    "--config",
    resolvePath("../lib/shapes.mjs"),
  ]
  const validators = {
    compileGraph: () => compileGraph(createUniqueGraph()),
    "RPC, saving it as well": () => client.saveVersion({ workflowId, graph: createUniqueGraph() }),
    CLI: () => execFileSync(process.execPath, args, { stdio: "ignore" }),
  }
  const row = { "validation, ms": size }
  for (const [interfaceName, work] of Object.entries(validators))
    row[interfaceName] = +(await measureMedianMs(work)).toPrecision(3)
  validation.push(row)
}
console.table(validation)

server.close()
await Promise.all([weft.close(), runtime.dispose()])
