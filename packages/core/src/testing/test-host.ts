import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Option from "effect/Option"
import { hasProperty } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type CodeDefinition, isCodeDefinition } from "../code/definition.ts"
import { collectDefinitions, layerRegistrations } from "../code/register.ts"
import { buildCodeManifest } from "../code/runnable.ts"
import type { RunServices } from "../engine/driver/Run.ts"
import { Engine, RUN_OPTIONS, runInMemory, type RunRequest, type RunResult } from "../engine/Engine.ts"
import { CALL_OPTIONS, type CallOptions, runForPromise } from "../engine/facade.ts"
import type { MemoryOptions } from "../engine/memory.ts"
import { assertOptions, createPredicateSchema, option, type OptionFields } from "../values/check-options.ts"
import { defineWfConfig, type WfSdkConfig } from "../services/config.ts"
import { layerFromConfig, RUNTIME_OPTIONS, type RuntimeOptions } from "../config/layers.ts"
import { ModelProvider } from "../services/ModelProvider.ts"
import { MemoryRecorder, Recorder } from "../services/Recorder.ts"
import { withSkippingClock } from "./clock.ts"
import { selectProvidedServices } from "./provided-services.ts"
import { type ModelScript, type ScriptedModel, scriptedModel } from "./scripted-model.ts"
import { layerToolFixtures, type ToolFixtures } from "./tools.ts"

/** The host that a test runs on. */
export interface TestHost<TDeps = unknown> extends RuntimeOptions<unknown> {
  /** Your own config, or as much of one as the test needs. */
  readonly config?: WfSdkConfig<TDeps> | undefined
  /** Answers for every model, instead of `getModel`. */
  readonly model?: ModelScript | ScriptedModel | undefined
  readonly tools?: ToolFixtures | undefined
}

/** A workflow, its input, and the host that it runs on. */
export interface Conditions<TDeps = unknown> extends TestHost<TDeps>, Omit<RunRequest, "graph">, CallOptions {
  readonly name?: string | undefined
  /** A graph, or a workflow or an agent that is written in code. */
  readonly graph: RunRequest["graph"] | CodeDefinition
  /** The Effect services that its steps and tools require. */
  readonly layer?: Layer.Layer<never, unknown> | undefined
  /** With `false`, timers take their real time. */
  readonly skipTime?: boolean | undefined
}

const HOST_OPTIONS: OptionFields<TestHost> = {
  ...RUNTIME_OPTIONS,
  config: option.object,
  model: option.anything,
  tools: option.object,
}

export const CONDITION_OPTIONS: OptionFields<Conditions> = {
  ...HOST_OPTIONS,
  ...RUN_OPTIONS,
  ...CALL_OPTIONS,
  name: option.string,
  layer: Schema.optional(createPredicateSchema("a Layer", Layer.isLayer)),
  skipTime: option.boolean,
}

/** Adds the test's definitions and tool fixtures to the host's services, and `model` instead of its models. */
function layerOverrides<TDeps>({ config, tools = {}, definitions = [] }: TestHost<TDeps>, model?: ScriptedModel) {
  const withTools = Layer.provideMerge(layerToolFixtures(tools), layerRegistrations(definitions))
  return model ? Layer.merge(withTools, ModelProvider.layer({ ...config, getModel: () => model })) : withTools
}

const toScriptedModel = (model: TestHost["model"]) =>
  model === undefined || hasProperty(model, "doGenerate") ? model : scriptedModel(model)

/** A service that this layer is provided with replaces the default, but not what `host` sets. */
function layerTestHost<TDeps>(host: TestHost<TDeps>): Layer.Layer<RunServices> {
  const { config = {}, machines } = host
  const provided = Effect.map(Effect.context<never>(), (context) =>
    selectProvidedServices(context, { ...config, machines }),
  )
  const services = Layer.merge(layerFromConfig(defineWfConfig(config), { machines }), Layer.effectContext(provided))
  return Layer.provideMerge(layerOverrides(host, toScriptedModel(host.model)), services)
}

