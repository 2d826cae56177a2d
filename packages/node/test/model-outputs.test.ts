import { generateText, isStepCount, readUIMessageStream, tool as aiTool } from "ai"
import { describe, expect, it, onTestFinished } from "vitest"
import { agent as defineAgent, makeBlobRef, runToUIMessageStream, tool } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { startReceiver } from "../../../test/conformance/tracing.ts"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { agent, graph } from "../../../test/support/graphs.ts"
import { createClient, PROVIDER_APIS, startProviderServer } from "../../../test/support/providers/index.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const PNG = "iVBORw0KGgoAAAANSUhEUg=="
const search = { query: "weft", url: "https://source.example/page" }

async function startProvider(api, script) {
  const server = await startProviderServer(script)
  onTestFinished(() => server.close())
  return { server, ...createClient(api, server.baseURL) }
}
const toEntry = (built) => ({ kind: "ai-tool", build: () => built, inputSchema: undefined, description: "" })
const startAgent = (weft, config) => weft.start({ graph: graph({ a: agent(config) }), triggerInput: "Hello." })
const readUiParts = async (run) =>
  (await Array.fromAsync(readUIMessageStream({ stream: runToUIMessageStream(run) }))).at(-1).parts

describe.each([true, false])("with stream: %s", (stream) => {
  it("a provider's search and its sources reach the events, the steps and the UI", async () => {
    const { model, searchTool } = await startProvider("anthropic", () => ({ search, text: "Found." }))
    const weft = await openWeft({ getModel: () => model, tools: { search: toEntry(searchTool) } })
    const run = await startAgent(weft, { stream, toolIds: ["search"] })
    expect(await run.result()).toEqual({ text: "Found." })

    const source = { sourceType: "url", url: search.url, title: "Page" }
    expect((await collectEvents(run)).filter(({ type }) => type === "source")).toMatchObject([{ source }])
    const toolCalls = [{ toolName: "search", providerExecuted: true, input: { query: "weft" } }]
    expect((await run.steps())[1].meta.steps).toMatchObject([{ sources: [source], toolCalls }])
    expect((await readUiParts(run)).slice(1)).toMatchObject([
      { type: "text", text: "Found." },
      { type: "tool-search", state: "output-available", providerExecuted: true },
      { type: "source-url", url: search.url, title: "Page" },
    ])
  })

  it("a generated image is an answer, and reaches the events, the steps and the UI", async () => {
    const { model } = await startProvider("google", () => ({ image: PNG }))
    const run = await startAgent(await openWeft({ getModel: () => model }), { stream })
    const file = { mediaType: "image/png", url: `data:image/png;base64,${PNG}` }
    expect(await run.result()).toEqual({ text: "", files: [file] })
    expect((await collectEvents(run)).filter(({ type }) => type === "file")).toMatchObject([file])
    expect((await run.steps())[1].meta.steps[0].files).toEqual([file])
    expect((await readUiParts(run)).filter(({ type }) => type === "file")).toMatchObject([file])
  })
})

describe("an answer's schema", () => {
  const schema = {
    type: "object",
    properties: { cents: { type: "integer" } },
    required: ["cents"],
    additionalProperties: false,
  }

  it.each(PROVIDER_APIS)("is in the prompt only if %s has no structured output", async (api) => {
    const { server, model } = await startProvider(api, () => ({ text: '{"cents":5}' }))
    expect(await (await startAgent(await openWeft({ getModel: () => model }), { schema })).result()).toEqual({
      cents: 5,
    })
    const [{ system, responseSchema }] = server.requests
    const isInPrompt = api === "compatible"
    expect([system.includes(JSON.stringify(schema)), responseSchema === undefined]).toEqual([isInPrompt, isInPrompt])
  })

  it("is in the prompt of a model that is listed without structuredOutput", async () => {
    const model = scriptedModel({ object: { cents: 5 } })
    const listModels = () => [{ id: "model", label: "", capabilities: { structuredOutput: false } }]
    await (await startAgent(await openWeft({ getModel: () => model, listModels }), { schema })).result()
    expect([model.calls[0].prompt[0].content.includes('"cents"'), model.calls[0].responseFormat]).toEqual([
      true,
      undefined,
    ])
  })
})

it("an AI SDK tool behaves as it does under generateText", async () => {
  async function observe(runAgent) {
    const log = []
    const describeOptions = ({ toolCallId, messages }) => [toolCallId, messages.map(({ role }) => role)]
    const screenshot = aiTool({
      description: () => "A computed description.",
      inputSchema: z.object({ scale: z.number() }),
      inputExamples: [{ input: { scale: 2 } }],
      onInputStart: (options) => void log.push(["start", ...describeOptions(options)]),
      onInputAvailable: (options) => void log.push(["available", options.input, ...describeOptions(options)]),
      async *execute(input, options) {
        log.push(["execute", input, ...describeOptions(options)])
        yield { bytes: new Uint8Array() }
        yield { bytes: Uint8Array.fromBase64(PNG) }
      },
      toModelOutput: ({ output }) => ({
        type: "content",
        value: [
          { type: "file", mediaType: "image/png", data: { type: "data", data: output.bytes } },
          { type: "file", mediaType: "image/png", data: { type: "url", url: new URL("https://files.example/a.png") } },
        ],
      }),
    })
    const script = ({ turn }) =>
      turn < 2 ? { toolCalls: [{ name: "screenshot", id: `call_${turn}`, input: { scale: 1 } }] } : { text: "Done." }
    const { server, model } = await startProvider("anthropic", script)
    await runAgent(model, screenshot)
    const { tools, messages } = server.requests.at(-1).body
    return {
      log,
      messages,
      tools: tools.map(({ name, description, input_examples }) => [name, description, input_examples]),
    }
  }
  const expected = await observe((model, screenshot) =>
    generateText({ model, tools: { screenshot }, prompt: "Hello.", stopWhen: isStepCount(5) }),
  )
  const actual = await observe(async (model, screenshot) => {
    const weft = await openWeft({ getModel: () => model, tools: { screenshot: toEntry(screenshot) } })
    await (await startAgent(weft, { toolIds: ["screenshot"], promptCaching: false })).result()
  })
  expect(expected.log).toHaveLength(6)
  expect(actual).toEqual(expected)
})

