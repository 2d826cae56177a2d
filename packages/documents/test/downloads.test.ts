import { expect, it } from "vitest"
import { createExtractTextTool } from "weft-sdk/documents"
import { createEngine } from "weft-sdk/engine"
import { agent, graph, http, output, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { ALLOW_LOOPBACK } from "../../../test/support/loopback-api.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { createDownloadGraph, DOWNLOADS, serveFile } from "./downloads.ts"
import { expected } from "./fixtures/expected.ts"
import { expectRejection, readFixture } from "./support.ts"

const extractText = createExtractTextTool({})
const HOST = { ...ALLOW_LOOPBACK, toolRegistry: new Map([[extractText.id, extractText]]) }
const runGraph = async (spec, host = {}) => (await (await openWeft({ ...HOST, ...host })).start(spec)).result()

it.each(DOWNLOADS)("downloads and reads $name, served as $contentType", async ({ body, contentType, result }) => {
  expect(await runGraph({ graph: createDownloadGraph(await serveFile(body, contentType)) })).toEqual(result)
})

it("reads the same file twice from the in-memory engine, with the ref as source", async () => {
  const nodes = {
    download: http("GET", await serveFile(await readFixture("invoice.pdf"))),
    first: tool("extract_text", { source: ref("download", "body") }),
    second: tool("extract_text", { source: ref("download", "body") }),
    o: output(ref("second")),
  }
  const result = await createEngine(createTestConfig(HOST)).run({ graph: graph(nodes) })
  expect(result.output).toEqual(expected["invoice.pdf"])
})

it.each([
  ["the ref", (key) => ({ __wfBlobRef: true, key, filename: "download" })],
  ["only its key", (key) => key],
])("reads a download for an agent that passes %s", async (_, toSource) => {
  function model({ prompt }) {
    if (prompt.at(-1).role === "tool") return { text: prompt.at(-1).content[0].output.value.text }
    const [key] = /weft-file:[^"\\]+/.exec(JSON.stringify(prompt))
    return { toolCalls: [{ name: "extract_text", input: { source: toSource(key) } }] }
  }
  const nodes = {
    download: http("GET", await serveFile(await readFixture("sales.xlsx"))),
    read: agent({ toolIds: ["extract_text"] }),
    o: output(ref("read", "text")),
  }
  expect(await runGraph({ graph: graph(nodes) }, { model })).toBe(expected["sales.xlsx"].text)
})

it("does not read a file that another run received", async () => {
  const weft = await openWeft(HOST)
  const download = http("GET", await serveFile(await readFixture("invoice.pdf")))
  const { body } = await (await weft.start({ graph: graph({ download }) })).result()
  const run = await weft.start({
    graph: graph({ read: tool("extract_text", { source: ref("t", "body") }) }),
    triggerInput: { body },
  })
  await expect(run.result()).rejects.toThrow(/Cannot read .*not that of a file which this run has received/)
})

it("returns long text inline without a bucket", async () => {
  const content = "é".repeat(200_000)
  expect((await extractText.build({})({ content })).text).toBe(content)
})

it.each([
  [{}, "missing", /exactly one of/],
  [{ source: "a", content: "b" }, "missing", /exactly one of/],
  [{ source: "a.pdf" }, "missing", /getBucket is not set/],
  [{ source: "a,b\n1,2" }, "missing", /"source": source is text.*argument content/],
  [{ source: "weft-file:1" }, "forbidden", /only in the run/],
])("rejects the arguments %j", (input, reason, message) =>
  expectRejection(extractText.build({})(input), reason, message),
)
