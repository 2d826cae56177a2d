import { expect, it } from "vitest"
import { agent, each, graph, node, ref, tool, withCompensation } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, createTestConfig, hangForever } from "../../../test/support/host.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"
import { openSupportDesk } from "./desk.ts"

const HOUR_MS = 3_600_000
const NO_RETRIES = { retries: { limit: 0 } }
const range = (length) => Array.from({ length }, (_, index) => index + 1)
const getDetails = (page) => field(page, "Details")
const getRow = (page, name) => page.getByRole("treeitem", { name })
const listRowLabels = (page) => page.locator(".wf-trace-label").allTextContents()
const waitForStatus = (run, status) => waitUntil(async () => (await run.status()).status).toBe(status)
const waitForRunPage = (page, runId) => page.waitForURL((url) => url.pathname === `/runs/${runId}`)

async function submitAction(page, label) {
  await button(page, label).click()
  await button(page.getByRole("dialog"), label).click()
}

it("shows only the selected item's approval, also beyond the first page of waits", async () => {
  const { page, weft } = await openHub(createTestConfig())
  const ask = node("approval", { title: "Refund?", summary: ref("item") })
  const run = await weft.start({
    graph: graph({ all: each(ref("t"), { ask }, {}, "item>ask ask?yes>o") }),
    triggerInput: range(110).map((number) => `Order ${number}.`),
  })
  await waitUntil(async () => (await weft.listWaits({ runId: run.id })).length).toBe(110)
  const listCards = () => getDetails(page).getByRole("article").allTextContents()
  await page.goto(`/runs/${run.id}?node=ask&item=all/2`)
  await waitUntil(listCards).toEqual([expect.stringContaining("Order 3.")])
  await field(page, "Go to item").fill("110")
  await waitUntil(listCards).toEqual([expect.stringContaining("Order 110.")])
  await button(page, "Approve").click()
  await waitUntil(async () => (await run.steps()).find(({ path }) => path === "all/109/ask").status).toBe("completed")
  expect(await weft.listWaits({ runId: run.id })).toHaveLength(109)
})

