import * as Context from "effect/Context"
import type { RunError } from "../../values/errors.ts"
import type { Checkpoint } from "./checkpoint.ts"

/** The messages that one `readChannel` took. There are none if its time ran out. */
export interface Batch {
  readonly channel: string
  readonly payloads: readonly unknown[]
  /** Set once the step has read the batch. The other payloads were skipped. */
  readonly accepted?: readonly AcceptedMessage[] | undefined
}

/** A message that its channel's schema accepted. */
export interface AcceptedMessage {
  /** The message's index in the batch's `payloads`. */
  readonly index: number
  /** The schema's output, if that differs from the payload. */
  readonly value?: unknown
}

/** A `readChannel` that found no stored batch. */
export interface Suspension {
  readonly channel: string
  readonly timeoutMs?: number | undefined
}

/** What passes between a `step` node and the code behind it during one attempt, beside the input and the output. */
export class StepScope extends Context.Service<
  StepScope,
  {
    /** The workflow's latest checkpoint, or `undefined` before the first. */
    readonly state: Checkpoint | undefined
    /** False beside other nodes that may run at the same time. */
    readonly mayWrite: boolean
    readonly batches: readonly Batch[]
    warn(message: string): void
    /** Set by the code, to be stored with its output. */
    checkpoint?: Checkpoint
    /** Set before the code runs: which messages of the last batch it is given. */
    accepted?: readonly AcceptedMessage[]
    /** Set by the code. Its result or error is then ignored. */
    suspension?: Suspension
    /** Set by the code when it is misused. Another attempt would not help. */
    misuse?: RunError
  }
>()("weft/StepScope") {}
