import { describe, expect, it } from "vitest"
import { openApiTools } from "weft-sdk"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { scriptedModel } from "weft-sdk/eval"
import { getJsonSchema } from "#internal/core"
import { callWorkflow, publish } from "../../../test/conformance/children.ts"
import { getRejection, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { startReferenceServer } from "../../../test/support/connections.ts"
import { agent, graph, tool } from "../../../test/support/graphs.ts"
import { ALLOW_LOOPBACK, startApi } from "../../../test/support/loopback-api.ts"
import { createOpenApiDocument } from "../../../test/support/openapi.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const createDocument = (operation, { method = "get", path = "/items", components = {} } = {}) => ({
  openapi: "3.0.3",
  servers: [{ url: "https://shop.example" }],
  paths: { [path]: { [method]: { operationId: "call", ...operation } } },
  components,
})
const createBody = (schema, contentType = "application/json") => ({
  requestBody: { content: { [contentType]: { schema } } },
})
const readInputSchema = async (document) => getJsonSchema((await openApiTools({ document })).tools.call.inputSchema)
const createApi = (weft) =>
  createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({ userId: "admin" }) }))

/** Calls the one operation of `document`, as a tool in code. */
async function startCall(document, args, respond?) {
  const api = await startApi(respond)
  const { tools } = await openApiTools({ document, baseUrl: `${api.url}/v1/` })
  const weft = await openWeft({ ...ALLOW_LOOPBACK, toolRegistry: new Map(Object.entries(tools)) })
  return { weft, run: await weft.start({ graph: graph({ n: tool("call", args) }) }), requests: api.requests }
}

async function captureRequest(document, args) {
  const { run, requests } = await startCall(document, args)
  await run.result()
  return requests[0]
}

