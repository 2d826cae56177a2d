import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { findHeaderProblem, parseHttpUrl } from "../../values/urls.ts"
import type { EgressConfig } from "./config.ts"
import type { Authorization } from "./credential.ts"
import { createDestinationCheck, type Destination } from "./destination.ts"
import { type EgressError, EgressFailed, EgressRefused } from "./errors.ts"
import { CREDENTIAL_HEADER, createRedactor } from "./secrets.ts"
import { type EgressRequest, fetchTransport, readBounded } from "./transport.ts"

/** What differs between the callers of an exchange. */
export interface ExchangeRules {
  /** Named in errors. */
  readonly tool: string
  readonly timeoutMs: number
  readonly maxResponseBytes: number
  /** Why a URL may not be requested, whatever its address. */
  readonly findHostProblem?: (url: URL) => string | undefined
  /** What is added to the first request, and to each redirect. */
  readonly authorize: (destination: Destination, isRedirect: boolean) => Effect.Effect<Authorization, EgressRefused>
  /** Set if a redirect that would drop the body of a POST is an error: the setting in which to correct the URL. */
  readonly urlSetting?: string | undefined
  /** Whether a failure after the server has acted on the request has the reason `result`. */
  readonly isWrite?: boolean
}

/** A whole response, with its headers redacted. Pass any text from `body` through `redact`. */
export interface RawResponse {
  readonly url: string
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  readonly body: Uint8Array<ArrayBuffer>
  readonly hasSecrets: boolean
  readonly redact: (text: string) => string
}

const MAX_REDIRECTS = 5
const REDIRECT_STATUSES = [301, 302, 303, 307, 308]
const METHOD = /^(?!CONNECT$|TRAC[EK]$)[A-Z][A-Z-]*$/

