// What a kind's descriptor is given to infer its node's output and to check its bindings.
import type { JsonSchema } from "../../values/host-schema.ts"
import type { Shape } from "./shape.ts"

export interface AgentSettings {
  readonly prompt?: string
  readonly userPrompt?: string | undefined
  readonly inputKind?: string | undefined
  readonly output?:
    | { readonly kind: "text" | "boolean" }
    | { readonly kind: "object"; readonly schema: JsonSchema }
    | undefined
}

interface Callable {
  readonly name: string
  readonly input: Shape
  readonly output: Shape
}

/** The host's tools and definitions as shapes. Each lookup gives `undefined` for what the catalog does not list. */
export interface HostShapes {
  findTool(id: string): (Callable & { readonly needsApproval: boolean }) | undefined
  findTrigger(kind: string): (Callable & { readonly contract: Shape; readonly result: Shape | undefined }) | undefined
  /** `settings` is undefined for a version other than the latest. */
  findAgent(
    id: string,
    version: number | null,
  ): { readonly name: string; readonly settings?: AgentSettings | undefined } | undefined
  findWorkflow(id: string): Callable | undefined
  /** The shape of what a node gave in a run. A check has none. */
  findSample?(nodeId: string): Shape | undefined
}

export interface DataContext<Binding> {
  readonly host: HostShapes
  /** Identifies the node, as the `origin` of the objects whose fields it names. */
  readonly origin: readonly string[]
  /** What each incoming edge delivers, in edge order. */
  readonly edgeShapes: readonly Shape[]
  /** The shape of a binding or, without one, of the node's input. */
  readonly getShape: (binding?: Binding) => Shape
  /** An object with the shape of each binding. */
  readonly getObjectShape: (bindings: Readonly<Record<string, Binding>>) => Shape
}

/** Names a checked value in a message. */
export interface Subject {
  readonly field: string
  /** The whole value, as in "the result". */
  readonly name: string
  /** One of its keys, as in "argument". */
  readonly keyNoun?: string
  /** Set if each key of the value is a setting under `field`. */
  readonly hasKeyFields?: boolean
}

export interface DataChecker<Binding> extends DataContext<Binding> {
  readonly hasConditionalEdges: boolean
  /** A certain problem is an error that blocks publishing. Any other is a warning. */
  readonly report: (isCertain: boolean, message: string, field?: string) => void
  readonly expectShape: (actual: Shape, expected: Shape, subject: Subject) => void
  /** Checks a value against the contract of the graph's trigger. */
  readonly checkResult: (actual: Shape) => void
  /** Reports an Approval that precedes a call which asks for its own. */
  readonly checkRepeatedApproval: (callName: string) => void
}
