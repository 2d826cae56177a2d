import { expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/server"
import { z } from "zod"
import { graph, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const tools = { send: { run: ({ text }) => text, inputSchema: z.object({ text: z.string() }) } }
const UNSET = 'Node "a": the argument "text" is required, but is not set.'
const createAgent = (fieldName) => ({
  modelId: "model",
  prompt: "Classify.",
  userPrompt: "Go.",
  output: {
    kind: "object",
    schema: { type: "object", properties: { [fieldName]: { type: "string" } }, additionalProperties: false },
  },
})
const createReader = (fieldName, agent = { agentId: "triage" }) =>
  graph({ a: node("agent", agent), o: output(ref("a", fieldName)) })

it("rejects a certain error in every workspace, and publishes a graph with a warning", async () => {
  const weft = await openWeft({ tools })
  for (const { workflows } of [weft, weft.workspace("acme")]) {
    const body = graph({ a: tool("send") })
    const rejection = {
      _tag: "GraphInvalidError",
      problems: [{ message: UNSET, nodeId: "a", field: "config.args.text" }],
    }
    await expect(workflows.create({ name: "Flow", body })).rejects.toMatchObject(rejection)
    await expect(workflows.ensure({ slug: "flow", name: "Flow", body })).rejects.toMatchObject(rejection)
    const warned = graph({ a: node("agent", { modelId: "model", systemPrompt: "${unbound}" }) })
    const { id } = await workflows.create({ name: "Flow", body: warned })
    await workflows.saveDraft(id, body)
    await expect(workflows.publish(id, body)).rejects.toMatchObject(rejection)
    expect(await workflows.listVersions(id)).toHaveLength(1)
  }
})

it("runs a stored version that could no longer be published", async () => {
  const body = graph({ a: tool("send", { text: "Hi" }), o: output(ref("a", "missing")) })
  const before = await openWeft({ tools })
  await before.workflows.ensure({ slug: "flow", name: "Flow", body })
  await before.close()

  const weft = await openWeft({ tools: { send: { ...tools.send, outputSchema: z.string() } } }, before.location)
  await weft.workflows.ensure({ slug: "flow", name: "Flow", body })
  const run = await weft.start({ workflow: "flow" })
  expect(await run.result()).toBeUndefined()
  await expect(weft.workflows.publish("flow", body)).rejects.toThrow('"a" has no field "missing". It is text.')
})

it("checks against a stored agent, except in ensure, which may precede that agent's", async () => {
  const weft = await openWeft()
  await weft.agents.ensure({ slug: "triage", name: "Triage", body: createAgent("category") })
  const body = createReader("topic")
  await expect(weft.workflows.create({ name: "Flow", body })).rejects.toThrow('"a" has no field "topic".')
  expect(await weft.workflows.ensure({ slug: "flow", name: "Flow", body })).toMatchObject({ versionNumber: 1 })
})

it("checks imported specs against the host's tools and against one another", async () => {
  const weft = await openWeft({ tools })
  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
  const importFiles = (answerField, flow) =>
    client.importSpecs({
      files: [
        { path: "workflows/flow.json", content: { kind: "workflow", slug: "flow", name: "Flow", graph: flow } },
        {
          path: "agents/triage.json",
          content: { kind: "agent", slug: "triage", name: "Triage", config: createAgent(answerField) },
        },
      ],
    })
  const agent = { agentSlug: "triage" }
  await expect(importFiles("category", graph({ a: tool("send") }))).rejects.toThrow(`workflows/flow.json: ${UNSET}`)
  await expect(importFiles("category", createReader("topic", agent))).rejects.toThrow('"a" has no field "topic".')
  await importFiles("category", createReader("category", agent))
  expect((await importFiles("topic", createReader("topic", agent))).changes).toHaveLength(2)
})
