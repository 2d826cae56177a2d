import { readdirSync } from "node:fs"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { describe, expect, it, vi } from "vitest"
import * as sdk from "weft-sdk"
import * as cloudflare from "weft-sdk/cloudflare"
import { makeGraphWorkflow, makeRunRoom } from "weft-sdk/cloudflare/runtime"
import { createExtractTextTool, createR2BlobResolver } from "weft-sdk/documents"
import { createFileBucket, createWeft, layerSqlite } from "weft-sdk/node"
import { SERVICES } from "#internal/sql"
import { z } from "zod"
import { getRejection } from "./conformance/wait.ts"
import { graph as buildGraph } from "./support/graphs.ts"
import { createTestConfig } from "./support/host.ts"
import { createTempDirectory, openWeft } from "./support/sqlite.ts"

// The factories check their options before they extend these classes, which exist only in workerd.
vi.mock("cloudflare:workers", () => ({}))

const graph = buildGraph({})
const config = createTestConfig()
const database = ":memory:"
const schemas = { input: z.any(), output: z.any() }
const execute = () => 1
const entry = { id: "pay", kind: "function", description: "", build: () => execute }
const withTool = (settings) => createTestConfig({ tools: { pay: { run: execute, ...settings } } })
const step = sdk.step({ id: "a", ...schemas, execute })
const builder = sdk.workflow({ id: "flow", ...schemas })
const flow = builder.then(step).commit()
const agentOptions = { id: "clerk", input: z.any(), instructions: "", model: sdk.scriptedModel("Hi") }
const getBucket = () => createFileBucket("files")
const env = { WF_DB: { batch() {} }, GRAPH_WORKFLOW: {} }
const HUGE = "x".repeat(5e6)

const runEffect = (weft, service, use) => Effect.runPromiseWith(weft[SERVICES].context)(service.use(use))

