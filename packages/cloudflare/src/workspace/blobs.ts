import { StorageError } from "weft-sdk/storage"
import type { BlobClient } from "#internal/sql"
import type { Bucket } from "weft-sdk/documents"
import { formatBindingHint, getBinding, type R2Like, type WeftEnv } from "./bindings.ts"
import { getBucketPrefix } from "./names.ts"
import { RATE_WINDOW_MS, retryOnRateLimit } from "./rate-limit.ts"

const withKeyPrefix = (bucket: Bucket, prefix: string): Bucket => ({
  get: (key) => bucket.get(prefix + key),
  put: (key, value, options) => bucket.put(prefix + key, value, options),
})

/** A workspace's own files in `WF_BLOBS`, for uploads and `extract_text`. A run's `ctx.env` selects its workspace. */
export const workspaceBucket = (env: WeftEnv, workspace = env.WF_WORKSPACE): Bucket =>
  withKeyPrefix(getBinding(env, "WF_BLOBS"), `${getBucketPrefix(workspace)}files/`)

/**
 * Writes objects whose key is the hash of their content. R2 allows one write per second to a key, so a repeat within
 * that time shares the first write. Create one for each invocation: a Worker may not share Promises between requests.
 */
export class ContentWriter {
  readonly #bucket: Bucket
  readonly #recentWrites = new Map<string, { readonly done: Promise<void>; expiresAt: number }>()

  constructor(bucket: Bucket) {
    this.#bucket = bucket
  }

  put(key: string, text: string): Promise<void> {
    for (const [recentKey, { expiresAt }] of this.#recentWrites)
      if (expiresAt <= Date.now()) this.#recentWrites.delete(recentKey)
    return this.#recentWrites.getOrInsertComputed(key, () => {
      const write = {
        expiresAt: Infinity,
        done: this.#write(key, text).then(
          () => void (write.expiresAt = Date.now() + RATE_WINDOW_MS),
          (thrown: unknown): never => {
            write.expiresAt = 0
            throw thrown
          },
        ) as Promise<void>,
      }
      return write
    }).done
  }

  /** Call it after a deletion, so that the next `put` writes again. */
  clear(): void {
    this.#recentWrites.clear()
  }

  #write(key: string, text: string): Promise<void> {
    return retryOnRateLimit(async (isRetry) => {
      // The competing write has stored the same content.
      if (isRetry && (await getText(this.#bucket, key)) === text) return
      await this.#bucket.put(key, new TextEncoder().encode(text))
    })
  }
}

export async function getText(bucket: Bucket, key: string): Promise<string | undefined> {
  const object = await bucket.get(key)
  return object ? new TextDecoder().decode(await object.arrayBuffer()) : undefined
}

/** Deletes every object whose key starts with `prefix`. */
export async function deleteObjects(bucket: R2Like, prefix: string): Promise<void> {
  const { objects, truncated } = await bucket.list({ prefix })
  if (objects.length > 0) await bucket.delete(objects.map(({ key }) => key))
  if (truncated) await deleteObjects(bucket, prefix)
}

/** Stores the values that are too large for a row, outside `workspaceBucket`, where no tool can read them. */
export function createR2BlobClient(bucket: R2Like | undefined, workspace: string | undefined): BlobClient {
  const prefix = `${getBucketPrefix(workspace)}values/`
  if (!bucket) return { put: rejectWithoutBucket, get: rejectWithoutBucket, deleteByPrefix: async () => {} }
  const writer = new ContentWriter(bucket)
  return {
    put: (key, text) => writer.put(prefix + key, text),
    get: (key) => getText(bucket, prefix + key),
    async deleteByPrefix(keyPrefix) {
      writer.clear()
      await deleteObjects(bucket, `${prefix}${keyPrefix}/`)
    },
  }
}

function rejectWithoutBucket(): Promise<never> {
  const message = `A value is too large for a D1 row, and there is no bucket for it. ${formatBindingHint("WF_BLOBS")}`
  return Promise.reject(new StorageError({ message, permanent: true }))
}
