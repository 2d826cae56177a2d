import * as Effect from "effect/Effect"
import { buildManifest, collectDependencies, compileGraph, type DefinitionRef } from "#internal/core"
import { findFrozen } from "../../runtime/definitions/lookup.ts"
import { AGENT, WORKFLOW } from "../../store/definitions/kinds.ts"
import { listPublished } from "../../store/definitions/overview.ts"
import { collectOwnDependencies } from "../../store/model-overrides.ts"

/** A definition or an eval set that uses a model or a tool. */
export interface CatalogueUser {
  readonly kind: "workflow" | "agent" | "eval"
  readonly id: string
  readonly name: string
  /** Whether it does so only through an agent or a workflow that it calls. */
  readonly isIndirect: boolean
}

/** The judges of an eval set, and the tools that its checks name. */
interface EvalSetUses extends Pick<CatalogueUser, "id" | "name"> {
  readonly models: readonly string[]
  readonly tools: readonly string[]
}

type Frozen = Effect.Success<ReturnType<typeof findFrozen>>

/** By model id and by tool id, the latest versions and the eval sets that use it, unless they are archived. */
export const listCatalogueUsers = Effect.fnUntraced(function* (evalSets: readonly EvalSetUses[]) {
  const users = { models: new Map<string, CatalogueUser[]>(), tools: new Map<string, CatalogueUser[]>() }
  const callees = new Map<string, Frozen>()
  const findCallee = Effect.fnUntraced(function* (ref: DefinitionRef) {
    const key = JSON.stringify([ref.kind, ref.id, ref.version])
    if (!callees.has(key)) callees.set(key, yield* findFrozen(ref))
    return callees.get(key)
  })
  for (const definitionKind of [WORKFLOW, AGENT]) {
    const kind = definitionKind.name
    for (const { id, name, body, archived } of yield* listPublished(definitionKind)) {
      if (archived) continue
      // A version that an earlier release stored may no longer compile, and a callee may be missing.
      const own = yield* Effect.option(Effect.try(() => collectOwnDependencies(kind, body, name)))
      if (own._tag === "None") continue
      const graph = kind === "workflow" ? compileGraph(body) : undefined
      const reached =
        graph &&
        (yield* buildManifest(graph, findCallee).pipe(
          Effect.map((manifest) => collectDependencies(graph, manifest, {})),
          Effect.catchTag("GraphInvalidError", () => Effect.undefined),
        ))
      for (const type of ["models", "tools"] as const)
        for (const usedId of (reached ?? own.value)[type].keys())
          users[type].getOrInsert(usedId, []).push({ kind, id, name, isIndirect: !own.value[type].has(usedId) })
    }
  }
  for (const { id, name, ...usedIds } of evalSets) {
    for (const type of ["models", "tools"] as const)
      for (const usedId of new Set(usedIds[type]))
        users[type].getOrInsert(usedId, []).push({ kind: "eval", id, name, isIndirect: false })
  }
  return users
})
