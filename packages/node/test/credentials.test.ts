import { readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { defineMachine } from "weft-sdk/engine"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { startReceiver } from "../../../test/conformance/tracing.ts"
import { getRejection } from "../../../test/conformance/wait.ts"
import { graph, http } from "../../../test/support/graphs.ts"
import { ALLOW_LOOPBACK, ENCRYPTION_KEY, startApi } from "../../../test/support/loopback-api.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const SECRET = "sk_Zx81Qm/+=ab9"
const OTHER_KEY = new Uint8Array(32).fill(9).toBase64()
const NO_RETRY = { retries: { limit: 0 } }

const storeBearer = (weft, api) =>
  weft.credentials.set({ name: "shop", type: "bearer", domains: [api.host], secret: SECRET })
const startRead = (weft, url, request?) =>
  weft.start({ graph: graph({ n: http("GET", url, { credential: "shop" }, NO_RETRY) }), ...request })
const read = async (weft, url) => (await startRead(weft, url)).result()

async function callRpc(weft, method, params, scopes?) {
  const handler = weft.createHandler({ resolveContext: () => ({ userId: "admin", scopes }) })
  const init = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ method, params }),
  }
  const response = await handler(new Request("http://localhost/api/wf", init))
  return { status: response.status, text: await response.text() }
}

it.each([
  ["bearer", `${SECRET}\n`, ({ headers }) => headers.authorization, `Bearer ${SECRET}`],
  ["bearer", `Bearer ${SECRET}`, ({ headers }) => headers.authorization, `Bearer ${SECRET}`],
  [
    "basic",
    { username: SECRET, password: "X" },
    ({ headers }) => headers.authorization,
    `Basic ${btoa(`${SECRET}:X`)}`,
  ],
  ["header", { name: "X-Api-Key", value: SECRET }, ({ headers }) => headers["x-api-key"], SECRET],
  ["query", { name: "key", value: SECRET }, ({ url }) => url, `/?key=${encodeURIComponent(SECRET)}`],
  [
    "basic",
    { username: "é", password: SECRET },
    ({ headers }) => headers.authorization,
    `Basic ${Buffer.from(`é:${SECRET}`).toString("base64")}`,
  ],
])(
  "sends a %s credential, and leaves no copy of it although the API echoes it",
  async (type, secret, getSent, expected) => {
    const logs = ["log", "warn", "error"].map((level) => vi.spyOn(console, level))
    onTestFinished(() => void vi.restoreAllMocks())
    const api = await startApi(({ url, headers }) => {
      const echo = JSON.stringify({ url, headers, plain: SECRET, padding: "x".repeat(200_000) })
      const [status, contentType] = [
        [200, "application/json"],
        [200, "application/pdf"],
        [400, "text/html"],
      ][api.requests.length - 1]
      return new Response(echo, { status, headers: { "content-type": contentType, "x-echo": SECRET } })
    })
    const receiver = await startReceiver()
    const weft = await openWeft({
      ...ALLOW_LOOPBACK,
      telemetry: { otlpEndpoint: receiver.otlpEndpoint, includeContent: true },
    })
    const stored = await callRpc(weft, "setCredential", { name: "shop", type, domains: [api.host], secret }, [
      "credentials:manage",
    ])
    expect(stored.status).toBe(200)
    const n = http("GET", api.url, { credential: "shop" })
    const run = await weft.start({ graph: graph({ text: n, file: n, failure: n }) })
    const error = await getRejection(run.result())
    expect(api.requests.map(getSent)).toEqual([expected, expected, expected])

    const calls = [
      ["listCredentials", {}],
      ["exportSpecs", {}],
      ["getRun", { runId: run.id }],
      ["listRunSteps", { runId: run.id }],
    ]
    const responses = await Promise.all(calls.map(([method, params]) => callRpc(weft, method, params)))
    expect(responses.map(({ status }) => status)).toEqual([200, 200, 200, 200])
    const shown = [stored, responses, error, await run.steps(), await run.fixture(), await collectEvents(run)]
    await weft.close()
    const files = readdirSync(dirname(weft.database), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"))
    const decodedFiles = files.map((text) => Buffer.from(text, "base64").toString("latin1"))
    expect([receiver.spans.length > 0, decodedFiles.some((text) => text.includes('"plain":"[secret]"'))]).toEqual([
      true,
      true,
    ])
    const everything = [
      JSON.stringify([shown, receiver.spans, logs.map(({ mock }) => mock.calls)]),
      ...files,
      ...decodedFiles,
    ].join()
    expect(["Zx81Qm", expected.slice(6)].filter((part) => everything.includes(part))).toEqual([])
  },
)

describe("its domains", () => {
  it("keep an author from sending it elsewhere", async () => {
    const [api, other, weft] = [await startApi(), await startApi(), await openWeft(ALLOW_LOOPBACK)]
    await storeBearer(weft, api)
    expect((await getRejection(read(weft, other.url))).message).toContain(`"shop" may not be sent to "${other.host}"`)
    expect(other.requests).toEqual([])
  })

  it("keep it from following a redirect, in a header or in the URL", async () => {
    const other = await startApi()
    const api = await startApi(() => Response.redirect(`${other.url}/?echo=${encodeURIComponent(SECRET)}`, 307))
    const weft = await openWeft(ALLOW_LOOPBACK)
    await storeBearer(weft, api)
    await read(weft, api.url)
    expect(other.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ["/?echo=[secret]", undefined],
    ])
  })

  it("cannot be changed in the database", async () => {
    const [api, other, weft] = [await startApi(), await startApi(), await openWeft(ALLOW_LOOPBACK)]
    await storeBearer(weft, api)
    using database = new DatabaseSync(weft.database, { timeout: 5000 })
    database.prepare("UPDATE wf_credential SET domains = ?").run(JSON.stringify([other.host]))
    expect([(await getRejection(read(weft, other.url))).message, other.requests]).toEqual([
      expect.stringContaining("changed outside Weft"),
      [],
    ])
  })

  it("need https, unless the host lists them", async () => {
    const transport = vi.fn()
    const weft = await openWeft({ egress: { resolve: async () => ["8.8.8.8"], transport } })
    await storeBearer(weft, { host: "api.example" })
    expect((await getRejection(read(weft, "http://api.example"))).message).toContain("only over https")
    expect(transport).not.toHaveBeenCalled()
  })
})

