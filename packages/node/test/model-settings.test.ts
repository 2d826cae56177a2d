import { once } from "node:events"
import { createServer } from "node:http"
import { APICallError, createGateway, readUIMessageStream } from "ai"
import { describe, expect, it, onTestFinished } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { agent as defineAgent, runToUIMessageStream } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection } from "../../../test/conformance/wait.ts"
import { agent, graph, node } from "../../../test/support/graphs.ts"
import { hangForever } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createClient, PROVIDER_APIS, startProviderServer } from "../../../test/support/providers/index.ts"
import { startMcpShop } from "../../../test/support/providers/mcp-shop.ts"
import { DISCONNECT } from "../../../test/support/providers/raw-server.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const postgres = usePostgres()

const SETTINGS = {
  maxOutputTokens: 300,
  temperature: 0,
  topP: 0.9,
  topK: 40,
  presencePenalty: 0.1,
  frequencyPenalty: 0.2,
  stopSequences: ["END"],
  seed: 7,
  reasoning: "low",
  headers: { "x-team": "support" },
  providerOptions: { openai: { store: false } },
}
const NO_RETRIES = { execution: { retries: { limit: 0 } } }

const createApiError = (statusCode, responseHeaders?) =>
  new APICallError({ message: `Status ${statusCode}`, url: "", requestBodyValues: {}, statusCode, responseHeaders })
const startAgent = (weft, config = {}, rest = {}, request = {}) =>
  weft.start({ graph: graph({ a: agent(config, rest) }), triggerInput: "Hello.", ...request })
const createDataClient = (weft) => createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))

async function openProvider(api, script, spec = {}) {
  const server = await startProviderServer(script)
  onTestFinished(() => server.close())
  const { model } = createClient(api, server.baseURL)
  return { server, weft: await openWeft({ getModel: () => model, ...spec }) }
}

describe("call settings", () => {
  it("are imported from a spec file, and exported unchanged", async () => {
    const client = createDataClient(await openWeft())
    const config = { modelId: "model", prompt: "Help.", userPrompt: "Hi.", ...SETTINGS, fallbackModelIds: ["second"] }
    const files = [
      { path: "_meta.json", content: { formatVersion: 1 } },
      { path: "agents/helper.json", content: { kind: "agent", slug: "helper", name: "Helper", config } },
    ]
    await client.importSpecs({ files })
    const exported = (await client.exportSpecs()).find(({ path }) => path === "agents/helper.json")
    expect(exported.content.config).toMatchObject(config)
  })

  it("reach the model from an inline agent, a stored agent and agent()", async () => {
    const model = scriptedModel("Hi.")
    const weft = await openWeft({ getModel: () => model })
    await (await startAgent(weft, SETTINGS)).result()
    await weft.agents.create({
      name: "Stored",
      body: { modelId: "model", prompt: "Help.", userPrompt: "Hi.", ...SETTINGS },
    })
    await (await weft.start({ graph: graph({ a: node("agent", { agentId: "stored" }) }) })).result()
    await defineAgent({ id: "a", input: z.string(), instructions: "Help.", model, ...SETTINGS }).generate("Hi.")
    expect(model.calls).toMatchObject([SETTINGS, SETTINGS, SETTINGS])
  })

  it.each([
    [{ temperature: -1 }, /config\.temperature/],
    [{ maxOutputTokens: 0.5 }, /config\.maxOutputTokens/],
    [{ reasoning: "lots" }, /config\.reasoning/],
    [{ providerOptions: { store: false } }, /config\.providerOptions\.store/],
    [{ fallbackModelIds: ["missing"] }, /config\.fallbackModelIds: the model "missing" is unknown/],
    [
      { modelId: undefined, systemPrompt: undefined, agentId: "x", seed: 1 },
      /config\.seed belongs in the stored agent/,
    ],
  ])("are validated: %j", async (config, message) => {
    const getModel = (id) => (id === "model" ? scriptedModel("Hi.") : assertUnknown(id))
    await expect(startAgent(await openWeft({ getModel }), config)).rejects.toThrow(message)
  })
  const assertUnknown = (id) => {
    throw new Error(`no model "${id}"`)
  }

  it("keep their providerOptions beside those for a loose schema, and their maxOutputTokens under a budget", async () => {
    const model = scriptedModel({ object: {} })
    const schema = { type: "object", properties: { note: { type: "string" } } }
    const weft = await openWeft({ getModel: () => model })
    await (await startAgent(weft, { ...SETTINGS, schema }, {}, { budget: { maxTokens: 100_000 } })).result()
    const providerOptions = { openai: { store: false, strictJsonSchema: false } }
    expect(model.calls).toMatchObject([{ maxOutputTokens: 300, providerOptions }])
  })

  it("that a provider does not support are warnings in the trace", async () => {
    const { weft } = await openProvider("openai-chat", () => ({ text: "Hi." }))
    const run = await startAgent(weft, { topK: 40 })
    await run.result()
    expect((await run.steps())[1].meta.steps[0].warnings).toEqual(["topK is not supported by this model."])
  })
})

