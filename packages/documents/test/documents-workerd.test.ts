import { readFile } from "node:fs/promises"
import { decode } from "fast-png"
import { zipSync } from "fflate"
import { afterAll, beforeAll, expect, it } from "vitest"
import { createTestHarness } from "wrangler"
import { createDownloadGraph, DOWNLOADS, serveFile } from "./downloads.ts"
import { expected } from "./fixtures/expected.ts"

const fixtureUrl = (name) => new URL(`fixtures/${name}`, import.meta.url)
const harness = createTestHarness({ workers: [{ configPath: fixtureUrl("wrangler.jsonc") }] })
beforeAll(() => harness.listen())
afterAll(() => harness.close())

const post = async (value) => (await harness.fetch("/", { method: "POST", body: JSON.stringify(value) })).json()

async function extract(body, contentType = "application/octet-stream", input = {}) {
  const source = `uploads/${crypto.randomUUID()}`
  await harness.fetch(`/${source}`, { method: "PUT", body, headers: { "content-type": contentType } })
  return post({ source, ...input })
}
const extractFixture = async (filename) => extract(await readFile(fixtureUrl(filename)), undefined, { filename })

it.each(Object.keys(expected))("reads %s from R2", async (name) => {
  expect(await extractFixture(name)).toEqual(expected[name])
})

it.each(["invoice.pdf", "policy.docx"])("recognises %s without a name or type", async (name) => {
  expect(await extract(await readFile(fixtureUrl(name)))).toEqual(expected[name])
})

it.each(DOWNLOADS)("downloads and reads $name, served as $contentType", async ({ body, contentType, result }) => {
  const graph = createDownloadGraph(await serveFile(body, contentType))
  const response = await harness.fetch("/run", { method: "POST", body: JSON.stringify({ graph }) })
  expect(await response.json()).toEqual(result)
})

it("uses the type and charset stored with the object", async () => {
  const bytes = Buffer.from("<h1>Caf\xe9 \x80</h1>", "latin1")
  expect((await extract(bytes, "text/html; charset=windows-1252")).text).toBe("# Café €")
})

it.each([
  ["a JPEG", "mixed.pdf", 400],
  ["a fax-compressed", "fax-scan.pdf", 2000],
])("decodes %s scan for OCR", async (_, name, height) => {
  const { text } = await extractFixture(name)
  const picture = decode(Uint8Array.from(text.split("\n").at(-1).split(","), Number))
  expect(picture.height).toBe(height)
  expect(picture.data[0]).toBeGreaterThan(240)
  expect(picture.data.some((grey) => grey < 50)).toBe(true)
})

it("spills long text to R2 and resolves it, but resolves no upload", async () => {
  const long = "é".repeat(600_000)
  const { text: ref } = await extract(long, "text/plain")
  expect(ref).toMatchObject({ __wfBlobRef: true, bytes: 1_200_000 })
  expect(await post(ref)).toBe(long)
  expect((await post({ ...ref, key: "uploads/other" })).error).toMatch(/reads only/)
})

it("limits a workbook to what a Worker's memory holds", async () => {
  const xlsx = zipSync({ "xl/workbook.xml": new Uint8Array(9 * 1024 * 1024) }, { level: 1 })
  expect((await extract(xlsx)).error).toMatch(/maxXlsxXmlBytes.* is 9 MiB, and the limit is 8 MiB/)
})

it("rejects bad files and continues", async () => {
  expect((await extractFixture("locked.pdf")).error).toMatch(/"locked.pdf".*password/)
  expect((await extractFixture("locked.xlsx")).error).toMatch(/"locked.xlsx".*password/)
  expect((await extract("%PDF-1.4 cut", "application/pdf")).error).toMatch(/damaged/)
  expect((await extract(new Uint8Array(21 * 1024 * 1024))).error).toMatch(/21 MiB, and the limit is 20 MiB/)
  expect((await post({ source: "absent" })).error).toMatch(/nothing at the key "absent"/)
  expect(await extractFixture("invoice.pdf")).toEqual(expected["invoice.pdf"])
})
