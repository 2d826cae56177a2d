import { decodeGraph } from "./decode.ts"
import { GraphShapes } from "./inference.ts"
import { getAcceptedInput } from "./kinds/trigger.ts"
import { type DataCatalog, findDefinition } from "./shapes/catalog.ts"
import type { HostShapes } from "./shapes/context.ts"
import { parseJsonSchema } from "./shapes/json-schema.ts"
import { addFlags, type Shape, UNKNOWN } from "./shapes/shape.ts"

function memoize<Result>(compute: (key: string) => Result): (key: string) => Result {
  const results = new Map<string, Result>()
  return (key) => results.getOrInsertComputed(key, compute)
}

function parseHostSchema(enforced: unknown, declared: unknown, side: "input" | "output"): Shape {
  const assumed = parseJsonSchema(declared, { assumed: side })
  if (!enforced) return assumed
  const shape = parseJsonSchema(enforced)
  const [[variant], [assumedVariant]] = [shape, assumed]
  if (side === "output" || shape.length > 1 || variant?.type !== "object" || assumedVariant?.type !== "object")
    return shape
  // A key that is coerced or decoded may accept a missing value, but is probably as required as it is declared.
  const keys = (assumedVariant.requiredKeys ?? []).filter(
    (key) => !variant.requiredKeys?.includes(key) && variant.fields.get(key)?.[0]?.type === "unknown",
  )
  const fields = new Map([
    ...variant.fields,
    ...keys.map((key) => [key, addFlags(UNKNOWN, { isAssumed: true })] as const),
  ])
  return [{ ...variant, fields, requiredKeys: [...(variant.requiredKeys ?? []), ...keys] }]
}

/** Converts the entries of `catalog` that a graph uses, each once. */
export function createHostShapes({ tools, triggers, agents, workflows }: DataCatalog): HostShapes {
  const host: HostShapes = {
    findTool: memoize((id) => {
      const tool = tools?.find((other) => other.id === id)
      return (
        tool && {
          name: tool.name ?? id,
          needsApproval: tool.needsApproval === true,
          input: parseHostSchema(tool.enforced?.input, tool.inputSchema, "input"),
          output: parseHostSchema(tool.enforced?.output, tool.outputSchema, "output"),
        }
      )
    }),
    findTrigger: memoize((kind) => {
      const trigger = triggers?.find((other) => other.kind === kind)
      if (!trigger) return undefined
      const { enforced = {}, inputSchema, outputContract } = trigger
      const hasContract = enforced.parsedContract ?? outputContract
      return {
        name: kind,
        input: parseHostSchema(enforced.input, inputSchema, "input"),
        output: parseHostSchema(enforced.parsedInput, inputSchema, "output"),
        contract: parseHostSchema(enforced.contract, outputContract, "input"),
        result: hasContract && parseHostSchema(enforced.parsedContract, outputContract, "output"),
      }
    }),
    findAgent(id, version) {
      const agent = findDefinition(agents, id)
      const isLatest = version === null || version === agent?.latestVersionNumber
      return agent && { name: agent.name, settings: isLatest ? agent.config : undefined }
    },
    findWorkflow: memoize((id) => {
      const workflow = findDefinition(workflows, id)
      const graph = workflow?.graph ? decodeGraph(workflow.graph, []) : undefined
      const trigger = graph?.nodes.find((node) => node.kind === "trigger")
      if (!workflow || !graph || !trigger) return undefined
      const { triggerKind } = trigger.config
      // What the child itself calls is unknown, so a check reads one level of stored definitions.
      const childHost = { ...host, findAgent: () => undefined, findWorkflow: () => undefined }
      const entry = host.findTrigger(triggerKind)
      // A trigger that the catalog does not list may have a contract, which may transform the result.
      const isKnown = entry !== undefined || ["manual", "periodic", "webhook"].includes(triggerKind)
      return {
        name: workflow.name,
        input: getAcceptedInput(trigger.config, host),
        output: entry?.result ?? (isKnown ? GraphShapes.infer(graph, childHost).result : UNKNOWN),
      }
    }),
  }
  return host
}
