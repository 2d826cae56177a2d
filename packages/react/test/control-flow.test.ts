import { expect, it } from "vitest"
import { z } from "zod"
import { graph, loop, node, tool, withAnyJoin, withCompensation } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"
import { chain } from "./desk.ts"
import { addNodeAfter } from "./editing.ts"

async function openTravelHub() {
  const booking = z.object({ bookingId: z.string() })
  const getJob = () => ({ status: tools.get_job.calls.length < 3 ? "pending" : "done" })
  const refund = () => (tools.refund_card.calls.length === 1 ? Promise.reject(new Error("The bank is closed.")) : null)
  const tools = {
    get_job: createRecordingTool(getJob, { sideEffect: "read" }),
    book_hotel: createRecordingTool(() => ({ bookingId: "H1" }), { outputSchema: booking }),
    cancel_hotel: createRecordingTool(() => null, { inputSchema: booking }),
    charge_card: createRecordingTool(() => Promise.reject(new Error("The card was declined."))),
    refund_card: createRecordingTool(refund, { outputSchema: z.null() }),
    notify: createRecordingTool(undefined, { inputSchema: z.object({ text: z.string() }) }),
  }
  return { ...(await openHub(createTestConfig({ tools }))), tools }
}

/** By default, the workflow has only a trigger and an Output, as a new one does. */
async function openEditor(initialGraph = chain()) {
  const hub = await openTravelHub()
  const { page, client } = hub
  await client.createWorkflow({ name: "Flow", graph: initialGraph })
  await page.goto("/flow/edit")
  const getDraft = async () => (await client.getWorkflow("flow")).draft.graph
  const listAnyJoins = async () =>
    (await getDraft()).nodes.filter(({ execution }) => execution?.join === "any").map(({ id }) => id)
  return { ...hub, getDraft, listAnyJoins }
}

/** Starts a test run with real writes, and opens it in the viewer. */
async function runDraft(page, status) {
  await button(page, "Test run").click()
  await field(page, "Really make changes").check()
  await button(page, "Start run").click()
  await waitForRunStatus(page, status)
  await page.getByRole("link", { name: "Test run" }).click()
  await field(page, "Steps").waitFor()
}

const waitForRunStatus = (page, status) => page.locator(`[data-run-status="${status}"]`).waitFor()
const expectMark = (page, nodeId, text) => waitUntil(() => card(page, nodeId).textContent()).toContain(text)
const getEdge = (page, name) => page.locator(`.react-flow__edge[aria-label="${name}"]`)

it("builds a loop, and shows each of its passes", async () => {
  const { page, tools } = await openEditor()
  await addNodeAfter(page, "start", "loop")
  await field(page, "Repeat until").fill("$count(status)")
  await page.getByText("must be true or false").waitFor()
  await field(page, "Repeat until").fill("status = 'done'")
  await field(page, "Most passes").fill("5")
  await field(page, "Pause between passes").fill("0.01")
  await expectAccessible(page)
  await button(page, "Open the steps for each pass").press("Enter")
  await waitUntil(() => page.locator(":focus").getAttribute("aria-label")).toBe("Inspector")
  await addNodeAfter(page, "pass", "get_job")
  await button(page, "Leave Loop").click()

  await runDraft(page, "completed")
  await expectMark(page, "loop", "3 passes")
  expect(tools.get_job.calls).toHaveLength(3)
  await card(page, "loop").dblclick()
  await card(page, "tool").click()
  await field(page, "Details").getByText('"done"').waitFor()
  await button(page, "Previous pass").click()
  await button(page, "Leave pass 2").waitFor()
  await field(page, "Details").getByText('"pending"').first().waitFor()
  await expectAccessible(page)
})

it("pages through the passes of a long loop", async () => {
  const { page, weft } = await openTravelHub()
  const count = node("transform", { expression: "$ + 1" })
  const run = await weft.start({
    graph: graph({ l: loop("$ = 1000", { count }, { maxIterations: 1000 }) }),
    triggerInput: 0,
  })
  await run.result()
  await page.goto(`/runs/${run.id}?node=l`)
  await page.getByRole("heading", { name: "1,000 passes" }).waitFor()
  await button(page, "Last").click()
  await page.getByRole("button", { name: /^Pass 1000/ }).click()
  await card(page, "count").click()
  await field(page, "Go to pass").fill("777")
  await waitUntil(() => field(page, "Details").locator(".wf-value").allTextContents()).toEqual(["777", "776"])
})

it("builds an error route that merges again, and shows the route that the run took", async () => {
  const { page, tools, listAnyJoins } = await openEditor()
  await addNodeAfter(page, "start", "charge_card")
  await addNodeAfter(page, "tool", "book_hotel")
  await card(page, "tool").press("Enter")
  await field(page, "If it fails, go to").selectOption({ label: "A new node: Tool" })
  await field(page, "Tool").selectOption("notify")
  await field(page, "text").selectOption({ label: "charge_card › error.message" })
  await field(page, "Then go to").selectOption("tool2")
  await waitUntil(listAnyJoins).toEqual(["tool2"])
  await expectAccessible(page)

  await runDraft(page, "completed")
  expect([tools.notify.calls[0].args, tools.book_hotel.calls.length]).toEqual([{ text: "The card was declined." }, 1])
  await expectMark(page, "tool", "Handled")
  expect(await getEdge(page, "charge_card to Tool 3, on error").getAttribute("class")).toContain("wf-edge-warning")
  expect(await getEdge(page, "charge_card to book_hotel").getAttribute("class")).toContain("wf-edge-idle")
  await field(page, "Handled failures").getByRole("button").click()
  await page.getByText("The run took this node's error route.").waitFor()
  await expectAccessible(page)
})

