import { expect, it } from "vitest"
import { z } from "zod"
import { agent, graph, literal, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"
import { addNodeAfter } from "./editing.ts"

const ANSWER = {
  type: "object",
  properties: { category: { type: "string", enum: ["refund", "other"] } },
  required: ["category"],
  additionalProperties: false,
}
const WRITER = { name: "Writer", config: { modelId: "model", prompt: "Write.", userPrompt: "${input}" } }

const createTriage = (value = "refund") =>
  graph(
    {
      a: agent({ output: { kind: "object", schema: ANSWER } }, { label: "Classify" }),
      s: node("switch", { source: ref("a", "category"), cases: [{ key: "A", value: literal(value) }] }),
      refund: output(ref("s", "category")),
    },
    "t>a>s?A>refund s?else>o",
  )

/** `setUp` stores what the graph calls. */
async function openEditor(initialGraph, setUp = async (_client) => {}) {
  const inputSchema = z.object({ orderId: z.string(), reason: z.string().default("none") })
  const tools = { pay_out: createRecordingTool(() => "paid", { inputSchema, needsApproval: true }) }
  const triggers = { chat: { description: "", inputSchema: z.object({}), outputContractSchema: z.string() } }
  const model = ({ responseFormat }) =>
    responseFormat?.schema ? JSON.stringify({ [responseFormat.schema.required[0]]: "refund" }) : "Hello"
  const listModels = () => [{ id: "model", label: "Model" }]
  // A rejected publication is a 4xx response, which the browser logs.
  const hub = await openHub(createTestConfig({ tools, triggers, model, listModels }), { allowed: /status of 4\d\d/ })
  const { page, client } = hub
  await setUp(client)
  await client.createWorkflow({ name: "Flow", graph: initialGraph })
  await page.goto("/flow/edit")
  const getDraft = async (id = "flow") => (await client.getWorkflow(id)).draft.graph
  const getConfig = async (nodeId) => (await getDraft()).nodes.find(({ id }) => id === nodeId)?.config
  return { ...hub, getDraft, getConfig }
}

const select = (page, nodeId) => card(page, nodeId).press("Enter")
const expectNotice = (page, text) => field(page, "Inspector").getByText(text).waitFor()
async function expectNoProblems(page, nodeId = "t") {
  await select(page, nodeId)
  await page.keyboard.press("Escape")
  await page.getByText("No problems").waitFor()
}
async function publish(page) {
  await button(page, "Publish").click()
  await button(page.getByRole("dialog"), "Publish").click()
}
async function expectRejection(page, text) {
  await publish(page)
  await page.getByRole("dialog").getByText(text).waitFor()
  await page.keyboard.press("Escape")
}
async function publishAndRun({ page, weft }) {
  await publish(page)
  await page.getByText("v2", { exact: true }).waitFor()
  return (await weft.start({ workflow: "flow", triggerInput: {} })).result()
}

it("renames a field in its readers as one undo step, and flags a field that is gone", async () => {
  const hub = await openEditor(createTriage())
  const { page, getConfig } = hub
  const getPaths = async () => [(await getConfig("s")).source.path, (await getConfig("refund")).source.path]
  await select(page, "a")
  await field(page, "Name").fill("kind")
  await waitUntil(getPaths).toEqual(["kind", "kind"])
  await button(page, "Undo").click()
  await waitUntil(getPaths).toEqual(["category", "category"])
  expect(await field(page, "Name").inputValue()).toBe("category")
  await field(page, "Name").selectText()
  await page.keyboard.type("topic")
  await waitUntil(getPaths).toEqual(["topic", "topic"])
  await expectNoProblems(page)
  expect(await publishAndRun(hub)).toBe("refund")

  await select(page, "s")
  await field(page, "Path").fill("topc")
  await expectNotice(page, '"Classify" has no field "topc". Did you mean "topic"?')
  await expectRejection(page, 'has no field "topc"')
  await button(page, "Undo").click()
  for (const removeField of [
    () => button(page, "Remove field 1").click(),
    () => field(page, "Answers with").selectOption("text"),
  ]) {
    await expectNoProblems(page)
    await select(page, "a")
    await removeField()
    await select(page, "s")
    await expectNotice(page, '"Classify" has no field "topic".')
    await button(page, "Undo").click()
  }
})

it("does not collect the readers of a name that typing passes through", async () => {
  const { page, getConfig } = await openEditor(
    graph({
      f: node("passthrough", { fields: { a: literal(1) } }),
      r: node("passthrough", { fields: { x: ref("f", "a"), y: ref("f", "a") } }),
    }),
  )
  await select(page, "r")
  await field(page, "Path").last().fill("ab")
  await select(page, "f")
  await field(page, "Name").press("End")
  await page.keyboard.type("bc")
  await waitUntil(async () => (await getConfig("r")).fields).toEqual({ x: ref("f", "abc"), y: ref("f", "ab") })
})

it("never reuses an id, after a delete, an undo, a reload or a paste into another workflow", async () => {
  const createGraph = (value) =>
    graph({
      passthrough: node("passthrough", { value: literal(value) }),
      reader: node("passthrough", { value: ref("passthrough") }),
    })
  const { page, getDraft } = await openEditor(createGraph("own"), (client) =>
    client.createWorkflow({ name: "Other", graph: createGraph("unrelated") }),
  )
  const listIds = async (id?) => (await getDraft(id)).nodes.map((it) => it.id)
  await select(page, "reader")
  await page.keyboard.press("Control+c")
  await page.getByRole("link", { name: "Workflows" }).last().click()
  await page.getByRole("link", { name: "Other" }).click()
  await select(page, "t")
  await page.keyboard.press("Control+v")
  await expectNotice(page, "reads a node that is not in this workflow")
  await waitUntil(() => listIds("other")).toContain("reader2")

  await page.goto("/flow/edit")
  await select(page, "passthrough")
  await page.keyboard.press("Delete")
  await addNodeAfter(page, "t", "set fields")
  await card(page, "passthrough2").waitFor()
  await button(page, "Undo").click()
  await waitUntil(async () => (await getDraft()).retiredNodeIds).toEqual(["passthrough", "passthrough2"])
  await page.reload()
  await addNodeAfter(page, "t", "set fields")
  await waitUntil(() => listIds()).toEqual(["t", "reader", "o", "passthrough3"])
  await select(page, "reader")
  await expectNotice(page, "reads a node that is not in this workflow")
})

it("flags an unset argument, an unset variable and a result that violates the contract", async () => {
  const trigger = { t: node("trigger", { triggerKind: "chat" }), o: output({ kind: "template", template: "Hi" }) }
  const hub = await openEditor(graph(trigger), (client) => client.createAgent(WRITER))
  const { page } = hub
  await addNodeAfter(page, "t", "pay_out")
  await expectNotice(page, 'The argument "orderId" is required, but is not set.')
  await waitUntil(() => card(page, "tool").textContent()).toContain("1 problem")
  await expectAccessible(page)
  await expectRejection(page, 'the argument "orderId" is required')
  await button(page, "Undo").click()

  await addNodeAfter(page, "t", "Writer")
  await field(page, "input").selectOption({ label: "From the run" })
  await expectNotice(page, `The prompt's variable "input" is not set.`)
  await button(page, "Undo").click()
  await expectNoProblems(page)

  await select(page, "o")
  await field(page, "Result").selectOption({ label: "The node's input" })
  await expectNotice(page, 'The result must be text, but is an object. Did you mean its field "text"?')
  await expectRejection(page, "the result must be text")
  await field(page, "Result").selectOption({ label: "Writer › text" })
  await expectNoProblems(page)
  expect(await publishAndRun(hub)).toBe("Hello")
})

it("offers the values of a field as cases, and flags a case that cannot match", async () => {
  const { page, client, getConfig } = await openEditor(createTriage())
  await client.updateDraft({ workflowId: "flow", graph: createTriage("Refund") })
  await page.reload()
  await select(page, "s")
  await expectNotice(page, '"Refund" never matches: the value is "refund" or "other". Did you mean "refund"?')
  await expectRejection(page, '"Refund" never matches')
  await field(page, "Value").selectOption("refund")
  expect(await field(page, "Value").locator("option").allTextContents()).toEqual(["Choose…", "refund", "other"])
  await waitUntil(async () => (await getConfig("s")).cases[0].value).toEqual(literal("refund"))
  await expectNoProblems(page)
})

it("warns of a second approval and of an archived agent, and offers the fields of a child workflow", async () => {
  const nodes = {
    w: node("workflow", { workflowId: "child" }),
    a: node("agent", { agentId: "writer", inputs: { input: ref("t") } }),
    p: tool("pay_out", { orderId: "1" }),
  }
  const { page } = await openEditor(graph(nodes), async (client) => {
    await client.createAgent(WRITER)
    await client.createWorkflow({
      name: "Child",
      graph: graph({ f: node("passthrough", { fields: { id: literal("1") } }) }),
    })
  })
  await addNodeAfter(page, "a", "approval")
  await select(page, "p")
  await expectNotice(page, '"pay_out" asks for its own approval, so a person may be asked again after "Approval".')
  await field(page, "orderId").selectOption({ label: "w › id" })
  await page.getByText("Saved", { exact: true }).waitFor()

  await page.goto("/agents/writer/edit")
  await button(page, "Settings").click()
  await field(page, "Archived").check()
  await page.getByText("It is used by Flow").waitFor()
  await button(page, "Save").click()
  await page.waitForURL(/agents$/)
  await page.goto("/flow/edit")
  await select(page, "a")
  await expectNotice(page, 'The agent "Writer" is archived.')
  expect(await field(page, "Agent").locator("option:checked").textContent()).toBe("Writer (archived)")
})
