import type { RunError, StoredError } from "../values/errors.ts"
import type { StepPolicy } from "./policy.ts"

/** The outcome of a step or a wait. */
export interface Entry {
  readonly key: string
  readonly at: number
  readonly attempts: number
  readonly value?: unknown
  readonly error?: StoredError | undefined
  /** The name is that of the stored column, and of the key in a fixture. */
  readonly subject?: AgentStepInfo | undefined
}

/** Which model turn, or which of its tool calls, a step is. `path` is the agent node's. */
export type AgentStepInfo = { readonly path: string; readonly turn: number } & (
  | { readonly type: "turn"; readonly modelId: string; readonly answer: boolean }
  | {
      readonly type: "call"
      readonly index: number
      readonly toolCallId: string
      readonly toolName: string
      /** Only if the model knows the tool by another name. */
      readonly toolId?: string
      /** The provider makes the call, and the step only decides whether it may. */
      readonly isApproval?: boolean | undefined
      /** The call passes the conversation to another agent, and has no other effect. */
      readonly isHandoff?: true
    }
)

/** What an approver is shown. */
export interface ApprovalRequest {
  readonly kind: "approval"
  readonly title: string
  readonly summary?: unknown
  readonly toolId?: string
  readonly toolCallId?: string
  /** Never shown. The approvals of release 0.1.0 do not have it. */
  readonly arguments?: ApprovedArguments | undefined
}

/** Identifies the parsed arguments that an approval is for. */
export interface ApprovedArguments {
  readonly key: string
  readonly values: readonly ParsedValue[]
  readonly correctable?: CorrectableArguments | undefined
}

/** What an approver may correct in a call. */
export interface CorrectableArguments {
  readonly names: readonly string[]
  /** The argument that `names` are properties of, if they are not arguments themselves. */
  readonly within?: string | undefined
  /** Before parsing. It includes the values that are not in `names`, which are never shown. */
  readonly values: Readonly<Record<string, unknown>>
  /** The JSON Schema of `values`. */
  readonly schema?: Readonly<Record<string, unknown>> | undefined
}

/** New values for some of a call's arguments, by name. `null` removes an argument. */
export type Corrections = Readonly<Record<string, unknown>>

/** A value that an input schema produced, and may produce differently next time. */
export interface ParsedValue {
  readonly path: readonly string[]
  readonly value: unknown
  readonly isDefault: boolean
}

/** A call that may start only once. If its response is lost, an operator is shown this record. */
export interface CallIntent {
  readonly kind: "reconciliation"
  readonly toolId: string
  readonly summary: unknown
  readonly idempotencyKey: string
  /** Never shown. Identifies the parsed arguments of a call that a model may cause again. */
  readonly argumentsKey?: string | undefined
  /** Never shown. Identifies the arguments before parsing, if they differ: a generated default changes `argumentsKey`. */
  readonly inputKey?: string | undefined
  /** Never shown. Identifies the arguments as they were given, if an approver corrected them. */
  readonly uncorrectedKey?: string | undefined
  /** Whether a reconciled output must pass the tool's `outputSchema`. */
  readonly hasOutputSchema?: boolean | undefined
  /** Set if the call is a compensation that has failed. */
  readonly compensationError?: string | undefined
  /** Set if the step is a model turn, during which the provider may have executed the tool. */
  readonly turn?: AgentStepInfo | undefined
}

/** A run to start. It takes the id of the wait, and its result is the answer. */
export interface ChildRequest {
  readonly kind: "child"
  /** Set when a model called the child as a tool. */
  readonly subject?: AgentStepInfo
}

/** Anything that a run can wait for. */
export type WaitRequest =
  | ApprovalRequest
  | CallIntent
  | ChildRequest
  | { readonly kind: "event"; readonly channels: readonly string[]; readonly batch?: boolean }
  /** With `attempts`, the delay before a step's next attempt. `waitedMs` sums the delays of an outage. */
  | { readonly kind: "timer"; readonly attempts?: number; readonly waitedMs?: number | undefined }

