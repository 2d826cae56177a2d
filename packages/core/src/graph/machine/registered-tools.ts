import * as Predicate from "effect/Predicate"
import { parsePath, readPath } from "../../values/path.ts"
import { suggestName } from "../../values/suggest.ts"
import type { MachineDefinition, MachineRegisteredTool } from "./format.ts"
import type { Fields, Problems } from "./problems.ts"

/** The declaration of the tool `name`, if it refers to the host's registry. */
export function findRegisteredTool({ tools }: MachineDefinition, name: string): MachineRegisteredTool | undefined {
  const tool = tools?.[name]
  return typeof tool === "object" && tool !== null ? tool : undefined
}

/** The registry ids that a definition declares, each with its path in the node's config. It may be a draft. */
export function listRegisteredToolIds(definition: unknown): (readonly [field: string, toolId: string])[] {
  return Object.entries<unknown>(Object(readPath(definition, "tools"))).flatMap(([name, tool]) => {
    const toolId = readPath(tool, "toolId")
    return typeof toolId === "string" && toolId ? [[`definition.tools.${name}.toolId`, toolId] as const] : []
  })
}

export function resolveToolArguments({ args }: MachineRegisteredTool, state: { readonly context: Fields }): Fields {
  if (!args) return Object.fromEntries(Object.entries(state.context).filter(([, value]) => value !== null))
  return Object.fromEntries(
    Object.entries(args).map(([name, arg]) => [name, typeof arg === "string" ? readPath(state, arg) : arg.value]),
  )
}

export function checkRegisteredTool(problems: Problems, name: string, tool: Fields, contextKeys: string[]): void {
  const path = `tools.${name}`
  const checkContextKey = (field: string, key: unknown) => {
    if (contextKeys.includes(key as string)) return
    problems.add(field, `There is no key ${JSON.stringify(key)} in "context".${suggestName(String(key), contextKeys)}`)
  }
  problems.fields(path, tool, ["toolId", "args", "resultKey"])
  if (typeof tool.toolId !== "string" || tool.toolId === "")
    problems.add(`${path}.toolId`, `Tool "${name}" needs the id of a registered tool.`)
  if (tool.resultKey !== undefined) checkContextKey(`${path}.resultKey`, tool.resultKey)
  for (const [argumentName, arg] of problems.entries(`${path}.args`, tool.args, "paths or literals by argument name")) {
    if (Predicate.isObject(arg) && arg.kind === "literal") continue
    const field = `${path}.args.${argumentName}`
    const [root, key] = typeof arg === "string" ? parsePath(arg) : []
    if (root === "context" && key !== undefined) checkContextKey(field, key)
    else if (root !== "context" && root !== "event" && root !== "value") {
      const literal = `{ "kind": "literal", "value": ${JSON.stringify(arg)} }`
      problems.add(field, `Expected a path that starts with "context", "event" or "value", or ${literal}.`)
    }
  }
}
