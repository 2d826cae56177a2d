import type { NodeConfig } from "weft-sdk/graph"
import { ListField } from "../forms/lists.tsx"
import { bindFields, SelectField } from "../kit/fields.tsx"
import { Facts } from "../kit/layout.tsx"
import { BindingField, BLANK, NODE_INPUT_LABEL, RefField, useChoices } from "./bindings.tsx"
import type { FormProps } from "./form.ts"

type Config = FormProps<"branch">["config"]
type Condition = NonNullable<NodeConfig<"branch">["conditions"]>[number]

const OPERATORS = ["is_not_empty", "is_empty", "equals", "not_equals", "contains", "greater_than", "less_than"] as const
const COMBINATORS = [
  { value: "and", label: "All conditions hold (and)" },
  { value: "or", label: "Any condition holds (or)" },
] as const
const NEW_CONDITION: Condition = { operator: "equals", value: BLANK }

const listConditions = ({ conditions, source, operator = "is_not_empty", value }: Config): readonly Condition[] =>
  conditions ?? [{ source, operator, value: { kind: "literal", value } }]

/** One comparison with a fixed value is written in the short form. */
function toConfig(conditions: readonly Condition[], combinator: Config["combinator"]): Config {
  const [{ source, operator, value } = NEW_CONDITION] = conditions
  if (conditions.length > 1 || (value && value.kind !== "literal")) return { conditions, combinator }
  return { source, operator, value: value?.value }
}

export function getBranchDetail(config: Config): string | undefined {
  if (config.predicateId) return undefined
  const conditions = listConditions(config)
  if (conditions.length === 1) return conditions[0]!.operator?.replaceAll("_", " ")
  return `${config.combinator === "or" ? "any" : "all"} of ${conditions.length}`
}

export function BranchForm({ config, field, replace }: FormProps<"branch">) {
  if (config.predicateId) return <Facts facts={{ "Decided by": config.predicateId }} />
  const conditions = listConditions(config)
  const setConditions = (next: readonly Condition[]) => replace(toConfig(next, config.combinator))
  const isCombined = conditions.length !== 1
  return (
    <>
      {isCombined && (
        <SelectField
          label="Goes to “yes” if"
          options={COMBINATORS}
          {...field("combinator")}
          value={config.combinator ?? "and"}
        />
      )}
      <ListField<Condition>
        label="Conditions"
        noun="condition"
        hint={isCombined && "They are tried from the top, until the answer is known."}
        minCount={1}
        value={conditions}
        create={() => NEW_CONDITION}
        onChange={setConditions}
      >
        {(condition, change) => <ConditionFields condition={condition} onChange={change} />}
      </ListField>
    </>
  )
}

function ConditionFields({ condition, onChange }: { condition: Condition; onChange: (condition: Condition) => void }) {
  const { source, operator = "is_not_empty", value = BLANK } = condition as Partial<Condition>
  const field = bindFields(condition, (changes) => onChange({ ...condition, ...changes }))
  const choices = useChoices(source)
  return (
    <>
      <RefField label="If" unset={NODE_INPUT_LABEL} {...field("source")} />
      <SelectField label="Condition" options={OPERATORS} {...field("operator")} value={operator} />
      {!operator.endsWith("empty") && (
        <BindingField
          label="Compared with"
          schema={operator.endsWith("equals") ? choices : undefined}
          {...field("value")}
          value={value}
        />
      )}
    </>
  )
}
