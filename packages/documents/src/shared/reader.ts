import type { CreateError } from "./document-error.ts"
import type { Ocr } from "./ocr.ts"

/** A file, and what a reader may use on it. */
export interface ReadRequest {
  readonly bytes: Uint8Array<ArrayBuffer>
  readonly mediaType: string
  readonly charset: string
  readonly forceOcr: boolean
  readonly signal: AbortSignal | undefined
  readonly createError: CreateError
  readonly hasOcr: () => boolean
  /** Throws if the host configured no OCR. The error message includes `reason`. */
  readonly requireOcr: (reason: string) => Ocr
}

export interface Extraction {
  readonly text: string
  readonly mode: "passthrough" | "markdown" | "ocr"
  readonly pages?: number
  /** Descriptions of content that is missing from `text`. */
  readonly notes?: readonly string[]
}
