import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/testing/TestClock"
import { callMachineTool, Egress, layerInProcessSandbox } from "#internal/core"

const publicAddress = "203.0.113.7"
const shop = { domain: "shop.test", toolWebhookUrl: "https://shop.test/tools/?v=1" }
const redirect = (status, location) => ({ status, headers: { location } })

/** Egress whose resolver and transport are both fakes, so nothing here can reach a socket. */
function offline({ answers = [], server = shop, ...config } = {}) {
  const sent = []
  const layer = Egress.layer({
    resolve: async () => [publicAddress],
    transport: async (request, { addresses }) => {
      const { status = 200, headers = {}, body = "" } = answers[sent.length] ?? {}
      sent.push({ ...request, addresses })
      return { status, headers, body: [new TextEncoder().encode(body)] }
    },
    ...config,
  })
  const caller = { tool: "charge", server }
  const run = (use) => Effect.runPromise(Effect.provide(Egress.use(use), layer))
  return {
    sent,
    layer,
    fetch: (url, init) => run((egress) => egress.fetch(caller, { url, method: "GET", headers: {}, ...init })),
    webhook: () => run((egress) => egress.callWebhook(caller, { value: "paying" }, "run/1")),
  }
}

describe("a webhook", () => {
  it("posts the state with the server's headers and an idempotency key", async () => {
    const { webhook, sent } = offline({ server: { ...shop, headers: { "X-Shop": "1", "Idempotency-Key": "fixed" } } })
    await webhook()
    expect(sent).toEqual([
      {
        url: "https://shop.test/tools/charge?v=1",
        method: "POST",
        headers: { "x-shop": "1", "content-type": "application/json", "idempotency-key": "run/1" },
        body: `{"value":"paying"}`,
        addresses: [publicAddress],
      },
    ])
  })

  it.each([
    [`{"paid":true}`, { paid: true }],
    ["OK", "OK"],
    ["", null],
  ])("parses the response %j", async (body, result) => {
    expect(await offline({ answers: [{ body }] }).webhook()).toEqual(result)
  })

  it("rejects an integer beyond 2^53 by its path", async () => {
    await expect(offline({ answers: [{ body: `{"ids":[9007199254740993]}` }] }).webhook()).rejects.toMatchObject({
      reason: "unsafe-integer",
      detail: expect.stringContaining("response.ids[0] is the integer 9007199254740993"),
    })
  })

  it("rejects one in a local tool's response.json() too", async () => {
    const { layer } = offline({ answers: [{ body: `{"id":9007199254740993}` }] })
    const tools = { find: `async () => (await fetch("https://shop.test/order")).json()` }
    const call = callMachineTool({ server: shop, tools }, { name: "find", state: {} }, "run/1")
    await expect(Effect.runPromise(Effect.provide(call, [layer, layerInProcessSandbox()]))).rejects.toThrow(
      "response.id is the integer 9007199254740993",
    )
  })

  it.each([
    [{ status: 500 }, "the webhook returned the status 500"],
    [{ body: "{", headers: { "content-type": "application/json" } }, "the webhook's response is not valid JSON"],
    [{ body: "é".repeat(6) }, "the response was larger than 10 bytes"],
  ])("fails by name on %j", async (answer, detail) => {
    const { webhook } = offline({ answers: [answer], maxResponseBytes: 10 })
    await expect(webhook()).rejects.toThrow(`A request of tool "charge" failed: ${detail}.`)
  })

  it.effect("times out on a server that never responds", () =>
    Effect.gen(function* () {
      const { layer } = offline({ transport: () => new Promise(() => {}) })
      const call = Egress.use((egress) => egress.callWebhook({ tool: "charge", server: shop }, {}, "run/1"))
      const buildCallReply = yield* call.pipe(Effect.provide(layer), Effect.flip, Effect.forkChild)
      yield* TestClock.adjust("30 seconds")
      expect((yield* Fiber.join(buildCallReply)).reason).toBe("timeout")
    }),
  )
})

it("rejects a GET with a body, which fetch would fail as if the response were lost", async () => {
  const { fetch: send, sent } = offline()
  await expect(send("https://shop.test/", { body: "x" })).rejects.toThrow("a GET cannot have a body")
  expect(sent).toEqual([])
})

