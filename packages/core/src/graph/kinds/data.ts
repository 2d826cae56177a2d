import * as Schema from "effect/Schema"
import { withDefault } from "../../values/schema-fields.ts"
import { defineKind } from "./descriptor.ts"
import { Binding, Bindings, flattenBindings, Source } from "./fields.ts"

const { optional } = Schema

export const passthrough = defineKind(
  Schema.Struct({ value: optional(Binding), fields: optional(Schema.Record(Schema.String, Binding)) }),
  {
    isConfigOptional: true,
    canFail: ({ value, fields = {} }) =>
      [value, ...Object.values(fields)].some((binding) => binding && binding.kind !== "literal"),
    getBindings: ({ value, fields }) => ({ value, ...flattenBindings("fields", fields) }),
    inferOutput: ({ value, fields = {} }, { getShape, getObjectShape }) =>
      !value && Object.keys(fields).length > 0 ? getObjectShape(fields) : getShape(value),
    check({ value, fields = {} }, report) {
      if (value && Object.keys(fields).length > 0)
        report("config.value and config.fields are both set. Remove one.", "config.fields")
    },
  },
)

export const transform = defineKind(
  Schema.Struct({
    expression: withDefault(Schema.String, ""),
    source: optional(Binding),
    inputs: Bindings,
    outputShape: optional(Schema.Literal("conversation")),
  }),
  {
    isConfigOptional: true,
    createsOutput: true,
    getBindings: ({ source, inputs }) => ({ source, ...flattenBindings("inputs", inputs) }),
    advise: ({ expression }, { checkExpression }) => checkExpression(expression),
  },
)

export const output = defineKind(Schema.Struct({ source: optional(Source) }), {
  isConfigOptional: true,
  mustSucceed: true,
  getBindings: ({ source }) => ({ source }),
  canFail: () => false,
  getJoin: () => "any",
  inferOutput: ({ source }, { getShape }) => getShape(source),
  checkData: ({ source }, { checkResult, getShape }) => checkResult(getShape(source)),
})
