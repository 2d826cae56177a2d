import { isBlobRef } from "../values/blob-ref.ts"
import { NodeError } from "../values/errors.ts"
import { fillTemplate } from "../values/template.ts"
import { setProperty } from "../values/json.ts"
import { readPath } from "../values/path.ts"
import { type Binding, flattenBindings, type Template } from "./kinds/fields.ts"
import { getHttpBindings } from "./kinds/http-request.ts"
import { getCompensation, getDescriptor, type GraphNode } from "./schema.ts"

/** Where refs look up the outputs of earlier nodes. Throws for a node that has not run. */
export interface Outputs {
  outputOf(nodeId: string): unknown
}

export function resolveBinding(binding: Binding, outputs: Outputs): unknown {
  if (binding.kind === "ref") return readPath(outputs.outputOf(binding.nodeId), binding.path)
  if (binding.kind === "literal") return binding.value
  const values = resolveTemplateInputs(binding, outputs)
  return fillTemplate(binding.template, (name) => values[name])
}

export function resolveTemplateInputs({ inputs }: Template, outputs: Outputs): Record<string, unknown> {
  const values = resolveBindings(inputs, outputs)
  const name = Object.keys(values).find((name) => isBlobRef(values[name]))
  if (name === undefined) return values
  const fix = "To insert its text, read it through a passthrough node or a tool first."
  throw new NodeError({ message: `The template's input "${name}" is a blob ref. ${fix}` })
}

/** A node's `source`, or its input when it has none. */
export const resolveSourceOrInput = (source: Binding | undefined, input: unknown, outputs: Outputs): unknown =>
  source ? resolveBinding(source, outputs) : input

export function resolveBindings(
  bindings: Readonly<Record<string, Binding>>,
  outputs: Outputs,
): Record<string, unknown> {
  const values: Record<string, unknown> = {}
  for (const name of Object.keys(bindings)) setProperty(values, name, resolveBinding(bindings[name]!, outputs))
  return values
}

type FieldBinding = readonly [field: string, binding: Binding]

/** `bindings` and, at any depth, the inputs of the templates among them. */
export const expandBindings = (
  prefix: string,
  bindings: Readonly<Record<string, Binding | undefined>>,
): FieldBinding[] =>
  Object.entries(bindings).flatMap(([path, binding]) => {
    if (!binding) return []
    const field = `${prefix}.${path}`
    const inputs = binding.kind === "template" ? expandBindings(field, flattenBindings("inputs", binding.inputs)) : []
    return [[field, binding] as const, ...inputs]
  })

/** By decoded node, which never changes. Each check of a graph lists them. */
const bindingsByNode = new WeakMap<GraphNode, readonly FieldBinding[]>()

/** Every binding in a node's config, with its field name. */
export const listBindings = (node: GraphNode) =>
  bindingsByNode.getOrInsertComputed(node, ({ kind, config }) =>
    expandBindings("config", getDescriptor(kind).getBindings?.(config) ?? {}),
  )

/** The bindings of a node's compensation, with their field names. They may read the node itself. */
export function listCompensationBindings(node: GraphNode): FieldBinding[] {
  const compensation = getCompensation(node)
  if (!compensation) return []
  const { args, http } = compensation
  return [
    ...expandBindings("config.compensation", flattenBindings("args", args)),
    ...expandBindings("config.compensation.http", http ? getHttpBindings(http) : {}),
  ]
}
