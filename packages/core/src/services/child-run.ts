import type { ChildRequest } from "../durable/Journal.ts"
import type { CompiledGraph } from "../graph/compile.ts"
import type { Compensation } from "../graph/kinds/policy-fields.ts"
import type { RunContext } from "./config.ts"

/** What a backend needs to start a child run. Every `ChildRequest` of the engine is one. */
export interface ChildRunRequest extends ChildRequest {
  readonly graph: CompiledGraph
  readonly input: unknown
  /** Whether `input` has been through the trigger's schema. */
  readonly isChecked?: boolean
  readonly authorizedBlobKeys: readonly string[]
  readonly workflowVersionId?: string
  /** The span that the child's own goes beneath. */
  readonly traceparent?: string
  /** What the child's context has instead of its parent's. */
  readonly context?: Partial<RunContext>
  /** Keeps the child's events out of the parent's timeline. */
  readonly isQuiet?: boolean
  /** The tools that a loop or an error route of an ancestor could call again. */
  readonly repeatedToolIds?: readonly string[] | undefined
}

/** A step of some run. */
export interface WriteLocation {
  readonly runId: string
  readonly path: string
}

/** A write and the call that undoes it. A child run that completes passes these to its parent, so they are stored. */
export interface CompletedWrite extends Omit<Compensation, "args"> {
  readonly toolId: string
  readonly args?: object
  /** Set instead of `args` if they could not be resolved. */
  readonly problem?: string
  /** The checkpoint of a code workflow's state when the write completed. */
  readonly state?: { readonly state: unknown } | undefined
  /** The step that made it, then each step that started the run of the one before. */
  readonly locations: readonly WriteLocation[]
}
