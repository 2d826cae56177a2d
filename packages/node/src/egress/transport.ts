import type { Agent, ClientRequestArgs, IncomingMessage } from "node:http"
import { isIP, type LookupFunction } from "node:net"
import type { EgressTransport } from "#internal/core"

type PinnedOptions = ClientRequestArgs & { readonly checkedAddresses?: readonly string[] }

/** Below the 5 s after which many servers close an idle connection. */
const IDLE_TIMEOUT_MS = 4000

async function loadProtocol(isSecure: boolean) {
  const { request, Agent: BaseAgent } = isSecure ? await import("node:https") : await import("node:http")
  /** Reuses a socket only for a request that was checked for the same addresses, and never goes through a proxy. */
  class PinnedAgent extends (BaseAgent as typeof Agent) {
    override getName(options?: PinnedOptions): string {
      return `${super.getName(options)}:${options?.checkedAddresses?.toSorted().join()}`
    }
  }
  return { request, agent: new PinnedAgent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS }) }
}

const protocols = new Map<boolean, ReturnType<typeof loadProtocol>>()

/**
 * Connects to the addresses that were checked, so that a second DNS answer cannot redirect the connection.
 * The Host header and the certificate check still use the URL's name.
 */
export const pinnedTransport: EgressTransport = async ({ url, method, headers, body }, { addresses, signal }) => {
  const { request, agent } = await protocols.getOrInsertComputed(url.startsWith("https:"), loadProtocol)
  const checked = addresses.map((address) => ({ address, family: isIP(address) }))
  const lookup: LookupFunction = (_hostname, _options, callback) => process.nextTick(callback, null, checked)
  const options = {
    method,
    // Node frames a body by itself only for some methods.
    headers: {
      ...headers,
      "accept-encoding": "identity",
      ...(body === undefined ? {} : { "content-length": Buffer.byteLength(body) }),
    },
    signal,
    lookup,
    // Makes Node request all addresses from `lookup`, regardless of the process's default.
    autoSelectFamily: true,
    checkedAddresses: addresses,
  }
  const send = (reusesSocket: boolean) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      let isSettled = false
      const outgoing = request(url, { ...options, agent: reusesSocket && agent }, (response) => {
        isSettled = true
        resolve(response)
      })
      const fail = (error?: Error) => {
        if (isSettled) return
        isSettled = true
        if (outgoing.reusedSocket && !signal.aborted) resolve(send(false))
        else reject(error)
      }
      // A 101 Switching Protocols reply closes the request with neither a response event nor an error.
      outgoing.on("error", fail).on("close", fail).end(body)
    })
  // The server may just have closed an idle socket. A read is then sent again, but a write's outcome would be unknown.
  const response = await send(method === "GET" || method === "HEAD")
  const received = Object.entries(response.headersDistinct).map(([name, values = []]) => [name, values.join(", ")])
  const status = response.statusCode ?? 0
  const hasBody = method !== "HEAD" && status !== 204 && status !== 304
  return { status, headers: Object.fromEntries(received), body: hasBody ? await decompress(response) : response }
}

/** A file server may send a compressed body although the request asked for none. */
async function decompress(response: IncomingMessage): Promise<AsyncIterable<Uint8Array>> {
  const encoding = response.headers["content-encoding"]?.toLowerCase()
  if (encoding !== "gzip" && encoding !== "deflate" && encoding !== "br") return response
  const zlib = await import("node:zlib")
  return response.compose(encoding === "br" ? zlib.createBrotliDecompress() : zlib.createUnzip())
}
