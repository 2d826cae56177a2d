import * as Effect from "effect/Effect"
import { type HostError, NodeError } from "../values/errors.ts"
import type { BlobResolver, Image } from "./BlobResolver.ts"
import { type FileStore, getFile, isStoredFile, putFile } from "./FileStore.ts"
import { listBlobRefs, isBlobRef, replaceBlobRefs, type WfBlobRef } from "../values/blob-ref.ts"
import { isRecord, formatPreview } from "../values/json.ts"

/** An image by its URL, or by a ref that stands for one. */
export interface ImageSource {
  readonly url: string | WfBlobRef
  readonly mediaType: string
}

interface WithDeps {
  readonly deps: unknown
}

/**
 * The blob refs that one run may read. Anyone can type the marker, so its shape proves nothing: a ref counts only
 * if the host created it in the trigger input, or a tool made it.
 */
export class RunBlobs {
  /** Whether the host can read refs at all. If not, no value needs searching for them. */
  readonly isActive: boolean
  readonly #resolver: BlobResolver["Service"]
  readonly #files: FileStore | undefined
  readonly #authorizedKeys: Set<string>

  constructor(resolver: BlobResolver["Service"], authorizedKeys: readonly string[], files?: FileStore) {
    this.#files = files
    this.isActive = resolver.text !== undefined || resolver.image !== undefined
    this.#resolver = resolver
    this.#authorizedKeys = new Set(authorizedKeys)
  }

  authorizeKeys(keys: readonly string[] = []): void {
    for (const key of keys) this.#authorizedKeys.add(key)
  }

  /** Authorizes the refs in a tool's result, unless the tool is only repeating a marker that it was given. */
  authorizeResultRefs(output: unknown, args: unknown): void {
    const refs = listBlobRefs(output)
    if (refs.length === 0) return
    const given = JSON.stringify(args) ?? ""
    const hasMarker = given.split("__wfBlobRef").length - 1 > this.#listAuthorizedRefs(args).length
    if (!hasMarker) this.authorizeKeys(refs.map(({ key }) => key))
  }

  /** Authorizes the file of a binary response. A JSON body may imitate a ref, but cannot set `isFile` beside itself. */
  authorizeResponseFile(output: unknown): void {
    if (isRecord(output) && output.isFile === true && isBlobRef(output.body) && isStoredFile(output.body))
      this.#authorizedKeys.add(output.body.key)
  }

  /** The keys in a value that may be read, to pass on to another run. */
  listAuthorizedKeys(value: unknown): string[] {
    return this.#listAuthorizedRefs(value).map(({ key }) => key)
  }

  needsExpanding(value: unknown): boolean {
    return this.#resolver.text !== undefined && this.#listHostRefs(value).length > 0
  }

  /** Replaces each ref with its text. Call it only inside a step. */
  expand<A>(value: A, { deps }: WithDeps): Effect.Effect<A, HostError> {
    const { text } = this.#resolver
    const refs = text ? this.#listHostRefs(value) : []
    if (!text || refs.length === 0) return Effect.succeed(value)
    const distinct = new Map(refs.map((ref) => [ref.key, ref])).values()
    const read = (ref: WfBlobRef) => Effect.map(text(ref, deps), (content) => [ref.key, content] as const)
    return Effect.map(
      Effect.forEach(distinct, read, { concurrency: Math.min(refs.length, 4) }),
      (texts) => replaceBlobRefs(value, new Map(texts)) as A,
    )
  }

  /** The image that a bound value refers to. Call it only inside a step. */
  resolveImage(name: string, value: unknown, { deps }: WithDeps): Effect.Effect<Image, HostError | NodeError> {
    return Effect.flatMap(this.checkImage(name, value), ({ url, mediaType }) => {
      if (typeof url === "string") return Effect.succeed({ url, mediaType })
      if (!isStoredFile(url)) return this.#resolver.image!(url, deps)
      return Effect.map(this.readFile(url), (bytes) => ({
        url: `data:${mediaType};base64,${bytes.toBase64()}`,
        mediaType,
      }))
    })
  }

  /** A bound value as an image that may be read. A ref is not resolved. */
  checkImage(name: string, value: unknown): Effect.Effect<ImageSource, NodeError> {
    const reject = (reason: string) => Effect.fail(new NodeError({ message: `The image "${name}" ${reason}.` }))
    if (isBlobRef(value)) {
      if (!this.#resolver.image && !isStoredFile(value))
        return reject("is a blob ref, and the config has no resolveImageRef")
      if (!this.#authorizedKeys.has(value.key)) return reject("is a blob ref that neither a tool nor makeBlobRef made")
      return Effect.succeed({ url: value, mediaType: value.contentType ?? "image" })
    }
    if (isRecord(value) && typeof value.url === "string" && typeof value.mediaType === "string") {
      const { url, mediaType } = value
      return /^(data|https?):/i.test(url) ? Effect.succeed({ url, mediaType }) : reject("needs a data: or http(s) URL")
    }
    return reject(`must be a blob ref, a {url, mediaType} or null, not ${formatPreview(value)}`)
  }

  /** Keeps a file with the run `runId`. Its ref may be read once `authorizeKeys` has its key. */
  storeFile(
    runId: string,
    bytes: Uint8Array<ArrayBuffer>,
    contentType: string,
  ): Effect.Effect<WfBlobRef, HostError | NodeError> {
    if (this.#files) return putFile(this.#files, runId, bytes, contentType)
    return Effect.fail(new NodeError({ message: "This backend has no store for files." }))
  }

  /** The content of a file that the run has received. Call it only inside a step. */
  readFile(ref: WfBlobRef): Effect.Effect<Uint8Array<ArrayBuffer>, HostError | NodeError> {
    if (this.#files && isStoredFile(ref) && this.#authorizedKeys.has(ref.key)) return getFile(this.#files, ref)
    return Effect.fail(new NodeError({ message: "The blob ref is not that of a file which this run has received." }))
  }

  #listHostRefs(value: unknown): WfBlobRef[] {
    return this.#listAuthorizedRefs(value).filter((ref) => !isStoredFile(ref))
  }

  #listAuthorizedRefs(value: unknown): WfBlobRef[] {
    return this.#authorizedKeys.size === 0 ? [] : listBlobRefs(value).filter(({ key }) => this.#authorizedKeys.has(key))
  }
}
