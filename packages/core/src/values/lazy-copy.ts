type Container = Record<PropertyKey, unknown>

/** How many elements and properties are copied at once. A value with no more than this contains no proxy. */
const EAGER_COPY_SIZE = 1000

const isContainer = (value: unknown): value is Container => typeof value === "object" && value !== null

/**
 * A deep copy of a JSON value, whose cost depends on how much of it is read: a large part is a proxy that copies each
 * child on first access. `value` must not change afterwards. Unlike any other copy, `structuredClone` rejects it.
 */
export function copyLazily(value: unknown, budget = { remaining: EAGER_COPY_SIZE }): unknown {
  if (!isContainer(value)) return value
  const copy = copyShallowly(value)
  budget.remaining -= Array.isArray(copy) ? copy.length : Object.keys(copy).length
  if (budget.remaining < 0) return createLazyProxy(copy, value)
  for (const key of Object.keys(copy)) copy[key] = copyLazily(copy[key], budget)
  return copy
}

/** Treats `undefined` as JSON does. */
function copyShallowly(value: object): Container {
  if (Array.isArray(value))
    return (value.includes(undefined) ? Array.from(value, (element) => element ?? null) : value.slice()) as never
  const copy: Container = { ...value }
  for (const key in copy) if (copy[key] === undefined) delete copy[key]
  return copy
}

/** Every trap through which a child of `original` could be read, or become permanent, first replaces it with its copy. */
function createLazyProxy(copy: Container, original: Container): Container {
  function copyChild(key: PropertyKey): Container {
    const child = original[key]
    if (isContainer(child) && Object.hasOwn(copy, key) && copy[key] === child) copy[key] = copyLazily(child)
    return copy
  }
  return new Proxy(copy, {
    get: (_, key, receiver) => Reflect.get(copyChild(key), key, receiver),
    getOwnPropertyDescriptor: (_, key) => Reflect.getOwnPropertyDescriptor(copyChild(key), key),
    defineProperty: (_, key, descriptor) => Reflect.defineProperty(copyChild(key), key, descriptor),
  })
}
