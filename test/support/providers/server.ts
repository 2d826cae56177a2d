import { once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http"
import type { AddressInfo } from "node:net"
import { text as readText } from "node:stream/consumers"
import { ZodError } from "zod"
import { createAnthropicDialect } from "./anthropic.ts"
import {
  type Answer,
  type Dialect,
  type Exchange,
  createNamedEvent,
  createId,
  Rejection,
  type ServerEvent,
} from "./dialect.ts"
import { createCompatibleDialect } from "./compatible.ts"
import { createGoogleDialect } from "./google.ts"
import { openAiChat } from "./openai-chat.ts"
import { openAiResponses } from "./openai-responses.ts"
import type { Api, ProviderReply, ProviderRequest, Script } from "./script.ts"

export interface ProviderServer extends AsyncDisposable {
  /** For OpenAI's, Anthropic's and Google's clients. A compatible client appends `/compatible`. Any API key will do. */
  baseURL: string
  /** The requests that reached the script, in order of arrival. */
  requests: ProviderRequest[]
  /** The requests that were rejected with 400. */
  rejections: { api: Api; message: string; body: unknown }[]
  /** Drops open connections. Rejects with the script's error if it ever threw, so an assertion in it is not lost. */
  close(): Promise<void>
}

export interface ServerOptions {
  /** A prompt with more tokens is rejected, in its API's words. A token is four characters of the request's text. */
  contextLength?: number
}

/** Starts a loopback server that implements each `Api`, and responds with `script`. */
export async function startProviderServer(script: Script, options: ServerOptions = {}): Promise<ProviderServer> {
  const { contextLength = Infinity } = options
  const dialects = new Map([
    ["/v1/responses", openAiResponses()],
    ["/v1/chat/completions", openAiChat()],
    ["/v1/messages", createAnthropicDialect()],
    ["/v1/models/", createGoogleDialect()],
    ["/v1/compatible/chat/completions", createCompatibleDialect()],
  ])
  const requests: ProviderServer["requests"] = []
  const rejections: ProviderServer["rejections"] = []
  const failures: unknown[] = []

  async function serve(dialect: Dialect, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const signal = createDisconnectSignal(response)
    let body: unknown
    let exchange: Exchange
    try {
      body = JSON.parse(await readText(incoming), rejectMalformedUnicode)
      exchange = dialect.accept(body, incoming.url!)
      const tokens = countPromptTokens(exchange.request)
      if (tokens > contextLength) throw new Rejection(dialect.describeOverflow(tokens, contextLength))
    } catch (error) {
      if (incoming.readableAborted) return
      const message = getRejectionMessage(error)
      rejections.push({ api: dialect.api, message, body })
      return sendError(response, dialect, { status: 400, message })
    }

    const { messages } = exchange.request
    const turn = messages.filter(({ role }) => role === "assistant").length
    const images = messages.flatMap((message) => (message.role === "user" ? message.images : []))
    const request = { ...exchange.request, api: dialect.api, turn, images, body, signal }
    requests.push(request)

    const reply = await script(request)
    const { error } = reply
    if (error && !(error.inStream && request.stream)) return sendError(response, dialect, error)
    const rendered = exchange.render(toAnswer(reply, dialect))
    if (error)
      rendered.events.splice(
        3,
        Infinity,
        createNamedEvent("error", { sequence_number: 3, ...buildErrorBody(error, dialect) }),
      )
    if (request.stream) sendEvents(response, rendered.events, reply.cutAfterChunks)
    else sendJson(response, rendered.body, reply.cutAfterChunks !== undefined)
  }

  const server = createServer((incoming, response) => {
    const dialect = dialects.get(incoming.url!.replace(/(?<=^\/v1\/models\/).*/, ""))
    if (!dialect) return void response.writeHead(404).end()
    serve(dialect, incoming, response).catch((error: unknown) => {
      failures.push(error)
      // Not 500, which clients would retry.
      sendError(response, dialect, { status: 418, message: `The test's script failed: ${String(error)}` })
    })
  })
  await once(server.listen(0, "127.0.0.1"), "listening")

  async function close(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve))
    server.closeAllConnections()
    await closed
    if (failures.length > 0) throw failures[0]
  }

  const { port } = server.address() as AddressInfo
  return { baseURL: `http://127.0.0.1:${port}/v1`, requests, rejections, close, [Symbol.asyncDispose]: close }
}

export const countPromptTokens = ({ system, messages, tools }: Exchange["request"]) =>
  Math.ceil(
    JSON.stringify([system, messages, tools], (key, value) => (key === "images" || key === "files" ? undefined : value))
      .length / 4,
  )

function rejectMalformedUnicode(key: string, value: unknown): unknown {
  if (key.isWellFormed() && (typeof value !== "string" || value.isWellFormed())) return value
  throw new Rejection("The request body is not valid JSON: no low surrogate in string")
}

function createDisconnectSignal(response: ServerResponse): AbortSignal {
  const controller = new AbortController()
  response.once("close", () => {
    if (!response.writableEnded) controller.abort()
  })
  return controller.signal
}

function getRejectionMessage(error: unknown): string {
  if (error instanceof Rejection || error instanceof SyntaxError) return error.message
  if (error instanceof ZodError)
    return error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; ")
  throw error
}

const toAnswer = (reply: ProviderReply, { callIdPrefix }: Dialect): Answer => ({
  text: reply.text,
  reasoning: reply.reasoning,
  search: reply.search,
  image: reply.image,
  toolCalls: (reply.toolCalls ?? []).map(({ id = createId(callIdPrefix), name, input = {}, rawInput }) => ({
    id,
    name,
    arguments: rawInput ?? JSON.stringify(input),
  })),
  usage: reply.usage ?? { inputTokens: 10, outputTokens: 5 },
  truncated: reply.truncated ?? false,
  filtered: reply.filtered ?? false,
})

type ScriptedError = NonNullable<ProviderReply["error"]>

const buildErrorBody = ({ status, message = STATUS_CODES[status] ?? "Error", code }: ScriptedError, dialect: Dialect) =>
  dialect.errorBody(status, message, code)

function sendError(response: ServerResponse, dialect: Dialect, error: ScriptedError): void {
  response.writeHead(error.status, { "content-type": "application/json", ...error.headers })
  response.end(JSON.stringify(buildErrorBody(error, dialect)))
}

function sendJson(response: ServerResponse, body: unknown, cut: boolean): void {
  const json = JSON.stringify(body)
  response.writeHead(200, { "content-type": "application/json" })
  if (!cut) return void response.end(json)
  response.write(json.slice(0, json.length / 2))
  dropConnection(response)
}

function sendEvents(response: ServerResponse, events: ServerEvent[], cutAfter: number | undefined): void {
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders()
  for (const { event, data } of events.slice(0, cutAfter)) {
    const name = event ? `event: ${event}\n` : ""
    response.write(`${name}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`)
  }
  if (cutAfter === undefined) response.end()
  else dropConnection(response)
}

/** Flushes the written data, then closes the socket in the middle of the HTTP body. */
function dropConnection(response: ServerResponse): void {
  response.write("", () => response.socket?.end())
}
