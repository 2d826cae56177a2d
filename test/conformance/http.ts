import { expect, it } from "vitest"
import { graph, http, output, ref, request, template, tool } from "../support/graphs.ts"
import { createGate } from "../support/host.ts"
import { ALLOW_LOOPBACK, startApi } from "../support/loopback-api.ts"
import { getRejection, waitForOpenWaits } from "./wait.ts"

const TOKEN = "token-0123456789"

export function testHttp(backend) {
  it("sends a stored credential with an approved write, once, and hides its echo", async () => {
    const api = await startApi(({ headers }) => ({ echo: headers.authorization }))
    const { weft, restart } = await backend.open(ALLOW_LOOPBACK)
    await weft.credentials.set({ name: "shop", type: "bearer", domains: [api.host], secret: TOKEN })
    const refund = http("POST", `${api.url}/refunds`, { body: ref("t"), credential: "shop", needsApproval: true })
    const run = await weft.start({ graph: graph({ refund }), triggerInput: { amount: 5 } })
    const [wait] = await waitForOpenWaits(weft, run)
    expect([wait.toolId, wait.summary.body, api.requests]).toEqual([`POST ${api.host}`, { amount: 5 }, []])
    await restart()
    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toMatchObject({ status: 200, body: { echo: "Bearer [secret]" } })
    expect(api.requests).toMatchObject([{ body: '{"amount":5}', headers: { authorization: `Bearer ${TOKEN}` } }])
  })

  it("asks for a reconciliation after a crash during a write, and does not send it again", async () => {
    const gate = createGate()
    const api = await startApi(gate.pass)
    const { weft, restart } = await backend.open(ALLOW_LOOPBACK)
    const run = await weft.start({ graph: graph({ pay: http("POST", api.url), o: output(ref("pay", "body.id")) }) })
    await gate.reached
    await restart()
    const [wait] = await waitForOpenWaits(weft, run)
    expect(wait).toMatchObject({ kind: "reconciliation", toolId: `POST ${api.host}` })
    await weft.reconcile(wait.id, { outcome: "succeeded", output: { id: "P1" } })
    expect([await run.result(), api.requests.length]).toEqual(["P1", 1])
  })

  it("repeats a write with an idempotencyHeader after a crash, under the same key", async () => {
    const gate = createGate()
    const api = await startApi(() => (api.requests.length === 1 ? gate.pass() : { id: "P1" }))
    const { weft, restart } = await backend.open(ALLOW_LOOPBACK)
    const run = await weft.start({
      graph: graph({ pay: http("POST", api.url, { idempotencyHeader: "Idempotency-Key" }) }),
    })
    await gate.reached
    await restart()
    expect((await run.result()).body).toEqual({ id: "P1" })
    const [first, second, ...rest] = api.requests.map(({ headers }) => headers["idempotency-key"])
    expect([first, second, rest]).toEqual([expect.any(String), first, []])
  })

  it("undoes a write with another request", async () => {
    const api = await startApi(() => ({ id: "a/b" }))
    const { weft } = await backend.open(ALLOW_LOOPBACK)
    const undo = request("DELETE", template(`${api.url}/bookings/\${id}`, { id: ref("book", "body.id") }))
    const book = http("POST", `${api.url}/bookings`, { compensation: { http: undo } })
    const run = await weft.start({
      graph: graph({ book, f: tool("fail", { message: "No room." }, { retries: { limit: 0 } }) }),
    })
    expect((await getRejection(run.result())).message).toContain("No room.")
    expect(api.requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
      "POST /bookings",
      "DELETE /bookings/a%2Fb",
    ])
  })

  it("keeps a binary response as a file that a later request can upload, also after a restart", async () => {
    const bytes = Uint8Array.from({ length: 300_000 }, (_, index) => (index * 7) % 256)
    const api = await startApi(({ method }) =>
      method === "GET" ? new Response(bytes, { headers: { "content-type": "application/pdf" } }) : {},
    )
    const { weft, restart } = await backend.open(ALLOW_LOOPBACK)
    const nodes = {
      download: http("GET", `${api.url}/report.pdf`),
      upload: http("PUT", api.url, { body: ref("download", "body"), needsApproval: true }),
      o: output(ref("download", "body")),
    }
    const run = await weft.start({ graph: graph(nodes) })
    const [wait] = await waitForOpenWaits(weft, run)
    await restart()
    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toMatchObject({ bytes: 300_000, contentType: "application/pdf", filename: "report.pdf" })
    const [, upload] = api.requests
    expect([api.requests.length, upload.headers["content-type"], upload.bytes.equals(bytes)]).toEqual([
      2,
      "application/pdf",
      true,
    ])
  })

  it("requests one access token for concurrent runs, and stores the refresh token that replaces the old one", async () => {
    let validToken = ""
    const issuer = await startApi(() => {
      validToken = `access-token-${issuer.requests.length}`
      return {
        access_token: validToken,
        token_type: "Bearer",
        expires_in: 3600,
        refresh_token: `refresh-${issuer.requests.length}`,
      }
    })
    const api = await startApi(({ headers }) =>
      headers.authorization === `Bearer ${validToken}` ? {} : new Response(null, { status: 401 }),
    )
    const { weft } = await backend.open(ALLOW_LOOPBACK)
    const secret = { tokenUrl: issuer.url, clientId: "client", refreshToken: "refresh-0" }
    await weft.credentials.set({ name: "crm", type: "oauth2", domains: [api.host], secret })
    const read = async () =>
      (await weft.start({ graph: graph({ a: http("GET", api.url, { credential: "crm" }) }) })).result()
    await Promise.all([read(), read(), read()])
    validToken = "revoked"
    await Promise.all([read(), read(), read()])
    expect(issuer.requests.map(({ body }) => new URLSearchParams(body).get("refresh_token"))).toEqual([
      "refresh-0",
      "refresh-1",
    ])
  })

  it("lists, replaces and deletes credentials", async () => {
    const { credentials } = (await backend.open()).weft
    await credentials.set({ name: "shop", type: "bearer", domains: ["a.example"], secret: TOKEN })
    await credentials.set({ name: "shop", type: "signing", secret: TOKEN, by: "admin" })
    expect(await credentials.list()).toEqual([
      { name: "shop", type: "signing", domains: [], updatedAt: expect.any(Number), updatedBy: "admin" },
    ])
    expect(await credentials.rotateKey()).toBe(0)
    await credentials.delete("shop")
    expect(await getRejection(credentials.delete("shop"))).toMatchObject({ _tag: "NotFoundError" })
  })
}
