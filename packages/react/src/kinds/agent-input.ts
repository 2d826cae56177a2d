import type { AgentConfigInput, Binding } from "weft-sdk/graph"
import { listTemplateVariables } from "#internal/core/values"

/** `inputs`, with the `${input}` of a stored agent bound to the node before it, unless it is bound already. */
export function bindAgentInput(
  agent: { readonly config: AgentConfigInput } | undefined,
  [nodeId, ...otherIds]: readonly string[],
  inputs?: Readonly<Record<string, Binding>>,
): Readonly<Record<string, Binding>> | undefined {
  const variables = [agent?.config.prompt, agent?.config.userPrompt].flatMap((text) =>
    listTemplateVariables(text ?? ""),
  )
  if (nodeId === undefined || otherIds.length > 0 || !variables.includes("input")) return inputs
  return { input: { kind: "ref", nodeId, path: "" }, ...inputs }
}
