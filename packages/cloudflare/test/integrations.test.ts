import { describe, expect, it } from "vitest"
import {
  ADD_SCHEMA,
  ADD_WORKFLOW,
  connectMcp,
  JSON_HEADERS,
  publishWebhook,
  testIntegrations,
} from "../../../test/support/integrations.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

const backend = createWorkerdBackend()

async function open(spec, { hasConfig = true, ...options } = {}) {
  const { weft, worker } = await backend.open(spec, options)
  const createHandler = (name, handlerOptions) => async (request) => {
    const init = { method: request.method, headers: [...request.headers], body: (await request.text()) || undefined }
    const { text, ...response } = await worker.route(name, { ...handlerOptions, hasConfig }, request.url, init)
    return new Response(text || null, response)
  }
  return {
    weft,
    webhooks: createHandler("webhook", {}),
    createMcpHandler: (mcpOptions) => createHandler("mcp", mcpOptions),
  }
}

describe("with a database per workspace", () => {
  testIntegrations(open)
})

it("serves a workspace of a shared database from a client without config", async () => {
  const { weft, webhooks, createMcpHandler } = await open(undefined, { isShared: true, hasConfig: false })
  const { send } = await publishWebhook(weft, webhooks, { inputSchema: ADD_SCHEMA, respondWith: "output" })
  expect((await send(`{"a":1}`, JSON_HEADERS)).json.code).toBe("TriggerInputError")
  expect((await send(`{"a":1,"b":2}`, JSON_HEADERS)).json.body).toEqual({ a: 1, b: 2 })

  const echo = await publishWebhook(weft, webhooks, { respondWith: "output" })
  const form = new FormData()
  form.append("file", new File(["Hi"], "a.txt", { type: "text/plain" }))
  expect((await echo.send(form)).json.body.file).toEqual({
    filename: "a.txt",
    contentType: "text/plain",
    base64: "SGk=",
  })
  const formType = { "content-type": "application/x-www-form-urlencoded; charset=windows-1252" }
  expect((await echo.send("name=Ren%E9", formType)).json.body).toEqual({ name: "René" })

  await weft.workflows.create(ADD_WORKFLOW)
  const client = await connectMcp(createMcpHandler({ workflows: ["add"] }))
  expect((await client.callTool({ name: "add", arguments: { a: 2, b: 3 } })).structuredContent.output).toEqual({
    sum: 5,
  })
})
