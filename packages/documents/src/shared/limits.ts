export const MIB = 1024 * 1024

const IS_WORKER = navigator.userAgent === "Cloudflare-Workers"

/** The input limits of `extract_text`. A Worker has 128 MB for the file, its parsed form and its text. */
export const DOCUMENT_LIMITS = {
  /** Any file, and any text that the resolver reads back. */
  fileBytes: 20 * MIB,
  htmlBytes: 5 * MIB,
  /** The defaults for the unpacked XML of an Office file. A workbook takes about 10 times that in memory. */
  docxXmlBytes: 32 * MIB,
  xlsxXmlBytes: (IS_WORKER ? 8 : 32) * MIB,
  pptxXmlBytes: 32 * MIB,
  pdfPages: 1000,
  /** Pages of one PDF that need OCR, since each is a paid model call. */
  ocrPages: 50,
  /** One image inside a PDF. A4 at 400 dpi fits. */
  scanPixels: 16_000_000,
} as const
