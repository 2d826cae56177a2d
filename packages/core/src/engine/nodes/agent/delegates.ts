import type { Run } from "../../driver/Run.ts"
import { NodeError } from "../../../values/errors.ts"
import { compileText } from "../../../graph/compile.ts"
import { buildLinearGraph } from "../../../graph/linear-graph.ts"
import { wrapInObjectSchema } from "../../../agent/object-root.ts"
import { WEBHOOK_TRIGGER } from "../../../graph/kinds/webhook.ts"
import { fromJsonSchema } from "../../../values/host-schema.ts"
import { listTemplateVariables } from "../../../values/template.ts"
import type { AgentConfig, SubAgentTarget } from "../../../graph/agent-config.ts"
import type { DeclaredTool } from "../../../agent/declarations.ts"
import type { ChildRunRequest } from "../../../services/child-run.ts"

/** Another agent or a workflow, offered to a model as a tool. Calling it starts a child run. */
export interface Delegate extends DeclaredTool {
  buildChild(input: unknown): Pick<ChildRunRequest, "graph" | "input" | "workflowVersionId">
}

/** The frozen definition of `target`. Throws if it has none. */
export function findTarget(run: Run, target: SubAgentTarget) {
  const frozen = run.spec.manifest.get(target)
  if (frozen) return frozen
  const field = target.isHandoff ? "handoffs" : "subAgents.targets"
  throw new NodeError({ message: `The ${target.kind} "${target.id}" in ${field} is not published.` })
}

/** The name under which an agent calls a delegate, or hands off to it. */
export const getTargetToolName = ({ toolName, isHandoff }: SubAgentTarget, targetName: string) =>
  toolName ||
  (isHandoff ? `transfer_to_${targetName}` : targetName)
    .toLowerCase()
    .replace(/[^a-z0-9_-]+/g, "_")
    .slice(0, 64)

/** An agent's delegates, by tool name. */
export function buildDelegates(run: Run, targets: readonly SubAgentTarget[]): Map<string, Delegate> {
  const delegates = new Map<string, Delegate>()
  for (const target of targets) {
    const frozen = findTarget(run, target)
    const name = getTargetToolName(target, frozen.name)
    if (delegates.has(name))
      throw new NodeError({ message: `Two of subAgents.targets are named "${name}". Set toolName.` })
    const description = target.label || `Hands a task to the ${target.kind} "${frozen.name}" and returns its result.`

    if (frozen.kind === "workflow") {
      const { compiled: graph, versionId: workflowVersionId } = frozen
      const { triggerKind, inputSchema: nodeSchema = { type: "object" } } = graph.plan.trigger.node.config
      const inputSchema =
        run.host.triggers.get(triggerKind)?.inputSchema ??
        fromJsonSchema(triggerKind === WEBHOOK_TRIGGER ? wrapInObjectSchema("body", nodeSchema) : nodeSchema)
      delegates.set(name, { description, inputSchema, buildChild: (input) => ({ graph, input, workflowVersionId }) })
    } else {
      const provided = run.context.promptVariables ?? {}
      const variables = listPromptVariables(frozen.config).filter((variable) => !Object.hasOwn(provided, variable))
      delegates.set(name, { description, ...toAgentDelegate(target, frozen.config, variables) })
    }
  }
  return delegates
}

/** The variables that an agent's prompts read. */
export const listPromptVariables = ({ prompt, userPrompt }: AgentConfig) => [
  ...new Set(listTemplateVariables(`${prompt}\n${userPrompt}`)),
]

function toAgentDelegate(
  target: SubAgentTarget,
  config: AgentConfig,
  variables: string[],
): Omit<Delegate, "description"> {
  const required = config.inputKind === "conversation" ? [...new Set([...variables, "message"])] : variables
  const properties = Object.fromEntries(required.map((name) => [name, { type: "string" }]))
  const graph = compileText(JSON.stringify(buildAgentGraph(target.id, target.version, variables)))
  return {
    inputSchema: fromJsonSchema({ type: "object", properties, required }),
    buildChild(input) {
      const { message } = input as { message?: string }
      return { graph, input: { variables: input, messages: message && [{ role: "user", content: message }] } }
    },
  }
}

/** The graph that runs one stored agent. Its trigger takes `{variables, messages}`. */
function buildAgentGraph(agentId: string, version: number | null, variables: readonly string[]) {
  const createRef = (path: string) => ({ kind: "ref", nodeId: "trigger", path })
  const inputs = Object.fromEntries(variables.map((name) => [name, createRef(`variables.${name}`)]))
  const config = { agentId, version, inputs, conversation: createRef("messages") }
  return buildLinearGraph({ id: "agent", kind: "agent", config })
}
