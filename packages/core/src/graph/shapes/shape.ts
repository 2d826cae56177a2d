// The static type of a value that travels through a graph.
import { isRecord } from "../../values/json.ts"

interface VariantFlags {
  /** Nothing enforces it at run time, so no error that follows from it is certain. */
  readonly isAssumed?: boolean | undefined
  /** A decision may have excluded it, or it occurs only if an array is too short. */
  readonly isUnlikely?: boolean | undefined
}

export interface ScalarVariant extends VariantFlags {
  readonly type: "string" | "number" | "boolean"
  /** Every value that it can have, if they are known. */
  readonly values?: readonly unknown[] | undefined
  /** `values` come from literals, which an author changes to select another case. */
  readonly isLiteral?: boolean | undefined
}

export interface ArrayVariant extends VariantFlags {
  readonly type: "array"
  readonly items: Shape
  /** The shape at each index, if the length is known. */
  readonly elements?: readonly Shape[]
}

export interface ObjectVariant extends VariantFlags {
  readonly type: "object"
  readonly fields: ReadonlyMap<string, Shape>
  /** The keys that a schema requires, including those whose shape is unknown. */
  readonly requiredKeys?: readonly string[]
  /** Whether other keys are impossible, possible but not intended, or intended. */
  readonly otherKeys: "none" | "undeclared" | "any"
  /** The node that names these fields, followed by the object's keys in that node's output. */
  readonly origin?: readonly string[] | undefined
}

export type Variant =
  | ScalarVariant
  | ArrayVariant
  | ObjectVariant
  | (VariantFlags & { readonly type: "unknown" | "undefined" | "null" })

/** A union of variants. It is never empty. */
export type Shape = readonly Variant[]

export const UNKNOWN: Shape = [{ type: "unknown" }]
export const UNDEFINED: Shape = [{ type: "undefined" }]
export const NULL: Shape = [{ type: "null" }]
export const STRING: Shape = [{ type: "string" }]
export const NUMBER: Shape = [{ type: "number" }]
export const BOOLEAN: Shape = [{ type: "boolean" }]

/** A larger union is unknown, so that a chain of merges cannot grow one without bound. */
const MAX_VARIANTS = 32
const MAX_VALUES = 1000
export const MAX_SHAPE_DEPTH = 16

export const isScalar = (variant: Variant): variant is ScalarVariant =>
  variant.type === "string" || variant.type === "number" || variant.type === "boolean"
export const isNullish = ({ type }: Variant) => type === "undefined" || type === "null"

export const createArrayShape = (items: Shape): Shape => [{ type: "array", items }]
export const createTupleShape = (elements: readonly Shape[]): Shape => [
  { type: "array", items: uniteShapes(elements), elements },
]

export const createObjectShape = (
  fields: Readonly<Record<string, Shape>>,
  otherKeys: ObjectVariant["otherKeys"] = "none",
  origin?: readonly string[],
): Shape => [{ type: "object", fields: new Map(Object.entries(fields)), otherKeys, origin }]

export const addFlags = (shape: Shape, flags: VariantFlags): Shape => shape.map((variant) => ({ ...variant, ...flags }))

export function uniteShapes(shapes: readonly Shape[]): Shape {
  if (shapes.length === 1) return shapes[0]!
  const variants = new Map<unknown, Variant>()
  for (const shape of shapes)
    for (const variant of shape) {
      const key = variant.type === "object" || variant.type === "array" ? variant : variant.type
      const earlier = variants.get(key)
      variants.set(key, earlier && earlier !== variant ? mergeVariants(earlier, variant) : variant)
    }
  return variants.size === 0 || variants.size > MAX_VARIANTS ? UNKNOWN : [...variants.values()]
}

/** `left` and `right` have the same type, which is neither an object nor an array. */
function mergeVariants(left: Variant, right: Variant): Variant {
  const flags = { isAssumed: left.isAssumed || right.isAssumed, isUnlikely: left.isUnlikely && right.isUnlikely }
  if (!isScalar(left) || !isScalar(right)) return { ...left, ...flags }
  const values = left.values && right.values && [...new Set([...left.values, ...right.values])]
  const isLiteral = left.isLiteral || right.isLiteral
  return { type: left.type, ...flags, isLiteral, values: values && values.length <= MAX_VALUES ? values : undefined }
}

export function getLiteralShape(value: unknown, depth = 0): Shape {
  if (value === undefined || value === null) return value === null ? NULL : UNDEFINED
  if (depth > MAX_SHAPE_DEPTH) return UNKNOWN
  if (Array.isArray(value)) return createTupleShape(value.map((element) => getLiteralShape(element, depth + 1)))
  const type = typeof value
  if (type === "string" || type === "number" || type === "boolean") return [{ type, values: [value], isLiteral: true }]
  if (!isRecord(value) || "toJSON" in value) return UNKNOWN
  const fields = Object.entries(value).map(([key, field]) => [key, getLiteralShape(field, depth + 1)] as const)
  return [{ type: "object", fields: new Map(fields), otherKeys: "none" }]
}

/** The shape of the elements of the arrays in `shape`. */
export const getItemShape = (shape: Shape): Shape =>
  uniteShapes(
    shape.flatMap((variant) =>
      variant.type === "array" ? [variant.items] : variant.type === "unknown" ? [UNKNOWN] : [],
    ),
  )

const MAX_LISTED_VALUES = 12
const TYPE_NAMES = {
  string: "text",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
  null: "null",
  undefined: "unset",
  unknown: "any value",
}

/** A shape in an author's words. */
export function describeShape(shape: Shape): string {
  const names = shape.flatMap((variant) =>
    isScalar(variant) && variant.values && variant.values.length <= MAX_LISTED_VALUES
      ? variant.values.map((value) => JSON.stringify(typeof value === "string" ? value.slice(0, 60) : value))
      : [isScalar(variant) && variant.values ? `one of ${variant.values.length} values` : TYPE_NAMES[variant.type]],
  )
  return [...new Set(names)].join(" or ")
}
