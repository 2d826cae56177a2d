import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import { generateText, isStepCount, jsonSchema, Output, streamText, tool } from "ai"
import { describe, expect, it, onTestFinished } from "vitest"
import { z } from "zod"
import { startProviderServer } from "./support/providers/index.ts"

const models = {
  "openai-responses": (settings) => createOpenAI(settings).responses("gpt-5"),
  "openai-chat": (settings) => createOpenAI(settings).chat("gpt-4o"),
  anthropic: (settings) => createAnthropic(settings).messages("claude-sonnet-4-5"),
}
const apis = Object.keys(models)

const lookup = tool({
  description: "Finds an order",
  inputSchema: z.object({ order: z.string() }),
  execute: async ({ order }) => `${order} has shipped`,
})
const toolLoop = { prompt: "Where are my orders?", tools: { lookup }, stopWhen: isStepCount(5) }

const twoLookups = ({ turn }) =>
  turn === 0
    ? {
        reasoning: "Both orders need a look.",
        text: "Let me check.",
        toolCalls: [
          { name: "lookup", input: { order: "A-1" } },
          { name: "lookup", input: { order: "B-2" } },
        ],
      }
    : { text: "Both have shipped 📦.", usage: { inputTokens: 30, outputTokens: 7 } }

/** `tamper` edits the body on its way out, since the clients do not build most malformed requests. */
async function connect(api, script, tamper = (_body) => {}) {
  const server = await startProviderServer(script)
  onTestFinished(() => server.close())
  const tamperingFetch = (url, init) => {
    const body = JSON.parse(init.body)
    tamper(body)
    return fetch(url, { ...init, body: JSON.stringify(body) })
  }
  const model = models[api]({ baseURL: server.baseURL, apiKey: "test", fetch: tamperingFetch })
  return { server, call: { model, maxRetries: 0 } }
}

async function collectStream(options) {
  const result = streamText({ ...options, onError: () => {} })
  const parts = []
  for await (const part of result.stream) {
    if (part.type === "error") throw part.error
    parts.push(part)
  }
  const [text, steps, finishReason] = await Promise.all([result.text, result.steps, result.finishReason])
  return { parts, text, steps, finishReason, output: options.output && (await result.output) }
}

