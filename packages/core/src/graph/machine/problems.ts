import * as Predicate from "effect/Predicate"
import { suggestName } from "../../values/suggest.ts"

/** Something wrong with a definition. `path` is dotted, as in `machine.states.cart.on.pay[0].target`. */
export interface MachineProblem {
  readonly path: string
  readonly message: string
}

export type Fields = Readonly<Record<string, unknown>>

/** Collects problems, so that checking continues after the first. */
export class Problems {
  readonly found: MachineProblem[] = []

  add(path: string, message: string): void {
    this.found.push({ path, message })
  }

  /** The entries of an optional map. Anything but a map is reported and read as empty. */
  entries(path: string, value: unknown, contents: string): [string, unknown][] {
    if (value === undefined) return []
    if (!Predicate.isObject(value)) {
      this.add(path, `Expected an object of ${contents}.`)
      return []
    }
    if (Object.hasOwn(value, "__proto__")) this.add(`${path}.__proto__`, `"__proto__" cannot be used as a name.`)
    return Object.entries(value)
  }

  /** Reports each field that is not `known`. `unsupported` names the XState features that such fields require. */
  fields(path: string, value: Fields, known: readonly string[], unsupported: Record<string, string> = {}): void {
    for (const field of Object.keys(value)) {
      if (known.includes(field) || value[field] === undefined) continue
      const at = path === "" ? field : `${path}.${field}`
      if (Object.hasOwn(unsupported, field)) this.unsupported(at, `${unsupported[field]} ("${field}")`)
      else this.add(at, `Unknown field "${field}".${suggestName(field, known)}`)
    }
  }

  unsupported(path: string, feature: string): void {
    this.add(path, `XState's ${feature} are not supported.`)
  }

  optionalText(path: string, value: unknown): void {
    if (value !== undefined && typeof value !== "string") this.add(path, "Expected text.")
  }

  /** Reports a name that is not among those declared in the section called `${kind}s`. */
  declared(path: string, kind: "guard" | "tool" | "event", name: string, known: readonly string[]): void {
    if (known.includes(name)) return
    this.add(path, `There is no ${kind} "${name}" in "${kind}s".${suggestName(name, known)}`)
  }
}
