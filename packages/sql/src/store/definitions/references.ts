import { isRecord, setProperty } from "#internal/core"
import type { Kind } from "./lifecycle.ts"
import { iterateRawNodes } from "./overview.ts"

/** A location where a graph or an agent names another definition: `holder[keys.id]` when stored, `holder[keys.slug]` in a file. */
export interface Reference {
  readonly kind: Kind["name"]
  readonly holder: Record<string, unknown>
  readonly keys: { readonly id: string; readonly slug: string }
}

const isKind = (kind: unknown) => kind === "agent" || kind === "workflow"

export function iterateReferences(body: unknown): Reference[] {
  const targets = isRecord(body) && isRecord(body.subAgents) ? body.subAgents.targets : undefined
  return [
    ...[...iterateRawNodes(body)].flatMap(({ kind, config }) => {
      if (!isKind(kind)) return []
      const holders = [config, ...(Array.isArray(config.handoffs) ? config.handoffs.filter(isRecord) : [])]
      return holders.map((holder): Reference => ({ kind, holder, keys: { id: `${kind}Id`, slug: `${kind}Slug` } }))
    }),
    ...(Array.isArray(targets) ? targets : []).flatMap((holder: unknown) =>
      isRecord(holder) && isKind(holder.kind)
        ? [{ kind: holder.kind, holder, keys: { id: "id", slug: "slug" } } as const]
        : [],
    ),
  ]
}

/** A copy of a body that names definitions by id, or by slug. A name that `translate` does not know stays as it is. */
export function rename(
  body: unknown,
  to: "id" | "slug",
  translate: (kind: Kind["name"], name: string) => string | undefined,
): unknown {
  const copy = structuredClone(body)
  for (const { kind, holder, keys } of iterateReferences(copy)) {
    const from = keys[to === "id" ? "slug" : "id"]
    const name = holder[from]
    const translated = typeof name === "string" && translate(kind, name)
    if (!translated) continue
    // Every property is set again, so that the renamed one keeps its position.
    const members = Object.entries(holder).filter(([key]) => key !== keys[to])
    for (const key of Object.keys(holder)) delete holder[key]
    for (const [key, value] of members)
      setProperty(holder, key === from ? keys[to] : key, key === from ? translated : value)
  }
  return copy
}

/** Makes a test of whether a stored graph or agent config names a definition of `calleeKind`, by its id or by its slug. */
export function namesDefinition(calleeKind: Kind["name"], body: unknown) {
  const names = new Set(
    iterateReferences(body).flatMap(({ kind, holder, keys }) => (kind === calleeKind ? [holder[keys.id]] : [])),
  )
  return ({ id, slug }: { readonly id: string; readonly slug: string }) => names.has(id) || names.has(slug)
}
