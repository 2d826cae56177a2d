import { MAX_VALUE_DEPTH, MAX_VALUE_SIZE } from "./limits.ts"

/** Below this, measuring a value again is cheaper than caching its size. */
const MIN_CACHED_SIZE = 1024

/** The sizes of the engine's large arrays and objects. `toStored` adds those that it creates, since it measures as it copies. */
export const storedSizes = new WeakMap<object, number>()

/** The size of a large value that `toStored` returned, or else 0. */
export const getStoredSize = (value: unknown): number => storedSizes.get(value as object) ?? 0

/**
 * Creates an estimator for immutable values. It returns about the length of a value's JSON, in which a part that
 * is referenced twice counts twice, without traversing a large part twice. It stops once the size is over `limit`.
 * `sizes` is its cache.
 */
export function createSizeEstimator(
  isExcluded?: (value: object, depth: number) => boolean,
  limit = Infinity,
  sizes?: WeakMap<object, number>,
): (value: unknown) => number {
  function measureSize(value: unknown, depth: number): number {
    if (typeof value === "string") return value.length
    if (typeof value !== "object" || value === null || depth > MAX_VALUE_DEPTH || isExcluded?.(value, depth)) return 0
    let size = sizes?.get(value)
    if (size !== undefined) return size
    size = 0
    if (Array.isArray(value))
      for (let index = 0; index < value.length && size <= limit; index++)
        size += 4 + measureSize(value[index], depth + 1)
    else
      for (const key in value)
        if ((size += 4 + key.length + measureSize((value as Record<string, unknown>)[key], depth + 1)) > limit) break
    if (size > MIN_CACHED_SIZE) (sizes ??= new WeakMap()).set(value, size)
    return size
  }
  return (value) => measureSize(value, 0)
}

/** The size of a value that the engine holds. */
export const estimateSize = createSizeEstimator(undefined, Infinity, storedSizes)

export const OVERSIZED = `the value is larger than ${MAX_VALUE_SIZE / 2 ** 20} MiB`

/** Whether the arrays and plain objects of a host's value are over `MAX_VALUE_SIZE`. It is false for a circular value. */
export function isOversized(value: unknown): boolean {
  let isTooDeep = false
  const isExcluded = (part: object, depth: number) =>
    (isTooDeep ||= depth === MAX_VALUE_DEPTH) ||
    (!Array.isArray(part) && part.constructor !== Object) ||
    (part as { toJSON?: unknown }).toJSON !== undefined
  return createSizeEstimator(isExcluded, MAX_VALUE_SIZE)(value) > MAX_VALUE_SIZE && !isTooDeep
}
