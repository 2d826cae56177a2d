import { checkSize, type CreateError } from "./shared/document-error.ts"
import { DOCUMENT_LIMITS } from "./shared/limits.ts"

/** The part of an R2 bucket that documents need. On Node, `createFileBucket` makes one from a directory. */
export interface Bucket {
  get(key: string): Promise<BucketObject | null>
  put(key: string, value: Uint8Array, options?: { httpMetadata?: { contentType?: string } }): Promise<unknown>
}

/** A stored object whose content has not been read yet. */
export interface BucketObject {
  readonly size: number
  readonly httpMetadata?: { readonly contentType?: string }
  readonly body?: { cancel(): Promise<void> }
  arrayBuffer(): Promise<ArrayBuffer>
}

/** Reads an object, unless its size exceeds `DOCUMENT_LIMITS.fileBytes`. */
export async function readObject(bucket: Bucket, key: string, createError: CreateError) {
  const object = await bucket.get(key)
  if (!object) throw createError("missing", `the bucket has nothing at the key "${key}".`)
  if (object.size > DOCUMENT_LIMITS.fileBytes) await object.body?.cancel()
  checkSize("the file", object.size, DOCUMENT_LIMITS.fileBytes, createError)
  return { bytes: new Uint8Array(await object.arrayBuffer()), contentType: object.httpMetadata?.contentType }
}