it("explains failed items, retries them once, and then leads to the latest attempt", async () => {
  const failingIds = new Set([3, 6, 7])
  const charge = createRecordingTool(({ id }) => {
    if (failingIds.has(id)) throw new Error(id === 7 ? "The bank is closed" : `Card ${id} was declined`)
    return `receipt ${id}`
  })
  const { page, weft } = await openHub(createTestConfig({ tools: { charge } }))
  const all = each(ref("t"), { pay: tool("charge", { id: ref("item") }, NO_RETRIES) }, { allowFailedItems: true })
  const run = await weft.start({ graph: graph({ all }), triggerInput: range(8) })
  await run.result()
  await page.goto(`/runs/${run.id}`)
  await card(page, "all").locator('.wf-node[data-tone="danger"]').waitFor()
  expect(await card(page, "all").textContent()).toContain("8 items · 3 failed")
  expect(await field(page, "What failed").getByRole("button").allTextContents()).toEqual([
    expect.stringMatching(/#3, #6.*declined.*2 times/),
    expect.stringMatching(/#7.*bank is closed/),
  ])
  await expectAccessible(page)

  await card(page, "all").click()
  await field(page, "Failed only").check()
  const details = getDetails(page)
  expect(await details.getByRole("button", { name: /^Item/ }).count()).toBe(3)
  await details.getByRole("button", { name: /^Item 6/ }).click()
  expect(await details.getByRole("alert").textContent()).toContain("Card 6 was declined")
  expect(await details.textContent()).not.toContain("receipt")

  failingIds.delete(3)
  await submitAction(page, "Retry failed items")
  await field(page, "Related runs").getByText("Retries the failed items of an earlier run").waitFor()
  await waitUntil(() => card(page, "all").textContent()).toContain("2 failed")
  failingIds.clear()
  await submitAction(page, "Retry failed items")
  await details.getByText("receipt 7").waitFor()
  const [latest] = await weft.listRuns()
  expect(charge.calls).toHaveLength(8 + 3 + 2)

  await page.goto(`/runs/${run.id}`)
  await field(page, "Related runs").getByText("Failed items retried in a new run").waitFor()
  expect(await button(page, "Retry failed items").count()).toBe(0)
  await button(page, "Open the latest attempt").click()
  await waitForRunPage(page, latest.id)
})

it("leads from a repair that cannot start to the place where it can, and offers no second Resume", async () => {
  const { page, weft, client } = await openHub(createTestConfig({ tools: { pay: hangForever } }), { allowed: /409/ })
  await client.createWorkflow({ name: "Payment", graph: graph({ p: tool("pay", {}, { timeoutMs: 50 }) }) })
  const run = await weft.start({ graph: graph({ call: node("workflow", { workflowId: "payment" }) }) })
  await waitForStatus(run, "failed")
  const [child] = await weft.listRuns({ parentRunId: run.id })
  await page.goto(`/runs/${run.id}`)
  await submitAction(page, "Resume")
  await page.getByRole("button", { name: /^Go to the call/ }).click()
  await waitForRunPage(page, child.id)
  await button(page, "Resume from the top-level run").waitFor()
  expect(await page.getByRole("button", { name: /^(Resume|Run again)$/ }).count()).toBe(0)
  await weft.reconcile((await weft.listWaits())[0].id, { outcome: "succeeded", output: "paid" })
  await button(page, "Resume from the top-level run").click()
  await submitAction(page, "Resume")
  await page.locator('[data-run-status="completed"]').waitFor()
  await page.getByRole("button", { name: /^Resumes an earlier run/ }).click()
  await page.getByRole("button", { name: /^Resumed in a new run/ }).waitFor()
  expect(await button(page, "Resume").count()).toBe(0)

  const items = each(ref("t"), { f: tool("fail", { message: "No" }, NO_RETRIES) }, { allowFailedItems: true })
  await client.createWorkflow({ name: "Batch", graph: graph({ items }) })
  const parent = await weft.start({
    graph: graph({ call: node("workflow", { workflowId: "batch" }) }),
    triggerInput: [1],
  })
  await parent.result()
  await page.goto(`/runs/${parent.id}`)
  await waitUntil(() => card(page, "call").textContent()).toContain("1 failed")
  await button(page, "Open the run with failed items").click()
  await button(page, "Retry failed items").waitFor()
})

it("says what a run waits for and until when: timers, messages, backoff, children, gates and workers", async () => {
  const gate = createGate()
  const { page, weft, client } = await openHub(createTestConfig({ tools: { hold: () => gate.pass() } }), {
    timezoneId: "UTC",
    locale: "en-US",
  })
  const until = { kind: "literal", value: "2099-03-04T05:06:00Z" }
  await client.createWorkflow({ name: "Reminder", graph: graph({ sleep: node("wait", { until }) }) })
  const nodes = {
    nap: node("wait", { delayMs: 2 * HOUR_MS }),
    listen: node("wait", { channel: "payments", timeoutMs: 5 * HOUR_MS }),
    flaky: tool("fail", { message: "Rate limit reached" }, { retries: { limit: 3, delayMs: HOUR_MS / 6 } }),
    call: node("workflow", { workflowId: "reminder" }),
    all: node("aggregate"),
  }
  const run = await weft.start({
    graph: graph(nodes, "t>nap>all>o t>listen listen?received>all t>flaky>all t>call>all"),
    threadId: "chat",
  })
  async function expectDetails(runId, ...patterns) {
    await page.goto(`/runs/${runId}`)
    for (const pattern of patterns) await waitUntil(() => getDetails(page).textContent()).toMatch(pattern)
  }
  await expectDetails(
    run.id,
    /Sleeps until .{10,20} \(in 2\.0 h\)/,
    /Waits for a message on “payments”, until .{10,20} \(in 5\.0 h\)/,
    /Attempt 1 failed\. Tries again at .* min\).{0,60}Rate limit reached/,
    /The child run “Reminder”.*Sleeps until Mar 4, (2099, )?5:06/,
  )
  await expectAccessible(page)

  const next = await weft.start({ graph: graph({}), threadId: "chat" })
  await expectDetails(next.id, /an earlier run of the same conversation/)
  await getDetails(page)
    .getByRole("button", { name: /Waiting$/ })
    .click()
  await waitForRunPage(page, run.id)

  const concurrency = { key: "account-7", limit: 1 }
  await weft.start({ graph: graph({ h: tool("hold") }), concurrency })
  await gate.reached
  await expectDetails((await weft.start({ graph: graph({}), concurrency })).id, /“account-7” allows 1 run at a time/)
  await expectDetails((await weft.start({ graph: graph({}), queue: "night" })).id, /a worker of the queue “night”/)
  gate.open()
})

it("marks a trial and its simulated calls, and leaves them out of a tool's and an agent's calls", async () => {
  const { page, weft, client } = await openHub(
    createTestConfig({ tools: { pay: () => "paid" }, model: [{ toolCalls: [{ name: "pay", input: {} }] }, "Done."] }),
  )
  const { agentId } = await client.createAgent({
    name: "Clerk",
    config: { modelId: "model", prompt: "Help.", userPrompt: "Go." },
  })
  const start = (amount, options) =>
    weft.start({ graph: graph({ p: tool("pay", { amount }), a: node("agent", { agentId }) }), ...options })
  const runs = [await start(11, {}), await start(22, { simulate: true })]
  for (const run of runs) await run.result()
  await page.goto(`/runs/${runs[1].id}`)
  await page.getByText("This is a trial").waitFor()
  expect(await card(page, "p").textContent()).toContain("Simulated")

  const listCalls = () => page.locator("tbody tr").allTextContents()
  await page.goto("/tools/pay")
  await waitUntil(listCalls).toEqual([expect.stringContaining(":11}")])
  await field(page, "Include trials").check()
  await waitUntil(listCalls).toEqual([
    expect.stringMatching(/Simulated.*:22}/),
    expect.not.stringContaining("Simulated"),
  ])
  const listTrialFlags = async (includeTrials) =>
    (await client.listAgentCalls({ agentId, includeTrials })).map(({ isTrial }) => isTrial)
  expect([await listTrialFlags(false), await listTrialFlags(true)]).toEqual([[false], [true, false]])

  const agentTrial = await weft.start({ graph: graph({ a: agent({ toolIds: ["pay"] }) }), simulate: true })
  await page.goto(`/runs/${agentTrial.id}`)
  await getRow(page, /^pay .*Simulated/).waitFor()
})