describe("an OpenAPI operation", () => {
  it("sends each parameter in its location and style", async () => {
    const parameters = [
      { name: "id", in: "query" },
      { name: "tag", in: "query" },
      { name: "fields", in: "query", explode: false },
      { name: "sizes", in: "query", style: "pipeDelimited" },
      { name: "filter", in: "query", style: "deepObject" },
      { name: "page", in: "query" },
      { $ref: "#/components/parameters/Tenant" },
      { name: "Authorization", in: "header", required: true },
    ]
    const components = { parameters: { Tenant: { name: "X-Tenant", in: "header" } } }
    const args = {
      id: "a/b",
      query_id: 0,
      tag: ["x", "y"],
      fields: ["a", "b"],
      sizes: [1, 2],
      filter: { price: { lt: 5 } },
      "X-Tenant": "t",
    }
    const { url, headers } = await captureRequest(
      createDocument({ parameters }, { path: "/items/{id}.json", components }),
      args,
    )
    expect([url.split("?")[0], decodeURIComponent(url.split("?")[1]), headers["x-tenant"]]).toEqual([
      "/v1/items/a%2Fb.json",
      "id=0&tag=x&tag=y&fields=a,b&sizes=1|2&filter[price][lt]=5",
      "t",
    ])
  })

  const fields = { properties: { name: {}, lines: {} } }
  it.each([
    [fields, "application/merge-patch+json", { name: null }, '{"name":null}'],
    [{ type: "array" }, "application/json", { body: [1] }, "[1]"],
    [
      fields,
      "application/x-www-form-urlencoded",
      { name: "a", lines: [{ price: 5 }] },
      "name=a&lines%5B0%5D%5Bprice%5D=5",
    ],
    [{ type: "string" }, "text/csv", { body: "a,b" }, "a,b"],
  ])("sends the body %j as %s", async (schema, contentType, args, expected) => {
    const { body, headers } = await captureRequest(
      createDocument(createBody(schema, contentType), { method: "patch" }),
      args,
    )
    expect([body, headers["content-type"]]).toEqual([expected, contentType])
  })

  it("takes a parameter as text or as a number, and keeps the digits of a large integer", async () => {
    const parameters = [
      { name: "id", in: "path", required: true, schema: { type: "integer" } },
      { name: "zip", in: "query", schema: { type: "string" } },
      { name: "all", in: "query", schema: { type: "boolean" } },
      { name: "state", in: "query", schema: { enum: ["open", "closed"] } },
    ]
    const document = createDocument({ parameters }, { path: "/items/{id}" })
    const { url } = await captureRequest(document, { id: "12345678901234567891", zip: 10115, all: "true" })
    expect(url).toBe("/v1/items/12345678901234567891?zip=10115&all=true")
    const { run } = await startCall(document, { id: "1.5", state: "opened" })
    expect((await getRejection(run.result())).message).toMatch(
      /id: .*"integer".*state: must be one of "open", "closed"/,
    )
  })

  it("with a long name gets an id of its own", async () => {
    const [start, end] = ["a".repeat(40), "z".repeat(40)]
    const operations = { get: { operationId: `${start}-list-${end}` }, put: { operationId: `${start}-set-${end}` } }
    const { tools } = await openApiTools({ document: { ...createDocument({}), paths: { "/": operations } } })
    expect(Object.keys(tools)).toEqual(
      ["1ubvbmn", "017um7b"].map((hash) => `${start.slice(0, 27)}_${hash}_${end.slice(0, 27)}`),
    )
  })

  it("is retried under one key if it declares Idempotency-Key", async () => {
    const statuses = [503, 200]
    const document = createDocument(
      { parameters: [{ name: "Idempotency-Key", in: "header", required: true }] },
      { method: "post" },
    )
    const { run, requests } = await startCall(
      document,
      {},
      () => new Response(null, { status: statuses.shift(), headers: { "retry-after": "0" } }),
    )
    await run.result()
    expect(requests.map(({ headers }) => headers["idempotency-key"])).toEqual([`${run.id}:n`, `${run.id}:n`])
  })

  it.each([
    ["loses its response", (_, response) => response.destroy(), 1],
    ["is refused with a text that mentions a timeout", () => new Response("The card timed out.", { status: 402 }), 0],
  ])("that writes and %s is sent once", async (_, respond, reconciliationCount) => {
    const { weft, run, requests } = await startCall(createDocument({}, { method: "post" }), {}, respond)
    await getRejection(run.result())
    await waitForOpenWaits(weft, run, reconciliationCount)
    expect(requests).toHaveLength(1)
  })

  it.each([
    [{ amount: "5" }, "amount"],
    [{ amount: 5, amuont: 5 }, "amuont"],
    [{ amount: 5, code: `${"a".repeat(40)}!` }, "code"],
  ])("rejects the arguments %j before it sends anything", async (args, field) => {
    const schema = { properties: { amount: { type: "number" }, code: { type: "string", pattern: "^(a+)+$" } } }
    const { run, requests } = await startCall(createDocument(createBody(schema), { method: "post" }), args)
    expect([await getRejection(run.result()), requests]).toMatchObject([
      { _tag: "ToolSchemaError", message: expect.stringContaining(field) },
      [],
    ])
  })
})

describe("an OpenAPI document", () => {
  it("has its schemas inlined, merged and converted", async () => {
    const schemas = {
      Base: {
        properties: { id: { readOnly: true }, note: { type: "string", nullable: true } },
        required: ["id", "note"],
      },
      Item: {
        allOf: [
          { $ref: "#/components/schemas/Base" },
          { properties: { price: { minimum: 0, exclusiveMinimum: true } } },
        ],
      },
    }
    const document = createDocument(createBody({ $ref: "#/components/schemas/Item" }), {
      method: "post",
      components: { schemas },
    })
    expect(await readInputSchema(document)).toEqual({
      type: "object",
      properties: { note: { type: ["string", "null"] }, price: { minimum: 0, exclusiveMinimum: 0 } },
      required: ["note"],
      additionalProperties: false,
    })
  })

  it("may have types that all refer to one another", async () => {
    const names = Array.from({ length: 30 }, (_, index) => `T${index}`)
    const properties = Object.fromEntries(names.map((name) => [name, { $ref: `#/components/schemas/${name}` }]))
    const schemas = Object.fromEntries(names.map((name) => [name, { type: "object", properties }]))
    const schema = await readInputSchema(
      createDocument(createBody(schemas.T0), { method: "post", components: { schemas } }),
    )
    expect(schema.properties).toEqual(Object.fromEntries(names.map((name) => [name, { type: "object" }])))
  })

  it.each([
    ["JSON with a byte order mark", `\uFEFF${JSON.stringify(createDocument({}))}`],
    [
      "YAML with CRLF",
      "\uFEFFopenapi: 3.1\r\nservers:\r\n  - url: https://{region}.example\r\n    variables: {region: {default: eu}}\r\npaths:\r\n  /a:\r\n    get:\r\n      operationId: call\r\n",
    ],
  ])("is read from %s", async (_, document) => {
    expect(Object.keys((await openApiTools({ document })).tools)).toEqual(["call"])
  })

  it("is downloaded with its credential if the server asks for one, and may have a relative server URL", async () => {
    const api = await startApi(({ headers }) =>
      headers.authorization ? createOpenApiDocument("", "/v2") : new Response(null, { status: 401 }),
    )
    const weft = await openWeft(ALLOW_LOOPBACK)
    await weft.credentials.set({ name: "shop", type: "bearer", domains: [api.host], secret: "token-0123456789" })
    const { tools } = await weft.connections.set({
      name: "shop",
      kind: "openapi",
      url: `${api.url}/docs/api.json`,
      credential: "shop",
    })
    expect(tools.map(({ target }) => target.url)).toEqual([`${api.url}/v2/refunds`, `${api.url}/v2/orders/{id}`])
  })
})

