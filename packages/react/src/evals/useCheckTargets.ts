import { useWfQuery } from "../data/hooks.ts"
import { toOptions } from "../forms/agent-fields.tsx"
import { toText } from "../kit/format.ts"
import type { EvalCheck } from "./model.ts"

export type CheckTargets = ReturnType<typeof useCheckTargets>

const VERBS = { equals: "equals", jsonpath: "equals", contains: "contains", regex: "matches" }

/** The nodes and tools that a set's checks can name. `nodes` is undefined unless the set's target is stored. */
export function useCheckTargets(setId: string) {
  const { data: targets } = useWfQuery("listEvalCheckTargets", [setId])
  const { data: hostTools } = useWfQuery("listTools", [])
  const labelCounts = Map.groupBy(targets?.nodes ?? [], ({ label }) => label)
  const nodes = targets?.nodes.map(({ id, label }) => ({
    value: id,
    label: labelCounts.get(label)!.length > 1 ? `${label} (${id})` : label,
  }))
  const tools = [...toOptions(hostTools ?? []), ...(targets?.toolIds ?? []).map((id) => ({ value: id, label: id }))]
  const getNodeLabel = (id: string) => nodes?.find(({ value }) => value === id)?.label
  const getToolLabel = (id: string) => tools.find(({ value }) => value === id)?.label

  function findProblem(check: EvalCheck) {
    if ("nodeId" in check && check.nodeId && nodes && !getNodeLabel(check.nodeId))
      return "This node does not exist, so the check ends in an error."
    // An HTTP node's calls are named by their method and host.
    const isNamed = "toolId" in check && check.toolId && !check.toolId.includes(" ")
    return isNamed && targets && hostTools && !getToolLabel(check.toolId)
      ? "This tool does not exist, so the check ends in an error."
      : undefined
  }

  /** What a check demands, as a phrase. */
  function describeCheck(check: EvalCheck): string {
    if (check.type === "llm_judge") return `Judge: ${check.rubric}`
    if (check.type === "run_denied") return "A denial stops the run"
    const name =
      "nodeId" in check
        ? (getNodeLabel(check.nodeId) ?? check.nodeId)
        : "toolId" in check
          ? (getToolLabel(check.toolId) ?? check.toolId)
          : undefined
    if (check.type === "tool_called") return `${name} is ${check.called ? "called" : "not called"}`
    if (check.type === "node_visited") return `${name} ${check.visited ? "runs" : "does not run"}`
    const subject = name === undefined ? "The result" : `The input of ${name}`
    return `${subject}${check.path ? ` at ${check.path}` : ""} ${VERBS[check.match]} ${toText(check.value)}`
  }
  return { nodes, tools, getNodeLabel, getToolLabel, findProblem, describeCheck }
}
