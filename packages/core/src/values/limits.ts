import * as Context from "effect/Context"

/** The limits that a host may change, through `config.limits`. */
export interface WfLimits {
  /** Nodes in one graph, subgraphs included. */
  readonly nodeBudget: number
  /** Items of an iteration that sets no `maxItems`. */
  readonly maxItems: number
  /** Evaluation steps of one JSONata expression. */
  readonly expressionSteps: number
  /** Size of one channel message or decision, as JSON. */
  readonly messageBytes: number
  /** The timeout for one call of a host function that is not a tool: `buildRunDeps`, a resolver, a callback. */
  readonly hostTimeoutMs: number
  /** The timeout for `approve` in an in-memory run, for an approval that has none of its own. */
  readonly approveTimeoutMs: number
}

export const defaultLimits: WfLimits = {
  nodeBudget: 10_000,
  maxItems: 100_000,
  expressionSteps: 5_000_000,
  messageBytes: 1024 * 1024,
  hostTimeoutMs: 60_000,
  approveTimeoutMs: 3_600_000,
}

/** The limits in force. An Effect host overrides them with `Layer.succeed(Limits, ...)`. */
export const Limits = Context.Reference<WfLimits>("weft/Limits", { defaultValue: () => defaultLimits })

/** Iterations inside iterations, and calls inside calls. */
export const MAX_NESTING = 16
/** Branches of decisions, and targets of indirect refs, in one graph. Validation takes a bit for each, at each node. */
export const MAX_TRACKED = 20_000
/** Validation stops once it has found this many. */
export const MAX_PROBLEMS = 1000
/** The longest delay that `setTimeout` accepts. */
export const MAX_TIMER_MS = 2 ** 31 - 1
/** Characters of an id, a key or a label that is stored in a column of its own. */
export const MAX_NAME_LENGTH = 1024
export const MAX_VALUE_DEPTH = 256
/** Characters of one value, as JSON. */
export const MAX_VALUE_SIZE = 64 * 1024 * 1024
/** The most nodes of one graph or subgraph whose bindings are checked. The memory for that grows quadratically. */
export const MAX_INFERRED_NODES = 5000
