import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { computeCost, getPrice, type MeteredUsage, type ModelPrices, replacePrices } from "#internal/core"
import { type ModelCatalogEntry, type ModelOption, ModelProvider } from "weft-sdk/engine"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { clearModelOverrides } from "../../store/model-overrides.ts"
import { decode, Storage } from "../../store/Store.ts"
import { createNotFoundError } from "../../db/errors.ts"
import { WorkerConfig } from "../../runtime/options/WorkerConfig.ts"

const hostModels = Effect.gen(function* () {
  return yield* (yield* ModelProvider).list((yield* WorkerConfig).env, (yield* Storage).workspace)
})

/** A model that is neither enabled nor disabled is in no picker, and runs wherever it is named. */
export type CatalogueModel = ModelCatalogEntry & { readonly isDisabled?: boolean; readonly hasCustomPrice?: boolean }

/** The host's own models, then those of the fetched catalogues. What the host says of a model comes first. */
const mergeModel = Effect.fnUntraced(function* (listed: readonly ModelOption[], only?: readonly string[]) {
  const store = yield* Storage
  const rows = yield* store.rows<{ id: string; enabled: number | null; entry: string | null; price: string | null }>(
    sql`SELECT id, enabled, entry, price FROM wf_model WHERE ${only ? sql`id IN ${bindList(only)}` : sql`TRUE`} ORDER BY id`,
  )
  const models = new Map<string, CatalogueModel>(
    listed.map((model) => [model.id, { modelId: model.id, ...model, enabled: true }]),
  )
  for (const { id, enabled, entry, price } of rows) {
    const [own, fetched] = [models.get(id), decode<ModelCatalogEntry | undefined>(entry)]
    // What an admin has set stays visible after the host has stopped listing the model.
    const known = fetched ?? own ?? (enabled === 0 || price !== null ? { id, modelId: id, label: id } : undefined)
    if (!known) continue
    models.set(id, {
      ...replacePrices({ ...known, ...own }, decode<ModelPrices | undefined>(price)),
      modelId: known.modelId,
      enabled: enabled === null ? !!own : enabled === 1,
      ...(enabled === 0 && { isDisabled: true }),
      ...(price !== null && { hasCustomPrice: true }),
    })
  }
  return models
})

/** Every known model. One that the host lists is on until it is turned off, and any other is off until it is turned on. */
export const listCatalogue = () =>
  Effect.flatMap(hostModels, (listed) => Effect.map(mergeModel(listed), (models) => [...models.values()]))

/** When each provider's catalogue was last fetched. */
export const readRefreshTimes = () =>
  Storage.use((store) =>
    Effect.map(
      store.rows<{ id: string; at: number }>(sql`SELECT id, last_refreshed_at AS at FROM wf_model_provider`),
      (rows) => new Map(rows.map(({ id, at }) => [id, at])),
    ),
  )

const MODELS_PER_STATEMENT = 100

/** Replaces a provider's models. Choices are kept, and so is a model that is on, since agents may name it. */
export const storeCatalogue = Effect.fnUntraced(function* (
  providerId: string,
  entries: readonly Omit<ModelCatalogEntry, "enabled">[],
) {
  const store = yield* Storage
  const now = yield* Clock.currentTimeMillis
  yield* store.run([
    sql`DELETE FROM wf_model WHERE provider_id = ${providerId} AND enabled IS NULL AND price IS NULL`,
    ...Arr.chunksOf(
      // One statement may not write a row twice.
      new Map(entries.map((entry) => [entry.id, { ...entry, providerId }])).values(),
      MODELS_PER_STATEMENT,
    ).map(
      (chunk) => sql`INSERT INTO wf_model (id, provider_id, entry, updated_at)
        SELECT value ->> 'id', ${providerId}, value, ${now} FROM json_each(${JSON.stringify(chunk)}) WHERE TRUE
        ON CONFLICT (workspace, id) DO UPDATE SET provider_id = excluded.provider_id, entry = excluded.entry, updated_at = excluded.updated_at`,
    ),
    sql`INSERT INTO wf_model_provider (id, last_refreshed_at) VALUES (${providerId}, ${now})
      ON CONFLICT (workspace, id) DO UPDATE SET last_refreshed_at = excluded.last_refreshed_at`,
  ])
  return { count: entries.length, refreshedAt: now }
})

const updateModel = Effect.fnUntraced(function* (id: string, column: Statement, value: boolean | string | null) {
  if (!(yield* mergeModel(yield* hostModels, [id])).has(id)) return yield* createNotFoundError("model", id)
  const store = yield* Storage
  const write = store.run([
    sql`INSERT INTO wf_model (id, ${column}, updated_at) VALUES (${id}, ${value}, ${yield* Clock.currentTimeMillis})
    ON CONFLICT (workspace, id) DO UPDATE SET ${column} = excluded.${column}, updated_at = excluded.updated_at`,
  ])
  yield* Effect.ensuring(write, Effect.sync(clearModelOverrides))
})

/** Offers a model in the pickers, or disables it for new work. */
export const setModelEnabled = (id: string, enabled: boolean) => updateModel(id, sql`enabled`, enabled)

/** Sets the prices of a model's later calls. `null` restores those of the host or the catalogue. */
export const setModelPrice = (id: string, prices: ModelPrices | null) =>
  updateModel(id, sql`price`, prices && JSON.stringify(prices))

/** US dollars for tokens by model, or `null` if one of the models has no price. */
export type Pricing = (usage: Iterable<readonly [modelId: string, tokens: MeteredUsage]>) => number | null

/**
 * A recorded cost stands. Tokens without one are priced at today's prices of `modelIds`. A host whose `listModels` is
 * down still sees its runs.
 */
export const loadPricing = Effect.fnUntraced(function* (modelIds: readonly string[]) {
  const models =
    modelIds.length > 0
      ? yield* mergeModel(yield* Effect.orElseSucceed(hostModels, () => []), Arr.dedupe(modelIds))
      : undefined
  const costOf: Pricing = (usage) => {
    let cost = 0
    for (const [modelId, tokens] of usage) {
      const { costUsd = 0, pricedInputTokens = 0, pricedOutputTokens = 0 } = tokens
      const rest = {
        inputTokens: tokens.inputTokens - pricedInputTokens,
        outputTokens: tokens.outputTokens - pricedOutputTokens,
      }
      const hasRecordedCost = pricedInputTokens + pricedOutputTokens > 0
      cost += costUsd
      if (hasRecordedCost && rest.inputTokens + rest.outputTokens === 0) continue
      const price = getPrice(models?.get(modelId))
      if (!price) return null
      cost += computeCost(price, hasRecordedCost ? rest : tokens)
    }
    return cost
  }
  return costOf
})
