import { expect, it } from "vitest"
import { button, card, waitUntil, expectAccessible, field, openHub, openTab } from "./browser.ts"
import { chain, openSupportDesk, literal, ref } from "./desk.ts"

async function openEditor(graph, tab = {}) {
  const { config, refunds } = openSupportDesk()
  const hub = await openHub(config, tab)
  await hub.client.createWorkflow({ name: "Flow", graph })
  await hub.page.goto("/flow/edit")
  const draft = async () => (await hub.client.getWorkflow("flow")).draft.graph
  return { ...hub, refunds, draft, label: async () => (await draft()).nodes[0].label }
}

async function rename(page, label) {
  await card(page, "start").click()
  await field(page, "Label").fill(label)
}

it("a stale tab gets a conflict, and both edits can be recovered", async () => {
  const { page, url, label } = await openEditor(chain())
  const stale = await openTab(url, { allowed: /409/ })
  await stale.goto("/flow/edit")
  await card(stale, "start").waitFor()
  await rename(page, "Theirs")
  await waitUntil(label).toBe("Theirs")
  await rename(stale, "Mine")
  await stale.getByText("Someone else has changed this draft").waitFor()
  expect(await label()).toBe("Theirs")
  await button(stale, "Keep mine").click()
  await waitUntil(label).toBe("Mine")
  await button(stale, "Undo").click()
  await waitUntil(label).toBe("Theirs")
})

it("a failed save keeps the work, even through a reload", async () => {
  const { page, label } = await openEditor(chain(), { allowed: /ERR_FAILED/ })
  await page.route("**/rpc", (route) =>
    route.request().postDataJSON().method === "updateDraft" ? route.abort() : route.continue(),
  )
  await rename(page, "Precious")
  await page.getByText("could not be saved").waitFor()
  page.on("dialog", (warning) => warning.accept())
  await page.reload()
  await card(page, "start").getByText("Precious").waitFor()
  await page.unrouteAll()
  await waitUntil(label).toBe("Precious")
})

it("delete and undo keys in a field, ours or the host's, leave the graph alone", async () => {
  const { page } = await openEditor(chain([{ id: "ask", kind: "agent", config: { modelId: "support" } }]))
  const countNodes = () => page.locator(".wf-node").count()
  await card(page, "ask").click()
  await page.keyboard.press("Control+c")
  await page.keyboard.press("Control+v")
  await waitUntil(countNodes).toBe(4)
  await page.evaluate(`document.body.insertAdjacentHTML("afterbegin", '<input aria-label="Host">')`)
  for (const name of ["Search nodes", "Label", "Instructions", "Model", "Host"])
    for (const key of ["Delete", "Backspace", "Control+z"]) await field(page, name).press(key)
  expect(await countNodes()).toBe(4)
  await card(page, "ask2").press("Delete")
  await waitUntil(countNodes).toBe(3)
  await page.keyboard.press("Control+z")
  await waitUntil(countNodes).toBe(4)
})

it("every edge stays on its own handle when switch cases are added, moved and removed", async () => {
  const keys = ["A", "B", "else"]
  const { page, draft } = await openEditor({
    version: 1,
    nodes: [
      chain().nodes[0],
      { id: "pick", kind: "switch", config: { cases: ["A", "B"].map((key) => ({ key, value: literal(key) })) } },
      ...[...keys, "C"].map((key) => ({ id: `to-${key}`, kind: "output" })),
    ],
    edges: [
      { id: "in", source: "start", target: "pick" },
      { id: "spare", source: "start", target: "to-C" },
      ...keys.map((key) => ({ id: key, source: "pick", target: `to-${key}`, condition: key })),
    ],
  })
  await card(page, "pick").click()
  await button(page, "Add case").click()
  await field(page, "On C, go to").selectOption("to-C")
  await button(page, "Move case 3 up").click()
  await button(page, "Remove case 1").click()
  await waitUntil(async () => (await draft()).nodes[1].config.cases.map(({ key }) => key)).toEqual(["C", "B"])
  const edges = (await draft()).edges.filter(({ source }) => source === "pick")
  expect(edges.map(({ condition, target }) => [condition, target].join(" "))).toEqual([
    "B to-B",
    "else to-else",
    "C to-C",
  ])

  async function expectOnHandles() {
    for (const { id, condition } of edges) {
      const path = page.locator(`.react-flow__edge[data-id="${String(id)}"] path`).first()
      const handle = card(page, "pick").locator(`[data-handleid="when:${String(condition)}"]`)
      await waitUntil(async () => {
        const x = await path.evaluate((line) => line.getPointAtLength(0).matrixTransform(line.getScreenCTM()).x)
        const box = await handle.boundingBox()
        return Math.abs(x - box.x - box.width / 2)
      }).toBeLessThan(3)
    }
  }
  await expectOnHandles()
  await page.getByText("Saved", { exact: true }).waitFor()
  await page.reload()
  await expectOnHandles()
})

