// The duration of each operation, and its longest block of the event loop, at a usual size and at ten times that.
// node bench/features/operations.mjs [pattern] [--postgres] [--large] [--profile block|all]
import { once } from "node:events"
import { createServer } from "node:http"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { agent, compileGraph, createEngine, NonRetryableError, scriptedModel } from "weft-sdk"
import { createHttpWfDataClient } from "weft-sdk/client"
import { createWeft, toNodeListener } from "weft-sdk/node"
import { z } from "zod"
import { startPostgres } from "../../scripts/postgres.mjs"
import { buildGraph } from "../engines/weft.mjs"
import { measureBlocks, profileBlocks } from "../lib/blocks.mjs"
import { createTempDatabase, expectEqual } from "../lib/feature.mjs"
import { chain, createConfig, inc, range, ref } from "../lib/graphs.mjs"
import { shapes } from "../lib/shapes.mjs"

const MAX_BLOCK_MS = 50
const { positionals, values: flags } = parseArgs({
  allowPositionals: true,
  options: { postgres: { type: "boolean" }, large: { type: "boolean" }, profile: { type: "string" } },
})
const pattern = new RegExp(positionals[0] ?? "")

/** The argument for which the tool `inc` fails. */
let failingArgument
let report
const model = scriptedModel(() => ((model.calls.length = 0), "word ".repeat(80)))
const tools = {
  async inc({ n }) {
    if (n === failingArgument) throw new NonRetryableError(`n is ${n}`)
    return n + 1
  },
  getReport: () => report,
}
const config = createConfig(tools, {
  getModel: () => model,
  listModels: () => [{ id: "m", label: "m", providerId: "p", contextLength: 8000 }],
  triggers: { report: { inputSchema: z.object({ rows: z.array(z.object({ id: z.number(), text: z.string() })) }) } },
})
const assistant = agent({ id: "assistant", input: z.string(), instructions: "Help.", model: "m" })
const engine = createEngine(config)

const createReport = (megabytes) => ({ rows: range(megabytes * 20_000).map((id) => ({ id, text: "x".repeat(30) })) })
const createApproval = (after) => ({ id: "ask", kind: "approval", config: { title: "Go?" }, after: [after] })
const createIteration = (nodes, options) => ({
  id: "each",
  kind: "iteration",
  config: { source: ref("t"), concurrency: 16, subgraph: buildGraph(nodes, "iteration_item"), ...options },
  after: ["t"],
})
const listGraph = buildGraph([createIteration(chain(1, inc), { stopOnError: true })])
const approvalGraph = buildGraph([createApproval("t")])
const passthroughGraph = buildGraph(chain(1, () => ({ kind: "passthrough" })))
const callNodes = chain(1, () => ({ kind: "workflow", config: { workflowId: "callee" } }))

function memoize(work) {
  let promise
  return () => (promise ??= work())
}

async function waitUntil(isDone) {
  while (!(await isDone())) await sleep(20)
}

/** Starts a run, and returns it once it has ended. */
async function runToEnd(weft, request) {
  const run = await weft.start(request)
  await run.result().catch(() => {})
  await waitUntil(async () => (await run.describe()).finishedAt !== null)
  return run
}

async function runWithFailure(weft, graph, size) {
  failingArgument = size - 1
  const run = await runToEnd(weft, { graph, triggerInput: range(size) })
  failingArgument = undefined
  return run
}

async function startMany(weft, graph, count) {
  let runs
  for (const _ of range(count / 100)) runs = await Promise.all(range(100).map(() => weft.start({ graph })))
  await waitUntil(async () => ["waiting", "completed"].includes((await runs.at(-1).status()).status))
}

async function countEvents(events) {
  let count = 0
  for await (const _ of events) count++
  return count
}

const expectLastItem = async (run, size) => expectEqual((await run.result()).at(-1), size)
const expectRejection = (promise, message) =>
  promise.then(
    () => expectEqual("accepted", "rejected"),
    (error) => expectEqual(message.test(error.message), true),
  )

