import * as Schema from "effect/Schema"
import { isOrderable, type Operator, OPERATORS } from "../../values/compare.ts"
import { formatPreview } from "../../values/json.ts"
import { withDefault } from "../../values/schema-fields.ts"
import { getItemShape, NUMBER, STRING } from "../shapes/shape.ts"
import { checkComparedValue } from "./data-checks.ts"
import { defineKind, YES_OR_NO } from "./descriptor.ts"
import { Binding, Source } from "./fields.ts"

const { optional } = Schema

const MAX_CONDITIONS = 50
const DEFAULT_OPERATOR = "is_not_empty"
const comparisonFields = {
  source: optional(Source),
  operator: withDefault(Schema.Literals(OPERATORS), DEFAULT_OPERATOR),
}
const Condition = Schema.Struct({ ...comparisonFields, value: optional(Binding) })
type Condition = typeof Condition.Type

const BranchConfig = Schema.Struct({
  // Registered code that decides instead of the comparison.
  predicateId: optional(Schema.NonEmptyString),
  ...comparisonFields,
  value: optional(Schema.Unknown),
  // These replace the single comparison above.
  conditions: optional(Schema.Array(Condition)),
  combinator: optional(Schema.Literals(["and", "or"])),
})
type BranchConfig = typeof BranchConfig.Type

/** A branch's comparisons in the order of evaluation, in whichever form they are written. */
export const listConditions = ({ conditions, source, operator, value }: BranchConfig): readonly Condition[] =>
  conditions ?? [{ source, operator, value: { kind: "literal", value } }]

export const takesOperand = (operator: Operator) => !operator.endsWith("empty")

const getConditionField = ({ conditions }: BranchConfig, index: number) =>
  conditions ? `config.conditions[${index}]` : "config"

/** Whether a comparison with this result excludes a missing subject. */
const excludesMissing = (operator: Operator, isTrue: boolean) =>
  isTrue !== (operator === "is_empty" || operator === "not_equals")

/** Whether a comparison before `index` ends the evaluation if the subject of that at `index` is missing. */
function isGuarded(config: BranchConfig, index: number): boolean {
  const conditions = listConditions(config)
  const subject = JSON.stringify(conditions[index]!.source)
  return conditions
    .slice(0, index)
    .some(
      ({ source, operator }) =>
        JSON.stringify(source) === subject && excludesMissing(operator, config.combinator !== "or"),
    )
}

export const branch = defineKind(BranchConfig, {
  mustSucceed: true,
  replaysStoredDecision: true,
  getBindings: ({ source, conditions = [] }) => ({
    source,
    ...Object.fromEntries(
      conditions.flatMap(({ source, operator, value }, index) => [
        [`conditions[${index}].source`, source],
        [`conditions[${index}].value`, takesOperand(operator) ? value : undefined],
      ]),
    ),
  }),
  listDecisions: () => YES_OR_NO,
  hasDependencies: ({ predicateId }) => predicateId !== undefined,
  getRegistryEntry: ({ predicateId }) => ["predicateId", predicateId],
  check({ conditions, combinator, predicateId, source, operator, value }, report) {
    if (!conditions) {
      if (combinator) report("config.combinator applies only to config.conditions.", "config.combinator")
      return
    }
    const field = "config.conditions"
    if (conditions.length === 0 || conditions.length > MAX_CONDITIONS)
      report(`${field} must have 1 to ${MAX_CONDITIONS} conditions, not ${conditions.length}.`, field)
    const single = { predicateId, source, operator: operator === DEFAULT_OPERATOR ? undefined : operator, value }
    for (const [name, setting] of Object.entries(single))
      if (setting !== undefined) report(`config.${name} cannot be combined with ${field}.`, `config.${name}`)
  },
  listNarrowedSources(config, decision) {
    const conditions = listConditions(config)
    const isTrue = decision === "yes"
    // Only this decision determines the result of every comparison.
    if (conditions.length > 1 && isTrue === (config.combinator === "or")) return []
    return conditions.filter(({ operator }) => excludesMissing(operator, isTrue)).map(({ source }) => source)
  },
  checkData(config, checker) {
    if (config.predicateId !== undefined) return
    for (const [index, { source, operator, value }] of listConditions(config).entries()) {
      const field = getConditionField(config, index)
      const subject = checker.getShape(source)
      const literal = value?.kind === "literal" ? value.value : undefined
      if (operator.endsWith("equals")) checkComparedValue(checker, subject, literal, { field: `${field}.value` })
      else if (operator === "contains" && subject.every(({ type }) => type === "array"))
        checkComparedValue(checker, getItemShape(subject), literal, { field: `${field}.value` })
      else if (operator.endsWith("than")) {
        const ordered = [...NUMBER, ...STRING]
        const compared = isGuarded(config, index)
          ? subject.filter(({ type }) => type !== "null" && type !== "undefined")
          : subject
        checker.expectShape(compared, ordered, { field: `${field}.source`, name: "the compared value" })
        if (value?.kind === "ref")
          checker.expectShape(checker.getShape(value), ordered, { field: `${field}.value`, name: "the limit" })
        // A blank value has its own issue, and an earlier condition may end the evaluation.
        else if ((literal ?? "") !== "" && !isOrderable(literal)) {
          const message = `the limit ${formatPreview(literal)} must be a number such as 49.5, or a date such as 2030-01-31.`
          checker.report(index === 0, message, `${field}.value`)
        }
      }
    }
  },
  advise(config, { warning }) {
    for (const [index, { operator, value }] of listConditions(config).entries()) {
      const field = `${getConditionField(config, index)}.value`
      const isBlank = !value || (value.kind === "literal" && (value.value ?? "") === "")
      if (takesOperand(operator) && isBlank) warning(`${field} is missing, and the operator needs it.`, field)
    }
  },
})
