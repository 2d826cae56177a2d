// Replace this with a provider's model, such as `anthropic("claude-sonnet-4-5")`.
import { setTimeout as sleep } from "node:timers/promises"
import { wrapLanguageModel } from "ai"
import { scriptedModel } from "weft-sdk"

const WORD_DELAY_MS = 60
let replyCount = 0

const script = scriptedModel(({ prompt }) => {
  const last = prompt.at(-1)!
  if (last.role === "tool")
    return JSON.stringify(last).includes("execution-denied") ? "I have not booked it." : "Your table is booked."
  const texts = prompt.flatMap(({ role, content }) =>
    role === "user" ? content.flatMap((part) => (part.type === "text" ? part.text : [])) : [],
  )
  if (/book/i.test(texts.at(-1) ?? "")) return { toolCalls: [{ name: "book_table", input: { guests: 4 } }] }
  if (/count/i.test(texts.at(-1) ?? "")) return Array.from({ length: 60 }, (_, index) => index + 1).join(" ")
  return `Reply ${++replyCount}. You have said: ${texts.join(", ")}`
})

/** A scripted model that streams at the speed of a real one. */
export const model = wrapLanguageModel({
  model: script,
  middleware: {
    async wrapStream({ doStream }) {
      const { stream } = await doStream()
      const delay = new TransformStream({
        transform: async (part, queue) => queue.enqueue(await sleep(WORD_DELAY_MS, part)),
      })
      return { stream: stream.pipeThrough(delay) }
    },
  },
})
