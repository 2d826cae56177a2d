import { confineToWorkspace, WORKSPACE_PARAMETER } from "./workspace.ts"

/** What every database returns. A boolean is 0 or 1. */
export type SqlValue = string | number | null
/** What a connection binds. An array is the parameter of a `bindList`. */
export type BoundValue = SqlValue | readonly SqlValue[]

/** What differs between databases in a statement's text. */
export interface Dialect {
  formatPlaceholder(position: number): string
  /** Translates a statement whose placeholders are numbered. */
  translate(text: string): string
}

export interface CompiledStatement {
  readonly text: string
  /** Whether the workspace is bound after the statement's own parameters. */
  readonly bindsWorkspace: boolean
  /** Whether it neither writes nor locks. */
  readonly isRead: boolean
}

const MAX_CACHED_STATEMENTS = 1000

/** Replaces the matches of `pattern` that are outside string literals. */
export const replaceOutsideLiterals = (text: string, pattern: RegExp, replace: (match: string) => string) =>
  text.replace(new RegExp(`'[^']*'|${pattern.source}`, "g"), (match) =>
    match.startsWith("'") ? match : replace(match),
  )

export const isRead = (text: string) =>
  /^\s*(SELECT|WITH)\b/i.test(text) && !/\b(INSERT|UPDATE|DELETE|SHARE)\b/i.test(text)

/** Returns a function that turns Weft's SQL into that of `dialect`, once for each text. */
export function createCompiler(dialect: Dialect) {
  const caches = [new Map<string, CompiledStatement>(), new Map<string, CompiledStatement>()] as const
  return (source: string, isConfined: boolean): CompiledStatement => {
    const cache = caches[isConfined ? 1 : 0]
    const cached = cache.get(source)
    if (cached) return cached

    const normalized = replaceOutsideLiterals(source.trim(), /\s{2,}|[^\S ]/, () => " ")
    const confined = isConfined ? confineToWorkspace(normalized) : normalized
    let count = 0
    const numbered = replaceOutsideLiterals(confined, /\?/, () => dialect.formatPlaceholder(++count))
    const workspace = `+${dialect.formatPlaceholder(count + 1)}`
    const bindsWorkspace = isConfined && numbered.includes(WORKSPACE_PARAMETER)
    const text = bindsWorkspace ? numbered.replaceAll(WORKSPACE_PARAMETER, () => workspace) : numbered
    const compiled = {
      text: dialect.translate(text.replaceAll("every.wf_", "wf_")),
      bindsWorkspace,
      isRead: isRead(source),
    }
    if (cache.size >= MAX_CACHED_STATEMENTS) cache.clear()
    cache.set(source, compiled)
    return compiled
  }
}
