import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js"

export type Format = "text" | "html" | "pdf" | "docx" | "xlsx" | "pptx" | "compound-file" | "image"

const OFFICE_PREFIX = "application/vnd.openxmlformats-officedocument"
const DOCX = `${OFFICE_PREFIX}.wordprocessingml.document`
const XLSX = `${OFFICE_PREFIX}.spreadsheetml.sheet`
const PPTX = `${OFFICE_PREFIX}.presentationml.presentation`
/** The container of .doc, .xls and .ppt files, and of encrypted DOCX, XLSX and PPTX files. */
const COMPOUND_FILE = "application/x-cfb"

const typeByExtension = new Map([
  ["txt", "text/plain"],
  ["log", "text/plain"],
  ["md", "text/markdown"],
  ["markdown", "text/markdown"],
  ["csv", "text/csv"],
  ["tsv", "text/tab-separated-values"],
  ["htm", "text/html"],
  ["html", "text/html"],
  ["xhtml", "application/xhtml+xml"],
  ["pdf", "application/pdf"],
  ["docx", DOCX],
  ["xlsx", XLSX],
  ["pptx", PPTX],
])

const formatByType: [RegExp, Format][] = [
  [/^(text\/html|application\/xhtml\+xml)$/, "html"],
  [/^text\/(?!rtf$)|^application\/(.+\+)?(json|xml|yaml|x-ndjson)$/, "text"],
  [/^application\/pdf$/, "pdf"],
  [/\.wordprocessingml\.document$/, "docx"],
  [/\.spreadsheetml\.sheet$/, "xlsx"],
  [/\.presentationml\.presentation$/, "pptx"],
  [/^application\/x-cfb$/, "compound-file"],
  [/^image\/(png|jpeg|webp|gif)$/, "image"],
]

const typeByMainPart: [RegExp, string][] = [
  [/^word[/\\]document\d*\.xml$/, DOCX],
  [/^xl[/\\]workbook\.xml$/, XLSX],
  [/^ppt[/\\]presentation\.xml$/, PPTX],
]

export const getFormat = (mediaType: string): Format | undefined =>
  formatByType.find(([pattern]) => pattern.test(mediaType))?.[1]

/** The first of `declaredTypes` that is a known format, else the type of the first known extension in `names`. */
export const findDeclaredType = (declaredTypes: string[], names: string[]) =>
  [
    ...declaredTypes.map((type) => type.replace(/;.*/s, "").trim().toLowerCase()),
    ...names.flatMap((name) => typeByExtension.get(/\.(\w+)$/.exec(name)?.[1]?.toLowerCase() ?? "") ?? []),
  ].find(getFormat)

export const findCharset = (declaredTypes: string[]) =>
  declaredTypes.map((type) => /;\s*charset="?([^";\s]+)/i.exec(type)?.[1]).find(Boolean) ?? "utf-8"

/** The type of text that has no declared type. */
export function detectTextType(bytes: Uint8Array): string {
  const start = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8").decode(bytes.subarray(0, 1024))
  return /^\s*<(!doctype html|html|head|body|table)[\s>]/i.test(start) ? "text/html" : "text/plain"
}

/**
 * The signature of a PDF or an Office file takes precedence over `declaredType`, and any other is used only without
 * one. Uploads and downloads often have a generic or wrong type.
 */
export async function detectMediaType(bytes: Uint8Array, declaredType: string | undefined): Promise<string> {
  const signature = bytes.subarray(0, 5).toHex()
  if (signature === "255044462d") return "application/pdf"
  if (signature === "d0cf11e0a1") return COMPOUND_FILE
  const mediaType = (signature.startsWith("504b0304") && (await detectOfficeType(bytes))) || declaredType
  if (mediaType) return mediaType
  if (getBOMEncoding(bytes)) return detectTextType(bytes)

  const { fileTypeFromBuffer } = await import("file-type")
  return (await fileTypeFromBuffer(bytes))?.mime ?? detectTextType(bytes)
}

/** Reads only the entry names. Templates and files with macros have the same main part. */
async function detectOfficeType(bytes: Uint8Array): Promise<string | undefined> {
  const { unzipSync } = await import("fflate")
  let mediaType: string | undefined
  unzipSync(bytes, {
    filter({ name }) {
      mediaType ??= typeByMainPart.find(([pattern]) => pattern.test(name))?.[1]
      return false
    },
  })
  return mediaType
}
