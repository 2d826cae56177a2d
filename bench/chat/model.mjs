import { setTimeout as sleep } from "node:timers/promises"
import { z } from "zod"

export const DELTA = "word "
const DELTA_INTERVAL_MS = 20

export const lookUpOrder = {
  description: "Looks up an order",
  inputSchema: z.object({ orderId: z.string() }),
  execute: async ({ orderId }) => ({ orderId, status: "shipped" }),
}

/** A model that streams `deltaCount` deltas. If it is offered a tool, it first calls that once for each user message. */
export function createStreamingModel(deltaCount) {
  const usage = { inputTokens: { total: 10 }, outputTokens: { total: deltaCount } }
  async function* generateReply() {
    yield { type: "text-start", id: "t" }
    for (let index = 0; index < deltaCount; index++)
      yield await sleep(DELTA_INTERVAL_MS, { type: "text-delta", id: "t", delta: DELTA })
    yield { type: "text-end", id: "t" }
    yield { type: "finish", finishReason: { unified: "stop" }, usage }
  }
  async function* generateCall(toolName, toolCallId) {
    yield await sleep(DELTA_INTERVAL_MS, { type: "tool-call", toolCallId, toolName, input: '{"orderId":"A1"}' })
    yield { type: "finish", finishReason: { unified: "tool-calls" }, usage }
  }
  return {
    specificationVersion: "v3",
    provider: "mock",
    modelId: "mock",
    supportedUrls: {},
    doGenerate() {
      throw new Error("The chat benchmark only streams.")
    },
    async doStream({ tools, prompt }) {
      const isCall = tools?.length > 0 && prompt.at(-1).role === "user"
      const parts = isCall ? generateCall(tools[0].name, `call_${prompt.length}`) : generateReply()
      return { stream: ReadableStream.from(parts) }
    },
  }
}
