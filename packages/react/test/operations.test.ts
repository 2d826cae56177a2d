import { expect, it } from "vitest"
import { graph, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { createRunId, insertRuns } from "../../../test/support/run-rows.ts"
import { button, expectAccessible, field, openHub, waitUntil } from "./browser.ts"

const HOUR_MS = 3_600_000
const TIME_ZONE = "Asia/Kolkata"
const ERRORS = [
  (index) => `Card ${index} was declined.`,
  () => "The bank is closed.",
  (index) => `Card ${index} was declined.`,
]

const getStatusCounts = (page) => page.getByRole("group", { name: "Status" }).getByRole("link").allTextContents()
const link = (page, name) => page.getByRole("link", { name, exact: true })

it("shows the same figures on the dashboard as in the run list, in the viewer's time zone", async () => {
  const config = createTestConfig({ listModels: () => [{ id: "large", label: "Large", costPerMTok: 15 }] })
  const { weft, client, page } = await openHub(config, {
    timezoneId: TIME_ZONE,
    permissions: ["clipboard-read", "clipboard-write"],
  })
  const { workflowId } = await client.createWorkflow({ name: "Refunds", graph: graph({}) })
  const now = Date.now()
  const runs = Array.from({ length: 400 }, (_, index) => {
    const createdAt = now - 60_000 - (index * HOUR_MS) / 2
    const error = index % 10 === 0 ? ERRORS[index % 3](index) : undefined
    return {
      id: createRunId(createdAt, index),
      createdAt,
      finishedAt: createdAt + 900 + index * 9,
      status: error ? "failed" : "completed",
      error,
      workflowId: index % 4 === 1 ? undefined : workflowId,
      isTrial: index % 50 === 7,
      subjectId: `Ticket-${index}`,
      input: { text: index === 398 ? "Schöne Grüße aus KÖLN" : "Where is my order?" },
      usage: [{ modelId: "large", inputTokens: 900, outputTokens: 100 }],
    }
  })
  await insertRuns(weft, runs)
  const weekStart = Temporal.Now.zonedDateTimeISO(TIME_ZONE).subtract({ days: 6 }).startOfDay().epochMilliseconds
  const ofWeek = runs.filter(({ createdAt }) => createdAt >= weekStart)
  const real = ofWeek.filter(({ isTrial }) => !isTrial)
  const failedCount = real.filter(({ error }) => error).length

  await page.goto("/")
  await page.getByText(/Times are in Asia\/(Kolkata|Calcutta)/).waitFor()
  const bars = page.getByRole("group", { name: /^Runs over time/ }).getByRole("link")
  await waitUntil(() => bars.count()).toBe(7)
  await expectAccessible(page)
  await link(page, `Runs: ${real.length}`).click()
  await waitUntil(() => getStatusCounts(page)).toEqual([
    `All ${real.length}`,
    `Completed ${real.length - failedCount}`,
    `Failed ${failedCount}`,
  ])
  await expectAccessible(page)

  await page.goBack()
  await bars.first().click()
  const firstDayCount = real.filter(({ createdAt }) => createdAt < weekStart + 24 * HOUR_MS).length
  await link(page, `All ${firstDayCount}`).waitFor()
  expect([await field(page, "From").inputValue(), await field(page, "To").inputValue()]).toEqual([
    expect.stringMatching(/T00:00$/),
    expect.stringMatching(/T23:59$/),
  ])

  await page.goto("/")
  const declinedCount = real.filter(({ error }) => error?.includes("declined")).length
  await page
    .getByRole("row", { name: new RegExp(`was declined.* ${declinedCount} `) })
    .getByRole("link")
    .first()
    .click()
  await link(page, `Failed ${declinedCount}`).waitFor()
  await page.goto("/")
  await link(page, "large").click()
  await link(page, `All ${ofWeek.length}`).waitFor()

  await page.goto("/runs")
  await field(page, "Trials").selectOption("only")
  await waitUntil(() => page.getByRole("cell", { name: "Completed Trial" }).count()).toBe(8)
  await page.goto("/runs")
  await field(page, "Search").fill("köln")
  await link(page, "All 1").waitFor()
  await page.getByRole("button", { name: /^Copy run id/ }).click()
  expect(await page.evaluate("navigator.clipboard.readText()")).toBe(runs[398].id)
})

it("resumes every failed run that a filter matches, and shows the job's progress", async () => {
  let isDown = true
  const paid = []
  const pay = ({ name }) => {
    if (isDown) throw new Error("The bank is closed.")
    paid.push(name)
  }
  const { client, weft, page } = await openHub(createTestConfig({ tools: { pay: pay } }))
  const paying = graph({ p: tool("pay", { name: ref("t", "name") }, { retries: { limit: 0 } }) })
  const names = Array.from({ length: 12 }, (_, index) => `north-${index}`)
  for (const name of [...names, "south"])
    await (await weft.start({ graph: paying, triggerInput: { name } })).result().catch(() => {})
  isDown = false

  // Disables the list's poll, so that only the end of the job refreshes the counts.
  await page.addInitScript(
    "{ const original = setInterval; setInterval = (handler, ms) => ms === 5000 ? 0 : original(handler, ms) }",
  )
  await page.goto("/runs?search=NORTH")
  await button(page, "Resume all").click()
  await field(page, "Reason").fill("The bank is back.")
  await expectAccessible(page)
  await button(page, "Resume 12 runs").dblclick()
  await page.getByText("Resumed 12 of 12 runs").waitFor()
  await page.getByRole("link", { name: "All 24" }).waitFor()
  await waitUntil(() => new Set(paid)).toEqual(new Set(names))
  expect(await client.listBulkJobs()).toHaveLength(1)

  await button(page, "Retry all").click()
  await button(page, "Retry 12 runs").click()
  await page.getByText("Skipped: 12 runs that had already been repeated.").waitFor()
  expect(paid).toHaveLength(12)
})