function defineExecution(name, sizes) {
  const { graph, input, isCorrect } = shapes[name]
  const createRequest = (size) => ({ graph: compileGraph(graph(size)), triggerInput: input(size) })
  return {
    sizes,
    prepare: ({ size }) => ({ request: createRequest(size) }),
    operations: {
      "in memory": async ({ request, size }) => expectEqual(isCorrect((await engine.run(request)).output, size), true),
      stored: async ({ weft, request, size }) =>
        expectEqual(isCorrect(await (await weft.start(request)).result(), size), true),
    },
  }
}

/** Each scenario has a new database for each size. `prepare` is not timed, and its result is passed to each operation. */
const scenarios = {
  items: defineExecution("items", [3000, 30_000]),
  chain: defineExecution("chain", [300, 3000]),
  "fan-out": defineExecution("fan-out", [500, 5000]),
  "ended list": {
    sizes: [3000, 30_000],
    prepare: async ({ weft, size }) => ({ run: await runToEnd(weft, { graph: listGraph, triggerInput: range(size) }) }),
    operations: {
      "steps()": async ({ run, size }) => expectEqual((await run.steps()).length, 3 * size + 3),
      "events()": async ({ run, size }) => expectEqual((await countEvents(run.events())) > size, true),
      "fixture()": async ({ run, size }) => expectEqual((await run.fixture()).entries.length >= size, true),
      "RPC streamRun": async ({ client, run, size }) =>
        expectEqual((await countEvents(client.streamRun(run.id))) > size, true),
      "RPC getRun": async ({ client, run }) => expectEqual((await client.getRun(run.id)).steps.length, 200),
      "RPC listRunSteps": async ({ client, run }) =>
        expectEqual((await client.listRunSteps({ runId: run.id, limit: 2000 })).steps.length, 2000),
      "RPC listRunSteps, top level": async ({ client, run }) =>
        expectEqual((await client.listRunSteps({ runId: run.id, within: "", values: false })).total, 3),
      "RPC listRunItems": async ({ client, run, size }) =>
        expectEqual((await client.listRunItems({ runId: run.id, path: "each" })).total, size),
      "RPC listRunSpans": async ({ client, run }) => expectEqual((await client.listRunSpans(run.id)).spans.length, 0),
      fork: async ({ run, size }) => expectLastItem(await run.fork({ from: "o" }), size),
      deleteRuns: async ({ weft, run }) => expectEqual((await weft.deleteRuns({ runId: run.id })) > 0, true),
    },
  },
  "failed list": {
    sizes: [3000, 30_000],
    prepare: async ({ weft, size }) => ({ run: await runWithFailure(weft, listGraph, size) }),
    operations: { resume: async ({ run, size }) => expectLastItem(await run.resume(), size) },
  },
  "list with a failed item": {
    sizes: [3000, 30_000],
    async prepare({ weft, size }) {
      const graph = buildGraph([createIteration(chain(1, inc), { allowFailedItems: true })])
      return { run: await runWithFailure(weft, graph, size) }
    },
    operations: {
      "RPC retryRun": async ({ weft, client, run, size }) =>
        expectLastItem(weft.getRun((await client.retryRun({ runId: run.id, mode: "failed-items" })).runId), size),
    },
  },
  "waiting list": {
    sizes: [3000, 30_000],
    async prepare({ weft, size, reopen }) {
      const graph = buildGraph([createIteration(chain(1, inc)), createApproval("each")])
      const { id } = await weft.start({ graph, triggerInput: range(size) })
      await waitUntil(async () => (await weft.listWaits()).length > 0)
      return { id, weft: await reopen() }
    },
    operations: {
      async "decide and replay"({ weft, id }) {
        await weft.decide((await weft.listWaits())[0].id, { approved: true })
        await weft.getRun(id).result()
      },
    },
  },
  "waiting children": {
    sizes: [300, 3000],
    async prepare({ weft, size }) {
      await weft.workflows.create({ name: "callee", body: approvalGraph })
      const calls = range(size).map((index) => ({ ...callNodes[0], id: `n${index}` }))
      const graph = buildGraph([...calls, { id: "all", kind: "aggregate", after: calls.map(({ id }) => id) }])
      const start = async () => {
        const run = await weft.start({ graph })
        const hasRun = async (status) => (await weft.listRuns({ status, limit: 1 })).length > 0
        await waitUntil(
          async () =>
            (await run.status()).status === "waiting" && !(await hasRun("queued")) && !(await hasRun("running")),
        )
        return run
      }
      return { start: memoize(start) }
    },
    operations: {
      start: ({ start }) => start(),
      cancel: {
        prepare: ({ start }) => start(),
        measure: async ({ start }) => expectEqual(await (await start()).cancel(), "cancelled"),
      },
    },
  },
  "waiting runs": {
    sizes: [500, 5000],
    async prepare({ weft, size }) {
      await startMany(weft.workspace("acme"), compileGraph(approvalGraph), size)
    },
    operations: {
      listWaits: async ({ weft, size }) =>
        expectEqual((await weft.workspace("acme").listWaits()).length, Math.min(size, 1000)),
      getMetrics: ({ weft }) => weft.getMetrics(),
      deleteWorkspace: async ({ weft, size }) => expectEqual(await weft.deleteWorkspace("acme"), size),
    },
  },
  "ended runs": {
    sizes: [500, 5000],
    async prepare({ weft, size }) {
      await startMany(weft, compileGraph(buildGraph(chain(10, () => ({ kind: "passthrough" })))), size)
    },
    operations: { prune: async ({ weft, size }) => expectEqual(await weft.prune({ olderThanMs: 0 }), size) },
  },
  thread: {
    sizes: [100, 1000],
    async prepare({ weft, size }) {
      for (const _ of range(size)) await (await weft.trigger(assistant, "Hello.", { threadId: "t" })).result()
    },
    operations: {
      "next turn": async ({ weft }) => (await weft.trigger(assistant, "Hello.", { threadId: "t" })).result(),
      threadMessages: async ({ weft, size }) => expectEqual((await weft.threadMessages("t")).length >= 2 * size, true),
      "RPC listThreadMessages": ({ client }) => client.listThreadMessages("t"),
      deleteThread: async ({ weft, size }) => expectEqual((await weft.deleteThread("t")) >= size, true),
    },
  },
  graph: {
    sizes: [500, 5000],
    // With its trigger and its Output, it is the largest graph whose bindings are checked.
    prepare: ({ size }) => ({
      createGraph: (label) => buildGraph(chain(size - 2, (from) => ({ ...inc(from), label }))),
    }),
    operations: {
      compileGraph: ({ createGraph }) => compileGraph(createGraph("compiled")),
      "workflows.create": ({ weft, createGraph }) => weft.workflows.create({ name: "a", body: createGraph("created") }),
      "RPC createWorkflow": ({ client, createGraph }) =>
        client.createWorkflow({ name: "b", graph: createGraph("RPC") }),
    },
  },
  specs: {
    sizes: [50, 500],
    async prepare({ weft, client, size }) {
      const createGraph = (index) => buildGraph(chain(20, (from) => ({ ...inc(from), label: `Step of ${index}` })))
      for (const index of range(size)) await weft.workflows.create({ name: `w${index}`, body: createGraph(index) })
      return { files: JSON.parse(JSON.stringify(await client.exportSpecs()).replaceAll("Step of", "Node of")) }
    },
    operations: {
      "RPC exportSpecs": async ({ client, size }) => expectEqual((await client.exportSpecs()).length > size, true),
      "RPC importSpecs": async ({ client, files, size }) =>
        expectEqual((await client.importSpecs({ files })).changes.length, size),
    },
  },
  evals: {
    sizes: [200, 2000],
    async prepare({ weft, client, size }) {
      await weft.agents.create({ name: "Echo", body: { modelId: "m", prompt: "Answer.", userPrompt: "${question}" } })
      const { setId } = await client.createEvalSet({ name: "Bench", targetKind: "agent", targetId: "echo" })
      const rows = range(size).map((index) => ({
        name: `Row ${index}`,
        input: { kind: "task", variables: { question: `number ${index}` } },
        checks: { op: "and", checks: [{ type: "output_match", path: "text", match: "regex", value: "word" }] },
      }))
      const importRows = memoize(() => client.importEvalRows({ setId, rows }))
      const runEvals = memoize(async () => {
        await importRows()
        const { evalRunId } = await client.runEvals({ setIds: [setId] })
        await waitUntil(async () => (await client.getEvalRun(evalRunId, { results: false })).run.status !== "running")
        return evalRunId
      })
      return { importRows, runEvals }
    },
    operations: {
      "RPC importEvalRows": ({ importRows }) => importRows(),
      "RPC runEvals": { prepare: ({ importRows }) => importRows(), measure: ({ runEvals }) => runEvals() },
      "RPC getEvalRun": {
        prepare: ({ runEvals }) => runEvals(),
        measure: async ({ client, runEvals, size }) =>
          expectEqual((await client.getEvalRun(await runEvals())).run.passed, size),
      },
      "RPC compareEvalRuns": {
        prepare: ({ runEvals }) => runEvals(),
        measure: async ({ client, runEvals, size }) =>
          expectEqual((await client.compareEvalRuns({ evalRunId: await runEvals() })).run.passed, size),
      },
    },
  },
  "value in MB": {
    sizes: [0.5, 5],
    prepare: ({ size }) => void (report = createReport(size)),
    operations: {
      input: ({ weft }) => runToEnd(weft, { graph: passthroughGraph, triggerInput: report }),
      output: ({ weft }) =>
        runToEnd(weft, { graph: buildGraph(chain(1, () => ({ kind: "tool", config: { toolId: "getReport" } }))) }),
      "RPC input": async ({ weft, client }) =>
        weft.getRun((await client.startRun({ graph: passthroughGraph, triggerInput: report })).runId).result(),
      "100 branches in code": async () => expectEqual((await branches.run(report)).rows.length, report.rows.length),
    },
  },
  "oversized input in MB": {
    sizes: [80],
    prepare: ({ size }) => ({ triggerInput: createReport(size) }),
    operations: {
      "without a schema": ({ weft, triggerInput }) =>
        expectRejection(weft.start({ graph: approvalGraph, triggerInput }), /larger than/),
      "with a schema": ({ weft, triggerInput }) =>
        expectRejection(
          weft.start({ graph: buildGraph([createApproval("t")], "report"), triggerInput }),
          /larger than/,
        ),
    },
  },
}
const branches = shapes["branches on 1 MB"].code("branches", 100).commit()

