import * as Schema from "effect/Schema"
import * as v from "valibot"
import { describe, expect, it } from "vitest"
import { runWorkflowUnderConditions, scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"

const listResults = (model) =>
  model.calls.at(-1).prompt.flatMap(({ role, content }) => (role === "tool" ? content : []))

async function runAgent(script, pay, config = {}, conditions = {}) {
  const model = scriptedModel(script)
  const json = graph({ a: agent({ toolIds: ["pay"], ...config }) })
  const outcome = await runWorkflowUnderConditions({
    graph: json,
    config: createTestConfig({ tools: { pay } }),
    model,
    ...conditions,
  }).catch((error) => error)
  return { model, outcome }
}

describe.each([true, false])("with stream: %s", (stream) => {
  it("assigns calls that share an id their own ids, arguments and approvals, also across turns", async () => {
    const pay = createRecordingTool(({ order }) => order, { needsApproval: true })
    const request = (...orders) => ({ toolCalls: orders.map((order) => ({ name: "pay", id: "c", input: { order } })) })
    const [shown, asked] = [new Map(), new Map()]
    const { model } = await runAgent(
      [request("A", "B", "C"), request("D"), "Done."],
      pay,
      { stream },
      {
        onEvent: ({ type, toolCallId, input }) => type === "tool-call" && shown.set(toolCallId, input),
        approve: ({ toolCallId, summary }) => (asked.set(toolCallId, summary), summary.order !== "B"),
      },
    )
    expect(pay.calls.map(({ args }) => args.order)).toEqual(["A", "C", "D"])
    expect(asked).toEqual(shown)
    expect(listResults(model).map(({ toolCallId, output }) => [toolCallId, output.value])).toEqual([
      ["c", "A"],
      ["c_2", undefined],
      ["c_3", "C"],
      ["c_4", "D"],
    ])
  })

  it("has the model send an integer above 2^53 as a string, and makes no call with it", async () => {
    const pay = createRecordingTool()
    const script = ['{"orders":[{"id":9007199254740993}]}', '{"id":"9007199254740993","n":9007199254740991}']
    const { model } = await runAgent(
      [...script.map((input) => ({ toolCalls: [{ name: "pay", input }] })), "Done."],
      pay,
      { stream },
    )
    expect(pay.calls.map(({ args }) => args)).toEqual([{ id: "9007199254740993", n: 9007199254740991 }])
    expect(listResults(model)[0].output.value).toBe(
      "orders[0].id is the integer 9007199254740993, which is beyond 2^53 and would be rounded. Send it as a string.",
    )
    expect(JSON.stringify(model.calls.at(-1).prompt)).not.toContain("9007199254740992")
  })
})

it("does not round an integer in a repaired call or in a structured answer", async () => {
  const pay = createRecordingTool()
  const replies = [
    { toolCalls: [{ name: "pay", input: "{id: 9007199254740993}" }] },
    '{"id": 9007199254740993}',
    '{"id": 9007199254740993}',
    '{"id": "9007199254740993"}',
  ]
  const { outcome } = await runAgent(() => replies.shift(), pay, { schema: { type: "object" } })
  expect([outcome.output, pay.calls]).toEqual([{ id: "9007199254740993" }, []])
})

describe.each([
  ["z.date()", z.object({ at: z.date() })],
  ["z.coerce.date()", z.object({ at: z.coerce.date() })],
  ["valibot", v.object({ at: v.date() })],
  ["Effect Schema", Schema.Struct({ at: Schema.Date })],
])("a date in %s", (_name, inputSchema) => {
  const at = "2027-03-01T09:30:00.000Z"

  it("is offered to a model as a string, and reaches the tool as a Date", async () => {
    const pay = createRecordingTool(undefined, { inputSchema })
    const buildCallReply = (at) => ({ toolCalls: [{ name: "pay", input: { at } }] })
    const { model } = await runAgent([buildCallReply("soon"), buildCallReply(at), "Done."], pay)
    expect(model.calls[0].tools[0].inputSchema.properties.at.type).toBe("string")
    expect(pay.calls.map(({ args }) => args)).toEqual([{ at: new Date(at) }])
  })

  it("reaches the tool of a tool node as a Date", async () => {
    const pay = createRecordingTool(undefined, { inputSchema })
    await runWorkflowUnderConditions({
      graph: graph({ p: tool("pay", { at }) }),
      config: createTestConfig({ tools: { pay } }),
    })
    expect(pay.calls.map(({ args }) => args)).toEqual([{ at: new Date(at) }])
  })
})

it.each([
  [
    "a schema that JSON Schema cannot express",
    { inputSchema: z.object({ at: z.date(), by: z.map(z.string(), z.any()) }) },
  ],
  ["no execute function", { kind: "ai-tool", recovery: "read-only", build: () => ({}) }],
])("names a tool that has %s, and does not retry", async (_name, settings) => {
  const events = []
  const { outcome, model } = await runAgent(
    [{ toolCalls: [{ name: "pay" }] }, "Done."],
    settings,
    {},
    {
      onEvent: (event) => void events.push(event),
    },
  )
  expect(outcome.message ?? listResults(model)[0].output.value).toMatch(
    /tool "pay" (cannot be described|has no execute)/,
  )
  expect(events.filter(({ type }) => type === "retry")).toEqual([])
})

it("fails a machine whose model's reply is truncated", async () => {
  const definition = {
    events: { close: null },
    machine: {
      initial: "open",
      states: { open: { meta: { ai: true }, on: { close: "closed" } }, closed: { type: "final" } },
    },
  }
  const failure = await runWorkflowUnderConditions({
    graph: graph({ m: node("machine", { definition, modelId: "model" }) }),
    model: { text: "The first half of", finishReason: "length" },
  }).catch((error) => error)
  expect(failure).toMatchObject({ _tag: "AgentError", code: "no-answer" })
})

it("does not repeat in memory a call whose outcome is unknown", async () => {
  const pay = createRecordingTool(() => null, {
    inputSchema: z.object({ order: z.string() }),
    outputSchema: z.string(),
  })
  const request = (extra) => ({ toolCalls: [{ name: "pay", input: { order: "A", ...extra } }] })
  const { model } = await runAgent([request({}), request({ retry: true }), "Done."], pay)
  expect(pay.calls).toHaveLength(1)
  expect(listResults(model).at(-1).output.reason).toContain("its outcome is unknown")
})

it.each([undefined, () => "A payment"])(
  "does not repeat from a second agent a call whose schema generates a default (%#)",
  async (summarize) => {
    const inputSchema = z.object({ order: z.string(), reference: z.string().default(() => crypto.randomUUID()) })
    const pay = createRecordingTool(() => null, { inputSchema, outputSchema: z.string(), summarize })
    const model = scriptedModel(({ prompt }) =>
      prompt.at(-1).role === "tool" ? "Done." : { toolCalls: [{ name: "pay", input: { order: "A" } }] },
    )
    const payingAgent = agent({ toolIds: ["pay"] })
    const config = createTestConfig({ tools: { pay } })
    await runWorkflowUnderConditions({ graph: graph({ a: payingAgent, b: payingAgent }), config, model })
    expect([model.calls.length, pay.calls.length]).toEqual([4, 1])
  },
)
