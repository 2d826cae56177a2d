import { transform } from "sucrase"
import type { SandboxJob } from "./job.ts"

const maxCached = 500
const cache = new Map<string, string>()

/** Strips the types from an author's source, and wraps it as the function that its harness calls. Throws on bad syntax. */
export function compile({ kind, source }: SandboxJob): string {
  if (cache.size > maxCached) cache.clear()
  return cache.getOrInsertComputed(`${kind} ${source}`, () => {
    // The source starts on the first line so that errors report its own line numbers. It may end in a comment.
    const expression = source
      .replace(/^(\s*)export\s+default\s/, "$1")
      .trimEnd()
      .replace(/;$/, "")
    const wrapped = `(${kind === "guard" ? "context, event" : ""}) => (${expression}\n)`
    try {
      return stripTypes(wrapped)
    } catch (error) {
      if (kind === "code") return compileModule(source)
      throw locateSyntaxError(wrapped, error)
    }
  })
}

const stripTypes = (source: string, transforms: "imports"[] = []) =>
  transform(source, { transforms: ["typescript", ...transforms], disableESTransforms: true }).code

const MODULE_START = `() => { const exports = {}, require = (name) => { throw new Error("cannot import " + name) }; return (() => {`
const MODULE_END = `\n;return exports.default ?? (typeof main === "undefined" ? undefined : main) })() }`

/** Code with several declarations. Its function is its default export, or is named `main`. */
function compileModule(source: string): string {
  try {
    return MODULE_START + stripTypes(source, ["imports"]) + MODULE_END
  } catch (error) {
    throw locateSyntaxError(source, error)
  }
}

/** The parser reports an error in an arrow function's body at its parameters, so that body is parsed again by itself. */
function locateSyntaxError(source: string, error: unknown): unknown {
  const { pos = 0 } = error as { readonly pos?: number }
  const head = /^.*?=>\s*(?=\{)/.exec(source.slice(pos))?.[0]
  if (head === undefined) return error
  const bodyStart = pos + head.length
  const body = `async function f() ${source.slice(0, bodyStart).replace(/[^\n]/g, "")}${source.slice(bodyStart)}`
  try {
    stripTypes(body)
    return error
  } catch (inner) {
    return locateSyntaxError(body, inner)
  }
}
