import { expect, it } from "vitest"
import { z } from "zod"
import { agent, each, graph, http, literal, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"

const closed = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
})
const TICKET = closed({ subject: { type: "string" }, total: { type: "number" } })
const TRIGGER = node("trigger", { triggerKind: "manual", inputSchema: TICKET }, { label: "Ticket" })
const CLASSIFY = agent(
  { output: { kind: "object", schema: closed({ category: { type: "string" } }) } },
  { label: "Classify" },
)

const getSourceField = (scope, title) => scope.getByTitle(title, { exact: true })

async function openEditor(draft) {
  const send = createRecordingTool(() => "sent", { inputSchema: z.object({ to: z.string(), text: z.string() }) })
  const echo = { run: (args) => args, sideEffect: "read" }
  const modelCalls = []
  const model = (call) => (modelCalls.push(call), JSON.stringify({ category: `answer ${modelCalls.length}` }))
  const hub = await openHub(
    createTestConfig({ tools: { send, echo }, model, listModels: () => [{ id: "model", label: "Model" }] }),
  )
  const { page, client } = hub
  await client.createWorkflow({ name: "Flow", graph: graph({}) })
  await client.updateDraft({ workflowId: "flow", graph: draft })
  await page.goto("/flow/edit")
  const getConfig = async (id) =>
    (await client.getWorkflow("flow")).draft.graph.nodes.find((other) => other.id === id).config
  const pane = (name) => page.getByRole("region", { name, exact: true })
  const select = (id) => card(page, id).press("Enter")
  async function openNode(id) {
    await select(id)
    await button(page, "Open with its data").press("Enter")
  }
  return { ...hub, send, modelCalls, getConfig, pane, select, openNode, inspector: field(page, "Inspector") }
}

it("binds fields from the schemas before any run, by dragging and by keyboard", async () => {
  const draft = graph({ t: TRIGGER, a: CLASSIFY, s: tool("send", { text: "Dear customer" }), f: node("passthrough") })
  const { page, pane, getConfig, openNode } = await openEditor(draft)
  const [input, settings] = [pane("Input"), pane("Settings")]
  await card(page, "s").dblclick()
  await expectAccessible(page)
  await getSourceField(input, "Ticket › subject").dragTo(field(settings, "to"))
  // A fixed text becomes a text with values, at the point of the drop.
  const text = field(settings, "Value")
  await getSourceField(input, "Classify › category").dragTo(text, { targetPosition: { x: 300, y: 16 } })
  await getSourceField(input, "Ticket › total").dragTo(field(settings, "Text"), { targetPosition: { x: 4, y: 16 } })
  await waitUntil(async () => (await getConfig("s")).args).toEqual({
    to: ref("t", "subject"),
    text: {
      kind: "template",
      template: "${total}Dear customer${category}",
      inputs: { category: ref("a", "category"), total: ref("t", "total") },
    },
  })

  await getSourceField(input, "Classify › category").press("Enter")
  await page.keyboard.press("Escape")
  await page.keyboard.press("Enter")
  await page.keyboard.press("ArrowDown")
  await page.keyboard.press("ArrowUp")
  await page.keyboard.press("Enter")
  await waitUntil(async () => (await getConfig("s")).args.to).toEqual(ref("a", "category"))
  await field(settings, "Text").fill("You owe $")
  await getSourceField(input, "Ticket › total").press("Enter")
  await button(settings, "Use “total” in the text").press("Enter")
  await waitUntil(async () => (await getConfig("s")).args.text).toMatchObject({
    template: "You owe ${dollar}${total}",
    inputs: { dollar: literal("$") },
  })
  await page.keyboard.press("Escape")

  await openNode("a")
  await getSourceField(input, "Ticket › subject").press("Enter")
  await button(settings, "Use “subject” in the instructions").press("Enter")
  await getSourceField(input, "Ticket › total").dragTo(field(settings, "Instructions"), {
    targetPosition: { x: 300, y: 12 },
  })
  await waitUntil(() => getConfig("a")).toMatchObject({
    systemPrompt: "Help.${subject}${total}",
    inputs: { subject: ref("t", "subject"), total: ref("t", "total") },
  })
  await page.keyboard.press("Escape")

  await openNode("f")
  await getSourceField(input, "Ticket › total").dragTo(button(settings, "Add field"))
  await waitUntil(() => getConfig("f")).toEqual({ fields: { total: ref("t", "total") } })
})

