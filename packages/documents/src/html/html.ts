import { getErrorMessage } from "#internal/core"
import { checkSize, createCharCounter, type CreateError } from "../shared/document-error.ts"
import { DOCUMENT_LIMITS } from "../shared/limits.ts"
import type { Picture } from "../shared/ocr.ts"
import type { Extraction, ReadRequest } from "../shared/reader.ts"
import { decodeText } from "../shared/text.ts"

/** The part of Cloudflare's Browser Run binding that takes a screenshot. */
export interface BrowserBinding {
  quickAction(
    action: "screenshot",
    options: {
      html: string
      setJavaScriptEnabled: boolean
      allowRequestPattern: string[]
      screenshotOptions: { type: "png"; fullPage: boolean }
    },
  ): Promise<{ ok: boolean; status: number; arrayBuffer(): Promise<ArrayBuffer> }>
}

async function toMarkdown(html: string, createError: CreateError): Promise<string> {
  if (/<table/i.test(html))
    html = (await import("./html-tables.ts")).normalizeTables(html, createCharCounter(createError))
  const { htmlToMarkdown } = await import("@mdream/js")
  // An image can be megabytes of inline data, and none of it is text.
  return htmlToMarkdown(html, { plugins: { filter: { exclude: ["img"] } } }).trim()
}

export async function readHtml(
  request: ReadRequest,
  getBrowser: () => BrowserBinding | undefined,
): Promise<Extraction> {
  const { bytes, forceOcr, createError, requireOcr } = request
  checkSize("the HTML", bytes.length, DOCUMENT_LIMITS.htmlBytes, createError)
  const html = decodeText(request)
  if (!forceOcr) return { text: await toMarkdown(html, createError), mode: "markdown" }

  const browser = getBrowser()
  if (!browser) throw createError("needs-ocr", "forceOcr reads a screenshot of HTML. Set the option getBrowser.")
  const ocr = requireOcr("forceOcr is set")
  const picture = await takeScreenshot(browser, html).catch((cause: unknown) => {
    throw createError("ocr-failed", `the screenshot failed (${getErrorMessage(cause)}).`, cause)
  })
  return { text: await ocr.read(picture), mode: "ocr" }
}

async function takeScreenshot(browser: BrowserBinding, html: string): Promise<Picture> {
  // The HTML is untrusted, so scripts are disabled and only `data:` URLs load.
  const response = await browser.quickAction("screenshot", {
    html,
    setJavaScriptEnabled: false,
    allowRequestPattern: ["^data:"],
    screenshotOptions: { type: "png", fullPage: true },
  })
  if (!response.ok) throw new Error(`status ${response.status}`)
  return { bytes: new Uint8Array(await response.arrayBuffer()), mediaType: "image/png" }
}
