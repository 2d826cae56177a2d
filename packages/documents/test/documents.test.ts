import { cp, mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createAnthropic } from "@ai-sdk/anthropic"
import * as Schema from "effect/Schema"
import { decode } from "fast-png"
import { unzipSync, zipSync } from "fflate"
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest"
import { createExtractTextTool, createR2BlobResolver, DOCUMENT_LIMITS } from "weft-sdk/documents"
import { createEngine, makeBlobRef } from "weft-sdk/engine"
import { graph, output, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { scriptedModel } from "weft-sdk/eval"
import { startProviderServer } from "../../../test/support/providers/index.ts"
import { createFileBucket } from "../../node/src/files/file-bucket.ts"
import { expected } from "./fixtures/expected.ts"
import { buildPdf, expectRejection, readFixture } from "./support.ts"

const directory = await mkdtemp(join(tmpdir(), "weft-documents-"))
const bucket = createFileBucket(directory)
const getBucket = (deps) => deps.bucket
beforeAll(() => cp(new URL("fixtures", import.meta.url), directory, { recursive: true }))
afterAll(() => rm(directory, { recursive: true }))

async function extract(input, options = {}, signal = new AbortController().signal) {
  const tool = createExtractTextTool({ getBucket, ...options })
  const args = Schema.decodeUnknownSync(tool.inputSchema)(input)
  const output = await tool.build({ bucket })(args, { signal })
  expect(Schema.decodeUnknownSync(tool.outputSchema)(output)).toEqual(output)
  return output
}

async function upload(content, input = {}, options = {}) {
  const source = `uploads/${crypto.randomUUID()}`
  await bucket.put(source, content)
  return extract({ source, ...input }, options)
}

function createFakeOcr(text = "Receipt 42") {
  const recognize = vi.fn(async (_picture) => text)
  return { recognize, options: { getRecognize: () => recognize } }
}

it("describes itself as a function tool that is safe to repeat", () => {
  expect(createExtractTextTool({ getBucket })).toMatchObject({
    id: "extract_text",
    kind: "function",
    recovery: "read-only",
  })
  expect(createExtractTextTool({ getBucket, id: "read_file" }).id).toBe("read_file")
})

describe("formats", () => {
  it.each(Object.keys(expected))("reads %s", async (source) => {
    expect(await extract({ source })).toEqual(expected[source])
  })

  it.each(["invoice.pdf", "policy.docx", "sales.xlsx", "review.pptx"])(
    "recognises %s without a name or a useful type",
    async (name) => {
      expect(await upload(await readFixture(name), { mimeType: "application/octet-stream" })).toEqual(expected[name])
    },
  )

  it.each(["invoice.pdf", "sales.xlsx"])("recognises %s under another format's name and type", async (name) => {
    expect(await upload(await readFixture(name), { filename: "export.docx", mimeType: "text/csv" })).toEqual(
      expected[name],
    )
  })

  it.each([
    ["# Notes\r\n\r\n*é*\n", { filename: "NOTES.MD" }],
    ["<b>source</b>", { filename: "page.html", mimeType: "Text/Plain" }],
    ["BMI,age\n22,40", { filename: "data.csv", mimeType: "application/vnd.ms-excel" }],
    ['{"a":1}', {}],
    ["", {}],
  ])("passes %j through", async (text, input) => {
    expect(await upload(text, input)).toEqual({ text, mode: "passthrough", meta: { ocr: false } })
  })

  it.each([
    ["text/plain", Buffer.from("\ufeffCafé €")],
    ["text/plain; charset=windows-1252", Buffer.from("Caf\xe9 \x80", "latin1")],
    ['text/plain;charset="UTF-16"', Buffer.from("\ufeffCafé €", "utf16le")],
    ["text/csv", Buffer.from("\ufeffCafé €", "utf16le")],
    ["text/html", Buffer.from("\ufeff<p>Café €", "utf16le").swap16()],
    ["application/octet-stream", Buffer.from("\ufeffCafé €", "utf16le")],
    ["text/plain; charset=windows-1252", Buffer.from("\ufeffCafé €")],
  ])("decodes %s", async (mimeType, bytes) => {
    expect((await upload(bytes, { mimeType })).text).toBe("Café €")
  })
})

describe("bad files", () => {
  it.each([
    ["notes.txt", "unreadable", /not valid utf-8.*charset=/, Buffer.from("Caf\xe9 au lait", "latin1")],
    ["cut.pdf", "unreadable", /damaged.*Invalid PDF/, "%PDF-1.4\n1 0 obj"],
    ["empty.pdf", "unreadable", /is empty/, ""],
    ["text.docx", "unreadable", /damaged.*zip/, "only text, renamed to look like a document"],
    ["other.docx", "unreadable", /main document part/, zipSync({ "a.xml": Buffer.from("<a/>") })],
    [
      "files.zip",
      "unsupported",
      /media type application\/zip is not supported/,
      zipSync({ "a.txt": Buffer.from("a") }),
    ],
    ["big.html", "too-large", /limit is 5 MiB/, "x".repeat(DOCUMENT_LIMITS.htmlBytes + 1)],
    ["long.pdf", "too-large", /1001 pages/, buildPdf(1001, "")],
  ])("names %s and the cause", async (filename, reason, message, content) => {
    await expectRejection(upload(content, { filename }), reason, new RegExp(`"${filename}": .*${message.source}`))
  })

  it.each([
    ["absent.pdf", "missing", /nothing at the key "absent.pdf"/],
    ["locked.pdf", "unreadable", /"locked.pdf".*password/],
    ["locked.xlsx", "unreadable", /"locked.xlsx".*encrypted with a password/],
    ["legacy.xls", "unsupported", /legacy binary Office format \(\.xls\).*Save the file as \.xlsx/],
    ["blank.pdf", "unreadable", /has no text/],
    ["receipt.png", "needs-ocr", /an image.*visionModel/],
    ["fax-scan.pdf", "needs-ocr", /a scan.*visionModel/],
  ])("rejects %s as %s", (source, reason, message) => expectRejection(extract({ source }), reason, message))

  it("rejects a large file without reading it", async () => {
    const object = { size: 2 ** 30, arrayBuffer: vi.fn(), body: { cancel: vi.fn() } }
    const result = extract({ source: "huge.pdf" }, { getBucket: () => ({ get: async () => object }) })
    await expectRejection(result, "too-large", /1024 MiB, and the limit is 20 MiB/)
    expect(object.arrayBuffer).not.toHaveBeenCalled()
    expect(object.body.cancel).toHaveBeenCalled()
  })

  it("rejects a small DOCX that unpacks to too much, unless the host allows it", async () => {
    const parts = unzipSync(await readFixture("policy.docx"))
    const docx = zipSync({ ...parts, "padding.xml": new Uint8Array(DOCUMENT_LIMITS.docxXmlBytes) }, { level: 1 })
    await expectRejection(upload(docx, { filename: "a.docx" }), "too-large", /unpacked XML/)
    expect(await upload(docx, { filename: "a.docx" }, { maxDocxXmlBytes: 4e7 })).toEqual(expected["policy.docx"])
  })

  it("rejects too many scanned pages before any OCR call", async () => {
    const { recognize, options } = createFakeOcr()
    const scan = buildPdf(51, "800 0 0 800 0 0 cm BI /W 2 /H 2 /CS /G /BPC 8 ID abcd EI")
    await expectRejection(upload(scan, {}, options), "too-large", /more than 50/)
    expect(recognize).not.toHaveBeenCalled()
  })
})

describe("OCR", () => {
  async function visionModel(reply) {
    const server = await startProviderServer(() => reply)
    onTestFinished(() => server.close())
    return { server, model: createAnthropic({ baseURL: server.baseURL, apiKey: "test" })("claude-sonnet-4-5") }
  }
  const dataUrl = async (type, name) => `data:${type};base64,${(await readFixture(name)).toString("base64")}`

  it("fails when the model's reply ends for an unknown reason", async () => {
    const model = scriptedModel({ text: "Rece", finishReason: "other" })
    await expect(extract({ source: "receipt.png" }, { visionModel: model })).rejects.toThrow("ended early")
  })

  it("reads only the scanned pages of a PDF, stamped or not, and keeps their order", async () => {
    const { recognize, options } = createFakeOcr()
    expect(await extract({ source: "mixed.pdf" }, options)).toEqual({
      text: "Cover letter\n\nReceipt 42",
      mode: "ocr",
      meta: { ocr: true, pages: 3, notes: ["No text was found on pages: 3."] },
    })
    expect(recognize).toHaveBeenCalledOnce()
  })

  it("lists the unread pages when there is no OCR", async () => {
    const { text, meta } = await extract({ source: "mixed.pdf" })
    expect(text).toBe("Cover letter\n\nScanned with an app")
    expect(meta.notes[0]).toMatch(/No OCR.*: 2\./)
  })

  it("paints the strips and layers of a page into one picture", async () => {
    const { recognize, options } = createFakeOcr()
    await extract({ source: "layered-scan.pdf" }, options)
    const { width, height, data } = decode(recognize.mock.calls[0][0].bytes)
    expect([width, height]).toEqual([30, 40])
    expect([data[19 * 30], data[20 * 30], data[30 * 30 + 5], data.at(-1)]).toEqual([0, 128, 0, 128])
  })

  it("sends an image to an AI SDK model", async () => {
    const { server, model } = await visionModel({ text: "Receipt 42\n" })
    const output = await extract({ source: "receipt.png" }, { visionModel: () => model })
    expect(output).toEqual({ text: "Receipt 42", mode: "ocr", meta: { ocr: true } })
    expect(server.requests[0].images).toEqual([await dataUrl("image/png", "receipt.png")])
  })

  it("sends a whole PDF to an AI SDK model when forced", async () => {
    const { server, model } = await visionModel({ text: "As seen" })
    const output = await extract({ source: "invoice.pdf", forceOcr: true }, { visionModel: model })
    expect(output).toEqual({ text: "As seen", mode: "ocr", meta: { ocr: true, pages: 2 } })
    expect(server.requests[0].messages[0].files).toEqual([await dataUrl("application/pdf", "invoice.pdf")])
  })

  it("adds a note when forced OCR finds no scan to read", async () => {
    const { meta } = await extract({ source: "invoice.pdf", forceOcr: true }, createFakeOcr().options)
    expect(meta).toMatchObject({ ocr: false, notes: ["Pages that are not scans kept their own text."] })
  })

  it.each([
    [/output limit/, { text: "Rece", truncated: true }],
    [/Bad key/, { error: { status: 401, message: "Bad key" } }],
  ])("fails with %s instead of returning part of the text", async (message, reply) => {
    const { model } = await visionModel(reply)
    await expectRejection(extract({ source: "fax-scan.pdf" }, { visionModel: model }), "ocr-failed", message)
  })

  it.each([
    [{}, "@cf/meta/llama-4-scout-17b-16e-instruct", { response: "Receipt 42" }],
    [{ visionModel: "@cf/newer" }, "@cf/newer", { choices: [{ message: { content: "Receipt 42" } }] }],
  ])("sends an image to Workers AI (%j)", async (options, model, answer) => {
    const run = vi.fn(async (_model, _inputs) => answer)
    expect((await extract({ source: "receipt.png" }, { ...options, getAI: () => ({ run }) })).text).toBe("Receipt 42")
    expect(run.mock.calls[0][0]).toBe(model)
    expect(run.mock.calls[0][1].messages[0].content[0].image_url.url).toBe(await dataUrl("image/png", "receipt.png"))
  })

  it.each([
    [/returned no text/, {}],
    [/output limit/, { response: "Rece", usage: { completion_tokens: 8192 } }],
  ])("fails when Workers AI %s", (message, answer) =>
    expectRejection(
      extract({ source: "receipt.png" }, { getAI: () => ({ run: async () => answer }) }),
      "ocr-failed",
      message,
    ),
  )

  it("reads a screenshot of HTML when forced, with scripts and requests off", async () => {
    const quickAction = vi.fn(async (_action, _options) => new Response(await readFixture("receipt.png")))
    const input = { source: "page.html", forceOcr: true }
    const options = { ...createFakeOcr().options, getBrowser: () => ({ quickAction }) }
    expect(await extract(input, options)).toMatchObject({ text: "Receipt 42", mode: "ocr" })
    expect(quickAction.mock.calls[0][1]).toMatchObject({ setJavaScriptEnabled: false, allowRequestPattern: ["^data:"] })

    quickAction.mockResolvedValue(new Response(null, { status: 429 }))
    await expectRejection(extract(input, options), "ocr-failed", /status 429/)
    await expectRejection(extract(input, createFakeOcr().options), "needs-ocr", /getBrowser/)
  })

  it("rejects with the abort's reason", async () => {
    const run = new AbortController()
    const getRecognize =
      () =>
      async (_, { signal }) => {
        run.abort(new Error("cancelled"))
        signal.throwIfAborted()
      }
    await expect(extract({ source: "mixed.pdf" }, { getRecognize }, run.signal)).rejects.toThrow(/^cancelled$/)
  })
})

describe("spilled text", () => {
  const resolve = (ref) => createR2BlobResolver({ getBucket })(ref, { bucket })

  it("stays inline up to 128 KiB, and above that becomes a ref that resolves", async () => {
    const atLimit = "é".repeat(64 * 1024)
    expect((await upload(atLimit)).text).toBe(atLimit)

    const { text: ref, meta } = await upload(`${atLimit}!`)
    expect(meta.spilled).toBe(true)
    expect(ref).toMatchObject({ bytes: 128 * 1024 + 1, chars: 64 * 1024 + 1, preview: "é".repeat(500) })
    expect(await resolve(ref)).toBe(`${atLimit}!`)
  })

  it("gets the same key on a retry, and another for other text", async () => {
    const getKey = async (text) => (await upload(text, {}, { spillThreshold: 0 })).text.key
    expect(await getKey("one")).toBe(await getKey("one"))
    expect(await getKey("one")).not.toBe(await getKey("two"))
  })

  it.each([
    "page.html",
    "extracted-text",
    "extracted-text/",
    "extracted-text/..",
    "extracted-text/../page.html",
    "extracted-text/..\\page.html",
    "extracted-text/%2e%2e%2fpage.html",
    "extracted-text/a.txt\n",
    "extracted-text-private/a.txt",
    "/extracted-text/a.txt",
  ])("is all that the resolver reads: not %j", (key) =>
    expectRejection(resolve(makeBlobRef({ key })), "forbidden", /reads only/),
  )

  it("is rejected by its key once it has changed", async () => {
    const { text: ref } = await upload("amount: 100", {}, { spillThreshold: 0 })
    await bucket.put(ref.key, new TextEncoder().encode("amount: 900"))
    await expectRejection(resolve(ref), "unreadable", new RegExp(`${ref.key}.*does not match the SHA-256`))
  })

  it("is named when it is gone", () =>
    expectRejection(resolve(makeBlobRef({ key: "extracted-text/gone.txt" })), "missing", /gone\.txt/))
})

it("passes spilled text to a later node, through the engine", async () => {
  const config = createTestConfig({
    buildRunDeps: () => ({ bucket }),
    resolveBlobRef: createR2BlobResolver({ getBucket }),
  })
  config.toolRegistry.set("extract_text", createExtractTextTool({ getBucket, spillThreshold: 10 }))
  const nodes = {
    read: tool("extract_text", { source: "invoice.pdf" }),
    use: tool("echo", { text: ref("read", "text") }),
    o: output(ref("use", "text")),
  }
  const result = await createEngine(config).run({ graph: graph(nodes) })
  expect(result.steps[1].output.meta.spilled).toBe(true)
  expect(result.output).toBe(expected["invoice.pdf"].text)
})
