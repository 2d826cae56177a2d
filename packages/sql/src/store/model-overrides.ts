// Which models a workspace's admins have disabled, and the prices that they have set.
import * as Effect from "effect/Effect"
import {
  collectDependencies,
  type CompiledGraph,
  compileGraph,
  GraphInvalidError,
  Manifest,
  type ModelOverrides,
  type ModelPrices,
} from "#internal/core"
import type { AgentConfigInput, RunContext } from "weft-sdk/engine"
import { sql } from "../db/sql.ts"
import type { StorageError } from "../db/errors.ts"
import { decode, type Store } from "./Store.ts"

/** Every start and every turn reads the overrides. Other processes see a change after this long. */
const CACHE_TTL_MS = 1000
const MAX_CACHED_WORKSPACES = 1000

let caches = new WeakMap<object, Map<string, { overrides: ModelOverrides; expiresAt: number }>>()

/** Call it after a write. It clears every connection's cache, since two may lead to one database. */
export function clearModelOverrides(): void {
  caches = new WeakMap()
}

export const readModelOverrides = (store: Store): Effect.Effect<ModelOverrides, StorageError> =>
  Effect.suspend(() => {
    const cache = caches.getOrInsertComputed(store.connectionId, () => new Map())
    const [cached, now] = [cache.get(store.partition), performance.now()]
    if (cached && cached.expiresAt > now) return Effect.succeed(cached.overrides)
    const query = sql`SELECT id, enabled, price FROM wf_model WHERE NOT enabled OR price IS NOT NULL`
    return Effect.map(store.rows<{ id: string; enabled: number | null; price: string | null }>(query), (rows) => {
      const overrides = {
        disabledIds: new Set(rows.flatMap(({ id, enabled }) => (enabled === 0 ? [id] : []))),
        prices: new Map(rows.flatMap(({ id, price }) => (price === null ? [] : [[id, decode<ModelPrices>(price)]]))),
      }
      if (cache.size >= MAX_CACHED_WORKSPACES) cache.clear()
      cache.set(store.partition, { overrides, expiresAt: now + CACHE_TTL_MS })
      return overrides
    })
  })

export const describeDisabledModel = (modelId: string) =>
  `the model "${modelId}" is disabled. Choose another model, or enable it.`

type ModelUses = ReturnType<typeof collectDependencies>["models"]

function rejectDisabled(store: Store, uses: ModelUses): Effect.Effect<void, GraphInvalidError | StorageError> {
  if (uses.size === 0) return Effect.void
  return Effect.flatMap(readModelOverrides(store), ({ disabledIds }) => {
    const problems = [...uses].flatMap(([id, locate]) => (disabledIds.has(id) ? locate(describeDisabledModel(id)) : []))
    return problems.length > 0 ? Effect.fail(GraphInvalidError.of(problems)) : Effect.void
  })
}

/** Rejects a new run that may call a disabled model. A disabled fallback is allowed, since each turn skips it. */
export const checkRunModels = (
  store: Store,
  graph: CompiledGraph,
  manifest: Manifest,
  context: Omit<RunContext, "triggerKind">,
) => Effect.suspend(() => rejectDisabled(store, collectDependencies(graph, manifest, context).primaryModels))

/** The tools and models that a valid graph or agent config names itself. */
export function collectOwnDependencies(kind: "workflow" | "agent", body: unknown, name: string) {
  if (kind === "workflow") return collectDependencies(compileGraph(body), Manifest.empty, {})
  const { modelId, fallbackModelIds = [], toolIds = [] } = body as AgentConfigInput
  const toUses = (field: string, ids: readonly string[]) =>
    ids.map((id) => [id, (message: string) => ({ message: `Agent "${name}": ${field}: ${message}`, field })] as const)
  return {
    tools: new Map(toUses("toolIds", toolIds)),
    models: new Map([...toUses("fallbackModelIds", fallbackModelIds), ...toUses("modelId", [modelId])]),
  }
}

/** Rejects a new version that names a disabled model, even as a fallback. */
export const checkPublishedModels = (store: Store, ...definition: Parameters<typeof collectOwnDependencies>) =>
  Effect.suspend(() => rejectDisabled(store, collectOwnDependencies(...definition).models))
