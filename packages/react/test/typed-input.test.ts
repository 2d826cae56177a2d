// What an operator has typed stays when a refetch changes the data behind its form.
import { expect, it } from "vitest"
import { z } from "zod"
import { sql } from "#internal/sql"
import { waitForOpenWaits, waitForStatus } from "../../../test/conformance/wait.ts"
import { graph, node, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { runStatements } from "../../../test/support/run-rows.ts"
import { button, field, openHub, waitUntil } from "./browser.ts"

/** Refetches what is on screen. A query is fresh for a second, so this repeats until `locator` matches. */
const refetchUntil = (locator) =>
  waitUntil(async () => {
    await locator.page().evaluate(`dispatchEvent(new Event("visibilitychange"))`)
    return locator.count()
  }).toBeGreaterThan(0)

it("keeps a typed message and its focus through the run's next wait, and a cancel's reason through its end", async () => {
  const gate = createGate()
  const { page, weft } = await openHub(createTestConfig({ tools: { think: () => gate.pass() } }))
  const listen = node("wait", { channel: "reply" })
  const nodes = { first: listen, think: tool("think"), second: listen, third: listen }
  const run = await weft.start({ graph: graph(nodes, "t>first>think>second>third>o") })
  await page.goto(`/runs/${run.id}`)
  const message = field(page, "Message on reply")
  await message.fill("Half of")
  await run.sendChannel("reply", "From a colleague")
  const notice = page.getByText("The run is not waiting for a message right now.")
  await notice.waitFor()
  await page.keyboard.type(" my")
  gate.open()
  await notice.waitFor({ state: "detached" })
  await page.keyboard.type(" answer")
  expect(await message.inputValue()).toBe("Half of my answer")
  await button(page, "Send").click()
  await waitUntil(async () => (await run.steps()).find(({ path }) => path === "second")?.output).toBe(
    "Half of my answer",
  )
  await waitUntil(() => message.inputValue()).toBe("")

  await button(page, "Cancel run").click()
  await field(page, "Reason").fill("The customer left")
  await run.sendChannel("reply", "Done")
  await page.locator("[data-run-status=completed]").waitFor()
  expect(await field(page, "Reason").inputValue({ timeout: 1000 })).toBe("The customer left")
  await button(page, "Go back").click()
  await button(page, "Run again").waitFor()
})

it("keeps a correction and a note when a colleague answers first, and finds that answer in a long history", async () => {
  const refund = createRecordingTool(() => "paid", {
    inputSchema: z.object({ amount: z.number() }),
    needsApproval: true,
  })
  const { page, weft } = await openHub(createTestConfig({ tools: { refund } }))
  const run = await weft.start({ graph: graph({ r: tool("refund", { amount: 40 }) }) })
  const [wait] = await waitForOpenWaits(weft, run)
  await page.goto("/inbox")
  await field(page, "Note").fill("Half, as agreed")
  await button(page, "Correct…").click()
  await field(page, "Amount").fill("20")
  await weft.decide(wait.id, { approved: true, decidedBy: "Ann" })
  await refetchUntil(page.getByText("This request is no longer open."))
  expect(await field(page, "Amount").inputValue()).toBe("20")
  await button(page, "Cancel").click()
  await page.getByText(/^Approved by Ann/).waitFor()
  await page.getByText("Your note was not sent: “Half, as agreed”").waitFor()

  await waitForStatus(run, "completed")
  await runStatements(weft, [
    sql`INSERT INTO wf_audit (id, run_id, at, action, details) SELECT 'message-' || value, ${run.id}, ${Date.now() + 1}, 'message', '{}'
      FROM json_each(${JSON.stringify(Array.from({ length: 2100 }, (_, index) => index))})`,
  ])
  await page.goto("/inbox?tab=history&kind=approved")
  await field(page, "History").getByText("Approved by Ann").waitFor()
})

it("keeps a credential's dialog with its row when another credential is added", async () => {
  const { page, client } = await openHub(createTestConfig())
  const createCredential = (name) =>
    client.setCredential({ name, type: "bearer", secret: "secret-token", domains: ["example.com"] })
  await createCredential("stripe")
  await page.goto("/integrations")
  await button(page, "Replace stripe").click()
  await createCredential("acme")
  await refetchUntil(page.getByRole("cell", { name: "acme", exact: true, includeHidden: true }))
  expect(await page.locator("tr:has(dialog) > td").first().textContent()).toBe("stripe")
})
