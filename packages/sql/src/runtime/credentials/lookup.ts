// Reads a stored credential for a request, and keeps its OAuth 2 access token fresh.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import {
  type CredentialContext,
  CredentialError,
  type CredentialLookup,
  Credentials,
  Egress,
  type ResolvedCredential,
} from "#internal/core"
import { StorageError } from "../../db/errors.ts"
import { retryBounded, retryTransientErrors } from "../../db/retry.ts"
import {
  acquireRefreshLease,
  type CredentialRow,
  findCredentialRow,
  releaseRefreshLease,
  saveRefreshedCredential,
} from "../../store/credentials.ts"
import { Storage, type Store } from "../../store/Store.ts"
import { type AccessToken, decryptRow, encryptRow } from "./plaintext.ts"
import { type OAuthSecret, requestToken, TOKEN_REQUEST_TIMEOUT_MS } from "./token-request.ts"

const REFRESH_LEASE_MS = TOKEN_REQUEST_TIMEOUT_MS + 5000
const POLL_MS = 100
const MAX_EXPIRY_MARGIN_MS = 60_000

/** Looks a credential up in the host's vault, and then among those that the workspace of `services` has stored. */
export const createCredentialLookup =
  (services: Context.Context<Storage | Egress>) =>
  (context: CredentialContext): CredentialLookup =>
  (name, options) =>
    Effect.flatMap(Context.get(services, Credentials)(context)(name, options), (found) =>
      found
        ? Effect.succeed(found)
        : Effect.provideContext(findStoredCredential(name, options?.rejectedToken), services),
    ).pipe(
      Effect.mapError((error) =>
        error instanceof StorageError
          ? new CredentialError({
              message: `The credential "${name}" could not be read. ${error.message}`,
              isRetryable: true,
            })
          : error,
      ),
    )

const findStoredCredential = Effect.fnUntraced(function* (name: string, rejectedToken: string | undefined) {
  const store = yield* Storage
  for (;;) {
    const row = yield* findCredentialRow(store, name)
    if (!row) return undefined
    const { secret, accessToken } = yield* decryptRow(store, row)
    const { domains } = row
    if (row.type !== "oauth2") return { type: row.type, domains, secret } as ResolvedCredential

    const isFresh =
      accessToken && accessToken.value !== rejectedToken && store.now() < (accessToken.refreshAt ?? Infinity)
    const token = isFresh ? accessToken : yield* refreshAccessToken(store, row, secret as OAuthSecret)
    if (token) return { type: "bearer", domains, secret: token.value, isRefreshable: true } as ResolvedCredential
    yield* Effect.sleep(POLL_MS)
  }
})

/**
 * Returns `undefined` if another worker is refreshing, or has. It cannot be interrupted, since a refresh token that the
 * server has replaced must be stored.
 */
const refreshAccessToken = Effect.fnUntraced(function* (store: Store, row: CredentialRow, secret: OAuthSecret) {
  const startedAt = store.now()
  if (!(yield* acquireRefreshLease(store, row, REFRESH_LEASE_MS))) return undefined
  const response = yield* Effect.tapError(requestToken(yield* Egress, row.name, secret), () =>
    Effect.ignore(releaseRefreshLease(store, row)),
  )
  const lifetimeMs = response.expires_in ? response.expires_in * 1000 : undefined
  const accessToken: AccessToken = {
    value: response.access_token,
    refreshAt: lifetimeMs && startedAt + lifetimeMs - Math.min(lifetimeMs / 10, MAX_EXPIRY_MARGIN_MS),
  }
  const refreshToken = secret.refreshToken && (response.refresh_token ?? secret.refreshToken)
  const ciphertext = yield* encryptRow(store, row, { secret: { ...secret, refreshToken }, accessToken })
  yield* retryTransientErrors(saveRefreshedCredential(store, row, ciphertext), retryBounded)
  return accessToken
}, Effect.uninterruptible)
