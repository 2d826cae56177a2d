import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type StorageError, tryStorage } from "./errors.ts"

/** A blob store as a platform or a host implements it. A key has the form `<keyPrefix>/<name>`, and a prefix may contain slashes. */
export interface BlobClient {
  /** Resolves once `text` is durable. */
  put(key: string, text: string): Promise<void>
  get(key: string): Promise<string | undefined>
  deleteByPrefix(keyPrefix: string): Promise<void>
}

/** Stores the values that are too large for a row: files on Node, R2 on Cloudflare. */
export class BlobStore extends Context.Service<
  BlobStore,
  {
    put(key: string, text: string): Effect.Effect<void, StorageError>
    get(key: string): Effect.Effect<string | undefined, StorageError>
    /** Deletes every blob whose key starts with `<keyPrefix>/`. */
    deleteByPrefix(keyPrefix: string): Effect.Effect<void, StorageError>
  }
>()("weft/BlobStore") {
  static readonly layer = (client: BlobClient) =>
    Layer.succeed(BlobStore, {
      put: (key, text) => tryStorage(() => client.put(key, text)),
      get: (key) => tryStorage(() => client.get(key)),
      deleteByPrefix: (keyPrefix) => tryStorage(() => client.deleteByPrefix(keyPrefix)),
    })
}
