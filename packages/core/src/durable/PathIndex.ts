import * as StepPath from "../values/StepPath.ts"

const listPaths = (key: string) => ["", ...StepPath.listPrefixes(key)]

/** Values by step key, so that listing those under one path costs nothing for the others. */
export class PathIndex<A> {
  readonly #valuesByPath = new Map<string, Set<A>>()

  add(key: string, value: A): void {
    for (const path of listPaths(key)) this.#valuesByPath.getOrInsertComputed(path, () => new Set()).add(value)
  }

  delete(key: string, value: A): void {
    for (const path of listPaths(key)) {
      const values = this.#valuesByPath.get(path)
      if (values?.delete(value) && values.size === 0) this.#valuesByPath.delete(path)
    }
  }

  /** The values at or under `path`, oldest first. One that is deleted during the iteration is skipped. */
  list(path: string): Iterable<A> {
    return this.#valuesByPath.get(path) ?? []
  }
}
