import { describe, expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { defineMachine } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, IDEMPOTENT } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { waitForEnd, waitForOpenWait } from "./support/client.ts"
import { createClient, getRejection } from "./support/open.ts"

const postgres = usePostgres()
const AGENT = { modelId: "model", prompt: "Help.", userPrompt: "Hello" }

describe("resolveContext", () => {
  it.each([
    [{ workspace: undefined }, "workspace must be a string of 1 to 100 characters, not nothing."],
    [{ workspace: null }, "workspace must be a string of 1 to 100 characters, not null."],
    [{ workspace: "" }, 'workspace must be a string of 1 to 100 characters, not "".'],
    [{ workspace: 7 }, "workspace must be a string of 1 to 100 characters, not 7."],
    ...["Workspace", "work_space", "workspaces", "workspce", "workpsace"].map((name) => [
      { [name]: "acme" },
      `the result has ${name} but no workspace.`,
    ]),
  ])("does not open the default workspace for %j", async (ctx, message) => {
    const errors = []
    const api = createClient(await openWeft(), ctx, { onError: ({ err }) => void errors.push(err.message) })
    expect((await getRejection(api.listWorkflows()))[0]).toBe(500)
    expect(errors).toEqual([expect.stringContaining(message)])
  })

  it("opens with an API key only the workspace that created it", async () => {
    const weft = await openWeft()
    const secrets = {}
    for (const [name, ctx] of Object.entries({ acme: { workspace: "acme" }, default: {} })) {
      await createClient(weft, ctx).createWorkflow({ name, graph: graph({}) })
      secrets[name] = (
        await createClient(weft, { ...ctx, additionalScopes: ["keys:manage"] }).createApiKey({
          name,
          scopes: ["definitions:read"],
        })
      ).secret
    }
    const listNames = (keyName, ctx) =>
      createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ctx }), {
        headers: { authorization: `Bearer ${secrets[keyName]}` },
      })
        .listWorkflows()
        .then(
          (workflows) => workflows.map(({ name }) => name),
          ({ status }) => status,
        )
    expect(await listNames("acme", {})).toEqual(["acme"])
    expect(await listNames("acme", { workspace: "acme" })).toEqual(["acme"])
    expect(await listNames("acme", { workspace: "Acme" })).toBe(401)
    expect(await listNames("default", {})).toEqual(["default"])
    expect(await listNames("default", { workspace: "acme" })).toBe(401)
  })
})

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", (spec) => postgres.openWeft(spec)],
])("on %s", (_name, open) => {
  it("keeps the same slug, thread, idempotency key and concurrency key apart", async () => {
    const gate = createGate()
    const hold = createRecordingTool(gate.pass, IDEMPOTENT)
    const weft = await open({ tools: { hold }, model: ({ prompt }) => JSON.stringify(prompt) })
    const names = ["acme", "globex", undefined]
    const apis = names.map((workspace) => createClient(weft, workspace ? { workspace } : {}))
    const shared = { workflow: "chat", threadId: "thread", concurrency: { key: "slot", limit: 1 } }
    const start = (api, i, idempotencyKey) =>
      api.startRun({ ...shared, idempotencyKey, triggerInput: `from ${names[i]}` })
    const chat = graph({ a: agent(), h: tool("hold") }, "t>a>o t>h")
    for (const api of apis) await api.createWorkflow({ name: "Chat", graph: chat })

    const runs = await Promise.all(apis.map((api, i) => start(api, i, "first")))
    await waitUntil(() => expect(hold.calls).toHaveLength(3))
    expect(await Promise.all(apis.map((api, i) => start(api, i, "first")))).toEqual(runs)
    gate.open()
    for (const [i, api] of apis.entries()) {
      const { output } = await waitForEnd(api, await start(api, i, "second"))
      expect(new Set(output.text.match(/from \w+/g))).toEqual(new Set([`from ${names[i]}`]))
      expect(output.text).toContain('"role":"assistant"')
    }
  })

  it("hides a run that this process is executing from the clients of other workspaces", async () => {
    const gate = createGate()
    const weft = await open({ tools: { hold: gate.pass } })
    const run = await weft.workspace("acme").start({ graph: graph({ h: tool("hold") }), triggerInput: 1 })
    await gate.reached
    for (const client of [weft, weft.workspace("acm"), weft.workspace("globex")]) {
      for (const foreign of [client.getRun(run.id), client.getRun(`e${run.id}`)]) {
        const calls = [foreign.result(), foreign.status(), foreign.cancel(), Array.fromAsync(foreign.events())]
        const results = await Promise.allSettled([...calls, foreign.sendChannel("in", 1)])
        expect(results.map(({ reason }) => reason?._tag)).toEqual(Array(5).fill("NotFoundError"))
      }
    }
    gate.open()
    expect((await Array.fromAsync(run.events())).at(-1).status).toBe("completed")
  })

  /** A host in which a call costs $1, and that records the `ctx.workspace` of each function. */
  async function openRecordingHost() {
    const seen = new Set()
    const record = (name, result?) => (ctx) => (seen.add(`${name} ${ctx.workspace}`), result)
    let callCount = 0
    const model = scriptedModel(({ responseFormat, tools }) => {
      callCount++
      const usage = { inputTokens: 10, outputTokens: 1000 }
      if (tools?.some(({ name }) => name === "done")) return { toolCalls: [{ name: "done" }], usage }
      if (!responseFormat?.schema) return { text: "ok", usage }
      const isJudge = "pass" in responseFormat.schema.properties
      return { object: isJudge ? { reason: "", pass: true, confidence: 9 } : { short: "Worded", long: "" }, usage }
    })
    const probe = {
      id: "probe",
      kind: "function",
      description: "",
      inputSchema: z.object({}),
      build: (deps) => () => record("tool", 1)(deps),
    }
    const weft = await open({
      toolRegistry: new Map([["probe", probe]]),
      getModel: (_modelId, ctx) => record("getModel", model)(ctx),
      buildRunDeps: (ctx) => record("buildRunDeps", ctx)(ctx),
      listModels: record("listModels", [
        { id: "model", label: "", promptPricePerMTok: 0, completionPricePerMTok: 1000 },
      ]),
      listProviders: record("listProviders", [{ id: "acme", label: "", kind: "custom" }]),
      fetchModelCatalog: record("fetchModelCatalog", []),
      ...Object.fromEntries(
        ["onWait", "onRunComplete", "onRunFailed", "onRunCancelled"].map((name) => [name, record(name)]),
      ),
    })
    const summarizeAgentChanges = record("summarizeAgentChanges", { short: "", long: "" })
    const api = createClient(weft, { workspace: "acme" }, { summarizeAgentChanges })
    const { workflowId } = await api.createWorkflow({ name: "Writer", graph: graph({ a: agent() }) })
    const { setId } = await api.createEvalSet({ name: "Judged", targetKind: "workflow", targetId: "writer" })
    const checks = { op: "and", checks: [{ type: "llm_judge", rubric: "Good?" }] }
    const { rowId } = await api.upsertEvalRow({ setId, name: "Row", checks })
    const { evalRunId } = await api.createEvalRun({ setIds: [setId] })
    const { runId: wfRunId } = await waitForEnd(api, await api.startRun({ graph: graph({}) }))
    const runGraph = async (body) => waitForEnd(api, await api.startRun({ graph: body, triggerInput: {} }))
    const machine = defineMachine(
      {
        events: { done: null },
        machine: { initial: "a", states: { a: { meta: { ai: true }, on: { done: "b" } }, b: { type: "final" } } },
      },
      { modelId: "model" },
    )

    /** Every way to call a model. Each returns what its caller sees. */
    const modelCalls = {
      agent: () => runGraph(graph({ a: agent() })),
      child: () => runGraph(graph({ c: node("workflow", { workflowId }) })),
      machine: () => runGraph(machine),
      playground: () => api.runAgentPreview({ config: AGENT }).catch(({ message }) => message),
      storedPlayground: () =>
        api
          .runAgentPreview({ config: { ...AGENT, toolIds: ["probe"] }, liveToolIds: ["probe"] })
          .catch(({ message }) => message),
      async manualJudge() {
        await api.gradeEvalResult({ evalRunId, rowId, wfRunId })
        return api.getEvalRun(evalRunId)
      },
      async evalRow() {
        const started = await api.runEvals({ setIds: [setId] })
        await waitForEnd(api, { runId: started.evalRunId })
        return api.getEvalRun(started.evalRunId)
      },
      async evalJudge() {
        const started = await api.runEvals({ setIds: [setId], graph: graph({}) })
        await waitForEnd(api, { runId: started.evalRunId })
        return api.getEvalRun(started.evalRunId)
      },
    }
    const summarize = () => api.summarizeChanges({ workflowId, graph: graph({}) })
    return { weft, api, seen, modelCalls, summarize, runGraph, countCalls: () => callCount }
  }

  it("passes ctx.workspace to every host function", async () => {
    const { weft, api, seen, modelCalls, summarize, runGraph } = await openRecordingHost()
    await weft.workspace("acme").setLimits({ maxCostUsdPerMonth: 100 })
    for (const call of [...Object.values(modelCalls), summarize]) await call()
    await api.listTools()
    await api.refreshModels({ providerId: "acme" })
    await api.runToolPreview({ toolId: "probe", args: {} })
    const { agentId } = await api.createAgent({ name: "Helper", config: AGENT })
    await api.summarizeAgentChanges({ agentId, config: AGENT })
    await runGraph(
      graph({ a: node("agent", { agentId }), p: tool("probe"), x: node("transform", { expression: "$error('no')" }) }),
    )
    const waiting = await api.startRun({ graph: graph({ ask: node("approval", { title: "Go?" }) }) })
    await waitForOpenWait(api, waiting)
    await waitUntil(() => expect(seen).toContain("onWait acme"))
    await api.cancelRun(waiting.runId)
    const names = `tool getModel buildRunDeps listModels listProviders fetchModelCatalog summarizeAgentChanges
      onWait onRunComplete onRunFailed onRunCancelled`.split(/\s+/)
    await waitUntil(() => expect(seen).toEqual(new Set(names.map((name) => `${name} acme`))))
  })

  it("charges every model call to the workspace's month, and makes none beyond its cap", async () => {
    const { weft, modelCalls, summarize, countCalls } = await openRecordingHost()
    const acme = weft.workspace("acme")
    await acme.setLimits({ maxCostUsdPerMonth: 100 })
    for (const [name, call] of Object.entries(modelCalls)) {
      const earlierCount = countCalls()
      const result = JSON.stringify(await call())
      expect(countCalls(), `${name}: ${result}`).toBeGreaterThan(earlierCount)
    }
    expect((await summarize()).short).toBe("Worded")
    expect([countCalls(), (await acme.getLimits()).costUsdThisMonth]).toEqual([10, expect.closeTo(10, 9)])

    await acme.setLimits({ maxCostUsdPerMonth: 10 })
    for (const [name, call] of Object.entries(modelCalls))
      expect(JSON.stringify(await call()), name).toContain("maxCostUsdPerMonth is insufficient")
    expect((await summarize()).short).not.toBe("Worded")
    expect(countCalls()).toBe(10)

    expect(await createClient(weft).runAgentPreview({ config: AGENT })).toMatchObject({ output: { text: "ok" } })
    expect(await weft.getLimits()).toEqual({ maxConcurrentRuns: null, maxCostUsdPerMonth: null, costUsdThisMonth: 0 })
  })

  it("uses no budget table without a cap, and starts each month from zero", async () => {
    const { weft, modelCalls } = await openRecordingHost()
    const { driver } = weft.db
    const batch = driver.batch.bind(driver)
    const texts = []
    driver.batch = (statements, options) => (
      texts.push(...statements.map(({ text }) => text)),
      batch(statements, options)
    )
    await modelCalls.child()
    expect(texts.filter((text) => /wf_budget|wf_run_spend/.test(text))).toEqual([])

    await weft.workspace("acme").setLimits({ maxCostUsdPerMonth: 1.001 })
    expect([(await modelCalls.agent()).status, (await modelCalls.agent()).status]).toEqual(["completed", "failed"])
    await batch([{ text: "UPDATE wf_budget SET id = '2020-01'", params: [] }])
    expect((await modelCalls.agent()).status).toBe("completed")
  })
})
