import * as Schema from "effect/Schema"
import { withDefault } from "../../values/schema-fields.ts"
import { defineKind } from "./descriptor.ts"
import { sizeFields } from "./fields.ts"

export const featureRequest = defineKind(Schema.Struct({ description: withDefault(Schema.String, "") }), {
  canFail: () => false,
  advise: ({ description }, { warning }) =>
    description.trim() ? undefined : warning("config.description is blank.", "config.description"),
})

export const note = defineKind(Schema.Struct({ text: withDefault(Schema.String, ""), ...sizeFields }))
