import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { step, workflow } from "weft-sdk/engine"
import { z } from "zod"
import { createConfig } from "../../../examples/support-desk/config.ts"
import { button, card, waitUntil, expectAccessible, field, openHub } from "./browser.ts"
import { chain, openSupportDesk } from "./desk.ts"

const readExample = (file) =>
  JSON.parse(readFileSync(new URL(`../../../examples/support-desk/${file}`, import.meta.url), "utf8"))

// With SCREENSHOTS set to a directory, it also saves each page there, in both themes at two widths.
it("every page passes axe, in light and in dark", { timeout: 180_000 }, async () => {
  const { page, client, weft } = await openHub(createConfig())
  await client.createWorkflow({ name: "Support desk", graph: readExample("support-desk.json") })
  const [{ runId }] = await Promise.all(
    ["late-parcel", "cracked-set"].map((name) =>
      client.startRun({ workflow: "support-desk", triggerInput: readExample(`tickets/${name}.json`) }),
    ),
  )
  await client.startRun({
    label: "Nightly totals",
    graph: chain([{ id: "sum", kind: "transform", config: { expression: "$error('No totals')" } }]),
  })
  await client.createAgent({
    name: "Writer",
    config: { modelId: "support", prompt: "Write in a ${tone} tone.", userPrompt: "${input}" },
  })
  await client.submitFeedback({
    subjectId: "reply-1",
    rating: "down",
    note: "Too vague.",
    body: "We expect it **soon**.",
    runId,
  })
  await weft.getRun(runId).result()

  const paths = [
    "",
    "inbox",
    "workflows",
    "support-desk/edit",
    "agents",
    "agents/writer/edit",
    "runs",
    `runs/${runId}?node=draft`,
    "tools",
    "tools/find_orders",
    "models",
    "feedback",
    "feedback/reply-1",
  ]
  for (const [i, path] of paths.entries()) {
    await page.goto(`/${path}`)
    await page.locator("h1").waitFor()
    await waitUntil(() => page.locator(".wf-loading").count()).toBe(0)
    expect(await page.getByText("could not be loaded").count()).toBe(0)
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme })
      await expectAccessible(page)
    }
    for (const width of process.env.SCREENSHOTS ? [900, 1440] : []) {
      await page.setViewportSize({ width, height: 900 })
      if (await button(page, "Fit to view").count()) await button(page, "Fit to view").click()
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme })
        await page.screenshot({ path: `${process.env.SCREENSHOTS}/${i}-${width}-${colorScheme}.png` })
      }
    }
  }
})

it("keeps run filters in the URL, and hides what the caller's scopes forbid", async () => {
  const { page, client } = await openHub(openSupportDesk().config)
  await client.startRun({ label: "Only run", graph: chain() })
  await page.route("**/rpc", (route) =>
    route.request().postDataJSON().method === "getCaller"
      ? route.fulfill({ json: { userId: "u", isScoped: true, scopes: ["runs:inspect"] } })
      : route.continue(),
  )
  await page.goto("/runs?status=failed")
  await page.getByText("No runs match").waitFor()
  expect(await page.getByRole("navigation").getByRole("link").allTextContents()).toEqual(["Overview", "Runs"])
  await page.getByRole("link", { name: "Completed 1" }).click()
  expect(page.url()).toMatch(/runs\?status=completed$/)
  await page.getByText("Only run").click()
  await card(page, "end").click()
  await page.getByText("Duration").waitFor()
  expect(await page.getByRole("button", { name: /Fork|Run again/ }).count()).toBe(0)
})

it("opens a workflow that is defined in code read-only", async () => {
  const number = z.number()
  const double = workflow({ id: "double", input: number, output: number })
    .then(step({ id: "twice", input: number, output: number, execute: ({ input }) => 2 * input }))
    .commit()
  const { page } = await openHub(openSupportDesk().config, { definitions: [double] })
  await page.goto("/double/edit")
  await page.locator(".wf-node").first().click()
  const count = await page.locator(".wf-node").count()
  expect(await field(page, "Label").isDisabled()).toBe(true)
  await page.keyboard.press("Delete")
  expect(await page.locator(".wf-node").count()).toBe(count)
  expect(await button(page, "Publish").count()).toBe(0)
})

it("creates an agent, tries it and publishes it", async () => {
  const { page, client } = await openHub(openSupportDesk({ reply: "Hello there." }).config)
  await page.goto("/agents")
  await button(page, "New agent").click()
  await field(page, "Name").fill("Greeter")
  await field(page, "Instructions").fill("Greet.")
  await button(page, "Create").click()
  await field(page, "Message").fill("Greet ${name}")
  await field(page, "name").fill("the team")
  await button(page, "Try it").click()
  await page.getByText("Hello there.").waitFor()
  await button(page, "Publish").click()
  await button(page.getByRole("dialog"), "Publish").click()
  await waitUntil(async () => (await client.getAgent("greeter")).currentVersion.config.userPrompt).toBe("Greet ${name}")
})

it("reconciles a call with an unknown outcome, from the inbox", async () => {
  const { config } = openSupportDesk()
  config.toolRegistry.set("wire", {
    id: "wire",
    name: "Wire",
    description: "",
    kind: "function",
    build: () => () => new Promise(() => {}),
  })
  const { page, client } = await openHub(config)
  await client.startRun({
    graph: chain([{ id: "pay", kind: "tool", config: { toolId: "wire" }, execution: { timeoutMs: 20 } }]),
  })
  await waitUntil(async () => (await client.listWaits()).waits.length).toBe(1)
  await page.goto("/inbox")
  await button(page, "It happened").click()
  await field(page, "What it returned").fill("sent")
  await button(page, "Record the result").click()
  await waitUntil(async () => (await client.listWaits({ status: "all" })).waits[0].answer).toMatchObject({
    outcome: "succeeded",
    output: "sent",
  })
})
