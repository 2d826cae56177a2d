import type { NodeKind } from "weft-sdk/graph"
import { type ComponentType, createContext, type ReactNode } from "react"
import type { WfStep } from "weft-sdk/client"
import type { Node } from "../graph/model.ts"
import type { Catalog } from "../data/useCatalog.ts"
import type { listSchemaPaths, Schema } from "../forms/schema.ts"
import type { bindFields } from "../kit/fields.tsx"

export interface FormProps<Kind extends NodeKind> {
  readonly nodeId: string
  readonly config: Node<Kind>["config"]
  readonly catalog: Catalog
  /** Returns the `value` and `onChange` props for one setting. */
  readonly field: ReturnType<typeof bindFields<Node<Kind>["config"]>>
  /** Changes some settings. One that is undefined is removed. */
  readonly set: (changes: Node<Kind>["config"]) => void
  readonly replace: (config: Node<Kind>["config"]) => void
}

/** A step from a recent run, or a pin. */
export type Sample = Pick<WfStep, "status" | "input" | "output" | "meta">
/** By node id. */
export type Samples = ReadonlyMap<string, Sample>

export interface Source {
  readonly node: Node
  readonly fields: ReturnType<typeof listSchemaPaths>
}

export interface UpstreamData {
  readonly sources: readonly Source[]
  readonly samples: Samples
  /** The sources of the node's incoming edges. */
  readonly inputNodeIds: readonly string[]
  /** The schema of what a ref reads or, without one, of the node's input. */
  readonly getSchema: (ref?: { readonly nodeId: string; readonly path?: string }) => Schema
}

export const Upstream = createContext<UpstreamData>({
  sources: [],
  samples: new Map(),
  inputNodeIds: [],
  getSchema: () => ({}),
})

/** The workflow that is being edited. */
export const WorkflowId = createContext("")

/** An outgoing port of a node. `condition` is null for an unconditional one. */
export interface Outlet {
  readonly condition: string | null
  readonly label: string
}

/** All that the editor and the viewer know about one node kind. Any property of `config` may be missing in a draft. */
export interface KindEntry<Kind extends NodeKind = NodeKind, Config = Node<Kind>["config"]> {
  readonly name: string
  readonly icon: ComponentType
  readonly group: "Act" | "Decide" | "Data" | "Flow" | "Plan"
  readonly description: string
  readonly Form: ComponentType<FormProps<Kind>>
  /** Whether the palette omits the kind. */
  readonly isCodeOnly?: true
  /** Set if the kind has a subgraph: what one execution of it is called. */
  readonly subgraphUnit?: "item" | "pass"
  /** Whether `config.compensation` may undo the node. */
  readonly canWrite?: true
  /** Whether a node that could write only reads. */
  readonly isRead?: (config: Config, catalog: Catalog) => boolean
  readonly removesEdgesWithOutlet?: true
  /** The label of an undeclared outlet for edges without a condition. */
  readonly unconditionalLabel?: string
  /** The config of a new node. */
  readonly createConfig?: (context: { modelId: string | undefined; reserveId: (prefix: string) => string }) => object
  /** The text after the kind's name on a card. */
  readonly getDetail?: (config: Config) => string | undefined
  /** The default, also for a result of `undefined`, is one unconditional outlet. */
  readonly listOutlets?: (config: Config, decidingAgents?: ReadonlySet<string>) => readonly Outlet[] | undefined
  /** Shown in the viewer while the node is selected. */
  readonly renderDiagram?: (config: Config) => ReactNode
}