/** Each function with the options that it is passed, a real option, and its values that are out of range. */
const FUNCTIONS = {
  createWeft: [
    (o) => createWeft({ config, database, ...o }),
    { synchronous: ["off"], queue: [""], worker: [null, "no"] },
  ],
  "createWeft's worker": [
    (worker) => createWeft({ config, database, worker }),
    {
      leaseMs: [0, -1, NaN, "6s", 2 ** 31],
      maxBlockedMs: [-1],
      pollMs: [0],
      maxRuns: [0, 1.5],
      maxCalls: [8, { model: {} }, { tools: { a: 0 } }],
    },
  ],
  layerSqlite: [(o) => layerSqlite({ database, ...o }), { database: [undefined, "", 5], definitions: [{}] }],
  close: [(o, { weft }) => weft.close(o), { graceMs: [-1, NaN, null] }],
  start: [
    (o, { weft }) => weft.start({ graph, ...o }),
    {
      subjectId: [HUGE],
      correlationId: [HUGE],
      actorId: [HUGE],
      traceId: [HUGE],
      concurrency: [{ key: HUGE, limit: 1 }],
    },
  ],
  "start's runContext": [(runContext, { weft }) => weft.start({ graph, runContext }), { subjectId: [HUGE] }],
  emit: [(o, { weft }) => weft.emit("go", {}, o), { simulate: ["yes"], workflow: ["other"], triggerInput: [1] }],
  "weft.trigger": [(o, { weft }) => weft.trigger(flow, 1, o), { idempotencyKey: [HUGE], triggerInput: [2] }],
  "flow.trigger": [(o) => flow.trigger(1, o), { threadId: [""] }],
  "flow.triggerAndWait": [(o) => flow.triggerAndWait(1, o), { signal: [new AbortController()] }],
  prune: [
    (o, { weft }) => weft.prune({ olderThanMs: 0, ...o }),
    { olderThanMs: [undefined, null, NaN, -1, "", "30d", false, []], correlationId: ["acme", undefined] },
  ],
  deleteRuns: [(o, { weft }) => weft.deleteRuns({ runId: "none", ...o }), { subjectId: [undefined, null, "", 1] }],
  listRuns: [(o, { weft }) => weft.listRuns(o), { limit: [-1, 0, 1.5, NaN], status: ["", "faild"], threadId: [null] }],
  listThreads: [(o, { weft }) => weft.listThreads(o), { limit: [0, NaN], actorId: [1] }],
  listThreadMessages: [(o, { weft }) => weft.listThreadMessages("chat", o), { before: [""], sendToolData: ["yes"] }],
  createChatHandler: [
    (o, { weft }) => weft.createChatHandler({ workflow: "chat", resolveContext: () => ({}), ...o }),
    { workflow: ["", {}], keepAliveMs: [0] },
  ],
  createWebhookHandler: [(o, { weft }) => weft.createWebhookHandler(o), { resultTimeoutMs: [-1], workspace: [""] }],
  createMcpHandler: [
    (o, { weft }) => weft.createMcpHandler({ resolveContext: () => ({}), ...o }),
    { workflows: ["refund", [""]], allowedOrigins: ["https://example.com"] },
  ],
  listWaits: [
    (o, { weft }) => weft.listWaits(o),
    { runId: [null], kind: ["aproval"], status: ["closed"], limit: [-1] },
  ],
  decide: [(o, { weft }) => weft.decide("id", { approved: true, ...o }), { approved: ["false"] }],
  reconcile: [(o, { weft }) => weft.reconcile("id", { outcome: "retry", ...o }), { outcome: ["ok"] }],
  result: [(o, { run }) => run.result(o), { signal: [5] }],
  events: [(o, { run }) => run.events(o), { cursor: [-1, NaN, "5"], follow: ["no"] }],
  subscribeAgentEvents: [(o, { run }) => sdk.subscribeAgentEvents(run, o).next(), { cursor: [-1] }],
  sendChannel: [(o, { run }) => run.sendChannel("go", 1, o), { key: [HUGE] }],
  "Runs.prune": [
    (o, { weft }) => runEffect(weft, sdk.Runs, (runs) => runs.prune({ olderThanMs: 0, ...o })),
    { olderThanMs: [null] },
  ],
  "Runs.events": [
    (o, { weft, run }) => runEffect(weft, sdk.Runs, (runs) => Stream.runDrain(runs.events(run.id, o))),
    { cursor: [-1] },
  ],
  "workflows.ensure": [
    (o, { weft }) => weft.workflows.ensure({ slug: "a", name: "A", body: graph, ...o }),
    { hidden: [1] },
  ],
  "workflows.create": [(o, { weft }) => weft.workflows.create({ name: "A", body: graph, ...o }), { description: [1] }],
  "agents.update": [(o, { weft }) => weft.agents.update("a", o), { archived: ["yes"] }],
  "workflows.saveDraft": [(o, { weft }) => weft.workflows.saveDraft("a", graph, o), { revision: [NaN] }],
  "workflows.discardDraft": [(o, { weft }) => weft.workflows.discardDraft("a", o), { revision: ["1"] }],
  "workflows.publish": [(o, { weft }) => weft.workflows.publish("a", graph, o), { changeNote: [1] }],
  defineWfConfig: [(o) => sdk.defineWfConfig({ ...config, ...o }), { onRunComplete: [true] }],
  limits: [(limits) => sdk.defineWfConfig({ ...config, limits }), { hostTimeoutMs: [0], maxItems: [0.5, NaN] }],
  egress: [(egress) => sdk.defineWfConfig({ ...config, egress }), { timeoutMs: [0], allow: ["shop.test"] }],
  telemetry: [
    (o) => sdk.defineWfConfig({ ...config, telemetry: { otlpEndpoint: "http://localhost:4318", ...o } }),
    { includeContent: ["false"], otlpEndpoint: ["localhost:4318"] },
  ],
  "a trigger": [
    (o) => sdk.defineWfConfig({ ...config, triggers: { go: { ...config.triggers.go, ...o } } }),
    { outputContractSchema: [{}] },
  ],
  "a registry entry": [(o) => sdk.defineWfConfig(withTool(o)), { needsApproval: ["yes"], approvalTimeoutMs: [0] }],
  "an entry in definitions": [
    (o) => createWeft({ config, database, definitions: [{ ...entry, ...o }] }),
    { needsApproval: [1] },
  ],
  "an agent's entry": [
    (o) => sdk.agent({ ...agentOptions, tools: { pay: { ...entry, ...o } } }),
    { needsApproval: [1] },
  ],
  "a workflow's entry": [(o) => builder.then({ ...entry, ...o }).commit(), { needsApproval: [1] }],
  "ToolRegistry.layer": [(o) => sdk.ToolRegistry.layer([{ ...entry, ...o }]), { needsApproval: [1] }],
  effectTool: [(o) => sdk.effectTool({ id: "pay", description: "", execute, ...o }), { needsApproval: [1] }],
  "Host.layer": [(o) => sdk.Host.layer(o), { onRunFailed: [1] }],
  "ModelProvider.layer": [(o) => sdk.ModelProvider.layer(o), { listModels: [[]] }],
  "BlobResolver.layer": [(o) => sdk.BlobResolver.layer(o), { resolveBlobRef: [1] }],
  layerFromConfig: [(o) => sdk.layerFromConfig(withTool(o)), { needsApproval: [1] }],
  createEngine: [(o) => sdk.createEngine(config, o), { definitions: [flow] }],
  "engine.run": [
    (o) => sdk.createEngine(config).run({ graph, ...o }),
    { simulate: ["true"], approve: [true], signal: [{}], messages: [{ go: 1 }], budget: [{ maxTokens: 1 }] },
  ],
  runNode: [(o) => sdk.runNode({}, o), { readableBlobs: ["key"] }],
  "flow.run": [(o) => flow.run(1, o), { simulate: [1], idempotencyKey: ["key"] }],
  "agent.generate": [(o) => sdk.agent(agentOptions).generate("Hi", o), { approve: [true] }],
  "agent.stream": [(o) => sdk.agent(agentOptions).stream("Hi", o).output, { approve: [true] }],
  tool: [(o) => sdk.tool({ id: "a", ...schemas, execute, ...o }), { needsApproval: ["yes"], approvalTimeoutMs: [-1] }],
  step: [(o) => sdk.step({ id: "a", ...schemas, execute, ...o }), { durability: [{ timeoutMs: 0 }] }],
  agent: [(o) => sdk.agent({ ...agentOptions, ...o }), { maxTurns: [0] }],
  workflow: [(o) => sdk.workflow({ id: "a", ...schemas, ...o }), { schedule: [{}] }],
  ".foreach": [(o) => builder.foreach(step, o), { concurrency: [0] }],
  ".invoke": [(o) => builder.invoke(flow, o), { relayEvents: ["no"] }],
  ".approval": [(o) => builder.approval(o), { timeoutMs: [0, NaN], summary: ["text"] }],
  mcpTools: [
    (o) => sdk.mcpTools({ transport: {}, ...o }),
    { needsApproval: ["yes", execute, ["pay"]], recovery: ["read"] },
  ],
  defineMachine: [(o) => sdk.defineMachine({}, o), { maxTurns: [0] }],
  collectGraphIssues: [(o) => sdk.collectGraphIssues(graph, o), { toolIds: ["pay"] }],
  makeBlobRef: [(o) => sdk.makeBlobRef({ key: "a", ...o }), { contentType: [1] }],
  runToUIMessageResponse: [(o, { run }) => sdk.runToUIMessageResponse(run, o), { sendReasoning: ["false"] }],
  runWorkflowUnderConditions: [(o) => sdk.runWorkflowUnderConditions({ graph, ...o }), { skipTime: [0] }],
  crashTest: [(o) => sdk.crashTest({ graph, ...o }), { observe: [[]] }],
  replayRun: [(o) => sdk.replayRun(o), { manifest: [{}] }],
  layerTest: [(o) => sdk.layerTest(o), { approve: [true] }],
  scriptedModel: [(o) => sdk.scriptedModel([o]), { toolCalls: [[{ name: "pay", args: {} }]] }],
  createExtractTextTool: [
    (o) => createExtractTextTool({ getBucket, ...o }),
    { spillThreshold: [-1], maxDocxXmlBytes: [NaN], maxXlsxXmlBytes: [NaN], maxPptxXmlBytes: [NaN] },
  ],
  createR2BlobResolver: [(o) => createR2BlobResolver({ getBucket, ...o }), { getBucket: [undefined] }],
  createCloudflareWeft: [(o) => cloudflare.createCloudflareWeft(env, o), { resolveDb: [{}] }],
  layerCloudflare: [(o) => cloudflare.layerCloudflare(env, o), { definitions: [{}] }],
  openSocket: [
    (o) => cloudflare.createCloudflareWeft(env).openSocket({}, "id", { authorize: () => true, ...o }),
    { allowedOrigins: ["https://shop.test"] },
  ],
  startGraphRun: [(o) => cloudflare.startGraphRun(env, { graph }, o), { resolveDb: [1], workspace: ["acme"] }],
  makeScheduledHandler: [(o) => cloudflare.makeScheduledHandler(config, o), { workspaces: [["acme"]] }],
  makeGraphWorkflow: [(o) => makeGraphWorkflow(config, o), { instanceLimits: [{ steps: 1 }, { step: 100 }] }],
  makeRunRoom: [(o) => makeRunRoom(config, o), { resolveDb: [1] }],
  WorkflowAgent: [(o) => new cloudflare.WorkflowAgent({ model: "m", ...o }), { toolPolicy: [{ timeout: "soon" }] }],
  "WorkflowAgent.stream": [
    (o) => new cloudflare.WorkflowAgent({ model: "m" }).stream({ step: {}, prompt: "", ...o }),
    { approve: [true] },
  ],
  runAgentLoop: [
    (o) => cloudflare.runAgentLoop({ model: "m", step: {}, prompt: "", tools: {}, runTool: execute, ...o }),
    { approve: [true] },
  ],
  "WorkflowSteps.layer": [(o) => cloudflare.WorkflowSteps.layer({}, o), { bucket: ["FILES"] }],
}

