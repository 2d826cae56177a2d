// A compensation reads the outputs that its write read, so an approver's correction must reach it through them.
import type { Corrections } from "../../durable/Journal.ts"
import type { Outputs } from "../../graph/bindings.ts"
import { getCompensation, type GraphNode } from "../../graph/schema.ts"
import type { CallRequest } from "../../tools/call.ts"
import { parsePath, readKey } from "../../values/path.ts"
import type { NodeTask } from "./NodeRunners.ts"

/** The location in another node's output from which a correctable argument is read, if it is a plain reference. */
function findSource(node: GraphNode, name: string) {
  if (node.kind !== "tool" && node.kind !== "http") return undefined
  const field = (node.kind === "tool" ? node.config.args : node.config.bodyFields)?.[name]
  const binding = field ?? (node.kind === "http" ? node.config.body : undefined)
  if (binding?.kind !== "ref") return undefined
  return { nodeId: binding.nodeId, path: [...parsePath(binding.path), ...(field ? [] : [name])] }
}

/** Lets an approver correct a node's call. If it has a compensation, only in values that this would read too. */
export const allowCorrections = ({ node, step }: NodeTask) =>
  ({
    correctionRule: {
      // A corrected URL or header could send the request's credential elsewhere.
      within: node.kind === "http" ? "body" : undefined,
      allows: getCompensation(node) && ((name) => findSource(node, name) !== undefined),
    },
    onCorrected: (args) => void (step.meta = { ...step.meta, args, isCorrected: true }),
  }) satisfies Partial<CallRequest>

function setPath(target: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value
  const child = setPath(readKey(target, key), rest, value)
  if (Array.isArray(target)) return Object.assign([...target], { [key]: child })
  return { ...(target as object), [key]: child }
}

/** `outputs`, with each corrected argument of `node` at the location that it was read from. */
export const withCorrections = (outputs: Outputs, node: GraphNode, corrections: Corrections = {}): Outputs => ({
  outputOf: (nodeId) =>
    Object.entries(corrections).reduce((output, [name, value]) => {
      const source = findSource(node, name)
      return source?.nodeId === nodeId ? setPath(output, source.path, value ?? undefined) : output
    }, outputs.outputOf(nodeId)),
})
