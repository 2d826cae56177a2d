import { Webhook } from "standardwebhooks"
import { expect, it } from "vitest"
import { waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { startReferenceServer } from "../../../test/support/connections.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { ALLOW_LOOPBACK, startApi } from "../../../test/support/loopback-api.ts"
import { createOpenApiDocument } from "../../../test/support/openapi.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"
import { addNodeAfter } from "./editing.ts"

const TOKEN = "token-0123456789"
const SIGNING_SECRET = `whsec_${btoa("signing-secret-0123456789")}`

async function openHubWithoutTools(options?) {
  const listModels = () => [{ id: "model", label: "Model", providerId: "test" }]
  const hub = await openHub(
    {
      ...createTestConfig({ model: "We will refund you.", listModels, ...ALLOW_LOOPBACK }),
      toolRegistry: new Map(),
    },
    options,
  )
  return { ...hub, dialog: hub.page.getByRole("dialog").last() }
}

async function createWorkflow(page, name, configure = async () => {}) {
  await page.goto("/workflows")
  await button(page, "New workflow").click()
  await field(page, "Name").fill(name)
  await configure()
  await button(page, "Create").click()
}

it("builds webhook, agent, approval, POST and reply with forms alone, and a redelivery sends no second POST", async () => {
  const api = await startApi(() => ({ id: "R1" }))
  const { page, dialog, weft } = await openHubWithoutTools()
  await page.goto("/integrations")
  await button(page, "New credential").click()
  await field(dialog, "Name").fill("helpdesk")
  await field(dialog, "Token").fill(TOKEN)
  await field(dialog, "Hosts").fill(`${api.url}/tickets`)
  await expectAccessible(page)
  await button(dialog, "Save").click()
  await page.getByRole("cell", { name: api.host }).waitFor()
  await expectAccessible(page)

  await createWorkflow(page, "Reply", () => field(page, "Starts").selectOption("webhook"))
  await card(page, "start").press("Enter")
  await field(page, "Signature").selectOption("standard-webhooks")
  await field(page, "Secret").selectOption({ label: "A new credential…" })
  await field(dialog, "Name").fill("sender")
  await field(dialog, "Signing secret").fill(SIGNING_SECRET)
  await button(dialog, "Save").click()
  await waitUntil(() => field(page, "Secret").inputValue()).toBe("sender")
  await button(page, "Add field").click()
  await field(page, "Name").fill("ticketId")
  await expectAccessible(page)

  await addNodeAfter(page, "start", "agent")
  await field(page, "Instructions").fill("Reply to the customer.")
  await addNodeAfter(page, "agent", "approval")
  await addNodeAfter(page, "approval", "http")
  await page.getByRole("option", { name: "yes", exact: true }).click()
  await field(page, "Method").selectOption("POST")
  await field(page, "URL").selectOption("template")
  await field(page, "Text").fill(`${api.url}/tickets//replies`)
  for (const _ of "/replies") await page.keyboard.press("ArrowLeft")
  await field(page, "Text").blur()
  await field(page, "Insert a value").selectOption({ label: "Start › body.ticketId" })
  await field(page, "Credential").selectOption("helpdesk")
  await button(page, "Add field").click()
  await field(page, "Name").fill("text")
  await field(page, "From").selectOption({ label: "Agent › text" })
  await expectAccessible(page)
  await card(page, "result").press("Enter")
  await field(page, "Result").selectOption({ label: "Agent › text" })
  await button(page, "Publish").click()
  await button(dialog, "Publish").click()
  await page.getByText("v2", { exact: true }).waitFor()

  await card(page, "start").press("Enter")
  const address = await field(page, "Address").inputValue()
  const [body, now] = [JSON.stringify({ ticketId: "T 1" }), new Date()]
  const headers = {
    "content-type": "application/json",
    "webhook-id": "msg_1",
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(SIGNING_SECRET).sign("msg_1", now, body),
  }
  const deliver = async () => (await fetch(address, { method: "POST", headers, body })).status
  expect([await deliver(), await deliver()]).toEqual([202, 202])
  const [{ id }, ...otherRuns] = await weft.listRuns()
  await waitForOpenWaits(weft, { id })
  await page.goto("/inbox")
  await button(page, "Approve").click()
  expect([await weft.getRun(id).result(), await deliver(), otherRuns]).toEqual(["We will refund you.", 202, []])
  expect(api.requests).toMatchObject([
    {
      method: "POST",
      url: "/tickets/T%201/replies",
      body: '{"text":"We will refund you."}',
      headers: { authorization: `Bearer ${TOKEN}` },
    },
  ])
  await page.goto(`/runs/${id}?node=http`)
  await field(page, "Details").getByText("/tickets/T%201/replies").waitFor()
})

it("adds an MCP server and an OpenAPI file, whose tools have forms and feed a code node", async () => {
  const [server, api] = [await startReferenceServer(), await startApi(() => ({ total: 40 }))]
  const { page, dialog, client } = await openHubWithoutTools({ allowed: /status of 413/ })
  await page.goto("/integrations")
  await button(page, "New connection").click()
  await field(dialog, "Name").fill("shop")
  const file = {
    name: "shop.json",
    mimeType: "application/json",
    buffer: Buffer.from(JSON.stringify(createOpenApiDocument())),
  }
  await field(dialog, "Or a file").setInputFiles({ ...file, buffer: Buffer.alloc(9 * 2 ** 20, " ") })
  await field(dialog, "Document URL").waitFor({ state: "detached" })
  await button(dialog, "List its operations").click()
  await dialog.getByText("The file is too large to upload").waitFor()
  await field(dialog, "Document URL").waitFor()
  await field(dialog, "Or a file").setInputFiles(file)
  await field(dialog, "Base URL").fill(api.url)
  await button(dialog, "List its operations").click()
  await button(dialog, "Choose these").click()
  await expectAccessible(page)
  await button(dialog, "Save with 2 tools").click()

  await button(page, "New connection").click()
  await field(dialog, "Name").fill("demo")
  await field(dialog, "Kind").selectOption("mcp")
  await field(dialog, "Server URL").fill(server.url)
  await button(dialog, "List its operations").click()
  await dialog.getByRole("checkbox", { name: "get-sum" }).check()
  await field(dialog, "It only reads").check()
  await button(dialog, "Save with 1 tool").click()
  await button(page, "Change demo").waitFor()
  expect(
    (await client.listTools()).map(({ id, sideEffect, needsApproval }) => [id, sideEffect, needsApproval]),
  ).toEqual([
    ["demo__get-sum", "read", false],
    ["shop__createRefund", "write", true],
    ["shop__getOrder", "read", false],
  ])

  await createWorkflow(page, "Total")
  await addNodeAfter(page, "start", "getOrder")
  await field(page, "id").selectOption("literal")
  await field(page, "Value").fill("A1")
  await addNodeAfter(page, "tool", "get-sum")
  await field(page, "a").selectOption({ label: "getOrder › body" })
  await field(page, "Path").fill("body.total")
  await field(page, "b").selectOption("literal")
  await field(page, "Value").fill("2")
  await addNodeAfter(page, "tool2", "code")
  await field(page, "Function").fill("({ text }: { text: string }) => text.toUpperCase()")
  await button(page, "Test run").click()
  await button(page, "Start run").click()
  await page.getByText("THE SUM OF 40 AND 2 IS 42.").first().waitFor()
})

it("creates a workflow from a template as a draft, so that its schedule does not fire", async () => {
  const { page, client } = await openHubWithoutTools({ allowed: /status of 413/ })
  await createWorkflow(page, "Digest", () => field(page, "Template").selectOption("Daily digest"))
  await card(page, "post").waitFor()
  await page.getByText('no credential "chat" is stored').first().waitFor()
  expect(await client.listWorkflows()).toMatchObject([{ name: "Digest", triggerKind: "manual" }])
})
