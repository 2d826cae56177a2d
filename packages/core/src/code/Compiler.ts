import { hasProperty } from "effect/Predicate"
import { DefinitionError, reviveError, type StoredError } from "../values/errors.ts"
import { isPlainObject } from "../values/json.ts"
import type { ToolRegistryEntry } from "../services/tool-entry.ts"
import { type AnyTool, toRegistryEntry } from "../services/ToolRegistry.ts"
import type { HostSchema } from "../values/host-schema.ts"
import type { AnyAgent } from "./agent.ts"
import { type CodeDefinition, createCodeEntry, isCodeDefinition, makeDefinition } from "./definition.ts"
import { type DraftNode, type Exit, GraphDraft, createRef } from "./GraphDraft.ts"
import type { HandlerContext } from "./handlers.ts"
import { collectDefinitions, reviveDeclaredError } from "./register.ts"
import { type Durability, toExecutionPolicy, type Schedule } from "./settings.ts"
import type { StateOwner } from "../engine/state/checkpoint.ts"
import { type Predicate, createPredicateEntry, createStepEntry } from "./step-entry.ts"
import type { AnyStep } from "./step.ts"

/** A workflow's settings, without their types. */
export interface WorkflowSettings extends StateOwner {
  readonly description?: string | undefined
  readonly input: HostSchema
  readonly output: HostSchema
  readonly durability?: Durability | undefined
  readonly schedule?: Schedule | undefined
}

export interface NodeOptions {
  /** The node's id in this workflow, where the same step, tool or agent is used twice. */
  readonly id?: string
}

/** Their types depend on the node. */
export interface HandlerOptions<OnError = unknown, Compensate = unknown> {
  /** Gets `{ error, input }` if the node fails, and its output stands in for the node's. Or one handler for each tag. */
  readonly onError?: OnError
  /** Gets `{ input, output }` if the node has completed and the run then fails or is cancelled. */
  readonly compensate?: Compensate
}

export interface LoopOptions extends NodeOptions {
  /** After this many passes the loop fails with a `LoopLimitError`. The default is 100. */
  readonly maxIterations?: number
  /** A durable timer between two passes. */
  readonly delayMs?: number
}

export interface InvokeOptions extends NodeOptions {
  /** Whether the child's events appear in this run's timeline, as `child-event`s. The default is true. */
  readonly relayEvents?: boolean
}

export interface ForeachOptions extends NodeOptions {
  /** How many items are in progress at once. The default is 4. */
  readonly concurrency?: number
}

export interface ApprovalOptions<Input, State = unknown> {
  readonly title?: string
  /** If it returns false, nobody is asked and the value passes through. */
  readonly when?: Predicate<Input, State>
  /** What the approver is shown. Without it, no value is stored with the request. */
  readonly summary?: (input: Input) => unknown
  /** An approval that is not decided in this time is a denial. */
  readonly timeoutMs?: number
}

/** What a step may do with the state. */
type Access = "read" | "write"

/** Turns the calls made on a workflow's builder into a graph, and gathers the code that its nodes name. */
export class Compiler {
  readonly #workflow: WorkflowSettings
  readonly #draft: GraphDraft
  readonly #ids = new Set<string>()
  readonly #tools: ToolRegistryEntry[] = []
  readonly #uses: CodeDefinition[] = []
  #definition: CodeDefinition | undefined

  constructor(workflow: WorkflowSettings) {
    this.#workflow = workflow
    this.#draft = GraphDraft.forDefinition(workflow.id, workflow.schedule)
  }

  append(node: unknown, options: NodeOptions & HandlerOptions = {}): void {
    this.#appendWithHandlers(this.#draft, this.#createNode(node, "write", options), "write", options)
  }

  invoke(child: CodeDefinition, { relayEvents, ...options }: InvokeOptions & HandlerOptions = {}): void {
    const { id } = this.#createNode(child, "read", options)
    const node: DraftNode = { id, kind: "workflow", config: { workflowId: child.id, relayEvents } }
    this.#appendWithHandlers(this.#draft, node, "write", options)
  }

  /** `compensate` is for each pass, and `onError` for the loop. */
  doUntil(node: unknown, predicate: Predicate<unknown>, options: LoopOptions & HandlerOptions = {}): void {
    const { maxIterations, delayMs, compensate, onError } = options
    const body = this.#createNode(node, "write", options)
    const pass = new GraphDraft("pass", { triggerKind: "iteration_item" })
    this.#appendWithHandlers(pass, body, "write", { compensate })
    const predicateId = this.#register(createPredicateEntry(this.#workflow, `until:${body.id}`, predicate))
    const config = { subgraph: pass.finish(), predicateId, maxIterations, delayMs }
    this.#appendWithHandlers(this.#draft, { id: `loop:${body.id}`, kind: "loop", config }, "write", { onError })
  }

