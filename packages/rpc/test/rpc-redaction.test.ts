import { expect, it } from "vitest"
import { runToUIMessageResponse } from "weft-sdk/engine"
import { UnauthorizedError } from "weft-sdk/server"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { waitForEnd, collectEvents, waitForOpenWait } from "./support/client.ts"
import { createClient, getRejection } from "./support/open.ts"

const listSecrets = (value) => [...new Set(JSON.stringify(value).match(/secret-[a-z]+/g))].toSorted()

/** A run whose child's agent calls a tool, and whose own call is then denied. */
async function runDeniedPayment() {
  const tools = { find: () => "secret-result".padEnd(100_000), pay: { run: () => "paid", needsApproval: true } }
  const model = [
    { reasoning: "secret-reasoning", toolCalls: [{ name: "find", input: { q: "secret-query" } }] },
    "Done.",
  ]
  const weft = await openWeft({ tools, model })
  await weft.workflows.create({ name: "Inner", body: graph({ a: agent({ toolIds: ["find"] }) }) })
  const body = graph({ w: node("workflow", { workflowId: "inner" }), p: tool("pay", { score: "secret-argument" }) })
  const { id: runId } = await weft.start({ graph: body })
  const owner = createClient(weft)
  const wait = await waitForOpenWait(owner, { runId })
  await weft.decide(wait.id, { approved: false, note: "secret-note", decidedBy: "secret-manager" })
  await waitForEnd(owner, { runId })
  const [{ id: childId }] = await weft.listRuns({ parentRunId: runId })
  const { artifact } = (await collectEvents(owner, childId)).find(({ type }) => type === "tool-result")
  return { weft, runId, childId, wait, artifactId: artifact.id }
}

/** What every method that reads a run returns or rejects with. */
function readEverything(client, { runId, childId, artifactId }) {
  const reads = [runId, childId].flatMap((id) => [
    collectEvents(client, id),
    client.getRunStatus(id),
    client.getRun(id),
    client.listRunSteps({ runId: id }),
    client.getRunStep({ runId: id, path: "p" }),
    client.getRunFixture(id),
  ])
  reads.push(
    client.listWaits({ status: "all" }),
    client.listRuns(),
    client.listRuns({ parentRunId: runId }),
    client.getDashboard(),
    client.readArtifact(artifactId),
    ...["pay", "find"].map((toolId) => client.listToolInvocations({ toolId })),
  )
  return Promise.all(reads.map((read) => read.catch(({ message }) => message)))
}

const OF_WAIT = ["secret-argument", "secret-manager", "secret-note"]
const OF_CHILD = ["secret-query", "secret-reasoning", "secret-result"]
const reject =
  (...actions) =>
  (_, action) =>
    !actions.includes(action)
function throwUnlessStreaming(_, action) {
  if (action !== "stream") throw new UnauthorizedError()
  return true
}

it.each([
  ["may do everything", undefined, undefined, [...OF_WAIT, ...OF_CHILD]],
  ["may only follow", ["runs:stream"], undefined, []],
  ["may approve", ["runs:stream", "runs:approve"], undefined, OF_WAIT],
  ["has runs:approve, which authorize rejects", ["runs:stream", "runs:approve"], reject("approve"), []],
  ["has runs:inspect, which authorize rejects", ["runs:stream", "runs:inspect"], reject("inspect"), []],
  ["has every scope, and may approve but not inspect", undefined, reject("inspect"), OF_WAIT],
  ["has every scope, and an authorize that throws", undefined, throwUnlessStreaming, []],
  ["may inspect a run but not its child", undefined, (_, __, run) => run.parentRunId === null, OF_WAIT],
])("shows a caller who %s the same through every method", async (_, scopes, authorize, expected) => {
  const run = await runDeniedPayment()
  const results = await readEverything(createClient(run.weft, { scopes }, { authorize }), run)
  expect(listSecrets(results)).toEqual(expected)
})

it("shows a follower what the run waits for and that it failed, and no more", async () => {
  const { weft, runId, childId, wait } = await runDeniedPayment()
  const client = createClient(weft, {}, { authorize: reject("inspect", "approve") })
  const events = await collectEvents(client, runId)
  expect(events.find(({ type }) => type === "wait").wait).toEqual({
    id: wait.id,
    runId,
    kind: "approval",
    path: "p",
    title: "pay",
    toolId: "pay",
    toolCallId: wait.toolCallId,
    expiresAt: wait.expiresAt,
  })
  expect(await client.getRunStatus(runId)).toEqual({
    status: "failed",
    output: null,
    error: "The run did not finish.",
    failedItems: 0,
  })
  expect(await getRejection(client.getRunStatus(childId))).toEqual([
    403,
    `Run ${childId} is a child run. Following it needs runs:inspect and the action "inspect".`,
  ])
})

it("leaves out the eval results of runs that authorize rejects", async () => {
  const weft = await openWeft()
  const owner = createClient(weft)
  await owner.createWorkflow({ name: "Plain", graph: graph({}) })
  const { setId } = await owner.createEvalSet({ name: "Set", targetKind: "workflow", targetId: "plain" })
  await owner.upsertEvalRow({ setId, name: "Row" })
  const { evalRunId } = await owner.runEvals({ setIds: [setId] })
  await waitForEnd(owner, { runId: evalRunId })
  const countRows = async (client) => [
    (await client.getEvalRun(evalRunId)).results.length,
    (await client.compareEvalRuns({ evalRunId })).rows.length,
  ]
  expect(await countRows(owner)).toEqual([1, 1])
  expect(await countRows(createClient(weft, {}, { authorize: reject("inspect") }))).toEqual([0, 0])
})

it("hides from a chat response what it hides from a follower, unless sendToolData is set", async () => {
  const tools = { find: { run: () => "secret-result", needsApproval: true } }
  const model = [
    { reasoning: "secret-reasoning", toolCalls: [{ name: "find", input: { q: "secret-query" } }] },
    "Done.",
  ]
  const weft = await openWeft({ tools, model })
  const review = node("approval", { title: "Go?", summary: { kind: "literal", value: "secret-summary" } })
  const run = await weft.start({ graph: graph({ review, a: agent({ toolIds: ["find"], stream: true }) }) })
  for await (const event of run.events())
    if (event.type === "wait") await weft.decide(event.wait.id, { approved: true })
  const readChat = async (options?) => (await runToUIMessageResponse(run, options)).text()
  const follower = createClient(weft, { scopes: ["runs:stream"] })
  expect([listSecrets(await collectEvents(follower, run.id)), listSecrets(await readChat())]).toEqual([[], []])
  expect(listSecrets(await readChat({ sendToolData: true }))).toEqual([
    "secret-query",
    "secret-result",
    "secret-summary",
  ])
})
