import * as fc from "fast-check"

const names = fc.constantFrom("__proto__", "constructor", "toString", "length", "kind", "config", "id", "t", "o", "")
const arbitraryValue = fc.oneof(
  names,
  fc.jsonValue({ maxDepth: 2 }),
  fc.dictionary(names, names),
  fc.constant(undefined),
)

const listContainers = (value) =>
  typeof value === "object" && value !== null ? [value, ...Object.values(value).flatMap(listContainers)] : []

/** Generates one of `samples` as JSON, with up to three properties at any depth added, replaced or removed. */
export const mutateSamples = (samples) =>
  fc
    .tuple(
      fc.constantFrom(...samples),
      fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(), names), arbitraryValue), { minLength: 1, maxLength: 3 }),
    )
    .map(([sample, edits]) => {
      const copy = structuredClone(sample)
      const containers = listContainers(copy)
      for (const [index, property, value] of edits) {
        const container = containers[index % containers.length]
        const keys = Object.keys(container)
        const key = typeof property === "number" || Array.isArray(container) ? keys[property % keys.length] : property
        Object.defineProperty(container, key ?? 0, { value, enumerable: true, writable: true, configurable: true })
      }
      return JSON.parse(JSON.stringify(copy))
    })
