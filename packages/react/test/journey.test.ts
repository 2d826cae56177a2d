import { expect, it } from "vitest"
import { button, card, waitUntil, expectAccessible, field, openHub } from "./browser.ts"
import { openSupportDesk } from "./desk.ts"

it("builds a branching agent workflow, publishes it, runs it, watches it stream, approves it and forks it", async () => {
  const { config, release } = openSupportDesk({ isPaused: true })
  const { page, client } = await openHub(config)
  const dialog = page.getByRole("dialog")
  const inspector = field(page, "Inspector")
  async function addByKeyboard(name) {
    await page.locator(".wf-canvas").press("/")
    await page.keyboard.type(name)
    await page.keyboard.press("Enter")
  }

  await page.goto("/workflows")
  await button(page, "New workflow").click()
  await field(dialog, "Name").fill("Triage")
  await field(dialog, "Starts").selectOption("ticket")
  await page.keyboard.press("Enter")
  await card(page, "start").click()
  await page.keyboard.press("Control+a")
  await page.keyboard.press("Delete")
  await waitUntil(() => page.locator(".wf-node").count()).toBe(0)

  await addByKeyboard("trigger")
  await field(inspector, "Starts").selectOption("ticket")
  await addByKeyboard("agent")
  await field(inspector, "Instructions").fill("Triage a ticket about ${subject}.")
  expect(await page.locator(".wf-token-variable").textContent()).toBe("${subject}")
  await field(inspector, "subject").selectOption({ label: "Trigger › subject" })
  await addByKeyboard("branch")
  await field(inspector, "If").selectOption({ label: "Agent › text" })
  await field(inspector, "Condition").selectOption("contains")
  await field(inspector, "Value").fill("refund")
  await button(field(page, "Palette"), "Approval").click()
  await page.getByRole("option", { name: "yes", exact: true }).click()
  await card(page, "branch").getByText("problem").waitFor()
  await field(inspector, "Question").fill("Send this reply?")
  await button(field(page, "Palette"), "Output").dragTo(page.locator(".wf-canvas"), {
    targetPosition: { x: 560, y: 780 },
  })
  await card(page, "approval").locator('[data-handleid="when:yes"]').dragTo(card(page, "output"), { steps: 5 })
  await card(page, "output").click()
  await field(inspector, "Result").selectOption({ label: "Agent › text" })
  for (const id of ["approval", "branch"]) {
    await card(page, id).press("Enter")
    await field(inspector, "On no, go to").selectOption({ label: "Output" })
  }
  await page.locator(".wf-canvas").press("Escape")
  await page.getByText("No problems").waitFor()

  await button(page, "Publish").click()
  await field(dialog, "What changed").fill("First real version")
  await expectAccessible(page)
  await button(dialog, "Publish").click()
  await page.getByText("v2", { exact: true }).waitFor()

  await page.getByRole("navigation").getByText("Workflows").click()
  await button(page, "Run Triage").click()
  await field(dialog, "From").fill("customer@example.com")
  await field(dialog, "Subject").fill("Broken lamp")
  await field(dialog, "Body").fill("It came in pieces.")
  await button(dialog, "Start run").click()
  await waitUntil(() => field(page, "Transcript").locator("p").textContent()).toMatch(/^Looks like ?$/)
  const { id } = (await client.listRuns()).runs[0]
  release()

  await page.getByRole("navigation").getByText("Inbox").click()
  await button(field(page, "Send this reply?"), "Approve").click()
  await page.getByText("Nothing is waiting for you").waitFor()
  await page.goBack()
  await page.locator('[data-run-status="completed"]').waitFor()
  await page.getByText("Looks like a refund to me.").waitFor()

  await card(page, "agent").click()
  await button(page, "Fork from here").click()
  await field(dialog, "Edit its output instead of running it").check()
  await field(dialog, "Use this output instead").fill('{"text": "All is well."}')
  await button(dialog, "Fork from here").click()
  await field(page, "Details").getByText("All is well.").waitFor()
  expect((await client.listRuns()).runs[0].sourceRunId).toBe(id)
  await card(page, "approval").locator('[data-tone="idle"]').waitFor()
})
