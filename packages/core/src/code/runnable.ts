import * as Struct from "effect/Struct"
import { RUN_OPTIONS, type RunRequest } from "../engine/Engine.ts"
import { CALL_OPTIONS, type CallOptions, createEngineFromLayer, type WfEngine } from "../engine/facade.ts"
import { assertOptions, option, type OptionFields } from "../values/check-options.ts"
import { defineWfConfig, type WfSdkConfig } from "../services/config.ts"
import { runOptionsSchema } from "../services/run-options.ts"
import type { CodeDefinition } from "./definition.ts"
import { type DurableRun, getLauncher, type TriggerOptions } from "./launcher.ts"
import { collectDefinitions, withDefinitions } from "./register.ts"
import { layerHost } from "../engine/layers.ts"

/** How to run a definition in process, with nothing stored. */
export interface DirectOptions extends Omit<RunRequest, "graph" | "triggerInput">, CallOptions {
  /** The parts of a host's config that it needs: `getModel` for a model id, `buildRunDeps` for deps. */
  readonly config?: WfSdkConfig | undefined
}

const DIRECT_OPTIONS: OptionFields<DirectOptions> = {
  ...Struct.omit(RUN_OPTIONS, ["graph", "triggerInput"]),
  ...CALL_OPTIONS,
  config: option.object,
}

/** The runtime checks the values of those that accept anything here. */
const WAIT_OPTIONS: OptionFields<TriggerOptions & CallOptions> = {
  ...runOptionsSchema.fields,
  ...CALL_OPTIONS,
  idempotencyKey: option.anything,
  label: option.anything,
  queue: option.anything,
  threadId: option.anything,
  message: option.anything,
  replacesMessageId: option.anything,
  concurrency: option.anything,
  budget: option.anything,
  workspace: option.anything,
}

/** The durable ways to start a workflow or an agent. */
export interface Triggerable<Input, Output> extends CodeDefinition {
  /** Resolves once the run is stored. The definition must be among the `definitions` of an open runtime. */
  trigger(input: Input, options?: TriggerOptions): Promise<DurableRun<Output>>
  /** Starts a durable run and waits for its output. `signal` ends the waiting, not the run. */
  triggerAndWait(input: Input, options?: TriggerOptions & CallOptions): Promise<Output>
}

/** Adds the durable ways to start it to a definition. */
export function addTriggerMethods(plain: CodeDefinition): Triggerable<unknown, unknown> {
  const definition: Triggerable<unknown, unknown> = {
    ...plain,
    trigger: async (input, options = {}) => getLauncher(definition).start(definition, input, options),
    async triggerAndWait(input, allOptions = {}) {
      assertOptions("triggerAndWait", WAIT_OPTIONS, allOptions)
      const { signal, ...options } = allOptions
      return (await definition.trigger(input, options)).result({ signal })
    },
  }
  return definition
}

const EMPTY_CONFIG: WfSdkConfig = {}

/** A manifest with the code's current graph of each of `definitions`, instead of the last published one. */
export const buildCodeManifest = (
  definitions: readonly CodeDefinition[],
  getVersion: (definition: CodeDefinition) => { versionId: string; versionNumber: number; workflowId?: string },
) =>
  definitions.map((definition) => {
    const { id, graph } = definition
    return { kind: "workflow", id, name: id, graph, ...getVersion(definition) } as const
  })

/** Makes the function that runs a definition in process. It keeps one engine for each config that it is given. */
export function createDirectRunner(definition: CodeDefinition) {
  const engines = new WeakMap<object, WfEngine>()
  const used = buildCodeManifest(collectDefinitions(definition.parts.uses), ({ id }) => ({
    versionId: id,
    versionNumber: 0,
  }))
  return async (triggerInput: unknown, direct: DirectOptions = {}) => {
    assertOptions(`a direct run of "${definition.id}"`, DIRECT_OPTIONS, direct)
    const { config = EMPTY_CONFIG, manifest = [], ...options } = direct
    const engine = engines.getOrInsertComputed(config, () =>
      createEngineFromLayer(withDefinitions(layerHost(defineWfConfig(config)), [definition]), config.telemetry),
    )
    const graph = definition.parts.compiled
    return (await engine.run({ ...options, graph, triggerInput, manifest: [...manifest, ...used] })).output
  }
}
