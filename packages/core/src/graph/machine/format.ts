import type { Server } from "../../values/urls.ts"

/** The types that a context key may be declared with. Every key may also be null. */
export const contextTypes = ["string", "number", "boolean", "object", "array", "null"] as const
/** What may happen to a tool call whose response was lost. */
export const RECOVERY_CLASSES = ["read-only", "idempotent-write", "unknown-outcome"] as const

export type ContextType = (typeof contextTypes)[number]
export type MachineToolRecovery = (typeof RECOVERY_CLASSES)[number]

type OneOrMany<T> = T | readonly T[]

/** A guard or a tool, by name. */
export type MachineReference = string | { readonly type: string }

/** One way out of a state. Without a `target` it runs its actions and stays. */
export interface MachineTransition {
  readonly description?: string
  /** A sibling (`"paid"`, `"checkout.card"`), a child (`".card"`), or a path from the top (`"#(machine).paid"`). */
  readonly target?: string
  readonly guard?: MachineReference
  /** Tools to call, in order. */
  readonly actions?: OneOrMany<MachineReference>
}

/** A target, a transition, or an array of them of which the first whose guard passes is taken. */
export type MachineTransitions = OneOrMany<string | MachineTransition>

/** One state of a machine. */
export interface MachineState {
  /** Guidance for the model. */
  readonly description?: string
  readonly type?: "final"
  readonly on?: Readonly<Record<string, MachineTransitions>>
  readonly always?: MachineTransitions
  /** Durable timers, by milliseconds since the state was entered. */
  readonly after?: Readonly<Record<string, MachineTransitions>>
  readonly invoke?: {
    readonly src: "callTool"
    readonly input: { readonly name: string }
    readonly onDone?: MachineTransitions
    readonly onError?: MachineTransitions
  }
  readonly initial?: string
  readonly states?: Readonly<Record<string, MachineState>>
  /** `ai: true` lets the model act in this state and in those inside it. */
  readonly meta?: { readonly ai?: boolean; readonly [key: string]: unknown }
}

/** A tool of the host's registry, as a machine calls it. */
export interface MachineRegisteredTool {
  readonly toolId: string
  /**
   * By argument name, a path such as `context.order.id` or `event.amount`, or a literal. Without `args`, the tool gets
   * the context's keys that are not null.
   */
  readonly args?: Readonly<Record<string, string | { readonly kind: "literal"; readonly value: unknown }>>
  /** The context key that receives the whole result. Without it, the result's declared keys are merged in. */
  readonly resultKey?: string
}

/** A workflow written as a state machine. Sections that it does not use may be left out. */
export interface MachineDefinition {
  readonly server?: Server
  /** TypeScript expressions over `context` and `event`. */
  readonly guards?: Readonly<Record<string, string>>
  /** The source of a TypeScript function to run in the sandbox, null for a webhook, or a registered tool. */
  readonly tools?: Readonly<Record<string, string | null | MachineRegisteredTool>>
  /** Recovery classes by tool name. A tool that is not listed is `unknown-outcome`. */
  readonly recovery?: Readonly<Record<string, MachineToolRecovery>>
  /** The JSON Schema of each event's payload, as a string, or null to leave it unchecked. */
  readonly events?: Readonly<Record<string, string | null>>
  readonly context?: Readonly<Record<string, ContextType>>
  readonly machine: {
    readonly description?: string
    readonly initial: string
    readonly states: Readonly<Record<string, MachineState>>
  }
}

/** Reads a field that takes one item or an array. */
export function toArray<T>(value: OneOrMany<T> | undefined): readonly T[] {
  if (value === undefined) return []
  return Array.isArray(value) ? value : [value as T]
}

/** Expands the short forms of a transition field. */
export function listTransitions(field: MachineTransitions | undefined): readonly MachineTransition[] {
  return toArray(field).map((transition) => (typeof transition === "string" ? { target: transition } : transition))
}

export function getName(reference: MachineReference): string {
  return typeof reference === "string" ? reference : reference.type
}