describe.each(apis)("%s", (api) => {
  describe.each([
    ["whole", generateText],
    ["streamed", collectStream],
  ])("%s", (form, generate) => {
    it.each([true, false])("completes a tool conversation (store: %s)", async (store) => {
      const { server, call } = await connect(api, twoLookups)
      const providerOptions = { openai: { store } }
      const result = await generate({ ...call, ...toolLoop, instructions: "Be brief.", providerOptions })

      expect(result.text).toBe("Both have shipped 📦.")
      expect(result.steps[1].usage).toMatchObject({ inputTokens: 30, outputTokens: 7 })
      expect(server.rejections).toEqual([])
      const [first, second] = result.steps[0].toolCalls.map(({ toolCallId }) => toolCallId)
      expect(server.requests[1]).toMatchObject({
        api,
        stream: form === "streamed",
        system: "Be brief.",
        turn: 1,
        toolChoice: "auto",
        tools: [{ name: "lookup", description: "Finds an order", schema: { required: ["order"] } }],
        messages: [
          { role: "user", text: "Where are my orders?" },
          {
            role: "assistant",
            text: "Let me check.",
            ...(api !== "openai-chat" && { reasoning: "Both orders need a look." }),
            toolCalls: [
              { id: first, name: "lookup", input: { order: "A-1" } },
              { id: second, name: "lookup", input: { order: "B-2" } },
            ],
          },
          { role: "tool", callId: first, text: "A-1 has shipped" },
          { role: "tool", callId: second, text: "B-2 has shipped" },
        ],
      })
    })

    it.each(["outputFormat", "jsonTool"])("answers a response schema (%s)", async (structuredOutputMode) => {
      const { server, call } = await connect(api, async () => ({ text: '{"urgent":true}' }))
      const output = Output.object({ schema: z.object({ urgent: z.boolean() }) })
      const providerOptions = { anthropic: { structuredOutputMode } }
      expect((await generate({ ...call, prompt: "Urgent?", output, providerOptions })).output).toEqual({ urgent: true })
      expect(server.requests[0]).toMatchObject({ tools: [], responseSchema: { required: ["urgent"] } })
    })

    it("sends malformed arguments, and takes the error result back", async () => {
      const { server, call } = await connect(api, ({ turn }) =>
        turn === 0 ? { toolCalls: [{ name: "lookup", rawInput: '{"order": "A-' }] } : { text: "Sorry." },
      )
      const result = await generate({ ...call, ...toolLoop })
      expect(result.steps[0].toolCalls).toMatchObject([{ invalid: true }])
      expect(server.requests[1].messages.at(-1)).toMatchObject({ role: "tool", isError: api === "anthropic" })
    })

    it("reports a truncated answer", async () => {
      const { call } = await connect(api, () => ({ text: "It was a dark", truncated: true }))
      expect((await generate({ ...call, prompt: "Go on" })).finishReason).toBe("length")
    })

    it("sends an HTTP error with its headers", async () => {
      const error = { status: 429, message: "Slow down", headers: { "retry-after": "7" } }
      const { server, call } = await connect(api, () => ({ error }))
      await expect(generate({ ...call, prompt: "Hi" })).rejects.toMatchObject({
        statusCode: 429,
        message: "Slow down",
        isRetryable: true,
        responseHeaders: { "retry-after": "7" },
      })
      expect(server.rejections).toEqual([])
    })

    it.each([0, 3])("drops the connection after %i chunks", async (cutAfterChunks) => {
      const { call } = await connect(api, () => ({ text: "one two three", cutAfterChunks }))
      await expect(generate({ ...call, prompt: "Count" })).rejects.toThrow(
        /terminated|Failed to process|Cannot connect/,
      )
    })
  })

  it("splits text and arguments into several deltas", async () => {
    const { call } = await connect(api, twoLookups)
    const { parts } = await collectStream({ ...call, ...toolLoop, stopWhen: isStepCount(1) })
    expect(parts.filter((part) => part.type === "text-delta" && part.text)).toHaveLength(3)
    expect(parts.filter((part) => part.type === "tool-input-delta" && part.delta)).toHaveLength(6)
  })

  it("delivers the chunks before a cut", async () => {
    const { server } = await connect(api, () => ({ text: "one two six", cutAfterChunks: 3 }))
    const model = models[api]({ baseURL: server.baseURL, apiKey: "test" })
    let text = ""
    const reading = async () => {
      for await (const delta of streamText({ model, prompt: "Count", maxRetries: 0 }).textStream) text += delta
    }
    await expect(reading()).rejects.toThrow(/terminated|Failed to process/)
    expect(text).toBe(api === "openai-chat" ? "one two " : "one ")
  })

  it("shows attachments and a forced tool", async () => {
    const { server, call } = await connect(api, () => ({ toolCalls: [{ name: "lookup", input: { order: "A-1" } }] }))
    const content = [
      { type: "file", mediaType: "image/png", data: "AAAA" },
      { type: "file", mediaType: "application/pdf", data: "BBBB" },
    ]
    const toolChoice = { type: "tool", toolName: "lookup" }
    await generateText({ ...call, messages: [{ role: "user", content }], tools: { lookup }, toolChoice })
    expect(server.requests[0]).toMatchObject({
      images: ["data:image/png;base64,AAAA"],
      messages: [{ files: ["data:application/pdf;base64,BBBB"] }],
      toolChoice: { name: "lookup" },
    })
  })
})

