import type { DocumentError } from "../shared/document-error.ts"
import type { ReadRequest } from "../shared/reader.ts"

const EXTENSION_BY_STREAM = Object.entries({ WordDocument: "doc", "PowerPoint Document": "ppt", Workbook: "xls" })

/** Names the reason that an OLE compound file cannot be read, from the names of its streams, which are UTF-16. */
export function createCompoundFileError({ bytes, createError }: ReadRequest): DocumentError {
  const content = new TextDecoder("utf-16le").decode(bytes)
  if (content.includes("EncryptedPackage"))
    return createError("unreadable", "the file is encrypted with a password. Upload a copy without one.")
  const extensions = EXTENSION_BY_STREAM.filter(([stream]) => content.includes(`${stream}\0`)).map(
    ([, extension]) => extension,
  )
  const [format, replacement] =
    extensions.length === 1 ? [`.${extensions[0]}`, `.${extensions[0]}x`] : ["OLE", ".docx, .xlsx, .pptx or PDF"]
  return createError(
    "unsupported",
    `the legacy binary Office format (${format}) is not supported. Save the file as ${replacement}.`,
  )
}
