import { expect, it, vi } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { agent, graph, loop, node, ref, tool, withCompensation } from "../../../test/support/graphs.ts"
import { createRecordingTool, createGate } from "../../../test/support/host.ts"
import { openWeft, sqliteBackend } from "../../../test/support/sqlite.ts"

const createClient = (weft) => createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
const row = (checks, rest = {}, op = "and") => ({ name: "Row", checks: { op, checks }, ...rest })
const result = (match, value, path?) => ({ type: "output_match", match, value, path })
const ANY = [{ type: "node_visited", nodeId: "o", visited: true }]

async function start(client, rows, request, target = {}) {
  const file = { kind: "eval", slug: "s", name: "S", targetKind: "workflow", target: "none", rows, ...target }
  const { setId } = await client.saveEvalSet({ file })
  return (await client.runEvals({ setIds: [setId], ...request })).evalRunId
}
async function waitForEvalRun(client, evalRunId) {
  await vi.waitUntil(async () => (await client.getEvalRun(evalRunId)).run.status !== "running", {
    timeout: 30_000,
    interval: 20,
  })
  return client.getEvalRun(evalRunId)
}
async function evaluate(spec, rows, request) {
  const client = createClient(await openWeft(spec))
  return (await waitForEvalRun(client, await start(client, rows, request))).results
}

it("decides each mechanical check, on late branches and children's calls too", async () => {
  const weft = await openWeft({ tools: { find: { sideEffect: "read", run: () => "real" } } })
  await weft.workflows.create({ name: "Inner", body: graph({ e: tool("echo", { deep: 1 }) }) })
  const tested = graph({ f: tool("find", { id: 7 }), late: node("workflow", { workflowId: "inner" }) }, "t>f>o f>late")
  const found = { n: 1, tags: ["ab"], text: `${"a".repeat(5000)}!` }
  const cases = [
    [result("equals", found), "pass"],
    [result("equals", "1", "n"), "fail"],
    [result("contains", "ab", "tags"), "pass"],
    [result("contains", "a", "tags"), "fail"],
    [result("regex", "^(a+)+$", "text"), "fail"],
    [result("regex", `"n":\\d`), "pass"],
    [result("regex", ".*", "missing"), "fail"],
    [{ type: "tool_called", toolId: "find", called: false }, "fail"],
    [{ type: "tool_args_match", toolId: "echo", path: "deep", match: "jsonpath", value: 1 }, "pass"],
    [{ type: "node_visited", nodeId: "late", visited: true }, "pass"],
    [{ type: "node_input_match", nodeId: "late", path: "n", match: "equals", value: 2 }, "fail"],
  ]
  const rows = cases.map(([check]) => row([check], { tools: { mode: "mocked", fixtures: { find: found } } }))
  const client = createClient(weft)
  const { results } = await waitForEvalRun(client, await start(client, [...rows, row([])], { graph: tested }))
  expect(results.map(({ status }) => status)).toEqual([...cases.map(([, status]) => status), "error"])
  await expect(start(client, [row([result("regex", "(")])], {})).rejects.toThrow(/rows\[0\].checks.checks\[0\].value/)
})

it("skips a loop's delays, and grades its passes, an error route and a simulated compensation", async () => {
  const [book, unbook] = [createRecordingTool(), createRecordingTool()]
  const poll = loop("$index = 2", { e: tool("echo") }, { delayMs: 86_400_000 })
  const weft = await openWeft({ tools: { book, unbook } })
  const broken = node("transform", { expression: "$error('no')" })
  await weft.workflows.create({ name: "Trip", body: graph({ b: withCompensation(tool("book"), "unbook"), broken }) })
  const nodes = { poll, trip: node("workflow", { workflowId: "trip" }), alert: tool("echo") }
  const checks = [
    { type: "node_visited", nodeId: "e", visited: true },
    { type: "node_visited", nodeId: "alert", visited: true },
    { type: "tool_called", toolId: "unbook", called: true },
  ]
  const tested = graph(nodes, "t>poll>trip>o trip!>alert>o")
  const client = createClient(weft)
  const rows = checks.map((check) => row([check]))
  const { results } = await waitForEvalRun(client, await start(client, rows, { graph: tested }))
  expect(results.map(({ status }) => status)).toEqual(["pass", "pass", "pass"])
  expect([book.calls, unbook.calls]).toEqual([[], []])
})

