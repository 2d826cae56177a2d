import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { integer } from "../../values/schema-fields.ts"

const { optional } = Schema

/** The values of the AI SDK's `reasoning` setting. */
export const REASONING_LEVELS = [
  "provider-default",
  "none",
  "minimal",
  "low",
  "medium",
  "high",
  "xhigh",
  "max",
] as const

/** The AI SDK's call settings, under its own names. */
export const CALL_SETTING_FIELDS = {
  maxOutputTokens: optional(integer(1)),
  temperature: optional(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0))),
  topP: optional(Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 1 }))),
  topK: optional(integer(0)),
  presencePenalty: optional(Schema.Finite),
  frequencyPenalty: optional(Schema.Finite),
  stopSequences: optional(Schema.Array(Schema.NonEmptyString)),
  seed: optional(Schema.Int),
  reasoning: optional(Schema.Literals(REASONING_LEVELS)),
  headers: optional(Schema.Record(Schema.String, Schema.String)),
  providerOptions: optional(Schema.Record(Schema.String, Schema.Record(Schema.String, Schema.Unknown))),
}

/** The call settings, and two features that are on unless they are `false`. */
export const TURN_SETTING_FIELDS = {
  ...CALL_SETTING_FIELDS,
  promptCaching: optional(Schema.Boolean),
  contextManagement: optional(Schema.Boolean),
}

/** How every kind of agent calls its model. No field has a default, so the hash of a stored config is unchanged. */
export const MODEL_SETTING_FIELDS = {
  ...TURN_SETTING_FIELDS,
  fallbackModelIds: optional(Schema.Array(Schema.NonEmptyString)),
}

/** The AI SDK's call settings. */
export type CallSettings = Schema.Struct<typeof CALL_SETTING_FIELDS>["Type"]
/** The AI SDK's call settings, with `promptCaching` and `contextManagement`. */
export type TurnSettings = Schema.Struct<typeof TURN_SETTING_FIELDS>["Type"]
/** The AI SDK's call settings, with `promptCaching`, `contextManagement` and `fallbackModelIds`. */
export type ModelSettings = Schema.Struct<typeof MODEL_SETTING_FIELDS>["Type"]

export const MODEL_SETTING_NAMES = Struct.keys(MODEL_SETTING_FIELDS)

const createPicker =
  <Settings extends object>(names: readonly (keyof Settings)[]) =>
  (source: Settings) =>
    Object.fromEntries(names.flatMap((name) => (source[name] === undefined ? [] : [[name, source[name]]]))) as Settings

export const pickCallSettings = createPicker<CallSettings>(Struct.keys(CALL_SETTING_FIELDS))
export const pickModelSettings = createPicker<ModelSettings>(MODEL_SETTING_NAMES)
