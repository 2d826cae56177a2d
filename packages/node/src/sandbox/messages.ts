import type { SandboxJob, SandboxOutcome } from "#internal/core"

export type ToThread =
  | { readonly type: "run"; readonly job: SandboxJob }
  | { readonly type: "response"; readonly id: number; readonly response: string }

export type FromThread =
  | { readonly type: "ready" }
  | { readonly type: "fetch"; readonly id: number; readonly request: string }
  | { readonly type: "outcome"; readonly outcome: SandboxOutcome }
