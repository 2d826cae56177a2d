import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Item } from "./GraphExecutor.ts"
import type { Run } from "./Run.ts"
import type { RunError } from "../../values/errors.ts"
import type { Outputs } from "../../graph/bindings.ts"
import type { PlanNode } from "../../graph/plan.ts"
import type { GraphNode, NodeKind } from "../../graph/schema.ts"
import type { BranchResult } from "../../graph/decisions.ts"
import type { StepRecord } from "../../services/Recorder.ts"

/** One node to run, for one item. */
export interface NodeTask<K extends NodeKind = NodeKind> {
  readonly run: Run
  /** The graph or subgraph that the node is in. */
  readonly executor: {
    readonly item?: Item | undefined
    isHalted(): boolean
    /** The node with this id, in this graph or in one that encloses it. */
    findNode(nodeId: string): PlanNode | undefined
    /** Reports a failure inside `planned` that followed an Output, and so does not fail `planned`. */
    reportLateError(planned: PlanNode, error: RunError): void
  }
  readonly node: GraphNode<K>
  readonly planned: PlanNode
  readonly input: unknown
  readonly outputs: Outputs
  /** The node's trace row. A runner sets `meta`, and uses `path` for its keys. */
  readonly step: StepRecord
  /** False when a replay passes a node whose start is on record. */
  readonly isNew: boolean
}

export interface NodeResult {
  readonly output: unknown
  readonly branchResult?: BranchResult
}

/**
 * Runs one kind of node. It is replayed, so it may wait only on `run.durable`.
 * A step keyed by the node's own path must have the node's output as its outcome: the two are stored as one row.
 */
export type NodeRunner<K extends NodeKind> = (task: NodeTask<K>) => Effect.Effect<NodeResult, RunError>

/** The runner of each kind of node. */
export class NodeRunners extends Context.Service<NodeRunners, { readonly [K in NodeKind]: NodeRunner<K> }>()(
  "weft/NodeRunners",
) {}
