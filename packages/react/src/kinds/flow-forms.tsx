import { CheckField, NumberField, SelectField } from "../kit/fields.tsx"
import { NODE_INPUT_LABEL, RefField } from "./bindings.tsx"
import type { FormProps } from "./form.ts"

const ITEM_FAILURE_MODES = [
  { value: "finish", label: "Finish the other items, then fail" },
  { value: "stop", label: "Fail without starting more items" },
  { value: "allow", label: "Continue, with the error as the item's result" },
]

export const IterationForm = ({ config, field, set }: FormProps<"iteration">) => (
  <>
    <RefField label="List" kinds={[]} {...field("source")} />
    <div className="wf-pair">
      <NumberField label="At a time" placeholder="4" min={1} max={256} {...field("concurrency")} />
      <NumberField label="Most items" placeholder="100,000" min={1} {...field("maxItems")} />
    </div>
    <SelectField
      label="When an item fails"
      options={ITEM_FAILURE_MODES}
      value={config.stopOnError ? "stop" : config.allowFailedItems ? "allow" : "finish"}
      onChange={(mode) =>
        set({ stopOnError: mode === "stop" || undefined, allowFailedItems: mode === "allow" || undefined })
      }
    />
  </>
)

export const AggregateForm = ({ field }: FormProps<"aggregate">) => (
  <CheckField label="Go on without paths that were not taken" {...field("partial")} />
)

export const RaceForm = () => (
  <p className="wf-muted">Goes on with the first path that arrives. The arms of a decision merge without it.</p>
)

export const OutputForm = ({ field }: FormProps<"output">) => (
  <RefField label="Result" unset={NODE_INPUT_LABEL} {...field("source")} />
)
