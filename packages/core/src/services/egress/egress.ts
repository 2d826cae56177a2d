import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { isGatewayStatus } from "../../values/lost-response.ts"
import { parseRetryAfter } from "../../values/retry.ts"
import { describeUnsafeInteger } from "../../values/unsafe-integer.ts"
import type { EgressConfig } from "./config.ts"
import { isOnDomain, parseHttpUrl, type Server } from "../../values/urls.ts"
import {
  type Authorization,
  CredentialError,
  type CredentialLookup,
  isBoundTo,
  type ResolvedCredential,
  toAuthorization,
} from "./credential.ts"
import { type EgressError, EgressFailed, EgressRefused } from "./errors.ts"
import { createExchange, type ExchangeRules, type RawResponse } from "./exchange.ts"
import { fillSecrets } from "./secrets.ts"
import type { EgressRequest, EgressResponse } from "./transport.ts"

/** The tool that a request is made for, and its machine's `server` section. */
export interface Caller {
  readonly tool: string
  readonly server: Server
  /** For a `${secret:NAME}` that the host's `egress.secrets` does not know. */
  readonly lookUpCredential?: CredentialLookup | undefined
}

/** A caller that may reach any public host: an `http` node or a connection. */
export interface HttpCaller {
  readonly tool: string
  readonly credentialName?: string | undefined
  readonly lookUpCredential?: CredentialLookup | undefined
  readonly isWrite: boolean
  /** Replaces the default timeout, but not one that the host has set. */
  readonly timeoutMs?: number | undefined
  /** The request itself contains a secret, so it follows no redirect and needs https. */
  readonly isConfidential?: boolean
}

const DEFAULT_TIMEOUT_MS = 30_000
const MACHINE_RESPONSE_BYTES = 1024 * 1024
const HTTP_RESPONSE_BYTES = 20 * 1024 * 1024

/** The only way from a workflow to the network. Its errors never contain a header's value, a path or a response body. */
export class Egress extends Context.Service<
  Egress,
  {
    /** Sends a machine's request with the server's headers added, and follows redirects. Any status is a success. */
    fetch(caller: Caller, request: EgressRequest): Effect.Effect<EgressResponse, EgressError>
    /** Posts `state` to the tool's webhook. Yields the answer: JSON, other text as a string, or null if empty. */
    callWebhook(caller: Caller, state: unknown, idempotencyKey: string): Effect.Effect<unknown, EgressError>
    /** Sends a request, with its credential for as long as it stays on that one's domains. Any status is a success. */
    request(caller: HttpCaller, request: EgressRequest): Effect.Effect<RawResponse, EgressError | CredentialError>
  }
>()("weft/Egress") {
  /** The portable layer. It checks the addresses behind a name only if `config` has a resolver. */
  static readonly layer = (config: EgressConfig = {}): Layer.Layer<Egress> =>
    Layer.sync(Egress, () => makeEgress(config))
}

