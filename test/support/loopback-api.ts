import { once } from "node:events"
import { createServer } from "node:http"
import { buffer } from "node:stream/consumers"
import { onTestFinished } from "vitest"

/** Every test database encrypts its credentials with this key. */
export const ENCRYPTION_KEY = new Uint8Array(32).fill(7).toBase64()

/** The part of a config that lets requests reach the servers of `startApi`. */
export const ALLOW_LOOPBACK = { egress: { allow: ["127.0.0.1"] } }

/**
 * An HTTP API on loopback that records its requests. `respond(request, response)` returns a `Response`, or a value to
 * send as JSON. It may destroy `response` instead.
 */
export async function startApi(respond = async (_request, _response) => ({ ok: true })) {
  const requests = []
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers, socket } = incoming
    const bytes = await buffer(incoming)
    const request = { method, url, headers, bytes, body: bytes.toString(), clientPort: socket.remotePort }
    requests.push(request)
    const result = await respond(request, outgoing)
    if (outgoing.destroyed) return
    const response = result instanceof Response ? result : Response.json(result)
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.bytes())
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => server.close().closeAllConnections())
  const host = `127.0.0.1:${server.address().port}`
  return { host, url: `http://${host}`, requests, server }
}
