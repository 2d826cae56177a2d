import { toDefinitionOptions, toOptions } from "../forms/agent-fields.tsx"
import { CheckField, SelectField } from "../kit/fields.tsx"
import { Facts } from "../kit/layout.tsx"
import { findByIdOrSlug } from "../data/useCatalog.ts"
import { SchemaBindings } from "./bindings.tsx"
import type { FormProps } from "./form.ts"
import { useModeMemory } from "../forms/useModeMemory.ts"
import type { Schema } from "../forms/schema.ts"

export function ToolForm({ config, catalog, field, set }: FormProps<"tool">) {
  const tool = catalog.tools?.find(({ id }) => id === config.toolId)
  const switchTool = useModeMemory(config.toolId, config.args)
  function chooseTool(toolId: string) {
    const { properties = {} }: Schema = catalog.tools?.find(({ id }) => id === toolId)?.inputSchema ?? {}
    const sharedArgs = Object.entries(config.args ?? {}).filter(([name]) => Object.hasOwn(properties, name))
    set({ toolId, args: switchTool(toolId, Object.fromEntries(sharedArgs)) })
  }
  return (
    <>
      <SelectField
        label="Tool"
        hint={tool?.description}
        options={toOptions(catalog.tools)}
        value={config.toolId}
        onChange={chooseTool}
      />
      {config.toolId && <SchemaBindings label="Arguments" schema={tool?.inputSchema} {...field("args")} />}
    </>
  )
}

export function WorkflowForm({ config, catalog, field }: FormProps<"workflow">) {
  const callee = findByIdOrSlug(catalog.workflows, config.workflowId)
  return (
    <>
      <SelectField
        label="Workflow"
        options={toDefinitionOptions(catalog.workflows, callee)}
        {...field("workflowId")}
        value={callee?.id ?? config.workflowId}
      />
      <SchemaBindings
        label="Inputs"
        hint="With none set, it is given this node's input."
        schema={catalog.triggers?.find(({ kind }) => kind === callee?.triggerKind)?.inputSchema}
        {...field("inputs")}
      />
      <CheckField label="Pass its events on" {...field("relayEvents")} value={config.relayEvents ?? true} />
    </>
  )
}

export const StepForm = ({ config }: FormProps<"step">) => (
  <Facts facts={{ Code: config.toolId, State: config.state, Channels: config.channels?.join(", ") }} />
)
