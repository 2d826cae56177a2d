import { expect, it, vi } from "vitest"
import {
  containsText,
  createLocalClient,
  createModels,
  judgeWith,
  saveSet,
  VERDICT,
  waitForReport,
} from "../../../test/support/evals.ts"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig, hangForever } from "../../../test/support/host.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"

const link = (page, name) => page.getByRole("link", { name, exact: true })
const openDesk = (scripts, spec = {}) =>
  openHub(createTestConfig({ ...createModels(scripts).settings, ...spec }), { allowed: /status of 409/ })

it("keeps an unsaved row, and shows a colleague's change as a conflict", async () => {
  const { page, client } = await openDesk({ model: "Hello" })
  await client.createWorkflow({ name: "Desk", graph: graph({ a: agent({}, { label: "Reply" }) }) })
  const setId = await saveSet(client, "desk", { Greets: [{ type: "node_visited", nodeId: "gone", visited: false }] })
  const readRow = async () => (await client.getEvalSet(setId)).rows[0]
  const { id } = await readRow()
  await page.goto(`/evals/${setId}/samples/${id}`)
  await page.getByText("This node does not exist").waitFor()
  await field(page, "Node").selectOption({ label: "Reply" })
  await field(page, "Description").fill("Mine")
  await field(page, "Variables").fill('{"tone": ')
  await link(page, "Cases").click()
  await page.getByText("Your changes to Greets are not saved yet.").waitFor()
  page.on("dialog", (dialog) => dialog.accept())
  await page.reload()
  await page.getByRole("alert").getByRole("link", { name: "Greets" }).click()
  await waitUntil(() => field(page, "Description").inputValue()).toBe("Mine")
  expect(await field(page, "Variables").inputValue()).toBe('{"tone": ')
  await button(page, "Save").click()
  await field(page, "Variables").fill('{"tone": "warm"}')
  expect((await readRow()).description).toBeNull()

  await client.upsertEvalRow({ id, setId, name: "Greets", description: "Theirs" })
  await button(page, "Save").click()
  await button(page, "Show what differs").waitFor()
  await button(page, "Show what differs").click()
  const dialog = page.getByRole("dialog")
  expect(await dialog.locator("del").allInnerTexts()).toEqual(["Theirs", "gone does not run"])
  await expectAccessible(page)
  expect((await readRow()).description).toBe("Theirs")
  await button(dialog, "Use theirs").click()
  await waitUntil(() => field(page, "Description").inputValue()).toBe("Theirs")
  await button(page, "Undo").click()
  await button(page, "Save").click()
  await waitUntil(readRow).toMatchObject({
    description: "Mine",
    input: { variables: { tone: "warm" } },
    checks: { checks: [{ nodeId: "a" }] },
  })
})

it("shows each rater's rating, and keeps an unsaved note and a colleague's", async () => {
  const { page, weft, client } = await openDesk({})
  const subjectId = "reply/1"
  const user = createLocalClient(weft, { userId: "customer", scopes: ["feedback:submit"] })
  await user.submitFeedback({ subjectId, rating: "down", note: "Too late", subjectTitle: "A reply", body: "Sorry" })
  await client.setFeedbackInternalNote({ subjectId, note: "Known" })
  await createLocalClient(weft, { userId: "reviewer" }).submitFeedback({ subjectId, rating: "up" })
  await page.goto("/feedback")
  await link(page, "A reply").click()
  await waitUntil(() => field(page, "Internal note").inputValue()).toBe("Known")
  expect(await page.locator("dl").allInnerTexts()).toEqual([
    expect.stringMatching(/Helpful\s+From\s+reviewer/),
    expect.stringMatching(/Not helpful\s+From\s+customer/),
  ])
  await field(page, "Internal note").fill("Mine")
  await link(page, "Models").click()
  await client.setFeedbackInternalNote({ subjectId, note: "Theirs" })
  await link(page, "the note on A reply").click()
  await button(page, "Save note").click()
  await button(page, "Keep mine").waitFor()
  await expectAccessible(page)
  const readNotes = async () => (await client.listFeedback()).rows.map(({ internalNote }) => internalNote)
  expect(await readNotes()).toEqual(["Theirs", "Theirs"])
  await button(page, "Keep mine").click()
  await waitUntil(readNotes).toEqual(["Mine", "Mine"])
})