it.each([
  [{ document: { swagger: "2.0" } }, "Swagger 2.0"],
  [{ document: "<!doctype html>" }, "it is HTML"],
  [{ document: "paths: [\n" }, "line 2"],
  [{ document: { ...createDocument({}), servers: [] } }, "Set baseUrl"],
  [{ operations: ["getOrders"] }, 'has no tool "getOrders". Did you mean "getOrder"?'],
  [{ needsApproval: { createrefund: true } }, 'has no tool "createrefund"'],
  [
    { document: createDocument(createBody({ $ref: "./item.yaml" }), { method: "post" }), operations: ["call"] },
    "refers to another file",
  ],
  [{ name: "My shop" }, "name must be"],
  [{ name: "host" }, 'The host already has a tool "host__getOrder"'],
  [{ kind: "mcp" }, "needs url"],
  [{ kind: "mcp", document: undefined, url: "http://10.0.0.1/mcp" }, "not in egress.allow"],
])("rejects the connection %#, and stores nothing", async (fields, problem) => {
  const transport = () => expect.unreachable("No request is expected.")
  const { connections } = await openWeft({ egress: { transport }, tools: { host__getOrder: () => null } })
  const error = await getRejection(
    connections.set({ name: "shop", kind: "openapi", document: createOpenApiDocument(), ...fields }),
  )
  expect([error._tag, error.message, await connections.list()]).toEqual([
    "InvalidRequestError",
    expect.stringContaining(problem),
    [],
  ])
})

it("names the cause if the url of an MCP connection is another API", async () => {
  const { connections } = await openWeft(ALLOW_LOOPBACK)
  const { message } = await getRejection(connections.discover({ kind: "mcp", url: (await startApi()).url }))
  expect(message).toContain("its response is not a JSON-RPC message")
})

it("offers a connection's tools to a stored agent in a child run, and shows the model an MCP image", async () => {
  const [server, api] = [await startReferenceServer(), await startApi(() => ({ state: "shipped" }))]
  const toolCalls = [
    { name: "shop__getOrder", input: { id: "A1" } },
    { name: "demo__get-tiny-image", input: {} },
  ]
  const model = scriptedModel([{ toolCalls }, "Done."])
  const weft = await openWeft({ ...ALLOW_LOOPBACK, getModel: () => model })
  await weft.connections.set({ name: "demo", kind: "mcp", url: server.url })
  await weft.connections.set({ name: "shop", kind: "openapi", document: createOpenApiDocument("", api.url) })
  const body = {
    modelId: "model",
    prompt: "Help.",
    userPrompt: "Go.",
    toolIds: toolCalls.map(({ name }) => name),
  }
  await weft.agents.create({ name: "Helper", slug: "helper", body })
  await publish(weft, "child", graph({ a: { kind: "agent", config: { agentId: "helper" } } }))
  expect(await (await weft.start({ graph: graph({ c: callWorkflow("child") }) })).result()).toEqual({ text: "Done." })
  const shown = JSON.stringify(model.calls[1].prompt)
  expect([shown.includes('{"status":200,"body":{"state":"shipped"}}'), shown.includes("image/png")]).toEqual([
    true,
    true,
  ])
})

