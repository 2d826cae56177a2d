import { useWfQuery } from "../data/hooks.ts"
import { type Controlled, TextField } from "../kit/fields.tsx"

/** The `toolContextFields` that a playground collects before it calls tools. */
export function ContextFields({ value = {}, onChange }: Controlled<Record<string, string>>) {
  return useWfQuery("listToolContextFields", []).data?.map(({ key, description, ...field }) => (
    <TextField
      key={key}
      {...field}
      hint={description}
      value={value[key]}
      onChange={(text) => onChange({ ...value, [key]: text })}
    />
  ))
}
