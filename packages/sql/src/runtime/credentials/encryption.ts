// AES-256-GCM under the host's keys.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { CredentialError, sha256 } from "#internal/core"

/** One key or, during a rotation, the new key and then the earlier ones. Each is 32 bytes as base64. */
export type EncryptionKey = string | readonly string[]

/** The host's keys. The first encrypts, and each decrypts what it encrypted. */
export const EncryptionKeys = Context.Reference<readonly string[]>("weft/EncryptionKeys", { defaultValue: () => [] })

const KEY_BYTES = 32
const IV_BYTES = 12
const MAX_CACHED_PLAINTEXTS = 100

function decodeKey(key: unknown): Uint8Array<ArrayBuffer> | undefined {
  if (typeof key !== "string") return undefined
  const bytes = Result.getOrUndefined(
    Result.try(() => Uint8Array.fromBase64(key.replaceAll("-", "+").replaceAll("_", "/"))),
  )
  return bytes?.length === KEY_BYTES ? bytes : undefined
}

const KEY_FORMAT = "32 bytes as base64 (`openssl rand -base64 32` makes one), or a list of such keys"

/** The problem with an `encryptionKey`. Unlike the check of another option, it never quotes the value. */
export const findEncryptionKeyProblems = (key: unknown, field: string) =>
  key === undefined || ([key].flat().length > 0 && [key].flat().every(decodeKey))
    ? []
    : [{ field, message: `${field} must be ${KEY_FORMAT}.` }]

interface ImportedKey {
  /** Names the key in a ciphertext, and reveals nothing about it. */
  readonly id: string
  readonly key: Awaited<ReturnType<typeof crypto.subtle.importKey>>
  /** By ciphertext and associated data. WebCrypto decrypts on another thread, which costs as much as a local request. */
  readonly plaintexts: Map<string, string>
}

const importedKeys = new Map<string, ImportedKey>()

async function importKey(encoded: string): Promise<ImportedKey> {
  const cached = importedKeys.get(encoded)
  if (cached) return cached
  const bytes = decodeKey(encoded)!
  const key = await crypto.subtle.importKey("raw", bytes, "AES-GCM", false, ["encrypt", "decrypt"])
  const id = (await sha256(`weft key id ${bytes.toBase64()}`)).slice(0, 8)
  return importedKeys.getOrInsert(encoded, { id, key, plaintexts: new Map() })
}

const createError = (message: string) => new CredentialError({ message, isRetryable: false })

const loadKeys = Effect.fnUntraced(function* () {
  const keys = yield* EncryptionKeys
  if (keys.length > 0) return yield* Effect.promise(() => Promise.all(keys.map(importKey)))
  return yield* createError(
    `Stored credentials need a key: ${KEY_FORMAT}. Pass it to createWeft as encryptionKey or, on Cloudflare, set the secret WF_ENCRYPTION_KEY.`,
  )
})

export const getCurrentKeyId = () => Effect.map(loadKeys(), ([current]) => current!.id)

export const getKeyId = (ciphertext: string) => ciphertext.slice(0, ciphertext.indexOf("."))

const encodeText = (text: string) => new TextEncoder().encode(text)

/** The result decrypts only with the same `associatedData`. */
export const encrypt = Effect.fnUntraced(function* (plaintext: string, associatedData: string) {
  const { id, key } = (yield* loadKeys())[0]!
  const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES))
  const algorithm = { name: "AES-GCM", iv, additionalData: encodeText(associatedData) }
  const encrypted = yield* Effect.promise(() => crypto.subtle.encrypt(algorithm, key, encodeText(plaintext)))
  return `${id}.${iv.toBase64()}.${new Uint8Array(encrypted).toBase64()}`
})

/** `subject` names the value in an error. */
export const decrypt = Effect.fnUntraced(function* (ciphertext: string, associatedData: string, subject: string) {
  const keys = yield* loadKeys()
  const [keyId, iv = "", encrypted = ""] = ciphertext.split(".")
  const { key, plaintexts } = keys.find(({ id }) => id === keyId) ?? {}
  if (!key || !plaintexts)
    return yield* createError(
      `${subject} was encrypted with another encryption key (id ${keyId}) than this process has (id ${keys.map(({ id }) => id).join(", ")}). Add that key to the list of keys, or set the credential again. Nothing was changed.`,
    )
  const cacheKey = JSON.stringify([ciphertext, associatedData])
  const cached = plaintexts.get(cacheKey)
  if (cached !== undefined) return cached
  const plaintext = yield* Effect.tryPromise({
    async try() {
      const algorithm = { name: "AES-GCM", iv: Uint8Array.fromBase64(iv), additionalData: encodeText(associatedData) }
      return new TextDecoder().decode(await crypto.subtle.decrypt(algorithm, key, Uint8Array.fromBase64(encrypted)))
    },
    catch: () => createError(`${subject} cannot be decrypted, because its row was changed outside Weft. Set it again.`),
  })
  if (plaintexts.size >= MAX_CACHED_PLAINTEXTS) plaintexts.clear()
  plaintexts.set(cacheKey, plaintext)
  return plaintext
})