const postgres = flags.postgres ? await startPostgres() : undefined
let schemaCount = 0

async function openContext() {
  const storage = postgres
    ? { database: postgres.url, schema: `s${schemaCount++}` }
    : { database: createTempDatabase() }
  const open = () => createWeft({ config, definitions: [assistant], ...storage })
  let weft = await open()
  const server = createServer(toNodeListener(weft.createHandler({ resolveContext: () => ({}) }))).listen(0, "127.0.0.1")
  await once(server, "listening")
  const client = createHttpWfDataClient({ baseUrl: `http://127.0.0.1:${server.address().port}` })
  // The first request of a process loads the route's modules.
  await client.listRuns()
  return {
    weft,
    client,
    reopen: async () => (await weft.close(), (weft = await open())),
    close: () => (server.close(), weft.close()),
  }
}

const formatRow = (name, ...cells) => name.padEnd(56) + cells.map((cell) => String(cell).padStart(12)).join("")

async function measureOperation(name, size, work) {
  const result = await (flags.profile ? profileBlocks(work, flags.profile) : measureBlocks(work))
  const figures = [result.durationMs, result.blockCpuMs, result.blockWallMs].map(Math.round)
  console.log(formatRow(name, size, ...figures) + (result.blockCpuMs > MAX_BLOCK_MS ? " *" : ""))
  if (result.profile) console.log(result.profile)
}

console.log(`Times are in ms. * marks a block of over ${MAX_BLOCK_MS} ms of CPU. The RPC client shares the thread.`)
console.log(formatRow("", "size", "duration", "block, CPU", "block, wall"))
for (const [scenarioName, scenario] of Object.entries(scenarios)) {
  const { sizes, operations } = scenario
  const chosen = Object.entries(operations).filter(([name]) => pattern.test(`${scenarioName}: ${name}`))
  if (chosen.length === 0) continue
  for (const size of flags.large ? sizes.slice(-1) : sizes) {
    const context = { ...(await openContext()), size }
    Object.assign(context, await scenario.prepare(context))
    for (const [name, operation] of chosen) {
      await operation.prepare?.(context)
      await measureOperation(`${scenarioName}: ${name}`, size, () => (operation.measure ?? operation)(context))
    }
    await context.close()
  }
}
await postgres?.stop()
