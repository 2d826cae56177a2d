import { setTimeout as sleep } from "node:timers/promises"
import { expect, it, onTestFinished, vi } from "vitest"
import { waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createGate, IDEMPOTENT } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

/** Passes each batch through `around`. */
function interceptBatches({ db: { driver } }, around) {
  const batch = driver.batch.bind(driver)
  driver.batch = (statements, options) => around(statements, () => batch(statements, options))
}
const chain = graph({ a: tool("note", { id: "a" }), b: tool("note", { id: "b" }), c: tool("note", { id: "c" }) })

it.each([
  ["idempotent", IDEMPOTENT],
  ["unknown-outcome", {}],
])("commits each %s call before the next starts and before the result is returned", async (_name, settings) => {
  const [stored, seen] = [new Set(), []]
  const note = createRecordingTool(({ id }) => void seen.push([id, ...stored].join(" ")), settings)
  const weft = await openWeft({ tools: { note } })
  interceptBatches(weft, async (statements, write) => {
    await sleep(3)
    const rows = await write()
    for (const { text, params } of statements)
      if (text.includes("INTO wf_run_step") && params[4] === "tool" && params[8] === "completed") stored.add(params[1])
    return rows
  })
  await (await weft.start({ graph: chain })).result()
  expect([...seen, [...stored].join(" ")]).toEqual(["a", "b a", "c a b", "a b c"])
})

it("stores a call intent with the result before it, and a run's end with its last result", async () => {
  const weft = await openWeft({ tools: { note: createRecordingTool() } })
  const commits = []
  interceptBatches(weft, (statements, write) => {
    const has = (part) => statements.some(({ text }) => text.includes(part))
    const parts = { permit: "INSERT INTO wf_wait", result: "DELETE FROM wf_wait", end: "failed_items" }
    commits.push(Object.keys(parts).filter((name) => has(parts[name])))
    return write()
  })
  await (await weft.start({ graph: chain })).result()
  expect(commits.filter((parts) => parts.length > 0)).toEqual([
    ["permit"],
    ["permit", "result"],
    ["permit", "result"],
    ["result", "end"],
  ])
})

it("stores a resumed run together with the messages that its source had not read", async () => {
  const weft = await openWeft()
  const run = await weft.start({
    graph: graph({ go: node("wait", { channel: "go" }), note: node("wait", { channel: "notes" }) }),
  })
  await run.sendChannel("notes", "unread")
  await run.cancel()
  // The process dies after its first write.
  let writes = 0
  interceptBatches(weft, (statements, write) =>
    statements.some(({ text }) => /INSERT INTO wf_(run|message) /.test(text)) && ++writes > 1
      ? Promise.reject(new Error("dead"))
      : write(),
  )
  const resumed = await run.resume()
  writes = -Infinity
  await resumed.sendChannel("go", null)
  expect(await resumed.result()).toBe("unread")
})

it("lists an item as cancelled, although its node was aborted before it had a row", async () => {
  const inside = createGate()
  const weft = await openWeft({ tools: { hang: () => inside.pass() } })
  const handler = weft.createHandler({ resolveContext: () => ({}) })
  const run = await weft.start({ graph: graph({ all: each(ref("t"), { h: tool("hang") }) }), triggerInput: [1] })
  const body = JSON.stringify({ method: "listRunItems", params: { runId: run.id, path: "all" } })
  const request = { method: "POST", body, headers: { "content-type": "application/json" } }
  const fetchItemList = async () => (await handler(new Request("http://localhost/", request))).text()
  await inside.reached
  await run.cancel()
  expect(await fetchItemList()).toContain('"status":"cancelled"')
})

it("reads a long journal in pages", async () => {
  const tools = { page: createRecordingTool(({ n }) => `${n}`.padEnd(100_000), IDEMPOTENT) }
  const first = await openWeft({ tools })
  const nodes = {
    all: each(ref("t"), { p: tool("page", { n: ref("item") }) }),
    ask: node("approval", { title: "Go?" }),
  }
  const numbers = Array.from({ length: 200 }, (_, n) => n)
  const run = await first.start({ graph: graph(nodes), triggerInput: numbers })
  const [wait] = await waitForOpenWaits(first, run)
  await first.close()

  const weft = await openWeft({ tools }, { database: first.database })
  let largest = 0
  interceptBatches(weft, async (_statements, read) => {
    const rows = await read()
    largest = Math.max(largest, JSON.stringify(rows).length)
    return rows
  })
  const result = weft.getRun(run.id).result()
  await weft.decide(wait.id, { approved: true })
  expect((await result).map(Number)).toEqual(numbers)
  expect(tools.page.calls).toHaveLength(200)
  expect(largest).toBeGreaterThan(5_000_000)
  expect(largest).toBeLessThan(10_000_000)
})

it("lets the event loop turn, and runs continue, while a caller starts runs in a loop", async () => {
  const weft = await openWeft()
  const gated = graph({ a: node("approval", { title: "Go?" }) })
  let [startsThisTurn, maxStarts, isDone] = [0, 0, false]
  const turn = () => {
    startsThisTurn = 0
    if (!isDone) setImmediate(turn)
  }
  turn()
  for (let i = 0; i < 200; i++) {
    await weft.start({ graph: gated })
    maxStarts = Math.max(maxStarts, ++startsThisTurn)
  }
  isDone = true
  expect(maxStarts).toBeLessThanOrEqual(2)
})

it("stores the same timestamp for an outcome that its successors saw", async () => {
  let now = Date.now()
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now++)
  onTestFinished(() => clock.mockRestore())
  const weft = await openWeft()
  const run = await weft.start({
    graph: graph({ first: tool("echo"), time: node("transform", { expression: "$millis()" }) }),
  })
  const seen = await run.result()
  expect((await run.steps()).find(({ path }) => path === "first").finishedAt).toBe(seen)
})

it("starts a call as soon as the retry of its intent has committed, without waiting for another write", async () => {
  const weft = await openWeft({ tools: { note: createRecordingTool() } })
  const statusWrites = createGate()
  let failureCount = 0
  interceptBatches(weft, async (statements, write) => {
    const has = (part) => statements.some(({ text }) => text.includes(part))
    if (has("INSERT INTO wf_wait") && failureCount++ === 0) throw new Error("disk I/O error")
    if (has("SET error =")) await statusWrites.pass()
    return write()
  })
  expect(await (await weft.start({ graph: chain })).result()).toEqual({ id: "c" })
  await statusWrites.reached
  statusWrites.open()
})