describe("fallback models", () => {
  const listModels = () => [
    { id: "model", label: "", costPerMTok: 1e6 },
    { id: "second", label: "", costPerMTok: 2e6 },
  ]
  async function openWithModels(scripts, spec = {}) {
    const models = Object.fromEntries(Object.entries(scripts).map(([id, script]) => [id, scriptedModel(script)]))
    const countCalls = () => Object.values(models).map(({ calls }) => calls.length)
    return { countCalls, weft: await openWeft({ getModel: (id) => models[id], listModels, ...spec }) }
  }

  it("take over at once, keep the agent's later turns, and are charged", async () => {
    const { weft, countCalls } = await openWithModels(
      {
        model: ({ turn }) => (turn === 0 ? { toolCalls: [{ name: "look" }] } : createApiError(529)),
        second: ({ turn }) => (turn === 1 ? { toolCalls: [{ name: "look" }] } : "Done."),
      },
      { tools: { look: () => "Seen." } },
    )
    const run = await startAgent(weft, { toolIds: ["look"], fallbackModelIds: ["second"] })
    expect([await run.result(), countCalls()]).toEqual([{ text: "Done." }, [2, 2]])

    const events = (await collectEvents(run)).filter(({ type }) => type === "usage" || type === "retry")
    expect(events.map(({ type, modelId, delayMs }) => [type, modelId, delayMs])).toEqual([
      ["usage", "model", undefined],
      ["retry", "model", 0],
      ["usage", "second", undefined],
      ["usage", "second", undefined],
    ])
    const client = createDataClient(weft)
    const usage = { model: { inputTokens: 10, outputTokens: 5 }, second: { inputTokens: 20, outputTokens: 10 } }
    expect((await client.getRun(run.id)).run).toMatchObject({ usage, costUsd: 75 })
    expect(await client.getRunStep({ runId: run.id, path: "a" })).toMatchObject({ costUsd: 75 })
  })

  it("replace the text that the failed model had streamed", async () => {
    const server = await startProviderServer(({ api }) =>
      api === "anthropic" ? { text: "Half of it", cutAfterChunks: 4 } : { text: "Whole." },
    )
    onTestFinished(() => server.close())
    const getModel = (id) => createClient(id === "model" ? "anthropic" : "google", server.baseURL).model
    const run = await startAgent(await openWeft({ getModel }), { stream: true, fallbackModelIds: ["second"] })
    const messages = await Array.fromAsync(readUIMessageStream({ stream: runToUIMessageStream(run) }))
    expect(messages.at(-1).parts.flatMap(({ text }) => text ?? [])).toEqual(["Whole."])
  })

  it("take over from a model that never responds", async () => {
    const { weft } = await openWithModels({ model: hangForever, second: "Done." })
    const run = await startAgent(weft, { fallbackModelIds: ["second"] }, { execution: { timeoutMs: 200 } })
    expect(await run.result()).toEqual({ text: "Done." })
  })

  it("are not called for a rejected request, or in a run that overrides the model", async () => {
    const { weft, countCalls } = await openWithModels({
      model: createApiError(400),
      second: "Done.",
      third: createApiError(500),
    })
    const config = { fallbackModelIds: ["second"] }
    expect(await getRejection((await startAgent(weft, config)).result())).toMatchObject({ statusCode: 400 })
    const overridden = await startAgent(weft, config, NO_RETRIES, { agentOverride: { modelId: "third" } })
    expect(await getRejection(overridden.result())).toMatchObject({ statusCode: 500 })
    expect(countCalls()).toEqual([1, 0, 1])
  })

  it("leave the agent's own model its retries if they fail too", async () => {
    let callCount = 0
    const { weft, countCalls } = await openWithModels({
      model: () => (++callCount < 3 ? createApiError(503) : "Done."),
      second: createApiError(401),
    })
    const run = await startAgent(weft, { fallbackModelIds: ["second"] }, { execution: { retries: { delayMs: 0 } } })
    expect([await run.result(), countCalls()]).toEqual([{ text: "Done." }, [3, 2]])
  })

  it("are not called if the provider may have executed a write", async () => {
    const shop = await startMcpShop(() => DISCONNECT)
    const second = scriptedModel("Done.")
    const weft = await openWeft({
      getModel: (id) => (id === "model" ? shop.model : second),
      tools: { shop: shop.tool },
    })
    const run = await startAgent(weft, { toolIds: ["shop"], fallbackModelIds: ["second"] })
    await getRejection(run.result())
    expect([second.calls.length, (await weft.listWaits()).map(({ kind }) => kind)]).toEqual([0, ["reconciliation"]])
  })

  it("may be objects in agent()", async () => {
    const [model, second, third] = [createApiError(500), createApiError(429), "Done."].map((reply) =>
      scriptedModel(reply),
    )
    const helper = defineAgent({
      id: "a",
      input: z.string(),
      instructions: "Help.",
      model,
      fallbackModels: [second, third],
    })
    expect(await helper.generate("Hi.")).toEqual({ text: "Done." })
  })
})

