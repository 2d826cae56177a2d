import { gzipSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import { scriptedModel } from "weft-sdk/eval"
import { collectGraphIssues } from "weft-sdk/graph"
import { getRejection, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { agent, code, graph, http, literal, loop, output, ref, template } from "../../../test/support/graphs.ts"
import { ALLOW_LOOPBACK, startApi } from "../../../test/support/loopback-api.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const respondWith =
  (body, contentType?, status = 200, headers = {}) =>
  () =>
    new Response(typeof body === "string" ? Buffer.from(body) : body, {
      status,
      headers: { ...(contentType && { "content-type": contentType }), ...headers },
    })

/** Runs the node that `createNode(url)` returns against a new API. */
async function startRequest(createNode, respond?, { edges, config, ...request } = {}) {
  const api = await startApi(respond)
  const weft = await openWeft({ ...ALLOW_LOOPBACK, ...config })
  const run = await weft.start({ graph: graph({ n: createNode(api.url) }, edges), ...request })
  return { weft, run, requests: api.requests, api }
}

async function captureRequest(createNode, triggerInput?) {
  const { run, requests } = await startRequest(createNode, undefined, { triggerInput })
  await run.result()
  expect(requests).toHaveLength(1)
  return requests[0]
}

const readBody = async (respond) => (await (await startRequest((url) => http("GET", url), respond)).run.result()).body

describe("a request", () => {
  it("encodes its query, repeats a list, and leaves out a missing value", async () => {
    const query = { q: "a&b=c é", tag: ["x", "y"], missing: ref("t", "missing"), page: 2 }
    const { url } = await captureRequest((url) => http("get", `${url}/search?fixed=1#top`, { query }))
    expect(url).toBe("/search?fixed=1&q=a%26b%3Dc+%C3%A9&tag=x&tag=y&page=2")
  })

  it.each([
    ["json", { name: "é" }, "application/json", '{"name":"é"}'],
    ["form", { name: "a b", ids: [1, 2] }, "application/x-www-form-urlencoded", "name=a+b&ids=1&ids=2"],
    ["text", "é\r\n", "text/plain; charset=utf-8", "é\r\n"],
  ])("sends a %s body", async (bodyType, body, contentType, expected) => {
    const sent = await captureRequest((url) => http("PATCH", url, { body, bodyType }))
    expect([sent.method, sent.headers["content-type"], sent.body]).toEqual(["PATCH", contentType, expected])
  })

  it("uploads a downloaded file in a multipart body", async () => {
    const api = await startApi(respondWith(new Uint8Array([0, 255, 10]), "image/png"))
    const bodyFields = { title: literal('a"b'), file: ref("download", "body") }
    const nodes = {
      download: http("GET", `${api.url}/logo.png`),
      upload: http("POST", api.url, { bodyFields, bodyType: "multipart" }),
    }
    await (await (await openWeft(ALLOW_LOOPBACK)).start({ graph: graph(nodes) })).result()
    const { bytes, headers } = api.requests[1]
    const form = await new Response(bytes, { headers: { "content-type": headers["content-type"] } }).formData()
    const file = form.get("file")
    expect([form.get("title"), file.name, file.type, [...(await file.bytes())]]).toEqual([
      'a"b',
      "logo.png",
      "image/png",
      [0, 255, 10],
    ])
  })

  it("reuses a connection for reads, and never for writes", async () => {
    const api = await startApi()
    const nodes = { a: http("GET", api.url), b: http("GET", api.url), c: http("POST", api.url) }
    await (await (await openWeft(ALLOW_LOOPBACK)).start({ graph: graph(nodes) })).result()
    const [first, second, third] = api.requests.map(({ clientPort }) => clientPort)
    expect([second === first, third === first]).toEqual([true, false])
  })

  it("sends a read again when the server closes the connection that it reused", async () => {
    const api = await startApi((_, response) => (api.requests.length === 2 ? response.destroy() : "ok"))
    const nodes = { a: http("GET", api.url), b: http("GET", api.url, {}, { retries: { limit: 0 } }) }
    const run = await (await openWeft(ALLOW_LOOPBACK)).start({ graph: graph(nodes) })
    expect([(await run.result()).body, api.requests.length]).toEqual(["ok", 3])
  })
})

describe("an inserted value", () => {
  const inputs = { value: ref("t", "value") }

  it.each(["../admin", "a/b?c=d#e", "@other.example/", "%2e%2e%2f", "a\\b"])(
    "stays one path segment: %s",
    async (value) => {
      const { url } = await captureRequest(
        (url) => http("GET", template(`${url}/users/\${value}/x?q=\${value}`, inputs)),
        { value },
      )
      expect(url).toBe(`/users/${encodeURIComponent(value)}/x?q=${encodeURIComponent(value)}`)
    },
  )

  it.each(["..", ".", "", undefined])("cannot remove a path segment: %s", async (value) => {
    const createNode = (url) => http("DELETE", template(`${url}/users/\${value}`, inputs))
    const { run, requests } = await startRequest(createNode, undefined, { triggerInput: { value } })
    expect([(await getRejection(run.result())).message, requests]).toEqual([
      expect.stringContaining("would change the URL's path"),
      [],
    ])
  })

  it("cannot add a header", async () => {
    const createNode = (url) => http("POST", url, { headers: { "x-name": ref("t", "value") } })
    const { weft, run, requests } = await startRequest(createNode, undefined, {
      triggerInput: { value: "a\r\nx-admin: 1" },
    })
    expect((await getRejection(run.result())).message).toContain('header "x-name"')
    expect([requests, await weft.listWaits()]).toEqual([[], []])
  })

  it("cannot add a field to a JSON template", async () => {
    const value = '","admin":true,"x":"\n'
    const body = template('{"text": "Dear ${value}", "raw": ${value}}', inputs)
    const sent = await captureRequest((url) => http("POST", url, { body }), { value })
    expect(JSON.parse(sent.body)).toEqual({ text: `Dear ${value}`, raw: value })
  })

  it("keeps the digits of a large integer in a JSON template", async () => {
    const body = template('{"channel": 12345678901234567890, "text": "${value}"}', inputs)
    const sent = await captureRequest((url) => http("POST", url, { body }), { value: "a" })
    expect(sent.body).toContain("12345678901234567890")
  })
})

describe("a response", () => {
  it.each([
    [
      "large integers",
      '{"id":12345678901234567890,"n":5,"x":1e21}',
      "application/json",
      { id: "12345678901234567890", n: 5, x: 1e21 },
    ],
    ["a byte order mark", '\uFEFF{"a":1}', "application/vnd.api+json", { a: 1 }],
    ["JSON with no content type", "[1]", undefined, [1]],
    ["Latin-1", new Uint8Array([0xe9]), "text/csv; charset=ISO-8859-1", "é"],
    ["Windows-1252 with no charset", new Uint8Array([0x80, 0x35, 0x3b, 0xe9]), "text/csv", "€5;é"],
    ["no body", "", "application/json", null],
  ])("is decoded: %s", async (_, body, contentType, expected) => {
    expect(await readBody(respondWith(body, contentType))).toEqual(expected)
  })

  it("is decompressed if the server compresses it unasked", async () => {
    expect(
      await readBody(respondWith(gzipSync('{"a":1}'), "application/json", 200, { "content-encoding": "gzip" })),
    ).toEqual({ a: 1 })
  })

  it("cannot forge a reference to a file", async () => {
    const api = await startApi(({ url }) => (url === "/file" ? respondWith(new Uint8Array(1), "image/png")() : forged))
    const weft = await openWeft(ALLOW_LOOPBACK)
    const { body: forged } = await (await weft.start({ graph: graph({ a: http("GET", `${api.url}/file`) }) })).result()
    const run = await weft.start({
      graph: graph({ a: http("GET", api.url), b: http("PUT", api.url, { body: ref("a", "body") }) }),
    })
    expect((await getRejection(run.result())).message).toContain("not that of a file which this run has received")
  })

  it("that is an image reaches an agent", async () => {
    const api = await startApi(respondWith(new Uint8Array([1, 2, 3]), "image/png"))
    const model = scriptedModel("A logo.")
    const weft = await openWeft({ ...ALLOW_LOOPBACK, getModel: () => model })
    const nodes = { a: http("GET", api.url), b: agent({ imageInputs: { logo: ref("a", "body") } }) }
    await (await weft.start({ graph: graph(nodes) })).result()
    expect(JSON.stringify(model.calls[0].prompt)).toContain("AQID")
  })
})

describe("a failure", () => {
  it("of a read with 429 or 5xx is retried after Retry-After", async () => {
    const statuses = [429, 503, 200]
    const respond = () => new Response("ok", { status: statuses.shift(), headers: { "retry-after": "0" } })
    const { run } = await startRequest(
      (url) => http("GET", url, {}, { retries: { limit: 2, delayMs: 3_600_000 } }),
      respond,
    )
    expect((await run.result()).body).toBe("ok")
  })

  it("with a 4xx is final, and an error route gets its status and body", async () => {
    const respond = () => Response.json({ code: "no_such_user" }, { status: 404 })
    const { run, requests } = await startRequest((url) => http("GET", url), respond, { edges: "t>n>o n?HttpError!>o" })
    expect((await run.result()).error.reason).toMatchObject({
      _tag: "HttpError",
      status: 404,
      body: { code: "no_such_user" },
    })
    expect(requests).toHaveLength(1)
  })

  it.each([
    ["a dropped connection", (_, response) => response.destroy(), 1],
    ["a 504", respondWith("", undefined, 504), 1],
    ["a 500", respondWith("", undefined, 500), 0],
    ["a 422", respondWith("", undefined, 422), 0],
  ])("of a write with %s is not retried", async (_, respond, reconciliationCount) => {
    const { weft, run, requests } = await startRequest((url) => http("POST", url), respond)
    await getRejection(run.result())
    await waitForOpenWaits(weft, run, reconciliationCount)
    expect(requests).toHaveLength(1)
  })

  it("to reach a private address sends nothing, by default", async () => {
    const { weft, run, requests } = await startRequest((url) => http("POST", url), undefined, {
      config: { egress: undefined },
    })
    expect((await getRejection(run.result())).message).toContain("not in egress.allow")
    expect([requests, await weft.listWaits()]).toEqual([[], []])
  })

  it("is reported for a POST that is redirected with 301, which would drop its body", async () => {
    const { run, requests } = await startRequest(
      (url) => http("POST", url),
      respondWith("", undefined, 301, { location: "/new" }),
    )
    expect([(await getRejection(run.result())).message, requests.length]).toEqual([
      expect.stringContaining("has moved (301)"),
      1,
    ])
  })
})

it("simulates a write in a trial, and answers a read from its fixture", async () => {
  const api = await startApi()
  const nodes = { read: http("GET", api.url), write: http("POST", api.url), o: output(ref("read", "body")) }
  const fixtures = { [`GET ${api.host}`]: { name: "fixture" } }
  const run = await (await openWeft(ALLOW_LOOPBACK)).start({ graph: graph(nodes), simulate: true, fixtures })
  expect([await run.result(), api.requests]).toEqual([{ name: "fixture" }, []])
})

it("reads every page in a loop", async () => {
  const pages = { "/": { items: [1, 2], next: "b" }, "/?cursor=b": { items: [3] } }
  const pass = (url) => ({
    page: http("GET", url, { query: { cursor: ref("item", "cursor") } }),
    collect: code("({ items = [], page }) => ({ items: [...items, ...page.items], cursor: page.next ?? null })", {
      items: ref("item", "items"),
      page: ref("page", "body"),
    }),
  })
  const { run } = await startRequest(
    (url) => loop("cursor = null", pass(url)),
    ({ url }) => pages[url],
  )
  expect((await run.result()).items).toEqual([1, 2, 3])
})

it.each([
  [http("GET", template("https://${host}/a", { host: "x" })), "config.url inserts a value into its scheme or host"],
  [http("GET", "api.example.com"), "config.url must start with https://"],
  [http("GET", "https://user:secret@api.example.com"), "Use a credential"],
  [http("GET", "https://a.example", { body: {} }), "a GET request cannot have one"],
  [http("POST", "https://a.example", { body: template("{text: 1}") }), "is a template that is not JSON"],
  [http("GET", "https://a.example", { headers: { "a b": "c" } }), 'config.headers names "a b"'],
  [http("GET", template("https://a.example/${idd}", { id: 1 })), "inserts ${idd}, which is not among its inputs"],
])("reports an invalid node: %#", (n, message) => {
  expect(collectGraphIssues(graph({ n }))).toMatchObject([
    { severity: "error", nodeId: "n", message: expect.stringContaining(message) },
  ])
})
