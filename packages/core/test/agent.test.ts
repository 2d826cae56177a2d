import { APICallError, jsonSchema, tool as aiTool } from "ai"
import { MockLanguageModelV3 } from "ai/test"
import * as Schema from "effect/Schema"
import * as v from "valibot"
import { describe, expect, it } from "vitest"
import { makeBlobRef } from "weft-sdk/engine"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import { z } from "zod"
import { getRejection } from "../../../test/conformance/wait.ts"
import { agent, graph, literal, node, output, ref } from "../../../test/support/graphs.ts"
import { createRecordingTool, createGate, createTestConfig, hangForever } from "../../../test/support/host.ts"

/** Runs one agent. It returns the run's result or `{error}`, with the model's requests. */
async function ask(agentNode, { request = {}, ...spec } = {}) {
  const config = createTestConfig(spec)
  const json = agentNode.nodes ? agentNode : graph({ a: agentNode })
  const result = await runWorkflowUnderConditions({ graph: json, triggerInput: "Hi", config, ...request }).catch(
    (error) => ({ error, steps: error.steps }),
  )
  return { ...result, calls: config.getModel().calls, meta: result.steps?.[1].meta }
}
const stored = (config, contextLength?) => ({
  manifest: [
    {
      kind: "agent",
      id: "ag",
      pinnedVersion: null,
      versionId: "v",
      versionNumber: 3,
      name: "Stored",
      contextLength,
      config: { modelId: "model", prompt: "Help.", userPrompt: "Go.", ...config },
    },
  ],
})
const storedNode = (config = {}) => node("agent", { agentId: "ag", ...config })
const buildCallReply = (name, input = {}) => ({ toolCalls: [{ name, input }] })
const getLastResult = ({ prompt }) => prompt.at(-1).content[0].output
const apiError = (statusCode) =>
  new APICallError({ message: `HTTP ${statusCode}`, statusCode, url: "", requestBodyValues: {} })
const createObedientModel = (reply) => (request) => (request.toolChoice.type === "none" ? "Answer." : reply)

describe("messages", () => {
  it.each([
    ["Hi", [["user", "Hi"]]],
    [{ n: 1, messages: [] }, [["user", '{\n  "n": 1,\n  "messages": []\n}']]],
    [
      {
        messages: [
          { role: "user", parts: [{ type: "text", text: "UI" }] },
          { role: "assistant", content: "Model" },
        ],
      },
      [
        ["user", "UI"],
        ["assistant", "Model"],
      ],
    ],
  ])("of an inline agent come from its input: %j", async (triggerInput, expected) => {
    const { calls } = await ask(agent(), { request: { triggerInput } })
    expect(calls[0].prompt.slice(1).map(({ role, content }) => [role, content[0].text])).toEqual(expected)
  })

  it("of a stored agent are its prompts, with the node's inputs over the run's variables", async () => {
    const request = {
      ...stored({ prompt: "For ${org}, $${org}.", userPrompt: "${q} ${who}" }),
      promptVariables: { org: "Acme", q: "run" },
    }
    const { calls, meta } = await ask(storedNode({ inputs: { q: literal({ id: 1 }), who: ref("t", "nobody") } }), {
      request,
    })
    expect(calls[0].prompt).toMatchObject([{ content: "For Acme, ${org}." }, { content: [{ text: '{"id":1} ' }] }])
    expect(meta).toMatchObject({
      agentId: "ag",
      agentVersion: 3,
      model: "model",
      totalUsage: { inputTokens: 10, outputTokens: 5 },
    })
  })

  it("are never sent with an unknown variable", async () => {
    const { error, calls } = await ask(agent({ systemPrompt: "Help ${orgname}." }), {
      request: { promptVariables: { orgName: "Acme" } },
    })
    expect([error.message, calls]).toEqual([
      expect.stringContaining('${orgname}, which has no value. Did you mean "orgName"?'),
      [],
    ])
  })

  it("carry images on the last user message, and the text of blobs", async () => {
    const triggerInput = { photo: makeBlobRef({ key: "photo" }), doc: makeBlobRef({ key: "doc" }) }
    const imageInputs = {
      a: ref("t", "photo"),
      b: literal(null),
      c: literal({ url: "https://example.com/c.png", mediaType: "image/png" }),
    }
    const resolvers = {
      resolveImageRef: async () => ({ url: "data:image/gif;base64,R0lG", mediaType: "image/gif" }),
      resolveBlobRef: async ({ key }) => `<${key}>`,
    }
    const { calls } = await ask(storedNode({ imageInputs, inputs: { doc: ref("t", "doc") } }), {
      request: { ...stored({ userPrompt: "${doc}" }), triggerInput },
      ...resolvers,
    })
    expect(calls[0].prompt[1].content).toMatchObject([
      { text: "<doc>" },
      { mediaType: "image/gif" },
      { mediaType: "image/png" },
    ])
  })
})