/** The functions that take no options, and `.then`, whose only one is too short to misspell. */
const WITHOUT_OPTIONS = {
  ...Object.fromEntries(
    ["status", "describe", "steps", "graph", "messages", "fixture", "cancel"].map((name) => [
      name,
      (o, { run }) => run[name](o),
    ]),
  ),
  listFailingCallbacks: (o, { weft }) => weft.listFailingCallbacks(o),
  threadMessages: (o, { weft }) => weft.threadMessages("chat", o),
  "start's second argument": (o, { weft }) => weft.start({ graph }, o),
  "workflows.list": (o, { weft }) => weft.workflows.list(o),
  "agents.listVersions": (o, { weft }) => weft.agents.listVersions("a", o),
  ".then": (o) => builder.then(step, o),
  ".parallel": (o) => builder.parallel([step], o),
  ".commit": (o) => builder.commit(o),
}

/** Returns a function that calls `call`, and resolves to the message of its rejection. Nothing may be stored or deleted. */
async function prepareCall(call) {
  const weft = await openWeft({}, { database, definitions: [flow] })
  const run = await weft.start({ graph })
  await run.result()
  return async (options) => {
    const { _tag, message } = await getRejection(Promise.try(call, options, { weft, run }))
    expect(_tag, message).toMatch(/^(Config|InvalidRequest|Definition)Error$/)
    expect((await weft.listRuns()).map(({ id }) => id)).toEqual([run.id])
    return message
  }
}

