import { expect, it } from "vitest"
import { z } from "zod"
import { agent, graph, node, ref, tool } from "../support/graphs.ts"
import { createRecordingTool } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { publish } from "./children.ts"
import { getRejection } from "./wait.ts"

const createNetworkError = (code, syscall = "read") =>
  new TypeError("fetch failed", { cause: Object.assign(new Error(code), { code, syscall }) })

export function testUnknownCalls(backend) {
  const payingAgent = agent({ toolIds: ["pay"] })
  const lead = node("agent", { agentId: "lead" })

  it.each([
    ["with a key that the schema strips", { a: payingAgent }, ["pay", "pay"]],
    ["from a second agent node", { a: payingAgent, b: payingAgent }, ["pay", "done", "pay"]],
    ["through a workflow, after the tool", { a: lead }, ["pay", "payout"]],
    ["directly, after a workflow", { a: lead }, ["payout", "pay"]],
    ["through a workflow that tolerated the failure", { a: lead }, ["tolerant", "tolerant"]],
  ])("does not repeat a call with an unknown outcome %s", async (_name, nodes, actions) => {
    // The payment is made, and its result fails the outputSchema.
    const pay = createRecordingTool(() => null, {
      inputSchema: z.object({ order: z.string() }),
      outputSchema: z.string(),
    })
    const model = [...actions, "done"].map((name, index) =>
      name === "done" ? name : { toolCalls: [{ name, input: { order: "A", index } }] },
    )
    let turnCount = 0
    const { weft } = await backend.open({ tools: { pay }, model: () => model[turnCount++] })
    const args = { order: ref("t", "order") }
    await publish(weft, "payout", graph({ p: tool("pay", args) }))
    await publish(weft, "tolerant", graph({ p: tool("pay", args, { continueOnError: true }) }))
    const targets = ["payout", "tolerant"].map((id) => ({ kind: "workflow", id }))
    const body = { modelId: "model", prompt: "Lead.", userPrompt: "Go.", toolIds: ["pay"], subAgents: { targets } }
    await weft.agents.create({ name: "Lead", body })
    const run = await weft.start({ graph: graph(nodes) })
    await collectEvents(run)
    expect([turnCount, pay.calls.length]).toEqual([model.length, 1])
    expect(await weft.listWaits({ kind: "reconciliation" })).toHaveLength(1)
  })

  it("makes each of a graph's identical calls, although the outcome of the first is unknown", async () => {
    const pay = createRecordingTool(() => null, { outputSchema: z.string() })
    const { weft } = await backend.open({ tools: { pay } })
    const call = tool("pay", {}, { continueOnError: true })
    await collectEvents(await weft.start({ graph: graph({ a: call, b: call }) }))
    expect(pay.calls).toHaveLength(2)
  })

  it.each([
    ["a reset connection", createNetworkError("ECONNRESET"), 1],
    ["a closed socket", createNetworkError("UND_ERR_SOCKET"), 1],
    ["the tool's own timeout", new DOMException("The operation timed out.", "TimeoutError"), 1],
    ["a refused connection", createNetworkError("ECONNREFUSED", "connect"), 0],
    ["a connection that was never made", createNetworkError("ETIMEDOUT", "connect"), 0],
    ["a rejection", new Error("Card declined"), 0],
  ])("after %s, opens as many reconciliations as the outcome needs", async (_name, error, waitCount) => {
    const pay = createRecordingTool(() => (pay.calls.length === 1 ? Promise.reject(error) : "paid"))
    const { weft } = await backend.open({ tools: { pay } })
    const run = await weft.start({ graph: graph({ p: tool("pay") }) })
    await collectEvents(run)
    const waits = await weft.listWaits({ runId: run.id })
    expect(waits).toHaveLength(waitCount)
    for (const { id } of waits) {
      expect(await getRejection(run.resume())).toMatchObject({ _tag: "UnreconciledError", waitIds: [id] })
      await weft.reconcile(id, { outcome: "succeeded", output: "paid" })
    }
    expect(await (await run.resume()).result()).toBe("paid")
    expect(pay.calls).toHaveLength(2 - waitCount)
  })

  it.each([{ fixtures: {} }, { liveReads: true }, { liveToolIds: [] }])(
    "rejects %j without simulate",
    async (option) => {
      const { weft } = await backend.open()
      const error = await getRejection(
        weft.start({ graph: graph({ t: node("trigger", { triggerKind: "go" }) }), ...option }),
      )
      expect(error.message).toContain(`${Object.keys(option)[0]} has no effect without simulate: true`)
    },
  )
}
