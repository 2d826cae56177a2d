// The operations on a workspace's credentials. None returns a secret.
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import { type Credential, decodeCredential, formatPreview, isRecord } from "#internal/core"
import { createNotFoundError, InvalidRequestError } from "../../db/errors.ts"
import {
  type CredentialInfo,
  deleteCredentialRow,
  listCredentialRows,
  listCredentialRowsOfAllWorkspaces,
  replaceCiphertext,
  upsertCredentialRow,
} from "../../store/credentials.ts"
import { Storage } from "../../store/Store.ts"
import { getCurrentKeyId, getKeyId } from "./encryption.ts"
import { decryptRow, encryptRow } from "./plaintext.ts"

/** A credential to store. `by` names who stored it. */
export type NewCredential = Credential & { readonly name: string; readonly by?: string | undefined }

const NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_. -]{0,99}(?<! )$/u
const MAX_SECRET_LENGTH = 32 * 1024

/** A pasted secret often ends in a line break. Only a password may start or end with a space. */
function trimSecret(secret: unknown, field?: string): unknown {
  if (isRecord(secret)) return Record.map(secret, trimSecret)
  return typeof secret === "string" && field !== "password" ? secret.trim() : secret
}

/** Creates or replaces a credential. The secret is always given, so that nobody can redirect one that they do not know. */
export const setCredential = Effect.fnUntraced(function* (given: NewCredential) {
  const store = yield* Storage
  const reject = (problem: string) => new InvalidRequestError({ message: `The credential is not valid: ${problem}` })
  if (!isRecord(given)) return yield* reject("it must be an object with name, type, domains and secret.")
  const { name, by = null, ...fields } = given
  if (typeof name !== "string" || !NAME.test(name))
    return yield* reject(`name must be 1 to 100 letters, digits, spaces, "_", "." or "-", not ${formatPreview(name)}.`)
  if (by !== null && typeof by !== "string") return yield* reject("by must be a string.")
  const decoded = decodeCredential({ ...fields, secret: trimSecret(fields.secret) })
  if (Result.isFailure(decoded)) return yield* reject(decoded.failure)
  const { type, secret, domains = [] } = decoded.success
  if (JSON.stringify(secret).length > MAX_SECRET_LENGTH)
    return yield* reject(`secret is longer than ${MAX_SECRET_LENGTH} characters.`)

  const info: CredentialInfo = { name, type, domains, updatedAt: store.now(), updatedBy: by }
  yield* upsertCredentialRow(store, info, yield* encryptRow(store, info, { secret }))
  return info
})

export const listCredentials = () =>
  Effect.map(Storage.use(listCredentialRows), (rows) =>
    rows.map((row): CredentialInfo => Struct.omit(row, ["workspace", "ciphertext", "revision"])),
  )

export const deleteCredential = Effect.fnUntraced(function* (name: string) {
  if (!(yield* deleteCredentialRow(yield* Storage, name))) yield* createNotFoundError("credential", name)
})

/**
 * Encrypts with the first key each credential that has another, and returns how many that was. In the default workspace
 * it covers the whole database. If one cannot be decrypted, none is changed.
 */
export const rotateEncryptionKey = Effect.fnUntraced(function* () {
  const store = yield* Storage
  const keyId = yield* getCurrentKeyId()
  const rows = yield* (store.partition === "" ? listCredentialRowsOfAllWorkspaces : listCredentialRows)(store)
  const updates = yield* Effect.forEach(
    rows.filter(({ ciphertext }) => getKeyId(ciphertext) !== keyId),
    Effect.fnUntraced(function* (row) {
      const owner = store.forWorkspace(store.getWorkspaceName(row.workspace))
      const ciphertext = yield* encryptRow(owner, row, yield* decryptRow(owner, row))
      return replaceCiphertext(owner, row, ciphertext)
    }),
  )
  return (yield* Effect.all(updates)).filter(Boolean).length
})
