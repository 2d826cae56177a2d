/** A request as a tool makes it. */
export interface EgressRequest {
  readonly url: string
  readonly method: string
  readonly headers: Readonly<Record<string, string>>
  readonly body?: string | Uint8Array<ArrayBuffer> | undefined
}

/** A whole response. Header names are in lower case. */
export interface EgressResponse {
  readonly url: string
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  readonly body: string
}

/**
 * Sends one request and follows no redirect. `addresses` are those that were checked, and a transport that can
 * choose should connect to no other. It is empty when there is no resolver.
 */
export type EgressTransport = (
  request: EgressRequest,
  connection: { readonly addresses: readonly string[]; readonly signal: AbortSignal },
) => Promise<{
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  readonly body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>
}>

/** The portable transport. `fetch` looks the host up by itself, so it cannot be restricted to the checked addresses. */
export const fetchTransport: EgressTransport = async ({ url, ...init }, { signal }) => {
  const response = await fetch(url, { ...init, redirect: "manual", signal })
  return { status: response.status, headers: Object.fromEntries(response.headers), body: response.body ?? [] }
}

/** Reads a body, or stops reading and returns undefined once it is over `maxBytes`. */
export async function readBounded(
  body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  maxBytes: number,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  const chunks: Uint8Array[] = []
  let length = 0
  for await (const chunk of body) {
    if ((length += chunk.byteLength) > maxBytes) return undefined
    chunks.push(chunk)
  }
  const bytes = new Uint8Array(length)
  chunks.reduce((offset, chunk) => (bytes.set(chunk, offset), offset + chunk.byteLength), 0)
  return bytes
}