describe("Anthropic's prompt cache", () => {
  const listMarks = ({ body }) =>
    [{ content: body.system }, ...body.messages].map(({ content }) => content.some((block) => block.cache_control))
  const script = ({ turn, tools }) =>
    turn < 2 && tools.length > 0 ? { toolCalls: [{ name: "look" }] } : { text: "Done." }

  it.each([
    [
      "marks the instructions, and the ends of this request and the last",
      { toolIds: ["look"] },
      [true, false, false, true, false, true],
    ],
    ["marks only the instructions of a prompt that nothing continues", {}, [true, false]],
    ["is off with promptCaching: false", { promptCaching: false }, [false, false]],
    [
      "is left to a host that sets cacheControl",
      { providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } } },
      [false, false],
    ],
  ])("%s", async (_name, config, expected) => {
    const { server, weft } = await openProvider("anthropic", script, { tools: { look: () => "Seen." } })
    await (await startAgent(weft, config)).result()
    expect(listMarks(server.requests.at(-1))).toEqual(expected)
  })
})

describe("cached and reasoning tokens", () => {
  const PRICES = { id: "model", label: "", promptPricePerMTok: 10, completionPricePerMTok: 50 }

  it.each(PROVIDER_APIS)("are recorded and priced on %s", async (api) => {
    const details = api === "anthropic" ? { cacheWriteTokens: 100_000 } : { reasoningTokens: 4000 }
    const usage = { inputTokens: 1_000_000, outputTokens: 10_000, cacheReadTokens: 800_000, ...details }
    const listed = api === "anthropic" ? PRICES : { ...PRICES, cacheReadPricePerMTok: 2, reasoningPricePerMTok: 100 }
    const { weft } = await openProvider(api, () => ({ text: "Hi.", usage }), { listModels: () => [listed] })
    const run = await startAgent(weft, { stream: true })
    expect((await collectEvents(run)).find(({ type }) => type === "usage")).toMatchObject(usage)
    expect((await weft.listRuns())[0].usage).toEqual({ model: usage })
    // Anthropic: 1 + 0.8 + 1.25 + 0.5. The others: 2 + 1.6 + 0.3 + 0.4.
    expect((await createDataClient(weft).getRun(run.id)).run.costUsd).toBe(api === "anthropic" ? 3.55 : 4.3)
  })

  it("are spent from a budget at their own price", async () => {
    const usage = { inputTokens: 100_000, outputTokens: 0, cacheReadTokens: 100_000 }
    const script = ({ turn }) => ({ usage, ...(turn < 3 ? { toolCalls: [{ name: "look" }] } : { text: "Done." }) })
    const { weft } = await openProvider("anthropic", script, {
      listModels: () => [PRICES],
      tools: { look: () => "Seen." },
    })
    const start = (maxCostUsd) =>
      startAgent(weft, { toolIds: ["look"], maxOutputTokens: 20 }, {}, { budget: { maxCostUsd } })
    expect(await (await start(0.41)).result()).toEqual({ text: "Done." })
    expect(await getRejection((await start(0.39)).result())).toMatchObject({ _tag: "BudgetExceededError" })
  })

  it.each([
    ["SQLite", openWeft],
    ["PostgreSQL", (spec) => postgres.openWeft(spec)],
  ])("keep the price of their time on %s, and those without one get today's", async (_name, open) => {
    let costPerMTok
    const tools = { raise: () => void (costPerMTok = (costPerMTok ?? 0) + 500_000) }
    const model = ({ turn }) => (turn < 2 ? { toolCalls: [{ name: "raise" }] } : "Done.")
    const weft = await open({ model, tools, listModels: () => [{ id: "model", label: "", costPerMTok }] })
    const run = await startAgent(weft, { toolIds: ["raise"] })
    await run.result()
    costPerMTok = 100e6
    // Three turns of 15 tokens: without a price, at $0.50 a token, and at $1.
    const costUsd = 1500 + 7.5 + 15
    const client = createDataClient(weft)
    expect((await client.getRun(run.id)).run.costUsd).toBe(costUsd)
    expect((await client.getRunStep({ runId: run.id, path: "a" })).costUsd).toBe(costUsd)
    expect(await client.getDashboard({})).toMatchObject({
      totals: { costUsd },
      models: [{ modelId: "model", inputTokens: 30, costUsd }],
    })
  })

  it("are priced from a fetched catalogue", async () => {
    let costPerMTok = 1e6
    const weft = await openWeft({
      listProviders: () => [{ id: "acme", label: "Acme", kind: "custom" }],
      fetchModelCatalog: async () => [{ id: "model", modelId: "model", label: "Model", costPerMTok }],
    })
    const client = createDataClient(weft)
    await client.refreshModels({ providerId: "acme" })
    const run = await startAgent(weft)
    await run.result()
    costPerMTok = 2e6
    await client.refreshModels({ providerId: "acme" })
    expect((await client.getRun(run.id)).run.costUsd).toBe(15)
  })

  it("count against a cost cap at the price of a fetched catalogue", async () => {
    const weft = await openWeft({
      listProviders: () => [{ id: "acme", label: "Acme", kind: "custom" }],
      listModels: () => [{ id: "model", label: "Model", completionPricePerMTok: 2000 }],
      fetchModelCatalog: async () => [{ id: "model", modelId: "model", label: "Model", costPerMTok: 1000 }],
    })
    const client = createDataClient(weft)
    await client.refreshModels({ providerId: "acme" })
    await weft.setLimits({ maxCostUsdPerMonth: 100 })
    const start = (maxCostUsd) =>
      weft.start({ graph: graph({ a: agent() }), triggerInput: "Hi", budget: { maxCostUsd } })
    const run = await start(50)
    await run.result()
    expect((await client.getRun(run.id)).run.costUsd).toBe(0.02)
    expect((await weft.getLimits()).costUsdThisMonth).toBeCloseTo(0.02, 9)
    await expect((await start(0.01)).result()).rejects.toThrow("The budget is insufficient")
  })

  it("are never incurred outside a budget whose balance could not be read", async () => {
    const maxOutputTokens = []
    const weft = await openWeft({ model: (request) => (maxOutputTokens.push(request.maxOutputTokens), "Hi") })
    const { driver } = weft.db
    const batch = driver.batch.bind(driver)
    driver.batch = async (statements, ...rest) =>
      statements[0].text.includes("AS isOpen") ? statements.map(() => []) : batch(statements, ...rest)
    const budget = { maxTokens: 10_000, maxOutputTokens: 200 }
    await (await weft.start({ graph: graph({ a: agent() }), triggerInput: "Hi", budget })).result()
    expect(maxOutputTokens).toEqual([200])
  })
})

it("a gateway's error keeps its status and Retry-After, and is not charged", async () => {
  let requestCount = 0
  const server = createServer((request, response) => {
    request.resume()
    const error = { type: "rate_limit_exceeded", message: "Slow down." }
    response.writeHead(429, { "content-type": "application/json", "retry-after": requestCount++ === 0 ? "0" : "90" })
    response.end(JSON.stringify({ error }))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  const model = createGateway({ apiKey: "test", baseURL: `http://127.0.0.1:${server.address().port}` })("openai/gpt-5")
  const execution = { retries: { delayMs: 0 } }
  const run = await startAgent(
    await openWeft({ getModel: () => model }),
    {},
    { execution },
    { budget: { maxTokens: 4500 } },
  )
  const retries = []
  for await (const event of run.events()) if (event.type === "retry" && retries.push(event) === 2) break
  expect(retries).toMatchObject([0, 90_000].map((delayMs) => ({ delayMs, error: { statusCode: 429 } })))
})
