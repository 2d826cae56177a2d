// Executes a request at most once, and gives its response to every repeat.
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { sha256 } from "#internal/core"
import { decrypt, encrypt, EncryptionKeys } from "../../runtime/credentials/encryption.ts"
import { claimRequest, findRequest, setResponse } from "../../store/requests.ts"
import { Storage } from "../../store/Store.ts"

/** How long a repeat waits for the first attempt. It is below a client's default timeout. */
const WAIT = { schedule: Schedule.spaced(50), times: 200 }
/** Encrypted, a response of this length still fits in a row of D1. */
const MAX_RESPONSE_LENGTH = 256 * 1024

/**
 * Runs `execute` unless a request with this `identity` came before, and returns its response. That is `undefined` if the
 * first attempt has not ended, if it failed or its process stopped, or if its response was too long to store.
 */
export const executeOnce = Effect.fnUntraced(function* <E, R>(identity: string, execute: Effect.Effect<string, E, R>) {
  const store = yield* Storage
  // A response may hold a secret or a run's content, which a deletion must leave nowhere. Only the caller has its key.
  const [hash, key] = yield* Effect.promise(() => Promise.all([sha256(`hash ${identity}`), sha256(`key ${identity}`)]))
  const withKey = Effect.provideService(EncryptionKeys, [Uint8Array.fromHex(key).toBase64()])
  const attemptId = crypto.randomUUID()
  const first = yield* claimRequest(store, hash, attemptId)
  if (first.attemptId === attemptId) {
    // A storage error here must not hide the outcome. Repeats then learn only that it is unknown.
    const saveResponse = (response: string) =>
      withKey(encrypt(response.length > MAX_RESPONSE_LENGTH ? "" : response, hash)).pipe(
        Effect.flatMap((encrypted) => setResponse(store, hash, encrypted)),
        Effect.ignore,
      )
    return yield* Effect.onExit(execute, (exit) => saveResponse(exit._tag === "Success" ? exit.value : ""))
  }
  const row = yield* Effect.repeat(findRequest(store, hash), { ...WAIT, until: (row) => row?.response !== null })
  return (row?.response && (yield* Effect.orDie(withKey(decrypt(row.response, hash, "The response"))))) || undefined
})
