// A stateless zero-latency AI SDK model: it feeds the last tool result back into `add`
// until that reaches `turns`, then answers with it. (ai/test's mock retains every call.)
import { z } from "zod"

export const addSchema = z.object({ n: z.number() })
export const add = async ({ n }) => ({ n: n + 1 })
const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
}
const direct = (_name, fn) => fn()

export const createMockModel = (turns, step = direct) => ({
  specificationVersion: "v4",
  provider: "mock",
  modelId: "mock",
  supportedUrls: {},
  doStream() {
    throw new Error("streaming is not benchmarked")
  },
  doGenerate({ prompt }) {
    const n = prompt.findLast((m) => m.role === "tool")?.content.at(-1).output.value.n ?? 0
    return step(`model${n}`, async () =>
      n < turns
        ? {
            content: [{ type: "tool-call", toolCallId: `c${n}`, toolName: "add", input: JSON.stringify({ n }) }],
            finishReason: { unified: "tool-calls", raw: "tool_calls" },
            usage,
            warnings: [],
          }
        : {
            content: [{ type: "text", text: String(n) }],
            finishReason: { unified: "stop", raw: "stop" },
            usage,
            warnings: [],
          },
    )
  },
})

/** generateText's tool loop, with every model call and tool call passed through `step`. */
export async function createAiLoop() {
  const { generateText, stepCountIs, tool } = await import("ai")
  return async (turns, step = direct) =>
    (
      await generateText({
        model: createMockModel(turns, step),
        prompt: "count",
        stopWhen: stepCountIs(turns + 1),
        tools: {
          add: tool({
            description: "Add one",
            inputSchema: addSchema,
            execute: (v) => step(`tool${v.n}`, () => add(v)),
          }),
        },
      })
    ).text
}

/** The least an agent loop can do: call the model, validate the arguments, call the tool. */
export const createMinimalLoop = () => async (turns, step) => {
  const model = createMockModel(turns, step)
  const prompt = [{ role: "user", content: [{ type: "text", text: "count" }] }]
  for (;;) {
    const { content } = await model.doGenerate({ prompt })
    const [part] = content
    if (part.type === "text") return part.text
    const args = addSchema.parse(JSON.parse(part.input))
    const value = await step(`tool${args.n}`, () => add(args))
    prompt.push(
      { role: "assistant", content },
      {
        role: "tool",
        content: [
          { type: "tool-result", toolCallId: part.toolCallId, toolName: "add", output: { type: "json", value } },
        ],
      },
    )
  }
}
