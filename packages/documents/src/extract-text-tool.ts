import * as Schema from "effect/Schema"
import { assertOptions, getErrorMessage, option, type OptionFields, required } from "#internal/core"
import type { ToolCall, ToolRegistryEntry } from "weft-sdk/engine"
import type { Bucket } from "./bucket.ts"
import { DocumentError, createErrorFactory, type CreateError } from "./shared/document-error.ts"
import { type BrowserBinding, readHtml } from "./html/html.ts"
import { DOCUMENT_LIMITS } from "./shared/limits.ts"
import { getFormat } from "./media-type.ts"
import { chooseOcr, type Ocr, type OcrOptions } from "./shared/ocr.ts"
import { createCompoundFileError } from "./office/compound-file.ts"
import { readPdf } from "./pdf/pdf.ts"
import type { Extraction, ReadRequest } from "./shared/reader.ts"
import { getSourceName, loadSource } from "./source.ts"
import { spillIfLarge } from "./spilled-text.ts"
import { decodeText } from "./shared/text.ts"

/** Options of `createExtractTextTool`. Each getter receives the run's deps, and is called only when it is needed. */
export interface ExtractTextOptions<TDeps> extends OcrOptions<TDeps> {
  /** The tool can read every key of this bucket, so give each tenant its own. Without one, long text stays inline. */
  readonly getBucket?: (deps: TDeps) => Bucket
  /** The Browser Run binding, which takes the screenshot for `forceOcr` on HTML. */
  readonly getBrowser?: (deps: TDeps) => BrowserBinding | undefined
  /** Text of more UTF-8 bytes than this is returned as a blob ref. The default is 128 KiB. */
  readonly spillThreshold?: number
  /** The maximum uncompressed size of the XML in a DOCX. The default is 32 MiB. */
  readonly maxDocxXmlBytes?: number
  /** The same for an XLSX. The default is 32 MiB, or 8 MiB on Workers. */
  readonly maxXlsxXmlBytes?: number
  /** The same for a PPTX. The default is 32 MiB. */
  readonly maxPptxXmlBytes?: number
  /** The default is `extract_text`. */
  readonly id?: string
}

const TOOL_OPTIONS: OptionFields<ExtractTextOptions<unknown>> = {
  getBucket: option.function,
  getBrowser: option.function,
  getRecognize: option.function,
  getAI: option.function,
  visionModel: option.anything,
  spillThreshold: Schema.optional(required.nonNegativeOrInfinite),
  maxDocxXmlBytes: option.limit,
  maxXlsxXmlBytes: option.limit,
  maxPptxXmlBytes: option.limit,
  id: option.name,
}

const FileRef = Schema.Struct({
  __wfBlobRef: Schema.Literal(true),
  key: Schema.String,
  bytes: Schema.optionalKey(Schema.Int),
  contentType: Schema.optionalKey(Schema.String),
  filename: Schema.optionalKey(Schema.String),
})

const describeFileArgument = (description: string) =>
  Schema.optionalKey(Schema.Union([Schema.String, FileRef]).annotate({ description }))

const Input = Schema.Struct({
  source: describeFileArgument("The file's key, or the blob ref of a downloaded file."),
  content: describeFileArgument("Instead of source: the body of an HTTP response, which is text or a blob ref."),
  mimeType: Schema.optionalKey(Schema.String.annotate({ description: "The file's media type, if it is known." })),
  filename: Schema.optionalKey(Schema.String.annotate({ description: "The file's original name." })),
  forceOcr: Schema.optionalKey(Schema.Boolean.annotate({ description: "Use OCR even if the file has its own text." })),
})

const BlobRef = Schema.Struct({
  __wfBlobRef: Schema.Literal(true),
  key: Schema.String,
  bytes: Schema.optionalKey(Schema.Int),
  chars: Schema.optionalKey(Schema.Int),
  contentType: Schema.optionalKey(Schema.String),
  preview: Schema.optionalKey(Schema.String),
})

const Output = Schema.Struct({
  text: Schema.Union([Schema.String, BlobRef]),
  mode: Schema.Literals(["passthrough", "markdown", "ocr"]),
  meta: Schema.Struct({
    ocr: Schema.Boolean,
    pages: Schema.optionalKey(Schema.Int),
    spilled: Schema.optionalKey(Schema.Boolean),
    notes: Schema.optionalKey(Schema.Array(Schema.String)),
  }),
})

/** The arguments of `extract_text`. */
export type ExtractTextInput = typeof Input.Type

/** The result of `extract_text`. */
export type ExtractTextOutput = typeof Output.Type

