import { APICallError } from "ai"
import { expect, it, vi } from "vitest"
import {
  containsText,
  createLocalClient,
  createModels,
  judgeWith,
  saveSet,
  VERDICT,
  waitForReport,
} from "../../../test/support/evals.ts"
import { agent, each, graph, node, ref, tool, withCompensation } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

async function openModels(scripts, spec = {}) {
  const { settings, calledIds } = createModels(scripts)
  const weft = await openWeft({ ...settings, ...spec })
  const client = createLocalClient(weft)
  return { weft, client, calledIds, disable: (modelId) => client.setModelEnabled({ modelId, enabled: false }) }
}

const agentConfig = { modelId: "model", prompt: "Help.", userPrompt: "Hi" }
const gatedGraph = graph({ gate: node("approval", { title: "Go?" }), a: agent() })
const approve = async (client) => {
  const wait = await vi.waitUntil(async () => (await client.listWaits({ kind: "approval" })).waits[0])
  await client.decide({ waitId: wait.id, approved: true })
}

it("rejects all new work with a disabled model, and lets a run in flight finish", async () => {
  const { weft, client, calledIds, disable } = await openModels({ model: "Hello", other: "Hello" })
  const { agentId } = await client.createAgent({ name: "Helper", config: agentConfig })
  const { workflowId } = await client.createWorkflow({ name: "Desk", graph: gatedGraph })
  await client.createWorkflow({ name: "Outer", graph: graph({ call: node("workflow", { workflowId }) }) })
  const setId = await saveSet(client, "desk", { greets: [containsText("Hello")] })
  const inFlight = await weft.start({ workflow: "desk", idempotencyKey: "first" })
  await disable("model")
  await approve(client)
  expect((await inFlight.result()).text).toBe("Hello")

  const fallbackGraph = graph({ a: agent({ modelId: "other", fallbackModelIds: ["model"] }) })
  const attempts = {
    start: () => weft.start({ workflow: "desk" }),
    caller: () => weft.start({ workflow: "outer" }),
    restart: () => client.retryRun({ runId: inFlight.id, mode: "restart" }),
    testRun: () => client.startTestRun({ workflowId, graph: gatedGraph }),
    preview: () => client.runAgentPreview({ config: agentConfig, input: "Hi" }),
    workflowVersion: () => client.saveVersion({ workflowId, graph: graph({ b: agent() }) }),
    fallback: () => client.saveVersion({ workflowId, graph: fallbackGraph }),
    agentVersion: () => client.publishAgent({ agentId, config: { ...agentConfig, prompt: "Other." } }),
    evalRun: () => client.runEvals({ setIds: [setId] }),
  }
  for (const [name, attempt] of Object.entries(attempts))
    await expect(attempt(), name).rejects.toThrow('the model "model" is disabled')
  expect((await weft.start({ workflow: "desk", idempotencyKey: "first" })).id).toBe(inFlight.id)
  expect((await waitForReport(client, await client.runEvals({ setIds: [setId], models: ["other"] }))).run.passed).toBe(
    1,
  )
  expect(calledIds).toEqual(["model", "other"])

  await client.setModelEnabled({ modelId: "model", enabled: true })
  await expect(attempts.preview()).resolves.toMatchObject({ status: "completed" })
})

it("skips a disabled fallback of a published workflow", async () => {
  const outage = new APICallError({
    message: "Down",
    url: "",
    requestBodyValues: {},
    statusCode: 503,
    isRetryable: true,
  })
  const { weft, calledIds, disable } = await openModels({ model: outage, second: "Second", third: "Third" })
  await weft.workflows.create({ name: "Desk", body: graph({ a: agent({ fallbackModelIds: ["second", "third"] }) }) })
  await disable("second")
  expect((await (await weft.start({ workflow: "desk" })).result()).text).toBe("Third")
  expect(calledIds).toEqual(["model", "third"])
})

