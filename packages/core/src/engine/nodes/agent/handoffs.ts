// A handoff replaces an agent's model, instructions and tools, within the same node and conversation.
import type { DeclaredTool } from "../../../agent/declarations.ts"
import type { SubAgentTarget } from "../../../graph/agent-config.ts"
import type { GraphNode } from "../../../graph/schema.ts"
import { NodeError } from "../../../values/errors.ts"
import { fromJsonSchema } from "../../../values/host-schema.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"
import { findTarget, getTargetToolName } from "./delegates.ts"

/** A tool that passes the conversation on. */
export interface Handoff extends DeclaredTool {
  /** The node as the receiving agent would have it. It is unset for the return to the previous agent. */
  readonly node?: GraphNode<"agent">
}

/** Agents that keep passing the conversation to one another must answer after this many handoffs in one node. */
export const MAX_HANDOFFS = 5

const RETURN_TOOL_NAME = "transfer_back"
const NO_ARGUMENTS = fromJsonSchema({ type: "object", properties: {} })

function buildHandoff({ run, node }: NodeTask<"agent">, target: SubAgentTarget): [string, Handoff] {
  const frozen = findTarget(run, target)
  const { inputs, imageInputs, conversation } = node.config
  const [, ownNode, ...others] = frozen.kind === "workflow" ? frozen.compiled.plan.nodes : []
  const config =
    frozen.kind === "agent"
      ? { agentId: target.id, version: target.version, inputs, imageInputs, conversation }
      : ownNode?.node.kind === "agent" && others.length === 1 && ownNode.node.config
  if (!config) throw new NodeError({ message: `A handoff needs an agent, but "${target.id}" is a workflow.` })
  const description = `Transfers the conversation to the agent "${frozen.name}". ${target.label ?? ""}`.trim()
  return [getTargetToolName(target, frozen.name), { description, inputSchema: NO_ARGUMENTS, node: { ...node, config } }]
}

/** The handoffs of an agent, by tool name. One that received the conversation can also return it. */
export function buildHandoffs(task: NodeTask<"agent">, targets: readonly SubAgentTarget[], canReturn: boolean) {
  const handoffs = new Map(targets.map((target) => buildHandoff(task, target)))
  if (handoffs.size < targets.length)
    throw new NodeError({ message: "Two of the agent's handoffs have the same name. Set toolName." })
  const description =
    "Returns the conversation to the agent that transferred it. Use it for a request outside your role."
  return canReturn ? handoffs.set(RETURN_TOOL_NAME, { description, inputSchema: NO_ARGUMENTS }) : handoffs
}