it("never writes, waits, reads past an approval or calls the host back", async () => {
  const [write, read, secret] = [
    createRecordingTool(undefined, { needsApproval: true }),
    createRecordingTool(undefined, { sideEffect: "read" }),
    createRecordingTool(undefined, { sideEffect: "read", needsApproval: true }),
  ]
  const [onRunComplete, onRunFailed] = [vi.fn(), vi.fn()]
  const weft = await openWeft({ tools: { write, read, secret }, onRunComplete, onRunFailed })
  const client = createClient(weft)
  const tested = graph({
    w: tool("write"),
    week: node("wait", { delayMs: 7 * 86_400_000 }),
    r: tool("read"),
    s: tool("secret", {}, { continueOnError: true }),
  })
  const rows = [
    row(ANY, { tools: { mode: "live" } }),
    row(ANY),
    row(ANY, { tools: { mode: "mocked", approvals: "deny" } }),
  ]
  const { results } = await waitForEvalRun(client, await start(client, rows, { graph: tested }))
  expect(results.map(({ status, error }) => error ?? status)).toEqual([
    "pass",
    "pass",
    expect.stringContaining("denied"),
  ])
  expect([write, read, secret].map(({ calls }) => calls.length)).toEqual([0, 1, 0])

  const production = await weft.start({ graph: graph({}) })
  await vi.waitUntil(() => onRunComplete.mock.calls.length > 0, { timeout: 20_000 })
  expect([...onRunComplete.mock.calls, ...onRunFailed.mock.calls].map(([ctx]) => ctx.runId)).toEqual([production.id])
  expect((await client.listRuns()).runs).toHaveLength(1)
})

it("keeps a null payload, reads quoted keys, and compares ids as strings", async () => {
  const withPayload = (payload, check) => row([check], { input: { kind: "trigger", payload } })
  const rows = [
    withPayload(null, result("equals", null)),
    withPayload({ "a.b": "1.10" }, result("equals", "1.10", '["a.b"]')),
    withPayload({ "a.b": "1.10" }, result("equals", "1.1", '["a.b"]')),
  ]
  expect((await evaluate({}, rows, { graph: graph({}) })).map(({ status }) => status)).toEqual(["pass", "pass", "fail"])
})

it("reports a failure that follows a child run's result as the row's error", async () => {
  const weft = await openWeft()
  const late = node("transform", { expression: "$error('late')" })
  await weft.workflows.create({ name: "Inner", body: graph({ o: node("output"), late }, "t>o t>late") })
  const client = createClient(weft)
  const tested = graph({ call: node("workflow", { workflowId: "inner" }) })
  const { run, results } = await waitForEvalRun(client, await start(client, [row(ANY)], { graph: tested }))
  expect(run.status).toBe("completed")
  expect(results).toMatchObject([{ status: "error", error: expect.stringContaining('Node "late" failed') }])
})

