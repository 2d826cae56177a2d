// Turns the operations that an author has chosen into tools.
import * as Schema from "effect/Schema"
import { toToolName } from "../agent/history/tool-names.ts"
import type { Offer, RemoteTool } from "../graph/remote-tool.ts"
import { type Recovery, RECOVERY_CLASSES } from "../services/tool-entry.ts"
import { option, type OptionFields } from "../values/check-options.ts"
import { isRecord } from "../values/json.ts"
import { suggestName } from "../values/suggest.ts"

/** One value for all of a source's tools, or one for each by its name there. */
export type PerTool<A> = A | Readonly<Record<string, A>>

export interface ToolPolicy {
  /** The default is by the HTTP method of an OpenAPI operation, and `unknown-outcome` for an MCP tool. */
  readonly recovery?: PerTool<Recovery> | undefined
  readonly needsApproval?: PerTool<boolean> | undefined
}

export interface Selection extends ToolPolicy {
  /** The names of the operations to use. The default is all. */
  readonly operations?: readonly string[] | undefined
  /** The name of the credential that authenticates each call. */
  readonly credential?: string | undefined
}

const createPerToolField = <A>(value: Schema.Codec<A>) =>
  Schema.optional(Schema.Union([value, Schema.Record(Schema.String, value)]))

export const POLICY_OPTIONS = {
  recovery: createPerToolField(Schema.Literals(RECOVERY_CLASSES)),
  needsApproval: createPerToolField(Schema.Boolean),
} satisfies OptionFields<ToolPolicy>

export const SELECTION_OPTIONS: OptionFields<Selection> = {
  ...POLICY_OPTIONS,
  operations: option.strings,
  credential: option.name,
}

export const getToolSetting = <A extends string | boolean>(name: string, setting: PerTool<A> | undefined) =>
  typeof setting !== "object" ? setting : Object.hasOwn(setting, name) ? setting[name] : undefined

/** A misspelt name would leave a tool without the approval that it was meant to have. */
export function findUnknownName({ recovery, needsApproval, operations = [] }: Selection, names: readonly string[]) {
  const named = [
    ...operations,
    ...[recovery, needsApproval].flatMap((setting) => (isRecord(setting) ? Object.keys(setting) : [])),
  ]
  const unknown = named.find((name) => !names.includes(name))
  return unknown === undefined ? undefined : `has no tool "${unknown}".${suggestName(unknown, names)}`
}

const MAX_ID_LENGTH = 64

/** FNV-1a. Graphs store the ids, so it must never change. */
function hashName(name: string): string {
  const hash = new TextEncoder().encode(name).reduce((state, byte) => Math.imul(state ^ byte, 0x01000193), 0x811c9dc5)
  return (hash >>> 0).toString(36).padStart(7, "0")
}

/** An id depends on no other operation, so it survives a change of the selection. A long name keeps both ends. */
function getToolId(prefix: string, name: string): string {
  const words = name.replaceAll(/[^\w-]+/g, "_").replaceAll(/^_|_$/g, "")
  const maxLength = MAX_ID_LENGTH - prefix.length
  if (words.length <= maxLength) return toToolName(prefix + words)
  const hash = `_${hashName(name)}_`
  const endLength = Math.max(1, Math.floor((maxLength - hash.length) / 2))
  return toToolName(prefix + words.slice(0, endLength) + hash + words.slice(-endLength))
}

/** Throws an `Error` whose message follows the name of the source. */
export function selectTools({ operations, unsupported }: Offer, selection: Selection, prefix: string): RemoteTool[] {
  const rejected = unsupported.find(({ name }) => selection.operations?.includes(name))
  if (rejected) throw new Error(`cannot use "${rejected.name}": ${rejected.reason}.`)
  const problem = findUnknownName(
    selection,
    operations.map(({ name }) => name),
  )
  if (problem) throw new Error(problem)
  const tools = new Map<string, RemoteTool>()
  for (const operation of operations) {
    const { name } = operation
    if (selection.operations?.includes(name) === false) continue
    const id = getToolId(prefix, name)
    if (tools.has(id))
      throw new Error(`has "${tools.get(id)!.name}" and "${name}", which would both have the id "${id}". Choose one.`)
    const recovery = getToolSetting(name, selection.recovery) ?? operation.recovery
    const needsApproval = getToolSetting(name, selection.needsApproval)
    tools.set(id, { id, ...operation, recovery, needsApproval, credential: selection.credential })
  }
  return [...tools.values()]
}