/** Runs an Effect that is made of the conditions' request, on their host. */
export async function runOnTestHost<TDeps, A>(
  { graph, definitions = [], layer = Layer.empty, ...conditions }: Conditions<TDeps>,
  work: (request: RunRequest) => Effect.Effect<A, unknown, RunServices>,
): Promise<A> {
  const all = isCodeDefinition(graph) ? [...definitions, graph] : definitions
  const inCode = buildCodeManifest(collectDefinitions(all), ({ id }) => ({ versionId: id, versionNumber: 0 }))
  const request: RunRequest = {
    skipDelays: true,
    ...conditions,
    graph: isCodeDefinition(graph) ? graph.parts.compiled : graph,
    manifest: [...(conditions.manifest ?? conditions.runContext?.manifest ?? []), ...inCode],
  }
  const runtime = ManagedRuntime.make(Layer.provideMerge(layerTestHost({ ...conditions, definitions: all }), layer))
  return runForPromise(runtime, work(request), conditions).finally(() => runtime.dispose())
}

export const selectClock = ({ skipTime = true }: Pick<Conditions, "skipTime">) =>
  skipTime ? withSkippingClock : identity

/** Runs a workflow in process for a test. Retries and timers take no time, all branches are awaited, and a failed run rejects. */
export async function runWorkflowUnderConditions<TDeps>(conditions: Conditions<TDeps>): Promise<RunResult> {
  assertOptions("runWorkflowUnderConditions", CONDITION_OPTIONS, conditions)
  return runOnTestHost(conditions, (request) => selectClock(conditions)(runInMemory(request)))
}

/** What `layerTest` takes. `approve` and `messages` apply to each run that does not bring its own. */
export interface TestLayerOptions<TDeps> extends TestHost<TDeps>, Pick<MemoryOptions, "approve" | "messages"> {
  /** Receives every step of every run. */
  readonly recorder?: Recorder["Service"] | undefined
  /** Timers follow Effect's clock, such as `TestClock`, unless this is true. */
  readonly skipTime?: boolean | undefined
}

const LAYER_OPTIONS: OptionFields<TestLayerOptions<unknown>> = {
  ...HOST_OPTIONS,
  approve: RUN_OPTIONS.approve,
  messages: RUN_OPTIONS.messages,
  recorder: option.object,
  skipTime: option.boolean,
}

/**
 * An `Engine` on a scripted host, with that host's services, for `@effect/vitest`. Your own layers may be provided to
 * it or merged over it.
 */
export function layerTest<TDeps>(options: TestLayerOptions<TDeps> = {}): Layer.Layer<Engine | RunServices | Recorder> {
  assertOptions("layerTest", LAYER_OPTIONS, options)
  const { approve, messages, skipTime = false } = options
  const model = toScriptedModel(options.model)
  const scripted = Layer.effect(
    Engine,
    Effect.map(Effect.context<Engine | RunServices>(), (services) => ({
      run: (request: RunRequest) =>
        Effect.contextWith((callerContext: Context.Context<never>) => {
          const context = Context.merge(services, callerContext)
          // A service that was merged over this layer lacks the definitions and the fixtures, so they are added again.
          const hasOwnModels = Context.get(context, ModelProvider) !== Context.get(services, ModelProvider)
          const run = Context.get(services, Engine).run({ skipDelays: true, approve, messages, ...request })
          return selectClock({ skipTime })(run).pipe(
            Effect.provide(layerOverrides(options, hasOwnModels ? undefined : model)),
            Effect.provideContext(context),
          )
        }),
    })),
  )
  const recorder = Effect.map(
    Effect.serviceOption(Recorder),
    (provided) => options.recorder ?? Option.getOrElse(provided, () => new MemoryRecorder()),
  )
  const services = Layer.merge(layerTestHost({ ...options, model }), Layer.effect(Recorder, recorder))
  return Layer.provideMerge(Layer.provide(scripted, Engine.layer), services)
}