it("runs one node on the data that is shown, and keeps pins through a reload and out of real runs", async () => {
  const echo = { ...tool("echo", { category: ref("a", "category") }), label: "Echo" }
  const { page, client, pane, modelCalls, openNode, select, inspector } = await openEditor(
    graph({ t: TRIGGER, a: CLASSIFY, e: echo }),
  )
  const result = pane("Output")
  await openNode("e")
  await button(result, "Run this node").click()
  await field(page, "Subject").fill("Where is my order?")
  await field(page, "Total").fill("5")
  await button(page, "Start run").click()
  await result.getByText("answer 1").waitFor()
  await pane("Input").getByText("Where is my order?").waitFor()

  await getSourceField(pane("Input"), "Ticket › subject").dragTo(button(pane("Settings"), "Add input"))
  await button(result, "Run this node").click()
  await result.getByText("Where is my order?").waitFor()
  expect(modelCalls).toHaveLength(1)
  await button(result, "Run up to here").click()
  await result.getByText("answer 2").waitFor()
  await page.keyboard.press("Escape")

  await openNode("a")
  await button(result, "Pin output").click()
  await button(result, "Edit pin").click()
  await field(page, "Category").fill("edited")
  await button(page, "Save pin").click()
  await result.getByText("edited").waitFor()
  await page.reload()
  await card(page, "a").getByText("Pinned").waitFor()
  await button(page, "Test run").click()
  await page.getByText("This test skips 1 pinned node.").waitFor()
  await field(page, "Subject").fill("Hello")
  await field(page, "Total").fill("5")
  await button(page, "Start run").click()
  await inspector.getByText("edited").waitFor()
  await card(page, "a").getByText("Pinned").waitFor()
  expect(modelCalls).toHaveLength(2)

  await button(page, "Test run").click()
  await field(page, "Really make changes").check()
  await button(page, "Start run").click()
  await inspector.getByText("answer 3").waitFor()
  expect(JSON.stringify(await client.getWorkflow("flow"))).not.toContain("edited")

  await button(page, "Close the test run").click()
  await select("a")
  await field(inspector, "Instructions").fill("Be brief.")
  await inspector.getByText("This node has changed since its data was pinned.").waitFor()
  await card(page, "a").getByText("Pin outdated").waitFor()
  await field(inspector, "Name").fill("topic")
  await inspector.getByText(/does not fit what this node gives: check “topic”/).waitFor()

  // The edit makes the output that is shown outdated, so it is not reused.
  await field(inspector, "Name").fill("category")
  await button(inspector, "Unpin").click()
  await openNode("e")
  await button(result, "Run this node").click()
  await result.getByText("answer 4").waitFor()

  await button(result, "Enter data to pin").click()
  await field(page, "JSON").check()
  await field(page, "Data").fill(JSON.stringify("x".repeat(512 * 1024)))
  await button(page, "Save pin").click()
  await page.getByText("A workflow's pins can have 512 KB in all.").waitFor()
})

it("loads a past run from the viewer, and tries the rest with no model call, approval or write", async () => {
  const ask = node("approval", { title: "Send?" })
  const draft = graph({ t: TRIGGER, a: CLASSIFY, ask, s: tool("send", { to: "a", text: ref("a", "category") }) })
  const { page, client, send, modelCalls, select, inspector } = await openEditor(draft)
  await client.saveVersion({ workflowId: "flow", graph: draft })
  const { runId } = await client.startRun({ workflow: "flow", triggerInput: { subject: "Refund", total: 5 } })
  await page.goto(`/runs/${runId}`)
  await button(page, "Approve").click()
  await page.getByRole("link", { name: "Load in the editor" }).click()
  await page.getByText("This pins the data of 4 nodes").waitFor()
  await expectAccessible(page)
  await button(page, "Load and pin").click()
  await inspector.getByText("Loaded run").waitFor()
  await select("s")
  await card(page, "s").click({ button: "right" })
  await page.getByRole("menuitem", { name: "Run this node" }).click()
  await inspector.getByText('"simulated": true').waitFor()
  await card(page, "ask").getByText("Pinned").waitFor()
  expect([modelCalls.length, send.calls.length]).toEqual([1, 1])

  await button(page, "Close the test run").click()
  await card(page, "s").press("Escape")
  await button(inspector, "Unpin all").click()
  await card(page, "a").getByText("Pinned").waitFor({ state: "detached" })
  await button(inspector, "Load a past run").click()
  await waitUntil(() => field(page, "Runs").getByRole("button").count()).toBe(2)
})

