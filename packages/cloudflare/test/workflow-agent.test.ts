import { APICallError, Output, readUIMessageStream } from "ai"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { hasToolCall, isStepCount, runAgentLoop, tool, WorkflowAgent, WorkflowSteps } from "weft-sdk/cloudflare"
import { NonRetryableError, RetryableError } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { getRejection } from "../../../test/conformance/wait.ts"
import { createGate, hangForever } from "../../../test/support/host.ts"
import { startMcpShop } from "../../../test/support/providers/mcp-shop.ts"
import { DISCONNECT } from "../../../test/support/providers/raw-server.ts"
import { createMemorySteps } from "../src/steps/memory.ts"

const buildCallReply = (input = { n: 1 }) => ({ toolCalls: [{ name: "double", input }] })

function setUp(script, settings = {}, execute = ({ n }) => 2 * n) {
  const calls = []
  const model = scriptedModel(script)
  const double = tool({
    inputSchema: z.object({ n: z.number() }),
    execute: (input) => (calls.push(input), execute(input)),
  })
  const agent = new WorkflowAgent({ model, tools: { double }, ...settings })
  const newInvocation = createMemorySteps()
  /** Each call after the first is a replay. */
  const run = (request = {}) => agent.stream({ step: newInvocation(), prompt: "Go.", ...request })
  return { run, calls, model }
}

