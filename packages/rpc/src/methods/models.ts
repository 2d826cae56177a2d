import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { callHost } from "#internal/core"
import { InvalidRequestError } from "weft-sdk/storage"
import { createNotFoundError } from "#internal/sql"
import {
  listCatalogue,
  listCatalogueUsers,
  listEvalSetUses,
  readRefreshTimes,
  resolveDefaultJudge,
  setModelEnabled,
  setModelPrice,
  storeCatalogue,
} from "#internal/sql/features"
import { Count, Flag, Id, optional, Text, Time, TimeOrNull } from "../table/fields.ts"
import { type Call, command, method } from "../table/method.ts"

const optionalNumber = optional(Schema.Finite)
const Model = Schema.Struct({
  id: Id,
  modelId: Text,
  label: Text,
  /** Whether the pickers offer it. */
  enabled: Flag,
  /** Whether an admin has disabled it. A fetched model that was never enabled still runs where it is named. */
  isDisabled: optional(Flag),
  hasCustomPrice: optional(Flag),
  providerId: optional(Text),
  vendor: optional(Text),
  costPerMTok: optionalNumber,
  promptPricePerMTok: optionalNumber,
  completionPricePerMTok: optionalNumber,
  cacheReadPricePerMTok: optionalNumber,
  cacheWritePricePerMTok: optionalNumber,
  reasoningPricePerMTok: optionalNumber,
  tokensPerSec: optionalNumber,
  contextLength: optionalNumber,
  releasedAt: optionalNumber,
  capabilities: optional(
    Schema.Struct({
      tools: optional(Flag),
      reasoning: optional(Flag),
      structuredOutput: optional(Flag),
      vision: optional(Flag),
    }),
  ),
})
const Users = Schema.Array(
  Schema.Struct({ kind: Schema.Literals(["workflow", "agent", "eval"]), id: Id, name: Text, isIndirect: Flag }),
)
const Price = Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 1_000_000 }))
const Provider = Schema.Struct({
  id: Id,
  label: Text,
  kind: Schema.Literals(["openrouter", "openai", "openai-compatible", "custom"]),
  note: optional(Text),
})

/**
 * A host's objects may contain extra properties, such as a provider's key, so only the schema's fields are returned.
 */
const pickSchemaFields =
  <Fields extends Schema.Struct.Fields>({ fields }: Schema.Struct<Fields>) =>
  (value: Schema.Struct<Fields>["Type"]) =>
    Object.fromEntries(Object.entries(value).filter(([name]) => Object.hasOwn(fields, name))) as typeof value

const listCatalogModels = () => Effect.map(listCatalogue(), (all) => all.map(pickSchemaFields(Model)))
const listUsers = (defaultJudgeId?: string) => Effect.flatMap(listEvalSetUses(defaultJudgeId), listCatalogueUsers)
const listProviderViews = ({ options, env, workspace }: Call) =>
  Effect.map(
    callHost("listProviders", () => options.config.listProviders?.({ env, workspace }) ?? []),
    (all) => all.map(pickSchemaFields(Provider)),
  )

export const modelMethods = {
  listModels: method({
    summary: "The models that authors can pick.",
    scope: "definitions:read",
    result: Schema.Array(Model),
    handle: () => Effect.map(listCatalogModels(), (all) => all.filter(({ enabled }) => enabled)),
  }),

  listProviders: method({
    summary: "The groups of the model picker.",
    scope: "definitions:read",
    result: Schema.Array(Provider),
    handle: (_, call) => listProviderViews(call),
  }),

  getModelCatalog: method({
    summary: "Every known model with its prices, and by model id the workflows, agents and eval sets that use it.",
    scope: "definitions:read",
    result: Schema.Struct({
      providers: Schema.Array(Schema.Struct({ ...Provider.fields, canRefresh: Flag, lastRefreshedAt: TimeOrNull })),
      models: Schema.Array(Model),
      usage: Schema.Record(Text, Users),
    }),
    handle: Effect.fnUntraced(function* (_, call) {
      const times = yield* readRefreshTimes()
      const canRefresh = call.options.config.fetchModelCatalog !== undefined
      const users = yield* listUsers(yield* resolveDefaultJudge(call.options.evalJudgeModelId))
      return {
        providers: (yield* listProviderViews(call)).map((provider) => ({
          ...provider,
          canRefresh,
          lastRefreshedAt: times.get(provider.id) ?? null,
        })),
        models: yield* listCatalogModels(),
        usage: Object.fromEntries(users.models),
      }
    }),
  }),

  refreshModels: method({
    summary: "Fetches a provider's catalogue again.",
    scope: "definitions:admin",
    params: { providerId: Id },
    result: Schema.Struct({ count: Count, refreshedAt: Time }),
    handle: Effect.fnUntraced(function* ({ providerId }, call) {
      const { config } = call.options
      if (!config.fetchModelCatalog)
        return yield* new InvalidRequestError({
          message: `providerId "${providerId}" cannot be refreshed: the config has no fetchModelCatalog.`,
        })
      if (!(yield* listProviderViews(call)).some(({ id }) => id === providerId))
        return yield* createNotFoundError("provider", providerId)
      const entries = yield* callHost("fetchModelCatalog", () =>
        config.fetchModelCatalog!({ env: call.env, workspace: call.workspace }, providerId),
      )
      return yield* storeCatalogue(providerId, entries)
    }),
  }),

  setModelEnabled: command({
    summary: "Offers a model in the pickers, or disables it for new runs, versions, previews and judges.",
    scope: "definitions:admin",
    params: { modelId: Id, enabled: Flag },
    handle: ({ modelId, enabled }) => setModelEnabled(modelId, enabled),
  }),

  setModelPrice: command({
    summary:
      "Sets the US dollars that a million tokens of a model's later calls cost. Null restores the listed prices.",
    scope: "definitions:admin",
    params: {
      modelId: Id,
      price: Schema.NullOr(
        Schema.Struct({
          promptPricePerMTok: Price,
          completionPricePerMTok: Price,
          cacheReadPricePerMTok: optional(Price),
          cacheWritePricePerMTok: optional(Price),
        }),
      ),
    },
    handle: ({ modelId, price }) => setModelPrice(modelId, price),
  }),

  listToolUsers: method({
    summary: "The workflows, agents and eval sets that use a tool.",
    scope: "definitions:read",
    params: { toolId: Id },
    result: Users,
    handle: ({ toolId }) => Effect.map(listUsers(), ({ tools }) => tools.get(toolId) ?? []),
  }),
}
