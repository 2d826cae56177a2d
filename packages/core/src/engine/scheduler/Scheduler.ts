import { NodeError, WorkflowStalledError } from "../../values/errors.ts"
import { type Outputs, resolveSourceOrInput } from "../../graph/bindings.ts"
import { compileGraph, type GraphInput } from "../../graph/compile.ts"
import type { Plan, PlanEdge, PlanNode } from "../../graph/plan.ts"
import { formatNodeName } from "../../graph/problem.ts"
import type { GraphNode } from "../../graph/schema.ts"
import { buildNodeInput } from "./input.ts"
import type { BranchResult } from "../../graph/decisions.ts"

/** A node that may start now. */
export interface ReadyNode {
  readonly node: GraphNode
  readonly input: unknown
  readonly planned: PlanNode
  /** The edges whose values make up `input`. */
  readonly via: readonly PlanEdge[]
  /** Resolves the node's refs. */
  readonly outputs: Outputs
}

/** A `Scheduler`'s next instruction. */
export type Instruction =
  | (ReadyNode & { readonly type: "execute" })
  /** An Output was reached. The first one is the result. */
  | (ReadyNode & { readonly type: "output"; readonly output: unknown })
  /** Nothing can start until a running node is reported. */
  | { readonly type: "wait" }
  /** Nothing is left, and there is a result. */
  | { readonly type: "done" }
  /** Nothing is left, and there is no result. */
  | { readonly type: "stall" }

/** How a node ended, for `Scheduler.report`. */
export interface NodeReport {
  readonly output?: unknown
  readonly branchResult?: BranchResult | string | undefined
  /**
   * `tolerated` is a failure under `continueOnError`: its edges fire, but it wins a race only by default. After a
   * `routed` one only the error edges with the condition `branchResult` fire, and `output` is `{ error, input }`.
   */
  readonly failure?: "tolerated" | "routed" | "final"
  /** Outgoing edges that an earlier execution followed. They are live regardless of `branchResult`. */
  readonly followedEdges?: readonly PlanEdge[] | undefined
}

// What is known of an edge.
const UNKNOWN = 0
const LIVE = 1
const LIVE_AFTER_FAILURE = 2
const DEAD = 3

/** One node's progress. It is made when an edge first touches the node. */
class NodeState {
  stage: "idle" | "ready" | "running" | "completed" | "skipped" = "idle"
  resolvedEdgeCount = 0
  liveEdgeCount = 0
  /** Outgoing edges whose value is no longer needed. */
  unusedEdgeCount = 0
  via: readonly PlanEdge[] = []
  output: unknown
  decision: string | undefined
}

/** Schedules a graph: it returns the nodes that are ready, and receives their results. It does no I/O and reads no clock. */
export class Scheduler implements Outputs {
  readonly plan: Plan
  readonly #outer: Outputs | undefined
  readonly #nodeStates: (NodeState | undefined)[] = []
  readonly #edges: number[] = []
  /** Nodes that became ready together, last to start first. */
  #readyBatch: PlanNode[] = []
  #nextBatch: PlanNode[] = []
  #unneeded: PlanNode[] = []
  #runningCount = 0
  #hasResult = false

  /** `outer` resolves the refs of a subgraph that name a node outside it. */
  constructor(graph: GraphInput | Plan, outer?: Outputs) {
    this.plan = "byId" in graph && graph.byId instanceof Map ? (graph as Plan) : compileGraph(graph).plan
    this.#outer = outer
  }

  /** Starts the graph with the trigger's output. */
  seedTrigger(input: unknown): void {
    this.#skip(this.plan.orphans)
    this.#complete(this.plan.trigger, { output: input })
  }

