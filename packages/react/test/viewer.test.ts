import { expect, it } from "vitest"
import { button, card, waitUntil, field, openHub } from "./browser.ts"
import { chain, openSupportDesk, ref } from "./desk.ts"

const createIteration = (id) => ({
  id,
  kind: "iteration",
  config: { source: ref("start", id), subgraph: chain([], "iteration_item") },
})

it("shows loops of 10 and of 5 items as 10 and 5, and opens an item", async () => {
  const { page, client } = await openHub(openSupportDesk().config)
  const list = (length) => Array.from({ length }, (_, i) => `thing ${i + 1} of ${length}`)
  const { runId } = await client.startRun({
    graph: chain([createIteration("ten"), createIteration("five")]),
    triggerInput: { ten: list(10), five: list(5) },
  })
  await page.goto(`/runs/${runId}`)
  await waitUntil(() => card(page, "ten").textContent()).toContain("10 items")
  await waitUntil(() => card(page, "five").textContent()).toContain("5 items")
  await card(page, "five").click()
  await page.getByRole("heading", { name: "5 items" }).waitFor()
  await page.getByRole("button", { name: /^Item 4/ }).click()
  await button(page, "Leave item 4").waitFor()
  await card(page, "end").click()
  await page.getByText("thing 4 of 5").first().waitFor()
})

it("shows a model's HTML and images as text, and fetches a huge value only when asked", async () => {
  const reply = '**Bold** <img src="/leak" onerror="document.title=1"> ![chart](/leak) [link](javascript:void(0))'
  const { page, client } = await openHub(openSupportDesk({ reply }).config)
  const graph = chain([{ id: "ask", kind: "agent", config: { modelId: "support" } }])
  const { runId } = await client.startRun({ graph, triggerInput: { text: `${"x".repeat(50_000)}THE END` } })
  await page.goto(`/runs/${runId}?node=start`)
  await page
    .getByRole("button", { name: /^Load all/ })
    .first()
    .click()
  await page
    .getByRole("button", { name: /^Show more/ })
    .first()
    .click()
  await page.getByText("THE END").waitFor()

  const { runId: second } = await client.startRun({ graph })
  await page.goto(`/runs/${second}?node=ask`)
  const transcript = field(page, "Transcript")
  await transcript.locator("strong").waitFor()
  expect(await transcript.textContent()).toContain("<img")
  expect(await transcript.locator("img, a").count()).toBe(0)
})

it("polls while the event stream is down, and goes live again when it is back", async () => {
  const { page, client } = await openHub(openSupportDesk().config, { allowed: /ERR_FAILED/ })
  const { runId } = await client.startRun({
    graph: chain(["first", "second"].map((id) => ({ id, kind: "approval", config: { title: `The ${id}?` } }))),
  })
  await page.route("**/rpc", (route) =>
    route.request().postDataJSON().method === "streamRun" ? route.abort() : route.continue(),
  )
  await page.goto(`/runs/${runId}`)
  await field(page, "The first?").waitFor()
  await page.getByText("Polling").waitFor()
  await client.decide({ waitId: (await client.listWaits()).waits[0].id, approved: true })
  await field(page, "The second?").waitFor()
  await page.unrouteAll()
  await page.getByText("Live", { exact: true }).waitFor()
  await button(page, "Cancel run").click()
  await button(page.getByRole("dialog"), "Cancel run").click()
  await waitUntil(() => page.locator("[data-run-status]").textContent()).toContain("Cancelled")
})
