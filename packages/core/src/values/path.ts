const JSON_STRING = String.raw`"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"`
/** An index or a quoted key in brackets, with the dot that may precede it. */
const BRACKETS = new RegExp(String.raw`\.?\[(\d+|${JSON_STRING}|'[^']*')\]`, "u")

const unquoteKey = (text: string) =>
  text.startsWith('"') ? (JSON.parse(text) as string) : text.startsWith("'") ? text.slice(1, -1) : text

/** Splits `rows[0].id`, `rows.0.id` or `links["a.b"]` into its keys. */
export function parsePath(path: string): string[] {
  if (!path.includes("[")) return path === "" ? [] : path.split(".")
  // The captures of `BRACKETS` are at the odd indexes.
  return path.split(BRACKETS).flatMap((part, index) => {
    if (index % 2 === 1) return [unquoteKey(part)]
    return part === "" ? [] : (index > 0 ? part.replace(/^\./, "") : part).split(".")
  })
}

/** Splits a JSON Pointer fragment, such as `#/rows/0/a~1b`, into its keys. */
export const parsePointer = (fragment: string): string[] =>
  fragment
    .split("/")
    .slice(1)
    .map((key) => decodeKey(key).replaceAll("~1", "/").replaceAll("~0", "~"))

/** A lone surrogate has no valid percent-encoding, so such a key stays encoded. */
function decodeKey(key: string): string {
  try {
    return decodeURIComponent(key)
  } catch {
    return key
  }
}

const INDEX = /^\d+$/

/** The value at a path. Only own properties and array indexes are readable; anything else is `undefined`. */
export function readPath(root: unknown, path: string): unknown {
  if (path === "") return root
  if (!path.includes(".") && !path.includes("[")) return readKey(root, path)
  return parsePath(path).reduce(readKey, root)
}

/** The own property or the array element at one key. */
export function readKey(value: unknown, key: string): unknown {
  if (typeof value !== "object" || value === null) return undefined
  if (Array.isArray(value)) return INDEX.test(key) ? value[Number(key)] : undefined
  return Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined
}

/** The inverse of `parsePath`. A key that is empty or contains a dot or a bracket is quoted. */
export const formatPath = (keys: readonly PropertyKey[]): string =>
  keys
    .map((key, index) => {
      if (typeof key === "number") return `[${key}]`
      const name = String(key)
      return /^$|[.[\]]/.test(name) ? `[${JSON.stringify(name)}]` : index > 0 ? `.${name}` : name
    })
    .join("")

/** The first value at any depth of `root` that `isMatch` accepts, with its keys. */
export function findValue<A>(
  root: unknown,
  isMatch: (value: unknown) => value is A,
): { path: PropertyKey[]; value: A } | undefined {
  if (isMatch(root)) return { path: [], value: root }
  if (typeof root !== "object" || root === null) return undefined
  for (const [key, child] of Array.isArray(root) ? root.entries() : Object.entries(root)) {
    const found = findValue(child, isMatch)
    if (found) return { ...found, path: [key, ...found.path] }
  }
  return undefined
}
