import { expect, it } from "vitest"
import { defineMachine } from "weft-sdk/engine"
import { createRecordingTool } from "../support/host.ts"
import { findStep, getRejection, waitForOpenWaits, waitUntil } from "./wait.ts"

/** Enough inputs for several checkpoints. */
const EVENT_COUNT = 40

/** Waits until the machine has taken `count` events, and awaits the next. */
export const waitForEventCount = (weft, run, count) =>
  waitUntil(async () =>
    expect((await weft.listWaits({ runId: run.id })).map(({ path }) => path)).toEqual([`machine/wait:${count}`]),
  )

async function sendAll(run, channel, payloads) {
  for (const payload of payloads) await run.sendChannel(channel, payload)
}

export function testMachineCheckpoints(backend) {
  const numbers = Array.from({ length: EVENT_COUNT }, (_, index) => index + 1)
  const counter = defineMachine({
    tools: { add: { toolId: "count", args: { total: "context.total", n: "event.value" } } },
    events: { tick: null, stop: null },
    context: { total: "number" },
    machine: {
      initial: "open",
      states: {
        open: { on: { tick: { actions: "add" }, stop: "closed" }, after: { 3_600_000: "closed" } },
        closed: { type: "final" },
      },
    },
  })

  it("keeps a machine's context, timer and trace through a restart, and repeats no call", async () => {
    const count = createRecordingTool(({ total, n }) => ({ total: total + n }))
    const { weft, restart } = await backend.open({ tools: { count } })
    const run = await weft.start({ graph: counter, triggerInput: { total: 0 } })
    const [first] = await waitForOpenWaits(weft, run)
    await sendAll(run, "tick", numbers)
    await waitForEventCount(weft, run, EVENT_COUNT)
    await restart()
    await run.sendChannel("tick", 1000)
    await waitForEventCount(weft, run, EVENT_COUNT + 1)
    expect(Math.abs((await waitForOpenWaits(weft, run))[0].expiresAt - first.expiresAt)).toBeLessThan(100)
    await run.sendChannel("stop")
    expect([(await run.result()).context.total, count.calls.length]).toEqual([1820, EVENT_COUNT + 1])
    const { meta } = await findStep(run, "machine")
    expect(meta.transitions.map(({ number }) => number)).toEqual([...numbers, 41, 42])
  })

  it("resumes a machine that failed after its checkpoints, and repeats only the failed call", async () => {
    const count = createRecordingTool(({ total, n }) =>
      count.calls.length === EVENT_COUNT ? Promise.reject(new Error("Down.")) : { total: total + n },
    )
    const { weft } = await backend.open({ tools: { count } })
    const run = await weft.start({ graph: counter, triggerInput: { total: 0 } })
    await sendAll(run, "tick", numbers)
    await getRejection(run.result())
    const resumed = await run.resume()
    await resumed.sendChannel("stop")
    expect([(await resumed.result()).context.total, count.calls.length]).toEqual([820, EVENT_COUNT + 1])
  })

  it("sends a machine's model its whole conversation after a restart", async () => {
    const prompts = []
    const model = ({ prompt }) => `Reply ${prompts.push(prompt.slice(1).map(({ content }) => content[0].text)) - 1}`
    const { weft, restart } = await backend.open({ model })
    const states = { chat: { meta: { ai: true }, on: { stop: "closed" } }, closed: { type: "final" } }
    const graph = defineMachine({ events: { stop: null }, machine: { initial: "chat", states } }, { modelId: "model" })
    const run = await weft.start({ graph })
    const questions = numbers.slice(0, 12).map((number) => `Question ${number}`)
    await sendAll(run, "message", questions)
    await waitForEventCount(weft, run, 12)
    await restart()
    await run.sendChannel("message", "Last")
    await run.sendChannel("stop")
    await run.result()
    const exchanges = [...questions, "Last"].flatMap((question, index) => [`Reply ${index}`, question])
    expect([prompts.length, prompts.at(-1)]).toEqual([14, ["(It is your turn.)", ...exchanges]])
    expect((await run.describe()).totalTokens).toBe(14 * 15)
  })
}