  /** One `branch` node for each predicate, each on the `no` edge of the one before. */
  branch(cases: readonly (readonly [Predicate<unknown>, unknown])[], otherwise: unknown): void {
    if (!Array.isArray(cases) || cases.length === 0 || !cases.every((target) => typeof target?.[0] === "function")) {
      throw this.#createError("has an invalid branch. Pass a non-empty array of [predicate, node] pairs.")
    }
    const draft = this.#draft
    const ends: string[] = []
    let rest: Exit = draft.tail
    for (const [predicate, node] of cases) {
      const target = this.#createNode(node, "write")
      // Named after its target node, so that a predicate keeps its id when a deploy adds nodes around it.
      const id = `when:${target.id}`
      const predicateId = this.#register(createPredicateEntry(this.#workflow, id, predicate))
      draft.append({ id, kind: "branch", config: { predicateId } }, [rest])
      ends.push(draft.append(target, [{ source: id, condition: "yes" }]))
      rest = { source: id, condition: "no" }
    }
    if (otherwise !== undefined) rest = draft.append(this.#createNode(otherwise, "write"), [rest])
    draft.append({ id: `merge:${ends[0]}`, kind: "race" }, [...ends, rest])
  }

  parallel(nodes: readonly unknown[]): void {
    if (!Array.isArray(nodes) || nodes.length === 0)
      throw this.#createError("has a parallel with no nodes. Pass a non-empty array.")
    const { tail } = this.#draft
    const ids = nodes.map((node) => this.#draft.append(this.#createNode(node, "read"), [tail]))
    const fields = Object.fromEntries(ids.map((id) => [id, createRef(id)]))
    this.#draft.append({ id: `join:${ids[0]}`, kind: "passthrough", config: { fields } }, ids)
  }

  foreach(node: unknown, { concurrency, ...options }: ForeachOptions & HandlerOptions = {}): void {
    const worker = this.#createNode(node, "read", options)
    const item = new GraphDraft("item", { triggerKind: "iteration_item" })
    this.#appendWithHandlers(item, worker, "read", options)
    const config = { source: createRef(this.#draft.tail), subgraph: item.finish(), concurrency, stopOnError: true }
    this.#draft.append({ id: `each:${worker.id}`, kind: "iteration", config })
  }

  sleep(delayMs: number): void {
    this.#draft.append({ id: this.#draft.getNextId("sleep"), kind: "wait", config: { delayMs } })
  }

  approval({ when, ...options }: ApprovalOptions<never, never> = {}): void {
    const draft = this.#draft
    const id = draft.getNextId("approval")
    if (!when) return this.#appendApproval(id, draft.tail, options)
    const predicateId = this.#register(createPredicateEntry(this.#workflow, `when:${id}`, when as Predicate<unknown>))
    const source = draft.append({ id: `when:${id}`, kind: "branch", config: { predicateId } })
    this.#appendApproval(id, { source, condition: "yes" }, options)
    draft.merge(id, [draft.tail, { source, condition: "no" }])
  }

  finish(): CodeDefinition {
    const { id, description, input, output } = this.#workflow
    const definition = makeDefinition(
      { kind: "workflow", id, description },
      this.#draft.finish(),
      { tools: this.#tools, uses: this.#uses },
      { inputSchema: input, outputContractSchema: output },
    )
    collectDefinitions([definition])
    return (this.#definition = definition)
  }

  #appendApproval(id: string, from: Exit, { title = this.#workflow.id, summary, timeoutMs }: ApprovalOptions<never>) {
    const draft = this.#draft
    const { tail } = draft
    const config = { title, timeoutMs, required: true }
    if (!summary) return void draft.append({ id, kind: "approval", config }, [from])

    const summaryId = `summary:${id}`
    const toolId = this.#register(createCodeEntry(this.#workflow.id, summaryId, () => (input) => summary(input)))
    draft.append({ id: summaryId, kind: "step", config: { toolId } }, [from])
    draft.append({ id, kind: "approval", config: { ...config, summary: createRef(summaryId) } })
    draft.append({ id: `after:${id}`, kind: "passthrough", config: { value: createRef(tail) } })
  }

  #appendWithHandlers(
    draft: GraphDraft,
    node: DraftNode,
    access: Access,
    { onError, compensate }: HandlerOptions,
  ): void {
    const { id } = node
    const compensation = compensate !== undefined && this.#createCompensation(id, draft.tail, compensate)
    draft.append(compensation ? { ...node, config: { ...node.config, compensation } } : node)
    if (onError === undefined) return

    const isByTag = isPlainObject(onError) && !("id" in onError)
    const routes = isByTag ? Object.entries(onError).filter(([, handler]) => handler) : [[null, onError] as const]
    const ends = routes.map(([condition, handler]) => {
      const handlerId = condition === null ? `onError:${id}` : `onError:${id}:${condition}`
      return draft.append(this.#createHandler(handlerId, handler, access), [{ source: id, condition, on: "error" }])
    })
    if (ends.length > 0) draft.merge(`onError:${id}`, [id, ...ends])
  }

  #createCompensation(nodeId: string, inputNodeId: string, compensate: unknown) {
    if (isCodeDefinition(compensate) || (hasProperty(compensate, "channels") && compensate.channels)) {
      throw this.#createError(
        `has an invalid compensate for "${nodeId}". Pass a function, a tool() or a step() that reads no channels.`,
      )
    }
    const { config, execution } = this.#createHandler(`compensate:${nodeId}`, compensate, "read")
    const args = { input: createRef(inputNodeId), output: createRef(nodeId) }
    return { toolId: (config as { toolId: string }).toolId, args, execution }
  }

  #createHandler(id: string, handler: unknown, access: Access): DraftNode {
    if (typeof handler !== "function") return this.#createNode(handler, access, { id })
    const entry = createCodeEntry(this.#workflow.id, id, (deps) => (input: object, { signal, idempotencyKey }) => {
      const given = hasProperty(input, "error")
        ? { ...input, error: this.#reviveReason(input.error as StoredError) }
        : input
      return handler(given, { signal, idempotencyKey, deps } satisfies HandlerContext)
    })
    const toolId = this.#register({ ...entry, recovery: "idempotent-write" })
    return { id, kind: "step", config: { toolId }, execution: toExecutionPolicy(undefined, this.#workflow.durability) }
  }

  #reviveReason(stored: StoredError): StoredError {
    const error = reviveError(stored)
    const reason = reviveDeclaredError(this.#definition!, error)
    return reason === error ? stored : { ...stored, reason }
  }

  /** The graph's node for a step, a tool, an agent or a workflow. */
  #createNode(node: unknown, access: Access, { id: given }: NodeOptions = {}): DraftNode {
    const { state, durability } = this.#workflow
    if (hasProperty(node, "commit"))
      throw this.#createError("uses a workflow that is not committed. Call .commit() on it.")
    if (!hasProperty(node, "id") || !hasProperty(node, "kind")) {
      throw this.#createError("has a node that is not a step(), a tool(), an agent() or a committed workflow.")
    }
    const id = given ?? String(node.id)
    if (this.#ids.has(id)) {
      throw this.#createError(`has two nodes with the id "${id}". Rename one, or add it with .then(node, { id }).`)
    }
    this.#ids.add(id)

    if (isCodeDefinition(node)) {
      this.#uses.push(node)
      if (node.kind === "workflow") return { id, kind: "workflow", config: { workflowId: node.id } }
      const { config, durability: own } = (node as AnyAgent).node
      return { id, kind: "agent", config, execution: toExecutionPolicy(own, durability) }
    }
    if (node.kind !== "step")
      return { id, kind: "step", config: { toolId: this.#register(toRegistryEntry(node as AnyTool)) } }

    const step = node as AnyStep
    const toolId = this.#register(createStepEntry(this.#workflow, id, step))
    // Retries declare that a call may repeat, and the workflow's are not meant for such a step.
    const shared = step.recovery === "unknown-outcome" ? { timeoutMs: durability?.timeoutMs } : durability
    const config = { toolId, state: state && access, channels: step.channels && Object.keys(step.channels) }
    return { id, kind: "step", config, execution: toExecutionPolicy(step.durability, shared) }
  }

  #register(entry: ToolRegistryEntry): string {
    this.#tools.push(entry)
    return entry.id
  }

  #createError(problem: string): DefinitionError {
    return DefinitionError.of("workflow", this.#workflow.id, problem)
  }
}
