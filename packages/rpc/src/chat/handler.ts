import type { UIMessageChunk } from "ai"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { isTagged } from "effect/Predicate"
import { Host, type MessageOptions } from "#internal/core"
import { Runs, type RunSummary } from "weft-sdk/storage"
import {
  AccessPolicy,
  createNotFoundError,
  ensureDefinitions,
  type Feed,
  findThreadRun,
  isToolApproval,
  listPartialReads,
  listUnfinishedRunIds,
  markPartialReads,
} from "#internal/sql"
import type { CallerContext } from "../access/Caller.ts"
import { UnauthorizedError } from "../access/errors.ts"
import { createAccessPolicy } from "../access/policy.ts"
import { OwnThreads } from "../access/threads.ts"
import { type FaultReporter, type Handler, openCall, respondToRequest, toHandler } from "../http/call.ts"
import { createResultResponse, createStreamResponse, NO_STORE } from "../http/response.ts"
import type { ChatOptions } from "../options/chat.ts"
import type { WorkspaceOptions } from "../options/types.ts"
import { Continuation } from "./continuation.ts"
import { type Reply, type ReplyOptions, sendUntilPause, streamReply } from "./reply.ts"
import { type ClientReply, listApprovals, readSubmission, resolveRoute, type Submission } from "./request.ts"
import { CHAT_KEY_PREFIX, type ChatCall, startReply } from "./start.ts"

const formatChunk = (chunk: UIMessageChunk) => `data: ${JSON.stringify(chunk)}\n\n`

const READ_SCOPES = ["runs:stream", "runs:inspect"] as const
const ENDED_WAIT_TAGS = ["WaitDecidedError", "WaitExpiredError", "WaitCancelledError"] as const
const INTERRUPTED: UIMessageChunk = { type: "error", errorText: "The connection to the reply was lost." }

/** What the caller is shown of `run`, and which of its approvals it may answer. */
const getMessageOptions = Effect.fnUntraced(function* ({ options, ctx, caller }: ChatCall, run: RunSummary) {
  const { sendReasoning, sendToolData, formatError } = options
  const isApprover = caller.can("runs:approve") && (yield* caller.isAuthorized("approve", run))
  const canAnswer: MessageOptions["canAnswer"] = (wait) =>
    isApprover && (options.canApprove ? options.canApprove(ctx, wait) === true : isToolApproval(wait))
  return { sendReasoning, sendToolData, onError: formatError, canAnswer }
})

const openReply = Effect.fnUntraced(function* (call: ChatCall, run: RunSummary, replyOptions: ReplyOptions = {}) {
  const options = yield* getMessageOptions(call, run)
  return streamReply(yield* Runs, run.id, { ...options, ...replyOptions })
})

/** A decision on an approval that has ended is ignored: the stream shows its outcome. */
const decideApproval = Effect.fnUntraced(function* (
  { caller }: ChatCall,
  id: string,
  approved: boolean,
  note?: string,
) {
  const decide = (yield* Runs).decide(id, { approved, note, decidedBy: caller.userId })
  yield* Effect.catchTag(decide, ENDED_WAIT_TAGS, () => Effect.void)
})

/** Stores the client's responses in `reply`. */
const storeDecisions = Effect.fnUntraced(function* (call: ChatCall, run: RunSummary, reply: ClientReply) {
  const [runs, { caller }] = [yield* Runs, call]
  const { canAnswer } = yield* getMessageOptions(call, run)
  const waits = new Map((yield* runs.listWaits({ runId: run.id, kind: "approval" })).map((wait) => [wait.id, wait]))
  for (const { id, approved, reason } of listApprovals(reply, "approval-responded")) {
    const wait = waits.get(id)
    if (!wait) continue
    if (!canAnswer(wait)) return yield* Effect.fail(new UnauthorizedError(`You may not answer the approval ${id}.`))
    yield* caller.requireRun("approve", wait.runId)
    yield* decideApproval(call, id, approved === true, (typeof reason === "string" && reason) || undefined)
  }
})

/** Cancels those of `runIds` that the caller may, last first so that no cancellation admits the next. */
const cancelRuns = Effect.fnUntraced(function* ({ caller }: ChatCall, runIds: readonly string[]) {
  const authorized = caller.can("runs:cancel") ? yield* caller.filterAuthorizedById("cancel", runIds) : new Map()
  const allowedIds = runIds.filter((id) => authorized.has(id))
  for (const id of allowedIds.toReversed()) yield* (yield* Runs).cancel(id, { requestedBy: caller.userId })
  return allowedIds.length
})

