import type { IncomingMessage, ServerResponse } from "node:http"
import { Readable } from "node:stream"
import { pipeline } from "node:stream/promises"
import { writeErrorToConsole } from "#internal/core"
import type { Handler } from "weft-sdk/server"
import { PARSED_BODY_HEADER } from "#internal/rpc/options"

/** Express adds these. `body` is set if a body parser has read the request already. */
type Incoming = IncomingMessage & { readonly originalUrl?: string; readonly body?: unknown }

const sources = new WeakMap<Request, IncomingMessage>()

/** The Node request behind one that `toNodeListener` created, for a session that middleware has put on it. */
export const nodeRequestOf = (req: Request): IncomingMessage | undefined => sources.get(req)

/** `JSON.stringify` would turn a number that the body parser overflowed into null. */
const keepInfinity = (_key: string, value: unknown) =>
  value === Infinity || value === -Infinity ? Math.sign(value) * Number.MAX_VALUE : value

/** Sets `PARSED_BODY_HEADER` in `headers` if the text of the body is lost. */
function readBody(incoming: Incoming, headers: Headers) {
  const { method, body } = incoming
  if (method === "GET" || method === "HEAD") return undefined
  // Destroying the request would close the socket before a 413 could be written to it.
  if (!incoming.readableEnded) return ReadableStream.from(incoming.iterator({ destroyOnReturn: false }))
  if (typeof body === "string" || body instanceof Uint8Array) return body
  headers.set(PARSED_BODY_HEADER, "true")
  return JSON.stringify(body, keepInfinity)
}

function toRequest(incoming: Incoming, signal: AbortSignal): Request {
  const headers = new Headers()
  for (const [name, value = []] of Object.entries(incoming.headers)) {
    if (!name.startsWith(":")) for (const each of [value].flat()) headers.append(name, each)
  }
  const origin = `${"encrypted" in incoming.socket ? "https" : "http"}://${incoming.headers.host ?? "localhost"}`
  const init = { method: incoming.method, headers, body: readBody(incoming, headers), duplex: "half", signal }
  const request = new Request(origin + (incoming.originalUrl ?? incoming.url), init as RequestInit)
  sources.set(request, incoming)
  return request
}

/** Wraps `handler` as a listener for `http.createServer`, or as Express middleware. */
export function toNodeListener(handler: Handler): (req: IncomingMessage, res: ServerResponse) => void {
  async function respond(incoming: Incoming, outgoing: ServerResponse) {
    const disconnected = new AbortController()
    outgoing.once("close", () => disconnected.abort())
    let request: Request
    try {
      request = toRequest(incoming, disconnected.signal)
    } catch {
      return void outgoing.writeHead(400).end()
    }
    const response = await handler(request)
    outgoing.setHeaders(response.headers).writeHead(response.status)
    await pipeline(response.body ? Readable.fromWeb(response.body) : [], outgoing)
    incoming.resume()
  }
  return (incoming, outgoing) => {
    respond(incoming, outgoing).catch((error: unknown) => {
      // Once the response has started, a failure means that the client has disconnected.
      if (outgoing.headersSent) return void outgoing.destroy()
      writeErrorToConsole("Weft: the handler threw.", error)
      outgoing.writeHead(500).end()
    })
  }
}
