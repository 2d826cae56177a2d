// What an agent node does differently when it was compiled from `agent()`.
import * as Effect from "effect/Effect"
import type { AgentSpec } from "../../../graph/agent-config.ts"
import type { Delegate } from "./delegates.ts"
import { wrapInObjectSchema, hasObjectRoot } from "../../../agent/object-root.ts"
import type { AgentInputs } from "../../../agent/initial-messages.ts"
import { toToolName } from "../../../agent/history/tool-names.ts"
import { ToolSchemaError } from "../../../values/errors.ts"
import { toCodeId, getDefinitionId } from "../../../values/code-id.ts"
import { fromJsonSchema, getJsonSchema, parseWith } from "../../../values/host-schema.ts"
import { readPath } from "../../../values/path.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"

/** Adds the agents and workflows among its tools as sub-agents. */
export function withCodeDelegates({ run, node }: NodeTask<"agent">, spec: AgentSpec): AgentSpec {
  const { code } = node.config
  if (!code) return spec
  const targets = Object.entries(code.workflows).map(([toolName, id]) => {
    const label = run.host.triggers.get(toCodeId(id))?.description
    return {
      kind: "workflow",
      id,
      version: null,
      toolName,
      label,
      isHandoff: code.handoffs?.includes(toolName),
    } as const
  })
  return { ...spec, subAgents: { ...spec.subAgents, targets } }
}

/** A model's arguments are always an object, so a delegate that takes anything else gets it as `{ input }`. */
export function wrapNonObjectInputs({ run, node }: NodeTask<"agent">, delegates: Map<string, Delegate>) {
  if (!node.config.code || delegates.size === 0) return Effect.succeed(delegates)
  const adapt = async ([name, delegate]: [string, Delegate]): Promise<[string, Delegate]> => {
    const input = await getJsonSchema(delegate.inputSchema!)
    if (hasObjectRoot(input)) return [name, delegate]
    const inputSchema = fromJsonSchema(wrapInObjectSchema("input", input))
    return [name, { ...delegate, inputSchema, buildChild: (args) => delegate.buildChild(readPath(args, "input")) }]
  }
  return run.durable.compute(Effect.promise(async () => new Map(await Promise.all([...delegates].map(adapt)))))
}

/** A model knows a tool by its id, unless an agent in code has given it another name. */
export function listToolIdsByName({ node }: NodeTask<"agent">, { toolIds }: AgentSpec): [name: string, id: string][] {
  const named = Object.entries(node.config.code?.tools ?? {})
  return toolIds.flatMap((id) => {
    const names = named.filter(([, other]) => other === id).map(([name]) => name)
    return (names.length > 0 ? names : [id]).map((name): [string, string] => [toToolName(name), id])
  })
}

/** An agent in code checks its input. When it runs by itself, its trigger has done so. */
export function checkInput({ run, node: { config } }: NodeTask<"agent">, inputs: AgentInputs) {
  const toolId = config.code?.id
  const schema = toolId && toolId !== run.context.triggerKind && run.getToolEntry(toolId).inputSchema
  if (!schema) return Effect.succeed(inputs)
  return Effect.mapBoth(parseWith(schema, inputs.subject), {
    onSuccess: (subject) => ({ ...inputs, subject }),
    onFailure(issues) {
      const fix = "Change what the previous node returns, or its input schema."
      const message = `The input of the agent "${getDefinitionId(toolId)}" is not valid: ${issues}. ${fix}`
      return new ToolSchemaError({ toolId, side: "input", message })
    },
  })
}
