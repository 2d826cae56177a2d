// The downloads that are tested on Node and on workerd.
import { graph, http, ref, tool } from "../../../test/support/graphs.ts"
import { startApi } from "../../../test/support/loopback-api.ts"
import { expected } from "./fixtures/expected.ts"
import { readFixture } from "./support.ts"

const OCTET_STREAM = "application/octet-stream"
const CSV = "team,wins\nnörth,3\n"
const CSV_RESULT = { text: CSV, mode: "passthrough", meta: { ocr: false } }

const describeFixture = async (name, contentType) => ({
  name,
  contentType,
  body: await readFixture(name),
  result: expected[name],
})

export const DOWNLOADS = [
  await describeFixture("invoice.pdf", "application/pdf"),
  await describeFixture("terms.docx", OCTET_STREAM),
  await describeFixture("sales.xlsx", OCTET_STREAM),
  await describeFixture("review.pptx", "application/zip"),
  await describeFixture("page.html", "text/html; charset=utf-8"),
  { name: "a CSV", contentType: "text/csv", body: CSV, result: CSV_RESULT },
  { name: "a UTF-16 CSV", contentType: OCTET_STREAM, body: Buffer.from(`\ufeff${CSV}`, "utf16le"), result: CSV_RESULT },
  { name: "a UTF-16 CSV", contentType: "text/csv", body: Buffer.from(`\ufeff${CSV}`, "utf16le"), result: CSV_RESULT },
]

/** Returns a URL that has no file extension. */
export async function serveFile(body, contentType = OCTET_STREAM) {
  const api = await startApi(() => new Response(body, { headers: { "content-type": contentType } }))
  return `${api.url}/download`
}

export const createDownloadGraph = (url) =>
  graph({ download: http("GET", url), read: tool("extract_text", { content: ref("download", "body") }) })
