import { setImmediate as yieldToEventLoop } from "node:timers/promises"
import { expect, it, vi } from "vitest"
import { waitForStatus, waitUntil } from "../../../test/conformance/wait.ts"
import { agent, graph, node } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const chat = graph({ a: agent({ stream: true }) })
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } }

/** A model whose streams the test writes to. */
function createManualModel() {
  const controllers = []
  const write = (part) => controllers.forEach((controller) => controller.enqueue(part))
  const model = {
    specificationVersion: "v4",
    provider: "test",
    modelId: "manual",
    supportedUrls: {},
    doStream: async () => ({
      stream: new ReadableStream({ start: (controller) => void controllers.push(controller) }),
    }),
  }
  return {
    spec: { getModel: () => model },
    waitForStreams: (count) => waitUntil(() => expect(controllers).toHaveLength(count)),
    writeText: (delta) => write({ type: "text-delta", id: "t", delta }),
    finish() {
      write({ type: "finish", finishReason: { unified: "stop" }, usage })
      for (const controller of controllers.splice(0)) controller.close()
    },
  }
}

const joinText = (events) => events.map(({ delta = "" }) => delta).join("")
const readStoredText = async (run) => joinText(await Array.fromAsync(run.events({ follow: false })))

it("stores the text of many streams a few runs at a time, and all of it while they are open", async () => {
  const model = createManualModel()
  const weft = await openWeft(model.spec)
  const runs = await Promise.all(Array.from({ length: 100 }, () => weft.start({ graph: chat })))
  await model.waitForStreams(100)
  const hasStarted = async (run) =>
    (await Array.fromAsync(run.events({ follow: false }))).some(({ type }) => type === "turn-start")
  await waitUntil(async () => expect(await Promise.all(runs.map(hasStarted))).not.toContain(false))

  const { driver } = weft.db
  const [batch, flush] = [vi.spyOn(driver, "batch"), driver.flush.bind(driver)]
  const rowCounts = []
  driver.flush = () => {
    rowCounts.push(batch.mock.calls.filter(([statements]) => JSON.stringify(statements).includes("Hello")).length)
    batch.mockClear()
    flush()
  }
  model.writeText("Hello")
  await waitUntil(async () => expect(new Set(await Promise.all(runs.map(readStoredText)))).toEqual(new Set(["Hello"])))
  expect(rowCounts.filter(Boolean)).toEqual([25, 25, 25, 25])
})

it("gives each delta once to readers that keep up, that lag, that join late and that resume", async () => {
  const model = createManualModel()
  const weft = await openWeft(model.spec)
  const run = await weft.start({ graph: chat })
  const prompt = Array.fromAsync(run.events())
  const lagging = run.events()[Symbol.asyncIterator]()
  await lagging.next()
  await model.waitForStreams(1)
  // More than a reader's buffer holds.
  const deltas = Array.from({ length: 12_000 }, (_, index) => `${index} `)
  let late
  for (const [index, delta] of deltas.entries()) {
    model.writeText(delta)
    if (index % 500 === 0) await yieldToEventLoop()
    if (index === 5000) late = Array.fromAsync(run.events())
  }
  model.finish()
  const events = await prompt
  const text = deltas.join("")
  expect([events, await late, await Array.fromAsync(lagging)].map((read) => joinText(read) === text)).toEqual([
    true,
    true,
    true,
  ])
  expect((await run.result()).text === text).toBe(true)

  const index = events.findLastIndex(({ delta }) => delta) - 3
  const resumed = await Array.fromAsync(run.events({ cursor: events[index].cursor }))
  expect(joinText(resumed)).toBe(joinText(events.slice(index + 1)))
})

it("ends a pending read when the reader leaves, and rejects it when its signal aborts", async () => {
  const weft = await openWeft()
  const run = await weft.start({ graph: graph({ w: node("wait", { channel: "go" }) }) })
  await waitForStatus(run, "waiting")
  const { cursor } = (await Array.fromAsync(run.events({ follow: false }))).at(-1)
  const controller = new AbortController()
  const [leaving, aborted] = [0, 1].map(() => run.events({ cursor, signal: controller.signal })[Symbol.asyncIterator]())
  const reads = [leaving.next(), aborted.next()]
  await leaving.return()
  controller.abort(new Error("Closed."))
  expect(await Promise.allSettled(reads)).toMatchObject([{ value: { done: true } }, { reason: { message: "Closed." } }])
  expect(await aborted.next()).toMatchObject({ done: true })
})

it("starts a run of an idle thread in one write, and leaves it to a claim if its history cannot be read", async () => {
  const weft = await openWeft()
  const { driver } = weft.db
  const batch = driver.batch.bind(driver)
  let [claimCount, failsRead] = [0, false]
  driver.batch = (statements, options) => {
    const has = (part) => statements.some(({ text }) => text.includes(part))
    if (has("recoveries = recoveries +")) claimCount++
    if (!failsRead || !has("WITH RECURSIVE branch")) return batch(statements, options)
    failsRead = false
    return Promise.reject(new Error("disk I/O error"))
  }
  const send = async (triggerInput) => (await weft.start({ graph: chat, threadId: "chat", triggerInput })).result()
  await send("First")
  expect(claimCount).toBe(0)
  failsRead = true
  await send("Second")
  expect([claimCount, (await weft.threadMessages("chat")).length]).toEqual([1, 4])
})
