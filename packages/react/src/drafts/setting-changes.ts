// Compares the settings of a node or an agent, and words the differences as its form does.
import { formatSchedule, getTriggerLabel } from "../kit/trigger-labels.ts"
import { formatDuration, isRecord, toSentenceCase, toText } from "../kit/format.ts"
import { getSettingLabel } from "../kit/setting-labels.ts"
import { isSameJson } from "./source.ts"

/** A side is undefined where the setting is not set. */
export interface SettingChange {
  readonly label: string
  readonly before: string | undefined
  readonly after: string | undefined
}

/** The names of what settings refer to by id. */
export interface Names {
  readonly getNodeLabel: (nodeId: string) => string | undefined
  /** For a tool, a model, an agent or a workflow. */
  readonly getName: (id: string) => string | undefined
}

const CHOICES: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  inputKind: { task: "One task", conversation: "A conversation" },
  kind: { text: "Text", boolean: "Yes or no", object: "Fields", agent: "Agent", workflow: "Workflow" },
}
const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "text",
  boolean: "yes or no",
  array: "list",
  object: "fields",
  integer: "whole number",
}
const SCHEMA_KEYS = new Set(["schema", "inputSchema"])

const isBinding = (value: unknown): value is Record<string, unknown> =>
  isRecord(value) && ["ref", "literal", "template"].includes(value.kind as string)

function formatBinding(binding: Record<string, unknown>, names: Names): string {
  if (binding.kind === "literal") return toText(binding.value)
  if (binding.kind === "ref")
    return [names.getNodeLabel(binding.nodeId as string) ?? "A deleted node", binding.path].filter(Boolean).join(" › ")
  const inputs = isRecord(binding.inputs) ? binding.inputs : {}
  return toText(binding.template).replaceAll(/\$\{([^}]*)\}/g, (match, name: string) =>
    isBinding(inputs[name]) ? `[${formatBinding(inputs[name], names)}]` : match,
  )
}

/** One line for each field of a JSON Schema. */
function listSchemaLines(schema: unknown, prefix = ""): string[] {
  if (!isRecord(schema) || !isRecord(schema.properties)) return []
  return Object.entries(schema.properties).flatMap(([name, field]) => {
    const { type, enum: choices, description, items } = isRecord(field) ? field : ({} as Record<string, unknown>)
    const typeName = [type ?? "any value"]
      .flat()
      .map((one) => TYPE_NAMES[toText(one)] ?? toText(one))
      .join(" or ")
    const isRequired = Array.isArray(schema.required) && schema.required.includes(name)
    const details = [
      Array.isArray(choices) ? `one of ${choices.map(toText).join(", ")}` : typeName,
      !isRequired && "optional",
      description,
    ]
    return [
      `${prefix}${name}: ${details.filter(Boolean).map(toText).join("; ")}`,
      ...listSchemaLines(items ?? field, `${prefix}${name} › `),
    ]
  })
}

function formatValue(value: unknown, key: string, names: Names): string | undefined {
  if (value === undefined || value === null) return undefined
  if (isBinding(value)) return formatBinding(value, names)
  if (SCHEMA_KEYS.has(key)) return listSchemaLines(value).join("\n") || toText(value)
  if (Array.isArray(value)) return value.map((element) => formatValue(element, key, names)).join(", ") || undefined
  if (typeof value === "boolean") return value ? "Yes" : "No"
  if (typeof value === "number" && key.endsWith("Ms")) return formatDuration(value)
  if (typeof value !== "string") return toText(value)
  if (/^id$|Ids?$/.test(key)) return names.getName(value) ?? value
  if (key === "cron") return formatSchedule(value)
  if (key === "triggerKind") return getTriggerLabel(value)
  if (key === "operator") return toSentenceCase(value)
  return Object.hasOwn(CHOICES, key) && Object.hasOwn(CHOICES[key]!, value) ? CHOICES[key]![value] : value
}

const isContainer = (value: unknown) =>
  Array.isArray(value) ? value.some(isRecord) : isRecord(value) && !isBinding(value)
const isEmpty = (value: unknown) =>
  value === undefined || value === null || (Array.isArray(value) && value.length === 0)

/** `kind` is the node's, if the settings are a node's. */
export function listSettingChanges(before: object, after: object, names: Names, kind?: string): SettingChange[] {
  function compareValues(left: unknown, right: unknown, keys: readonly string[]): SettingChange[] {
    if (isSameJson(left, right)) return []
    const key = keys.at(-1) ?? ""
    const sides = [left, right].filter((side) => !isEmpty(side))
    if (!SCHEMA_KEYS.has(key) && sides.length > 0 && sides.every(isContainer)) {
      const [old, now] = [left, right].map((side) => new Map(Object.entries(side ?? {})))
      return [...new Set([...old!.keys(), ...now!.keys()])].flatMap((child) =>
        compareValues(old!.get(child), now!.get(child), [...keys, child]),
      )
    }
    const label = getSettingLabel(keys.join() === "output,kind" ? ["output"] : keys, kind)
    const [oldText, newText] = [left, right].map((side) => formatValue(side, key, names))
    if (oldText !== newText) return [{ label, before: oldText, after: newText }]
    // The wording omits what differs, such as a field's bounds.
    return oldText === undefined ? [] : [{ label, before: toText(left), after: toText(right) }]
  }
  return compareValues(before, after, [])
}
