import * as Option from "effect/Option"
import { hasProperty } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { createPredicateSchema } from "./check-options.ts"
import { type StoredError, storeError } from "./errors.ts"

/** The `errors` of a step or a tool: classes made with `Schema.TaggedError`. */
export type ErrorSchemas = readonly Schema.Codec<{ readonly _tag: string }, unknown>[]

export const errorSchemasField = Schema.optional(
  Schema.Array(createPredicateSchema("a class made with Schema.TaggedError", Schema.isSchema)),
)

/**
 * If one of `schemas` matches `thrown`, its stored form with the JSON encoding in `encodedError`, and the instance in
 * `cause`, which is not stored. Otherwise `thrown`.
 */
export function encodeDeclaredError(schemas: ErrorSchemas, thrown: unknown): unknown {
  const schema = schemas.find((candidate) => Schema.is(candidate)(thrown))
  const encoded = schema ? Schema.encodeUnknownOption(Schema.toCodecJson(schema))(thrown) : Option.none()
  return Option.isSome(encoded) ? { ...storeError(thrown), encodedError: encoded.value, cause: thrown } : thrown
}

/** The inverse of `encodeDeclaredError`, within one process. */
export const unwrapDeclaredError = (thrown: unknown): unknown =>
  hasProperty(thrown, "encodedError") && hasProperty(thrown, "cause") ? thrown.cause : thrown

/** The instance that `reason` was encoded from, unless `schemas` have changed and none of them matches. */
export const decodeDeclaredError = (schemas: ErrorSchemas, reason: StoredError): Option.Option<unknown> =>
  Option.firstSomeOf(
    schemas.map((schema) => Schema.decodeUnknownOption(Schema.toCodecJson(schema))(reason.encodedError)),
  )
