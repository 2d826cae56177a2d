import { expect, it } from "vitest"
import { z } from "zod"
import { graph, literal, node, output } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { button, card, field, openHub, waitUntil } from "./browser.ts"
import { addNodeAfter } from "./editing.ts"

const triggers = { ticket: { description: "A ticket arrived", inputSchema: z.object({}) } }

it("builds a new workflow from the keyboard, and gives it its event unless another workflow has that", async () => {
  const { page, client } = await openHub(createTestConfig({ triggers }))
  const { keyboard } = page
  async function createWorkflow(name) {
    await page.goto("/workflows")
    await button(page, "New workflow").click()
    await field(page, "Starts").selectOption("ticket")
    await field(page, "Name").fill(name)
    await keyboard.press("Enter")
    await page.locator(".wf-canvas:focus").waitFor()
    await keyboard.press("/")
    await keyboard.type("Set fields")
    await keyboard.press("Enter")
    await button(page, "Insert a node between Set fields and Result").waitFor()
  }
  async function publishWorkflow(slug) {
    await button(page, "Publish").click()
    await button(page.getByRole("dialog"), "Publish").click()
    await page.getByRole("dialog").waitFor({ state: "detached" })
    return (await client.getWorkflowActivation(slug)).assignedTriggers
  }

  await createWorkflow("First")
  await button(page, "Add field").press("Enter")
  await keyboard.type("total")
  expect(await field(page, "Name").inputValue()).toBe("total")
  expect(await publishWorkflow("first")).toEqual(["ticket"])
  await createWorkflow("Second")
  expect(await publishWorkflow("second")).toEqual([])
  await page.goto("/workflows")
  await waitUntil(() => page.getByRole("row").filter({ hasText: "does not start it" }).allInnerTexts()).toEqual([
    expect.stringContaining("Second"),
  ])
})

it("leaves a test run for the settings on E or a new node, and names a case by its value in the diff", async () => {
  const { page, client } = await openHub(createTestConfig({}))
  const route = node("switch", { cases: [{ key: "A", value: literal("refund") }] })
  await client.createWorkflow({ name: "Flow", graph: graph({}) })
  await client.updateDraft({ workflowId: "flow", graph: graph({ s: route, p: output() }, "t>s?A>o s?else>p") })
  await page.goto("/flow/edit")
  await button(page, "Publish").click()
  await page.getByText("s → o, on “refund”").waitFor()
  await page.keyboard.press("Escape")

  await button(page, "Test run").click()
  await button(page, "Start run").click()
  await page.locator("[data-run-status=completed]").waitFor()
  await card(page, "s").press("Enter")
  await page.keyboard.press("e")
  await page.keyboard.type("Route")
  expect(await field(page, "Label").inputValue()).toBe("Route")

  await page.getByRole("radio", { name: "Test run" }).press("Space")
  await page.locator("[data-run-status]").waitFor()
  await addNodeAfter(page, "t", "Approval")
  expect(await field(page, "Label").inputValue()).toBe("Approval")
})