describe("tools", () => {
  it("of one turn run at once, and each is in the trace", async () => {
    const [first, second] = [createGate(), createGate()]
    const tools = {
      a: () => (first.open(), second.pass()).then(() => "A"),
      b: () => (second.open(), first.pass()).then(() => "B"),
    }
    const { output, meta } = await ask(agent({ toolIds: ["a", "b"] }), {
      tools,
      model: [{ toolCalls: [{ name: "a" }, { name: "b" }] }, "Both."],
    })
    expect(output).toEqual({ text: "Both." })
    expect(meta.steps).toMatchObject([
      {
        stepNumber: 0,
        toolCalls: [
          { toolName: "a", output: "A" },
          { toolName: "b", output: "B" },
        ],
      },
      { text: "Both." },
    ])
  })

  it.each([
    ["zod", z.object({ n: z.string().transform(Number) })],
    ["valibot", v.object({ n: v.pipe(v.string(), v.transform(Number)) })],
    ["Effect", Schema.Struct({ n: Schema.FiniteFromString })],
  ])("with a %s schema are declared to the model, and parse their arguments once", async (_name, inputSchema) => {
    const count = createRecordingTool(undefined, { inputSchema })
    const { calls } = await ask(agent({ toolIds: ["count"] }), {
      tools: { count },
      model: [buildCallReply("count", { n: "4" }), "Done."],
    })
    expect(calls[0].tools[0].inputSchema).toMatchObject({
      type: "object",
      properties: { n: { type: "string" } },
      required: ["n"],
    })
    expect(count.calls[0].args).toEqual({ n: 4 })
  })

  it("may be AI SDK tools, which can stream and show the model less than they return", async () => {
    const search = aiTool({
      inputSchema: jsonSchema({ type: "object", properties: { q: { type: "string" } }, required: ["q"] }),
      async *execute({ q }) {
        yield "searching"
        yield { hits: [q, q] }
      },
      toModelOutput: ({ output }) => ({ type: "text", value: `${output.hits.length} hits` }),
    })
    const tools = { search: { kind: "ai-tool", build: () => search, inputSchema: undefined } }
    const { calls, meta } = await ask(agent({ toolIds: ["search"] }), {
      tools,
      model: [buildCallReply("search"), buildCallReply("search", { q: "x" }), "Done."],
    })
    expect([getLastResult(calls[1]).type, getLastResult(calls[2])]).toEqual([
      "error-text",
      { type: "text", value: "2 hits" },
    ])
    expect(meta.steps[1].toolCalls[0].output).toEqual({ hits: ["x", "x"] })
  })

  it("get a malformed call repaired once, and send invalid or unknown ones back to the model", async () => {
    const pay = createRecordingTool(undefined, { inputSchema: z.object({ amount: z.number() }) })
    const turns = [
      buildCallReply("pay", "{amount: 5,"),
      buildCallReply("pay", { amount: "five" }),
      buildCallReply("steal"),
      buildCallReply("pay", "{{"),
      "Done.",
    ]
    let repairs = 0
    const model = ({ turn, tools }) => (tools ? turns[turn] : repairs++ ? "still not JSON" : { object: { amount: 5 } })
    const { calls, meta } = await ask(agent({ toolIds: ["pay"] }), { tools: { pay }, model })
    expect([pay.calls.map(({ args }) => args), repairs]).toEqual([[{ amount: 5 }], 2])
    const results = calls
      .at(-1)
      .prompt.filter(({ role }) => role === "tool")
      .map(({ content }) => content[0].output)
    expect(results).toMatchObject([
      { type: "json" },
      { value: expect.stringContaining("amount") },
      { value: expect.stringContaining("steal") },
      { type: "error-text" },
    ])
    expect(meta.totalUsage.inputTokens).toBe(70)
  })

  it("that may have taken effect are not called again with the same arguments", async () => {
    const refund = createRecordingTool(() => Promise.reject(new Error("connection reset")))
    const model = [
      buildCallReply("refund", { id: 1, sum: 5 }),
      buildCallReply("refund", { sum: 5, id: 1 }),
      buildCallReply("refund", { id: 2 }),
      "Sorry.",
    ]
    const { calls } = await ask(agent({ toolIds: ["refund"] }, { execution: { retries: { limit: 5 } } }), {
      tools: { refund },
      model,
    })
    expect(refund.calls.map(({ args }) => args.id)).toEqual([1, 2])
    expect(getLastResult(calls[2]).value).toContain("not made again")
  })

  it("are retried alone, and are logged if informUser is dynamic", async () => {
    const look = createRecordingTool(() => (look.calls.length < 3 ? Promise.reject(new Error("busy")) : "seen"), {
      sideEffect: "read",
      statusLabel: "Looking for ${q}",
    })
    const informUser = { mode: "dynamic", reasoning: true }
    const { calls, logs } = await ask(agent({ toolIds: ["look"] }, { informUser }), {
      tools: { look },
      model: [{ ...buildCallReply("look", { q: "keys" }), reasoning: "Hm." }, "Done."],
    })
    expect([calls.length, look.calls.length, logs.map(({ message }) => message)]).toEqual([
      2,
      3,
      ["Hm.", "Looking for keys"],
    ])
  })
})