/**
 * Follows each of `runIds` to its end, and ends one that waits only for the user. A later message of the user is queued
 * behind them, and `useChat` answers only the approvals of a chat's last message.
 */
const dismissApprovals = Effect.fnUntraced(function* (call: ChatCall, runIds: readonly string[]) {
  const [runs, { caller }] = [yield* Runs, call]
  for (const runId of runIds) {
    const run = yield* caller.findRun("stream", runId)
    if (!run) continue
    const options = yield* getMessageOptions(call, run)
    const waitForPause = Effect.suspend(() => sendUntilPause(streamReply(runs, runId, options), () => undefined))
    // A user who may not cancel the run denies its approvals.
    while ((yield* waitForPause) && (yield* cancelRuns(call, [runId])) === 0) {
      for (const wait of (yield* runs.listWaits({ runId, kind: "approval" })).filter(options.canAnswer)) {
        yield* caller.requireRun("approve", wait.runId)
        yield* decideApproval(call, wait.id, false, "The user sent another message instead.")
      }
    }
  }
})

/** `reply`, which dismisses the approvals of `earlierIds` while it is open. */
const dismissWhileOpen = Effect.fnUntraced(function* (call: ChatCall, earlierIds: readonly string[], reply: Reply) {
  if (earlierIds.length === 0) return reply
  const dismiss = Effect.catchIf(dismissApprovals(call, earlierIds), isTagged("NotFoundError"), () => Effect.void)
  const services = yield* Effect.context<Effect.Services<typeof dismiss>>()
  const dismissUntilInterrupted = Effect.andThen(Effect.provideContext(dismiss, services), Effect.never)
  return ((sink) => Effect.raceFirst(reply(sink), dismissUntilInterrupted)) satisfies Reply
})

/** Replays and follows the replies of `runIds`, until one waits for the user. */
const resumeReplies = Effect.fnUntraced(function* (call: ChatCall, threadId: string, runIds: readonly string[]) {
  // A run that the host has queued is no reason to dismiss an approval.
  const runs = yield* Effect.forEach(runIds, (runId) => findThreadRun(threadId, runId))
  const lastIndex = runs.findLastIndex((run) => run?.idempotencyKey?.startsWith(CHAT_KEY_PREFIX))
  const replies = yield* Effect.forEach(runIds, (runId, index) =>
    Effect.flatMap(call.caller.requireRun("stream", runId), (run) =>
      openReply(call, run, { pauses: index >= lastIndex }),
    ),
  )
  const reply: Reply = (sink) => Effect.asVoid(Effect.findFirst(replies, (next) => sendUntilPause(next, sink)))
  return yield* dismissWhileOpen(call, runIds.slice(0, Math.max(lastIndex, 0)), reply)
})

/** Handles a `POST` of the transport, and returns the id of the run that replies, with its stream. */
const submit = Effect.fnUntraced(function* (call: ChatCall, submission: Submission, threadId: string | undefined) {
  const { caller } = call
  const { message, replies } = submission
  if (message) yield* caller.requireScope(["runs:trigger"], "Sending a message")
  for (const reply of replies) {
    const run = yield* caller.findRun("stream", reply.runId)
    if (!run || run.threadId !== threadId) {
      if (message) continue
      return yield* createNotFoundError("message", reply.runId)
    }
    yield* storeDecisions(call, run, reply)
    if (!message)
      return { runId: run.id, reply: yield* openReply(call, run, { continuation: new Continuation(reply) }) }
  }
  const { runId, replacedRunId } = yield* startReply(call, submission, message!, threadId)
  // The thread may have been created by a concurrent request.
  const run = yield* caller.requireRun("stream", runId)
  const queue = yield* listUnfinishedRunIds(run.threadId!)
  const earlierIds = queue.slice(0, Math.max(queue.indexOf(runId), 0))
  if (replacedRunId !== undefined)
    yield* cancelRuns(
      call,
      earlierIds.filter((id) => id >= replacedRunId),
    )
  return { runId, reply: yield* dismissWhileOpen(call, earlierIds, yield* openReply(call, run)) }
})

type Connection = Pick<Effect.Success<ReturnType<typeof openCall>>, "services" | "authenticate" | "untilClosed"> & {
  readonly reporter: FaultReporter
}