it("routes an error by its tag, and marks only that route as taken", async () => {
  const nodes = { pay: tool("charge_card"), declined: tool("echo"), other: tool("echo") }
  const { page, getDraft } = await openEditor(graph(nodes, "t>pay>o pay!>declined>o pay!>o pay!>other>o"))
  await card(page, "pay").click()
  const getTagField = (target) => field(field(page, `If it fails, go to ${target}`), "Only for the error")
  await getTagField("declined").fill("ToolError")
  await getTagField("other").fill("StepTimeoutError")
  await waitUntil(async () => (await getDraft()).edges.flatMap(({ condition }) => condition ?? [])).toHaveLength(2)
  await expectAccessible(page)

  await runDraft(page, "completed")
  await expectMark(page, "pay", "Handled")
  const takenEdges = await page
    .locator(".wf-edge-warning")
    .evaluateAll((edges) => edges.map(({ ariaLabel }) => ariaLabel))
  expect(takenEdges).toEqual(["pay to declined, on ToolError"])
  await expectAccessible(page)
})

it("draws an error edge with the pointer, and clears only the joins that it has set", async () => {
  const nodes = {
    pay: tool("charge_card", {}, { continueOnError: true }),
    next: tool("echo"),
    other: tool("echo"),
    first: withAnyJoin(tool("echo")),
  }
  const { page, getDraft, listAnyJoins } = await openEditor(graph(nodes, "t>pay>next>first>o t>other>first"))
  await card(page, "pay").hover()
  await card(page, "pay").locator('[data-handleid="error"]').dragTo(card(page, "next"))
  await waitUntil(listAnyJoins).toEqual(["next", "first"])
  expect((await getDraft()).nodes[1].execution).toBeUndefined()
  expect(await card(page, "t").locator('[data-handleid="error"]').count()).toBe(0)

  await card(page, "pay").click()
  await button(page, "Disconnect next").last().click()
  await waitUntil(listAnyJoins).toEqual(["first"])
  await button(page, "Undo").click()
  await waitUntil(listAnyJoins).toEqual(["next", "first"])
})

it("builds a compensation, and shows what was undone", async () => {
  const { page, tools } = await openEditor()
  await addNodeAfter(page, "start", "book_hotel")
  await field(page, "Undo it with").selectOption("cancel_hotel")
  await field(page, "bookingId").selectOption({ label: "book_hotel › bookingId" })
  await expectAccessible(page)
  await addNodeAfter(page, "tool", "charge_card")

  await runDraft(page, "failed")
  expect(tools.cancel_hotel.calls.map(({ args }) => args)).toEqual([{ bookingId: "H1" }])
  await expectMark(page, "tool", "Undone")
  await field(page, "Compensations").getByRole("button").click()
  await field(page, "Details").getByText("cancel_hotel").waitFor()
  await expectAccessible(page)
})

const CANCELLABLE = graph({
  pay: withCompensation(tool("book_hotel"), "refund_card"),
  ask: node("approval", { title: "Go on?" }),
})

it("follows a cancelled run through a failed compensation, on every page", async () => {
  const { page, weft, tools } = await openTravelHub()
  const run = await weft.start({ graph: CANCELLABLE })
  await page.goto(`/runs/${run.id}`)
  await field(page, "Go on?").waitFor()
  await button(page, "Cancel run").click()
  await button(page.getByRole("dialog"), "Cancel run").click()
  await waitForRunStatus(page, "compensating")
  await expectMark(page, "pay", "Undoing")
  await page.getByText("The bank is closed.").waitFor()
  await expectAccessible(page)

  await page.goto("/")
  await page.getByRole("link", { name: /^Compensating 1 Oldest/ }).click()
  await page.getByRole("cell", { name: "Compensating" }).waitFor()
  await page.goto("/inbox")
  await page.getByRole("heading", { name: "Could not undo a write: Refund card" }).waitFor()
  await page.getByText("The bank is closed.").waitFor()
  await expectAccessible(page)

  await page.getByRole("article").getByRole("link").click()
  await button(page, "Try again").click()
  await waitForRunStatus(page, "cancelled")
  await expectMark(page, "pay", "Undone")
  expect(tools.refund_card.calls).toHaveLength(2)
})

it.each([
  ["I have undone it", "Undone"],
  ["Leave it and go on", "Not undone"],
])("after %j, shows a failed compensation as %j", async (answer, mark) => {
  const { page, weft, tools } = await openTravelHub()
  const run = await weft.start({ graph: CANCELLABLE })
  await page.goto(`/runs/${run.id}`)
  await field(page, "Go on?").waitFor()
  await run.cancel()
  await button(page, answer).click()
  await waitForRunStatus(page, "cancelled")
  await expectMark(page, "pay", mark)
  expect(tools.refund_card.calls).toHaveLength(1)
})

it.each([
  ["skips compensation", 0],
  ["stops a compensation that has begun", 1],
])("%s on request", async (_name, callCount) => {
  const { page, weft, tools } = await openTravelHub()
  const run = await weft.start({ graph: CANCELLABLE })
  await page.goto(`/runs/${run.id}`)
  await field(page, "Go on?").waitFor()
  await button(page, "Cancel run").click()
  await page.getByLabel("Skip compensation").setChecked(callCount === 0)
  await button(page.getByRole("dialog"), "Cancel run").click()
  if (callCount > 0) {
    await page.getByText("The bank is closed.").waitFor()
    await button(page, "Stop undoing").click()
    await button(page.getByRole("dialog"), "Stop undoing").click()
  }
  await waitForRunStatus(page, "cancelled")
  if (callCount > 0) await expectMark(page, "pay", "Undo stopped")
  expect(tools.refund_card.calls).toHaveLength(callCount)
})
