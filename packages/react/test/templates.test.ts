import { sign } from "@octokit/webhooks-methods"
import { expect, it } from "vitest"
import { collectGraphIssues } from "weft-sdk/graph"
import { waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { startApi } from "../../../test/support/loopback-api.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { TEMPLATES } from "../src/graph/templates.ts"

const SECRET = "secret-0123456789"
const HOSTS = { helpdesk: "", shop: "", chat: "", crm: "", rooms: "", payments: "", github: "api.github.com" }

/** Publishes a template unchanged. The transport sends every host's requests to one loopback API, under `/<host>`. */
async function publishTemplate(name, respond, model?) {
  const api = await startApi(respond)
  async function transport({ url, ...init }) {
    const response = await fetch(url.replace("https:/", api.url), init)
    return { status: response.status, headers: Object.fromEntries(response.headers), body: response.body }
  }
  const weft = await openWeft({ model, egress: { resolve: async () => ["8.8.8.8"], transport } })
  for (const [credential, host] of Object.entries(HOSTS))
    await weft.credentials.set({
      name: credential,
      type: "bearer",
      domains: [host || `${credential}.example.com`],
      secret: SECRET,
    })
  await weft.credentials.set({ name: "github-webhook", type: "signing", secret: SECRET })
  const body = TEMPLATES.find((template) => template.name === name).createGraph("model")
  expect(collectGraphIssues(body)).toEqual([])
  await weft.workflows.create({ name, slug: "flow", body })

  async function deliver(payload) {
    const text = JSON.stringify(payload)
    const headers = { "content-type": "application/json", "x-hub-signature-256": await sign(SECRET, text) }
    const url = `https://app.example${await weft.workflows.getWebhookPath("flow")}`
    const response = await weft.createWebhookHandler()(new Request(url, { method: "POST", headers, body: text }))
    return { response, run: weft.getRun((await weft.listRuns())[0].id) }
  }
  const listRequests = () => api.requests.map(({ method, url, body }) => `${method} ${url} ${body}`.trim())
  return { weft, deliver, listRequests }
}

it("Reply to a ticket", async () => {
  const { weft, deliver, listRequests } = await publishTemplate("Reply to a ticket", undefined, "Sorry.")
  const { run } = await deliver({ ticketId: "7", message: "It is late." })
  const [wait] = await waitForOpenWaits(weft, run)
  await weft.decide(wait.id, { approved: true })
  expect([wait.summary, await run.result()]).toEqual(["Sorry.", "Sorry."])
  expect(listRequests()).toEqual(['POST /helpdesk.example.com/tickets/7/replies {"text":"Sorry."}'])
})

it("Daily digest", async () => {
  const { weft, listRequests } = await publishTemplate(
    "Daily digest",
    () => ({ orders: [{ total: 5 }, { total: 7 }] }),
    "A good day.",
  )
  expect(await (await weft.start({ workflow: "flow" })).result()).toEqual({ orderCount: 2, revenue: 12 })
  expect(listRequests().at(-1)).toBe('POST /chat.example.com/messages {"text":"2 orders. A good day."}')
})

it("Read every page of an API", async () => {
  const respond = ({ url }) => (url.endsWith("cursor=b") ? { items: [3] } : { items: [1, 2], nextCursor: "b" })
  const { weft } = await publishTemplate("Read every page of an API", respond)
  expect(await (await weft.start({ workflow: "flow" })).result()).toEqual([1, 2, 3])
})

it("Label GitHub issues", async () => {
  const { deliver, listRequests } = await publishTemplate("Label GitHub issues", undefined, '{"label":"bug"}')
  const event = {
    issue: { number: 12, title: "It crashes", body: null },
    repository: { name: "app", owner: { login: "acme" } },
  }
  for (const [action, expected] of [
    ["opened", { label: "bug" }],
    ["closed", "closed"],
  ])
    expect(await (await deliver({ ...event, action })).run.result()).toEqual(expected)
  expect(listRequests()).toEqual(['POST /api.github.com/repos/acme/app/issues/12/labels {"labels":["bug"]}'])
})

it("Reserve and charge", async () => {
  const respond = ({ body }) =>
    body.includes("declined") ? new Response(null, { status: 402 }) : { id: "R1", price: 90 }
  const { deliver, listRequests } = await publishTemplate("Reserve and charge", respond)
  expect(await (await deliver({ room: "12", customerId: "C1" })).response.json()).toBe("Reservation R1 is confirmed.")
  expect((await deliver({ room: "14", customerId: "declined" })).response.status).toBe(500)
  expect(listRequests().slice(2)).toEqual([
    'POST /rooms.example.com/reservations {"room":"14"}',
    'POST /payments.example.com/charges {"customer":"declined","amount":90}',
    "DELETE /rooms.example.com/reservations/R1",
  ])
})
