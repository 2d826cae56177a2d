import { readUIMessageStream } from "ai"
import { expect, it } from "vitest"
import { runToUIMessageStream, subscribeAgentEvents } from "weft-sdk/engine"
import { agent, graph } from "../support/graphs.ts"
import { createRecordingTool, createGate } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { waitForOpenWaits } from "./wait.ts"

const chat = graph({ a: agent({ toolIds: ["look"], stream: true }, { execution: { retries: { delayMs: 0 } } }) })

/** Creates a model that calls a tool, fails after three chunks of its answer, and succeeds on the retry. */
function createFlakyModel() {
  let answers = 0
  return ({ turn }) => {
    if (turn === 0)
      return { reasoning: "I should look.", text: "Let me look. ", toolCalls: [{ name: "look", input: { q: 1 } }] }
    return answers++ === 0 ? { text: ["It ", "is ", "wrong "], error: "overloaded" } : "It is in the depot 🧵 today."
  }
}

const readLastMessage = async (stream, message?) =>
  (await Array.fromAsync(readUIMessageStream({ stream, message, terminateOnError: true }))).at(-1)

/** Events with their deltas joined, since storage may merge them. */
const mergeDeltas = (events) =>
  events.reduce((all, original) => {
    const event = { ...original, ts: undefined }
    const last = all.at(-1)
    if (event.delta && last?.type === event.type) return all.with(-1, { ...event, delta: last.delta + event.delta })
    return [...all, event]
  }, [])

export function testStreams(backend) {
  it("replaces a failed attempt's text, so that the client's text is the stored answer", async () => {
    const { weft } = await backend.open({ tools: { look: createRecordingTool() }, model: createFlakyModel() })
    const run = await weft.start({ graph: chat })
    const { parts } = await readLastMessage(runToUIMessageStream(run, { sendReasoning: true, sendToolData: true }))
    expect(parts).toMatchObject([
      { type: "step-start" },
      { type: "reasoning", text: "I should look." },
      { type: "text", text: "Let me look. ", state: "done" },
      { type: "tool-look", state: "output-available", input: { q: 1 }, output: { q: 1 } },
      { type: "step-start" },
      { type: "text", text: (await run.result()).text, state: "done" },
    ])
    const types = (await Array.fromAsync(subscribeAgentEvents(run))).map(({ type }) => type)
    expect(types.filter((type) => type !== "text")).toEqual([
      "turn-start",
      "reasoning",
      "tool-call",
      "usage",
      "tool-result",
      "turn-start",
      "retry",
      "turn-start",
      "usage",
    ])
  })

  it("returns exactly the rest of the timeline from any cursor", async () => {
    const { weft } = await backend.open({ tools: { look: createRecordingTool() }, model: createFlakyModel() })
    const run = await weft.start({ graph: chat })
    const events = await collectEvents(run)
    expect(events.map(({ cursor }) => cursor)).toEqual(
      [...new Set(events.map(({ cursor }) => cursor))].toSorted((a, b) => a - b),
    )
    for (const [i, { cursor }] of events.entries()) {
      expect(mergeDeltas([...events.slice(0, i + 1), ...(await Array.fromAsync(run.events({ cursor })))])).toEqual(
        mergeDeltas(events),
      )
    }
    const answer = events.findLast(({ type }) => type === "text")
    expect((await Array.fromAsync(run.events({ cursor: answer.cursor - 4 })))[0]).toMatchObject({
      type: "text",
      delta: "day.",
    })
  })

  it("rebuilds the same message after a disconnect at any point", async () => {
    const { weft } = await backend.open({
      tools: { look: createRecordingTool(undefined, { needsApproval: true }) },
      model: createFlakyModel(),
    })
    const run = await weft.start({ graph: chat })
    const live = Array.fromAsync(runToUIMessageStream(run))
    const [wait] = await waitForOpenWaits(weft, run)
    await weft.decide(wait.id, { approved: true })
    const chunks = await live
    const whole = await readLastMessage(ReadableStream.from(chunks))
    expect(whole.parts[2]).toMatchObject({ state: "output-available", approval: { id: wait.id, approved: true } })
    for (let seen = 0; seen <= chunks.length; seen++) {
      const reader = runToUIMessageStream(run).getReader()
      for (let i = 0; i < seen; i++) await reader.read()
      await reader.cancel()
      expect(await readLastMessage(runToUIMessageStream(run))).toEqual(whole)
    }
  })

  it("shows an interrupted turn only once, and repeats no finished turn's text", async () => {
    const stuck = createGate()
    let answers = 0
    const model = ({ turn }) =>
      turn === 0 ? { text: "Looking.", toolCalls: [{ name: "look" }] } : answers++ === 0 ? stuck.pass() : "Found."
    const { weft, restart } = await backend.open({ tools: { look: createRecordingTool() }, model })
    const run = await weft.start({ graph: chat })
    const message = readLastMessage(runToUIMessageStream(run))
    await stuck.reached
    await restart()
    expect((await message).parts.flatMap(({ text }) => text ?? [])).toEqual(["Looking.", "Found."])
    expect((await collectEvents(run)).flatMap(({ delta }) => delta ?? []).join("")).toBe("Looking.Found.")
  })
}
