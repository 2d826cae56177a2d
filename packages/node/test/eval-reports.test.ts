import { expect, it, vi } from "vitest"
import {
  containsText,
  createLocalClient,
  createModels,
  judgeWith,
  saveSet,
  VERDICT,
  waitForReport,
} from "../../../test/support/evals.ts"
import { agent, each, graph, node, output, ref, template, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, hangForever } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { formatComparison } from "../src/cli/evals/report.ts"

async function openSet(scripts, checksByRow, body = graph({ a: agent() })) {
  const weft = await openWeft(createModels(scripts).settings)
  const client = createLocalClient(weft)
  await weft.workflows.create({ name: "Desk", body })
  const setId = await saveSet(client, "desk", checksByRow)
  const evaluate = async (request = {}) => waitForReport(client, await client.runEvals({ setIds: [setId], ...request }))
  return { weft, client, setId, evaluate }
}

it("compares rows with a baseline of other models, and states the mismatch", async () => {
  const { evaluate } = await openSet(
    { model: "Hello", other: "Hello", rude: "No" },
    { greets: [containsText("Hello")] },
  )
  const listChanges = ({ rows }) => rows.map(({ modelId, change }) => [modelId, change])
  await evaluate()
  const matrix = await evaluate({ models: ["other", "rude"] })
  expect(listChanges(matrix)).toEqual([
    ["rude", "regressed"],
    ["other", "same"],
  ])
  expect(formatComparison(matrix).at(-1)).toContain(
    "The baseline ran with the agents' own settings, and this run with other; rude.",
  )
  const subset = await evaluate({ models: ["rude"] })
  expect([listChanges(subset), subset.hasVariantMismatch]).toEqual([[["rude", "same"]], false])
})

it("reports a broken judge as an error, and neither it nor its repair as a change", async () => {
  let reply = VERDICT
  const { evaluate } = await openSet({ model: "Hello", judge: () => reply }, { polite: [judgeWith("judge")] })
  await evaluate()
  reply = "Not a verdict"
  const broken = await evaluate()
  expect(broken.rows).toMatchObject([{ status: "error", change: "unknown" }])
  expect(formatComparison(broken)[1]).toMatch(/^ERROR +polite .*The judge failed/)
  reply = VERDICT
  expect((await evaluate()).rows).toMatchObject([{ status: "pass", change: "unknown" }])
})

it("gives a cancelled eval run one pass rate", async () => {
  let callCount = 0
  const model = () => (callCount++ === 0 ? "Hello" : hangForever())
  const { client, setId } = await openSet({ model }, { greets: [containsText("Hello")] })
  const started = await client.runEvals({ setIds: [setId], repeats: 4, concurrency: 1 })
  await vi.waitUntil(() => callCount === 2)
  await client.cancelEvalRun(started.evalRunId)
  const report = await waitForReport(client, started)
  expect([report.current.passRate, (await client.listEvalRuns())[0].passRate]).toEqual([0.25, 0.25])
  expect(formatComparison(report).at(-1)).toMatch(/25% +1\/4/)
})

it("grades a check on a node or a tool that does not exist as an error", async () => {
  const body = graph({
    items: each(ref("t", "messages"), { inner: tool("echo") }),
    a: agent({ handoffs: [{ agentId: "billing" }] }),
  })
  const weft = await openWeft()
  await weft.agents.create({ name: "Billing", body: { modelId: "model", prompt: "Help.", inputKind: "conversation" } })
  await weft.workflows.create({ name: "Desk", body })
  const client = createLocalClient(weft)
  const notVisited = (nodeId) => [{ type: "node_visited", nodeId, visited: false }]
  const notCalled = (toolId) => [{ type: "tool_called", toolId, called: false }]
  const setId = await saveSet(client, "desk", {
    "unknown node": notVisited("gone"),
    "unknown tool": notCalled("gone"),
    "node of a subgraph": notVisited("inner"),
    "unused tool": notCalled("add"),
    handoff: notCalled("transfer_to_billing"),
  })
  for (const { id, name } of (await client.getEvalSet(setId)).rows)
    await client.upsertEvalRow({ id, setId, name, input: { kind: "conversation", turns: [] } })
  const { rows } = await waitForReport(client, await client.runEvals({ setIds: [setId] }))
  expect(rows.map(({ status, reason }) => [status, reason])).toEqual([
    ["error", 'The target has no node "gone" to check.'],
    ["error", 'There is no tool "gone" to check.'],
    ...Array.from({ length: 3 }, () => ["pass", null]),
  ])
  expect((await client.listEvalCheckTargets(setId)).toolIds).toEqual(["transfer_to_billing"])
})

