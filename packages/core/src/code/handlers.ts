// The types of a node's `onError` and `compensate`.
import type { ToolCall } from "../services/tool-entry.ts"
import type { RunError, StoredError } from "../values/errors.ts"
import type { FlowNode, Stored } from "./flow-node.ts"

/** What a function that handles an error or undoes a write gets beside its input. */
export interface HandlerContext extends Pick<ToolCall, "signal" | "idempotencyKey"> {
  readonly deps: unknown
}

/** A node that takes `Input`, or a function, which runs as a step of its own. */
export type Handler<Input, State> =
  | FlowNode<Input, unknown, (state: State) => State, string, unknown, unknown>
  | ((input: Input, context: HandlerContext) => unknown)

/** The input of an error handler. For a function, a declared error in `reason` is an instance of its class. */
export interface Failure<Input, Fields = { readonly reason?: StoredError }> {
  readonly error: Pick<RunError, "_tag" | "message" | "mayHaveRun"> & { readonly nodeId: string } & Fields
  readonly input: Input
}

type TagOf<E> = E extends { readonly _tag: infer Tag extends string } ? Tag : never
type FieldsOf<Tag, E, LastOutput> =
  Tag extends TagOf<E>
    ? { readonly reason: Extract<E, { readonly _tag: Tag }> }
    : Tag extends "LoopLimitError"
      ? { readonly maxIterations: number; readonly lastOutput: LastOutput }
      : Tag extends RunError["_tag"]
        ? Omit<Extract<RunError, { readonly _tag: Tag }>, keyof Error | "pipe" | "toJSON" | "nodeId" | symbol>
        : { readonly reason: StoredError }

/** One handler for every failure, or a handler for each of some tags. `E` is the node's declared errors. */
export type ErrorHandlers<Input, E, State, LastOutput = unknown> =
  | Handler<Failure<Input, { readonly reason?: E | StoredError }>, State>
  | {
      readonly [Tag in TagOf<E> | RunError["_tag"] | "NonRetryableError" | "RetryableError"]?: Handler<
        Failure<Input, FieldsOf<Tag, E, LastOutput>>,
        State
      >
    }
  | undefined

type SingleHandler = { readonly "~output": unknown } | ((...args: never) => unknown)
/** Each handler in `H`. If none was given, `H` is its default, which includes `undefined`. */
type Each<H> = undefined extends H ? never : H extends SingleHandler ? H : H[keyof H]

export type HandlerOutput<H> =
  Each<H> extends infer One
    ? One extends { readonly "~output": infer Output }
      ? Output
      : One extends (...args: never) => infer Returned
        ? Stored<Awaited<Returned>>
        : never
    : never
export type HandlerServices<H> = Extract<Each<H>, { readonly "~services": unknown }>["~services"]

/** The declared errors that are left of `E` after `H`, with those of `H` itself. */
export type RemainingErrors<E, H> = undefined extends H
  ? E
  : | (H extends SingleHandler ? never : "ToolError" extends keyof H ? never : Exclude<E, { readonly _tag: keyof H }>)
    | Extract<Each<H>, { readonly "~error": unknown }>["~error"]