it("reports a failed judge as an error, unless the other checks determine the result", async () => {
  const replies = {
    yes: { object: { pass: true, reason: "Good.", confidence: 9 } },
    no: { object: { pass: false, reason: "Bad.", confidence: 9 } },
    prose: "It passes, I think.",
    vague: { object: { pass: "true", reason: "", confidence: 9 } },
    down: Object.assign(new Error("offline"), { isRetryable: false }),
  }
  const model = ({ prompt }) => replies[prompt[0].content.split("\n").at(-1)]
  const buildJudgeCheck = (rubric) => ({ type: "llm_judge", rubric })
  const rows = [
    ...Object.keys(replies).map((rubric) => row([buildJudgeCheck(rubric), ...ANY])),
    row([buildJudgeCheck("down"), buildJudgeCheck("no"), buildJudgeCheck("yes")]),
    row([buildJudgeCheck("down"), ...ANY], {}, "or"),
  ]
  const results = await evaluate({ model }, rows, { graph: graph({}), judgeModelId: "judge" })
  expect(results.map(({ status, score }) => `${status} ${score}`)).toEqual([
    "pass 1",
    "fail 0",
    "error null",
    "error null",
    "error null",
    "fail 0.5",
    "pass null",
  ])
  expect(results[4].error).toMatch(/judge failed.*offline/)
})

it("runs an agent's conversation over models, prompts and repeats", async () => {
  const weft = await openWeft({
    model: ({ prompt }) => `${prompt[0].content} ${prompt.map(({ role }) => role).join(" ")}`,
  })
  await weft.agents.create({ name: "Helper", body: { modelId: "a", prompt: "Own ${x}", inputKind: "conversation" } })
  const turns = [
    { role: "user", text: "Hi" },
    { role: "assistant", toolCalls: [{ tool: "find" }] },
    { role: "user", text: "And?" },
  ]
  const rows = [
    row([result("equals", "Own 1 system user assistant tool user", "text")], {
      input: { kind: "conversation", turns, variables: { x: "1" } },
    }),
  ]
  const matrix = { models: ["a", "b"], prompts: [{ label: "own" }, { label: "new", body: "New" }], repeats: 2 }
  const client = createClient(weft)
  const evalRunId = await start(client, rows, matrix, { targetKind: "agent", target: "helper" })
  const { run, results } = await waitForEvalRun(client, evalRunId)
  expect(run).toMatchObject({ total: 8, passed: 4, failed: 4, errors: 0 })
  expect(Object.keys((await weft.getRun(results.at(-1).wfRunId).describe()).usage)).toEqual(["b"])
  const { variants } = await client.compareEvalRuns({ evalRunId })
  expect(variants.map(({ modelId, promptLabel, passed }) => `${modelId} ${promptLabel} ${passed}`)).toEqual([
    "a new 0",
    "a own 2",
    "b new 0",
    "b own 2",
  ])
})

it("loses and repeats no finished row when its worker is killed", async () => {
  const [gate, prompts] = [createGate(), []]
  const model = async ({ prompt }) => {
    prompts.push(prompt[1].content[0].text)
    if (prompts.length === 3) await gate.pass()
    return "ok"
  }
  const { weft, restart } = await sqliteBackend.open({ model })
  const client = createClient(weft)
  const rows = ["a", "b", "c", "d"].map((id) => row(ANY, { input: { kind: "trigger", payload: { id } } }))
  const tested = graph({ id: node("passthrough", { value: ref("t", "id") }), a: agent() })
  const evalRunId = await start(client, rows, { graph: tested, concurrency: 1 })
  await gate.reached
  await restart()
  expect((await waitForEvalRun(client, evalRunId)).run).toMatchObject({ status: "completed", passed: 4 })
  expect(prompts).toEqual(["a", "b", "c", "c", "d"])
})

it("rejects an unknown tool at the start, and can be cancelled", async () => {
  const gate = createGate()
  const client = createClient(await openWeft({ model: gate.pass }))
  await expect(start(client, [row(ANY)], { graph: graph({ x: tool("missing") }) })).rejects.toThrow(`no tool "missing"`)
  const evalRunId = await start(client, [row(ANY)], { graph: graph({ a: agent() }) })
  await gate.reached
  await expect(client.finalizeEvalRun({ evalRunId })).rejects.toMatchObject({ status: 409 })
  await client.cancelEvalRun(evalRunId)
  expect(await client.listEvalRuns()).toMatchObject([{ status: "cancelled", total: 1, passed: 0 }])
})