it("forks from the existing output, lists repeated writes with their arguments, and shows what changed", async () => {
  const pay = createRecordingTool(() => "paid")
  const model = [{ toolCalls: [{ name: "pay", input: { tip: 5 } }] }, "Done."]
  const config = createTestConfig({ tools: { pay, quote: () => ({ amount: 40 }) }, model })
  const { page, weft } = await openHub(config, { allowed: /409/, permissions: ["clipboard-read", "clipboard-write"] })
  const nodes = { q: tool("quote"), p: tool("pay", { amount: ref("q", "amount") }), a: agent({ toolIds: ["pay"] }) }
  const run = await weft.start({ graph: graph(nodes), correlationId: "order-17" })
  await run.result()
  await page.goto(`/runs/${run.id}`)
  for (const [name, id] of [
    ["run", run.id],
    ["correlation", "order-17"],
  ]) {
    await button(page, `Copy ${name} id`).click()
    await waitUntil(() => page.evaluate(() => navigator.clipboard.readText())).toBe(id)
  }

  await card(page, "q").click()
  await button(page, "Fork from here").click()
  const dialog = page.getByRole("dialog")
  await field(dialog, "Edit its output instead of running it").check()
  const editor = field(dialog, "Use this output instead")
  expect(JSON.parse(await editor.inputValue())).toEqual({ amount: 40 })
  await editor.fill('{"amount": 25}')
  await button(dialog, "Fork from here").click()
  await waitUntil(() => field(dialog, "Pay").allTextContents()).toEqual([
    expect.stringContaining("amount40"),
    expect.stringContaining("tip5"),
  ])
  await expectAccessible(page)
  await button(dialog, "Repeat these writes").click()
  await waitUntil(() => field(page, "What the fork changed").textContent()).toMatch(/Before.*40.*In this run.*25/s)
  await waitUntil(() => pay.calls.map(({ args }) => args)).toContainEqual({ amount: 25 })
  await page.getByRole("button", { name: /^Forked from an earlier run.*was replaced/ }).click()
  await page.getByRole("button", { name: /^Forked into a new run.*was replaced/ }).waitFor()
})

it("shows the transcript of a cancelled agent, and of one with an 18 KB prompt", async () => {
  const { config, release } = openSupportDesk({ isPaused: true })
  const { page, weft } = await openHub(config)
  const systemPrompt = `${"Be kind. ".repeat(2000)}`
  const start = () => weft.start({ graph: graph({ a: agent({ modelId: "support", stream: true, systemPrompt }) }) })
  const cancelled = await start()
  for await (const event of cancelled.events()) if (event.type === "text" && event.delta.includes("like")) break
  await cancelled.cancel()
  await page.goto(`/runs/${cancelled.id}?node=a`)
  await waitUntil(() => field(page, "Transcript").textContent()).toMatch(/^Turn 1, not finishedLooks like\s*$/)

  release()
  const run = await start()
  await run.result()
  await page.goto(`/runs/${run.id}?node=a`)
  await field(page, "Transcript").getByText("Looks like a refund to me.").waitFor()
  expect(await field(page, "Prompt").textContent()).toContain("Be kind.")
})

