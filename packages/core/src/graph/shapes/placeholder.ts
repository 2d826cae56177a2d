import { isNullish, type Shape } from "./shape.ts"

const SCALAR_PLACEHOLDERS = { string: "simulated", number: 1, boolean: true }

/** A value of `shape`. It omits optional fields, and ignores ranges, patterns and formats, which a shape does not have. */
export function createPlaceholder(shape: Shape): unknown {
  const variant = shape.find((candidate) => !isNullish(candidate)) ?? shape[0]!
  switch (variant.type) {
    case "string":
    case "number":
    case "boolean":
      return variant.values?.[0] ?? SCALAR_PLACEHOLDERS[variant.type]
    case "array":
      return (variant.elements ?? [variant.items]).map(createPlaceholder)
    case "object":
      return Object.fromEntries(
        [...variant.fields]
          .filter(([, field]) => field.every(({ type }) => type !== "undefined"))
          .map(([name, field]) => [name, createPlaceholder(field)]),
      )
    default:
      return null
  }
}
