// Each engine returns a function that starts the reply of one chat. With `isHttp`, the agent has a tool and the reply
// is a `Response` of server-sent events. Otherwise it is a stream of chunks. Only Weft stores anything.
import { z } from "zod"
import { lookUpOrder } from "./model.mjs"

const instructions = "Help."

async function openWeft({ model, isHttp, database }) {
  const [{ agent, runToUIMessageStream, tool }, { createWeft }] = await Promise.all([
    import("weft-sdk"),
    import("weft-sdk/node"),
  ])
  const { description, inputSchema: input, execute } = lookUpOrder
  const tools = isHttp
    ? {
        lookUpOrder: tool({
          id: "lookUpOrder",
          description,
          input,
          output: z.unknown(),
          execute,
          recovery: "read-only",
        }),
      }
    : {}
  const definition = agent({ id: "chat", input: z.string(), model, instructions, tools })
  const weft = await createWeft({ database, definitions: [definition] })
  if (!isHttp) return async (id) => runToUIMessageStream(await definition.trigger("Hello", { threadId: id }))
  const handle = weft.createChatHandler({ workflow: definition, resolveContext: () => ({ userId: "user" }) })
  return (id) => {
    const messages = [{ id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text: "Hello" }] }]
    const body = JSON.stringify({ id, trigger: "submit-message", messages })
    const headers = { "content-type": "application/json" }
    return handle(new Request("http://localhost/api/chat", { method: "POST", headers, body }))
  }
}

export const chatEngines = {
  "weft-sqlite": openWeft,
  "weft-postgres": openWeft,
  async mastra({ model, isHttp }) {
    const [{ Agent }, { createTool }] = await Promise.all([import("@mastra/core/agent"), import("@mastra/core/tools")])
    const tools = isHttp ? { lookUpOrder: createTool({ id: "lookUpOrder", ...lookUpOrder }) } : undefined
    const agent = new Agent({ id: "chat", name: "Chat", instructions, model, tools })
    const openStream = async () => (await agent.stream("Hello")).fullStream
    return isHttp ? async () => createEventResponse(await openStream()) : openStream
  },
  async ai({ model, isHttp }) {
    const { createUIMessageStreamResponse, stepCountIs, streamText, toUIMessageStream } = await import("ai")
    const options = {
      model,
      instructions,
      prompt: "Hello",
      tools: isHttp ? { lookUpOrder } : {},
      stopWhen: stepCountIs(2),
    }
    const openStream = () => toUIMessageStream({ stream: streamText(options).stream })
    return isHttp ? () => createUIMessageStreamResponse({ stream: openStream() }) : openStream
  },
  floor({ model, isHttp }) {
    const openStream = async () => (await model.doStream({})).stream
    return isHttp ? async () => createEventResponse(await openStream()) : openStream
  },
}

const encoder = new TextEncoder()

/** The cheapest route for an engine that has none. */
const createEventResponse = (stream) =>
  new Response(
    ReadableStream.from(
      (async function* () {
        for await (const { type, delta, payload } of stream)
          yield encoder.encode(`data: ${JSON.stringify({ type, delta: delta ?? payload?.text })}\n\n`)
      })(),
    ),
  )
