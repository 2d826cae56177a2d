import { use, useState } from "react"
import type { Binding } from "weft-sdk/graph"
import { readPath } from "#internal/core/values"
import { CodeField } from "../forms/CodeField.tsx"
import { CheckField, JsonField } from "../kit/fields.tsx"
import { Section } from "../kit/layout.tsx"
import { BindingField, NamedBindings } from "./bindings.tsx"
import { type FormProps, type Samples, Upstream } from "./form.ts"
import { listCompletions, Preview } from "./expressions.tsx"

function getSample(binding: Binding, samples: Samples): unknown {
  if (binding.kind === "literal") return binding.value
  if (binding.kind === "template") return binding.template
  return readPath(samples.get(binding.nodeId)?.output, binding.path ?? "")
}

export function TransformForm({ nodeId, config, field, set }: FormProps<"transform">) {
  const { sources, samples } = use(Upstream)
  const [typed, setTyped] = useState<unknown>()
  const input =
    typed ??
    (config.source
      ? getSample(config.source, samples)
      : (samples.get(nodeId)?.input ?? samples.get(sources[0]?.node.id ?? "")?.output))
  const variables = Object.fromEntries(
    Object.entries(config.inputs ?? {}).map(([name, binding]) => [name, getSample(binding, samples)]),
  )
  return (
    <>
      <BindingField label="Reads" unset="The node's input" {...field("source")} />
      <CodeField
        label="Expression"
        language="jsonata"
        completions={listCompletions(input, Object.keys(variables))}
        {...field("expression")}
      />
      <Section title="Preview">
        <Preview expression={config.expression ?? ""} data={JSON.stringify({ input, variables })} />
        <JsonField
          label="Sample input"
          hint="From the latest run, until you change it."
          rows={4}
          value={input}
          onChange={setTyped}
        />
      </Section>
      <NamedBindings label="Variables" noun="variable" hint="Each is $name in the expression." {...field("inputs")} />
      <CheckField
        label="The result is a conversation"
        value={config.outputShape === "conversation"}
        onChange={(isOn) => set({ outputShape: isOn ? "conversation" : undefined })}
      />
    </>
  )
}
