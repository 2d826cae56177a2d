import type { PDFDocumentProxy } from "unpdf/pdfjs"
import { createCharCounter } from "../shared/document-error.ts"
import { DOCUMENT_LIMITS } from "../shared/limits.ts"
import { renderPageImage } from "./page-image.ts"
import { createPageFormatter } from "./page-text.ts"
import type { Extraction, ReadRequest } from "../shared/reader.ts"

/** A scanned page often has a short text overlay, such as a page number or a scanner's watermark. */
const MAX_OVERLAY_CHARS = 100

export async function readPdf(request: ReadRequest): Promise<Extraction> {
  const pdf = await openPdf(request)
  try {
    if (pdf.numPages > DOCUMENT_LIMITS.pdfPages) {
      throw request.createError(
        "too-large",
        `the PDF has ${pdf.numPages} pages, and the limit is ${DOCUMENT_LIMITS.pdfPages}.`,
      )
    }
    if (request.forceOcr) {
      checkOcrPages(pdf.numPages, request)
      const ocr = request.requireOcr("forceOcr is set")
      if (ocr.acceptsPdf) return { text: await ocr.read(request), mode: "ocr", pages: pdf.numPages }
    }
    return await readPages(pdf, request)
  } finally {
    await pdf.loadingTask.destroy()
  }
}

async function openPdf({ bytes, forceOcr, createError }: ReadRequest): Promise<PDFDocumentProxy> {
  const { getDocumentProxy } = await import("unpdf")
  try {
    // PDF.js detaches the buffer that it receives, and forced OCR may still need the bytes.
    return await getDocumentProxy(forceOcr ? bytes.slice() : bytes, {
      verbosity: 0,
      maxImageSize: DOCUMENT_LIMITS.scanPixels,
      isOffscreenCanvasSupported: false,
      isImageDecoderSupported: false,
    })
  } catch (cause) {
    if (!(cause instanceof Error && cause.name === "PasswordException")) throw cause
    throw createError("unreadable", "the PDF is protected by a password. Upload a copy without one.", cause)
  }
}

async function readPages(pdf: PDFDocumentProxy, request: ReadRequest): Promise<Extraction> {
  const { extractImages } = await import("unpdf")
  const { texts, scans } = await classifyPages(pdf, request)
  const notes = []
  let mode: Extraction["mode"] = "markdown"

  // Without OCR, an image-only cover page must not fail the whole document.
  if (!request.hasOcr() && scans.length > 0 && scans.length < texts.length) {
    notes.push(`No OCR is configured, so the images on these pages were not read: ${scans.join(", ")}.`)
  } else if (scans.length > 0) {
    const ocr = request.requireOcr("the PDF is a scan")
    mode = "ocr"
    for (const page of scans) {
      const picture = await renderPageImage(await extractImages(pdf, page))
      await pdf.cleanup()
      const text = picture && (await ocr.read(picture))
      if (text) texts[page - 1] = text
    }
  }

  const blank = texts.flatMap((text, index) => (text ? [] : index + 1))
  if (blank.length === texts.length && scans.length === 0) {
    const limit = `${DOCUMENT_LIMITS.scanPixels / 1e6} megapixels`
    const fix = "If it is not blank, set forceOcr and use an AI SDK model as visionModel."
    throw request.createError("unreadable", `the PDF has no text, and no image of up to ${limit}. ${fix}`)
  }
  if (blank.length > 0) notes.push(`No text was found on pages: ${blank.join(", ")}.`)
  if (request.forceOcr && scans.length < texts.length) notes.push("Pages that are not scans kept their own text.")
  const text = texts.filter(Boolean).join("\n\n")
  return { text, mode, pages: pdf.numPages, notes }
}

/** The text of every page and the numbers of the scanned ones, found before any OCR call. */
async function classifyPages(pdf: PDFDocumentProxy, request: ReadRequest) {
  const { inspectPages } = await import("unpdf")
  const formatPage = createPageFormatter(createCharCounter(request.createError))
  const texts: string[] = []
  const scans: number[] = []
  for (let page = 1; page <= pdf.numPages; page++) {
    request.signal?.throwIfAborted()
    const { items } = await (await pdf.getPage(page)).getTextContent()
    const text = formatPage(items.filter((item) => "str" in item))
    texts.push(text)
    if (text.length > MAX_OVERLAY_CHARS && !request.forceOcr) continue

    const coverage = (await inspectPages(pdf, { pages: [page] })).pages[0]?.imageCoverage ?? 0
    await pdf.cleanup()
    if (coverage > (text ? 0.5 : 0)) scans.push(page)
    if (request.hasOcr()) checkOcrPages(scans.length, request)
  }
  return { texts, scans }
}

function checkOcrPages(count: number, { createError }: ReadRequest): void {
  if (count <= DOCUMENT_LIMITS.ocrPages) return
  throw createError(
    "too-large",
    `more than ${DOCUMENT_LIMITS.ocrPages} of its pages need OCR. Split it into smaller files.`,
  )
}
