import * as Schema from "effect/Schema"
import { expect, it } from "vitest"
import { NonRetryableError, RetryableError } from "weft-sdk/engine"
import { agent, graph, tool } from "../support/graphs.ts"
import { createRecordingTool, IDEMPOTENT } from "../support/host.ts"
import { getRejection, waitForStatus } from "./wait.ts"

class Declined extends Schema.TaggedError<Declined>()("Declined", { code: Schema.String }) {}

const createHttpError = (fields) => Object.assign(new Error("The request failed."), fields)
const createFailingTool = (error, settings = {}) =>
  createRecordingTool(() => Promise.reject(error), { ...IDEMPOTENT, ...settings })

export function testRetries(backend) {
  it("retries only the errors that another attempt may fix", async () => {
    const declined = new Declined({ code: "busy" })
    const cases = {
      plain: [3, new Error("It is down.")],
      nonRetryable: [1, new NonRetryableError("No such account."), { isRetryable: () => true }],
      status422: [1, createHttpError({ status: 422 })],
      status429: [3, createHttpError({ statusCode: 429 })],
      declared: [1, declined, { errors: [Declined] }],
      declaredAndAccepted: [3, declined, { errors: [Declined], isRetryable: ({ code }) => code === "busy" }],
      rejected: [1, new Error("It is down."), { isRetryable: () => false }],
      unknownOutcome: [1, new RetryableError("Later."), { recovery: "unknown-outcome", isRetryable: () => true }],
    }
    const mapCases = (change) => Object.fromEntries(Object.entries(cases).map(([id, row]) => [id, change(row, id)]))
    const tools = mapCases(([, error, settings]) => createFailingTool(error, settings))
    const { weft } = await backend.open({ tools })
    const nodes = mapCases((_row, id) => tool(id, {}, { continueOnError: true, retries: { delayMs: 0 } }))
    await (await weft.start({ graph: graph(nodes) })).result()
    expect(mapCases((_row, id) => tools[id].calls.length)).toEqual(mapCases(([callCount]) => callCount))
  })

  it("fails the run with the status of a rejected request, and calls again on a resume", async () => {
    const pay = createFailingTool(createHttpError({ response: { status: 422 } }))
    const { weft } = await backend.open({ tools: { pay } })
    const run = await weft.start({ graph: graph({ p: tool("pay") }) })
    const expected = { _tag: "ToolError", nodeId: "p", retryable: false, reason: { status: 422 } }
    expect(await getRejection(run.result())).toMatchObject(expected)
    await getRejection((await run.resume()).result())
    expect(pay.calls).toHaveLength(2)
  })

  it("returns a NonRetryableError of an agent's tool to the model after one call", async () => {
    const pay = createFailingTool(new NonRetryableError("No such account."))
    const model = ({ turn, prompt }) =>
      turn === 0 ? { toolCalls: [{ name: "pay", input: {} }] } : prompt.at(-1).content[0].output.value
    const { weft } = await backend.open({ tools: { pay }, model })
    const run = await weft.start({ graph: graph({ a: agent({ toolIds: ["pay"] }) }) })
    expect(JSON.stringify(await run.result())).toContain("No such account.")
    expect(pay.calls).toHaveLength(1)
  })

  it("uses an error's own delay, as a durable timer, in place of the policy's", async () => {
    const DAY = 86_400_000
    const soon = createFailingTool(new RetryableError("Soon.", { retryAfterMs: 1 }))
    const tomorrow = createFailingTool(new RetryableError("Tomorrow.", { retryAfterMs: DAY }))
    const { weft } = await backend.open({ tools: { soon, tomorrow } })
    const shortened = await weft.start({ graph: graph({ p: tool("soon", {}, { retries: { delayMs: 60_000 } }) }) })
    const lengthened = await weft.start({ graph: graph({ p: tool("tomorrow", {}, { retries: { delayMs: 0 } }) }) })
    await getRejection(shortened.result())
    await waitForStatus(lengthened, "waiting")
    expect([soon.calls.length, tomorrow.calls.length]).toEqual([3, 1])
  })
}
