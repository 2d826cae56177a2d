import { use } from "react"
import { CodeField } from "../forms/CodeField.tsx"
import { DurationField } from "../forms/DurationField.tsx"
import { NumberField } from "../kit/fields.tsx"
import { Facts, Section } from "../kit/layout.tsx"
import { BindingField } from "./bindings.tsx"
import { listCompletions, Preview } from "./expressions.tsx"
import { type FormProps, Upstream } from "./form.ts"

export function LoopForm({ nodeId, config, field }: FormProps<"loop">) {
  const sample = use(Upstream).samples.get(nodeId)
  const output = sample?.status === "completed" ? sample.output : undefined
  const index = Number(sample?.meta?.passes ?? 1) - 1
  return (
    <>
      <BindingField label="The first pass gets" unset="The node's input" {...field("source")} />
      {config.predicateId ? (
        <Facts facts={{ "Ended by": config.predicateId }} />
      ) : (
        <CodeField
          label="Repeat until"
          hint="True or false, from a pass's output: status = 'done', or $index = 2 for three passes. Combine conditions with and, or."
          language="jsonata"
          completions={listCompletions(output, ["index"])}
          {...field("until")}
        />
      )}
      {output !== undefined && config.until && (
        <Section title="For the latest output">
          <Preview expression={config.until} data={JSON.stringify({ input: output, variables: { index } })} />
        </Section>
      )}
      <NumberField
        label="Most passes"
        hint="The loop fails if the condition is still false then."
        placeholder="100"
        min={1}
        max={1_000_000}
        {...field("maxIterations")}
      />
      <DurationField label="Pause between passes" placeholder="None" {...field("delayMs")} />
    </>
  )
}
