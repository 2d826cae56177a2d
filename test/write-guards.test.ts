// Every way to cause a tool call, crossed with every guard. Effects are counted outside the journal.
import { describe, expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { scriptedModel } from "weft-sdk/eval"
import { collectEvents } from "./conformance/cases.ts"
import { getRejection, waitForOpenWaits, waitUntil } from "./conformance/wait.ts"
import { each, graph, literal, node, ref, tool } from "./support/graphs.ts"
import { createGate } from "./support/host.ts"
import { startMcpShop } from "./support/providers/mcp-shop.ts"
import { DISCONNECT, startRawServer } from "./support/providers/raw-server.ts"
import { openWeft } from "./support/sqlite.ts"

const AGENT = { modelId: "scripted", prompt: "Help.", userPrompt: "Refund A1." }

/** What makes the call: the `nodes` of a graph or the config of an `agent`, and the tool's id. */
const CALLERS = {
  "tool node": () => ({ nodes: { call: tool("pay", { order: "A1" }) }, toolId: "pay" }),
  agent: () => ({ agent: { ...AGENT, toolIds: ["pay"] }, toolId: "pay" }),
  "sub-agent": () => ({ agent: { ...AGENT, subAgents: { targets: [{ kind: "agent", id: "clerk" }] } }, toolId: "pay" }),
  "provider tool": () => ({ agent: { ...AGENT, modelId: "hosted", toolIds: ["shop"] }, toolId: "shop" }),
  machine({ needsApproval, webhookUrl }) {
    const definition = {
      server: { domain: "127.0.0.1", toolWebhookUrl: webhookUrl },
      tools: { pay: null },
      machine: {
        initial: "paying",
        states: {
          paying: { invoke: { src: "callTool", input: { name: "pay" }, onDone: "paid" } },
          paid: { type: "final" },
        },
      },
    }
    // A machine's tool has no needsApproval, so an approval node guards it.
    const approval = needsApproval ? { ask: node("approval", { title: "Pay?" }) } : {}
    return { nodes: { ...approval, call: node("machine", { definition }) } }
  },
}

/** Starts a run that fails before the call, so that `repeat` is what causes it. */
const afterFailure =
  (repeat, workflow = "flow") =>
  async ({ client, weft, lookup }, options) => {
    lookup.isDown = true
    const { runId } = await client.startRun({ workflow, ...options })
    await collectEvents(weft.getRun(runId))
    lookup.isDown = false
    return repeat(client, runId)
  }
const retry = (mode) => (client, runId) => client.retryRun({ runId, mode })

/** How the call is triggered. Each returns the `runId`, if there is a stored run. */
const CAUSES = {
  start: ({ client }, options) => client.startRun({ workflow: "flow", ...options }),
  "test run": ({ client, workflowId }, { simulate }) => client.startTestRun({ workflowId, simulate }),
  resume: afterFailure(retry("resume")),
  restart: afterFailure(retry("restart")),
  fork: afterFailure((client, runId) => client.forkRun({ runId, from: "lookup" })),
  "item retry": afterFailure(retry("failed-items"), "list"),
  "next run of a thread": (world, options) =>
    afterFailure((client) => client.startRun({ workflow: "flow", ...options, threadId: "chat" }))(world, {
      ...options,
      threadId: "chat",
    }),
  playground: ({ client, caller }, { simulate }) =>
    client.runAgentPreview({ config: caller.agent, liveToolIds: simulate ? [] : [caller.toolId] }),
  preview: ({ client }) => client.runToolPreview({ toolId: "pay", args: { order: "A1" } }),
}
const AGENT_CALLERS = ["agent", "sub-agent", "provider tool"]
const listCallers = (cause) =>
  cause === "preview" ? ["tool node"] : cause === "playground" ? AGENT_CALLERS : Object.keys(CALLERS)

async function openWorld(callerName, { needsApproval = false, hangs = false, losesResponse = false } = {}) {
  const [inFlight, lookup, effects] = [createGate(), { isDown: false }, []]
  const execute = async () => (effects.push("refund") === 1 && hangs ? inFlight.pass() : undefined)
  const shop = await startMcpShop(execute, { requireApproval: needsApproval ? "always" : "never" })
  const webhook = await startRawServer(() => execute().then(() => (losesResponse ? DISCONNECT : {})))
  const model = scriptedModel(({ prompt, tools }) =>
    prompt.at(-1).role === "tool" ? "Done." : { toolCalls: [{ name: tools[0].name, input: { order: "A1" } }] },
  )
  const weft = await openWeft({
    getModel: (id) => (id === "hosted" ? shop.model : model),
    egress: { allow: ["127.0.0.1"] },
    tools: {
      pay: { run: execute, needsApproval },
      shop: shop.tool,
      lookup: { sideEffect: "read", run: () => (lookup.isDown ? Promise.reject(new Error("Down.")) : {}) },
    },
  })
  const caller = CALLERS[callerName]({ needsApproval, webhookUrl: webhook.baseURL })
  await weft.agents.create({ slug: "clerk", name: "clerk", body: { ...AGENT, toolIds: ["pay"] } })
  if (caller.agent) await weft.agents.create({ slug: "caller", name: "caller", body: caller.agent })
  const nodes = {
    lookup: tool("lookup", {}, { retries: { limit: 0 } }),
    ...(caller.nodes ?? { call: node("agent", { agentId: "caller" }) }),
  }
  const { id: workflowId } = await weft.workflows.create({ slug: "flow", name: "flow", body: graph(nodes) })
  const list = { items: node("passthrough", { value: literal([1]) }), loop: each(ref("items"), nodes) }
  await weft.workflows.create({ slug: "list", name: "list", body: graph(list) })
  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({ userId: "operator" }) }))
  return { weft, client, workflowId, caller, lookup, inFlight, effects }
}

