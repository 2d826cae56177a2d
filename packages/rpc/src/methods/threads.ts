import type { UIMessage } from "ai"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { canReadWaits, isToolApproval } from "#internal/sql"
import type { Caller } from "../access/Caller.ts"
import { OwnThreads } from "../access/threads.ts"
import { Count, createLimitSchema, createObjectSchema, Id, optional, TextOrNull, Time } from "../table/fields.ts"
import { method } from "../table/method.ts"

const Thread = Schema.Struct({
  id: Id,
  title: TextOrNull,
  actorId: TextOrNull,
  subjectId: TextOrNull,
  correlationId: TextOrNull,
  createdAt: Time,
  updatedAt: Time,
  lastRunId: Id,
})

const openThreads = (caller: Caller) => new OwnThreads(caller, { allowsHost: true })

export const threadMethods = {
  listThreads: method({
    summary: "The caller's threads, most recently updated first.",
    scope: ["runs:stream", "runs:inspect"],
    params: {
      /** The `next` of the page before. */
      before: optional(Id),
      limit: createLimitSchema(200),
    },
    result: Schema.Struct({ threads: Schema.Array(Thread), next: TextOrNull }),
    handle: (page, { caller }) => openThreads(caller).list(page),
  }),

  listThreadMessages: method({
    summary:
      "A page of one of the caller's threads, oldest first. Without runs:inspect, it has no reasoning or tool data.",
    scope: ["runs:stream", "runs:inspect"],
    params: {
      threadId: Id,
      /** The id of the first message of the page that follows. */
      before: optional(Id),
      limit: createLimitSchema(100),
    },
    result: Schema.Struct({ messages: Schema.Array(createObjectSchema<UIMessage>("An AI SDK UI message.")) }),
    handle: Effect.fnUntraced(function* ({ threadId, ...page }, { caller }) {
      const messages = yield* openThreads(caller).listMessages(threadId, page, (run) =>
        Effect.map(caller.getAccess(run), (access) => ({
          sendReasoning: access.canInspect,
          sendToolData: access.canInspect,
          onError: access.canInspect ? String : undefined,
          canAnswer: (wait) => canReadWaits(access) && isToolApproval(wait),
        })),
      )
      return { messages }
    }),
  }),

  deleteThread: method({
    summary: "Cancels and deletes the runs of one of the caller's threads, on all its branches.",
    scope: "runs:delete",
    params: { threadId: Id },
    result: Schema.Struct({ deleted: Count }),
    handle: ({ threadId }, { caller }) => Effect.map(openThreads(caller).delete(threadId), (deleted) => ({ deleted })),
  }),
}