function makeEgress(config: EgressConfig): Egress["Service"] {
  const exchange = createExchange(config)

  const fetch = Effect.fn("Egress.fetch")(function* (caller: Caller, request: EgressRequest, urlSetting?: string) {
    const { tool, server, lookUpCredential } = caller
    const { domain, headers = {} } = server
    const rule = domain ? `"server.domain" allows only "${domain}"` : `the machine has no "server.domain"`
    const rules: ExchangeRules = {
      tool,
      timeoutMs: config.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      urlSetting,
      maxResponseBytes: config.maxResponseBytes ?? MACHINE_RESPONSE_BYTES,
      findHostProblem: (url) =>
        domain && isOnDomain(url, domain) ? undefined : `the URL's host is "${url.host}", but ${rule}`,
      // Only the server's headers are filled in: a tool's own may contain text that came from a user.
      authorize: (destination) => fillSecrets({ lookUp: config.secrets, lookUpCredential }, tool, destination, headers),
    }
    const { url, status, body, redact, ...response } = yield* exchange(rules, request)
    return { url, status, headers: response.headers, body: redact(new TextDecoder().decode(body)) }
  })

  const callWebhook = Effect.fnUntraced(function* (caller: Caller, state: unknown, idempotencyKey: string) {
    const { tool, server } = caller
    const url = parseHttpUrl(server.toolWebhookUrl ?? "")
    if (url === undefined) {
      return yield* new EgressRefused({ tool, reason: "request", detail: `"server.toolWebhookUrl" is not a URL` })
    }
    url.pathname = `${url.pathname.replace(/\/$/, "")}/${encodeURIComponent(tool)}`
    const headers = { "content-type": "application/json", "idempotency-key": idempotencyKey }
    const request = { url: url.href, method: "POST", headers, body: JSON.stringify(state) }
    return yield* parseWebhookResponse(tool, yield* fetch(caller, request, `"server.toolWebhookUrl"`))
  })

  const request = Effect.fnUntraced(function* (caller: HttpCaller, outgoing: EgressRequest) {
    const { tool, isWrite, credentialName: name, lookUpCredential } = caller
    const timeoutMs = config.timeoutMs ?? caller.timeoutMs ?? DEFAULT_TIMEOUT_MS
    const maxResponseBytes = config.maxResponseBytes ?? HTTP_RESPONSE_BYTES
    const send = (authorize: ExchangeRules["authorize"]) =>
      exchange({ tool, isWrite, timeoutMs, maxResponseBytes, urlSetting: "its URL", authorize }, outgoing)
    if (caller.isConfidential) return yield* send(requireDirectHttps(tool))
    if (name === undefined) return yield* send(() => Effect.succeed(NO_AUTHORIZATION))

    const lookUp = (rejectedToken?: string) =>
      Effect.flatMap(lookUpCredential?.(name, { rejectedToken }) ?? Effect.undefined, (found) =>
        found
          ? Effect.succeed(found)
          : new CredentialError({ message: `There is no credential "${name}".`, isRetryable: false }),
      )
    const credential = yield* lookUp()
    const response = yield* send(authorizeWith(tool, name, credential))
    if (response.status !== 401 || !credential.isRefreshable) return response
    // The server has refused the token, and so has not acted.
    return yield* send(authorizeWith(tool, name, yield* lookUp(credential.secret as string)))
  })

  return { fetch, callWebhook, request }
}

const NO_AUTHORIZATION: Authorization = { headers: {}, secrets: [] }

const requireDirectHttps =
  (tool: string): ExchangeRules["authorize"] =>
  ({ url, isListed }, isRedirect) => {
    if (isRedirect) return new EgressRefused({ tool, reason: "redirect", detail: "its URL redirects to another" })
    if (url.protocol === "https:" || isListed) return Effect.succeed(NO_AUTHORIZATION)
    return new EgressRefused({ tool, reason: "domain", detail: "its URL must start with https://" })
  }

/** A redirect to another host is followed without the credential, as for a download from a signed URL. */
const authorizeWith =
  (tool: string, name: string, credential: ResolvedCredential): ExchangeRules["authorize"] =>
  ({ url, isListed }, isRedirect) => {
    const reject = (problem: string) =>
      new EgressRefused({ tool, reason: "domain", detail: `the credential "${name}" ${problem}` })
    const authorization = toAuthorization(credential)
    if (!authorization) return reject("verifies signatures, and is never sent")
    if (!isBoundTo(credential, url))
      return isRedirect ? Effect.succeed(NO_AUTHORIZATION) : reject(`may not be sent to "${url.host}"`)
    return url.protocol === "https:" || isListed ? Effect.succeed(authorization) : reject("may be sent only over https")
  }

function parseWebhookResponse(
  tool: string,
  { status, headers, body }: EgressResponse,
): Effect.Effect<unknown, EgressFailed> {
  if (status < 200 || status > 299) {
    const reason = isGatewayStatus(status) ? "gateway" : "status"
    const detail = `the webhook returned the status ${status}`
    return Effect.fail(new EgressFailed({ tool, reason, status, detail, retryAfterMs: parseRetryAfter(headers) }))
  }
  if (body.trim() === "") return Effect.succeed(null)
  try {
    const result: unknown = JSON.parse(body)
    const unsafeInteger = describeUnsafeInteger(body, "response")
    if (!unsafeInteger) return Effect.succeed(result)
    return Effect.fail(new EgressFailed({ tool, reason: "unsafe-integer", detail: unsafeInteger.replace(/\.$/, "") }))
  } catch {
    if (headers["content-type"]?.includes("json") !== true) return Effect.succeed(body)
    return Effect.fail(new EgressFailed({ tool, reason: "body", detail: "the webhook's response is not valid JSON" }))
  }
}