it.each([
  ["succeeded", "Undone"],
  ["retry", "Not undone"],
])("shows an undo that was reconciled as %s after a forced cancel", async (outcome, mark) => {
  const gate = createGate()
  const { page, weft, client } = await openHub(
    createTestConfig({ tools: { pay: () => "paid", refund: () => gate.pass() } }),
  )
  await client.createWorkflow({ name: "Payment", graph: graph({ p: withCompensation(tool("pay"), "refund") }) })
  const write =
    outcome === "succeeded" ? node("workflow", { workflowId: "payment" }) : withCompensation(tool("pay"), "refund")
  const run = await weft.start({ graph: graph({ p: write, f: tool("fail", { message: "No" }, NO_RETRIES) }) })
  await gate.reached
  await run.cancel({ force: true })
  await page.goto(`/runs/${run.id}`)
  await waitUntil(() => card(page, "p").textContent()).toContain("Undo stopped")
  await weft.reconcile((await weft.listWaits())[0].id, { outcome })
  await page.reload()
  await waitUntil(() => card(page, "p").textContent()).toContain(mark)
  await waitUntil(() => page.getByRole("treeitem").filter({ hasText: mark }).count()).toBe(
    outcome === "succeeded" ? 2 : 1,
  )
})

it("has a waterfall with attempts, waits and child runs, which folds, filters and works by keyboard", async () => {
  let attemptCount = 0
  const lookup = () => (++attemptCount < 3 ? Promise.reject(new Error(`Busy ${attemptCount}`)) : "found")
  const { page, weft, client } = await openHub(createTestConfig({ tools: { lookup } }))
  const label = (text, definition) => ({ ...definition, label: text })
  const nodes = {
    look: label("Look up", tool("lookup", {}, { retries: { limit: 2, delayMs: 20 } })),
    all: label("Each", each(ref("t"), {})),
    call: label("Ship", node("workflow", { workflowId: "shipping" })),
  }
  await client.createWorkflow({
    name: "Shipping",
    graph: graph({ book: label("Book", tool("fail", { message: "No courier" }, NO_RETRIES)) }),
  })
  const run = await weft.start({ graph: graph(nodes), triggerInput: range(30) })
  await waitForStatus(run, "failed")
  await page.goto(`/runs/${run.id}`)
  await button(page, "Use the full height").click()
  await getRow(page, /^Book .*No courier/).waitFor()
  expect(await page.locator(".react-flow").count()).toBe(0)
  const initialLabels = await listRowLabels(page)
  expect(initialLabels.slice(1)).toEqual([
    "Look up",
    "Attempt 1",
    "Attempt 2",
    "Attempt 3",
    "Each",
    "Ship",
    "Shipping",
    initialLabels[0],
    "Book",
  ])
  expect(await page.locator(".wf-trace-axis small").first().textContent()).toBe("0 ms")
  await expectAccessible(page)

  const tree = field(page, "Steps")
  const pressKeys = async (...keys) => {
    for (const key of keys) await tree.press(key)
  }
  await pressKeys("n")
  await button(page, "Open the child run “Shipping”").waitFor()
  expect(await getDetails(page).getByRole("alert").textContent()).toContain("No courier")
  await pressKeys("Home", "ArrowDown", "ArrowLeft", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowDown", "Enter")
  await getDetails(page).getByRole("heading", { name: "Item 2" }).waitFor()
  expect(await listRowLabels(page)).not.toContain("Attempt 1")

  await field(page, "Filter the steps").fill("busy 2")
  await waitUntil(() => listRowLabels(page)).toEqual(["Look up", "Attempt 2"])
  await field(page, "Filter the steps").fill("")
  await field(page, "Show only").selectOption("failed")
  await waitUntil(() => listRowLabels(page)).toEqual(["Ship", "Shipping", "Book"])
  await button(page, "Fold all").click()
  await waitUntil(() => listRowLabels(page)).toEqual(["Ship"])
  await page.locator(".wf-trace-toggle").click()
  await waitUntil(() => listRowLabels(page)).toEqual(["Ship", "Shipping"])
  await getRow(page, /^Shipping/).click()
  await getDetails(page).getByRole("heading", { name: "Ship", exact: true }).waitFor()
})
