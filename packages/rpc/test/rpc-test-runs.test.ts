import { expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { z } from "zod"
import {
  agent,
  each,
  graph,
  literal,
  loop,
  node,
  output,
  ref,
  tool,
  withCompensation,
} from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { captureError, waitForEnd, waitForOpenWait } from "./support/client.ts"

async function openWorkflow(draft) {
  const read = createRecordingTool((args) => args, { recovery: "read-only", sideEffect: "read" })
  const write = createRecordingTool(() => "written")
  const modelCalls = []
  const model = (call) => (modelCalls.push(call), "From the model")
  const triggers = { chat: { description: "", inputSchema: z.object({}), outputContractSchema: z.string() } }
  const weft = await openWeft(undefined, { config: createTestConfig({ tools: { read, write }, model, triggers }) })
  const handler = weft.createHandler({ resolveContext: () => ({}) })
  const client = createInProcessWfDataClient(handler)
  const { workflowId } = await client.createWorkflow({ name: "Flow", graph: graph({}) })
  await client.updateDraft({ workflowId, graph: draft })
  const startTest = (params = {}) => client.startTestRun({ workflowId, triggerInput: {}, ...params })
  const runTest = async (params) => waitForEnd(client, await startTest(params))
  const listPaths = async ({ runId }) => (await client.listRunSteps({ runId })).steps.map(({ path }) => path).toSorted()
  return { weft, client, workflowId, read, write, modelCalls, startTest, runTest, listPaths }
}

it("gives a pinned node's readers the pin, stores it as the step's output, and follows its decision", async () => {
  const draft = graph(
    {
      a: agent(),
      d: agent({ output: { kind: "boolean" } }),
      r: tool("read", { text: ref("a", "text") }),
      no: output(),
    },
    "t>a>d?yes>r>o d?no>no",
  )
  const { client, modelCalls, runTest } = await openWorkflow(draft)
  const pins = { a: { text: "Pinned" }, d: { answer: true, reason: "" } }
  const { runId, output: result } = await runTest({ pins })
  expect(result).toEqual({ text: "Pinned" })
  expect((await client.getRunStep({ runId, path: "a" })).output).toEqual(pins.a)
  expect((await client.getRun(runId)).pinnedNodePaths).toEqual(["a", "d"])
  const pinnedTool = await runTest({ pins: { ...pins, r: null } })
  expect(await client.getRunStep({ runId: pinnedTool.runId, path: "r" })).toMatchObject({
    status: "completed",
    output: null,
  })
  expect(modelCalls).toEqual([])
})

it("makes no real write behind a pinned approval, in the test run or in any repeat of it", async () => {
  const draft = graph({ ask: node("approval", { title: "Pay?" }), w: tool("write") })
  const { client, workflowId, write, startTest, runTest } = await openWorkflow(draft)
  await client.saveVersion({ workflowId, graph: draft })
  for (const partial of [{ pins: { ask: true } }, { stopAfter: "w" }])
    expect((await captureError(startTest({ ...partial, simulate: false }))).message).toContain("always simulates")
  const { runId, output: result } = await runTest({ pins: { ask: true } })
  expect(result).toEqual({ simulated: true })
  for (const repeat of [
    () => client.retryRun({ runId, mode: "restart", confirmWrites: true }),
    () => client.forkRun({ runId, from: "w", confirmWrites: true }),
    () => client.forkRun({ runId, from: "ask", version: "latest", confirmWrites: true }),
  ])
    expect((await waitForEnd(client, await repeat())).output).toEqual({ simulated: true })
  // Stopping early skips no approval.
  await waitForOpenWait(client, await startTest({ stopAfter: "w" }))
  await waitForOpenWait(client, await client.startRun({ workflow: workflowId }))
  expect(write.calls).toEqual([])
})

it("accepts pins in no other start, and stores them in no definition", async () => {
  const draft = graph({ a: agent() })
  const { weft, client, workflowId, runTest } = await openWorkflow(draft)
  const pins = { a: { text: "Pinned" } }
  await runTest({ pins })
  await client.saveVersion({ workflowId, graph: draft })
  expect(JSON.stringify([await client.exportSpecs(), await client.getWorkflow(workflowId)])).not.toContain("Pinned")
  for (const extra of [{ pins }, { testOverrides: { pins } }]) {
    expect((await captureError(client.startRun({ workflow: workflowId, simulate: true, ...extra }))).status).toBe(400)
    await expect(weft.start({ workflow: workflowId, simulate: true, ...extra })).rejects.toThrow(Object.keys(extra)[0])
  }
  // A graph keeps unknown keys, and they mean nothing.
  const annotated = { ...draft, pins, testOverrides: { pins } }
  const { output: result } = await waitForEnd(client, await client.startRun({ graph: annotated, simulate: true }))
  expect(result).toEqual({ text: "From the model" })
})

it("runs only a node's ancestors, whatever is unfinished elsewhere, and checks no contract", async () => {
  const cases = [{ key: "A", value: literal(1) }]
  const draft = graph(
    {
      t: node("trigger", { triggerKind: "chat" }),
      n: tool("read", { n: 1 }),
      s: node("switch", { source: ref("n", "n"), cases }),
      a: tool("read", { arm: "a" }),
      b: tool("read", { arm: "b" }),
      side: tool("read", { arm: "side" }),
      unfinished: node("tool"),
    },
    "t>n>s?A>a>unfinished>o s?else>b>o t>side",
  )
  const { runTest, listPaths } = await openWorkflow(draft)
  const reached = await runTest({ stopAfter: "a" })
  expect(reached).toMatchObject({ status: "completed", output: { arm: "a" } })
  expect(await listPaths(reached)).toEqual(["a", "n", "s", "t", "test:end"])
  expect(await listPaths(await runTest({ stopAfter: "b" }))).toEqual(["n", "s", "t", "test:not-reached"])
  expect(await listPaths(await runTest({ stopAfter: "s" }))).toEqual(["n", "s", "t", "test:end"])
  expect(await listPaths(await runTest({ stopAfter: "t" }))).toEqual(["t", "test:end"])
})

it("pins and stops inside an iteration for every item, and inside a loop after one pass", async () => {
  const steps = { a: agent(), r: tool("read", { item: ref("item"), text: ref("a", "text") }), w: tool("write") }
  const draft = graph({
    e: each(ref("t", "list"), steps),
    l: loop("done", { r: tool("read", { pass: 1 }), w: tool("write") }),
  })
  const { read, modelCalls, runTest } = await openWorkflow(draft)
  const params = { triggerInput: { list: [1, 2] }, pins: { "e/a": { text: "Pinned" } } }
  expect((await runTest({ ...params, stopAfter: "e/r" })).output).toEqual(
    [1, 2].map((item) => ({ item, text: "Pinned" })),
  )
  expect((await runTest({ ...params, stopAfter: "l/r" })).output).toEqual({ pass: 1 })
  expect(read.calls.filter(({ args }) => args.pass)).toHaveLength(1)
  expect(modelCalls).toEqual([])
})

it("does not undo a pinned write", async () => {
  const draft = graph({
    w: withCompensation(tool("write"), "write"),
    f: node("transform", { expression: '$error("Broken")' }),
  })
  const { client, runTest } = await openWorkflow(draft)
  const getCompensation = async (params) =>
    (await client.getRunStep({ runId: (await runTest(params)).runId, path: "w" })).compensation
  expect(await getCompensation({})).toMatchObject({ status: "completed" })
  expect(await getCompensation({ pins: { w: "id" } })).toBeNull()
})

it("names what is wrong with pins or stopAfter", async () => {
  const draft = graph({ b: node("branch"), e: each(ref("t"), { r: tool("read") }), alone: tool("read") }, "t>b?yes>e>o")
  const { startTest } = await openWorkflow(draft)
  for (const [params, expected] of [
    [{ pins: { gone: 1 } }, 'pins names "gone", which is not the path of a node'],
    [{ pins: { b: 1 } }, "a branch node has no output of its own"],
    [{ pins: { e: "x".repeat(512 * 1024) } }, "the limit is 524288"],
    [{ stopAfter: "e/gone" }, 'stopAfter names "e/gone"'],
    [{ stopAfter: "e/r", pins: { e: [] } }, "is pinned and would not run"],
    [{ stopAfter: "alone" }, "no path leads to it from the trigger"],
  ])
    expect((await captureError(startTest(params))).message).toContain(expected)
})