it("reports regressions across models, errors as errors, a pass with its checks, and one pass rate", async () => {
  let [isJudgeBroken, hangingCallCount] = [false, 0]
  const { page, client } = await openDesk({
    model: "Hello",
    other: "Hello",
    rude: "No",
    judge: VERDICT,
    flaky: () => (isJudgeBroken ? "Not a verdict" : VERDICT),
    hanging: () => (hangingCallCount++ === 0 ? "Hello" : hangForever()),
  })
  await client.createWorkflow({ name: "Desk", graph: graph({ a: agent() }) })
  const setId = await saveSet(client, "desk", {
    Greets: [containsText("Hello"), judgeWith("judge")],
    Polite: [judgeWith("flaky")],
  })
  await waitForReport(client, await client.runEvals({ setIds: [setId] }))
  isJudgeBroken = true
  const { run } = await waitForReport(client, await client.runEvals({ setIds: [setId], models: ["other", "rude"] }))
  await page.goto(`/evals/runs/${run.id}`)
  await page.getByText("own settings, and this run with Model other; Model rude.").waitFor()
  const results = page.getByRole("table").last().locator("td:nth-child(2)")
  expect(await results.allInnerTexts()).toEqual(["Regressed", "Error", "Error", "Pass"])
  await button(page, "Show the checks of Greets").last().click()
  await page.getByRole("dialog").getByText("It greets the customer.").waitFor()
  expect(await page.getByRole("dialog").getByText("Pass", { exact: true }).count()).toBe(2)
  await expectAccessible(page)

  const { evalRunId } = await client.runEvals({ setIds: [setId], models: ["hanging"], repeats: 2, concurrency: 1 })
  await vi.waitUntil(() => hangingCallCount === 2)
  await client.cancelEvalRun(evalRunId)
  await page.goto(`/evals/runs/${evalRunId}`)
  expect(await page.locator("dl").innerText()).toMatch(/1 of 4\s+3 not graded\s+Pass rate\s+25%/)
  await link(page, "Cases").click()
  expect(await page.getByRole("row", { name: "Cancelled" }).innerText()).toMatch(/1 of 4\s+25%/)
})

it("repeats a denied refund in the row that is made from its run", async () => {
  const refund = createRecordingTool()
  const { page, weft, client } = await openDesk({}, { tools: { refund } })
  const nodes = { gate: node("approval", { title: "Refund?" }, { label: "Ask a lead" }), pay: tool("refund") }
  await client.createWorkflow({ name: "Desk", graph: graph(nodes, "t>gate?yes>pay>o gate?no>o") })
  const run = await weft.start({ workflow: "desk" })
  const wait = await vi.waitUntil(async () => (await client.listWaits()).waits[0])
  await client.decide({ waitId: wait.id, approved: false, note: "Too old" })
  await run.result()
  await page.goto(`/evals/${await saveSet(client, "desk", {})}`)
  await button(page, "Add from a run").click()
  await field(page, "Run").selectOption({ index: 1 })
  await button(page, "Make row").click()
  expect(await field(page, "Refund?").inputValue()).toBe("denied")
  await page.getByText("Ask a lead: Too old").waitFor()
  await expectAccessible(page)
  await link(page, "Cases").click()
  await button(page, "Run").click()
  await button(page, "Start 1 run").click()
  await page.getByRole("button", { name: "Show the checks of" }).click()
  await waitUntil(() => page.getByRole("dialog").getByRole("listitem").first().innerText()).toMatch(
    /^Pass\s+refund is not called/i,
  )
})

it("lists a model's and a tool's users, sets a price, and disables the model", async () => {
  const { page, weft, client } = await openDesk({ model: "Hello", other: "Hello" }, { tools: { find: () => 1 } })
  await client.createWorkflow({ name: "Desk", graph: graph({ a: agent({ toolIds: ["find"] }) }) })
  await saveSet(client, "desk", { Polite: [judgeWith("model")] })
  await page.goto("/tools/find")
  await page.getByRole("row", { name: "Desk Workflow Directly" }).waitFor()
  await link(page, "Models").click()
  await button(page, "Set the price of Model model").click()
  await field(page, "Input").fill("3")
  await field(page, "Output").fill("15")
  await expectAccessible(page)
  await button(page, "Save").click()
  await page.getByText("Custom").waitFor()
  await (await weft.start({ workflow: "desk" })).result()
  expect((await client.listRuns()).runs[0].costUsd).toBeCloseTo(105e-6, 9)

  await field(page, "Enable Model model").click()
  expect(await page.getByRole("dialog").getByRole("link").allInnerTexts()).toEqual(["Desk", "Cases"])
  await button(page, "Disable").click()
  await waitUntil(() => field(page, "Enable Model model").isChecked()).toBe(false)
  await expect(weft.start({ workflow: "desk" })).rejects.toThrow("is disabled")
})

