import { formatPath } from "#internal/core"

function findSegments(value: unknown, isMatch: (value: unknown) => boolean): PropertyKey[] | undefined {
  if (isMatch(value)) return []
  if (typeof value !== "object" || value === null) return undefined
  for (const [key, element] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const segments = findSegments(element, isMatch)
    if (segments) return [key, ...segments]
  }
  return undefined
}

/** Returns the path of the first value in the JSON `root` that satisfies `isMatch`, prefixed with `rootName` if set. */
export function findPath(root: unknown, isMatch: (value: unknown) => boolean, rootName?: string): string | undefined {
  const segments = findSegments(root, isMatch)
  return segments && formatPath(rootName ? [rootName, ...segments] : segments)
}