/** Creates a tool that returns the text of a stored text, Markdown, HTML, PDF, DOCX, XLSX, PPTX or image file. */
export function createExtractTextTool<TDeps>(options: ExtractTextOptions<TDeps>) {
  assertOptions("createExtractTextTool", TOOL_OPTIONS, options)
  return {
    id: options.id ?? "extract_text",
    kind: "function",
    name: "Extract text",
    description:
      "Reads the text of a stored or downloaded file: plain text, Markdown, HTML, PDF, DOCX, XLSX, PPTX, a scan or an image.",
    // The only write, a spill, is keyed by content, so it is safe to repeat or to simulate.
    sideEffect: "read",
    recovery: "read-only",
    inputSchema: Input,
    outputSchema: Output,
    build: (deps: TDeps) => (input: ExtractTextInput, call?: Partial<ToolCall>) =>
      extractText(input, options, deps, call ?? {}),
  } as const satisfies ToolRegistryEntry<TDeps>
}

async function extractText<TDeps>(
  input: ExtractTextInput,
  options: ExtractTextOptions<TDeps>,
  deps: TDeps,
  { signal, readFile }: Partial<ToolCall>,
): Promise<ExtractTextOutput> {
  signal?.throwIfAborted()
  const createError = createErrorFactory(input.filename || getSourceName(input))
  let bucket: Bucket | undefined
  const getBucket = () => (bucket ??= options.getBucket?.(deps))
  const { bytes, charset, detectType } = await loadSource(input, { getBucket, readFile, createError })
  const findOcr = () => chooseOcr(options, deps, signal)

  let extraction: Extraction
  try {
    const request: ReadRequest = {
      mediaType: await detectType(),
      charset,
      bytes,
      forceOcr: input.forceOcr ?? false,
      signal,
      createError,
      hasOcr: () => findOcr() !== undefined,
      requireOcr: (reason) => requireOcr(findOcr(), reason, createError, signal),
    }
    extraction = await readDocument(request, options, deps)
  } catch (cause) {
    signal?.throwIfAborted()
    if (cause instanceof DocumentError) throw cause
    throw createError(
      "unreadable",
      `the file is damaged, or does not match its name or media type (${getErrorMessage(cause)}).`,
      cause,
    )
  }

  const { mode, pages, notes = [] } = extraction
  const text = await spillIfLarge(extraction.text, options.spillThreshold ?? 128 * 1024, getBucket, createError)
  const meta = {
    ocr: mode === "ocr",
    ...(pages !== undefined && { pages }),
    ...(typeof text !== "string" && { spilled: true }),
    ...(notes.length > 0 && { notes }),
  }
  return { text, mode, meta }
}

async function readDocument<TDeps>(
  request: ReadRequest,
  options: ExtractTextOptions<TDeps>,
  deps: TDeps,
): Promise<Extraction> {
  const { bytes, mediaType, createError } = request
  const format = getFormat(mediaType)
  if (bytes.length === 0 && format !== "text" && format !== "html")
    throw createError("unreadable", "the file is empty.")
  const getXmlLimit = (name: `max${"Docx" | "Xlsx" | "Pptx"}XmlBytes`, defaultBytes: number) => ({
    option: name,
    bytes: options[name] ?? defaultBytes,
  })
  switch (format) {
    case "text":
      return { text: decodeText(request), mode: "passthrough" }
    case "html":
      return readHtml(request, () => options.getBrowser?.(deps))
    case "pdf":
      return readPdf(request)
    case "docx":
      return (await import("./office/docx.ts")).readDocx(
        request,
        getXmlLimit("maxDocxXmlBytes", DOCUMENT_LIMITS.docxXmlBytes),
      )
    case "xlsx":
      return (await import("./office/xlsx.ts")).readXlsx(
        request,
        getXmlLimit("maxXlsxXmlBytes", DOCUMENT_LIMITS.xlsxXmlBytes),
      )
    case "pptx":
      return (await import("./office/pptx.ts")).readPptx(
        request,
        getXmlLimit("maxPptxXmlBytes", DOCUMENT_LIMITS.pptxXmlBytes),
      )
    case "compound-file":
      throw createCompoundFileError(request)
    case "image":
      return { text: await request.requireOcr("the file is an image").read({ bytes, mediaType }), mode: "ocr" }
    case undefined:
      throw createError(
        "unsupported",
        `the media type ${mediaType} is not supported. Convert it to text, HTML, PDF, DOCX, XLSX, PPTX, PNG, JPEG, WebP or GIF.`,
      )
  }
}

/** Prevents a model failure from being reported as a corrupt file. */
function requireOcr(
  ocr: Ocr | undefined,
  reason: string,
  createError: CreateError,
  signal: AbortSignal | undefined,
): Ocr {
  if (!ocr)
    throw createError("needs-ocr", `${reason}, which needs OCR. Set the option visionModel, getAI or getRecognize.`)
  return {
    ...ocr,
    async read(picture) {
      signal?.throwIfAborted()
      try {
        return (await ocr.read(picture)).trim()
      } catch (cause) {
        throw createError("ocr-failed", `OCR failed (${getErrorMessage(cause)}).`, cause)
      }
    },
  }
}