describe("rejections", () => {
  async function expectRejection(api, message, options, tamper) {
    const { server, call } = await connect(api, twoLookups, tamper)
    const rejection = { message: expect.stringMatching(message) }
    await expect(generateText({ ...call, ...toolLoop, ...options })).rejects.toMatchObject({
      ...rejection,
      statusCode: 400,
      data: { error: { type: "invalid_request_error" } },
    })
    expect(server.rejections).toMatchObject([{ api, ...rejection }])
  }

  /** Applies `edit` to the history of the second request, which ends with two calls and their results. */
  const editSecondRequest = (edit) => (body) => {
    const history = body.input ?? body.messages
    if (history.length > 1) edit(history)
  }
  const interruption = { role: "user", content: "Hurry up" }

  const brokenHistories = {
    anthropic: [
      ["a call without a result", /without `tool_result`/, (h) => h[2].content.pop()],
      ["a message before the results", /without `tool_result`/, (h) => h.splice(2, 0, interruption)],
      ["text before the results", /without `tool_result`/, (h) => h[2].content.unshift({ type: "text", text: "Hi" })],
      ["two results for a call", /single result/, (h) => h[2].content.push(h[2].content[0])],
      ["a result without a call", /unexpected `tool_use_id`/, (h) => h[1].content.pop()],
      ["a duplicate call id", /must be unique/, (h) => h[1].content.push(h[1].content[2])],
      ["a bad call id", /content\.2\.id/, (h) => (h[1].content[2].id = "lookup:0")],
      ["arguments that are not an object", /content\.2\.input/, (h) => (h[1].content[2].input = "{")],
      ["an empty text block", /must be non-empty/, (h) => (h[1].content[1].text = "")],
      ["a blank text block", /non-whitespace/, (h) => (h[1].content[1].text = "\n")],
      ["empty content", /non-empty content/, (h) => (h[0].content = [])],
      ["an empty error", /is_error/, (h) => Object.assign(h[2].content[0], { is_error: true, content: "" })],
      ["dropped thinking", /Expected `thinking`/, (h) => h[1].content.shift()],
      ["a missing signature", /content\.0\.signature/, (h) => delete h[1].content[0].signature],
      ["an altered signature", /Invalid `signature`/, (h) => (h[1].content[0].signature += "x")],
      ["altered thinking", /Invalid `signature`/, (h) => (h[1].content[0].thinking += " ")],
    ],
    "openai-chat": [
      ["a call without a result", /did not have response/, (h) => h.pop()],
      ["a message before the results", /did not have response/, (h) => h.splice(2, 0, interruption)],
      ["two results for a call", /Duplicate value for 'tool_call_id'/, (h) => h.push(h[2])],
      ["a result without a call", /must be a response/, (h) => h[1].tool_calls.pop()],
      ["a duplicate call id", /Duplicate value for 'tool_calls/, (h) => h[1].tool_calls.push(h[1].tool_calls[0])],
      ["a bad call id", /tool_calls\.0\.id/, (h) => (h[1].tool_calls[0].id = "x".repeat(41))],
      ["empty content", /messages\.0\.content/, (h) => (h[0].content = [])],
      ["an empty assistant message", /got null/, (h) => h.push({ role: "assistant", content: null })],
    ],
    "openai-responses": [
      ["a call without a result", /No tool output/, (h) => h.pop()],
      ["a message before the results", /No tool output/, (h) => h.splice(5, 0, interruption)],
      ["two results for a call", /Duplicate function call output/, (h) => h.push(h[5])],
      ["a result without a call", /No tool call/, (h) => h.splice(4, 1)],
      ["a duplicate call id", /Duplicate function call found/, (h) => (h[4].call_id = h[3].call_id)],
      ["a duplicate item", /Duplicate item/, (h) => h.splice(1, 0, h[1])],
      ["a bad call id", /input\.3\.call_id/, (h) => (h[3].call_id = "x".repeat(65))],
      ["empty content", /input\.0\.content/, (h) => (h[0].content = [])],
      ["a reference it never issued", /'rs_forged' not found/, (h) => (h[1].id = "rs_forged")],
      ["a message without its reasoning", /'message' was provided without/, (h) => h.splice(1, 1)],
      ["a call without its reasoning", /'function_call' was provided without/, (h) => h.splice(1, 2)],
      ["reasoning with nothing after it", /required following item/, (h) => h.splice(2)],
    ],
  }

  describe.each(apis)("%s", (api) => {
    it.each(brokenHistories[api])("rejects %s", (_, message, edit) =>
      expectRejection(api, message, {}, editSecondRequest(edit)),
    )

    it("rejects a bad tool name", () => expectRejection(api, /tools\.0.*name/, { tools: { "orders.find": lookup } }))

    it("rejects a tool choice without tools", () =>
      expectRejection(api, /tool_choice.* only/, {}, (body) => delete body.tools))

    it("rejects a choice of an undeclared tool", () =>
      expectRejection(api, /'refund' not found/, { toolChoice: { type: "tool", toolName: "lookup" } }, (body) => {
        Object.assign(body.tool_choice.function ?? body.tool_choice, { name: "refund" })
      }))

    it("rejects a tool schema that is not an object", () =>
      expectRejection(api, /"object"/, { tools: { lookup: tool({ inputSchema: jsonSchema({ type: "string" }) }) } }))
  })

  it.each([
    ["altered encrypted content", /could not be verified/, (h) => (h[1].encrypted_content += "x")],
    ["missing encrypted content", /not persisted/, (h) => delete h[1].encrypted_content],
    ["a reference", /not persisted/, (h) => (h[1] = { type: "item_reference", id: h[1].id })],
  ])("rejects %s for reasoning that was not stored", (_, message, edit) =>
    expectRejection(
      "openai-responses",
      message,
      { providerOptions: { openai: { store: false } } },
      editSecondRequest(edit),
    ),
  )

  describe.each(["openai-responses", "openai-chat"])("strict mode of %s", (api) => {
    const buildClosedSchema = (properties, required = Object.keys(properties)) => ({
      type: "object",
      properties,
      required,
      additionalProperties: false,
    })
    const optional = buildClosedSchema({ note: { type: "string" } }, [])
    const buildOutputOption = (schema) => ({ output: Output.object({ schema: jsonSchema(schema) }) })

    it.each([
      ["an optional property", /context=\(\).*Missing 'note'/, optional],
      [
        "a nested one",
        /'rows', 'items'.*Missing 'note'/,
        buildClosedSchema({ rows: { type: "array", items: optional } }),
      ],
      ["an open object", /'additionalProperties' is required/, { type: "object", properties: {} }],
      ["a root that is not an object", /got 'type: "array"'/, { type: "array", items: { type: "string" } }],
      ["a property of any type", /must have a 'type'/, buildClosedSchema({ anything: {} })],
      [
        "oneOf",
        /'oneOf' is not permitted/,
        buildClosedSchema({ id: { oneOf: [{ type: "string" }, { type: "number" }] } }),
      ],
    ])("rejects %s", (_, message, schema) => expectRejection(api, message, buildOutputOption(schema)))

    it("applies to a strict tool", () =>
      expectRejection(api, /function 'lookup'.*Missing 'note'/, {
        tools: { lookup: tool({ inputSchema: jsonSchema(optional), strict: true }) },
      }))

    it("can be turned off", async () => {
      const { call } = await connect(api, () => ({ text: "{}" }))
      const providerOptions = { openai: { strictJsonSchema: false } }
      expect(
        (await generateText({ ...call, ...buildOutputOption(optional), prompt: "Hi", providerOptions })).output,
      ).toEqual({})
    })
  })
})

it("aborts a waiting script's signal when the client disconnects", async () => {
  const client = new AbortController()
  const { server, call } = await connect("anthropic", () => {
    client.abort()
    return new Promise(() => {})
  })
  await expect(generateText({ ...call, prompt: "Hi", abortSignal: client.signal })).rejects.toThrow(/abort/)
  await expect.poll(() => server.requests[0].signal.aborted, { timeout: 30_000 }).toBe(true)
})

it("rethrows a script's error on close", async () => {
  const server = await startProviderServer(() => {
    throw new Error("unexpected turn")
  })
  const model = models.anthropic({ baseURL: server.baseURL, apiKey: "test" })
  await expect(generateText({ model, prompt: "Hi" })).rejects.toThrow("unexpected turn")
  await expect(server.close()).rejects.toThrow("unexpected turn")
})
