import { CodeField } from "../forms/CodeField.tsx"
import { NamedBindings } from "./bindings.tsx"
import type { FormProps } from "./form.ts"

export function CodeForm({ config, field }: FormProps<"code">) {
  const names = Object.keys(config.inputs ?? {})
  return (
    <>
      <NamedBindings label="Inputs" noun="input" {...field("inputs")} />
      <CodeField
        label="Function"
        language="typescript"
        hint={`It gets ${names.length > 0 ? `{ ${names.join(", ")} }` : "the node's input"}, and has no network.`}
        completions={names}
        {...field("code")}
      />
    </>
  )
}
