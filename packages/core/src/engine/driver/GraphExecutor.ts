import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Fiber } from "effect/Fiber"
import { onFiberExit } from "../../durable/fibers.ts"
import { AbandonedError, toRunErrorFromCause, type RunError, toRunError } from "../../values/errors.ts"
import type { Outputs } from "../../graph/bindings.ts"
import type { Plan, PlanNode } from "../../graph/plan.ts"
import { getDescriptor } from "../../graph/schema.ts"
import {
  createRoutedFailure,
  findErrorRoute,
  locateError,
  SiblingFailures,
  toleratesFailure,
} from "./failure-routing.ts"
import type { NodeResult, NodeTask } from "./NodeRunners.ts"
import type { ReadyNode, Scheduler } from "../scheduler/Scheduler.ts"
import type { LogLevel } from "../../services/events.ts"
import type { StepRecord } from "../../services/Recorder.ts"
import { fillTemplate } from "../../values/template.ts"
import { findPinnedResult } from "./pins.ts"
import type { Run } from "./Run.ts"

/** Where a subgraph runs: one item of an iteration, or one pass of a loop. */
export interface Item {
  readonly path: string
  readonly index: number
  readonly parentNodeId: string
  readonly outputs: Outputs
  readonly isPass?: boolean
  /** Whether the iteration has stopped, so that no new node may start. */
  isHalted(): boolean
  findNode(nodeId: string): PlanNode | undefined
}

export interface GraphResult {
  readonly output: unknown
  readonly outputNodeId: string
  /** A failure that came after the result, and so left it standing. */
  readonly lateError?: RunError | undefined
}

/** Takes the first Output's value, and returns the run's result. */
export type AcceptResult = (value: unknown, outputNodeId: string) => Effect.Effect<unknown, RunError>

/** The number of nodes that a top-level graph starts between yields to the event loop. */
export const NODES_PER_TICK = 512

class Task {
  readonly run: Run
  readonly executor: GraphExecutor
  readonly node: NodeTask["node"]
  readonly planned: PlanNode
  readonly input: unknown
  readonly outputs: Outputs
  readonly step: StepRecord
  readonly isNew: boolean

  constructor(executor: GraphExecutor, { node, planned, input, outputs }: ReadyNode, step: StepRecord, isNew: boolean) {
    this.run = executor.run
    this.executor = executor
    this.node = node
    this.planned = planned
    this.input = input
    this.outputs = outputs
    this.step = step
    this.isNew = isNew
  }
}

/** The one driver loop: it runs a top-level graph, or a subgraph for one item, until nothing is left to do. */
export class GraphExecutor {
  readonly run: Run
  readonly item: Item | undefined
  readonly #scheduler: Scheduler
  readonly #accept: AcceptResult | undefined
  readonly #fibers: (Fiber<unknown, unknown> | undefined)[] = []
  #runningCount = 0
  #fork!: <A, E>(effect: Effect.Effect<A, E>) => Fiber<A, E>
  #end: ((result: Effect.Effect<GraphResult, RunError>) => void) | undefined
  #result: GraphResult | undefined
  /** The first Output has been reached, and is being checked. Nothing starts until it is accepted. */
  #isAccepting = false
  #failure: RunError | undefined
  #lateError: RunError | undefined
  /** The latest failure that was routed, or else the first tolerated denial. It is the cause if no Output is reached. */
  #handledError: RunError | undefined
  #siblingFailures: SiblingFailures | undefined
  #isAdvancing = false
  /** When a node last ended, and so when those that it unblocked start. Reading the clock is not free. */
  #now: number

  constructor(run: Run, plan: Plan, item: Item | undefined, accept?: AcceptResult) {
    this.run = run
    this.item = item
    this.#accept = accept
    this.#scheduler = run.scheduling.make(plan, item?.outputs)
    this.#now = run.clock.currentTimeMillisUnsafe()
  }

  /** Whether this graph, or one that encloses it, has failed. */
  isHalted(): boolean {
    return this.#failure !== undefined || (this.item?.isHalted() ?? false)
  }

  findNode(nodeId: string): PlanNode | undefined {
    return this.#scheduler.plan.byId.get(nodeId) ?? this.item?.findNode(nodeId)
  }

