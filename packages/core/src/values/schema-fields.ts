import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

/** A field that decodes to `value` when it is missing. */
export const withDefault = <S extends Schema.Top>(schema: S, value: S["Encoded"]) =>
  schema.pipe(Schema.withDecodingDefault<S>(Effect.succeed(value)))

/** A schema for an integer within inclusive bounds. */
export const integer = (minimum: number, maximum?: number) =>
  Schema.Int.check(
    maximum === undefined ? Schema.isGreaterThanOrEqualTo(minimum) : Schema.isBetween({ minimum, maximum }),
  )
