import { ListField } from "../forms/lists.tsx"
import { BindingField, BLANK, NODE_INPUT_LABEL, RefField, useChoices } from "./bindings.tsx"
import type { FormProps } from "./form.ts"

/** A, B, … Z, AA, AB, … */
const toLetters = (n: number): string =>
  (n < 26 ? "" : toLetters(Math.floor(n / 26) - 1)) + String.fromCharCode(65 + (n % 26))

export function findUnusedKey(cases: readonly { key: string }[] = []): string {
  let n = cases.length
  while (cases.some(({ key }) => key === toLetters(n))) n++
  return toLetters(n)
}

export function SwitchForm({ config, field }: FormProps<"switch">) {
  const choices = useChoices(config.source)
  return (
    <>
      <RefField label="Look at" unset={NODE_INPUT_LABEL} {...field("source")} />
      <ListField
        label="Cases"
        noun="case"
        hint="The first that is equal wins. With none, the run takes “else”."
        create={() => ({ key: findUnusedKey(config.cases), value: BLANK })}
        {...field("cases")}
      >
        {({ key, value }, change) => (
          <BindingField
            label={`Case ${key}`}
            schema={choices}
            value={value}
            onChange={(next) => change({ key, value: next ?? BLANK })}
          />
        )}
      </ListField>
    </>
  )
}
