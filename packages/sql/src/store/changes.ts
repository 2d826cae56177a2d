import type { ModelMessage } from "ai"
import type {
  CallbackName,
  ChildAnswer,
  CompensationState,
  Entry,
  Handoffs,
  PlanEdge,
  RunError,
  RunStatus,
  Spend,
  StoredError,
  Usage,
  Wait,
  WaitEnding,
  WriteLocation,
} from "#internal/core"
import type { StepRecord } from "weft-sdk/engine"
import type { StoredReservation } from "./budget.ts"
import type { Inheritance } from "./create-run.ts"
import type { TimedEvent } from "./cursors.ts"
import type { ReplayIndex } from "./replay-index.ts"
import type { StoredRun } from "./StoredRun.ts"
import type { StoredCompaction } from "./thread-writes.ts"

/** Identifies one execution of a run. A write with an earlier `epoch` than the run's is rejected. */
export interface Fence {
  readonly runId: string
  readonly epoch: number
}

/** A step's row. With `entry`, the row is also a journal entry. */
export interface StepChange {
  readonly type: "putStep"
  readonly step: StepRecord
  readonly via: readonly PlanEdge[]
  readonly isStartEmitted: boolean
  /** Unset while the step is running. */
  readonly cursor?: number
  readonly entry?: Entry | undefined
}

/** One change to a leased run. Each is idempotent, because a commit with an unknown result is retried. */
export type Change =
  | StepChange
  | { readonly type: "appendEntry"; readonly cursor: number; readonly entry: Entry }
  | { readonly type: "appendEvents"; readonly cursor: number; readonly events: readonly TimedEvent[] }
  | { readonly type: "setUsage"; readonly modelId: string; readonly usage: Usage }
  | { readonly type: "setStatus"; readonly status: RunStatus }
  | { readonly type: "beginCompensation"; readonly failure: StoredError }
  | { readonly type: "setCompensation"; readonly location: WriteLocation; readonly state: CompensationState }
  /** Without `index`, the next replay reads every row. */
  | { readonly type: "setReplayIndex"; readonly index: ReplayIndex | undefined }
  | { readonly type: "setFailedItemCount"; readonly count: number }
  | { readonly type: "setOutput"; readonly output: unknown; readonly outputNodeId: string }
  | { readonly type: "resetRecoveries" }
  | { readonly type: "setThreadState"; readonly handoffs: Handoffs; readonly compaction: StoredCompaction | undefined }
  | { readonly type: "setUnansweredMessages"; readonly messages: readonly ModelMessage[] }
  | { readonly type: "finalizeReservation"; readonly reservation: StoredReservation; readonly spend: Spend }
  | { readonly type: "openWait"; readonly wait: Wait; readonly at: number }
  | { readonly type: "closeWait"; readonly wait: Wait; readonly ending: WaitEnding }
  | { readonly type: "expireWait"; readonly waitId: string }
  | { readonly type: "markRead"; readonly messageIds: readonly number[] }
  | {
      readonly type: "sendMessage"
      readonly recipientId: string
      readonly address: string
      readonly payload: unknown
      readonly dedupeKey: string
      readonly at: number
    }
  | { readonly type: "createChild"; readonly child: StoredRun; readonly inheritance?: Inheritance }
  | { readonly type: "cancelChild"; readonly childId: string; readonly error: RunError; readonly at: number }
  | { readonly type: "answerParent"; readonly answer: ChildAnswer; readonly at: number }
  | { readonly type: "enqueueCallback"; readonly id: string; readonly callback: CallbackName; readonly at: number }
  | { readonly type: "extendLease"; readonly until: number }
  | {
      readonly type: "suspend"
      readonly wakeAt: number | undefined
      readonly lastMessageId: number
      readonly at: number
    }
  | {
      readonly type: "finish"
      readonly status: RunStatus
      readonly failure: StoredError | undefined
      readonly failedItems: number
      readonly at: number
    }
