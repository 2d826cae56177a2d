import { expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { button, card, expectAccessible, field, openHub, openProfile, serveHub, waitUntil } from "./browser.ts"
import { chain, literal, openSupportDesk, ref } from "./desk.ts"

const NETWORK_ERRORS = /ERR_FAILED|ERR_INTERNET_DISCONNECTED|409|404/
const AGENT = { modelId: "support", prompt: "Greet the customer warmly.", userPrompt: "${input}" }

/** A hub with the workflow "flow" and the agent "greeter", and a browser profile whose tabs share their storage. */
async function openSharedHub() {
  const { client, url, weft } = await serveHub(openSupportDesk().config)
  await client.createWorkflow({ name: "Flow", graph: chain() })
  await client.createAgent({ name: "Greeter", config: AGENT })
  const profile = await openProfile(url, NETWORK_ERRORS)
  async function openPage(path) {
    const page = await profile.newPage()
    await page.goto(path)
    return page
  }
  const getLabel = async () => (await client.getWorkflow("flow")).draft.graph.nodes[0].label
  const admin = createInProcessWfDataClient(
    weft.createHandler({ resolveContext: () => ({ scopes: ["keys:manage", "definitions:edit"] }) }),
  )
  /** A key is a user of its own. */
  async function createUser(name) {
    const { id, secret } = await admin.createApiKey({ name, scopes: ["definitions:edit"] })
    return { userId: `key:${id}`, signIn: () => profile.setExtraHTTPHeaders({ authorization: `Bearer ${secret}` }) }
  }
  return { createUser, client, profile, openPage, getLabel }
}

async function rename(page, label) {
  await card(page, "start").click()
  await field(page, "Label").fill(label)
}

const interceptMethod = (scope, method, handle) =>
  scope.route("**/rpc", (route) =>
    route.request().postDataJSON().method === method ? handle(route) : route.fallback(),
  )
const loseResponse = async (route) => (await route.fetch(), route.abort())
const warnsOnClose = (page) => page.evaluate(`!dispatchEvent(new Event("beforeunload", { cancelable: true }))`)
const countBackups = (page) =>
  page.evaluate(`Object.keys(localStorage).filter((key) => key.startsWith("wf-draft")).length`)
const openSection = (page, name) => page.getByRole("navigation").getByText(name).click()

it("retries an offline edit after its editor is left, and warns until it is saved", async () => {
  const { client, profile, openPage, getLabel } = await openSharedHub()
  const page = await openPage("/workflows")
  await page.getByRole("link", { name: "Flow", exact: true }).click()
  await card(page, "start").click()
  await field(page, "Label").waitFor()
  await profile.setOffline(true)
  await field(page, "Label").fill("Offline")
  await page
    .getByText("The server could not be reached. Your changes could not be saved. They are kept in this browser")
    .waitFor()
  await openSection(page, "Workflows")
  await page.getByText("Your changes to Flow are not saved yet.").waitFor()
  expect(await warnsOnClose(page)).toBe(true)
  await profile.setOffline(false)
  await page.getByText("are not saved yet").waitFor({ state: "detached" })
  expect([await getLabel(), await warnsOnClose(page), await countBackups(page)]).toEqual(["Offline", false, 0])

  await page.getByRole("link", { name: "Flow", exact: true }).click()
  await card(page, "start").click()
  await client.deleteWorkflow("flow")
  await field(page, "Label").fill("Too late")
  await openSection(page, "Workflows")
  await page.getByText("are not saved yet. This workflow has been deleted.").waitFor()
  await button(page, "Discard").click()
  expect([await warnsOnClose(page), await countBackups(page)]).toEqual([false, 0])
})

it("saves an agent's edit from a closed tab, and only as the user who made it", async () => {
  const { createUser, client, openPage } = await openSharedHub()
  const [ann, bob] = [await createUser("Ann"), await createUser("Bob")]
  await ann.signIn()
  const getDraft = async () => (await client.getAgent("greeter")).draft
  const first = await openPage("/agents/greeter/edit")
  await interceptMethod(first, "updateAgentDraft", (route) => route.abort())
  await field(first, "Instructions").fill("Written offline.")
  await first.getByText("could not be saved").waitFor()
  await bob.signIn()
  await button(first, "Try again").click()
  await first.getByText("Another user is signed in now.").waitFor()
  await first.close()

  const page = await openPage("/agents/greeter/edit")
  await field(page, "Message").fill("By Bob")
  await waitUntil(async () => (await getDraft()).config).toEqual({ ...AGENT, userPrompt: "By Bob" })
  await button(page, "Undo").click()
  await waitUntil(async () => (await getDraft()).config).toEqual(AGENT)
  await waitUntil(() => countBackups(page)).toBe(1)

  await ann.signIn()
  await page.goto("/workflows")
  await page.getByText("Open it to choose which edit stays.").waitFor()
  await page.getByRole("alert").getByRole("link", { name: "Greeter" }).click()
  await button(page, "Show what differs").click()
  expect(await page.locator("dialog .wf-changes li").allInnerTexts()).toEqual([
    "Instructions\nGreet the customer warmly.\nWritten offline.",
  ])
  await button(page.getByRole("dialog"), "Keep mine").click()
  await waitUntil(getDraft).toMatchObject({ config: { prompt: "Written offline." }, lastEditedBy: ann.userId })
})

it("keeps the unsaved edits of two tabs, and shows how they differ", async () => {
  const { openPage, getLabel } = await openSharedHub()
  const tabs = []
  for (const label of ["First", "Second"]) {
    const tab = await openPage("/flow/edit")
    await interceptMethod(tab, "updateDraft", (route) => route.abort())
    await rename(tab, label)
    await tab.getByText("could not be saved").waitFor()
    tabs.push(tab)
  }
  const page = await openPage("/flow/edit")
  await page.getByText("Saved", { exact: true }).waitFor()
  expect([await countBackups(page), await getLabel()]).toEqual([2, undefined])
  await tabs[1].close()
  await waitUntil(getLabel).toBe("Second")
  await tabs[0].close()
  await button(page, "Show what differs").click()
  expect(await page.locator("dialog .wf-changes li").allInnerTexts()).toEqual(["Label\nSecond\nFirst"])
  await expectAccessible(page)
  await button(page.getByRole("dialog"), "Keep mine").click()
  await waitUntil(getLabel).toBe("First")
  await waitUntil(() => countBackups(page)).toBe(0)
})

it("has no conflict with itself, and no second version, after a lost response", async () => {
  const { client, openPage, getLabel } = await openSharedHub()
  const page = await openPage("/flow/edit")
  await interceptMethod(page, "updateDraft", loseResponse)
  await rename(page, "Received")
  await page.getByText("could not be saved").waitFor()
  await page.unrouteAll({ behavior: "wait" })
  await field(page, "Label").fill("Edited again")
  await page.getByText("Saved", { exact: true }).waitFor()
  expect(await getLabel()).toBe("Edited again")

  await interceptMethod(page, "saveVersion", loseResponse)
  await button(page, "Publish").click()
  const publish = button(page.getByRole("dialog"), "Publish")
  await publish.click()
  await page.getByText("The server could not be reached.").waitFor()
  await publish.click()
  await page.getByText("v2", { exact: true }).waitFor()
  await field(page, "Label").fill("After publishing")
  await waitUntil(getLabel).toBe("After publishing")
  expect(await client.listVersions("flow")).toHaveLength(2)
})

it("shows unpublished changes in the author's labels, makes no empty version, and confirms an import", async () => {
  const { page, client } = await openHub(openSupportDesk().config, { allowed: /400/ })
  const buildGraph = (toolId, args) => chain([{ id: "n1", kind: "tool", label: "Look up", config: { toolId, args } }])
  const getDraft = async () => (await client.getWorkflow("flow")).draft.graph
  const { workflowId } = await client.createWorkflow({
    name: "Flow",
    graph: buildGraph("find_orders", { email: ref("start", "from") }),
  })
  await client.saveVersion({ workflowId, graph: buildGraph("find_policy", { topic: literal("refund") }) })
  const dialog = page.getByRole("dialog")
  await page.goto("/flow/edit")
  await button(page, "Publish").click()
  await dialog.getByText("The draft is the same as version 2").waitFor()
  expect([await button(dialog, "Publish").count(), await button(page, "Unpublished changes").count()]).toEqual([0, 0])
  await page.keyboard.press("Escape")

  await button(page, "Version history").click()
  await dialog.getByText("Version 1", { exact: true }).click()
  await button(page, "Restore version 1").click()
  await button(page, "Unpublished changes").click()
  await waitUntil(() => dialog.locator(".wf-changes li").allInnerTexts()).toEqual([
    "Tool\nFind policy\nFind orders",
    "Arguments › topic\nrefund",
    "Arguments › email\nstart › from",
  ])
  await expectAccessible(page)
  await button(dialog, "Publish").click()
  await page.getByText("v3", { exact: true }).waitFor()
  expect(await button(page, "Unpublished changes").count()).toBe(0)

  const importText = (text) =>
    page
      .locator("[type=file]")
      .setInputFiles({ name: "flow.json", mimeType: "application/json", buffer: Buffer.from(text) })
  await importText('{"nodes":[]}')
  await dialog.getByText("The file has no nodes. It removes 3 nodes from the draft.").waitFor()
  await button(dialog, "Cancel").click()
  await waitUntil(() => page.locator(".wf-node").count()).toBe(3)
  await importText('{"nodes":[]}')
  await button(dialog, "Replace the draft").click()
  await waitUntil(async () => (await getDraft()).nodes).toEqual([])
  await button(page, "Undo").click()
  await waitUntil(async () => (await getDraft()).nodes).toHaveLength(3)

  await importText(`\uFEFF${JSON.stringify(buildGraph("find_orders", { email: ref("gone7") }))}`)
  await button(dialog, "Replace the draft").click()
  const problem = "“Arguments › email” reads a node that is not in this workflow. Choose its source again."
  await field(page, "Inspector").getByText(problem).waitFor()
  await button(page, "Publish").click()
  await button(dialog, "Publish").click()
  expect(await dialog.getByRole("alert").innerText()).toBe(`Node "Look up": ${problem}`)
  await button(dialog, "Discard changes").click()
  await button(page, "Unpublished changes").waitFor({ state: "detached" })
})
