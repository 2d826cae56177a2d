import { expectTypeOf } from "vitest"
import { defineWfConfig, type WfSdkConfig } from "weft-sdk/engine"
import { createWeft } from "weft-sdk/node"

export const openWithoutConfig = () => createWeft({ database: ":memory:" })

const config = defineWfConfig({
  buildRunDeps: (ctx) => ({ tenant: ctx.correlationId }),
  toolRegistry: new Map([
    ["tenant", { id: "tenant", kind: "function", description: "", build: (deps) => () => deps.tenant }],
  ]),
})
expectTypeOf(config.toolRegistry.size).toBeNumber()
expectTypeOf(config.buildRunDeps({ triggerKind: "manual" })).resolves.toEqualTypeOf<{ tenant: string | undefined }>()
// @ts-expect-error -- `triggers` was not given, so it stays optional.
Object.keys(config.triggers)

const annotated = defineWfConfig<{ count: number }>({
  getModel: (modelId) => modelId,
  listModels: () => [],
  listProviders: () => [],
  buildRunDeps: () => ({ count: 1 }),
  toolRegistry: new Map(),
  triggers: {},
})
expectTypeOf(annotated.toolRegistry.size).toBeNumber()

defineWfConfig<{ count: number }>({ buildRunDeps: (ctx) => ({ count: ctx.triggerKind.length }) })
export const validateConfig = (given: WfSdkConfig) => defineWfConfig(given)

// @ts-expect-error -- The member is misspelt.
defineWfConfig({ getModels: () => "model" })
