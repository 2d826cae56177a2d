import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import { Validator } from "@cfworker/json-schema"
import { describe, expect, it, onTestFinished } from "vitest"
import { z } from "zod"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection, waitForStatus, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { agent, graph } from "../../../test/support/graphs.ts"
import { createRecordingTool } from "../../../test/support/host.ts"
import { startProviderServer } from "../../../test/support/providers/index.ts"
import { sqliteBackend } from "../../../test/support/sqlite.ts"

const apiKey = "sk-never-to-be-stored"
const clients = {
  "OpenAI Responses": (baseURL) => createOpenAI({ baseURL, apiKey }).responses("gpt-5"),
  "OpenAI Chat": (baseURL) => createOpenAI({ baseURL, apiKey }).chat("gpt-4o"),
  Anthropic: (baseURL) => createAnthropic({ baseURL, apiKey })("claude-sonnet-4-5"),
}
const fastRetries = { execution: { retries: { delayMs: 0 } } }

describe.each(Object.keys(clients))("%s", (name) => {
  async function open(script, tools = {}) {
    const server = await startProviderServer(script)
    onTestFinished(() => server.close())
    return { server, ...(await sqliteBackend.open({ tools, getModel: () => clients[name](server.baseURL) })) }
  }
  const buildReasoning = (reasoning) => (name === "OpenAI Chat" ? {} : { reasoning })

  it("completes a streamed conversation with tools, across a restart and a denial", async () => {
    const look = createRecordingTool(({ q }) => ({ found: q }), {
      sideEffect: "read",
      inputSchema: z.object({ q: z.string(), limit: z.number().default(5) }),
    })
    const turns = [
      {
        ...buildReasoning("Two things to find."),
        text: "Looking.",
        toolCalls: ["lamp", "desk"].map((q) => ({ name: "look", input: { q } })),
      },
      {
        ...buildReasoning("Now to pay."),
        toolCalls: [
          { name: "pay", input: {} },
          { name: "look", input: { q: 7 } },
          { name: "quiet", input: {} },
        ],
      },
      { text: "Both are found, and nothing was paid.", usage: { inputTokens: 70, outputTokens: 9 } },
    ]
    const tools = { look, pay: createRecordingTool(undefined, { needsApproval: true }), quiet: () => "" }
    const { server, weft, restart } = await open(({ turn }) => turns[turn], tools)
    const run = await weft.start({
      graph: graph({ a: agent({ toolIds: Object.keys(tools), stream: true, maxSteps: 3 }) }),
      triggerInput: "Find them.",
    })
    // A restart amid the turn's other calls would leave one of them to be reconciled.
    await waitForStatus(run, "waiting")
    const [wait] = await waitForOpenWaits(weft, run)
    await restart()
    await weft.decide(wait.id, { approved: false })

    expect(await run.result()).toEqual({ text: turns[2].text })
    expect(server.rejections).toEqual([])
    expect(server.requests.map(({ stream }) => stream)).toEqual([true, true, true])
    const assistants = server.requests[2].messages.filter(({ role }) => role === "assistant")
    expect(assistants.map(({ reasoning }) => reasoning)).toEqual([turns[0].reasoning, turns[1].reasoning])
    expect(look.calls.map(({ args }) => args)).toEqual([
      { q: "lamp", limit: 5 },
      { q: "desk", limit: 5 },
    ])
    const events = await collectEvents(run)
    expect(
      events
        .filter(({ type, turn }) => type === "text" && turn === 2)
        .map(({ delta }) => delta)
        .join(""),
    ).toBe(turns[2].text)
    expect(events.findLast(({ type }) => type === "usage")).toMatchObject({ inputTokens: 70, outputTokens: 9 })
  })

  it("takes a schema with optional fields, defaults, unions and records", async () => {
    const shape = z.object({
      note: z.string().optional(),
      n: z.number().default(1),
      id: z.union([z.string(), z.number()]),
      tags: z.record(z.string(), z.string()),
    })
    const answer = { id: 4, tags: { a: "b" } }
    const script = ({ turn }) =>
      turn ? { text: JSON.stringify(answer) } : { toolCalls: [{ name: "save", input: answer }] }
    const { server, weft } = await open(script, { save: createRecordingTool(undefined, { inputSchema: shape }) })
    const run = await weft.start({
      graph: graph({ a: agent({ toolIds: ["save"], schema: z.toJSONSchema(shape, { io: "input" }) }) }),
    })
    expect(await run.result()).toEqual(answer)
    expect(server.rejections).toEqual([])
  })

  const Tree = z.array(
    z.object({
      name: z.string(),
      get children() {
        return Tree
      },
    }),
  )
  it.each([
    ["an array", z.array(z.string()), ["a", "b"]],
    ["a choice", z.enum(["yes", "no"]), "no"],
    ["a union", z.union([z.object({ a: z.number() }), z.object({ answer: z.string() })]), { answer: "b" }],
    ["a recursive array", Tree, [{ name: "a", children: [{ name: "b", children: [] }] }]],
  ])("takes %s as its answer", async (_, shape, answer) => {
    const { server, weft } = await open(() => ({ text: JSON.stringify({ answer }) }))
    const run = await weft.start({ graph: graph({ a: agent({ schema: z.toJSONSchema(shape) }) }) })
    expect(await run.result()).toEqual(answer)
    expect(server.rejections).toEqual([])
    const validator = new Validator(server.requests[0].responseSchema)
    expect([{ answer }, answer].map((value) => validator.validate(value).valid)).toEqual([true, false])
  })

  it("names a tool whose input is not an object, without asking the model", async () => {
    const { server, weft } = await open(() => ({ text: "Done." }), {
      shout: createRecordingTool(undefined, { inputSchema: z.string() }),
    })
    const run = await weft.start({ graph: graph({ a: agent({ toolIds: ["shout"] }) }) })
    await expect(run.result()).rejects.toThrow('it cannot call "shout"')
    expect(server.requests).toEqual([])
  })

  it("retries a 429 and a broken stream, and repairs a malformed call", async () => {
    const look = createRecordingTool()
    const replies = [
      { error: { status: 429, headers: { "retry-after": "0" } } },
      { toolCalls: [{ name: "look", rawInput: '{"q": lamp}' }] },
      { text: '{"q": "lamp"}' },
      { text: "This answer will never be finished, as it breaks off.", cutAfterChunks: 4 },
      { text: "Found." },
    ]
    const { server, weft } = await open(() => replies.shift(), { look })
    const run = await weft.start({ graph: graph({ a: agent({ toolIds: ["look"], stream: true }, fastRetries) }) })
    expect(await run.result()).toEqual({ text: "Found." })
    expect([look.calls.map(({ args }) => args), replies, server.rejections]).toEqual([[{ q: "lamp" }], [], []])
  })

  it("retries an overload, as a status and amid a stream, but not a bad request amid one", async () => {
    const replies = [
      { error: { status: 529 } },
      { text: "Half of it", error: { status: 529, inStream: true } },
      {
        text: "Half of it",
        error: { status: 400, message: "Too long.", code: "context_length_exceeded", inStream: true },
      },
    ]
    const { server, weft } = await open(() => replies.shift())
    const run = await weft.start({ graph: graph({ a: agent({ stream: true }, fastRetries) }) })
    await expect(run.result()).rejects.toThrow("Too long.")
    expect(server.requests).toHaveLength(3)
  })

  it.each([{ stream: true }, { stream: false }, { schema: { type: "object" } }])(
    "fails an answer that a filter stopped, with %j",
    async (config) => {
      const { weft } = await open(() => ({ text: "First you take", filtered: true }))
      const run = await weft.start({ graph: graph({ a: agent(config) }) })
      expect(await getRejection(run.result())).toMatchObject({ _tag: "AgentError", code: "no-answer" })
    },
  )

  const buildToolCallReply = (name) => ({ toolCalls: [{ name, input: {} }] })
  const schema = { type: "object", properties: { a: { type: "number" } }, required: ["a"], additionalProperties: false }

  describe.each([true, false])("with stream: %s", (stream) => {
    async function answer(replies, config, tools) {
      const { server, weft } = await open((request) => {
        const reply = replies.shift()
        return typeof reply === "function" ? reply(request) : reply
      }, tools)
      const run = await weft.start({ graph: graph({ a: agent({ ...config, stream }, fastRetries) }) })
      const outcome = await run.result().catch((error) => error)
      expect(server.rejections).toEqual([])
      return outcome
    }

    it("makes no call from a turn that a filter or the token limit stopped", async () => {
      const pay = createRecordingTool()
      const filtered = [{ ...buildToolCallReply("pay"), filtered: true }]
      expect(await answer(filtered, { toolIds: ["pay"] }, { pay })).toMatchObject({ code: "no-answer" })
      const cutOff = [{ toolCalls: [{ name: "pay", rawInput: "" }], truncated: true }, { text: "Sorry." }]
      expect(await answer(cutOff, { toolIds: ["pay"] }, { pay })).toEqual({ text: "Sorry." })
      expect(pay.calls).toEqual([])
    })

    it("continues after blank text, an invented tool, and reasoning alone", async () => {
      const replies = [
        { text: "\n\n", ...buildToolCallReply("look") },
        buildToolCallReply("multi_tool_use.parallel"),
        buildReasoning("Hm."),
        { text: '{"a":1}' },
      ]
      expect(await answer(replies, { toolIds: ["look"], schema }, { look: createRecordingTool() })).toEqual({ a: 1 })
    })

    it("offers a tool whose id no provider takes as a name", async () => {
      const [id, tool] = [`crm.people/find ${"x".repeat(70)}`, createRecordingTool()]
      const replies = [({ tools }) => buildToolCallReply(tools[0].name), { text: "Found." }]
      expect(await answer(replies, { toolIds: [id] }, { [id]: tool })).toEqual({ text: "Found." })
      expect(tool.calls).toHaveLength(1)
    })
  })

  it.each([
    ...(name === "Anthropic" ? [] : [{ status: 429, code: "insufficient_quota" }]),
    { status: 500, headers: { "x-should-retry": "false" } },
  ])("does not retry %j", async (error) => {
    const { server, weft } = await open(() => ({ error }))
    const run = await weft.start({ graph: graph({ a: agent({}, fastRetries) }) })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ModelError", retryable: false })
    expect(server.requests).toHaveLength(1)
  })

  it("does not retry a 400, and stores no key", async () => {
    const { server, weft } = await open(() => ({ error: { status: 400, message: "The prompt is too long." } }))
    const run = await weft.start({ graph: graph({ a: agent({}, fastRetries) }) })
    const error = await getRejection(run.result())
    expect(error).toMatchObject({ _tag: "ModelError", statusCode: 400, message: expect.stringContaining("too long") })
    expect(server.requests).toHaveLength(1)
    expect(JSON.stringify([error, await run.steps(), await collectEvents(run)])).not.toContain(apiKey)
  })
})
