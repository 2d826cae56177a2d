import * as Predicate from "effect/Predicate"
import { findHeaderProblem, isOnDomain, parseDomain, parseHttpUrl } from "../../values/urls.ts"
import { listEventSchemaProblems } from "./event-schema.ts"
import { contextTypes, type MachineDefinition, type MachineToolRecovery, RECOVERY_CLASSES } from "./format.ts"
import { type MachineProblem, Problems } from "./problems.ts"
import { checkRegisteredTool } from "./registered-tools.ts"
import { checkMachine } from "./state-problems.ts"

export type {
  MachineDefinition,
  MachineRegisteredTool,
  MachineState,
  MachineToolRecovery,
  MachineTransition,
} from "./format.ts"
export type { MachineProblem } from "./problems.ts"

/** Distinguishes a machine from a graph by its top-level keys. `listMachineProblems` validates it. */
export function isMachineDefinition(json: unknown): json is MachineDefinition {
  return Predicate.isObject(json) && Predicate.isObject(json.machine) && json.nodes === undefined
}

/** The recovery class of one of a definition's tools. */
export function getMachineToolRecovery({ recovery = {} }: MachineDefinition, tool: string): MachineToolRecovery {
  return (Object.hasOwn(recovery, tool) ? recovery[tool] : undefined) ?? "unknown-outcome"
}

/** Everything that is wrong with a definition. It runs no code, so a syntax error in a guard or tool is not found. */
export function listMachineProblems(definition: unknown): MachineProblem[] {
  if (!Predicate.isObject(definition)) return [{ path: "", message: "A machine's definition must be an object." }]
  const problems = new Problems()
  problems.fields("", definition, ["server", "guards", "tools", "recovery", "events", "context", "machine"])

  const guards = problems.entries("guards", definition.guards, "expressions by guard name")
  for (const [name, source] of guards) {
    if (!isSource(source)) problems.add(`guards.${name}`, `Guard "${name}" must be an expression, written as a string.`)
  }

  const tools = problems.entries("tools", definition.tools, "functions by tool name")
  const contextKeys = Object.keys(Object(definition.context))
  for (const [name, tool] of tools) {
    if (Predicate.isObject(tool)) checkRegisteredTool(problems, name, tool, contextKeys)
    else checkTool(problems, name, tool)
  }
  const webhook = tools.find(([, source]) => source === null)?.[0]
  checkServer(problems, definition.server, webhook)

  for (const [name, recovery] of problems.entries("recovery", definition.recovery, "recovery classes by tool name")) {
    problems.declared(`recovery.${name}`, "tool", name, listNames(tools))
    checkChoice(problems, `recovery.${name}`, recovery, RECOVERY_CLASSES)
    if (tools.some(([other, tool]) => other === name && Predicate.isObject(tool)))
      problems.add(`recovery.${name}`, `Tool "${name}" is a registered tool, whose recovery class only the host sets.`)
  }

  const events = problems.entries("events", definition.events, "JSON Schema strings by event name")
  for (const [name, schema] of events) checkEvent(problems, name, schema)

  for (const [key, type] of problems.entries("context", definition.context, "types by key")) {
    checkChoice(problems, `context.${key}`, type, contextTypes)
  }

  checkMachine(problems, definition.machine, {
    guard: listNames(guards),
    tool: listNames(tools),
    event: listNames(events),
  })
  return problems.found
}

function checkTool(problems: Problems, name: string, source: unknown): void {
  if (source !== null && !isSource(source)) {
    problems.add(
      `tools.${name}`,
      `Tool "${name}" must be a function written as a string, null for a webhook, or { toolId }.`,
    )
  }
  if (source === null && /^\.{0,2}$/.test(name)) problems.add(`tools.${name}`, `"${name}" cannot name a webhook.`)
}

function checkEvent(problems: Problems, name: string, schema: unknown): void {
  const path = `events.${name}`
  if (name === "" || name.includes("*") || name.startsWith("xstate.")) {
    problems.add(path, `An event's name cannot be empty, contain "*", or start with "xstate.".`)
  }
  if (typeof schema === "string") {
    for (const problem of listEventSchemaProblems(schema))
      problems.add(path, `The schema of event "${name}" ${problem}.`)
  } else if (schema !== null) {
    problems.add(path, `Event "${name}" must be a JSON Schema written as a string (use JSON.stringify), or null.`)
  }
}

/** `webhook` is the name of a tool that needs `toolWebhookUrl`, if any does. Empty strings count as left out. */
function checkServer(problems: Problems, server: unknown = {}, webhook: string | undefined): void {
  if (!Predicate.isObject(server)) return problems.add("server", "Expected { domain, toolWebhookUrl, headers }.")
  problems.fields("server", server, ["domain", "toolWebhookUrl", "headers"])
  const { domain = "", toolWebhookUrl = "" } = server

  const validDomain = typeof domain === "string" && parseDomain(domain) !== undefined ? domain : undefined
  if (validDomain === undefined && (domain !== "" || toolWebhookUrl !== "")) {
    problems.add("server.domain", `Expected a host name such as "api.example.com", with no scheme or path.`)
  }

  const path = "server.toolWebhookUrl"
  const url = typeof toolWebhookUrl === "string" ? parseHttpUrl(toolWebhookUrl) : undefined
  if (toolWebhookUrl === "") {
    if (webhook !== undefined) problems.add(path, `Tool "${webhook}" is a webhook, so "toolWebhookUrl" is needed.`)
  } else if (url === undefined) {
    problems.add(path, "Expected an http or https URL with no user name or password.")
  } else if (validDomain !== undefined && !isOnDomain(url, validDomain)) {
    problems.add(path, `Webhooks would go to "${url.host}", but "server.domain" allows only "${validDomain}".`)
  }

  for (const [name, value] of problems.entries("server.headers", server.headers, "values by header name")) {
    const problem = findHeaderProblem(name, value)
    if (problem !== undefined) problems.add(`server.headers.${name}`, `Header "${name}" ${problem}.`)
  }
}

function checkChoice(problems: Problems, path: string, value: unknown, choices: readonly string[]): void {
  if (typeof value === "string" && choices.includes(value)) return
  problems.add(path, `Expected one of ${choices.map((choice) => `"${choice}"`).join(", ")}.`)
}

const isSource = (value: unknown) => typeof value === "string" && value.trim() !== ""

const listNames = (entries: readonly [string, unknown][]) => entries.map(([name]) => name)