describe("an MCP call", () => {
  /** A server without sessions, whose tool `pay` responds with `respond(id, response)`. */
  async function startPayment(respond, failsHandshake = () => false) {
    const api = await startApi(({ body }, response) => {
      const { id, method } = JSON.parse(body)
      const reply = (result) => ({ jsonrpc: "2.0", id, result })
      if (method === "tools/call") return respond(id, response)
      if (method === "tools/list") return reply({ tools: [{ name: "pay", inputSchema: { type: "object" } }] })
      if (method !== "initialize") return new Response(null, { status: id === undefined ? 202 : 400 })
      if (failsHandshake()) return response.destroy()
      return reply({
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "bank", version: "1" },
      })
    })
    const weft = await openWeft(ALLOW_LOOPBACK)
    await weft.connections.set({ name: "bank", kind: "mcp", url: api.url })
    const run = await weft.start({ graph: graph({ n: tool("bank__pay") }) })
    return { weft, run, countCalls: () => api.requests.filter(({ body }) => body.includes("tools/call")).length }
  }
  const createStream = (text) => new Response(text, { headers: { "content-type": "text/event-stream" } })

  it("keeps the digits of a large integer", async () => {
    const { run } = await startPayment((id) =>
      createStream(
        `data: {"jsonrpc":"2.0","id":${id},"result":{"content":[],"structuredContent":{"id":12345678901234567890}}}\r\n\r\n`,
      ),
    )
    expect((await run.result()).structuredContent).toEqual({ id: "12345678901234567890" })
  })

  it.each([
    ["a dropped connection", (_, response) => response.destroy(), 1],
    ["a stream that ends early", () => createStream(": ping\n\n"), 1],
    ["a 504", () => new Response(null, { status: 504 }), 1],
    ["a result that is not JSON-RPC", () => ({ paid: true }), 1],
    [
      "an error result",
      (id) => ({ jsonrpc: "2.0", id, result: { isError: true, content: [{ type: "text", text: "It timed out." }] } }),
      0,
    ],
    ["a JSON-RPC error", (id) => ({ jsonrpc: "2.0", id, error: { code: -32602, message: "Unknown tool" } }), 0],
  ])("is sent once, after %s", async (_, respond, reconciliationCount) => {
    const { weft, run, countCalls } = await startPayment(respond)
    await getRejection(run.result())
    await waitForOpenWaits(weft, run, reconciliationCount)
    expect(countCalls()).toBe(1)
  })

  it("needs no reconciliation if its handshake fails", async () => {
    let handshakeCount = 0
    const { weft, run, countCalls } = await startPayment(undefined, () => ++handshakeCount > 1)
    expect((await getRejection(run.result())).message).toContain("cannot be used")
    expect([await weft.listWaits(), countCalls()]).toEqual([[], 0])
  })
})

it("moves a connection to another database in spec files, and calls its tools in the playground", async () => {
  const [api, source, target] = [await startApi(), await openWeft(), await openWeft(ALLOW_LOOPBACK)]
  await source.connections.set({ name: "shop", kind: "openapi", document: createOpenApiDocument("", api.url) })
  const [files, client] = [await createApi(source).exportSpecs(), createApi(target)]
  expect((await client.importSpecs({ files })).changes).toEqual([
    { path: "connections/shop.json", action: "create", fields: [] },
  ])
  expect([(await client.importSpecs({ files })).changes, await client.exportSpecs()]).toEqual([[], files])
  expect((await client.runToolPreview({ toolId: "shop__getOrder", args: { id: "A1" } })).output.body).toEqual({
    ok: true,
  })

  files[1].content.tools[0].id = "refund"
  expect((await getRejection(client.importSpecs({ files }))).message).toContain(
    'connections/shop.json: The id "refund"',
  )
})

it("simulates a connection's write in a trial", async () => {
  const api = await startApi()
  const weft = await openWeft({
    ...ALLOW_LOOPBACK,
    model: [{ toolCalls: [{ name: "shop__createRefund", input: { amount: 5 } }] }, "Done."],
  })
  await weft.connections.set({ name: "shop", kind: "openapi", document: createOpenApiDocument("", api.url) })
  const run = await weft.start({
    graph: graph({ a: agent({ toolIds: ["shop__createRefund"] }) }),
    simulate: true,
    liveReads: true,
  })
  expect([await run.result(), api.requests]).toEqual([{ text: "Done." }, []])
})
