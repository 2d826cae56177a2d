import * as Schema from "effect/Schema"
import { withDefault } from "../../values/schema-fields.ts"
import { createArrayShape, createTupleShape, NULL, uniteShapes } from "../shapes/shape.ts"
import { checkComparedValue } from "./data-checks.ts"
import { defineKind } from "./descriptor.ts"
import { Binding, Source } from "./fields.ts"

const { optional } = Schema

export const switchKind = defineKind(
  Schema.Struct({
    source: optional(Source),
    cases: withDefault(Schema.Array(Schema.Struct({ key: Schema.NonEmptyString, value: Binding })), []),
  }),
  {
    mustSucceed: true,
    replaysStoredDecision: true,
    requiresEdgePerDecision: true,
    getBindings: ({ source, cases }) => ({
      source,
      ...Object.fromEntries(cases.map(({ value }, index) => [`cases[${index}].value`, value])),
    }),
    listDecisions: ({ cases }) => [...cases.map(({ key }) => key), "else"],
    check({ cases }, report) {
      const keys = new Set<string>()
      for (const [index, { key }] of cases.entries()) {
        const field = `config.cases[${index}].key`
        if (key === "else") report(`${field} cannot be "else", which is the default branch.`, field)
        else if (keys.has(key)) report(`two cases have the key "${key}".`, field)
        keys.add(key)
      }
    },
    listNarrowedSources: ({ source }, decision) => (decision === "else" ? [] : [source]),
    checkData({ source, cases }, checker) {
      const subject = checker.getShape(source)
      const handledValues = cases.map(({ value }) => (value.kind === "literal" ? value.value : undefined))
      for (const [index, value] of handledValues.entries())
        checkComparedValue(checker, subject, value, { field: `config.cases[${index}].value`, handledValues })
    },
    advise({ cases }, { error }) {
      for (const [index, { key, value }] of cases.entries()) {
        const isBlank = value.kind === "literal" && (value.value === undefined || value.value === "")
        if (isBlank) error(`the case "${key}" has a blank value.`, `config.cases[${index}].value`)
      }
    },
  },
)

export const race = defineKind(Schema.Struct({}), {
  isConfigOptional: true,
  canFail: () => false,
  getJoin: () => "any",
})

export const aggregate = defineKind(Schema.Struct({ partial: withDefault(Schema.Boolean, false) }), {
  isConfigOptional: true,
  canFail: () => false,
  getJoin: ({ partial }) => (partial ? "settled" : "all"),
  inferOutput({ partial }, { edgeShapes }) {
    const elements = edgeShapes.map((shape) =>
      uniteShapes(shape.map((variant) => (variant.type === "undefined" ? NULL : [variant]))),
    )
    return partial ? createArrayShape(uniteShapes(elements)) : createTupleShape(elements)
  },
})
