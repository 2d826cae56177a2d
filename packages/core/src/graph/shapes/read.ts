import { addFlags, isNullish, type Shape, UNDEFINED, UNKNOWN, uniteShapes, type Variant } from "./shape.ts"

export interface PathResult {
  readonly shape: Shape
  /** Set if no variant has the key at `index` of the path. `shape` is then unknown, so that one mistake is one issue. */
  readonly missing?: { readonly index: number; readonly parent: Shape; readonly isCertain: boolean }
}

const INDEX = /^\d+$/
const OUT_OF_RANGE = addFlags(UNDEFINED, { isUnlikely: true })

/** The shape at `key`, or `undefined` if `variant` does not declare that key. It mirrors `readKey`. */
export function readVariantKey(variant: Variant, key: string): Shape | undefined {
  if (variant.type === "unknown") return UNKNOWN
  if (variant.type === "object") return variant.fields.get(key) ?? (variant.otherKeys === "any" ? UNKNOWN : undefined)
  if (variant.type !== "array" || !INDEX.test(key)) return undefined
  return variant.elements ? variant.elements[Number(key)] : variant.items
}

/** Whether a key that `variant` does not declare is certainly absent. */
export const isClosed = (variant: Variant) =>
  !variant.isAssumed && (variant.type !== "object" || variant.otherKeys === "none")

/** The shape at a path. `isTested` tells whether a decision has tested the value at the first `keyCount` keys. */
export function readShapePath(
  root: Shape,
  keys: readonly string[],
  isTested: (keyCount: number) => boolean = () => false,
): PathResult {
  function narrow(shape: Shape, keyCount: number): Shape {
    if (!isTested(keyCount)) return shape
    // A test says nothing about the other fields of a union's only object.
    const isOnlyObject = ({ type }: Variant) => type === "object" && shape.filter((it) => !isNullish(it)).length === 1
    return shape.map((variant) => (isOnlyObject(variant) ? variant : { ...variant, isUnlikely: true }))
  }
  let shape = narrow(root, 0)
  let isCertain = true
  let mayBeOutOfRange = false
  for (const [index, key] of keys.entries()) {
    const parent = shape
    const [variant] = parent
    // Nearly every key is a field of a single object.
    const field = parent.length === 1 && variant?.type === "object" && !variant.isUnlikely && variant.fields.get(key)
    if (field) {
      shape = narrow(field, index + 1)
      continue
    }
    const children = parent.map((it) => readVariantKey(it, key))
    isCertain &&= parent.length === 1
    if (children.every((child) => !child))
      return { shape: UNKNOWN, missing: { index, parent, isCertain: isCertain && isClosed(parent[0]!) } }
    mayBeOutOfRange ||= parent.some((it) => it.type === "array" && !it.elements)
    const flagged = children.map((child = UNDEFINED, i) =>
      parent[i]!.isUnlikely ? addFlags(child, { isUnlikely: true }) : child,
    )
    // A key that one variant does not declare may be present in it, with any type.
    const isOpen = children.some((child, i) => !child && !isClosed(parent[i]!))
    shape = narrow(uniteShapes(isOpen ? [...flagged, UNKNOWN] : flagged), index + 1)
  }
  return { shape: mayBeOutOfRange ? uniteShapes([shape, OUT_OF_RANGE]) : shape }
}

/** `shape`, with that of a `sample` wherever it is unknown, as for the body of a response. */
export function completeShape(shape: Shape, sample: Shape | undefined): Shape {
  if (!sample) return shape
  const completed = shape.map((variant): Shape => {
    const seen = sample.find(({ type }) => type === variant.type)
    if (variant.type === "unknown") return sample
    if (variant.type === "array" && seen?.type === "array")
      return [{ ...variant, items: completeShape(variant.items, seen.items) }]
    if (variant.type !== "object" || seen?.type !== "object") return [variant]
    const fields = new Map(variant.fields)
    for (const [key, seenField] of seen.fields) {
      const field = readVariantKey(variant, key)
      if (field) fields.set(key, completeShape(field, seenField))
    }
    return [{ ...variant, fields }]
  })
  return uniteShapes(completed)
}