  /** The next thing to do. Call it until it returns `wait`, to run all that is ready at once. */
  next(): Instruction {
    const ready = this.take()
    if (!ready) return { type: this.#runningCount > 0 ? "wait" : this.#hasResult ? "done" : "stall" }
    if (ready.node.kind !== "output") return { type: "execute", ...ready }
    const output = resolveSourceOrInput(ready.node.config.source, ready.input, this)
    this.report(ready.node.id, { output })
    return { type: "output", ...ready, output }
  }

  /** The next ready node, Outputs included, for a caller that runs and reports each one itself. */
  take(): ReadyNode | undefined {
    if (this.#readyBatch.length === 0 && this.#nextBatch.length > 0) this.#beginReadyBatch()
    const planned = this.#readyBatch.pop()
    if (!planned) return undefined
    const nodeState = this.#getNodeState(planned)
    nodeState.stage = "running"
    this.#runningCount++
    const { node } = planned
    return { node, planned, via: nodeState.via, input: buildNodeInput(node, nodeState.via, this), outputs: this }
  }

  /** Records how a node ended, and readies whatever that unblocks. */
  report(nodeId: string, report: NodeReport): void {
    const planned = this.plan.byId.get(nodeId)
    if (!planned || this.#getNodeState(planned).stage !== "running") throw new Error(`Node "${nodeId}" is not running.`)
    this.#runningCount--
    if (report.failure === "final") return this.#skip([planned])
    if (planned.node.kind === "output") this.#hasResult = true
    this.#complete(planned, report)
  }

  outputOf(nodeId: string): unknown {
    const planned = this.plan.byId.get(nodeId)
    if (!planned && this.#outer) return this.#outer.outputOf(nodeId)
    const nodeState = planned && this.#nodeStates[planned.sequence]
    if (nodeState?.stage === "completed") return nodeState.output
    const name = planned ? formatNodeName(planned.node) : `"${nodeId}"`
    const reason = nodeState?.stage === "skipped" ? "did not run" : "has not finished"
    throw new NodeError({ message: `A ref reads the output of ${name}, which ${reason}.` })
  }

  /** Whether a node feeds only races that are already decided. */
  isUnneeded(planned: PlanNode): boolean {
    return planned.outgoing.length > 0 && this.#getNodeState(planned).unusedEdgeCount === planned.outgoing.length
  }

  /** The nodes that have become unneeded since the last call. */
  takeUnneededNodes(): readonly PlanNode[] {
    const unneeded = this.#unneeded
    if (unneeded.length > 0) this.#unneeded = []
    return unneeded
  }

  /** Explains a `stall`. */
  stallError(): WorkflowStalledError {
    const completed = this.plan.nodes.filter((planned) => this.#nodeStates[planned.sequence]?.stage === "completed")
    const last =
      completed.findLast((planned) => this.#getNodeState(planned).decision !== undefined) ?? completed.at(-1)!
    const { decision } = this.#getNodeState(last)
    const path = decision === undefined ? `the path through` : `the "${decision}" branch of`
    return new WorkflowStalledError({
      message: `No Output was reached: ${path} ${formatNodeName(last.node)} has no path to one.`,
    })
  }

  #getNodeState(planned: PlanNode): NodeState {
    return (this.#nodeStates[planned.sequence] ??= new NodeState())
  }

  #complete(planned: PlanNode, { output, branchResult, failure, followedEdges }: NodeReport): void {
    const nodeState = this.#getNodeState(planned)
    nodeState.stage = "completed"
    nodeState.output = output
    nodeState.decision = typeof branchResult === "object" ? branchResult.result : branchResult
    for (const edge of planned.outgoing) {
      const isTaken =
        failure === "routed"
          ? edge.isError && edge.condition === (nodeState.decision ?? null)
          : !edge.isError &&
            (edge.condition === null || edge.condition === nodeState.decision || followedEdges?.includes(edge))
      const state = !isTaken ? DEAD : failure === "tolerated" ? LIVE_AFTER_FAILURE : LIVE
      if (this.#resolveEdge(edge, state)) this.#skip([edge.to])
    }
  }

  /** Marks `nodes` as skipped, along with all that depends on them. */
  #skip(nodes: readonly PlanNode[]): void {
    const skipped = nodes.slice()
    for (const planned of skipped) {
      this.#getNodeState(planned).stage = "skipped"
      for (const edge of planned.outgoing) if (this.#resolveEdge(edge, DEAD)) skipped.push(edge.to)
    }
  }

  /** Records an edge's state. Returns whether its target can now never run. */
  #resolveEdge(edge: PlanEdge, state: number): boolean {
    this.#edges[edge.index] = state
    const { to } = edge
    const nodeState = this.#getNodeState(to)
    if (nodeState.stage !== "idle") return false
    if (state !== DEAD) nodeState.liveEdgeCount++
    const isLast = ++nodeState.resolvedEdgeCount === to.incoming.length
    const wins = to.join === "any" && (state === LIVE || (state !== DEAD && to.node.kind === "output"))

    if (to.join === "all" ? state === DEAD : isLast && nodeState.liveEdgeCount === 0) {
      nodeState.stage = "skipped"
      return true
    }
    if (isLast || wins) {
      nodeState.stage = "ready"
      this.#nextBatch.push(to)
      if (to.node.kind === "race") this.#release(to)
    }
    return false
  }

  /** A decided race needs nothing more from its other contenders, nor from what only they need. */
  #release(race: PlanNode): void {
    const released = [race]
    for (const planned of released) {
      for (const { from, index } of planned.incoming) {
        if (
          (this.#edges[index] ?? UNKNOWN) !== UNKNOWN ||
          ++this.#getNodeState(from).unusedEdgeCount < from.outgoing.length
        )
          continue
        this.#unneeded.push(from)
        // An inner race that is decided has released its own contenders already.
        if (from.node.kind !== "race" || this.#getNodeState(from).stage === "idle") released.push(from)
      }
    }
  }

  /** Fixes the inputs of the nodes that became ready together. Edges that went live in one batch are tied. */
  #beginReadyBatch(): void {
    ;[this.#readyBatch, this.#nextBatch] = [this.#nextBatch, this.#readyBatch]
    if (this.#readyBatch.length > 1) this.#readyBatch.sort((a, b) => b.rank - a.rank)
    for (const planned of this.#readyBatch) this.#getNodeState(planned).via = this.#listLiveEdges(planned)
  }

  #listLiveEdges({ incoming, join }: PlanNode): readonly PlanEdge[] {
    if (join === "all" || incoming.length === 1) return incoming
    const live = incoming.filter(
      ({ index }) => this.#edges[index] === LIVE || this.#edges[index] === LIVE_AFTER_FAILURE,
    )
    return join === "settled" ? live : [live.find(({ index }) => this.#edges[index] === LIVE) ?? live[0]!]
  }
}
