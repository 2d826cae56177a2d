import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { onTestFinished } from "vitest"

/** Makes `respond` drop the connection, after it has read the request. */
export const DISCONNECT = Symbol("disconnect")

/**
 * A loopback server for the parts of a provider's API that `startProviderServer` does not model. `respond(body)`
 * returns the JSON of a 200 response, an HTTP status, or `DISCONNECT`.
 */
export async function startRawServer(respond) {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push(await json(request))
    const reply = await respond(requests.at(-1))
    if (reply === DISCONNECT) return request.socket.destroy()
    if (requests.at(-1).stream && reply.output) {
      response.writeHead(200, { "content-type": "text/event-stream" })
      return response.end(
        listOpenAiEvents(reply)
          .map((event) => `data: ${JSON.stringify(event)}\n\n`)
          .join(""),
      )
    }
    const isStatus = typeof reply === "number"
    response.writeHead(isStatus ? reply : 200, { "content-type": "application/json" })
    response.end(JSON.stringify(isStatus ? { error: { message: `Status ${reply}` } } : reply))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  return { requests, baseURL: `http://127.0.0.1:${server.address().port}` }
}

const listOpenAiEvents = (response) => [
  { type: "response.created", response },
  ...response.output.flatMap((item, output_index) => [
    { type: "response.output_item.added", output_index, item },
    ...(item.content ?? []).map(({ text: delta }) => ({ type: "response.output_text.delta", item_id: item.id, delta })),
    { type: "response.output_item.done", output_index, item: { status: "completed", ...item } },
  ]),
  { type: "response.completed", response },
]

export const buildOpenAiResponse = (...output) => ({
  id: "resp_1",
  created_at: 1,
  model: "gpt-5",
  output: output.map((item) =>
    typeof item === "string"
      ? {
          type: "message",
          id: "msg_1",
          role: "assistant",
          content: [{ type: "output_text", text: item, annotations: [] }],
        }
      : item,
  ),
  usage: { input_tokens: 10, output_tokens: 5 },
})

export const buildAnthropicMessage = (content, overrides = {}) => ({
  id: "msg_1",
  type: "message",
  role: "assistant",
  model: "claude-sonnet-4-5",
  content,
  stop_reason: "end_turn",
  usage: { input_tokens: 10, output_tokens: 5 },
  ...overrides,
})