/** Builds the function that sends one request and follows its redirects, each under the host's address rules. */
export function createExchange(config: EgressConfig) {
  const { transport = fetchTransport } = config
  const checkDestination = createDestinationCheck(config)

  const sendRequest = (
    { tool, maxResponseBytes }: ExchangeRules,
    { url, addresses }: Destination,
    request: EgressRequest,
  ) =>
    Effect.tryPromise({
      try: async (signal) => {
        const response = await transport(request, { addresses, signal })
        return { ...response, body: await readBounded(response.body, maxResponseBytes) }
      },
      catch(error) {
        const code = getErrorCode(error)
        const detail = `the connection to "${url.host}" failed${code ? ` (${code})` : ""}`
        return new EgressFailed({ tool, reason: "network", code, detail })
      },
    })

  const followRedirects = Effect.fnUntraced(function* (
    rules: ExchangeRules,
    first: EgressRequest,
    onActed: () => void,
  ): Effect.fn.Return<RawResponse, EgressError> {
    const { tool, urlSetting, maxResponseBytes } = rules
    const reject = (reason: EgressRefused["reason"], detail: string) => new EgressRefused({ tool, reason, detail })
    let request = { ...first, method: first.method.toUpperCase(), headers: lowerCaseNames(first.headers) }
    if (!METHOD.test(request.method)) return yield* reject("request", "the method is not one that a client may send")
    if (request.body !== undefined && ["GET", "HEAD"].includes(request.method))
      return yield* reject("request", `a ${request.method} cannot have a body`)
    const secrets: string[] = []
    let previous: URL | undefined

    for (let redirectCount = 0; redirectCount <= MAX_REDIRECTS; redirectCount++) {
      const url = parseHttpUrl(request.url, previous)
      if (url === undefined)
        return yield* reject("request", "the URL must be an absolute http or https URL, with no credentials")
      if (previous?.protocol === "https:" && url.protocol === "http:")
        return yield* reject("redirect", "the request was redirected from https to http")
      const hostProblem = rules.findHostProblem?.(url)
      if (hostProblem) return yield* reject("domain", hostProblem)
      const destination = yield* checkDestination(tool, url)
      const authorization = yield* rules.authorize(destination, previous !== undefined)
      secrets.push(...authorization.secrets)
      if (previous && previous.hostname !== url.hostname)
        request = { ...request, headers: Record.filter(request.headers, (_, name) => !CREDENTIAL_HEADER.test(name)) }
      const headers = { ...lowerCaseNames(authorization.headers), ...request.headers }
      for (const [name, value] of Object.entries(headers)) {
        const problem = findHeaderProblem(name, value)
        if (problem !== undefined) return yield* reject("request", `header "${name}" ${problem}`)
      }

      const target = addQuery(url, authorization.query)
      const { status, body, ...response } = yield* sendRequest(rules, destination, { ...request, url: target, headers })
      const redact = createRedactor(secrets)
      // Redacted first, so that a redirect cannot carry a secret to another host in its URL.
      const responseHeaders = Record.map(response.headers, redact)
      const location = REDIRECT_STATUSES.includes(status) ? responseHeaders.location : undefined
      if (location !== undefined && urlSetting && request.method === "POST" && hasMoved(status, url, location))
        return yield* reject(
          "redirect",
          `the endpoint has moved (${status}), and a redirect would drop its body. Correct ${urlSetting}`,
        )
      if (status < 300 || status === 303 || (status === 302 && request.method === "POST")) onActed()
      if (body === undefined) {
        const detail = `the response was larger than ${maxResponseBytes} bytes`
        return yield* new EgressFailed({ tool, reason: "too-large", detail })
      }
      if (location === undefined)
        return { url: url.href, status, headers: responseHeaders, body, redact, hasSecrets: secrets.length > 0 }
      request = buildRedirectRequest(request, status, location)
      previous = url
    }
    return yield* reject("redirect", `the request was redirected more than ${MAX_REDIRECTS} times`)
  })

  return (rules: ExchangeRules, request: EgressRequest): Effect.Effect<RawResponse, EgressError> =>
    Effect.suspend(() => {
      const { tool, timeoutMs, isWrite } = rules
      let hasActed = false
      const response = Effect.timeoutOrElse(
        followRedirects(rules, request, () => (hasActed = true)),
        {
          duration: timeoutMs,
          orElse: () => new EgressFailed({ tool, reason: "timeout", detail: `no response in ${timeoutMs} ms` }),
        },
      )
      return Effect.mapError(response, (error) =>
        isWrite && hasActed
          ? new EgressFailed({ tool, reason: "result", detail: `the server accepted it, but ${error.detail}` })
          : error,
      )
    })
}

function addQuery(url: URL, query: Authorization["query"]): string {
  if (!query) return url.href
  const target = new URL(url)
  for (const [name, value] of Object.entries(query)) target.searchParams.set(name, value)
  return target.href
}

/**
 * Whether a redirect means that the address is wrong, as from http to https, rather than where the result is.
 * The GET that would follow could succeed although nothing was done.
 */
function hasMoved(status: number, from: URL, location: string): boolean {
  const getPath = (url: URL | undefined) => url?.pathname.replace(/\/$/, "")
  return status === 301 || (status === 302 && getPath(parseHttpUrl(location, from)) === getPath(from))
}

/** The request that follows a redirect. As with `fetch`, some statuses turn it into a GET. */
function buildRedirectRequest(request: EgressRequest, status: number, url: string): EgressRequest {
  const becomesGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST"
  return becomesGet
    ? { url, method: "GET", headers: Record.remove(request.headers, "content-type") }
    : { ...request, url }
}

function lowerCaseNames(headers: Readonly<Record<string, string>>): Readonly<Record<string, string>> {
  return Record.mapKeys(headers, (name) => name.toLowerCase())
}

/** A system error's code, such as ECONNREFUSED. Its message is left out, because some quote headers. */
function getErrorCode(error: unknown): string | undefined {
  const source = Predicate.hasProperty(error, "cause") ? error.cause : error
  const code = Predicate.hasProperty(source, "code") ? source.code : undefined
  return typeof code === "string" && /^[A-Z_\d]+$/.test(code) ? code : undefined
}
