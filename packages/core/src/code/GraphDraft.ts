import { toCodeId } from "../values/code-id.ts"
import type { ExecutionPolicy, GraphEdge, NodeKind } from "../graph/schema.ts"
import type { Schedule } from "./settings.ts"

/** A node as JSON, with its defaults left out. */
export interface DraftNode {
  readonly id: string
  readonly kind: NodeKind
  readonly label?: string
  readonly config?: object
  readonly execution?: ExecutionPolicy | undefined
}

/** Where an edge starts: at a node, at one branch of a decision, or at a failure. */
export type Exit = string | Pick<GraphEdge, "source" | "condition" | "on">

export const createRef = (nodeId: string) => ({ kind: "ref", nodeId })

/** A graph that grows from its trigger. The ids that it makes up contain a colon, which no author's id can. */
export class GraphDraft {
  /** The node whose output is the current value. */
  tail: string
  readonly #scope: string
  readonly #nodes: DraftNode[]
  readonly #edges: GraphEdge[] = []

  /** `scope` names the trigger and the Output. */
  constructor(scope: string, trigger: object) {
    this.#scope = scope
    this.tail = `${scope}:input`
    this.#nodes = [{ id: this.tail, kind: "trigger", config: trigger }]
  }

  static forDefinition(id: string, schedule: Schedule | undefined): GraphDraft {
    return new GraphDraft(id, { triggerKind: toCodeId(id), ...schedule })
  }

  /** Adds a node after `from`, and makes it the tail. */
  append(node: DraftNode, from: readonly Exit[] = [this.tail]): string {
    this.#nodes.push(node)
    for (const exit of from) {
      const { source, ...guard } = typeof exit === "string" ? { source: exit, condition: null } : exit
      this.#edges.push({ id: `${source}>${node.id}`, source, target: node.id, ...guard })
    }
    return (this.tail = node.id)
  }

  /** Adds a node whose output is that of whichever of `exits` is taken. */
  merge(id: string, exits: readonly Exit[]): void {
    this.append({ id: `merge:${id}`, kind: "passthrough", execution: { join: "any" } }, exits)
  }

  /** An id for the next node of a kind that has no name of its own: `sleep:1`, `sleep:2`. */
  getNextId(prefix: string): string {
    return `${prefix}:${this.#nodes.filter(({ id }) => id.startsWith(`${prefix}:`)).length + 1}`
  }

  /** Ends the graph with an Output after the tail. */
  finish(): object {
    this.append({ id: `${this.#scope}:output`, kind: "output" })
    return { version: 1, nodes: this.#nodes, edges: this.#edges }
  }
}
