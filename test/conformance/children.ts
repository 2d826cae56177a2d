import { expect, it } from "vitest"
import { agent, each, graph, node, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, createGate } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { waitUntil, getRejection, findStep, waitForStatus, waitForOpenWaits } from "./wait.ts"

export const callWorkflow = (workflowId, rest = {}) => node("workflow", { workflowId }, rest)
export const publish = (weft, slug, body) => weft.workflows.create({ name: slug, slug, body })
const approvalNode = node("approval", { title: "Go?" })

export function testChildRuns(backend) {
  it("runs a callee as a child with its parent's identity, and relays its events", async () => {
    const { weft } = await backend.open({ model: "From the child." })
    const { id } = await publish(weft, "writer", graph({ a: agent({ stream: true }) }))
    const run = await weft.start({ graph: graph({ c: callWorkflow(id) }), subjectId: "order-7" })
    expect(await run.result()).toEqual({ text: "From the child." })
    const { meta } = await findStep(run, "c")
    expect(await weft.getRun(meta.childRunId).describe()).toMatchObject({
      parentRunId: run.id,
      subjectId: "order-7",
      workflowId: id,
      versionNumber: 1,
    })
    const relayed = (await collectEvents(run)).filter(({ type }) => type === "child-event")
    expect(relayed.flatMap(({ event }) => event.delta ?? []).join("")).toBe("From the child.")
    expect(relayed[0].runId).toBe(meta.childRunId)
  })

  it("ensures a workflow at every start: one entity, a version for each new body, and no rollback", async () => {
    const { weft } = await backend.open()
    const ensure = (v) => weft.workflows.ensure({ slug: "flow", name: "Flow", body: graph({ e: tool("echo", { v }) }) })
    const [first, again] = await Promise.all([ensure(1), ensure(1)])
    expect(again).toEqual(first)
    await weft.workflows.saveDraft("flow", graph({ unfinished: node("race") }))
    expect(await ensure(2)).toMatchObject({ id: first.id, versionNumber: 2 })
    expect(await ensure(1)).toEqual(first)
    expect(await (await weft.start({ workflow: "flow" })).result()).toEqual({ v: 2 })
    expect((await weft.workflows.get("flow")).draft.body.nodes[1].id).toBe("unfinished")
    expect(await weft.workflows.list()).toHaveLength(1)
  })

  it("keeps the versions that it started with", async () => {
    const { weft, restart } = await backend.open({ model: ({ prompt }) => prompt[0].content })
    const config = (prompt) => ({ modelId: "model", prompt, userPrompt: "Go." })
    await weft.agents.create({ name: "Writer", body: config("old agent") })
    await publish(weft, "callee", graph({ e: tool("echo", { v: "old callee" }) }))
    const nodes = {
      ask: approvalNode,
      c: callWorkflow("callee"),
      a: node("agent", { agentId: "writer" }),
      both: node("aggregate"),
    }
    await publish(weft, "caller", graph(nodes, "t>ask>c>both>o ask>a>both"))
    const run = await weft.start({ workflow: "caller" })
    const [wait] = await waitForOpenWaits(weft, run)
    await weft.agents.publish("writer", config("new agent"))
    await weft.workflows.publish("callee", graph({ e: tool("echo", { v: "new callee" }) }))
    await weft.workflows.publish("caller", graph({ e: tool("echo") }))
    await restart()
    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toEqual([{ v: "old callee" }, { text: "old agent" }])
  })

  it("cancels three levels of runs after a restart, and a late approval does nothing", async () => {
    const pay = createRecordingTool()
    const { weft, restart } = await backend.open({ tools: { pay } })
    await publish(weft, "leaf", graph({ ask: approvalNode, p: tool("pay") }))
    await publish(weft, "middle", graph({ c: callWorkflow("leaf") }))
    const run = await weft.start({ graph: graph({ c: callWorkflow("middle") }) })
    const [wait] = await waitForOpenWaits(weft, run)
    await restart()
    await run.cancel()
    expect(await getRejection(weft.decide(wait.id, { approved: true }))).toMatchObject({ _tag: "WaitCancelledError" })
    expect((await weft.listRuns()).map(({ status }) => status)).toEqual(["cancelled", "cancelled", "cancelled"])
    expect(pay.calls).toEqual([])
  })

  it("withdraws a child's approval when its parent fails, and cancels a child that runs out of time", async () => {
    const opening = createGate()
    const { weft } = await backend.open({
      tools: { bad: () => opening.pass().then(() => Promise.reject(new Error("boom"))) },
    })
    await publish(weft, "asks", graph({ ask: approvalNode }))
    const run = await weft.start({ graph: graph({ c: callWorkflow("asks"), bad: tool("bad") }, "t>c>o t>bad") })
    await waitForOpenWaits(weft, run)
    opening.open()
    expect(await getRejection(run.result())).toMatchObject({ nodeId: "bad" })

    const timed = await weft.start({ graph: graph({ c: callWorkflow("asks", { execution: { timeoutMs: 200 } }) }) })
    expect(await getRejection(timed.result())).toMatchObject({ _tag: "StepTimeoutError" })
    expect(await weft.listRuns({ parentRunId: timed.id })).toMatchObject([{ status: "cancelled" }])
    expect(await weft.listWaits()).toEqual([])
  })

  it("fails with its child's error, and calls a child for each item", async () => {
    const { weft } = await backend.open({
      tools: { half: ({ n }) => (n % 2 ? Promise.reject(new Error("odd")) : n / 2) },
    })
    await publish(weft, "half", graph({ h: tool("half", { n: ref("t") }) }))
    const loop = await weft.start({
      graph: graph({ loop: each(ref("t"), { c: callWorkflow("half") }, { allowFailedItems: true }) }),
      triggerInput: [2, 3, 4],
    })
    expect(await loop.result()).toEqual([1, { __iterationError: 'Node "h" failed: odd' }, 2])
    await waitUntil(async () => expect((await loop.describe()).failedItems).toBe(1))
    const run = await weft.start({ graph: graph({ c: callWorkflow("half") }), triggerInput: 3 })
    expect(await getRejection(run.result())).toMatchObject({
      _tag: "ToolError",
      nodeId: "c",
      message: 'Node "c" failed: Node "h" failed: odd',
    })
  })

  it("offers an agent other agents and workflows as tools, each call a durable child", async () => {
    const toolCalls = [
      { name: "translator", input: { phrase: "hello" } },
      { name: "check", input: { n: 1 } },
    ]
    const model = ({ prompt, turn }) => {
      if (prompt[0].content === "Translate.") return `${prompt[1].content[0].text} in French`
      return turn === 0 ? { toolCalls } : JSON.stringify(prompt.at(-1).content.map(({ output }) => output.value))
    }
    const { weft, restart } = await backend.open({ model })
    await weft.agents.create({
      name: "Translator",
      body: { modelId: "model", prompt: "Translate.", userPrompt: "${phrase}" },
    })
    await publish(weft, "check", graph({ ask: approvalNode }))
    const targets = [
      { kind: "agent", id: "translator" },
      { kind: "workflow", id: "check" },
    ]
    await weft.agents.create({
      name: "Lead",
      body: { modelId: "model", prompt: "Lead.", userPrompt: "Go.", subAgents: { targets } },
    })
    const run = await weft.start({ graph: graph({ a: node("agent", { agentId: "lead" }) }) })
    const [wait] = await waitForOpenWaits(weft, run)
    await waitForStatus(run, "waiting")
    await restart()
    await weft.decide(wait.id, { approved: true })
    expect(JSON.parse((await run.result()).text)).toEqual([{ text: "hello in French" }, { n: 1 }])
    expect(await weft.listRuns({ parentRunId: run.id })).toHaveLength(2)
  })

  it("starts the workflow that is assigned to an event", async () => {
    const { weft } = await backend.open()
    expect(await getRejection(weft.emit("go", {}))).toMatchObject({ _tag: "NotFoundError" })
    await publish(weft, "on-go", graph({ t: node("trigger", { triggerKind: "go" }) }))
    await weft.workflows.assign("on-go", "go")
    expect(await (await weft.emit("go", { n: 1 })).result()).toEqual({ n: 1 })
  })
}
