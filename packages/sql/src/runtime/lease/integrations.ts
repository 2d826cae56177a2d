// The credentials and files of a stored run.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { Credentials, type Egress, FileStore, HostError } from "#internal/core"
import type { StorageError } from "../../db/errors.ts"
import { readBlob, spillText } from "../../store/blobs.ts"
import { deleteOrphanedWrites } from "../../store/orphans.ts"
import { Storage, type Store } from "../../store/Store.ts"
import { createCredentialLookup } from "../credentials/lookup.ts"

const toHostError = (action: string) => Effect.mapError((error: StorageError) => HostError.from(action, error))

/** Files as blobs under their run's id, so that they are deleted with it. A blob store holds text, hence base64. */
const createFileStore = (store: Store): FileStore => ({
  put: (runId, bytes) =>
    spillText(store.blobs, bytes.toBase64(), runId).pipe(
      Effect.tap(() => deleteOrphanedWrites(store, [], [runId])),
      Effect.map((pointer) => pointer.slice(1)),
      toHostError("Storing a file"),
    ),
  get: (key) =>
    readBlob(store.blobs, key).pipe(
      Effect.map((text) => Uint8Array.fromBase64(text)),
      toHostError("Reading a file"),
    ),
})

const contexts = new WeakMap<object, unknown>()

export const addIntegrationServices = <R>(services: Context.Context<R | Storage | Egress>) =>
  contexts.getOrInsertComputed(services, () =>
    services.pipe(
      Context.add(Credentials, createCredentialLookup(services)),
      Context.add(FileStore, createFileStore(Context.get(services, Storage))),
    ),
  ) as typeof services