/** The response that streams `reply`, which is that of `runIds`. */
function createReplyResponse({ options }: ChatCall, connection: Connection, runIds: readonly string[], reply: Reply) {
  const { services, authenticate, untilClosed, reporter } = connection
  const frames: Feed<string> = (write) =>
    reply((chunks) => write(chunks.map(formatChunk))).pipe(
      Effect.as(true),
      Effect.catch((error) => Effect.as(reporter.reportIfInternal(error), false)),
      Effect.raceFirst(Effect.orElseSucceed(untilClosed, () => false)),
      // The client has disconnected, and the reply may end before it resumes.
      Effect.onInterrupt(() => Effect.ignore(Effect.provideContext(markPartialReads(runIds), services))),
      Effect.flatMap(
        (isComplete) => write([isComplete ? "" : formatChunk(INTERRUPTED), "data: [DONE]\n\n"]) ?? Effect.void,
      ),
    )
  return createStreamResponse(frames, {
    keepAliveMs: options.keepAliveMs,
    isStillAllowed: authenticate,
    onFailure: (error) => reporter.reportIfInternal(error),
    headers: { "x-vercel-ai-ui-message-stream": "v1", "x-weft-run-id": runIds[0]! },
  })
}

const dispatch = Effect.fnUntraced(function* (
  call: ChatCall,
  connection: Connection,
  route: Effect.Success<ReturnType<typeof resolveRoute>>,
  request: HttpServerRequest,
) {
  const { options, caller, definitions } = call
  const threads = new OwnThreads(caller, { allowsHost: false })
  const { action } = route
  const scopes =
    action === "stop" ? (["runs:cancel"] as const) : action === "delete" ? (["runs:delete"] as const) : READ_SCOPES
  yield* caller.requireScope(scopes, `The chat's "${action}"`)
  if (route.action === "list") return createResultResponse(yield* threads.list(route.page))
  if (route.action === "send") {
    const submission = yield* readSubmission(request, options.maxBodyBytes)
    yield* ensureDefinitions(definitions)
    const { runId, reply } = yield* Effect.provideService(
      submit(call, submission, yield* threads.findId(submission.threadName)),
      AccessPolicy,
      createAccessPolicy(caller, definitions, { message: submission.message }),
    )
    return yield* createReplyResponse(call, connection, [runId], reply)
  }
  const { threadName, page } = route
  if (action === "delete") return createResultResponse({ deleted: yield* threads.delete(threadName) })
  if (action === "messages")
    return createResultResponse(yield* threads.listMessages(threadName, page, (run) => getMessageOptions(call, run)))

  const threadId = yield* threads.findId(threadName)
  const queue = threadId === undefined ? [] : yield* listUnfinishedRunIds(threadId)
  if (action === "stop") return createResultResponse({ cancelled: yield* cancelRuns(call, queue) })
  // A reply may have ended since the client read the part of it that it has.
  const partialIds = threadId === undefined ? [] : yield* listPartialReads(threadId)
  const runIds = [...new Set([...partialIds, ...queue])].toSorted()
  if (runIds.length === 0) return HttpServerResponse.empty({ status: 204, headers: NO_STORE })
  return yield* createReplyResponse(call, connection, runIds, yield* resumeReplies(call, threadId!, runIds))
})

const respond = Effect.fnUntraced(function* (
  options: ChatOptions & WorkspaceOptions,
  request: HttpServerRequest,
  reporter: FaultReporter,
) {
  const req = request.source as Request
  const route = yield* resolveRoute(req)
  reporter.method = `chat/${route.action}`
  const { caller, ctx, definitions, services, authenticate, untilClosed } = yield* openCall(options, req, reporter)
  const connection = { services, authenticate, untilClosed, reporter }
  // Without the host's config, a run is checked in its first step.
  return yield* Effect.provideContext(
    dispatch({ options, req, ctx, caller, definitions }, connection, route, request),
    options.config ? services : (Context.omit(Host)(services) as typeof services),
  )
})

/** Creates the route for `useChat`. Its options have been checked. */
export const createChatRoute = <TDeps, Ctx extends CallerContext>(
  options: ChatOptions<Ctx> & WorkspaceOptions<TDeps>,
): Handler =>
  toHandler(
    respondToRequest(options as unknown as ChatOptions & WorkspaceOptions, respond),
    options as WorkspaceOptions,
  )
