import { assert, it as effectIt } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { TestClock } from "effect/testing"
import { expect, it } from "vitest"
import { Engine, MemoryRecorder, step, workflow } from "weft-sdk/engine"
import { layerTest, runWorkflowUnderConditions, scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { agent, graph, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"

const WEEK = 7 * 86_400_000
const patient = graph({ w: node("wait", { delayMs: WEEK }), f: tool("find") })
const createCallee = (id, callee) => ({
  kind: "workflow",
  id,
  versionId: id,
  versionNumber: 1,
  name: id,
  graph: callee,
})

it("runs a chat graph on a full config with a scripted model", async () => {
  const myGraph = graph({
    t: node("trigger", { triggerKind: "chat_message" }),
    a: agent({ modelId: "gpt-4o-mini", systemPrompt: "Help.", maxSteps: 8, stream: true }),
  })
  const chatInputSchema = z.object({ chatId: z.string(), userText: z.string(), messages: z.array(z.unknown()) })
  const run = await runWorkflowUnderConditions({
    name: "happy path",
    graph: myGraph,
    triggerInput: { chatId: "c1", userText: "hello", messages: [] },
    config: {
      getModel: () => scriptedModel("hi"),
      listModels: () => [],
      listProviders: () => [],
      toolRegistry: new Map(),
      triggers: { chat_message: { description: "", inputSchema: chatInputSchema } },
      buildRunDeps: () => ({}),
    },
  })
  expect(run.output).toEqual({ text: "hi" })
  expect(run.steps.map((s) => s.nodeKind)).toEqual(["trigger", "agent", "output"])
})

it("needs no config for a model and tool fixtures", async () => {
  const model = scriptedModel([{ toolCalls: [{ name: "find", input: { n: 2 } }, { name: "down" }] }, "Found it"])
  const tools = { find: ({ n }) => n * 21, down: new Error("no route") }
  const run = await runWorkflowUnderConditions({
    graph: graph({ a: agent({ toolIds: ["find", "down"] }) }),
    model,
    tools,
  })
  expect(run.output).toEqual({ text: "Found it" })
  expect(model.calls[1].prompt.at(-1).content.map(({ output }) => output.value)).toEqual([42, "no route"])
})

it("keeps a replaced tool's approval", async () => {
  const config = createTestConfig({ tools: { pay: { needsApproval: true, run: () => "real" } } })
  const run = (approved) =>
    runWorkflowUnderConditions({
      graph: graph({ p: tool("pay") }),
      config,
      tools: { pay: "fake" },
      approve: () => approved,
    })
  expect((await run(true)).output).toBe("fake")
  await expect(run(false)).rejects.toMatchObject({ _tag: "ToolDeniedError" })
})

it("skips a week and a quarter, in a child too, and lets an unanswered approval expire", async () => {
  const outer = graph(
    { c: node("workflow", { workflowId: "inner" }), a: node("approval", { title: "Go?", timeoutMs: 13 * WEEK }) },
    "t>c>a?no>o",
  )
  const run = await runWorkflowUnderConditions({
    graph: outer,
    manifest: [createCallee("inner", patient)],
    tools: { find: 7 },
  })
  expect(run.output).toBe(7)
  expect(Math.round((run.steps.at(-1).finishedAt - run.steps[0].startedAt) / WEEK)).toBe(14)
})

it("does not skip ahead while a child's tool is running", async () => {
  const nodes = { w: node("wait", { delayMs: WEEK }), c: node("workflow", { workflowId: "inner" }), r: node("race") }
  const run = await runWorkflowUnderConditions({
    graph: graph({ ...nodes, o: output(ref("r", "value")) }, "t>w>r>o t>c>r"),
    manifest: [createCallee("inner", graph({ s: tool("sleep", { ms: 30, value: "tool" }) }))],
    config: createTestConfig(),
  })
  expect(run.output).toBe("tool")
})

it("takes a workflow that is written in code", async () => {
  const schemas = { input: z.number(), output: z.number() }
  const double = step({ id: "double", ...schemas, execute: ({ input }) => input * 2 })
  const flow = workflow({ id: "doubling", ...schemas })
    .then(double)
    .commit()
  expect((await runWorkflowUnderConditions({ graph: flow, triggerInput: 4 })).output).toBe(8)
})

const recorder = new MemoryRecorder()
effectIt.effect("follows the test clock as a layer, with scripted approvals and messages", () =>
  Effect.gen(function* () {
    const gated = graph(
      { w: node("wait", { delayMs: WEEK }), a: node("approval", { title: "Go?" }), m: node("wait", { channel: "c" }) },
      "t>w>a?yes>m?received>o",
    )
    const running = yield* Effect.forkChild((yield* Engine).run({ graph: gated }))
    yield* TestClock.adjust("6 days")
    assert.strictEqual(recorder.steps.at(-1).nodeId, "w")
    yield* TestClock.adjust("1 day")
    assert.strictEqual((yield* Fiber.join(running)).output, "hello")
  }).pipe(Effect.provide(layerTest({ recorder, approve: () => true, messages: { c: ["hello"] } }))),
)