it.each(Object.entries(FUNCTIONS))(
  "%s rejects a misspelt or invalid option by name",
  async (_name, [call, invalid]) => {
    const getMessage = await prepareCall(call)
    const [name] = Object.keys(invalid)
    const typo = name.slice(0, 2) + name.slice(3)
    expect(await getMessage({ [typo]: 1 })).toMatch(new RegExp(`${typo} is not .*Did you mean "${name}"\\?`))
    for (const [option, values] of Object.entries(invalid)) {
      for (const value of values) {
        expect(await getMessage({ [option]: value })).toMatch(
          new RegExp(`\\b${option}[\\w.[\\]]* (must|is) [^]{1,500}$`),
        )
      }
    }
  },
)

it.each(Object.entries(WITHOUT_OPTIONS))("%s rejects an unknown option by name", async (_name, call) => {
  const getMessage = await prepareCall(call)
  expect(await getMessage({ limit: 1 })).toContain("limit is not an option.")
})

describe("a credential does not reach the error", () => {
  const URLS = [
    "postgres//app:hunter2@localhost/shop",
    '"postgresql://app:hunter2@localhost/shop"',
    "app:hunter2@localhost/shop",
    "host=localhost password=hunter2",
    "file:weft.db?key=hunter2",
    new URL("mysql://app:hunter2@localhost/shop"),
  ]

  it.each(URLS)("from the database %s, which creates no directory", async (database) => {
    const directory = createTempDirectory()
    const cwd = vi.spyOn(process, "cwd").mockReturnValue(directory)
    const error = await getRejection(createWeft({ config, database })).finally(() => cwd.mockRestore())
    expect(error.problems).toEqual([
      { field: "database", message: "database must be a file system path, and not a URL or a connection string." },
    ])
    expect(error.message).not.toContain("hunter2")
    expect(readdirSync(directory)).toEqual([])
    expect(() => createFileBucket(database)).toThrow("directory must be a file system path")
  })

  it("from telemetry.headers", () => {
    const telemetry = { otlpEndpoint: "http://localhost:4318", headers: "authorization: hunter2" }
    expect(() => sdk.defineWfConfig({ ...config, telemetry })).toThrow(/telemetry.headers must be an object\.$/)
  })
})
