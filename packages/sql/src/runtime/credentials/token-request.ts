// The request to an OAuth 2 token endpoint.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { type Credential, CredentialError, type Egress, getErrorMessage } from "#internal/core"

export type OAuthSecret = Extract<Credential, { type: "oauth2" }>["secret"]

export const TOKEN_REQUEST_TIMEOUT_MS = 20_000

/** JSON, or the form encoding of early OAuth 2 drafts. */
function parseTokenResponse(text: string): Record<string, unknown> | undefined {
  if (/^(\w+=[^&]*&)*(access_token|error)=/.test(text)) return Object.fromEntries(new URLSearchParams(text.trim()))
  return Result.getOrUndefined(Result.try(() => JSON.parse(text) as Record<string, unknown>))
}

/** Requests an access token through `egress`, so that the address rules apply to `tokenUrl` too. */
export const requestToken = Effect.fnUntraced(function* (egress: Egress["Service"], name: string, secret: OAuthSecret) {
  const { tokenUrl, clientId, clientSecret, refreshToken, scope, clientAuthentication } = secret
  const createError = (problem: string, isRetryable: boolean) =>
    new CredentialError({ message: `The credential "${name}" got no access token: ${problem}`, isRetryable })
  const oauth = yield* Effect.promise(() => import("./oauth-functions.ts"))
  const server = { issuer: tokenUrl, token_endpoint: tokenUrl }
  const client = { client_id: clientId }
  const authenticate = clientAuthentication === "basic" ? oauth.ClientSecretBasic : oauth.ClientSecretPost
  const authentication = clientSecret ? authenticate(clientSecret) : oauth.None()
  const parameters = new URLSearchParams(scope ? { scope } : {})

  async function sendRequest(
    url: string,
    { headers, body }: { headers: Record<string, string>; body: URLSearchParams },
  ) {
    const caller = { tool: `credential ${name}`, isWrite: false, isConfidential: true }
    const request = egress.request(caller, { url, method: "POST", headers, body: body.toString() }).pipe(
      Effect.mapError((error) =>
        createError(`${"detail" in error ? error.detail : error.message}.`, error._tag === "EgressFailed"),
      ),
      Effect.timeoutOrElse({
        duration: TOKEN_REQUEST_TIMEOUT_MS,
        orElse: () => createError(`tokenUrl gave no response in ${TOKEN_REQUEST_TIMEOUT_MS} ms.`, true),
      }),
    )
    const { status, body: bytes } = await Effect.runPromise(request)
    if (status === 429 || status >= 500) throw createError(`tokenUrl returned the status ${status}.`, true)
    const fields = parseTokenResponse(new TextDecoder().decode(bytes))
    // Only the code is quoted, since a description may echo the request.
    const code = typeof fields?.error === "string" && /^[a-z_]{1,40}$/.test(fields.error) ? ` (${fields.error})` : ""
    if (status !== 200 || code)
      throw createError(`tokenUrl returned the status ${status}${code}. Check the credential, and set it again.`, false)
    if (!fields) throw createError("the response of tokenUrl is not JSON.", false)
    // Providers deviate from the standard in the other fields, and a rejected response would lose its refresh token.
    const lifetimeSeconds = Number(fields.expires_in)
    return Response.json({
      access_token: fields.access_token,
      refresh_token: fields.refresh_token || undefined,
      expires_in: lifetimeSeconds > 0 ? lifetimeSeconds : undefined,
      token_type: "bearer",
    })
  }
  // Egress allows plain http only for the hosts that the host lists.
  const options = { [oauth.customFetch]: sendRequest, [oauth.allowInsecureRequests]: true }

  return yield* Effect.tryPromise({
    async try() {
      if (!refreshToken) {
        const response = await oauth.clientCredentialsGrantRequest(server, client, authentication, parameters, options)
        return oauth.processClientCredentialsResponse(server, client, response)
      }
      const response = await oauth.refreshTokenGrantRequest(server, client, authentication, refreshToken, {
        ...options,
        additionalParameters: parameters,
      })
      return oauth.processRefreshTokenResponse(server, client, response)
    },
    catch: (thrown) => (thrown instanceof CredentialError ? thrown : createError(`${getErrorMessage(thrown)}.`, false)),
  })
})
