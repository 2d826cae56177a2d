import * as Schema from "effect/Schema"

const boundedText = (maxLength: number) => Schema.optional(Schema.String.check(Schema.isMaxLength(maxLength)))

/** The options of an `Attribution`. */
export const ATTRIBUTION_OPTIONS = { requestedBy: boundedText(1024), reason: boundedText(65_536) }
