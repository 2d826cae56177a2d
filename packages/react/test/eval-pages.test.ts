import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { createConfig } from "../../../examples/support-desk/config.ts"
import { button, waitUntil, expectAccessible, field, openHub } from "./browser.ts"

const readDeskFile = (name) =>
  readFileSync(new URL(`../../../examples/support-desk/${name}.json`, import.meta.url), "utf8")

async function openDesk() {
  // The browser logs the answer to a save that is rejected.
  const hub = await openHub(createConfig(), { allowed: /status of 400/ })
  const graph = JSON.parse(readDeskFile("support-desk"))
  const { workflowId } = await hub.client.createWorkflow({ name: "Support desk", graph })
  return { ...hub, workflowId }
}

it("shows a broken draft of the support desk as a regression, first", async () => {
  const { page, client, workflowId } = await openDesk()
  const { setId } = await client.saveEvalSet({ file: JSON.parse(readDeskFile("evals/tickets")) })
  const { evalRunId } = await client.runEvals({ setIds: [setId] })
  const broken = readDeskFile("support-desk").replace(`"literal", "value": "refund"`, `"literal", "value": "refunds"`)
  await client.updateDraft({ workflowId, graph: JSON.parse(broken) })
  await waitUntil(async () => (await client.getEvalRun(evalRunId)).run).toMatchObject({
    status: "completed",
    passed: 5,
  })

  await page.goto("/evals")
  await page.getByRole("link", { name: "Support tickets" }).click()
  await button(page, "Run").click()
  await field(page, "Against").selectOption("draft")
  await button(page, "Start 5 runs").click()
  await page.getByText("Completed", { exact: true }).waitFor()
  expect(await page.getByRole("alert").innerText()).toBe("3 rows regressed.")
  expect(await page.locator("tbody td:nth-child(2)").allInnerTexts()).toEqual([
    "Regressed",
    "Regressed",
    "Regressed",
    "Pass",
    "Pass",
  ])
  expect(await page.locator("dl").innerText()).toMatch(/40%\s+was 100%/)
  await expectAccessible(page)

  await page.getByRole("link", { name: "A cracked set is refunded in full" }).click()
  await page.getByText("Hand over to a person").first().waitFor()
})

it("creates a set, creates a row from a run, and edits the row", async () => {
  const { page, weft, client } = await openDesk()
  await (
    await weft.start({ workflow: "support-desk", triggerInput: JSON.parse(readDeskFile("tickets/late-parcel")) })
  ).result()
  await page.goto("/evals")
  await button(page, "New set").click()
  await field(page, "Name").fill("Parcels")
  await field(page, "Target").selectOption({ label: "Support desk" })
  await button(page, "Create").click()
  await button(page, "Add from a run").click()
  await field(page, "Run").selectOption({ index: 1 })
  await button(page, "Make row").click()

  await button(page, "Add check").click()
  const added = field(page, "Check 5")
  await field(added, "Match").selectOption("regex")
  await field(added, "Value").fill("(snow")
  await button(page, "Save").click()
  await page.getByRole("alert").getByText("is not a regex").waitFor()
  await field(added, "Value").fill("snow")
  await button(page, "Save").click()
  await page.getByText("Saved", { exact: true }).waitFor()
  await expectAccessible(page)
  const [row] = (await client.getEvalSet("parcels")).rows
  expect(Object.keys(row.tools.fixtures).toSorted()).toEqual(["find_orders", "find_policy", "track_shipment"])
  expect(row.checks.checks.at(-1)).toEqual({ type: "output_match", match: "regex", value: "snow" })

  await button(page, "Delete").click()
  await button(page.getByRole("dialog"), "Delete").click()
  await page.getByText("No rows yet").waitFor()
})
