import { expect, it } from "vitest"
import { createConfig } from "../../../examples/support-desk/config.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"
import { chain, openSupportDesk } from "./desk.ts"

it("keeps a new scheduled workflow paused until it is published, and then pauses and resumes it", async () => {
  const { page, weft } = await openHub(openSupportDesk().config)
  const getActivation = () => weft.workflows.getActivation("digest")
  await page.goto("/workflows")
  await button(page, "New workflow").click()
  await field(page, "Name").fill("Digest")
  await field(page, "Starts").selectOption("periodic")
  await button(page, "Create").click()
  await page.getByRole("switch", { checked: false }).waitFor()
  expect(await getActivation()).toMatchObject({ paused: true, nextRunAt: null })

  await card(page, "start").click()
  await field(page, "Schedule").selectOption({ label: "Every hour" })
  await button(page, "Unpublished changes").click()
  expect(await page.locator("dialog .wf-changes li").allInnerTexts()).toEqual([
    "Schedule\nEvery day at 9:00\nEvery hour",
  ])
  await button(page.getByRole("dialog"), "Publish").click()
  await page.getByText("Next run").waitFor()
  expect(await getActivation()).toMatchObject({ paused: false, nextRunAt: expect.any(Number) })

  await page.getByRole("navigation").getByText("Workflows").click()
  for (const paused of [true, false, true]) {
    await page.getByRole("table").getByRole("switch", { checked: paused }).press("Space")
    await page.getByRole("switch", { checked: !paused }).waitFor()
    expect([(await getActivation()).paused, await page.getByText("Next run").count()]).toEqual([paused, paused ? 0 : 1])
  }
})

it("searches, sorts, duplicates and deletes workflows, and counts no test run", async () => {
  const { page, client, weft } = await openHub(openSupportDesk().config)
  const { workflowId } = await client.createWorkflow({ name: "Réclamations", graph: chain() })
  await client.createWorkflow({
    name: "Inbound",
    graph: chain([{ id: "call", kind: "workflow", config: { workflowId } }], "webhook"),
  })
  await (await weft.start({ workflow: workflowId })).result()
  await client.startTestRun({ workflowId })
  await client.startTestRun({ workflowId, simulate: false })
  await weft.start({ workflow: workflowId, simulate: true })
  const dialog = page.getByRole("dialog")
  const listNames = () => page.locator("td:first-child a").allInnerTexts()
  await page.goto("/workflows")
  await waitUntil(listNames).toEqual(["Inbound", "Réclamations"])
  await field(page, "Sort by").selectOption({ label: "Most runs" })
  await waitUntil(listNames).toEqual(["Réclamations", "Inbound"])
  expect(await page.locator("td:nth-child(5)").allInnerTexts()).toEqual(["1", "0"])
  await expectAccessible(page)
  await field(page, "Search").fill("RECLAM")
  await waitUntil(listNames).toEqual(["Réclamations"])

  await button(page, "Delete Réclamations").click()
  await dialog.getByText("It cannot be deleted while it is used by the workflow “Inbound”.").waitFor()
  expect(await button(dialog, "Delete").isDisabled()).toBe(true)
  await page.keyboard.press("Escape")
  await field(page, "Search").fill("webhook")
  await waitUntil(listNames).toEqual(["Inbound"])
  await client.updateDraft({ workflowId: "inbound", graph: chain() })
  await button(page, "Duplicate Inbound").click()
  await button(dialog, "Duplicate").click()
  await button(page, "Unpublished changes").waitFor()
  await page.getByRole("switch", { name: "Inbound (copy) is active", checked: false }).waitFor()

  await page.getByRole("navigation").getByText("Workflows").click()
  await button(page, "Delete Inbound").click()
  await button(dialog, "Delete").click()
  await waitUntil(listNames).toEqual(["Inbound (copy)", "Réclamations"])
})

it("shows the scripted model's structured answer as fields, and a failed test run in labels", async () => {
  const { page, client } = await openHub(createConfig())
  const properties = { mood: { enum: ["calm", "angry"] }, urgent: { type: "boolean" }, reply: { type: "string" } }
  const output = { kind: "object", schema: { type: "object", properties, required: Object.keys(properties) } }
  await client.createAgent({
    name: "Triage",
    config: { modelId: "support", prompt: "Triage.", userPrompt: "${input}", output },
  })
  await page.goto("/agents/triage/edit")
  await field(page, "input").fill("I am angry about my parcel.")
  await button(page, "Try it").click()
  await waitUntil(() => page.locator(".wf-answer > div").allInnerTexts()).toEqual([
    "mood\nangry",
    "urgent\nYes",
    expect.stringMatching(/^reply\nA scripted model wrote this/),
  ])

  const failing = { id: "n7", kind: "transform", label: "Total", config: { expression: "$error('No prices')" } }
  await client.createWorkflow({ name: "Flow", graph: chain([failing]) })
  await page.goto("/flow/edit")
  await button(page, "Test run").click()
  await button(page, "Start run").click()
  const alert = page.getByRole("alert").filter({ hasText: "No prices" }).first()
  expect(await alert.innerText()).toMatch(/^Node "Total" failed: (?!.*(config\.|n7))/)
})
