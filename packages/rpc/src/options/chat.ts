import type { UIMessage } from "ai"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import {
  assertNoProblems,
  assertOptions,
  type Async,
  createPredicateSchema,
  type GraphInput,
  integer,
  isRecord,
  MAX_TIMER_MS,
  option,
  type OptionFields,
  type WaitInfo,
} from "#internal/core"
import type { CodeDefinition } from "weft-sdk/engine"
import type { StartOptions } from "weft-sdk/storage"
import type { CallerContext } from "../access/Caller.ts"
import { ROUTE_OPTIONS } from "./schema.ts"
import type { AccessOptions } from "./types.ts"

/** A user's message, before its run starts. */
export interface ChatMessageRequest<Ctx extends CallerContext = CallerContext> {
  readonly ctx: Ctx
  readonly req: Request
  /** The `id` of `useChat`. */
  readonly chatId: string
  readonly message: UIMessage
  /** The text parts of `message`. */
  readonly text: string
  /** The request's body, with any fields that the client has added. They are not checked. */
  readonly body: Record<string, unknown>
}

/** The options of a chat's run that the host may set. */
export type ChatRunOptions = Omit<
  StartOptions,
  | "threadId"
  | "message"
  | "replacesMessageId"
  | "idempotencyKey"
  | "actorId"
  | "subjectId"
  | "correlationId"
  | "simulate"
> & {
  /** Replaces the user's message, in the thread and as the default input. Redact here. */
  readonly message?: Pick<UIMessage, "parts" | "metadata"> | undefined
}

/** The options of `createChatHandler`. Set one of `workflow` and `graph`. */
export interface ChatOptions<Ctx extends CallerContext = CallerContext> extends AccessOptions<Ctx> {
  /** What replies: the slug or id of a stored workflow, or a workflow or an agent that is among `definitions`. */
  readonly workflow?: string | CodeDefinition | undefined
  readonly graph?: GraphInput | undefined
  /** Sets the input and options of a message's run. The default input is its text or, where a workflow needs that, `{ messages }`. */
  prepareRun?(request: ChatMessageRequest<Ctx>): Async<ChatRunOptions | undefined>
  /** Whether the user may answer an approval. By default they answer those of tools, and not Approval nodes. */
  canApprove?(ctx: Ctx, wait: WaitInfo): boolean
  /** The default is false. */
  readonly sendReasoning?: boolean | undefined
  /** Whether tool arguments and results are sent. The default is false. An approval's summary is sent regardless. */
  readonly sendToolData?: boolean | undefined
  /** What the user is shown of a run's error. By default nothing: errors are written for operators. */
  readonly formatError?: ((message: string) => string) | undefined
  /** The interval of the comments that keep a stream open. The default is 15 seconds. */
  readonly keepAliveMs?: number | undefined
}

export const ACCESS_OPTIONS = Struct.pick(ROUTE_OPTIONS, [
  "resolveContext",
  "authorize",
  "requireKey",
  "maxBodyBytes",
  "onError",
  "waitUntil",
])

export const WorkflowReference = createPredicateSchema(
  "a slug, a committed workflow or an agent",
  (value) => (typeof value === "string" && value !== "") || (isRecord(value) && "parts" in value),
)

const CHAT_OPTIONS: OptionFields<ChatOptions> = {
  ...ACCESS_OPTIONS,
  workflow: Schema.optional(WorkflowReference),
  graph: option.anything,
  prepareRun: option.function,
  canApprove: option.function,
  sendReasoning: option.boolean,
  sendToolData: option.boolean,
  formatError: option.function,
  keepAliveMs: Schema.optional(integer(1, MAX_TIMER_MS)),
}

export function assertChatOptions<Ctx extends CallerContext>(options: ChatOptions<Ctx>): void {
  assertOptions("createChatHandler", CHAT_OPTIONS, options)
  if ((options.workflow === undefined) === (options.graph === undefined))
    assertNoProblems("createChatHandler", [{ field: "workflow", message: "Set exactly one of workflow and graph." }])
}
