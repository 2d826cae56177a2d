import * as Effect from "effect/Effect"
import { hasHashMismatch, sha256 } from "#internal/core"
import type { BlobStore } from "../db/BlobStore.ts"
import { StorageError } from "../db/errors.ts"

type Blobs = BlobStore["Service"]

const hashText = (text: string) => Effect.promise(() => sha256(text))

/** A workspace's part of `blobs`. Its name is hashed, so that any name is a valid directory. The prefix `""` is all of it. */
export function confineBlobs(blobs: Blobs, partition: string): Blobs {
  if (partition === "") return blobs
  const withKey = <A>(key: string, use: (fullKey: string) => Effect.Effect<A, StorageError>) =>
    Effect.flatMap(hashText(partition), (hash) => use(`workspaces/${hash.slice(0, 32)}${key && `/${key}`}`))
  return {
    put: (key, text) => withKey(key, (fullKey) => blobs.put(fullKey, text)),
    get: (key) => withKey(key, (fullKey) => blobs.get(fullKey)),
    deleteByPrefix: (keyPrefix) => withKey(keyPrefix, (fullKey) => blobs.deleteByPrefix(fullKey)),
  }
}

/** Stores `text` and returns the pointer to it. No JSON text starts with @, so a value cannot be mistaken for one. */
export const spillText = (blobs: Blobs, text: string, keyPrefix: string) =>
  Effect.flatMap(hashText(text), (hash) => Effect.as(blobs.put(`${keyPrefix}/${hash}`, text), `@${keyPrefix}/${hash}`))

export const readBlob = Effect.fnUntraced(function* (blobs: Blobs, blobKey: string) {
  const createError = (problem: string, permanent: boolean | undefined) =>
    new StorageError({ blobKey, permanent, message: `The blob "${blobKey}" ${problem}` })
  const text = yield* Effect.mapError(blobs.get(blobKey), ({ message, permanent }) =>
    createError(`could not be read: ${message}`, permanent),
  )
  if (text !== undefined && !(yield* Effect.promise(() => hasHashMismatch(blobKey, text)))) return text
  const problem =
    text === undefined ? "is missing from the blob store" : "is damaged: its content does not match its SHA-256"
  return yield* createError(`${problem}. Restore it from a backup, then resume any run that failed on it.`, true)
})

/** For a list over many runs, which one run's unreadable blob must not fail. */
export const catchBlobError = <A, B, R>(
  read: Effect.Effect<A, StorageError, R>,
  recover: (error: StorageError) => Effect.Effect<B, StorageError, R>,
): Effect.Effect<A | B, StorageError, R> =>
  Effect.catch(read, (error) => (error.blobKey === undefined ? Effect.fail(error) : recover(error)))
