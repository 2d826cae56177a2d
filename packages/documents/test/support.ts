import { readFile } from "node:fs/promises"
import { expect } from "vitest"
import { createExtractTextTool } from "weft-sdk/documents"

export const readFixture = (name) => readFile(new URL(`fixtures/${name}`, import.meta.url))

/** Calls the tool on a file with the given content, and never spills. */
export function extractContent(source, content, options = {}) {
  const bytes = new Uint8Array(Buffer.from(content))
  const bucket = { get: async () => ({ size: bytes.length, arrayBuffer: async () => bytes.buffer }) }
  return createExtractTextTool({ getBucket: () => bucket, spillThreshold: Infinity, ...options }).build({})({ source })
}

export const expectRejection = (result, reason, message) =>
  expect(result).rejects.toMatchObject({ _tag: "DocumentError", reason, message: expect.stringMatching(message) })

/** A Markdown table whose first row is the header. */
export const formatTable = (header, ...rows) =>
  [header, header.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n")

/** A PDF of identical pages. It has no cross-reference table, which readers rebuild. */
export const buildPdf = (pages, content) => `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count ${pages}/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>
/Kids[${Array.from({ length: pages }, (_, i) => `${i + 4} 0 R`).join(" ")}]>> endobj
3 0 obj <</Length ${content.length}>> stream\n${content}\nendstream endobj
${Array.from({ length: pages }, (_, i) => `${i + 4} 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 800 800]/Contents 3 0 R>> endobj`).join("\n")}
trailer <</Root 1 0 R>>`
