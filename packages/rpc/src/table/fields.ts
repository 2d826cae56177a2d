// The schemas that methods of every area are written with.
import * as Schema from "effect/Schema"
import { integer } from "#internal/core"

export const { optional } = Schema
export const Id = Schema.NonEmptyString.check(Schema.isMaxLength(1024))
export const Text = Schema.String
export const TextOrNull = Schema.NullOr(Schema.String)
/** Text that a caller writes. */
export const BoundedText = Schema.String.check(Schema.isMaxLength(65_536))
export const Flag = Schema.Boolean
export const Count = integer(0)
/** Milliseconds since the epoch. */
export const Time = Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 8.64e15 }))
export const TimeOrNull = Schema.NullOr(Time)
export const Json = Schema.Unknown
export const JsonObject = Schema.Record(Schema.String, Schema.Unknown)
export const Variables = Schema.Record(Schema.String, Schema.String)
/** US dollars at today's prices, or null if a model has no price. */
export const Cost = Schema.NullOr(Schema.Finite)

export const createLimitSchema = (maximum: number) => optional(integer(1, maximum))

/** Creates an object schema typed as `A`. Core validates such params itself, with format-specific messages. */
export const createObjectSchema = <A>(description: string) =>
  JsonObject.annotate({ description }) as unknown as Schema.Codec<A>

/** A graph param, which may be incomplete. */
export const GraphInput = createObjectSchema<object>("A workflow graph.")