it("a test run marks the canvas, simulates its write, and gives the JSONata preview its data", async () => {
  const refund = {
    id: "pay",
    kind: "tool",
    config: { toolId: "issue_refund", args: { orderId: literal("A-1101"), amount: literal(5) } },
  }
  const { page, refunds } = await openEditor(
    chain([{ id: "sum", kind: "transform", config: { expression: "$sum(prices)" } }, refund]),
  )
  await button(page, "Test run").click()
  await field(page, "JSON").check()
  await field(page, "Input").fill('{"prices": [20, 22]}')
  await button(page, "Start run").click()
  await button(page, "Approve").click()
  await page.locator('[data-run-status="completed"]').waitFor()
  await card(page, "pay").getByText("Simulated").waitFor()
  expect(refunds).toEqual([])

  await button(page, "Close the test run").click()
  await card(page, "sum").click()
  await page.locator(".wf-value").getByText("42").waitFor()
  await field(page, "Expression").fill("($f := function() { $f() }; $f())")
  await page.getByText(/timeout/i).waitFor()
})

it("has a form for every kind, edits inside a loop, and restores an old version", async () => {
  const { page, draft } = await openEditor(
    chain([{ id: "data", kind: "passthrough", config: { fields: { all: ref("start") } } }]),
  )
  for (const name of [
    "Tool",
    "Workflow",
    "Aggregate",
    "Race",
    "Wait",
    "Note",
    "Placeholder",
    "Set fields",
    "State machine",
  ]) {
    await button(field(page, "Palette"), name).click()
    await field(page, "Inspector").getByRole("heading", { name }).waitFor()
  }
  await button(page, "Edit the machine").click()
  await field(page, "On the event").fill("close")
  await waitUntil(async () => (await draft()).nodes.at(-1).config?.definition?.events).toEqual({ close: null })
  expect((await page.locator("dialog .wf-state").first().boundingBox()).width).toBeGreaterThan(150)
  await button(page, "Add state").click()
  await waitUntil(() => page.locator("dialog .wf-state").count()).toBe(3)
  await expectAccessible(page)
  await button(page, "Close").click()

  await button(field(page, "Palette"), "For each").click()
  await button(page, "Open the steps for each item").click()
  await card(page, "item").click()
  await button(field(page, "Palette"), "Track shipment").click()
  await field(page, "trackingId").selectOption({ label: "Item" })
  await waitUntil(async () => (await draft()).nodes.at(-1).config?.subgraph?.nodes.at(-1).config.args).toEqual({
    trackingId: ref("item"),
  })

  await button(page, "Version history").click()
  await page.locator("dialog").getByText("Added").first().waitFor()
  await expectAccessible(page)
  await button(page, "Restore version 1").click()
  await waitUntil(async () => (await draft()).nodes.length).toBe(3)
})

it("imports a graph file, and rejects a file that is not one", async () => {
  const { page, draft } = await openEditor(chain())
  const pick = (json) =>
    page
      .locator("[type=file]")
      .setInputFiles({ name: "flow.json", mimeType: "application/json", buffer: Buffer.from(JSON.stringify(json)) })
  await pick({ version: 1, nodes: [{ id: 7 }, null], edges: "none" })
  await page.getByText("This file is not a workflow.").waitFor()
  await button(page, "Close").click()
  await pick(chain([{ id: "first", kind: "race" }]))
  await button(page, "Replace the draft").click()
  await waitUntil(async () => (await draft()).nodes.map(({ id }) => id)).toEqual(["start", "first", "end"])
})

it("picks a key that contains a dot, and sets what a failed item does", async () => {
  const fields = { "a.b": literal([1]) }
  const { page, draft } = await openEditor(
    chain([
      { id: "data", kind: "passthrough", config: { fields } },
      { id: "loop", kind: "iteration", config: { subgraph: chain([], "iteration_item") } },
    ]),
  )
  const getConfig = async () => (await draft()).nodes.find(({ id }) => id === "loop").config
  await card(page, "loop").click()
  await field(page, "List").selectOption({ label: 'data › ["a.b"]' })
  await field(page, "When an item fails").selectOption("allow")
  await waitUntil(getConfig).toMatchObject({ source: { nodeId: "data", path: '["a.b"]' }, allowFailedItems: true })
  await field(page, "When an item fails").selectOption("stop")
  await waitUntil(async () => Object.keys(await getConfig()).toSorted()).toEqual(["source", "stopOnError", "subgraph"])
})

it("gives a machine a registered tool, and keeps its calls through renames", async () => {
  const { page, client, weft, draft, refunds } = await openEditor(chain())
  await card(page, "start").click()
  await button(field(page, "Palette"), "State machine").click()
  await button(page, "Edit the machine").click()
  await button(page, "Add key").click()
  await button(page, "Add tool").click()
  await field(page, "Registered tool").selectOption("issue_refund")
  await field(page, "orderId").selectOption("context.key")
  await field(page, "amount").selectOption("A fixed value")
  await field(page, "Value").fill("5")
  await field(field(page, "state 1"), "On entry, call").selectOption("tool")
  await field(page, "If it succeeds, go to").selectOption("done")
  await field(field(page, "tool 1"), "Name").fill("refund")
  await field(field(page, "state 2"), "Name").fill("refunded")
  await expectAccessible(page)
  await waitUntil(async () => JSON.stringify(await draft())).toContain("refunded")

  const run = await weft.start({ graph: await draft(), triggerInput: { key: "A-1101" } })
  await waitUntil(async () => (await client.listWaits()).waits).toHaveLength(1)
  await client.decide({ waitId: (await client.listWaits()).waits[0].id, approved: true })
  expect([(await run.result()).value, refunds]).toMatchObject(["refunded", [{ orderId: "A-1101", amount: 5 }]])
})
