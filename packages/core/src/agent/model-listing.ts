import * as Effect from "effect/Effect"
import type { ModelOption, RunContext } from "../services/config.ts"
import type { ModelProvider } from "../services/ModelProvider.ts"
import type { RunError } from "../values/errors.ts"
import { type ModelPrices, replacePrices } from "./pricing.ts"

/** A listing that takes longer than this is reused, so that it does not delay every turn. */
const SLOW_LISTING_MS = 50
const CACHE_TTL_MS = 60_000

/** Where a run's models are listed. */
export interface ModelSource {
  readonly models: ModelProvider["Service"]
  readonly context: Pick<RunContext, "env" | "workspace">
}

/** What the admins of a workspace have set, by model id. */
export interface ModelOverrides {
  readonly disabledIds: ReadonlySet<string>
  readonly prices: ReadonlyMap<string, ModelPrices>
}

/** What a workspace stores about models. */
export interface StoredModels {
  /** A model in the fetched catalogues, which have prices too. */
  readonly findCatalogueModel: (modelId: string) => Effect.Effect<ModelOption | undefined>
  readonly readModelOverrides: () => Effect.Effect<ModelOverrides, RunError>
}

interface CachedListing {
  readonly models: readonly ModelOption[]
  readonly env: unknown
  readonly expiresAt: number
}

const slowListings = new WeakMap<object, Map<string | undefined, CachedListing>>()

/** What the host lists for `modelId` now. A turn needs no listing, so a failure returns `undefined`. */
function findListedModel(
  { models: provider, context: { env, workspace } }: ModelSource,
  modelId: string,
): Effect.Effect<ModelOption | undefined> {
  const startedAt = performance.now()
  const cached = slowListings.get(provider)?.get(workspace)
  const findModel = (models: readonly ModelOption[]) => models.find((model) => model?.id === modelId)
  if (cached && cached.env === env && cached.expiresAt > startedAt) return Effect.succeed(findModel(cached.models))
  return Effect.map(Effect.result(provider.list(env, workspace)), (result) => {
    const models = result._tag === "Success" && Array.isArray(result.success) ? result.success : (cached?.models ?? [])
    const now = performance.now()
    if (now - startedAt > SLOW_LISTING_MS)
      slowListings.getOrInsert(provider, new Map()).set(workspace, { models, env, expiresAt: now + CACHE_TTL_MS })
    return findModel(models)
  })
}

/** The prices that an admin has set for a model, over what the host lists, over what the fetched catalogues say. */
export function describeModel(
  source: ModelSource,
  modelId: string,
  stored: StoredModels | undefined,
): Effect.Effect<ModelOption | undefined, RunError> {
  const listed = findListedModel(source, modelId)
  if (!stored) return listed
  const merged = source.models.hasCatalogue
    ? Effect.zipWith(stored.findCatalogueModel(modelId), listed, (fetched, own) =>
        fetched ? { ...fetched, ...own } : own,
      )
    : listed
  return Effect.zipWith(merged, stored.readModelOverrides(), (model, { prices }) =>
    prices.has(modelId) ? replacePrices(model ?? { id: modelId, label: modelId }, prices.get(modelId)) : model,
  )
}
