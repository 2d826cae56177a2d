import type { ResultOf } from "weft-sdk/client"
import { type SectionEntry, SECTIONS } from "./sections.ts"

export function parsePath(path: string) {
  const [, pathname = "", search] = /^\/*(.*?)\/*(?:\?(.*))?$/s.exec(path)!
  return { pathname, search }
}

const ROUTES = Object.values(SECTIONS).flatMap((section) =>
  Object.entries(section.routes).map(([pattern, Page]) => ({
    section,
    pattern,
    Page,
    regex: new RegExp(`^${pattern.replaceAll(/:(\w+)/g, "(?<$1>[^/]+)")}$`),
  })),
)

export const isSectionAllowed = ({ scopes }: SectionEntry, caller: ResultOf<"getCaller">) =>
  scopes.some((scope) => caller.scopes.includes(scope))

/** The page at `pathname`, or why there is none. `offered` are the sections that the host has chosen. */
export function resolveRoute(pathname: string, offered: readonly SectionEntry[], caller: ResultOf<"getCaller">) {
  const route = ROUTES.find(({ section, regex }) => offered.includes(section) && regex.test(pathname))
  if (!route) return "not-found"
  const { section, pattern, Page, regex } = route
  if (!isSectionAllowed(section, caller) || section.guards?.[pattern]?.(caller) === false) return "no-access"
  try {
    const entries = Object.entries(regex.exec(pathname)!.groups ?? {})
    const params = Object.fromEntries(entries.map(([name, value]) => [name, decodeURIComponent(value)]))
    return { section, Page, params }
  } catch {
    // A malformed percent-encoding matches no route.
    return "not-found"
  }
}