const states = {
  asking: { on: { reply: "pausing" } },
  pausing: { after: { 1: "end" }, on: { reply: "asking" } },
  end: { type: "final" },
}
const definition = { machine: { initial: "asking", states }, events: { reply: null } }
const gate = node("approval", { title: "Go?" })
const callTwice = ({ turn }) => (turn < 2 ? { toolCalls: [{ name: "refund", input: { turn } }] } : "Done")
const createBranches = () =>
  graph({ gate, yes: output(template("yes")), no: output(template("no")) }, "t>gate?yes>yes gate?no>no")

it.each([
  ["a denial that stops the run", graph({ pay: tool("refund") }), [false]],
  ["the decision of each call of an agent", graph({ a: agent({ toolIds: ["refund"] }) }), [false, true]],
  [
    "the decision of each item's child run",
    graph({ items: each(ref("t", "items"), { call: node("workflow", { workflowId: "inner" }) }, { concurrency: 1 }) }),
    [true, false, true],
  ],
  ["a machine's event and timeout", graph({ m: node("machine", { definition }) }), []],
  ["a message", graph({ m: node("wait", { channel: "reply" }), o: output(ref("m", "text")) }), []],
])("a row made from a run repeats %s", async (_, body, approvals) => {
  const refund = createRecordingTool(() => ({ simulated: true }), { needsApproval: true })
  const weft = await openWeft({ tools: { refund }, model: callTwice })
  const client = createLocalClient(weft)
  await weft.workflows.create({ name: "Inner", body: createBranches() })
  await weft.workflows.create({ name: "Desk", body })
  const run = await weft.start({ workflow: "desk", triggerInput: { items: [1, 2, 3] } })
  for (const approved of approvals) {
    const wait = await vi.waitUntil(async () => (await client.listWaits({ kind: "approval" })).waits[0])
    await client.decide({ waitId: wait.id, approved, note: "Checked" })
  }
  if (approvals.length === 0) await run.sendChannel("reply", { text: "Thanks" })
  await run.result().catch(() => {})
  const realCallCount = refund.calls.length

  const setId = await saveSet(client, "desk", {})
  await client.createEvalRowFromRun({ setId, runId: run.id })
  const { rows } = await waitForReport(client, await client.runEvals({ setIds: [setId] }))
  expect(rows).toMatchObject([{ status: "pass" }])
  const describeRun = async (runId) => {
    const { status, output, error } = await client.getRunStatus(runId)
    const agentStep = (await weft.getRun(runId).steps()).find(({ nodeKind }) => nodeKind === "agent")
    const denials = agentStep?.meta.steps.map((round) => JSON.stringify(round.toolCalls).includes("denied: Checked"))
    return { status, output, error, denials }
  }
  expect(await describeRun(rows[0].wfRunId)).toEqual(await describeRun(run.id))
  expect(refund.calls).toHaveLength(realCallCount)
})

it("a row made from a run repeats an approver's correction", async () => {
  const weft = await openWeft({ tools: { refund: { run: () => ({}), needsApproval: true } } })
  const client = createLocalClient(weft)
  await weft.workflows.create({ name: "Desk", body: graph({ pay: tool("refund", { amount: 100 }) }) })
  const run = await weft.start({ workflow: "desk" })
  const wait = await vi.waitUntil(async () => (await client.listWaits()).waits[0])
  await client.decide({ waitId: wait.id, approved: true, corrections: { amount: 40 } })
  await run.result()
  const setId = await saveSet(client, "desk", {})
  const { rowId } = await client.createEvalRowFromRun({ setId, runId: run.id })
  const checks = [{ type: "tool_args_match", toolId: "refund", path: "amount", match: "equals", value: 40 }]
  await client.upsertEvalRow({ id: rowId, setId, name: "Corrected", checks: { op: "and", checks } })
  const { rows } = await waitForReport(client, await client.runEvals({ setIds: [setId] }))
  expect(rows).toMatchObject([{ status: "pass", reason: null }])
})
