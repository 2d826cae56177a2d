import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { MachineContext } from "./context.ts"

/** The active state: `"cart"`, or `{ checkout: "card" }` for a nested one. */
export type MachineValue = string | { readonly [state: string]: MachineValue }

/** An event as guards and tools see it: the payload's fields, and the event's name as `type`. */
export type MachineEvent = { readonly type: string; readonly [field: string]: unknown }

/** A running `after` timer. Its `id` is never reused within a run. */
export interface MachineTimer {
  readonly id: string
  /** The dotted path of the state that owns it. */
  readonly state: string
  readonly delayMs: number
}

/** All that an idle machine stores. It is JSON, and its size does not depend on how long the machine has run. */
export interface MachineSnapshot {
  readonly value: MachineValue
  readonly context: MachineContext
  /** How many transitions have been taken. Entering the first state is number 0. */
  readonly transition: number
  readonly transitionsSinceWait: number
  readonly timers: readonly MachineTimer[]
  /** The `invoke` calls of active states that have no outcome yet, outermost first. */
  readonly invocations: readonly { readonly key: string; readonly state: string; readonly event: MachineEvent }[]
}

/** A guard for the caller to evaluate. */
export interface MachineGuardRequest {
  readonly name: string
  readonly source: string
  readonly context: MachineContext
  readonly event: MachineEvent
  /** The number of the transition being chosen, from which to vary the seed. */
  readonly transition: number
}

/** A tool for the caller to call, once. */
export interface MachineToolCall {
  /** Unique within the run and the same on replay: `7/action/0`, or `7/invoke/1` for a state one level down. */
  readonly key: string
  readonly name: string
  readonly state: { readonly value: MachineValue; readonly context: MachineContext; readonly event: MachineEvent }
}

/** What a step needs from outside. Given the same results, a step does the same thing. */
export interface MachineHost<E, R> {
  guard(request: MachineGuardRequest): Effect.Effect<boolean, E, R>
  action(call: MachineToolCall): Effect.Effect<unknown, E, R>
}

/** Something that happened to an idle machine. */
export type MachineInput =
  /** Set `byModel` when the model picked the event: the machine has not waited for it. */
  | { readonly kind: "event"; readonly name: string; readonly payload?: unknown; readonly byModel?: boolean }
  | { readonly kind: "timer"; readonly id: string }
  | { readonly kind: "invoke-done"; readonly key: string; readonly output: unknown }
  | { readonly kind: "invoke-error"; readonly key: string; readonly message: string; readonly fields?: object }

/** The model's instructions and events in a `meta.ai` state. */
export interface MachineModelBrief {
  /** Of the machine and its active states, outermost first. */
  readonly descriptions: readonly string[]
  readonly events: readonly {
    readonly name: string
    readonly description: string
    /** The JSON Schema of the payload. */
    readonly parameters: Readonly<Record<string, unknown>>
  }[]
}

/** What the caller should do next. */
export type MachineWork =
  | { readonly kind: "invoke"; readonly call: MachineToolCall }
  /** Wait for one of `events` or of the snapshot's timers. With `model`, the model may act first. */
  | { readonly kind: "wait"; readonly events: readonly string[]; readonly model?: MachineModelBrief }
  | { readonly kind: "done"; readonly output: { readonly value: MachineValue; readonly context: MachineContext } }

/** Why an input was ignored. `stale` is a timer or an invocation of a state that has since been left. */
export interface MachineIgnored {
  readonly reason: "not-taken" | "guarded" | "invalid" | "stale"
  readonly message: string
}

/** A transition that was taken, for the trace. `from` and `to` are dotted paths. */
export interface MachineTransitionRecord {
  readonly number: number
  readonly from: string
  readonly to: string
  /** An event's name, `always`, `after <ms>`, `onDone` or `onError`. */
  readonly cause: string
}

/** The result of starting a machine or of sending it an input. */
export interface MachineStep {
  readonly snapshot: MachineSnapshot
  readonly next: MachineWork
  readonly taken: readonly MachineTransitionRecord[]
  readonly timersStarted: readonly MachineTimer[]
  readonly timersCancelled: readonly MachineTimer[]
  /** Present when the input changed nothing. */
  readonly ignored?: MachineIgnored
}

/** A machine cannot continue. */
export class MachineFailed extends Schema.TaggedError<MachineFailed>()("MachineFailed", {
  reason: Schema.Literals(["definition", "input", "tool-result", "tool-error", "never-waits"]),
  message: Schema.String,
}) {}

/** A compiled definition. It has no state, so any number of runs may share it. */
export interface Statechart {
  /** Enters the first state, with the trigger's input as the context, and continues until the machine is idle. */
  start<E, R>(input: unknown, host: MachineHost<E, R>): Effect.Effect<MachineStep, MachineFailed | E, R>
  /** What the caller should do next for an idle machine, such as one whose snapshot was stored. */
  getNextWork(snapshot: MachineSnapshot): MachineWork
  /** Applies one input, and continues until the machine is idle. */
  step<E, R>(
    snapshot: MachineSnapshot,
    input: MachineInput,
    host: MachineHost<E, R>,
  ): Effect.Effect<MachineStep, MachineFailed | E, R>
}

export interface StatechartOptions {
  /** How many transitions may follow one another with no outside event or timer between them. Default 1,000. */
  readonly maxTransitionsWithoutWait?: number
}