describe("answers", () => {
  const schema = { type: "object", properties: { n: { type: "integer", minimum: 1 } }, required: ["n"] }

  it("that are structured may follow tool calls, and are asked for once more if invalid", async () => {
    const { output, calls } = await ask(agent({ schema, toolIds: ["look"] }), {
      tools: { look: createRecordingTool() },
      model: [buildCallReply("look"), { object: { n: 0 } }, { object: { n: 2 } }],
    })
    expect(output).toEqual({ n: 2 })
    expect(calls[2].prompt.at(-1).content[0].text).toMatch(/n: 0 is less than 1/)
    const twice = await ask(agent({ schema }), { model: "Not JSON." })
    expect([twice.error.code, twice.calls.length]).toEqual(["invalid-output", 2])
  })

  it("of yes or no decide the route", async () => {
    const json = graph({ a: agent({ output: { kind: "boolean" } }), o2: output() }, "t>a?yes>o a?no>o2")
    expect(await ask(json, { model: { object: { answer: false, reason: "Spam" } } })).toMatchObject({
      outputNodeId: "o2",
      output: { answer: false, reason: "Spam" },
    })
  })

  it("are never blank, and a model that calls tools forever ends in one or in a typed error", async () => {
    expect((await ask(agent(), { model: " " })).error).toMatchObject({ _tag: "AgentError", code: "no-answer" })
    const look = createRecordingTool()
    const looping = agent({ toolIds: ["look"], maxSteps: 3 })
    expect(
      (await ask(looping, { tools: { look }, model: createObedientModel(buildCallReply("look")) })).output,
    ).toEqual({
      text: "Answer.",
    })
    expect((await ask(looping, { tools: { look }, model: buildCallReply("look") })).error).toMatchObject({
      _tag: "AgentError",
      code: "turn-limit",
    })
    expect(look.calls).toHaveLength(4)
  })

  it.each([
    ["its token budget", stored({ toolTokenBudget: 2000, toolIds: ["look"], maxTurns: 50 }), 3, "stoppedOnTokenBudget"],
    [
      "its context window, without contextManagement",
      stored({ toolIds: ["look"], maxTurns: 50, contextManagement: false }, 1200),
      2,
      "stoppedOnContextLimit",
    ],
  ])("are forced once an agent reaches %s", async (_name, request, turns, flag) => {
    const model = createObedientModel({ ...buildCallReply("look"), usage: { inputTokens: 900, outputTokens: 100 } })
    const { calls, meta } = await ask(storedNode(), { request, tools: { look: createRecordingTool() }, model })
    expect([calls.length, meta[flag]]).toEqual([turns, true])
  })

  it("follow the run's overrides", async () => {
    const request = {
      ...stored({ toolIds: ["look"], requireToolFirstTurn: true }),
      agentOverride: { prompt: "Other." },
    }
    const spec = {
      tools: { look: createRecordingTool() },
      model: ({ tools, turn }) => (tools && !turn ? buildCallReply("look") : "Done."),
    }
    expect((await ask(storedNode(), { ...spec, request })).calls[0]).toMatchObject({
      toolChoice: { type: "required" },
      prompt: [{ content: "Other." }, {}],
    })
    expect(
      (await ask(storedNode(), { ...spec, request: { ...request, freezeTools: true } })).calls[0].tools,
    ).toBeUndefined()
  })
})

describe("a model's failure", () => {
  it.each([
    ["an error of unknown cause is retried", () => new Error("Unexpected."), 4, "ModelError"],
    ["a 400 is not", () => apiError(400), 1, "ModelError"],
    ["running out of time is not", hangForever, 1, "StepTimeoutError"],
  ])("%s", async (_name, model, attempts, _tag) => {
    const { error, calls } = await ask(agent({}, { execution: { timeoutMs: 500 } }), { model })
    expect([error._tag, calls.length]).toEqual([_tag, attempts])
  })
})

it.each([undefined, () => {}])(
  "the sample chat graph runs unchanged on a model that cannot stream (listener: %s)",
  async (onEvent) => {
    const sample = (await import("../../../test/cases/chat.json", { with: { type: "json" } })).default
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } }
    const reply = { content: [{ type: "text", text: "hi" }], finishReason: { unified: "stop" }, usage, warnings: [] }
    const config = createTestConfig({
      getModel: () => new MockLanguageModelV3({ doGenerate: async () => reply }),
      tools: { search_docs: createRecordingTool() },
      triggers: { chat_message: { description: "", inputSchema: z.object({ userText: z.string() }) } },
    })
    const running = (promptVariables) =>
      runWorkflowUnderConditions({
        graph: sample,
        triggerInput: { userText: "hello" },
        config,
        runContext: { promptVariables },
        onEvent,
      })
    const { output, steps } = await running({ orgName: "Acme" })
    expect([output, steps.map(({ nodeKind }) => nodeKind)]).toEqual([{ text: "hi" }, ["trigger", "agent", "output"]])
    expect(await getRejection(running({}))).toMatchObject({ _tag: "NodeError" })
  },
)