it("judges with the first enabled model, and with no disabled one", async () => {
  const { weft, client, calledIds, disable } = await openModels({ first: VERDICT, second: VERDICT })
  await weft.workflows.create({ name: "Desk", body: graph({}) })
  await disable("first")
  const setId = await saveSet(client, "desk", { polite: [judgeWith()] })
  const { rows } = await waitForReport(client, await client.runEvals({ setIds: [setId] }))
  await saveSet(client, "desk", { polite: [judgeWith("first")] })
  await expect(client.runEvals({ setIds: [setId] })).rejects.toThrow('"polite" cannot be judged')
  const { evalRunId } = await client.createEvalRun({ setIds: [setId] })
  const verdict = await client.gradeEvalResult({ evalRunId, rowId: rows[0].rowId, wfRunId: rows[0].wfRunId })
  expect(verdict).toMatchObject({ status: "error", error: expect.stringContaining("is disabled") })
  expect(calledIds).toEqual(["second"])
})

it("prices later calls, also of a run in flight, and keeps recorded costs", async () => {
  const { weft, client } = await openModels({ model: "Hello" })
  const readCost = async (run) => (
    await run.result(),
    (await client.listRuns()).runs.find(({ id }) => id === run.id).costUsd
  )
  const earlier = await weft.start({ graph: graph({ a: agent() }) })
  await earlier.result()
  const inFlight = await weft.start({ graph: gatedGraph })
  await client.setModelPrice({
    modelId: "model",
    price: { promptPricePerMTok: 10_000, completionPricePerMTok: 20_000 },
  })
  await approve(client)
  expect([await readCost(earlier), await readCost(inFlight)]).toEqual([
    expect.closeTo(0.015, 6),
    expect.closeTo(0.2, 6),
  ])
  await client.setModelPrice({ modelId: "model", price: null })
  expect(await readCost(await weft.start({ graph: graph({ a: agent() }) }))).toBeCloseTo(0.015, 6)
  const negative = { promptPricePerMTok: -1, completionPricePerMTok: 1 }
  await expect(client.setModelPrice({ modelId: "model", price: negative })).rejects.toThrow("promptPricePerMTok")
})

it("lists every user of a model and of a tool", async () => {
  const { client } = await openModels({ model: "Hello", other: "Hello" })
  const definition = {
    machine: {
      initial: "adding",
      states: {
        adding: { invoke: { src: "callTool", input: { name: "sum" }, onDone: "end" } },
        end: { type: "final" },
      },
    },
    tools: { sum: { toolId: "add" } },
  }
  await client.createAgent({ name: "Helper", config: { ...agentConfig, toolIds: ["add"] } })
  const graphs = {
    Compensation: graph({ e: withCompensation(tool("echo"), "add") }),
    Fallback: graph({ a: agent({ modelId: "other", fallbackModelIds: ["model"] }) }),
    Inline: graph({ a: agent({ toolIds: ["add"] }) }),
    Machine: graph({ m: node("machine", { definition, modelId: "model" }) }),
    Stored: graph({ a: node("agent", { agentId: "helper" }) }),
    Subgraph: graph({ items: each(ref("t", "items"), { a: agent(), sum: tool("add") }) }),
    Unrelated: graph({ a: agent({ modelId: "other" }) }),
  }
  for (const [name, body] of Object.entries(graphs)) await client.createWorkflow({ name, graph: body })
  await saveSet(client, "unrelated", { polite: [judgeWith(), { type: "tool_called", toolId: "add", called: false }] })
  const listNames = (users) => users.map(({ name, isIndirect }) => (isIndirect ? `(${name})` : name)).join(" ")
  expect(listNames((await client.getModelCatalog()).usage.model)).toBe(
    "Fallback Inline Machine (Stored) Subgraph Helper Cases",
  )
  expect(listNames(await client.listToolUsers("add"))).toBe(
    "Compensation Inline Machine (Stored) Subgraph Helper Cases",
  )
})
