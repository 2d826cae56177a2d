import type { FilePart, ModelMessage, TextPart } from "ai"
import { encodeBinary } from "../../values/binary.ts"
import { isBlobRef } from "../../values/blob-ref.ts"
import { isRecord } from "../../values/json.ts"
import { createTextPart, describeFile, mapParts, type ResultOutput } from "./parts.ts"
import type { ProviderRules } from "./provider-rules.ts"

type FileData = Extract<FilePart["data"], { type: string }>
/** A file part after `normalizeFile`. Its `data` may also be a blob ref that is not resolved yet. */
export type NormalFile = Omit<FilePart, "data"> & { readonly data: FileData }

const UNKNOWN_MEDIA_TYPE = "application/octet-stream"

/** What a model is sent in place of a file. */
export const createFileNote = (file: Pick<FilePart, "filename" | "mediaType">, reason: string): TextPart =>
  createTextPart(`[A file ${describeFile(file)} is omitted: ${reason}.]`)

/** Converts each of the AI SDK's forms of a file to one, and restores what JSON has changed, such as a `URL`. */
export function normalizeFile(part: Record<string, unknown>): NormalFile | TextPart {
  const source = part.data ?? part.image ?? part.url ?? part.providerReference ?? part.fileId
  const { data, mediaType: declaredType } = parseFileData(source) ?? {}
  const defaultType = String(part.type).startsWith("image") ? "image" : UNKNOWN_MEDIA_TYPE
  const givenType = declaredType || (typeof part.mediaType === "string" && part.mediaType) || defaultType
  const file = {
    type: "file" as const,
    mediaType: givenType.split(";")[0]!.trim().toLowerCase().toWellFormed(),
    ...(typeof part.filename === "string" && { filename: part.filename.toWellFormed() }),
    ...(isRecord(part.providerOptions) && { providerOptions: part.providerOptions as FilePart["providerOptions"] }),
  }
  const isProviderFileId = typeof part.fileId === "string"
  return data && !isProviderFileId ? { ...file, data } : createFileNote(file, "its data is not valid")
}

function parseFileData(source: unknown): { data: FileData; mediaType?: string } | undefined {
  if (isBlobRef(source)) return { data: source as never }
  const encoded = source instanceof URL ? source.href : encodeBinary(source)
  if (typeof encoded === "string") return parseFileString(encoded)
  if (!isRecord(encoded)) return undefined
  if (encoded.type === "data" || encoded.type === "url")
    return parseFileData(encoded.originalUrl ?? encoded.url ?? encoded.data)
  if (encoded.type === "text") return { data: { type: "text", text: String(encoded.text).toWellFormed() } }
  const reference = encoded.type === "reference" ? encoded.reference : encoded
  return isRecord(reference) ? { data: { type: "reference", reference: reference as never } } : undefined
}

function parseFileString(text: string): ReturnType<typeof parseFileData> {
  const [header, mediaType, isBase64] = /^data:([^;,]*)[^,]*?(;base64)?,/i.exec(text) ?? []
  const payload = text.slice(header?.length)
  if (header && !isBase64)
    return {
      data: { type: "text", text: new URLSearchParams(`=${payload.replace(/[+&]/g, encodeURIComponent)}`).get("")! },
      mediaType,
    }
  const url = !header && /^[a-z][\w+.-]*:/i.test(text) && URL.parse(text)
  if (url) return { data: { type: "url", url, ...(url.href !== text && { originalUrl: text }) } }
  const data = payload.replace(/\s/g, "")
  return data && !/[^\w+/=-]/.test(data) ? { data: { type: "data", data }, mediaType } : undefined
}

/** Maps the files of a normalized message, those in tool results included. */
export const mapFiles = (message: ModelMessage, map: (file: NormalFile) => NormalFile | TextPart): ModelMessage =>
  mapParts(message, (part) => {
    if (part.type === "file") return map(part as NormalFile)
    if (part.type !== "tool-result" || part.output.type !== "content") return part
    const items = part.output.value
    const value = items.map((item) => (item.type === "file" ? map(item) : item))
    if (value.every((item, index) => item === items[index])) return part
    return { ...part, output: { ...part.output, value } as ResultOutput }
  })

const TEXT_MEDIA_TYPE = /^text\/|^application\/(.+\+)?(json|xml|yaml|x-yaml|javascript)$/

/** The text of a file that is inline text. */
export function readTextFile({ data, mediaType }: NormalFile): string | undefined {
  if (data.type === "text") return data.text
  // A browser gives no type to a file whose extension it does not know, such as `.log`.
  const isUntyped = mediaType === UNKNOWN_MEDIA_TYPE
  if (data.type !== "data" || !(isUntyped || TEXT_MEDIA_TYPE.test(mediaType))) return undefined
  try {
    const text = new TextDecoder("utf-8", { fatal: isUntyped }).decode(Uint8Array.fromBase64(data.data as string))
    return isUntyped && text.includes("\0") ? undefined : text
  } catch {
    return undefined
  }
}

/** Why a provider would reject `file`, if it would. */
export function findFileProblem(file: NormalFile, rules: ProviderRules, provider: string): string | undefined {
  const { data, mediaType } = file
  if (rules.api === "unknown") return undefined
  if (!rules.mediaTypes.test(mediaType)) return "this model cannot read that type"
  if (data.type === "reference" && ![...rules.optionKeys, provider.split(".")[0]!].some((key) => key in data.reference))
    return "it was uploaded to another provider"
  const imageLength = data.type === "data" && mediaType.startsWith("image") ? (data.data as string).length : 0
  return imageLength > (rules.maxImageLength ?? Infinity) ? "it is too large for this model" : undefined
}
