import { expect, it } from "vitest"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection, waitForOpenWaits, waitForStatus, waitUntil } from "../../../test/conformance/wait.ts"
import { each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const ask = node("approval", { title: "Go?" })
const pay = tool("pay", { n: ref("item") })
const range = (length) => Array.from({ length }, (_, index) => index)
const approveAll = (weft, waits) => Promise.all(waits.map(({ id }) => weft.decide(id, { approved: true })))
const countWorkerEntries = async ({ db }) =>
  (await db.driver.batch([{ text: "SELECT key FROM wf_run_entry WHERE key LIKE '%/worker:%'", params: [] }]))[0].length

function createCountingTool() {
  const counts = { active: 0, max: 0 }
  const run = async ({ n }) => {
    counts.max = Math.max(counts.max, ++counts.active)
    await new Promise((resolve) => setTimeout(resolve, 2))
    counts.active--
    return n
  }
  return { counts, pay: createRecordingTool(run) }
}

it("opens the approvals of 1,000 items, with one journal entry for each item beyond concurrency", async () => {
  const { counts, ...tools } = createCountingTool()
  const weft = await openWeft({ tools })
  const run = await weft.start({ graph: graph({ loop: each(ref("t"), { ask, pay }) }), triggerInput: range(1000) })
  await approveAll(weft, await waitForOpenWaits(weft, run, 1000))
  expect(await run.result()).toEqual(range(1000))
  expect([counts.max, tools.pay.calls.length, await countWorkerEntries(weft)]).toEqual([4, 1000, 996])
})

it("starts no further item while the others sleep or call", async () => {
  const weft = await openWeft({ tools: { pay: createCountingTool().pay } })
  const loop = each(ref("t"), { pause: node("wait", { delayMs: 3 }), pay }, { concurrency: 2 })
  expect(await (await weft.start({ graph: graph({ loop }), triggerInput: range(9) })).result()).toEqual(range(9))
  expect(await countWorkerEntries(weft)).toBe(0)
})

it("frees the slots of nested iterations, and keeps both limits", async () => {
  const { counts, ...tools } = createCountingTool()
  const weft = await openWeft({ tools })
  const rows = each(ref("t"), { cells: each(ref("item"), { ask, pay }, { concurrency: 2 }) }, { concurrency: 1 })
  const triggerInput = [range(3), range(4), range(5)]
  const run = await weft.start({ graph: graph({ rows }), triggerInput })
  await approveAll(weft, await waitForOpenWaits(weft, run, 12))
  expect([await run.result(), counts.max]).toEqual([triggerInput, 2])
})

it("gives each message to one waiting item", async () => {
  const weft = await openWeft()
  const loop = each(ref("t"), { reply: node("wait", { channel: "replies" }) }, { concurrency: 1 })
  const run = await weft.start({ graph: graph({ loop }), triggerInput: range(3) })
  await waitForOpenWaits(weft, run, 3)
  for (const text of ["a", "b", "c"]) await run.sendChannel("replies", text)
  expect(await run.result()).toEqual(["a", "b", "c"])
})

it("keeps the limit for child runs, across replays of the parent", async () => {
  const { counts, ...tools } = createCountingTool()
  const weft = await openWeft({ tools })
  await weft.workflows.create({ name: "inner", body: graph({ pay: tool("pay", { n: ref("t") }) }) })
  const loop = each(ref("t"), { ask, call: node("workflow", { workflowId: "inner" }) }, { concurrency: 1 })
  // With a concurrency key, the parent is released whenever it waits.
  const concurrency = { key: "tenant", limit: 10 }
  const run = await weft.start({ graph: graph({ loop }), triggerInput: range(8), concurrency })
  await approveAll(weft, await waitForOpenWaits(weft, run, 8))
  expect([await run.result(), counts.max]).toEqual([range(8), 1])
})

it("with stopOnError, makes no call of an item that is queued for a slot, and a resume asks nobody again", async () => {
  const gate = createGate()
  let isDown = true
  const tools = {
    pay: createRecordingTool(({ n }) => (isDown ? gate.pass().then(() => Promise.reject(new Error("declined"))) : n)),
  }
  const weft = await openWeft({ tools })
  const loop = each(ref("t"), { ask, pay }, { concurrency: 1, stopOnError: true })
  const run = await weft.start({ graph: graph({ loop }), triggerInput: range(4) })
  await approveAll(weft, await waitForOpenWaits(weft, run, 4))
  await waitUntil(async () => expect((await run.steps()).filter(({ nodeId }) => nodeId === "pay")).toHaveLength(4))
  gate.open()
  expect((await getRejection(run.result())).message).toContain("declined")
  await collectEvents(run)
  expect(tools.pay.calls).toHaveLength(1)
  isDown = false
  expect(await (await run.resume()).result()).toEqual(range(4))
})

it("continues a run whose journal has no worker entries, as earlier releases stored it", async () => {
  const weft = await openWeft()
  const loop = each(ref("t"), { ask }, { concurrency: 2 })
  const run = await weft.start({ graph: graph({ loop }), triggerInput: range(5) })
  const [first, second] = (await waitForOpenWaits(weft, run, 5)).toSorted((a, b) => (a.path < b.path ? -1 : 1))
  await waitForStatus(run, "waiting")
  await weft.close()
  const client = await openWeft({}, { database: weft.database, worker: false })
  const deletions = ["wf_run_entry", "wf_wait WHERE key > 'loop/2'", "wf_run_step WHERE item_index >= 2"]
  await client.db.driver.batch(deletions.map((rows) => ({ text: `DELETE FROM ${rows}`, params: [] })))
  await client.decide(first.id, { approved: true })

  await openWeft({}, { database: weft.database })
  const waits = await waitForOpenWaits(client, run, 4)
  expect(waits.map(({ id }) => id)).toContain(second.id)
  await approveAll(client, waits)
  expect(await client.getRun(run.id).result()).toEqual(range(5))
})