describe("the domain", () => {
  it.each([
    ["https://other.test/", "domain"],
    ["https://sub.shop.test/", "domain"],
    ["https://shop.test.other.test/", "domain"],
    ["https://shop.test@other.test/", "request"],
    ["file:///shop.test", "request"],
  ])("blocks %s, directly or by redirect", async (url, reason) => {
    const { fetch, sent } = offline({ answers: [redirect(307, url)] })
    await expect(fetch(url)).rejects.toMatchObject({ _tag: "EgressRefused", reason })
    expect(sent).toEqual([])
    await expect(fetch("https://SHOP.test./")).rejects.toMatchObject({ _tag: "EgressRefused", reason })
    expect(sent).toHaveLength(1)
  })

  it("cannot be changed by a Host header", async () => {
    const { fetch, sent } = offline()
    await expect(fetch("https://shop.test/", { headers: { Host: "other.test" } })).rejects.toThrow("cannot be set")
    expect(sent).toEqual([])
  })

  it("applies to a local tool's fetch", async () => {
    const { layer, sent } = offline()
    const definition = { server: shop, tools: { peek: `() => fetch("https://other.test/")` } }
    const call = callMachineTool(definition, { name: "peek", state: {} }, "run/1")
    await expect(Effect.runPromise(Effect.provide(call, [layer, layerInProcessSandbox()]))).rejects.toThrow(
      `A request of tool "peek" was rejected: the URL's host is "other.test", but "server.domain" allows only "shop.test".`,
    )
    expect(sent).toEqual([])
  })
})

describe("a redirect", () => {
  it("keeps or drops the body as its status says", async () => {
    const { webhook, sent } = offline({ answers: [redirect(308, "/a"), redirect(303, "b")] })
    await webhook()
    expect(sent.slice(1).map(({ method, url, body }) => [method, url, body])).toEqual([
      ["POST", "https://shop.test/a", `{"value":"paying"}`],
      ["GET", "https://shop.test/b", undefined],
    ])
  })

  it("is not followed forever, or from https to http", async () => {
    await expect(offline({ answers: Array(9).fill(redirect(302, "/")) }).webhook()).rejects.toThrow("more than 5 times")
    await expect(offline({ answers: [redirect(302, "http://shop.test/")] }).webhook()).rejects.toThrow("https to http")
  })

  it.each([redirect(301, "/new"), redirect(302, "/tools/charge/")])(
    "fails a webhook that has moved, which a GET would not reach: %j",
    async (answer) => {
      const { webhook, sent } = offline({ answers: [answer] })
      await expect(webhook()).rejects.toThrow("the endpoint has moved")
      expect(sent).toHaveLength(1)
    },
  )

  it("has its address checked again", async () => {
    const lookups = [[publicAddress], ["10.0.0.1"]]
    const { webhook, sent } = offline({ answers: [redirect(307, "/")], resolve: async () => lookups.shift() })
    await expect(webhook()).rejects.toMatchObject({ reason: "address" })
    expect(sent).toHaveLength(1)
  })
})

