import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join, relative } from "node:path"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { expect, it } from "vitest"
import { getRejection, findStep, waitForStatus, waitForOpenWaits, waitUntil } from "../../../test/conformance/wait.ts"
import { graph, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, hangForever } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const LARGE = { amount: 100, padding: "x".repeat(200_000) }
const receive = node("wait", { channel: "go" })

/** The only blob under `prefix`. */
function findBlob(weft, prefix) {
  const directory = join(`${weft.database}.blobs`, prefix)
  const { parentPath, name } = readdirSync(directory, { recursive: true, withFileTypes: true }).find((entry) =>
    entry.isFile(),
  )
  const file = join(parentPath, name)
  const text = readFileSync(file, "utf8")
  function restore() {
    rmSync(file, { recursive: true, force: true })
    writeFileSync(file, text)
  }
  return { key: relative(`${weft.database}.blobs`, file), file, text, restore }
}

const changeByte = ({ file, text }) => writeFileSync(file, text.replace("100", "900"))

const DAMAGE = [
  ["changed", changeByte, "is damaged"],
  ["truncated", ({ file, text }) => writeFileSync(file, text.slice(0, 1000)), "is damaged"],
  ["missing", ({ file }) => rmSync(file), "is missing"],
  ["unreadable", ({ file }) => (rmSync(file), mkdirSync(file)), "could not be read"],
]
const SOURCES = {
  "step output": { source: tool("load") },
  input: { source: node("passthrough"), triggerInput: LARGE },
  snapshot: { source: tool("echo", LARGE), prefix: "snapshots" },
}

it.each(Object.keys(SOURCES).flatMap((name) => DAMAGE.map((damage) => [name, ...damage])))(
  "a %s blob that is %s fails its run by name, and the run resumes once it is restored",
  async (name, _damageName, damage, problem) => {
    const { source, triggerInput, prefix } = SOURCES[name]
    const load = createRecordingTool(() => LARGE)
    const first = await openWeft({ tools: { load } })
    const nodes = { source, receive, o: output(ref("source", "amount")) }
    const { id } = await first.start({ graph: graph(nodes), triggerInput })
    await waitForStatus(first.getRun(id), "waiting")
    await first.close()
    const blob = findBlob(first, prefix ?? id)
    damage(blob)

    const weft = await openWeft({ tools: { load } }, { database: first.database })
    const run = weft.getRun(id)
    await run.sendChannel("go")
    const expected = `The blob "${blob.key}" ${String(problem)}`
    expect((await getRejection(run.result())).message).toContain(expected)
    expect(await getRejection(run.resume())).toMatchObject({ _tag: "StorageError", blobKey: blob.key })
    expect(await (await weft.start({ graph: graph({}), triggerInput: 1 })).result()).toBe(1)
    expect((await weft.listRuns()).map(({ status }) => status)).toEqual(["completed", "failed"])

    blob.restore()
    expect(await (await run.resume()).result()).toBe(100)
    expect(load.calls).toHaveLength(name === "step output" ? 1 : 0)
  },
)

it("a decision that woke a run with a damaged blob is not asked for again", async () => {
  const first = await openWeft({ tools: { load: () => LARGE } })
  const nodes = { load: tool("load"), ask: node("approval", { title: "Pay?" }), o: output(ref("load", "amount")) }
  const [wait] = await waitForOpenWaits(first, await first.start({ graph: graph(nodes) }))
  await first.close()
  const blob = findBlob(first, wait.runId)
  changeByte(blob)
  const weft = await openWeft({ tools: { load: hangForever } }, { database: first.database })
  await weft.decide(wait.id, { approved: true, decidedBy: "user-7" })
  const run = weft.getRun(wait.runId)
  expect((await getRejection(run.result())).message).toContain(blob.key)

  blob.restore()
  const resumed = await run.resume()
  expect(await resumed.result()).toBe(100)
  expect((await findStep(resumed, "ask")).meta).toEqual({ title: "Pay?", approved: true, decidedBy: "user-7" })
})

it("onRunFailed reports a damaged input", async () => {
  const errors = []
  const weft = await openWeft({ onRunFailed: (_context, { error }) => void errors.push(error) })
  const run = await weft.start({ graph: graph({}), triggerInput: LARGE, queue: "elsewhere" })
  const blob = findBlob(weft, run.id)
  changeByte(blob)
  weft.adopt(run.id)
  await waitUntil(() => expect(errors).toEqual([expect.stringContaining(`"${blob.key}" is damaged`)]))
})

it("a damaged blob does not fail the list of waits", async () => {
  const weft = await openWeft({ tools: { pay: hangForever } })
  const run = await weft.start({ graph: graph({ pay: tool("pay", {}, { timeoutMs: 20 }) }) })
  const [{ id }] = await waitForOpenWaits(weft, run)
  await weft.reconcile(id, { outcome: "succeeded", output: LARGE })
  const blob = findBlob(weft, run.id)
  changeByte(blob)
  expect(await weft.listWaits({ status: "all" })).toMatchObject([{ id, blobError: expect.stringContaining(blob.key) }])
})

it("a damaged blob does not fail the list of a tool's calls", async () => {
  const weft = await openWeft({ tools: { load: () => LARGE } })
  const start = () => weft.start({ graph: graph({ l: tool("load"), o: output(ref("l", "amount")) }) })
  const [damaged, intact] = [await start(), await start()]
  await Promise.all([damaged.result(), intact.result()])
  changeByte(findBlob(weft, damaged.id))
  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
  expect((await client.listToolInvocations({ toolId: "load" })).map(({ runId }) => runId)).toEqual([intact.id])
})
