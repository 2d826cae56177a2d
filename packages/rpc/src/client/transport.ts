import type { Failure } from "../table/errors.ts"
import { createIntegerRule, FUNCTION, isObject, type OptionRules, requireOption, STRING } from "./check-options.ts"
import { WfRpcError } from "./WfRpcError.ts"

type HeaderMap = Readonly<Record<string, string>>

/** Where the route is, and how a client calls it. */
export interface HttpClientOptions {
  /** The URL of the route. In a browser it may be a path. */
  readonly baseUrl: string
  readonly fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined
  /** A function is called before each request, so it can return a fresh token. */
  readonly headers?: HeaderMap | (() => HeaderMap | Promise<HeaderMap>) | undefined
  /** The default is 20 s. Previews, summaries, imports, refreshes and deletions wait at least 120 s. */
  readonly timeoutMs?: number | undefined
}

/** A longer delay overflows `setTimeout`, which then fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1

export const CLIENT_OPTION_RULES: OptionRules<HttpClientOptions> = {
  baseUrl: requireOption(STRING),
  fetch: FUNCTION,
  headers: { expected: "an object or a function", isValid: (value) => isObject(value) || FUNCTION.isValid(value) },
  timeoutMs: createIntegerRule(1, MAX_TIMEOUT_MS),
}

/** Settles like `work`, unless `signal` aborts first. A host's `headers` or `fetch` may ignore the signal. */
function raceWithAbort<A>(work: A | Promise<A>, signal: AbortSignal): Promise<A> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason)
    if (signal.aborted) abort()
    signal.addEventListener("abort", abort, { once: true })
    void Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort))
  })
}

/** Posts a call and parses the response with `read`. Rejects with a `WfRpcError`, or with the reason of `signal`. */
export async function postRequest<A>(
  options: HttpClientOptions,
  call: {
    readonly method: string
    readonly params: unknown
    readonly isSlow?: boolean
    readonly signal?: AbortSignal | undefined
  },
  read: (response: Response) => Promise<A> | A,
): Promise<A> {
  const { method, params, isSlow, signal } = call
  const { baseUrl, fetch: send = fetch, timeoutMs: configuredTimeoutMs = 20_000 } = options
  const timeoutMs = isSlow ? Math.max(configuredTimeoutMs, 120_000) : configuredTimeoutMs
  const body = JSON.stringify({ method, params })
  const timeout = new AbortController()
  const timer = setTimeout(() => timeout.abort(), timeoutMs)
  const aborted = signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal
  let headers: Headers | undefined
  let status = 0
  try {
    headers = new Headers(
      typeof options.headers === "function" ? await raceWithAbort(options.headers(), aborted) : options.headers,
    )
    headers.set("content-type", "application/json")
    const response = await raceWithAbort(send(baseUrl, { method: "POST", headers, body, signal: aborted }), aborted)
    status = response.status
    if (response.ok) return await read(response)
    const failure = (await response.json()) as Failure
    if (typeof failure.error !== "string") throw new Error('the error response has no string property "error"')
    throw new WfRpcError(status, { ...failure, code: failure.code ?? "NetworkError" })
  } catch (cause) {
    signal?.throwIfAborted()
    if (cause instanceof WfRpcError) throw cause
    if (timeout.signal.aborted)
      throw new WfRpcError(0, { code: "TimeoutError", error: `${method} received no response within ${timeoutMs} ms.` })
    // The host's own `headers` function threw.
    if (!headers) throw cause
    const error = status
      ? `${method} received a response that is not from Weft (HTTP ${status}).`
      : `${method} could not reach the server.`
    throw new WfRpcError(status, { code: "NetworkError", error }, { cause })
  } finally {
    clearTimeout(timer)
  }
}
