// The schemas that the configs of several node kinds share.
import * as Schema from "effect/Schema"
import { formatPath } from "../../values/path.ts"
import { withDefault } from "../../values/schema-fields.ts"

export const Ref = Schema.Struct({
  kind: Schema.Literal("ref"),
  nodeId: Schema.NonEmptyString,
  path: withDefault(Schema.String, ""),
})
const Literal = Schema.Struct({ kind: Schema.Literal("literal"), value: Schema.optional(Schema.Unknown) })
export type Ref = typeof Ref.Type

/** Text in which each `${name}` is replaced by the value of that input. */
export interface Template {
  readonly kind: "template"
  readonly template: string
  readonly inputs: Readonly<Record<string, Binding>>
}
/** Where a setting gets its value: a literal, an earlier node's output, or a template of those. */
export type Binding = Ref | typeof Literal.Type | Template

const Template: Schema.Codec<Template, unknown> = Schema.Struct({
  kind: Schema.Literal("template"),
  template: Schema.String,
  inputs: withDefault(
    Schema.Record(
      Schema.String,
      Schema.suspend((): Schema.Codec<Binding, unknown> => Binding),
    ),
    {},
  ),
})
export const Binding = Schema.Union([Ref, Literal, Template])
/** The `source` of a node that would have no use for a constant. */
export const Source = Schema.Union([Ref, Template])

export const Bindings = withDefault(Schema.Record(Schema.String, Binding), {})
export const sizeFields = { width: Schema.optional(Schema.Finite), height: Schema.optional(Schema.Finite) }

/** The bindings of a record in a config, by their paths. */
export const flattenBindings = (field: string, bindings: Readonly<Record<string, Binding>> = {}) =>
  Object.fromEntries(Object.entries(bindings).map(([name, binding]) => [formatPath([field, name]), binding]))
