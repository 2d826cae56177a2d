import type { LanguageModel } from "ai"
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { HostError } from "../values/errors.ts"
import { callHost } from "../values/host-call.ts"
import { assertConfigOptions, type ModelOption, type RunContext, type WfSdkConfig } from "./config.ts"

/** Turns model ids into models. An id is unknown only if `get` fails. */
export class ModelProvider extends Context.Service<
  ModelProvider,
  {
    get(modelId: string, context: RunContext): Effect.Effect<LanguageModel, HostError>
    list(env: unknown, workspace?: string): Effect.Effect<readonly ModelOption[], HostError>
    /** Whether the host fetches its providers' catalogues, which may describe a model that `list` omits. */
    readonly hasCatalogue?: boolean
  }
>()("weft/ModelProvider") {
  static readonly layer = (host: Pick<WfSdkConfig, "getModel" | "listModels" | "fetchModelCatalog"> = {}) => {
    assertConfigOptions("ModelProvider.layer", host)
    const getModel = (modelId: string, context: RunContext) => {
      if (!host.getModel) throw new Error("there is no getModel. Pass { config: { getModel } }")
      return host.getModel(modelId, context)
    }
    return Layer.succeed(ModelProvider, {
      get: (modelId, context) => callHost(`getModel("${modelId}")`, () => getModel(modelId, context)),
      list: (env, workspace) => callHost("listModels", () => host.listModels?.({ env, workspace }) ?? []),
      hasCatalogue: host.fetchModelCatalog !== undefined,
    })
  }

  /** A fixed set of models, by id. */
  static readonly layerTest = (models: Readonly<Record<string, LanguageModel>> = {}) =>
    ModelProvider.layer({
      getModel(modelId) {
        if (Object.hasOwn(models, modelId)) return models[modelId]!
        throw new Error("the test has no such model")
      },
      listModels: () => Object.keys(models).map((id) => ({ id, label: id })),
    })
}
