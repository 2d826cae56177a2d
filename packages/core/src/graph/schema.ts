import * as Schema from "effect/Schema"
import type { MachineDefinition } from "./machine/format.ts"
import { withDefault } from "../values/schema-fields.ts"
import type { KindBehavior } from "./kinds/descriptor.ts"
import { KIND_DESCRIPTORS } from "./kinds/index.ts"
import { attemptFields, type Compensation } from "./kinds/policy-fields.ts"

const { optional } = Schema

/** The `kind` of a node. */
export type NodeKind = keyof typeof KIND_DESCRIPTORS
/** Every kind of node that a graph may contain. */
export const NODE_KINDS = Object.keys(KIND_DESCRIPTORS) as NodeKind[]

/** The descriptor of a kind. Its functions take the config of a node of that kind. */
export const getDescriptor = (
  kind: NodeKind,
): KindBehavior<object> & { readonly config: Schema.Codec<object, unknown> } => KIND_DESCRIPTORS[kind]

export const getSubgraph = (node: GraphNode) =>
  getDescriptor(node.kind).hasSubgraph ? (node.config as { readonly subgraph: WorkflowGraph }).subgraph : undefined

export const getCompensation = ({ config }: GraphNode) =>
  (config as { readonly compensation?: Compensation }).compensation

export const ExecutionPolicy = Schema.Struct({
  ...attemptFields,
  join: optional(Schema.Literals(["all", "any"])),
  continueOnError: optional(Schema.Boolean),
  background: optional(Schema.Boolean),
})
/** When a node starts, its timeout and retries, and what its failure means. */
export type ExecutionPolicy = typeof ExecutionPolicy.Type

/** The properties that every node has. */
export const NodeEnvelope = Schema.Struct({
  id: Schema.NonEmptyString,
  kind: Schema.Literals(NODE_KINDS),
  label: optional(Schema.String),
  position: optional(Schema.Struct({ x: Schema.Finite, y: Schema.Finite })),
  informUser: withDefault(
    Schema.Union([
      Schema.Struct({ mode: Schema.Literal("off") }),
      Schema.Struct({ mode: Schema.Literal("static"), note: withDefault(Schema.String, "") }),
      Schema.Struct({
        mode: Schema.Literal("dynamic"),
        reasoning: withDefault(Schema.Boolean, false),
        tools: withDefault(Schema.Boolean, true),
      }),
    ]),
    { mode: "off" },
  ),
})

export const Edge = Schema.Struct({
  id: Schema.NonEmptyString,
  source: Schema.NonEmptyString,
  target: Schema.NonEmptyString,
  condition: withDefault(Schema.NullOr(Schema.NonEmptyString), null),
})
/** Runs `target` after `source`. With a `condition`, only if `source` decided that, and with `on`, only if it failed (with that tag). */
export type GraphEdge = typeof Edge.Type & { readonly on?: "error" | undefined }

export const GraphEnvelope = Schema.Struct({
  version: Schema.Literal(1),
  nodes: Schema.Array(Schema.Unknown),
  edges: Schema.Array(Schema.Unknown),
})

type DecodedConfig<K extends NodeKind> = (typeof KIND_DESCRIPTORS)[K]["config"]["Type"]

/** The `config` of one kind of node, with its defaults filled in. */
export type NodeConfig<K extends NodeKind> = K extends "iteration" | "loop"
  ? Omit<DecodedConfig<K>, "subgraph"> & { readonly subgraph: WorkflowGraph }
  : K extends "machine"
    ? Omit<DecodedConfig<"machine">, "definition"> & { readonly definition: MachineDefinition }
    : DecodedConfig<K>

/** A node with its defaults filled in. */
export type GraphNode<K extends NodeKind = NodeKind> = {
  [Kind in K]: Omit<typeof NodeEnvelope.Type, "kind" | "label"> & {
    readonly kind: Kind
    readonly label: string
    readonly config: NodeConfig<Kind>
    readonly execution?: ExecutionPolicy
  }
}[K]

/** A workflow with its defaults filled in: the one stored form. */
export interface WorkflowGraph {
  readonly version: 1
  readonly nodes: readonly GraphNode[]
  readonly edges: readonly GraphEdge[]
}
