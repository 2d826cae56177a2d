import type * as Layer from "effect/Layer"
import type { Registrable } from "../code/definition.ts"
import { withDefinitions } from "../code/register.ts"
import type { RunServices } from "../engine/driver/Run.ts"
import { layerHost } from "../engine/layers.ts"
import { findConfigProblems, type WfSdkConfig } from "../services/config.ts"
import type { MachineRuntime } from "../services/machine-runtime.ts"
import { assertNoProblems, findOptionProblems, option, type OptionFields } from "../values/check-options.ts"

/** What a runtime takes beside the host's config. */
export interface RuntimeOptions<R = never> {
  /** The workflows, agents and tools that are written in code. */
  readonly definitions?: readonly Registrable<R>[] | undefined
  /** Where the guards and local tools of state machines run. Without it they are rejected. */
  readonly machines?: MachineRuntime | undefined
}

export const RUNTIME_OPTIONS: OptionFields<RuntimeOptions> = { definitions: option.array, machines: option.function }

/** Turns a plain host's config into the services that a run needs. */
export function layerFromConfig<TDeps>(
  config: WfSdkConfig<TDeps> = {},
  options: RuntimeOptions = {},
): Layer.Layer<RunServices> {
  assertNoProblems("layerFromConfig", [...findConfigProblems(config), ...findOptionProblems(RUNTIME_OPTIONS, options)])
  return layerFromCheckedConfig(config, options)
}

/** `layerFromConfig` for a caller that has checked both arguments, and provides the services of `definitions` itself. */
export const layerFromCheckedConfig = <TDeps>(
  config: WfSdkConfig<TDeps>,
  { definitions = [], machines }: RuntimeOptions<unknown> = {},
) => withDefinitions(layerHost(config as WfSdkConfig, machines), definitions)
