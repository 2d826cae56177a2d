import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { WfBlobRef } from "../values/blob-ref.ts"
import { HostError } from "../values/errors.ts"
import { sha256 } from "../values/ids.ts"

const KEY_PREFIX = "weft-file:"

/** Whether Weft keeps the content of `ref` itself. The host's resolvers get all other refs. */
export const isStoredFile = ({ key }: WfBlobRef) => key.startsWith(KEY_PREFIX)

export interface FileStore {
  /** Returns the key of the content, which is durable by then. */
  put(runId: string, bytes: Uint8Array<ArrayBuffer>): Effect.Effect<string, HostError>
  get(key: string): Effect.Effect<Uint8Array<ArrayBuffer>, HostError>
}

/** Keeps the files that runs receive, such as the body of a binary response. Each backend provides its own. */
export const FileStore = Context.Reference<FileStore | undefined>("weft/FileStore", { defaultValue: () => undefined })

export function createMemoryFileStore(): FileStore {
  const files = new Map<string, Uint8Array<ArrayBuffer>>()
  return {
    put: (_runId, bytes) =>
      Effect.map(
        Effect.promise(() => sha256(bytes)),
        (key) => (files.set(key, bytes), key),
      ),
    get: (key) =>
      files.has(key) ? Effect.succeed(files.get(key)!) : HostError.from("Reading a file", "the run has no such file"),
  }
}

export const putFile = (store: FileStore, runId: string, bytes: Uint8Array<ArrayBuffer>, contentType: string) =>
  Effect.map(store.put(runId, bytes), (key): WfBlobRef => {
    return { __wfBlobRef: true, key: KEY_PREFIX + key, bytes: bytes.length, contentType }
  })

export const getFile = (store: FileStore, { key }: WfBlobRef) => store.get(key.slice(KEY_PREFIX.length))
