import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import { describe, expect, it, vi } from "vitest"
import { Egress } from "#internal/core"
import { nodeEgressLayer } from "../src/egress/layer.ts"
import { startLoopbackServer } from "./egress-server.ts"

/** Calls a webhook on a loopback server, under a name that only the injected resolver knows. */
async function callWebhook(handler, config, options) {
  const domain = `shop.localhost:${await startLoopbackServer(handler)}`
  const server = { domain, toolWebhookUrl: `http://${domain}/tools`, headers: { Key: "${secret:KEY}" } }
  const layer = nodeEgressLayer({
    allow: ["127.0.0.1"],
    resolve: async () => ["127.0.0.1"],
    secrets: () => ({ value: "hunter2", domains: [domain] }),
    ...config,
  })
  const call = Egress.use((egress) => egress.callWebhook({ tool: "charge", server }, { value: "é" }, "run/1"))
  return Effect.runPromise(Effect.provide(call, layer), options)
}

describe("egress on Node", () => {
  it("connects to the address that it checked, under the URL's own name", async () => {
    const resolve = vi.fn(async () => ["127.0.0.1"])
    let seen
    const result = await callWebhook(
      async (request, response) => {
        seen = { ...request.headers, url: request.url, body: await text(request) }
        response.end(`{"paid":true}`)
      },
      { resolve },
    )
    expect(result).toEqual({ paid: true })
    expect(resolve.mock.calls).toEqual([["shop.localhost"]])
    expect(seen).toMatchObject({
      host: expect.stringMatching(/^shop\.localhost:/),
      key: "hunter2",
      "idempotency-key": "run/1",
      url: "/tools/charge",
      body: `{"value":"é"}`,
    })
  })

  it("closes the connection for a response that never ends", async () => {
    const closed = Promise.withResolvers()
    const calling = callWebhook((_, response) => {
      response.on("close", closed.resolve)
      response.write("x".repeat(2 ** 21))
    })
    await expect(calling).rejects.toMatchObject({ reason: "too-large" })
    await closed.promise
  })

  it("closes the connection when the call is interrupted", async () => {
    const caller = new AbortController()
    const closed = Promise.withResolvers()
    const handler = (_, response) => {
      response.on("close", closed.resolve)
      caller.abort()
    }
    await expect(callWebhook(handler, {}, { signal: caller.signal })).rejects.toThrow(/interrupt/i)
    await closed.promise
  })

  it.each([
    ["drops the connection", (request) => request.socket.destroy()],
    ["truncates its response", (request, response) => response.write("{", () => request.socket.destroy())],
    ["switches protocols", (_, response) => response.writeHead(101, { connection: "upgrade", upgrade: "other" }).end()],
  ])("reports a server that %s", async (_, handler) => {
    await expect(callWebhook(handler)).rejects.toMatchObject({
      _tag: "EgressFailed",
      tool: "charge",
      reason: "network",
    })
  })
})