describe("WorkflowAgent", () => {
  it("passes its call settings, falls back during an outage, and streams each step once", async () => {
    const outage = new APICallError({ message: "Overloaded", url: "", requestBodyValues: {}, statusCode: 529 })
    const fallback = scriptedModel([buildCallReply(), "Two."])
    const { run, model } = setUp(outage, { temperature: 0, fallbackModels: [fallback] })
    const { readable, writable } = new TransformStream()
    const [result, messages] = await Promise.all([
      run({ writable }),
      Array.fromAsync(readUIMessageStream({ stream: readable })),
    ])
    expect(result.steps.map(({ modelId }) => modelId)).toEqual(["fallback:0", "fallback:0"])
    expect([model.calls.length, fallback.calls.map(({ temperature }) => temperature)]).toEqual([1, [0, 0]])
    expect(messages.at(-1).parts.map(({ type }) => type)).toEqual(["step-start", "tool-double", "step-start", "text"])
  })

  it("compacts a long conversation in steps that a replay does not repeat", async () => {
    const script = ({ prompt, tools }) =>
      tools ? { text: "w".repeat(1500), ...buildCallReply({ n: prompt.length }) } : "A summary."
    const { run, model } = setUp(script, { contextLength: 3000, stopWhen: isStepCount(12) })
    const result = await run()
    const summaryCount = model.calls.filter(({ tools }) => !tools).length
    expect(summaryCount).toBeGreaterThan(0)
    expect(Math.max(...model.calls.map(({ prompt }) => JSON.stringify(prompt).length / 4))).toBeLessThan(3000)
    expect([result.steps.length, result.messages.length, result.totalUsage.outputTokens]).toEqual([
      12,
      25,
      5 * (12 + summaryCount),
    ])
    expect([await run(), model.calls.length]).toEqual([result, 12 + summaryCount])
  })

  it("returns the text, the messages and each turn, and calls back again on a replay", async () => {
    const received = []
    const callbacks = ["experimental_onStart", "experimental_onStepStart", "onStepEnd", "onEnd"]
    const listeners = Object.fromEntries(callbacks.map((name, i) => [name, () => void received.push(i)]))
    const { run, calls, model } = setUp([buildCallReply(), "Two."], {
      system: "Be brief.",
      toolChoice: "auto",
      ...listeners,
    })
    const result = await run({ prompt: [{ role: "user", content: "Go." }] })
    expect(result).toMatchObject({ text: "Two.", finishReason: "stop" })
    expect(result.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"])
    expect(result.steps).toMatchObject([{ toolResults: [{ toolName: "double", output: 2 }] }, { text: "Two." }])
    expect(model.calls[0].prompt[0]).toEqual({ role: "system", content: "Be brief." })
    expect(await run()).toEqual(result)
    expect([calls.length, model.calls.length, received.join("")]).toEqual([1, 2, "012123".repeat(2)])
  })

  it.each([
    [isStepCount(3), 3],
    [[isStepCount(9), hasToolCall("double")], 1],
    [undefined, 20],
  ])("stops a model that calls tools forever (%#)", async (stopWhen, turns) => {
    const { steps, finishReason } = await setUp(buildCallReply(), { stopWhen }).run()
    expect([steps.length, finishReason]).toEqual([turns, "tool-calls"])
  })

  it("returns structured output in its JSON form, and fails on an answer that stays invalid", async () => {
    const output = Output.object({ schema: z.object({ on: z.string().transform((text) => new Date(text)) }) })
    const { run } = setUp([buildCallReply(), { object: { on: "2020-01-01" } }], { output })
    expect((await run()).output).toEqual({ on: "2020-01-01T00:00:00.000Z" })
    const list = Output.array({ element: z.number() })
    expect((await setUp({ object: { elements: [1, 2] } }, { output: list }).run()).output).toEqual([1, 2])
    expect(await getRejection(setUp({ object: { on: 1 } }, { output }).run())).toMatchObject({ code: "invalid-output" })
  })

  it.each([
    [true, [{ n: 4 }]],
    [false, []],
  ])("with repair %s, makes the calls %j for invalid arguments", async (repair, expected) => {
    const script = ({ turn, responseFormat }) =>
      responseFormat?.type === "json" ? { object: { n: 4 } } : turn === 0 ? buildCallReply({ n: "four" }) : "Done."
    const { run, calls } = setUp(script, { repair })
    await run()
    expect(calls).toEqual(expected)
  })

  it("returns a semantic error to the model, and retries a transient one under toolPolicy", async () => {
    const semantic = setUp([buildCallReply(), "Sorry."], {}, ({ n }) => z.string().parse(n))
    expect((await semantic.run()).steps[0].toolResults[0].error).toContain("expected string")
    expect(semantic.calls).toHaveLength(1)

    const rejectCall = () => Promise.reject(new Error("It is down."))
    const transient = setUp(
      [buildCallReply(), "Sorry."],
      { toolPolicy: { retries: { limit: 4, delay: 0 } } },
      rejectCall,
    )
    for (const _ of ["first", "replay"]) {
      expect(await getRejection(transient.run())).toMatchObject({
        _tag: "ToolError",
        toolId: "double",
        message: "It is down.",
      })
    }
    expect(transient.calls).toHaveLength(5)
    expect(
      (await setUp([buildCallReply(), "Sorry."], { isToolErrorRetryable: () => false }, rejectCall).run()).text,
    ).toBe("Sorry.")
  })

  it.each([new NonRetryableError("No."), Object.assign(new Error("No."), { status: 422 })])(
    "returns a final error to the model after one call (%#)",
    async (error) => {
      const { run, calls } = setUp([buildCallReply(), "Sorry."], { recovery: "read-only" }, () => Promise.reject(error))
      expect([(await run()).steps[0].toolResults[0].error, calls.length]).toEqual(["No.", 1])
    },
  )

  it("sleeps for an error's own delay, within the retry limit", async () => {
    const errors = [new Error("Down."), new RetryableError("Later.", { retryAfterMs: 90_000 })]
    const rejectCall = () => Promise.reject(errors[Math.min(calls.length - 1, 1)])
    const { run, calls } = setUp([buildCallReply(), "Done."], { recovery: "read-only" }, rejectCall)
    const delays = []
    const step = { ...createMemorySteps()(), sleep: async (_name, delay) => void delays.push(delay) }
    expect((await getRejection(run({ step }))).message).toContain("Later.")
    expect([calls.length, delays]).toEqual([3, [90_000]])
  })

  it("does not repeat a call that threw, unless recovery declares it repeatable", async () => {
    const script = [buildCallReply(), buildCallReply(), "Sorry."]
    const rejectCall = () => Promise.reject(new Error("It is down."))
    const once = setUp(script, {}, rejectCall)
    expect((await once.run()).steps.flatMap(({ toolResults }) => toolResults.map(({ error }) => error))).toEqual([
      "It is down.",
      "This exact call failed before and may have taken effect, so it was not made again.",
    ])
    const repeatable = setUp(script, { recovery: { double: "read-only" } }, rejectCall)
    await getRejection(repeatable.run())
    expect([once.calls.length, repeatable.calls.length]).toEqual([1, 3])
  })

  it("does not repeat a call that timed out or that a crash interrupted", async () => {
    const script = [buildCallReply(), "Please check."]
    const timedOut = setUp(script, { toolPolicy: { timeout: 5 } }, hangForever)
    expect((await timedOut.run()).steps[0].toolResults[0].error).toContain("may have taken effect")

    // The first invocation crashes inside the call, so the platform stores no result for that step.
    const inFlight = createGate()
    const crashed = setUp(script, {}, inFlight.pass)
    const newInvocation = createMemorySteps()
    const step = newInvocation()
    const crashingStep = {
      ...step,
      do: (name, config, body) =>
        name.endsWith("double") ? body({ attempt: 1 }).then(hangForever) : step.do(name, config, body),
    }
    void crashed.run({ step: crashingStep })
    await inFlight.reached
    inFlight.open()
    expect((await crashed.run({ step: newInvocation() })).steps[0].toolResults[0].error).toContain(
      "may have taken effect",
    )
    expect([timedOut.calls.length, crashed.calls.length]).toEqual([1, 1])
  })

  it("does not repeat a failed call whose arguments differ only before parsing", async () => {
    const { run, calls } = setUp([buildCallReply(), buildCallReply({ n: 1, again: true }), "Sorry."], {}, () =>
      Promise.reject(new Error("No.")),
    )
    expect((await run()).steps[1].toolResults[0].error).toContain("may have taken effect")
    expect(calls).toHaveLength(1)
  })

  it("passes approve the parsed input, and calls the tool with the default that the approver saw", async () => {
    const [shown, calls] = [[], []]
    const inputSchema = z.object({ n: z.coerce.number(), id: z.string().default(() => crypto.randomUUID()) })
    const double = tool({ inputSchema, execute: (input) => calls.push(input) })
    const { run } = setUp([buildCallReply({ n: "1" }), "Done."], { tools: { double } })
    // The first invocation hibernates while it waits for the decision.
    const asked = createGate()
    void run({ approve: ({ input }) => (shown.push(input), asked.pass()) })
    await asked.reached
    await run({ approve: ({ input }) => shown.push(input) > 0 })
    expect(shown[0]).toEqual({ n: 1, id: expect.any(String) })
    expect([shown[1], ...calls]).toEqual([shown[0], shown[0]])
  })

  it("keeps the names of its steps, and adds jitter to their default delays", async () => {
    const [step, delays] = [createMemorySteps()(), new Map()]
    const recording = {
      ...step,
      do: (name, config, body) => (delays.set(name, config.retries.delay), step.do(name, config, body)),
    }
    await setUp(buildCallReply()).run({ step: recording, approve: () => true })
    expect([...delays.keys()].slice(0, 4)).toEqual(
      ["", "/call:0/approval", "/call:0/intent", "/call:0 double"].map((suffix) => `agent/turn:0${suffix}`),
    )
    const turnDelays = [...delays].flatMap(([name, delay]) => (/turn:\d+$/.test(name) ? delay : []))
    expect(turnDelays.filter((delay) => delay >= 2000 && delay <= 2500)).toHaveLength(20)
    expect(new Set(turnDelays).size).toBeGreaterThan(1)
  })

  it("fails on a reply that was cut off", async () => {
    const { run } = setUp({ text: "The first half of", finishReason: "length" })
    expect(await getRejection(run())).toMatchObject({ _tag: "AgentError", code: "no-answer" })
  })

  it("asks approve about a provider's request, and does not repeat a turn in which the provider may have written", async () => {
    for (const [approve, text] of [
      [() => true, "Refunded."],
      [undefined, "Not refunded."],
    ]) {
      const { model, tool } = await startMcpShop(() => undefined, { requireApproval: "always" })
      expect((await setUp("", { model, tools: { shop: tool.build() } }).run({ approve })).text).toBe(text)
    }
    const { model, tool, requests } = await startMcpShop(() => DISCONNECT)
    const failure = await getRejection(setUp("", { model, tools: { shop: tool.build() } }).run())
    expect([failure.message, requests.length]).toEqual([expect.stringContaining('may have executed "shop"'), 1])
    const gated = setUp("", { model, tools: { shop: { ...tool.build(), needsApproval: true } } })
    expect((await getRejection(gated.run())).message).toContain('"shop" has needsApproval')
  })

  it("retries a turn under llmPolicy, unless the provider marks the error as final", async () => {
    const llmPolicy = { retries: { limit: 1, delay: 0 } }
    for (const [isRetryable, attempts] of [
      [true, 2],
      [false, 1],
    ]) {
      const { run, model } = setUp(Object.assign(new Error("No."), { isRetryable }), { llmPolicy })
      expect([(await getRejection(run()))._tag, model.calls.length]).toEqual(["ModelError", attempts])
    }
  })

  it("keeps the first answer of approve, and denies a gated tool when there is no approve function", async () => {
    const { run, calls } = setUp([buildCallReply(), "Then not."])
    const denied = await run({ approve: async () => ({ approved: false, reason: "Too much." }) })
    expect(denied.messages[2].content[0].output).toEqual({
      type: "execution-denied",
      reason: "The call was denied: Too much.",
    })
    expect(await run({ approve: () => true })).toEqual(denied)
    expect(calls).toEqual([])

    const double = tool({ inputSchema: z.object({}), needsApproval: true, execute: () => calls.push(1) })
    expect(
      (await setUp([buildCallReply(), "Then not."], { tools: { double } }).run()).steps[0].toolResults[0].error,
    ).toContain("needs approval")
    expect(calls).toEqual([])
  })

  it("streams a message that the AI SDK's reader rebuilds, without a failed attempt's text", async () => {
    const replies = [{ text: "Wrong start ", error: "Cut." }, { text: "Let me see.", ...buildCallReply() }, "Two."]
    const { readable, writable } = new TransformStream()
    const reading = Array.fromAsync(readUIMessageStream({ stream: readable, terminateOnError: true }))
    await setUp(() => replies.shift()).run({ writable })
    expect((await reading).at(-1).parts.filter(({ type }) => type !== "step-start")).toMatchObject([
      { text: "Let me see." },
      { type: "tool-double", state: "output-available", output: 2 },
      { text: "Two." },
    ])
  })

  it("continues after its reader has cancelled", async () => {
    const { readable, writable } = new TransformStream()
    await readable.cancel()
    expect((await setUp([buildCallReply(), "Two."]).run({ writable })).text).toBe("Two.")
  })

  it("names what is missing", async () => {
    expect(() => setUp("", { tools: { idle: tool({ inputSchema: z.object({}) }) } })).toThrow('"idle" needs an execute')
    for (const field of ["step", "prompt", "model"]) {
      expect((await getRejection(setUp("Hi.").run({ [field]: undefined }))).problems).toMatchObject([{ field }])
    }
  })
})

it("runAgentLoop sends every call to one dispatcher", async () => {
  const { steps } = await runAgentLoop({
    step: createMemorySteps()(),
    model: scriptedModel([buildCallReply(), "Two."]),
    prompt: "Go.",
    tools: { double: { inputSchema: { type: "object", properties: { n: { type: "number" } } } } },
    runTool: ({ toolName, input }) => `${toolName} ${input.n}`,
  })
  expect(steps[0].toolResults[0].output).toBe("double 1")
})

describe("WorkflowSteps", () => {
  const runWithSteps = (use, layer = WorkflowSteps.layerTest()) =>
    Effect.runPromise(Effect.provide(WorkflowSteps.use(use), layer))

  it("replays from its test layer", async () => {
    const layer = WorkflowSteps.layerTest({ "paid!": [9] })
    let count = 0
    const program = (steps) =>
      Effect.all([
        steps.do(
          "count",
          Effect.sync(() => ++count),
        ),
        steps.waitForEvent("wait", { type: "paid!" }),
      ])
    for (const _ of ["first", "replay"]) expect(await runWithSteps(program, layer)).toMatchObject([1, { value: 9 }])
  })

  it.each([
    [Effect.succeed("x".repeat(2 ** 20)), "Pass an R2 binding as `bucket`"],
    [Effect.succeed({ at: new Map() }), "result.at cannot be stored"],
    [Effect.never, "timed out"],
  ])("fails a step that has no outcome to store (%#)", async (work, message) => {
    const error = await runWithSteps((steps) => Effect.flip(steps.do("work", work, { timeout: 5 })))
    expect(error).toMatchObject({ _tag: "WorkflowStepError", step: "work", message: expect.stringContaining(message) })
  })
})
