/** What one guard or one tool call may use. */
export interface SandboxLimits {
  /** The whole interpreter's memory, of which it needs about 6 MiB itself. At least 16 MiB; default 32 MiB. */
  readonly memoryBytes: number
  /** QuickJS counts jumps and calls, in units of 10,000. Default 5 million. */
  readonly guardInstructions: number
  /** Default 100 million. */
  readonly toolInstructions: number
  /** For a tool's result as JSON, and for each of its requests. Default 1 MiB. */
  readonly resultBytes: number
  /** How often one tool call may use `fetch`. Default 50. */
  readonly fetches: number
}

export const defaultLimits: SandboxLimits = {
  memoryBytes: 32 * 1024 * 1024,
  guardInstructions: 5_000_000,
  toolInstructions: 100_000_000,
  resultBytes: 1024 * 1024,
  fetches: 50,
}

export const failureReasons = [
  "syntax",
  "threw",
  "instructions",
  "memory",
  "stack",
  "result",
  "time",
  "crashed",
] as const

/** Code to run. Jobs and outcomes are plain data, so they can cross to another thread. */
export interface SandboxJob {
  readonly kind: "guard" | "tool" | "code"
  readonly source: string
  /** The arguments of the guest's harness, as JSON. */
  readonly input: string
  readonly limits: SandboxLimits
}

/** A line that a `code` node wrote to its `console`. */
export interface SandboxLog {
  readonly level: "info" | "warn" | "error"
  readonly message: string
}

/** A result as JSON, or a failure whose `detail` ends a sentence that starts with the guard or tool. */
export type SandboxOutcome = { readonly logs?: readonly SandboxLog[] } & (
  | { readonly ok: true; readonly json: string }
  | { readonly ok: false; readonly reason: (typeof failureReasons)[number]; readonly detail: string }
)

/** A guest's `fetch`, from a request as JSON to `{ response }` or `{ error }` as JSON. It never rejects. */
export type SandboxFetch = (request: string) => Promise<string>

/** Runs a job somewhere. This is all that a platform supplies. */
export type SandboxRunner = (job: SandboxJob, fetch: SandboxFetch, signal?: AbortSignal) => Promise<SandboxOutcome>
