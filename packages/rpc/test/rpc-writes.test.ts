import { describe, expect, it } from "vitest"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createGate } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { waitForEnd, captureError, waitForOpenWait } from "./support/client.ts"
import { createClient, getRejection } from "./support/open.ts"

const args = { amount: 40 }
const model = [{ toolCalls: [{ name: "pay", input: args }] }, "Done."]
const config = { modelId: "model", prompt: "Help.", userPrompt: "Pay.", toolIds: ["pay"] }
const listArguments = ({ calls }) => calls.map((call) => call.args)

describe.each([
  ["a tool preview", "Preview of pay", (client, context?) => client.runToolPreview({ toolId: "pay", args, context })],
  [
    "an agent preview with a live tool",
    "Preview of an agent",
    (client, context?) => client.runAgentPreview({ config, liveToolIds: ["pay"], context }),
  ],
])("%s", (_, label, preview) => {
  async function openRoute(pay) {
    const weft = await openWeft({ tools: { pay }, model })
    return { weft, client: createClient(weft, { userId: "ann" }) }
  }

  it("writes only after a decision on its arguments, and records who asked and who approved", async () => {
    const pay = createRecordingTool(() => "paid", { needsApproval: true })
    const { weft, client } = await openRoute(pay)
    const result = await preview(client)
    const wait = await waitForOpenWait(client, result)
    expect(result).toMatchObject({ status: "waiting", output: null, waitIds: [wait.id] })
    expect([wait.summary, pay.calls]).toEqual([args, []])

    await createClient(weft, { userId: "max" }).decide({ waitId: wait.id, approved: true })
    await waitForEnd(client, result)
    expect(listArguments(pay)).toEqual([args])
    const { runId } = result
    expect((await client.listRuns()).runs).toMatchObject([{ id: runId, label, actorId: "ann", status: "completed" }])
    expect(await client.listToolInvocations({ toolId: "pay" })).toMatchObject([{ runId, args, output: "paid" }])
    expect((await client.listWaits({ status: "all" })).waits).toMatchObject([{ answer: { decidedBy: "max" } }])
  })

  it("does not write after a denial", async () => {
    const pay = createRecordingTool(() => "paid", { needsApproval: true })
    const { client } = await openRoute(pay)
    const result = await preview(client)
    await client.decide({ waitId: result.waitIds[0], approved: false })
    await waitForEnd(client, result)
    expect(pay.calls).toEqual([])
  })

  it("names its caller even if that acts as someone else", async () => {
    const { client } = await openRoute(createRecordingTool())
    const { runId, status } = await preview(client, { actorId: "customer" })
    expect([status, (await client.getRun(runId)).run.label]).toEqual(["completed", `${label} by ann`])
  })

  it("asks for a reconciliation after a shutdown, and does not call again", async () => {
    const { pass, reached } = createGate()
    const pay = createRecordingTool(pass)
    const { weft, client } = await openRoute(pay)
    const interrupted = captureError(preview(createClient(weft, {}, { onError() {} })))
    await reached
    const [{ id: runId }] = (await client.listRuns()).runs
    await weft.close({ graceMs: 0 })
    await interrupted

    const next = createClient(await openWeft({ tools: { pay }, model }, { database: weft.database }))
    const wait = await waitForOpenWait(next, { runId }, "reconciliation")
    await next.reconcile({ waitId: wait.id, outcome: "succeeded", output: "paid" })
    expect([(await waitForEnd(next, { runId })).status, listArguments(pay)]).toEqual(["completed", [args]])
  })
})

it("neither stores nor asks about an agent preview whose tools are all simulated", async () => {
  const pay = createRecordingTool(() => "paid", { needsApproval: true })
  const weft = await openWeft({ tools: { pay }, model })
  const result = await createClient(weft).runAgentPreview({ config })
  expect(result).toMatchObject({ runId: null, status: "completed", output: { text: "Done." } })
  expect([pay.calls, await weft.listRuns()]).toEqual([[], []])
})

describe("a restart", () => {
  it("repeats a write only once an approver has confirmed it", async () => {
    const pay = createRecordingTool()
    const weft = await openWeft({ tools: { pay } })
    const client = createClient(weft)
    const { runId } = await waitForEnd(client, await client.startRun({ graph: graph({ p: tool("pay", args) }) }))
    expect(await captureError(client.retryRun({ runId, mode: "restart" }))).toMatchObject({
      status: 409,
      code: "UnconfirmedWritesError",
      writes: [{ runId, path: "p", toolId: "pay" }],
    })
    const confirmed = { runId, mode: "restart", confirmWrites: true }
    expect(await getRejection(createClient(weft, { scopes: ["runs:trigger"] }).retryRun(confirmed))).toEqual([
      403,
      "confirmWrites needs the scope runs:approve.",
    ])
    const unauthorized = createClient(weft, {}, { authorize: (_, action) => action !== "approve" })
    expect(await getRejection(unauthorized.retryRun(confirmed))).toEqual([
      403,
      `"approve" is not allowed on the run ${runId}.`,
    ])
    expect(listArguments(pay)).toEqual([args])
    await waitForEnd(client, await client.retryRun(confirmed))
    expect(listArguments(pay)).toEqual([args, args])
  })

  it("is rejected while a call's outcome is unknown, even with confirmWrites", async () => {
    const gate = createGate()
    const pay = createRecordingTool(gate.pass)
    const client = createClient(await openWeft({ tools: { pay } }))
    const { runId } = await client.startRun({ graph: graph({ p: tool("pay", args) }) })
    await gate.reached
    await client.cancelRun(runId)
    const wait = await waitForOpenWait(client, { runId }, "reconciliation")
    expect(await captureError(client.retryRun({ runId, mode: "restart", confirmWrites: true }))).toMatchObject({
      status: 409,
      code: "UnreconciledError",
      waitIds: [wait.id],
    })
    expect(listArguments(pay)).toEqual([args])
  })
})
