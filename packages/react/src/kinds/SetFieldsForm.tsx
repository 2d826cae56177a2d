import { useModeMemory } from "../forms/useModeMemory.ts"
import { Tabs } from "../kit/layout.tsx"
import { BindingField, BLANK, NamedBindings } from "./bindings.tsx"
import type { FormProps } from "./form.ts"

export function SetFieldsForm({ config, set, replace }: FormProps<"passthrough">) {
  const { value, fields = {} } = config
  const mode = value ? "one_value" : "fields"
  const switchMode = useModeMemory(mode, config)
  const isBlank = value?.kind === "literal" && value.value === ""
  const converted = value ? (isBlank ? {} : { fields: { field: value } }) : { value: Object.values(fields)[0] ?? BLANK }
  return (
    <>
      <Tabs
        label="Gives"
        tabs={["fields", "one_value"]}
        value={mode}
        onChange={(tab) => replace(switchMode(tab, converted))}
      />
      {value ? (
        <BindingField label="Gives" value={value} onChange={(next) => set({ value: next })} />
      ) : (
        <NamedBindings label="Fields" noun="field" value={fields} onChange={(next) => set({ fields: next })} />
      )}
    </>
  )
}