it("offers a caller only what its scopes allow, and explains any other page", async () => {
  const { page, weft, client } = await openDesk({ model: "Hello" })
  const { workflowId } = await client.createWorkflow({ name: "Desk", graph: graph({ a: agent() }) })
  const { agentId } = await client.createAgent({
    name: "Helper",
    config: { modelId: "model", prompt: "Help.", userPrompt: "Hi" },
  })
  const setId = await saveSet(client, "desk", { Greets: [containsText("Hello")] })
  const { run: report, rows } = await waitForReport(client, await client.runEvals({ setIds: [setId] }))
  const run = await weft.start({ workflow: "desk", actorId: "ann" })
  await run.result()
  await client.submitFeedback({ subjectId: "reply", rating: "up", runId: run.id })
  let caller
  const handler = weft.createHandler({ resolveContext: () => caller })
  const rejectedMethods = []
  await page.route("**/rpc", async (route) => {
    const request = route.request()
    const headers = { "content-type": "application/json" }
    const response = await handler(new Request(request.url(), { method: "POST", headers, body: request.postData() }))
    if (!response.ok) rejectedMethods.push(request.postDataJSON().method)
    await route.fulfill({ status: response.status, headers, body: await response.text() })
  })
  const waitForPage = async () => {
    await page.getByRole("heading", { level: 1 }).waitFor()
    await waitUntil(() => page.getByLabel("Loading").count()).toBe(0)
  }
  const openPath = async (path) => {
    await page.evaluate(
      (to) => (history.pushState(null, "", to), dispatchEvent(new PopStateEvent("popstate"))),
      `/${path}`,
    )
    await waitForPage()
    return page.getByRole("heading", { level: 1 }).innerText()
  }
  const definitionPaths = [
    "workflows",
    `${workflowId}/edit`,
    "agents",
    `agents/${agentId}/edit`,
    "evals",
    `evals/${setId}`,
    `evals/${setId}/samples/${rows[0].rowId}`,
    "tools/echo",
    "integrations",
    "models",
  ]

  caller = { userId: "ann", scopes: ["definitions:edit", "runs:trigger", "feedback:review"] }
  await page.goto("/")
  await button(page, "Run Desk").click()
  await page.getByRole("dialog").locator("[type=submit]").click()
  await page.getByText("A run of Desk has started.").waitFor()
  expect(await page.getByRole("columnheader").allInnerTexts()).toEqual([
    "Name",
    "Starts",
    "Status",
    "Version",
    "Actions",
  ])
  expect(await field(page, "Sort by").innerText()).not.toMatch(/run/i)
  for (const path of [...definitionPaths, "feedback/reply"]) {
    await openPath(path)
    expect(await page.locator('a[href*="runs"]').count(), path).toBe(0)
  }
  expect(await page.getByText("Open the run").count()).toBe(0)
  for (const path of ["runs", `runs/${run.id}`, "inbox", `evals/runs/${report.id}`])
    expect(await openPath(path)).toBe("No access")
  expect(await openPath("no/such/page")).toBe("Not found")
  expect(await page.locator("[aria-current=page]").count()).toBe(0)

  caller = { userId: "ann", scopes: ["definitions:edit", "executions"], runFilter: { actorId: "ann" } }
  await page.goto("/workflows")
  await link(page, "Desk").waitFor()
  expect(await page.getByRole("columnheader", { name: "Runs" }).count()).toBe(0)
  for (const path of [...definitionPaths, "", "runs", `runs/${run.id}`, "inbox"]) await openPath(path)

  caller = { userId: "ann", scopes: ["runs:inspect"] }
  await page.goto("/")
  for (const path of ["", "runs", `runs/${run.id}`]) {
    await openPath(path)
    expect(await page.locator('a[href*="/edit"], a[href*="feedback"], a[href*="inbox"]').count(), path).toBe(0)
  }
  expect(rejectedMethods).toEqual([])
})

it("says that a baseline lacks some rows, and marks a chosen model that is disabled", async () => {
  const { page, client } = await openDesk({ model: "Hello" })
  const { workflowId } = await client.createWorkflow({ name: "Desk", graph: graph({ a: agent() }) })
  const setId = await saveSet(client, "desk", { Greets: [containsText("Hello")] })
  const runEvals = async () => waitForReport(client, await client.runEvals({ setIds: [setId] }))
  await runEvals()
  await client.upsertEvalRow({ setId, name: "Added" })
  await page.goto(`/evals/runs/${(await runEvals()).run.id}`)
  await page.getByText("The baseline has no result for 1 row,").waitFor()

  await client.setModelEnabled({ modelId: "model", enabled: false })
  await page.goto(`/${workflowId}/edit`)
  await card(page, "a").click()
  await waitUntil(() => field(page, "Model").locator("option:checked").textContent()).toBe("model (not enabled)")
})
