// The requests of `useChat`'s default transport, and the route's own.
import type { UIMessage } from "ai"
import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { decodeWithIssues, integer, isRecord } from "#internal/core"
import { userMessageSchema } from "#internal/sql"
import { checkJsonPost, failWithCode, readJson, rejectRequest } from "../http/request.ts"

const { optional } = Schema

/** The default transport sends the whole chat with each message, attachments included. */
const DEFAULT_MAX_BODY_BYTES = 32 * 1024 * 1024
const METHODS = { stream: "GET", messages: "GET", stop: "POST", delete: "POST" } as const

const Name = Schema.NonEmptyString.check(Schema.isMaxLength(256))

const Body = Schema.Struct({
  id: Name,
  messages: Schema.NonEmptyArray(Schema.Struct({ id: Name, role: Schema.String, parts: Schema.Array(Schema.Unknown) })),
  trigger: optional(Schema.Literals(["submit-message", "regenerate-message"])),
  messageId: optional(Schema.String),
})
const Page = Schema.Struct({
  before: optional(Name),
  limit: optional(Schema.FiniteFromString.pipe(Schema.decodeTo(integer(1, 100)))),
})

/** The state of a tool part in the client's copy of a reply. */
export interface ClientCall {
  readonly state: string
  readonly approval?: { readonly id?: unknown; readonly approved?: unknown; readonly reason?: unknown }
}

/** A reply as the client has it. Nothing in it is stored or sent to a model, except the responses to approvals. */
export interface ClientReply {
  readonly runId: string
  readonly calls: ReadonlyMap<string, ClientCall>
}

/** A `POST` of the transport. */
export interface Submission {
  readonly threadName: string
  /** Unset if the request only responds to approvals. */
  readonly message: UIMessage | undefined
  /** Whether the user has edited `message`, or asks for another reply to it. */
  readonly isReplacement: boolean
  /** The replies that have a response to an approval. */
  readonly replies: readonly ClientReply[]
  readonly body: Record<string, unknown>
}

function decode<A>(schema: Schema.Codec<A, unknown>, value: unknown, prefix: string) {
  return Result.match(decodeWithIssues(schema, value, { prefix, closed: false }), {
    onSuccess: (decoded): Effect.Effect<A, Effect.Error<ReturnType<typeof rejectRequest>>> => Effect.succeed(decoded),
    onFailure: ([issue]) => rejectRequest(issue!.message),
  })
}

/** What `req` asks for. The route may be mounted at any path, so only the last two segments count. */
export const resolveRoute = Effect.fnUntraced(function* (req: Request) {
  const { pathname, searchParams } = new URL(req.url)
  const [, encodedName, name] = /\/([^/]+)\/(stream|messages|stop|delete)\/?$/.exec(pathname) ?? []
  const action = name as keyof typeof METHODS | undefined
  const page = req.method === "GET" ? yield* decode(Page, Object.fromEntries(searchParams), "query") : {}
  if (!action || encodedName === undefined) {
    if (req.method === "GET") return { action: "list", page } as const
    yield* checkJsonPost(req, "Send a POST with {id, messages}.")
    return { action: "send" } as const
  }
  if (req.method !== METHODS[action])
    return yield* failWithCode("MethodNotAllowedError", `Send a ${METHODS[action]} to /${action}.`)
  // These have no body, so a page on another site could send them with the user's cookies.
  if (req.method === "POST" && !/^(same-origin|none)$/.test(req.headers.get("sec-fetch-site") ?? "none"))
    yield* checkJsonPost(req, "")
  const threadName = yield* Effect.try(() => decodeURIComponent(encodedName)).pipe(
    Effect.catch(() => rejectRequest("The chat id in the path is not valid percent-encoding.")),
  )
  return { action, page, threadName: yield* decode(Name, threadName, "id") }
})

function toClientReply({ id, parts }: { readonly id: string; readonly parts: readonly unknown[] }): ClientReply {
  const calls = parts.filter(isRecord).filter((part) => typeof part.toolCallId === "string")
  return { runId: id, calls: new Map(calls.map((part) => [part.toolCallId as string, part as unknown as ClientCall])) }
}

export const listApprovals = ({ calls }: ClientReply, state: "approval-requested" | "approval-responded") =>
  [...calls.values()].flatMap((call) =>
    call.state === state && typeof call.approval?.id === "string" ? { ...call.approval, id: call.approval.id } : [],
  )

const hasResponse = (reply: ClientReply) => listApprovals(reply, "approval-responded").length > 0

/** Only the last message is taken from the client. The history comes from the thread, so it cannot be forged. */
export const readSubmission = Effect.fnUntraced(function* (
  request: HttpServerRequest,
  maxBytes = DEFAULT_MAX_BODY_BYTES,
) {
  const { json } = yield* readJson(request, maxBytes)
  const { id: threadName, messages, trigger, messageId } = yield* decode(Body, json, "body")
  const body = json as Record<string, unknown> & { readonly messages: readonly unknown[] }
  const replies = messages.flatMap((message) => (message.role === "assistant" ? toClientReply(message) : []))
  const isRegeneration = trigger === "regenerate-message"
  const continued = isRegeneration
    ? undefined
    : replies.find(({ runId }) => runId === (messageId ?? messages.at(-1)!.id))
  if (continued) {
    if (!hasResponse(continued))
      return yield* rejectRequest(
        "The request has neither a new message of the user nor a response to an approval. To retry a reply, call regenerate().",
      )
    return { threadName, message: undefined, isReplacement: false, replies: [continued], body } satisfies Submission
  }
  const index = isRegeneration ? messages.findLastIndex(({ role }) => role === "user") : messages.length - 1
  const { parts, ...rest } = yield* decode(userMessageSchema, body.messages[index], "message")
  return {
    threadName,
    message: { ...rest, id: messages[index]!.id, role: "user", parts: [...parts] },
    isReplacement: isRegeneration || messageId !== undefined,
    // A client that has moved on has at most a few.
    replies: replies.filter(hasResponse).slice(-3),
    body,
  } satisfies Submission as Submission
})