describe("an address", () => {
  const v4 = ["127.0.0.2", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"]
  const v6 = ["::1", "::", "fe80::1", "fe80::1%eth0", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"]

  it.each([...v4, ...v6, "nonsense"])("%s is rejected, even beside a public one", async (address) => {
    const { webhook, sent } = offline({ resolve: async () => [publicAddress, address] })
    await expect(webhook()).rejects.toMatchObject({ _tag: "EgressRefused", reason: "address" })
    expect(sent).toEqual([])
  })

  it.each(["127.0.0.1", "2130706433", "0x7f.1", "[::1]", "[::ffff:127.0.0.1]", "localhost", "app.localhost."])(
    "written as %s is refused with no resolver",
    async (domain) => {
      const { fetch, sent } = offline({ server: { domain }, resolve: undefined })
      await expect(fetch(`http://${domain}/`)).rejects.toMatchObject({ reason: "address" })
      expect(sent).toEqual([])
    },
  )

  it.each([
    ["10.0.0.1", ["shop.test"]],
    ["10.0.0.1", ["10.0.0.1"]],
    ["::ffff:10.0.0.1", ["10.0.0.0/24"]],
    ["2001:db8::1", []],
    ["64:ff9b::cb00:7107", []],
  ])("%s is reached when allow is %j", async (address, allow) => {
    const { webhook, sent } = offline({ allow, resolve: async () => [address] })
    await webhook()
    expect(sent[0].addresses).toEqual([address])
  })

  it("is not allowed by another entry, or by a name with no addresses", async () => {
    const allow = ["10.0.0.2", "other.test", "shop.test:8443"]
    await expect(offline({ allow, resolve: async () => ["10.0.0.1"] }).webhook()).rejects.toThrow("egress.allow")
    await expect(offline({ resolve: async () => [] }).webhook()).rejects.toThrow("was not found")
    await expect(offline({ allow: ["https://shop.test"] }).webhook()).rejects.toThrow("is not a host name")
  })
})

describe("a secret", () => {
  const server = { ...shop, headers: { Authorization: "Bearer ${secret:KEY}" } }
  const secrets =
    (value, domain = "shop.test") =>
    (name) =>
      name === "KEY" ? { value, domains: [domain] } : undefined

  it("is looked up for each call, and only in the server's headers", async () => {
    const values = ["first$&", "second"]
    const { fetch, sent } = offline({ server, secrets: (name) => secrets(values.shift())(name) })
    await fetch("https://shop.test/")
    await fetch("https://shop.test/", { headers: { note: "${secret:KEY}" } })
    expect(sent.map(({ headers }) => headers)).toEqual([
      { authorization: "Bearer first$&" },
      { authorization: "Bearer second", note: "${secret:KEY}" },
    ])
  })

  it.each([
    ["is bound to another domain", { secrets: secrets("hunter2", "other.test") }],
    ["is unknown", {}],
    ["has no value", { secrets: secrets(undefined) }],
    ["cannot be read", { secrets: () => Promise.reject(new Error("hunter2")) }],
    ["is not a valid header", { secrets: secrets("hunter2\n") }],
    [
      "would travel in the clear",
      { secrets: secrets("hunter2"), server: { ...server, toolWebhookUrl: "http://shop.test" } },
    ],
  ])("that %s is neither sent nor shown", async (_, config) => {
    const { webhook, sent } = offline({ server, ...config })
    const error = await webhook().catch((thrown) => thrown)
    expect(error._tag).toBe("EgressRefused")
    expect(error.message + JSON.stringify(error)).not.toContain("hunter2")
    expect(sent).toEqual([])
  })

  it("does not follow a redirect to a port that it is not bound to", async () => {
    const answers = [redirect(307, "https://shop.test:8443/")]
    const { webhook, sent } = offline({ server, answers, secrets: secrets("hunter2", "shop.test:443") })
    await expect(webhook()).rejects.toMatchObject({ reason: "secret" })
    expect(sent).toHaveLength(1)
  })

  it.each([
    String.raw`a\/b+c=\\ é`,
    String.raw`a/b\u002Bc\u003d\\ \u00e9`,
    "a%2fb%2Bc%3D%5C+%C3%A9",
    String.raw`a&#x2F;b&#43;c=\ é`,
  ])("is hidden when it is echoed as %s", async (echo) => {
    const { fetch } = offline({ server, secrets: secrets("a/b+c=\\ é"), answers: [{ body: `<${echo}>` }] })
    expect((await fetch("https://shop.test/")).body).toBe("<[secret]>")
  })

  it("is hidden when a server echoes it or a transport quotes it", async () => {
    const config = { server, secrets: secrets(`hun"ter2`) }
    const answers = [{ headers: { echo: `hun"ter2` }, body: JSON.stringify({ echo: `Bearer hun"ter2` }) }]
    expect(await offline({ ...config, answers }).fetch("https://shop.test/")).toMatchObject({
      headers: { echo: "[secret]" },
      body: `{"echo":"Bearer [secret]"}`,
    })
    const transport = ({ headers }) => Promise.reject(new Error(headers.authorization))
    const error = await offline({ ...config, transport })
      .webhook()
      .catch((thrown) => thrown)
    expect(error.message).toBe(`A request of tool "charge" failed: the connection to "shop.test" failed.`)
    expect(JSON.stringify(error)).not.toContain("ter2")
  })
})
