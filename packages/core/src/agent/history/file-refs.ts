import type { ModelMessage } from "ai"
import * as Effect from "effect/Effect"
import type { Image } from "../../services/BlobResolver.ts"
import { isBlobRef, type WfBlobRef } from "../../values/blob-ref.ts"
import type { RunError } from "../../values/errors.ts"
import { mapFiles, normalizeFile } from "./files.ts"
import { listFiles } from "./normalize.ts"

export type ResolveFile = (ref: WfBlobRef) => Effect.Effect<Image, RunError>

const CONCURRENCY = 4

const listRefs = (message: ModelMessage) => listFiles(message).flatMap(({ data }) => (isBlobRef(data) ? [data] : []))

/**
 * Replaces the blob refs in normalized messages with URLs, anew for each request, because a signed URL expires.
 * Only a ref in the last user message must resolve. Any other stays, and `prepareMessages` replaces it with a note.
 */
export function resolveFileRefs(
  messages: readonly ModelMessage[],
  resolve: ResolveFile | undefined,
): Effect.Effect<readonly ModelMessage[], RunError> {
  if (!resolve || messages.every((message) => listFiles(message).length === 0)) return Effect.succeed(messages)
  const refs = new Map<string, WfBlobRef>(messages.flatMap(listRefs).map((ref) => [ref.key, ref]))
  const request = messages.findLast(({ role }) => role === "user")
  const requiredKeys = new Set(request && listRefs(request).map(({ key }) => key))
  const resolveRef = ([key, ref]: [string, WfBlobRef]) =>
    Effect.map(
      requiredKeys.has(key) ? resolve(ref) : Effect.orElseSucceed(resolve(ref), () => undefined),
      (file) => [key, file] as const,
    )
  return Effect.map(Effect.forEach(refs, resolveRef, { concurrency: CONCURRENCY }), (entries) => {
    const resolved = new Map(entries)
    return messages.map((message) =>
      mapFiles(message, (file) => {
        const found = isBlobRef(file.data) && resolved.get(file.data.key)
        return found ? normalizeFile({ ...file, data: found.url, mediaType: found.mediaType }) : file
      }),
    )
  })
}