/** A request that a run has stored, and waits to have answered. */
export interface Wait {
  readonly id: string
  readonly key: string
  readonly request: WaitRequest
  readonly deadline?: number | undefined
  /** True while the call intent's call is in flight. `listWaits` omits it until it needs reconciliation. */
  readonly held?: boolean
}

/** Why a wait is no longer open. */
export type WaitEnding = "answered" | "expired" | "cancelled"

/** An approver's response to an approval. */
export interface Decision {
  readonly approved: boolean
  readonly note?: string | undefined
  readonly decidedBy?: string | undefined
  /** The approved call is made with these in place of its own arguments of the same names. */
  readonly corrections?: Corrections | undefined
}

/** The outcome of a call whose response was lost. `retry` means that it never happened, and may be made again. */
export type Reconciliation = Pick<Decision, "note" | "decidedBy"> &
  (
    | { readonly outcome: "succeeded"; readonly output?: unknown }
    | { readonly outcome: "retry" }
    | { readonly outcome: "failed"; readonly error?: string | undefined }
  )

/** How a child run ended, as reported to its parent. */
export interface ChildAnswer {
  readonly runId: string
  readonly output?: unknown
  readonly error?: StoredError
  /** The blob keys in `output` that the parent may read. The name is stored. */
  readonly vouched?: readonly string[]
  /** How many items had failed by then. */
  readonly failedItems?: number | undefined
  /** The `CompletedWrite`s of a child that has completed. Its parent undoes them if it fails or is cancelled. */
  readonly writes?: readonly unknown[] | undefined
}

/** Something sent to a run. Ids rise in the order of sending. */
export interface Message {
  readonly id: number
  readonly address: string
  readonly payload: unknown
  readonly sentAt: number
}

/** Where in a run a message goes. */
export const Address = {
  channel: (name: string) => `channel:${name}`,
  wait: (waitId: string) => `wait:${waitId}`,
  /** From a parent that no longer needs this run to keep its waits open. */
  abandon: "abandon",
}

/**
 * The storage under one execution of one run. Writes are buffered, and become durable in order and, when made in
 * one tick, together. A journal that cannot write never calls back; its backend interrupts the execution.
 */
export interface Journal {
  /** What earlier executions stored: their outcomes in order, and the waits that they left unfinished. */
  readonly history: {
    readonly entries: readonly Entry[]
    readonly waits: readonly Wait[]
    /** Set if `entries` may lack the outcomes that a checkpoint stands for. */
    readonly isPartial?: boolean
  }
  append(entry: Entry): void
  /** Stores a call intent, and calls back once the call that it covers may start. */
  writeCallIntent(intent: Wait, done: () => void): void
  /** Stores a wait. A call intent that is already stored becomes an open reconciliation. */
  openWait(wait: Wait): void
  /** Notes in the timeline that a wait has ended. It is closed once what follows from that is stored. */
  waitEnded(wait: Wait, ending: WaitEnding, messages: readonly Message[]): void
  closeWait(wait: Wait, ending: WaitEnding, consumed: readonly Message[]): void
  /** Calls back, in the order of asking, once all that was written so far is durable. */
  commit(done: () => void): void
  /** Stops a wait from being answered, delivers whatever was sent to the run in time, and calls back. */
  expire(wait: Wait, done: () => void): void
  abandonChild(wait: Wait): void
  /** Cancels a child run. It still answers the wait, once it has undone its writes. */
  cancelChild(wait: Wait, error: RunError): void
  /** Makes the next execution's history complete. Needed only by a journal whose history may be partial. */
  requireFullHistory?(): void
  /** Calls `done` unless another worker has taken the run over. Needed only by a journal that several workers share. */
  confirmLease?(done: () => void): void
  /** Called when a busy run yields to the event loop. It may delay `resume` until it has written what it buffers. */
  applyBackpressure?(resume: () => void): void
  /** Runs one attempt, which calls `done` once its outcome is durable. On Cloudflare this is `step.do`. */
  runAttempt(key: string, policy: StepPolicy, attempt: (done: () => void) => void): void
  /** The run can do nothing until a message comes or, if there is one, until `wakeAt`. */
  idle(wakeAt: number | undefined): void
  /** The run has work again. */
  busy(): void
}
