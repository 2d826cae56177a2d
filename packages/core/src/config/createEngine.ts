import { createEngineFromLayer, type WfEngine } from "../engine/facade.ts"
import { defineWfConfig, type WfSdkConfig } from "../services/config.ts"
import { assertOptions } from "../values/check-options.ts"
import { layerFromCheckedConfig, RUNTIME_OPTIONS, type RuntimeOptions } from "./layers.ts"

/** An engine that runs graphs in process and stores nothing. */
export function createEngine<TDeps>(config: WfSdkConfig<TDeps> = {}, options?: RuntimeOptions): WfEngine {
  assertOptions("createEngine", RUNTIME_OPTIONS, options)
  return createEngineFromLayer(layerFromCheckedConfig(defineWfConfig(config), options), config.telemetry)
}
