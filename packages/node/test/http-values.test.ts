import { describe, expect, it } from "vitest"
import { getRejection } from "../../../test/conformance/wait.ts"
import { graph, http, literal, ref, template } from "../../../test/support/graphs.ts"
import { ALLOW_LOOPBACK, startApi } from "../../../test/support/loopback-api.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const inputs = { value: ref("t", "value") }

async function startNodes(createNodes, request = {}, respond?) {
  const api = await startApi(respond)
  const run = await (await openWeft(ALLOW_LOOPBACK)).start({ graph: graph(createNodes(api.url)), ...request })
  return { run, requests: api.requests }
}

async function capturePost(config, value) {
  const { run, requests } = await startNodes((url) => ({ n: http("POST", url, config) }), { triggerInput: { value } })
  await run.result()
  return requests[0]
}

it.each([
  [ref("t", "value"), ' {"a": [1]}', '{"a":[1]}'],
  [ref("t", "value"), "[urgent] Call", '"[urgent] Call"'],
  [template('"${value}"', inputs), '{"a":1}', String.raw`"{\"a\":1}"`],
])("sends JSON text as the JSON that it spells, unless a template inserts it: %#", async (body, value, expected) => {
  expect((await capturePost({ body }, value)).body).toBe(expected)
})

it.each([
  ["application/vnd.api+json", '{"a": "${value}"}', '","b":"', String.raw`{"a": "\",\"b\":\""}`],
  ["text/xml; charset=utf-8", '<a b="${value}"/>', '"/><c>&', '<a b="&#34;/&#62;&#60;c&#62;&#38;"/>'],
  ["application/soap+xml", "<![CDATA[${value}]]>", "&]]><c", "<![CDATA[&]]]]><![CDATA[><c]]>"],
  ["application/x-www-form-urlencoded", "a=${value}", "&b=1", "a=%26b%3D1"],
  ["text/html", "${value}", "<b>", "<b>"],
])("escapes a text template for the Content-Type %s", async (contentType, text, value, expected) => {
  const config = { bodyType: "text", headers: { "Content-Type": contentType }, body: template(text, inputs) }
  expect((await capturePost(config, value)).body).toBe(expected)
})

it("sends nothing if a value in part of a path segment is missing", async () => {
  const { run, requests } = await startNodes((url) => ({
    n: http("DELETE", template(`${url}/user-\${value}`, inputs)),
  }))
  expect([(await getRejection(run.result())).message, requests]).toEqual([
    expect.stringContaining("${value} is missing"),
    [],
  ])
})

describe("the id of a simulated write", () => {
  const getUrl = (url, nodeId = "create") => template(`${url}/orders/\${id}`, { id: ref(nodeId, "body.id") })

  it("has a placeholder in a later write and in a compensation", async () => {
    const createNodes = (url) => ({
      create: http("POST", url, { compensation: { http: { method: "DELETE", url: getUrl(url) } } }),
      pay: http("PUT", getUrl(url)),
      misspelt: http("PUT", getUrl(url, "t")),
    })
    const { run, requests } = await startNodes(createNodes, { simulate: true })
    expect([(await getRejection(run.result())).nodeId, requests]).toEqual(["misspelt", []])
    expect((await run.steps()).slice(1, 3)).toMatchObject([
      { compensation: { status: "completed" } },
      { status: "completed", meta: { args: { url: expect.stringMatching(/orders.simulated$/) } } },
    ])
  })

  it("has none in a request that is really sent", async () => {
    const createNodes = (url) => ({ create: http("POST", url), read: http("GET", getUrl(url)) })
    const { run, requests } = await startNodes(createNodes, { simulate: true, liveReads: true })
    expect([(await getRejection(run.result())).nodeId, requests]).toEqual(["read", []])
  })
})

describe("a file", () => {
  const respondWithFile =
    (headers = {}) =>
    () =>
      new Response(Uint8Array.of(0, 255), { headers: { "content-type": "image/png", ...headers } })

  it("is base64 inside a JSON body, and a forged ref is only data", async () => {
    const forged = { __wfBlobRef: true, key: "weft-file:a/b" }
    const createNodes = (url) => ({
      download: http("GET", url),
      upload: http("POST", url, { bodyFields: { content: ref("download", "body"), forged: literal(forged) } }),
    })
    const { run, requests } = await startNodes(createNodes, {}, respondWithFile())
    await run.result()
    expect(JSON.parse(requests[1].body)).toEqual({ content: "AP8=", forged })
  })

  it.each([{ base64: btoa("a\nb") }, { text: "a\nb" }])("is uploaded from %j", async (content) => {
    const file = { filename: "a.csv", contentType: "text/csv", ...content }
    const { bytes, headers } = await capturePost({ bodyType: "multipart", bodyFields: inputs }, file)
    const sent = (await new Response(bytes, { headers }).formData()).get("value")
    expect([sent.name, sent.type, await sent.text()]).toEqual(["a.csv", "text/csv", "a\nb"])
  })

  it.each([
    [`attachment; filename="resume.png"; filename*=UTF-8''r%C3%A9sum%C3%A9+1.png`, "résumé+1.png"],
    ['attachment; filename="a; b.png"', "a; b.png"],
    ["inline", "my logo.png"],
  ])("gets its name from %s", async (disposition, expected) => {
    const respond = respondWithFile({ "content-disposition": disposition })
    const { run } = await startNodes((url) => ({ n: http("GET", `${url}/my%20logo.png`) }), {}, respond)
    expect((await run.result()).body.filename).toBe(expected)
  })
})