describe.each(Object.keys(CAUSES))("%s", (cause) => {
  describe.each(listCallers(cause))("by %s", (callerName) => {
    it.each([true, false])("waits for approval, and with approved=%s has that many effects", async (approved) => {
      const world = await openWorld(callerName, { needsApproval: true })
      const run = world.weft.getRun((await CAUSES[cause](world, { simulate: false })).runId)
      const [wait] = await waitForOpenWaits(world.weft, run)
      expect([wait.kind, world.effects]).toEqual(["approval", []])
      await world.client.decide({ waitId: wait.id, approved })
      await collectEvents(run)
      expect(world.effects).toHaveLength(Number(approved))
    })

    // A tool preview cannot be simulated.
    for (const simulate of cause === "preview" ? [false] : [true, false]) {
      it(`with simulate=${simulate}, completes with ${simulate ? "no effect" : "one effect"}`, async () => {
        const world = await openWorld(callerName)
        const { runId, status } = await CAUSES[cause](world, { simulate, ...(simulate && { liveReads: true }) })
        const events = runId ? await collectEvents(world.weft.getRun(runId)) : [{ status }]
        expect([events.at(-1).status, world.effects.length]).toEqual(["completed", simulate ? 0 : 1])
      })
    }

    it("is not repeated by any means while its outcome is unknown", async () => {
      const world = await openWorld(callerName, { hangs: true })
      const { weft, client, inFlight, effects } = world
      // A preview answers only when its run has ended.
      const caused = CAUSES[cause](world, { simulate: false }).catch((error) => error)
      await inFlight.reached
      const { id: runId } = (await weft.listRuns({ unfinished: true })).find(({ parentRunId }) => !parentRunId)
      await client.cancelRun(runId)
      await caused
      inFlight.open()
      const [wait] = await waitForOpenWaits(weft, { id: runId })
      expect(wait.kind).toBe("reconciliation")

      const from = (await weft.getRun(runId).graph()).nodes[0].id
      const repeats = [
        () => client.retryRun({ runId, mode: "resume", confirmWrites: true }),
        () => client.retryRun({ runId, mode: "restart", confirmWrites: true }),
        () => client.forkRun({ runId, from, confirmWrites: true }),
      ]
      if (cause === "item retry")
        repeats.push(() => client.retryRun({ runId, mode: "failed-items", confirmWrites: true }))
      for (const repeat of repeats) expect((await getRejection(repeat())).code).toBe("UnreconciledError")
      if (cause === "next run of a thread")
        await collectEvents(weft.getRun((await client.startRun({ workflow: "flow", threadId: "chat" })).runId))
      expect(effects).toHaveLength(1)

      await client.reconcile({ waitId: wait.id, outcome: "succeeded", output: {} })
      expect((await getRejection(client.retryRun({ runId, mode: "restart" }))).code).toBe("UnconfirmedWritesError")
      const resumed = await collectEvents(weft.getRun((await client.retryRun({ runId, mode: "resume" })).runId))
      expect([resumed.at(-1).status, effects.length]).toEqual(["completed", 1])
    })
  })
})

it("does not repeat a machine's call whose response was lost, in the thread's next run or once it is reconciled", async () => {
  const { weft, effects } = await openWorld("machine", { losesResponse: true })
  const startInThread = () => weft.start({ workflow: "flow", threadId: "chat" })
  const run = await startInThread()
  const [wait] = await waitForOpenWaits(weft, run)
  await run.cancel()
  expect((await getRejection((await startInThread()).result())).message).toContain("outcome is unknown")
  await weft.reconcile(wait.id, { outcome: "succeeded", output: {} })
  expect([(await (await run.resume()).result()).value, effects]).toEqual(["paid", ["refund"]])
})

describe.each(Object.keys(CALLERS))("an eval by %s", (callerName) => {
  const guards = [{ needsApproval: true }, { needsApproval: true, approvals: "deny" }, {}, { hangs: true }]
  it.each(guards)("with %j ends with no effect", async ({ approvals, ...guard }) => {
    const { client, effects, weft } = await openWorld(callerName, guard)
    const { setId } = await client.createEvalSet({ name: "Set", targetKind: "workflow", targetId: "flow" })
    const checks = { op: "and", checks: [{ type: "node_visited", nodeId: "o", visited: true }] }
    await client.importEvalRows({ setId, rows: [{ name: "Row", tools: { mode: "live", approvals }, checks }] })
    const { evalRunId } = await client.runEvals({ setIds: [setId] })
    await waitUntil(async () => expect((await client.getEvalRun(evalRunId)).run.status).toBe("completed"))
    // A denial fails a node, but an agent only receives it as a tool result.
    const passCount = approvals === "deny" && !AGENT_CALLERS.includes(callerName) ? 0 : 1
    const { run } = await client.getEvalRun(evalRunId)
    expect([run.passed, effects, await weft.listWaits()]).toEqual([passCount, [], []])
  })
})
