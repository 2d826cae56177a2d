// The parts of a machine's form that declare tools and call them.
import type { MachineDefinition, MachineRegisteredTool, MachineState, MachineTransition } from "weft-sdk/graph"
import type { Catalog } from "../data/useCatalog.ts"
import { toOptions } from "../forms/agent-fields.tsx"
import { Group, RecordField } from "../forms/lists.tsx"
import { type Schema, withProperty } from "../forms/schema.ts"
import { SchemaField } from "../forms/SchemaField.tsx"
import { normalizeTransitions } from "../graph/Statechart.tsx"
import { type Controlled, type FieldProps, type Option, SelectField, TextField } from "../kit/fields.tsx"
import { useModeMemory } from "../forms/useModeMemory.ts"

export type Tool = NonNullable<MachineDefinition["tools"]>[string]
type Argument = NonNullable<MachineRegisteredTool["args"]>[string]
type Invoke = NonNullable<MachineState["invoke"]>

export const toNameOptions = (names: readonly string[]) => names.map((name) => ({ value: name, label: name }))

const TOOL_SOURCES = [
  { value: "registered", label: "A registered tool", tool: { toolId: "" } },
  { value: "function", label: "A TypeScript function", tool: "({ context, event }) => ({})" },
  { value: "webhook", label: "A webhook", tool: null },
]

interface ToolProps<Value> {
  tool: Value
  contextKeys: readonly string[]
  catalog: Catalog
  onChange: (tool: Value) => void
}

export function ToolFields({ tool, onChange, ...props }: ToolProps<Tool>) {
  const currentSource = tool === null ? "webhook" : typeof tool === "string" ? "function" : "registered"
  const switchSource = useModeMemory(currentSource, tool)
  return (
    <>
      <SelectField
        label="Runs"
        options={TOOL_SOURCES}
        value={currentSource}
        onChange={(source) => onChange(switchSource(source, TOOL_SOURCES.find(({ value }) => value === source)!.tool))}
      />
      {typeof tool === "string" && <TextField label="TypeScript function" rows={3} value={tool} onChange={onChange} />}
      {typeof tool === "object" && tool && <RegisteredToolFields {...props} tool={tool} onChange={onChange} />}
    </>
  )
}

function RegisteredToolFields({ tool, contextKeys, catalog, onChange }: ToolProps<MachineRegisteredTool>) {
  const entry = catalog.tools?.find(({ id }) => id === tool.toolId)
  const { properties, required }: Schema = entry?.inputSchema ?? {}
  const setArgs = (args: Record<string, Argument>) =>
    onChange({ ...tool, args: Object.keys(args).length > 0 ? args : undefined })
  const switchTool = useModeMemory(tool.toolId, tool)
  const hint = "With none set, the tool gets the context."
  return (
    <>
      <SelectField
        label="Registered tool"
        hint={entry?.description}
        options={toOptions(catalog.tools)}
        value={tool.toolId}
        onChange={(toolId) => onChange({ ...switchTool(toolId, { toolId }), resultKey: tool.resultKey })}
      />
      {properties && (
        <Group label="Arguments" hint={hint}>
          {Object.keys({ ...properties, ...tool.args }).map((name) => (
            <ArgumentField
              key={name}
              label={name}
              unset={tool.args && required?.includes(name) ? "Required" : "Not set"}
              schema={properties[name]}
              contextKeys={contextKeys}
              value={tool.args?.[name]}
              onChange={(argument) => setArgs(withProperty(tool.args, name, argument))}
            />
          ))}
        </Group>
      )}
      {!properties && tool.toolId && (
        <RecordField<Argument>
          label="Arguments"
          noun="argument"
          hint={hint}
          value={tool.args}
          create={() => "event"}
          onChange={setArgs}
        >
          {(argument, change) => (
            <ArgumentField
              label="From"
              contextKeys={contextKeys}
              value={argument}
              onChange={(next) => change(next ?? "event")}
            />
          )}
        </RecordField>
      )}
      <SelectField
        label="Store the result in"
        placeholder="The context keys that it has"
        options={toNameOptions(contextKeys)}
        value={tool.resultKey}
        onChange={(resultKey) => onChange({ ...tool, resultKey: resultKey || undefined })}
      />
    </>
  )
}

type ArgumentProps = FieldProps<Argument | undefined> & {
  contextKeys: readonly string[]
  schema?: Schema | undefined
  unset?: string
}

function ArgumentField({ label, value, onChange, contextKeys, schema, unset }: ArgumentProps) {
  const paths = [...contextKeys.map((key) => `context.${key}`), "event"]
  const switchSource = useModeMemory(typeof value === "object" ? "literal" : (value ?? ""), value)
  return (
    <div className="wf-binding">
      <SelectField
        label={label}
        hint={schema?.description}
        placeholder={unset}
        options={[{ value: "literal", label: "A fixed value" }, ...toNameOptions(paths)]}
        value={typeof value === "object" ? "literal" : value}
        onChange={(choice) =>
          onChange(
            switchSource(
              choice,
              choice === "literal" ? { kind: "literal", value: schema?.default } : choice || undefined,
            ),
          )
        }
      />
      {typeof value === "string" && <TextField label="Path" value={value} onChange={onChange} />}
      {typeof value === "object" && (
        <SchemaField
          label="Value"
          hint=""
          schema={schema}
          value={value.value}
          onChange={(literal) => onChange({ kind: "literal", value: literal })}
        />
      )}
    </div>
  )
}

type InvokeProps = Controlled<Invoke | undefined> & { toolNames: readonly string[]; targets: readonly Option[] }

/** A state's `invoke`. Of several guarded transitions, it shows the last, and keeps the others. */
export function InvokeFields({ value: invoke, onChange, toolNames, targets }: InvokeProps) {
  function renderTarget(current: Invoke, field: "onDone" | "onError", label: string, placeholder: string) {
    const transitions = normalizeTransitions(current[field])
    function setTarget(target: string) {
      const last: MachineTransition = { ...transitions.at(-1), target: target || undefined }
      const next = [...transitions.slice(0, -1), ...(Object.values(last).some(Boolean) ? [last] : [])]
      onChange({ ...current, [field]: next.length > 0 ? next : undefined })
    }
    return (
      <SelectField
        label={label}
        placeholder={placeholder}
        options={targets}
        value={transitions.at(-1)?.target}
        onChange={setTarget}
      />
    )
  }
  if (toolNames.length === 0 && !invoke) return null
  return (
    <>
      <SelectField
        label="On entry, call"
        placeholder="No tool"
        options={toNameOptions(toolNames)}
        value={invoke?.input.name}
        onChange={(name) => onChange(name ? { ...invoke, src: "callTool", input: { name } } : undefined)}
      />
      {invoke && (
        <div className="wf-pair">
          {renderTarget(invoke, "onDone", "If it succeeds, go to", "Stay")}
          {renderTarget(invoke, "onError", "If it fails, go to", "Fail the run")}
        </div>
      )}
    </>
  )
}