  reportLateError(planned: PlanNode, error: RunError): void {
    if (!this.#scheduler.isUnneeded(planned)) this.#lateError ??= error
  }

  /** Executes the graph from its trigger's output. */
  execute(input: unknown): Effect.Effect<GraphResult, RunError> {
    return Effect.withFiber((fiber) =>
      Effect.callback<GraphResult, RunError>((resume) => {
        this.#fork = Effect.runForkWith(fiber.context)
        this.#end = resume
        const { trigger } = this.#scheduler.plan
        const step = this.#openStep(trigger, input)
        if (this.item?.isPass) step.isPassInput = true
        logStaticNote({ run: this.run, node: trigger.node, step, isNew: this.run.recorder.started(step, []) })
        this.#closeStep(step, input)
        try {
          this.#scheduler.seedTrigger(input)
          this.#advance()
        } catch (thrown) {
          this.#abort(thrown)
        }
        return Effect.sync(() => {
          this.#end = undefined
          for (const running of this.#fibers) running?.interruptUnsafe()
        })
      }),
    )
  }

  #advance(): void {
    if (this.#isAdvancing) return
    this.#isAdvancing = true
    const { durable } = this.run
    let ready: ReadyNode | undefined
    let startedCount = 0
    while (!this.#isAccepting && !this.isHalted() && (ready = this.#scheduler.take())) {
      this.#startNode(ready)
      // A subgraph cannot yield: the graph that encloses it would go on meanwhile, and change the order of results.
      if (++startedCount === NODES_PER_TICK && !this.item && durable.requestYield)
        return durable.requestYield(() => this.#resumeAdvancing())
    }
    this.#isAdvancing = false
    if (this.#runningCount === 0) this.#end?.(this.#getResult())
  }

  #resumeAdvancing(): void {
    this.#isAdvancing = false
    try {
      if (this.#end) this.#advance()
    } catch (thrown) {
      this.#abort(thrown)
    }
  }

  #getResult(): Effect.Effect<GraphResult, RunError> {
    const fail = (error: RunError) => Effect.fail(this.#siblingFailures?.amend(error) ?? error)
    if (this.#failure) return fail(this.#failure)
    if (this.#result)
      return Effect.succeed(this.#lateError ? { ...this.#result, lateError: this.#lateError } : this.#result)
    if (!this.isHalted()) return fail(this.#handledError ?? this.#scheduler.stallError())
    return fail(new AbandonedError({ message: "The graph was stopped before it reached an Output." }))
  }

  #startNode(ready: ReadyNode): void {
    const { node, planned, input } = ready
    const step = this.#openStep(planned, input)
    const isNew = this.run.recorder.started(step, ready.via)
    const task: NodeTask = new Task(this, ready, step, isNew)
    if (node.informUser.mode === "static" && !getDescriptor(node.kind).hasSubgraph) logStaticNote(task)

    let work = startNode(task)
    if (node.kind === "output" && this.#accept && !this.#result) {
      this.#isAccepting = true
      work = Effect.flatMap(work, ({ output }) => Effect.map(this.#accept!(output, node.id), (output) => ({ output })))
    }
    // Most kinds of node have nothing to wait for, and need no fiber.
    if (Exit.isExit(work)) return this.#finishNode(task, work as Exit.Exit<NodeResult, RunError>)
    const fiber = this.#fork(work)
    const slot = this.#fibers.push(fiber) - 1
    this.#runningCount++
    onFiberExit(fiber, (exit) => {
      this.#fibers[slot] = undefined
      this.#runningCount--
      if (!this.#end) return
      try {
        this.#finishNode(task, exit)
        this.#advance()
      } catch (thrown) {
        this.#abort(thrown)
      }
    })
  }

  /** A host's `Scheduler` or `Recorder` threw. Nothing else would catch it, and the execution would never end. */
  #abort(thrown: unknown): void {
    this.#failure ??= toRunError(thrown)
    this.#isAdvancing = false
    this.run.durable.abandon(this.item?.path ?? "")
    this.#advance()
  }

  #finishNode(task: NodeTask, exit: Exit.Exit<NodeResult, RunError>): void {
    const { node, planned, step } = task
    this.#now = this.run.clock.currentTimeMillisUnsafe()
    if (node.kind === "output") this.#isAccepting = false
    if (exit._tag === "Success") {
      const { output, branchResult } = exit.value
      step.branchResult = branchResult
      this.#closeStep(step, output)
      this.run.compensations?.addCompleted(task, output)
      if (node.kind === "output" && !this.#failure) this.#result ??= { output, outputNodeId: node.id }
      const followedEdges = this.#listFollowedEdges(planned, step)
      this.#scheduler.report(node.id, followedEdges ? { ...exit.value, followedEdges } : exit.value)
    } else {
      const error = toRunErrorFromCause(exit.cause)
      this.run.compensations?.addFailed(task, error)
      this.#fail(planned, step, error)
    }
    for (const unneeded of this.#scheduler.takeUnneededNodes()) this.run.durable.abandon(this.#getPath(unneeded))
  }

  #fail(planned: PlanNode, step: StepRecord, error: RunError): void {
    const { node } = planned
    const located = locateError(planned, step.path, error)
    step.error = error.message
    const route = findErrorRoute(planned, error)
    this.#siblingFailures ??= new SiblingFailures()
    this.#siblingFailures.add(error, route !== undefined)
    if (route !== undefined) {
      const output = createRoutedFailure(located, step.input)
      this.#handledError = located
      step.failure = output.error
      this.#closeStep(step, output, "failed")
      return this.#scheduler.report(node.id, { output, failure: "routed", branchResult: route ?? undefined })
    }

    const isAbandoned = error._tag === "AbandonedError"
    // Other branches may have gone on since an earlier execution completed this approval, so it must not halt them.
    const hadCompleted = node.kind === "approval" && this.run.spec.decisions?.get(step.path)?.status === "completed"
    const isTolerated = (toleratesFailure(planned) || hadCompleted) && !isAbandoned
    this.#closeStep(step, isTolerated ? null : undefined, isAbandoned ? "cancelled" : "failed")
    const followedEdges = this.#listFollowedEdges(planned, step)
    this.#scheduler.report(
      node.id,
      isTolerated ? { output: null, failure: "tolerated", followedEdges } : { failure: "final" },
    )
    if (this.#scheduler.isUnneeded(planned)) return

    if (isTolerated) {
      if (node.kind === "approval") this.#handledError ??= located
    } else if (this.#result) this.#lateError ??= located
    else if (!this.#failure) {
      this.#failure = located
      this.run.durable.abandon(this.item?.path ?? "")
    }
  }

  #listFollowedEdges(planned: PlanNode, { nodeKind, path }: StepRecord) {
    return nodeKind === "approval" ? this.run.spec.decisions?.listFollowedEdges(planned, path) : undefined
  }

  #getPath({ segment }: PlanNode): string {
    return this.item ? `${this.item.path}/${segment}` : segment
  }

  #openStep(planned: PlanNode, input: unknown): StepRecord {
    return openStep(planned, this.#getPath(planned), input, this.#now, this.item)
  }

  #closeStep(step: StepRecord, output: unknown, status: StepRecord["status"] = "completed"): void {
    step.status = status
    step.output = output
    // A step that is its own journal entry has that entry's time already, and a replay needs it unchanged.
    step.finishedAt ??= this.#now
    this.run.recorder.finished(step)
  }
}

export const openStep = (
  { node, sequence }: PlanNode,
  path: string,
  input: unknown,
  startedAt: number,
  item?: Item,
): StepRecord => ({
  path,
  nodeId: node.id,
  nodeKind: node.kind,
  sequence,
  parentNodeId: item?.parentNodeId,
  itemIndex: item?.index,
  status: "running",
  input,
  output: undefined,
  meta: undefined,
  branchResult: undefined,
  error: undefined,
  startedAt,
  finishedAt: undefined,
})

/** Calls a node's runner. The pure helpers that runners use throw their errors. */
export function startNode(task: NodeTask): Effect.Effect<NodeResult, RunError> {
  const edited = task.run.spec.forkOverrides?.outputs
  if (edited && Object.hasOwn(edited, task.step.path))
    return Effect.succeed(toEditedResult(task, edited[task.step.path]))
  const pinned = findPinnedResult(task)
  if (pinned) return Effect.succeed(pinned)
  try {
    return task.run.runners[task.node.kind](task as never)
  } catch (thrown) {
    return Effect.fail(toRunError(thrown))
  }
}

/** The result of a node whose output a fork supplied. A yes/no agent or a wait still needs a decision. */
function toEditedResult({ node }: NodeTask, output: unknown): NodeResult {
  const result = getDescriptor(node.kind).getEditedDecision?.(output)
  return result ? { output, branchResult: { result, reasoning: "The output was edited in a fork" } } : { output }
}

/** Logs a node's static note, once however often the run is replayed. */
export function logStaticNote(
  { run, node, step, isNew }: Pick<NodeTask, "run" | "node" | "step" | "isNew">,
  extra?: Readonly<Record<string, unknown>>,
): void {
  if (!isNew || node.informUser.mode !== "static" || !node.informUser.note.trim()) return
  const variables = new Map(Object.entries({ ...run.context.promptVariables, ...extra }))
  const message = fillTemplate(node.informUser.note, (name) => variables.get(name))
  logForNode({ run, step }, "progress", message)
}

/** Adds a line about a node to the run's timeline. A replay would add it again, so call it only for what is new. */
export function logForNode({ run, step }: Pick<NodeTask, "run" | "step">, level: LogLevel, message: string): void {
  const { path, nodeId, nodeKind, sequence } = step
  run.recorder.emit({ type: "log", level, message, path, nodeId, nodeKind, sequence })
}