it("shows every item of an iteration's test run", async () => {
  const draft = graph({
    list: node("passthrough", { value: literal(["first", "second", "third"]) }),
    e: each(ref("list"), { r: tool("echo", { name: ref("item") }) }),
  })
  const { page, pane, select, inspector } = await openEditor(draft)
  await button(page, "Test run").click()
  await button(page, "Start run").click()
  await page.locator('[data-run-status="completed"]').waitFor()
  await select("e")
  await inspector.getByRole("button", { name: "Item 2" }).click()
  await select("r")
  await inspector.getByText('"name": "second"').first().waitFor()
  await button(inspector, "Next item").click()
  await inspector.getByText('"name": "third"').first().waitFor()
  expect(await field(inspector, "Go to item").inputValue()).toBe("3")
  await button(inspector, "Open with its data").click()
  await field(pane("Input"), "Go to item").fill("1")
  await pane("Output").getByText("first").waitFor()
  await getSourceField(pane("Input"), "item").getByText("first").waitFor()
})

it("combines a Branch's conditions, which follow a rename and decide a run", async () => {
  const branch = node("branch", { source: ref("t", "subject"), operator: "contains", value: "refund" })
  const draft = graph({ t: TRIGGER, b: branch, yes: output(), no: output() }, "t>b?yes>yes b?no>no")
  const { page, getConfig, select, inspector } = await openEditor(draft)
  await select("b")
  await button(inspector, "Add condition").click()
  const second = field(inspector, "condition 2")
  await field(second, "If").selectOption({ label: "Ticket › total" })
  await field(second, "Condition").selectOption("greater_than")
  await field(second, "Value").fill("100")
  await field(second, "Type").selectOption("number")
  await field(inspector, "Goes to “yes” if").selectOption("or")
  await select("t")
  await field(inspector, "Name").nth(1).fill("amount")
  await waitUntil(() => getConfig("b")).toEqual({
    combinator: "or",
    conditions: [
      { source: ref("t", "subject"), operator: "contains", value: literal("refund") },
      { source: ref("t", "amount"), operator: "greater_than", value: literal(100) },
    ],
  })
  await button(page, "Test run").click()
  await field(page, "Subject").fill("Hello")
  await field(page, "Amount").fill("101")
  await button(page, "Start run").click()
  await card(page, "yes").locator('[data-tone="success"]').waitFor()

  await button(page, "Close the test run").click()
  await select("b")
  await button(inspector, "Remove condition 2").click()
  await waitUntil(() => getConfig("b")).toEqual(branch.config)
})

it("keeps typed work when a form's mode is switched and switched back", async () => {
  const nodes = {
    t: TRIGGER,
    f: node("passthrough", { fields: { a: literal("one"), b: literal("two") } }),
    a: CLASSIFY,
    h: http("POST", "https://example.com/", { bodyFields: { a: literal(["one"]) } }),
    w: node("wait", { channel: "answers", timeoutMs: 5000 }),
    s: node("tool", {
      toolId: "send",
      args: { to: literal("Ann"), text: literal("Hello") },
      compensation: { toolId: "send", args: { to: literal("Bo") } },
    }),
  }
  const { getConfig, select, inspector } = await openEditor(graph(nodes))
  const choose =
    (label, ...options) =>
    async () => {
      for (const option of options) await field(inspector, label).first().selectOption(option)
    }
  const check =
    (...tabs) =>
    async () => {
      for (const name of tabs) await inspector.getByRole("radio", { name }).check()
    }
  for (const [id, switchModes] of [
    ["t", choose("Starts", "periodic", "manual")],
    ["t", choose("Type", "object", "string")],
    ["f", check("One value", "Fields")],
    ["a", choose("Answers with", "text", "object")],
    ["h", check("One value", "Fields")],
    ["h", choose("Type", "boolean", "array")],
    ["w", check("A while", "A message")],
    ["s", choose("Tool", "echo", "send")],
    ["s", choose("to", { label: "Ticket › subject" }, "", "literal")],
    ["s", choose("Undo it with", "", "send")],
  ]) {
    await select(id)
    await switchModes()
  }
  // The draft is saved as a whole, so this last edit shows that the others have been saved.
  await field(inspector, "Value").first().fill("Cy")
  await waitUntil(async () => (await getConfig("s")).args.to).toEqual(literal("Cy"))
  nodes.s.config.args.to = literal("Cy")
  for (const [id, { config }] of Object.entries(nodes)) expect(await getConfig(id), id).toEqual(config)

  await select("f")
  await check("One value")()
  expect(await field(inspector, "Value").inputValue()).toBe("one")
})
