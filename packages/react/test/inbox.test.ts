import { expect, it } from "vitest"
import { z } from "zod"
import { step, workflow } from "weft-sdk"
import { waitForOpenWaits, waitForStatus } from "../../../test/conformance/wait.ts"
import { graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { button, expectAccessible, field, openHub, waitUntil } from "./browser.ts"

const inputSchema = z.object({ order: z.string(), amount: z.number().max(100) })
const REFUND = graph({ r: tool("refund", { order: ref("t", "order"), amount: 40 }) })

async function openDesk({ execute = () => "paid", ...settings } = {}, options = {}) {
  const refund = createRecordingTool(execute, { inputSchema, needsApproval: true, ...settings })
  const hub = await openHub(createTestConfig({ tools: { refund } }), { allowed: /40[09]|ERR_/, ...options })
  async function request(order, start = {}) {
    const run = await hub.weft.start({ graph: REFUND, triggerInput: { order }, ...start })
    return { run, wait: (await waitForOpenWaits(hub.weft, run))[0] }
  }
  const findCard = (order) => hub.page.getByRole("article").filter({ hasText: order })
  return { ...hub, request, findCard, listCalls: () => refund.calls.map(({ args }) => `${args.order} ${args.amount}`) }
}

/** Refetches at once what would be polled within 5 seconds. */
const refresh = (page) => page.evaluate(`dispatchEvent(new Event("visibilitychange"))`)

it("keeps every card in place through an answer, a colleague's answer and a new request", async () => {
  const { page, weft, request, findCard, listCalls } = await openDesk()
  const [, second, third] = [await request("A-1"), await request("B-2"), await request("C-3"), await request("D-4")]
  await page.goto("/inbox")
  const position = await button(findCard("D-4"), "Approve").boundingBox()
  await button(findCard("A-1"), "Approve").dblclick({ delay: 60 })
  await findCard("A-1")
    .getByText(/^Approved/)
    .waitFor()

  await weft.decide(second.wait.id, { approved: false, decidedBy: "night-shift", note: "Fraud" })
  await request("E-5")
  await refresh(page)
  await findCard("B-2")
    .getByText(/^Denied by night-shift, .*“Fraud”/)
    .waitFor()
  await findCard("E-5").waitFor()

  // The colleague answers while this operator's click is on its way.
  await page.route("**/rpc", async (route) => {
    if (route.request().postDataJSON().method === "decide")
      await weft.decide(third.wait.id, { approved: false, decidedBy: "day-shift" })
    await route.fallback()
  })
  await button(findCard("C-3"), "Approve").click()
  await findCard("C-3")
    .getByText(/too late, and had no effect. Denied by day-shift/)
    .waitFor()
  expect(await button(findCard("D-4"), "Approve").boundingBox()).toEqual(position)
  await waitUntil(listCalls).toEqual(["A-1 40"])
  await expectAccessible(page)
  await page.getByText("2 waiting").waitFor()
  await button(page, "Clear answered").click()
  expect(await page.getByRole("article").count()).toBe(2)
})

it("tries a lost call again once, and leads from a cancelled run's card to Resume", async () => {
  let isDown = true
  const execute = () => {
    if (isDown)
      throw new TypeError("fetch failed", { cause: Object.assign(new Error("reset"), { code: "ECONNRESET" }) })
    return "paid"
  }
  const { page, weft, request, findCard, listCalls } = await openDesk({
    execute,
    needsApproval: false,
    outputSchema: z.string(),
  })
  // An error route that could repeat the call makes the run wait for its reconciliation.
  const [, r] = REFUND.nodes
  const waiting = { graph: graph({ r, other: { ...r, id: "other" } }, "t>r>o r!>other>o") }
  const requests = []
  for (const order of ["A-1", "B-2", "C-3"]) requests.push(await request(order, waiting))
  await requests[2].run.cancel()
  isDown = false
  await page.goto("/inbox")
  await button(findCard("A-1"), "It did not: try again").dblclick({ delay: 60 })
  await findCard("A-1")
    .getByText(/^Confirmed as not made/)
    .waitFor()
  expect(await requests[0].run.result()).toBe("paid")

  await button(findCard("B-2"), "It happened").click()
  await field(page, "What it returned").fill("receipt-7")
  await button(page, "Record the result").click()
  expect(await requests[1].run.result()).toBe("receipt-7")

  await button(findCard("C-3"), "It did not happen").click()
  await findCard("C-3").getByRole("link", { name: "Open the run to resume it" }).click()
  await button(page, "Resume").click()
  await field(page, "Reason").fill("The bank is back")
  await button(page.getByRole("dialog"), "Resume").click()
  await waitUntil(listCalls).toEqual(["A-1 40", "B-2 40", "C-3 40", "A-1 40", "C-3 40"])
  await field(page, "History").getByText("The bank is back").waitFor()
  expect(await weft.listWaits()).toEqual([])
})

it("offers a fork, and no resume, for a lost call of a run that has completed", async () => {
  const execute = () => Promise.reject(new Error("HTTP 502"))
  const { page, request } = await openDesk({ execute, needsApproval: false })
  const [, r] = REFUND.nodes
  const { run } = await request("A-1", { graph: graph({ r: { ...r, execution: { continueOnError: true } } }) })
  await waitForStatus(run, "completed")
  await page.goto("/inbox")
  await button(page, "It did not happen").click()
  await page.getByRole("link", { name: "Open the run to fork it" }).click()
  await page
    .getByRole("treeitem", { name: /HTTP 502/ })
    .first()
    .click()
  await button(page, "Fork from here").waitFor()
  expect(await button(page, "Resume").count()).toBe(0)
})

it("sends a message once if its response is lost and another change precedes the retry", async () => {
  const { page, weft, client } = await openDesk()
  const listen = node("wait", { channel: "reply" })
  const nodes = { first: listen, second: listen, ask: node("approval", { title: "Refund?" }) }
  const run = await weft.start({ graph: graph(nodes, "t>first>second>o t>ask>o") })
  await page.goto(`/runs/${run.id}`)
  const requestIds = []
  await page.route("**/rpc", async (route) => {
    const { method, params } = route.request().postDataJSON()
    if (method !== "sendChannel" || requestIds.push(params.requestId) > 1) return route.fallback()
    await client.sendChannel(params)
    await route.abort()
  })
  await field(page, "Message on reply").fill("yes")
  await button(page, "Send").click()
  await page.getByText("The change may still have been made.").waitFor()
  await button(page, "Approve").click()
  await page
    .getByText(/^Approved/)
    .first()
    .waitFor()
  await button(page, "Send").click()
  await page.getByText("Sent.").waitFor()
  const { entries } = await client.listAuditEntries({ runId: run.id })
  expect([requestIds.length, entries.map(({ action }) => action)]).toEqual([2, ["decision", "message"]])
})

it.each(["offline", "with the server down"])("fails at once %s, and sends nothing later", async (mode) => {
  const { page, weft, request, findCard, listCalls } = await openDesk()
  const { run } = await request("A-1")
  await page.goto("/inbox")
  await findCard("A-1").waitFor()
  const setDown = (isDown) =>
    mode === "offline"
      ? page.context().setOffline(isDown)
      : isDown
        ? page.route("**/rpc", (route) => route.abort())
        : page.unroute("**/rpc")
  await setDown(true)
  await button(page, "Approve").click()
  await page.getByRole("alert").getByText("The server could not be reached.").waitFor()
  await refresh(page)
  const banner = page.getByText("may be out of date")
  await banner.waitFor()
  await setDown(false)
  await banner.waitFor({ state: "detached" })
  expect([listCalls(), (await weft.listWaits()).length]).toEqual([[], 1])

  await button(page, "Approve").click()
  await page.getByText("Nothing is waiting").waitFor()
  await setDown(true)
  await refresh(page)
  await page.getByText("The inbox could not be checked").waitFor()
  expect([await page.getByText("Nothing is waiting").count(), await run.result()]).toEqual([0, "paid"])
})

it("corrects a call in a form, and shows the change in the history and on the run", async () => {
  const { page, request, listCalls } = await openDesk()
  await request("A-1")
  await page.goto("/inbox")
  await field(page, "Note").fill("Half, as agreed")
  await field(page, "Search").fill("B-2")
  await page.getByText("Nothing matches these filters").waitFor()
  await field(page, "Search").fill("")
  await button(page, "Correct…").click()
  // An input of type number would discard the comma, and approve 15.
  await field(page, "Amount").clear()
  await field(page, "Amount").pressSequentially("1,5")
  await page.keyboard.press("Enter")
  await page.getByText("without commas or spaces").waitFor()
  await field(page, "Amount").fill("400")
  await button(page, "Approve with corrections").click()
  await page.getByRole("dialog").getByText("amount: must be at most 100").waitFor()
  await expectAccessible(page)
  await field(page, "Amount").clear()
  await field(page, "Amount").pressSequentially("20.00")
  expect(await field(page, "Amount").inputValue()).toBe("20.00")
  await button(page, "Approve with corrections").click()
  await waitUntil(listCalls).toEqual(["A-1 20"])
  await page.getByRole("radio", { name: "History" }).check()
  const history = page.getByRole("list", { name: "History" })
  await history.getByText("Amount: 40 → 20").waitFor()
  await expectAccessible(page)
  await history.getByRole("link").click()
  await page.locator("[data-run-status]").waitFor()
  await page.goto(page.url().split("?")[0])
  await history.getByText("Half, as agreed").waitFor()
})

it("filters several hundred requests, marks trials, and is answered by keyboard", async () => {
  const { page, weft, request, findCard } = await openDesk()
  const ask = graph({ ask: node("approval", { title: "Refund?", summary: ref("t") }) })
  const runs = await Promise.all(
    Array.from({ length: 230 }, (_, index) => weft.start({ graph: ask, triggerInput: { order: `N-${index}.` } })),
  )
  await waitUntil(async () => (await weft.listWaits()).length).toBe(230)
  await request("T-1", { simulate: true })
  await page.goto("/inbox")
  await page.getByText("230 waiting, not counting 1 in trials").waitFor()
  expect(await page.getByRole("article").count()).toBe(50)
  await field(page, "Runs").selectOption("trials")
  await findCard("T-1").getByText("Trial", { exact: true }).waitFor()
  await field(page, "Runs").selectOption("")
  await field(page, "Search").fill("n-22")
  await page.getByText("11 of 230 waiting").waitFor()
  const index = Number(/N-(\d+)/.exec(await page.getByRole("article").nth(1).innerText())[1])
  await field(page, "Requests").focus()
  for (const key of ["j", "j", "j", "k", "Tab", "Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key)
  await waitForStatus(runs[index], "completed")
  await findCard(`N-${index}.`)
    .getByText(/^Approved/)
    .waitFor()
  await page.keyboard.press("Enter")
  await page.keyboard.press("j")
  expect(
    await page
      .getByRole("article")
      .nth(2)
      .evaluate((card) => card.matches(":focus")),
  ).toBe(true)
  const waits = await weft.listWaits()
  expect(waits).toHaveLength(230)

  await weft.decide(waits[0].id, { approved: false, decidedBy: "Ann", note: "Duplicate" })
  await weft.decide(waits.at(-1).id, { approved: true, decidedBy: "Ann" })
  await page.goto("/inbox?tab=history")
  const listEntries = () => field(page, "History").locator("> li").allTextContents()
  await waitUntil(listEntries).toHaveLength(2)
  await field(page, "Kind").selectOption("denied")
  await waitUntil(listEntries).toEqual([expect.stringContaining("Denied by Ann")])
  await page.goto("/inbox?tab=history&runs=all&search=t-1+ann")
  await waitUntil(listEntries).toEqual([expect.stringContaining("Approved by Ann Trial")])
})

it("builds a message's form from its channel's schema", async () => {
  const read = step({
    id: "read",
    input: z.null(),
    output: z.unknown(),
    channels: { offer: z.object({ price: z.number(), accepted: z.boolean() }) },
    execute: ({ readChannel }) => readChannel("offer")[0],
  })
  const haggle = workflow({ id: "haggle", input: z.null(), output: z.unknown() }).then(read).commit()
  const { page, weft } = await openDesk({}, { definitions: [haggle] })
  const run = await weft.trigger(haggle, null)
  await page.goto(`/runs/${run.id}`)
  await field(page, "Price").fill("12")
  await button(page, "Send").click()
  expect(await run.result()).toEqual({ price: 12, accepted: false })
})
