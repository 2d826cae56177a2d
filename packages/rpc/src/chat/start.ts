import type { UIMessage } from "ai"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type CompiledGraph, getMessageText, Host, iterateNodes, parseTriggerInput, sha256 } from "#internal/core"
import type { CodeDefinition, Registrable } from "weft-sdk/engine"
import { Runs } from "weft-sdk/storage"
import { findThreadRun, resolveTarget } from "#internal/sql"
import type { Caller, CallerContext } from "../access/Caller.ts"
import { callHook } from "../access/hooks.ts"
import { startInOwnThread } from "../access/threads.ts"
import type { ChatOptions } from "../options/chat.ts"
import type { Submission } from "./request.ts"

/** A request of the chat route, once its caller is known. */
export interface ChatCall {
  readonly options: ChatOptions
  readonly req: Request
  readonly ctx: CallerContext
  readonly caller: Caller
  readonly definitions: readonly Registrable<unknown>[]
}

/** The idempotency key of every run that this route starts begins with this. */
export const CHAT_KEY_PREFIX = "weft:chat:"

/** Whether a graph takes `{ messages }`: it binds a conversation to them, or its trigger rejects `text`. */
const takesMessages = Effect.fnUntraced(function* (graph: CompiledGraph, text: string) {
  const triggerId = graph.plan.trigger.node.id
  const bindsMessages = iterateNodes(graph.graph).some((node) => {
    const binding = node.kind === "agent" ? node.config.conversation : undefined
    return binding?.kind === "ref" && binding.nodeId === triggerId && binding.path === "messages"
  })
  const hasConfig = Option.isSome(yield* Effect.serviceOption(Host))
  return bindsMessages || (hasConfig && (yield* Effect.isFailure(parseTriggerInput(graph, text, 0))))
})

/** Starts the run that replies to `message`. */
const startRun = Effect.fnUntraced(function* (
  { options, req, ctx, caller, definitions }: ChatCall,
  { threadName, body }: Submission,
  submitted: UIMessage,
  {
    idempotencyKey,
    replacesMessageId,
  }: { readonly idempotencyKey: string; readonly replacesMessageId?: string | undefined },
) {
  const runs = yield* Runs
  const prepared = yield* callHook("prepareRun", () =>
    options.prepareRun?.({ ctx, req, body, chatId: threadName, message: submitted, text: getMessageText(submitted) }),
  )
  const message: UIMessage = { ...(prepared?.message ?? submitted), id: submitted.id, role: "user" }
  const text = getMessageText(message)
  const workflow = typeof options.workflow === "object" ? options.workflow.id : options.workflow
  // This process's own version, which during a deploy may not be the latest.
  const definition = definitions.find((it) => "parts" in it && it.id === workflow) as CodeDefinition | undefined
  const target = { workflow, graph: options.graph }
  let { triggerInput, ...hostOptions } = prepared ?? {}
  if (triggerInput === undefined) {
    const graph = definition?.parts.compiled ?? (yield* resolveTarget(target)).graph
    triggerInput = (yield* takesMessages(graph, text)) ? { messages: [message] } : text
  }
  const identity = yield* caller.resolveIdentity({})
  return yield* startInOwnThread(caller, threadName, (threadId) => {
    const startOptions = { ...hostOptions, ...identity, threadId, message, idempotencyKey, replacesMessageId }
    return definition
      ? runs.startDefinition(definition, triggerInput, startOptions)
      : runs.start({ ...startOptions, ...target, triggerInput })
  })
})

/**
 * Returns the run that replies to the submitted `message`, and the one that it replaces. A request that was sent twice
 * gets the same run. `threadId` is the stored id of the caller's thread, if that exists yet.
 */
export const startReply = Effect.fnUntraced(function* (
  call: ChatCall,
  submission: Submission,
  message: UIMessage,
  threadId: string | undefined,
) {
  const identity = [call.caller.userId, call.caller.scopeName(submission.threadName), message.id, message.parts]
  const firstKey = `${CHAT_KEY_PREFIX}${yield* Effect.promise(() => sha256(JSON.stringify(identity)))}:`
  const latest = threadId === undefined ? undefined : yield* findThreadRun(threadId, message.id)
  if (latest?.idempotencyKey?.startsWith(firstKey)) {
    const isBeingReplaced = latest.idempotencyKey !== firstKey && /^(queued|running)$/.test(latest.status)
    if (!submission.isReplacement || isBeingReplaced) return { runId: latest.runId, replacedRunId: undefined }
  }
  const replacedRunId = latest?.runId
  const position = { idempotencyKey: firstKey + (replacedRunId ?? ""), replacesMessageId: replacedRunId }
  return { runId: yield* startRun(call, submission, message, position), replacedRunId }
})
