// The threads of `thread-fixtures/0.1.0`. `make-threads.ts` starts them, and a test continues them.
import { z } from "zod"
import { agent, graph, node } from "../support/graphs.ts"

export const chat = graph({ a: agent({ toolIds: ["pay"] }) })
export const order = graph({ t: node("trigger", { triggerKind: "order" }) })

const listUserTexts = (prompt) => prompt.flatMap(({ role, content }) => (role === "user" ? content[0].text : []))

/** The model pays an order that it is sent as `Pay <order>`, and otherwise lists the user's messages. */
export const createHostSpec = (pay) => ({
  tools: { pay },
  triggers: {
    order: { description: "", inputSchema: z.object({ amount: z.number().transform((dollars) => dollars * 100) }) },
  },
  model({ prompt }) {
    const { role, content } = prompt.at(-1)
    if (role === "tool") return content[0].output.type
    const [verb, order] = content[0].text.split(" ")
    return verb === "Pay" ? { toolCalls: [{ name: "pay", input: { order } }] } : listUserTexts(prompt).join()
  },
})