describe("an image that tool() returns", () => {
  const createPhotographer = (model, data) => {
    const photo = tool({
      id: "photo",
      input: z.object({}),
      output: z.any(),
      execute: () => ({ data }),
      toModelOutput: ({ data }) => ({
        type: "content",
        value: [
          { type: "text", text: "A photo." },
          { type: "file", mediaType: "image/png", data },
        ],
      }),
    })
    return defineAgent({ id: "a", input: z.string(), instructions: "Help.", model, tools: { photo } })
  }
  const script = ({ turn }) => (turn === 0 ? { toolCalls: [{ name: "photo" }] } : { text: "Done." })

  it.each(PROVIDER_APIS)("reaches %s as an image, not as text", async (api) => {
    const { server, model } = await startProvider(api, script)
    await createPhotographer(model, Uint8Array.fromBase64(PNG)).generate("Look.")
    const { messages, body } = server.requests[1]
    expect(JSON.stringify(body)).toContain(PNG)
    expect(messages.find(({ role }) => role === "tool").text).toMatch(/^A photo\.(\n\[A file of type image\/png\])?$/)
  })

  it("may be a blob ref", async () => {
    const { server, model } = await startProvider("openai-chat", script)
    const config = {
      resolveImageRef: async ({ key }) => ({ url: `https://files.example/${key}`, mediaType: "image/png" }),
    }
    await createPhotographer(model, makeBlobRef({ key: "a.png" })).generate("Look.", { config })
    expect(server.requests[1].images).toEqual(["https://files.example/a.png"])
  })
})

it("Gemini is offered a tool whose name starts with a digit", async () => {
  const { model } = await startProvider("google", ({ turn, tools, messages }) =>
    turn === 0 ? { toolCalls: [{ name: tools[0].name }] } : { text: messages.at(-1).text },
  )
  const weft = await openWeft({ getModel: () => model, tools: { "2fa": () => "Checked." } })
  expect(await (await startAgent(weft, { toolIds: ["2fa"] })).result()).toEqual({ text: "Checked." })
})

it("each model call has a span with the GenAI attributes", async () => {
  const usage = { inputTokens: 100, outputTokens: 9, cacheReadTokens: 60, cacheWriteTokens: 30 }
  const { server } = await startProvider("anthropic", ({ api, turn }) => {
    if (api === "google") return { error: { status: 503 } }
    return turn === 0 ? { toolCalls: [{ name: "look", id: "call_1", input: { q: 1 } }] } : { text: "Done.", usage }
  })
  const { otlpEndpoint, spans, getAttributes } = await startReceiver()
  const weft = await openWeft({
    getModel: (id) => createClient(id === "model" ? "google" : "anthropic", server.baseURL).model,
    tools: { look: () => "Seen." },
    telemetry: { otlpEndpoint, includeContent: true },
  })
  await (await startAgent(weft, { toolIds: ["look"], temperature: 0.5, fallbackModelIds: ["second"] })).result()
  const listChatSpans = () => spans.filter(({ name }) => name.startsWith("chat "))
  await waitUntil(() => expect(listChatSpans()).toHaveLength(3))

  expect(getAttributes("chat gemini-3-pro-preview")).toMatchObject({
    "gen_ai.provider.name": "gcp.gemini",
    "error.type": "ModelError",
  })
  const last = Object.fromEntries(listChatSpans()[2].attributes.map(({ key, value }) => [key, Object.values(value)[0]]))
  expect(last).toMatchObject({
    "gen_ai.provider.name": "anthropic",
    "gen_ai.request.model": "claude-sonnet-4-5",
    "gen_ai.request.temperature": 0.5,
    "gen_ai.response.id": expect.stringMatching(/^msg_/),
    "gen_ai.response.model": "claude-sonnet-4-5",
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.cache_read.input_tokens": 60,
    "gen_ai.usage.cache_creation.input_tokens": 30,
    "weft.model.id": "second",
  })
  const createText = (content) => [{ type: "text", content }]
  expect(
    ["system_instructions", "input.messages", "output.messages"].map((name) => JSON.parse(last[`gen_ai.${name}`])),
  ).toEqual([
    createText("Help."),
    [
      { role: "user", parts: createText("Hello.") },
      { role: "assistant", parts: [{ type: "tool_call", id: "call_1", name: "look", arguments: { q: 1 } }] },
      { role: "tool", parts: [{ type: "tool_call_response", id: "call_1", response: "Seen." }] },
    ],
    [{ role: "assistant", parts: createText("Done."), finish_reason: "stop" }],
  ])
})