it("belongs to one workspace", async () => {
  const [api, weft] = [await startApi(), await openWeft(ALLOW_LOOPBACK)]
  await storeBearer(weft.workspace("a"), api)
  await read(weft.workspace("a"), api.url)
  for (const other of [weft, weft.workspace("b")])
    expect((await getRejection(read(other, api.url))).message).toContain('There is no credential "shop"')
})

it("comes from the host's vault first", async () => {
  const api = await startApi()
  const resolveCredential = (name, { workspace }) =>
    workspace === "a" ? { type: "bearer", domains: [api.host], secret: `vault-${name}` } : undefined
  const weft = await openWeft({ ...ALLOW_LOOPBACK, resolveCredential })
  for (const client of [weft.workspace("a"), weft]) {
    await storeBearer(client, api)
    await read(client, api.url)
  }
  expect(api.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer vault-shop", `Bearer ${SECRET}`])
})

it("is a machine's secret too", async () => {
  const [api, weft] = [await startApi(), await openWeft(ALLOW_LOOPBACK)]
  await storeBearer(weft, api)
  const invoke = { src: "callTool", input: { name: "notify" }, onDone: "done" }
  const machine = defineMachine({
    server: { domain: api.host, toolWebhookUrl: api.url, headers: { authorization: "Bearer ${secret:shop}" } },
    tools: { notify: null },
    machine: { initial: "a", states: { a: { invoke }, done: { type: "final" } } },
  })
  await (await weft.start({ graph: machine })).result()
  expect(api.requests[0].headers.authorization).toBe(`Bearer ${SECRET}`)
})

describe("the encryption key", () => {
  async function createDatabase() {
    const [api, weft] = [await startApi(), await openWeft(ALLOW_LOOPBACK)]
    for (const client of [weft, weft.workspace("a")]) await storeBearer(client, api)
    let current = weft
    async function reopen(encryptionKey) {
      await current.close()
      return (current = await openWeft(ALLOW_LOOPBACK, { database: weft.database, encryptionKey }))
    }
    return { api, reopen }
  }

  it("is a clear error if it is wrong or missing, and the run can be resumed with the right one", async () => {
    const { api, reopen } = await createDatabase()
    expect((await getRejection(read(await reopen(undefined), api.url))).message).toContain(
      "Stored credentials need a key",
    )
    const weft = await reopen(OTHER_KEY)
    const run = await startRead(weft, api.url)
    for (const failed of [() => run.result(), () => weft.credentials.rotateKey()])
      expect((await getRejection(failed())).message).toContain('"shop" was encrypted with another encryption key')
    await (await (await reopen(ENCRYPTION_KEY)).getRun(run.id).resume()).result()
    expect(api.requests).toHaveLength(1)
  })

  it("is rotated in every workspace", async () => {
    const { api, reopen } = await createDatabase()
    const { credentials } = await reopen([OTHER_KEY, ENCRYPTION_KEY])
    expect([await credentials.rotateKey(), await credentials.rotateKey()]).toEqual([2, 0])
    await read((await reopen(OTHER_KEY)).workspace("a"), api.url)
    expect(api.requests[0].headers.authorization).toBe(`Bearer ${SECRET}`)
  })

  it.each(["hunter2-hunter2", "ab".repeat(32), [], [OTHER_KEY, undefined]])(
    "is rejected without being quoted: %j",
    async (encryptionKey) => {
      const { message } = await getRejection(openWeft({}, { encryptionKey }))
      expect([message.includes("encryptionKey must be 32 bytes as base64"), /hunter2|abab|CQkJ/.test(message)]).toEqual(
        [true, false],
      )
    },
  )
})

describe("OAuth 2", () => {
  async function openWithIssuer(respond, secret = {}) {
    const [issuer, api, weft] = [await startApi(respond), await startApi(), await openWeft(ALLOW_LOOPBACK)]
    const client = { tokenUrl: issuer.url, clientId: "client", clientSecret: SECRET, scope: "read", ...secret }
    await weft.credentials.set({ name: "shop", type: "oauth2", domains: [api.host], secret: client })
    return { issuer, api, weft }
  }

  it("requests one token for two workers", async () => {
    const { issuer, api, weft } = await openWithIssuer(() => ({
      access_token: "access-token",
      token_type: "bot",
      id_token: "x",
    }))
    const other = await openWeft(ALLOW_LOOPBACK, { database: weft.database, queue: "other" })
    await Promise.all([weft, other, weft, other].map((client) => read(client, api.url)))
    expect(issuer.requests.map(({ body }) => Object.fromEntries(new URLSearchParams(body)))).toEqual([
      { grant_type: "client_credentials", scope: "read", client_id: "client", client_secret: SECRET },
    ])
    expect(new Set(api.requests.map(({ headers }) => headers.authorization))).toEqual(new Set(["Bearer access-token"]))
  })

  it.each([
    ["a list as scope", () => ({ access_token: "access-token", scope: ["read"], expires_in: "3600" })],
    ["null fields", () => ({ access_token: "access-token", expires_in: null, refresh_token: null })],
    ["a form", () => new Response("scope=read&access_token=access-token")],
  ])("accepts a token response with %s", async (_, respond) => {
    const { issuer, api, weft } = await openWithIssuer(respond)
    await read(weft, api.url)
    await read(weft, api.url)
    expect([issuer.requests.length, api.requests[1].headers.authorization]).toEqual([1, "Bearer access-token"])
  })

  it("replaces a token that has expired", async () => {
    const { issuer, api, weft } = await openWithIssuer(() => ({ access_token: "access-token", expires_in: 0.001 }), {
      clientAuthentication: "basic",
    })
    await read(weft, api.url)
    await read(weft, api.url)
    expect(issuer.requests.map(({ headers }) => headers.authorization.slice(0, 6))).toEqual(["Basic ", "Basic "])
  })

  it.each([
    [
      () => Response.json({ error: "invalid_client", error_description: SECRET }, { status: 401 }),
      "returned the status 401 (invalid_client)",
    ],
    [() => new Response("<html>"), "is not JSON"],
    [() => new Response(null, { status: 307, headers: { location: "/other" } }), "redirects to another"],
  ])("names the cause of a failed grant: %#", async (respond, cause) => {
    const { issuer, api, weft } = await openWithIssuer(respond)
    const { message } = await getRejection(read(weft, api.url))
    expect([message, message.includes(SECRET), issuer.requests.length]).toEqual([
      expect.stringContaining(cause),
      false,
      1,
    ])
  })
})

it.each([
  [{ domains: ["https://api.example.com/"] }, "without a scheme, a path or a wildcard"],
  [{ domains: [] }, "domains must name at least one host"],
  [{ type: "Bearer" }, "type must be one of"],
  [{ type: "basic" }, "secret must be"],
  [{ secret: { token: SECRET } }, "secret must be"],
  [{ secret: `${SECRET}\r\nx: 1` }, "is sent as the header"],
  [{ name: "" }, "name must be"],
])("rejects %j, and does not quote the secret", async (fields, problem) => {
  const weft = await openWeft()
  const credential = { name: "shop", type: "bearer", domains: ["a.example"], secret: SECRET, ...fields }
  const { message } = await getRejection(weft.credentials.set(credential))
  const { status, text } = await callRpc(weft, "setCredential", credential, ["credentials:manage"])
  expect([message, status, (message + text).includes("Zx81Qm")]).toEqual([expect.stringContaining(problem), 400, false])
})

it("cannot be set by a caller without its scope", async () => {
  const credential = { name: "shop", type: "signing", secret: SECRET }
  const weft = await openWeft()
  for (const scopes of [undefined, ["definitions:edit"]])
    expect((await callRpc(weft, "setCredential", credential, scopes)).status).toBe(403)
})

it("decrypts a credential once for many requests, and again when its row has changed", async () => {
  const api = await startApi(() => Response.json({}))
  const weft = await openWeft(ALLOW_LOOPBACK)
  await storeBearer(weft, api)
  const decrypt = vi.spyOn(crypto.subtle, "decrypt")
  onTestFinished(() => decrypt.mockRestore())
  await read(weft, api.url)
  await read(weft, api.url)
  expect(decrypt).toHaveBeenCalledTimes(1)
  const domains = JSON.stringify([api.host, "other.example"])
  await weft.db.driver.batch([{ text: "UPDATE wf_credential SET domains = ?", params: [domains] }])
  await expect(read(weft, api.url)).rejects.toThrow("its row was changed outside Weft")
})
