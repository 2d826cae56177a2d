import * as Struct from "effect/Struct"
import { compileGraph } from "./compile.ts"
import {
  MODEL_SETTING_FIELDS,
  MODEL_SETTING_NAMES,
  type ModelSettings,
  pickModelSettings,
} from "./kinds/model-settings.ts"
import { buildLinearGraph } from "./linear-graph.ts"
import type { WorkflowGraph } from "./schema.ts"
import { assertOptions, option } from "../values/check-options.ts"
import type { MachineDefinition } from "./machine/format.ts"

/** The settings of a machine's node. */
export interface MachineOptions extends ModelSettings {
  /** The model that acts in `meta.ai` states. */
  readonly modelId?: string | undefined
  /** How many turns the model may take in a row before it has to reply. The default is 10. */
  readonly maxTurns?: number | undefined
}

/**
 * The graph that runs a machine: a manual trigger, the machine and an Output. The options may also be set in the
 * definition itself, as they do in a file. Throws a `GraphInvalidError` that lists every problem.
 */
export function defineMachine(given: MachineDefinition & MachineOptions, options: MachineOptions = {}): WorkflowGraph {
  assertOptions("defineMachine", { ...MODEL_SETTING_FIELDS, modelId: option.string, maxTurns: option.limit }, options)
  const { modelId, maxTurns, ...definition } = Struct.omit(given, MODEL_SETTING_NAMES)
  const settings = { ...pickModelSettings(given), ...pickModelSettings(options) }
  const config = {
    ...settings,
    definition,
    modelId: options.modelId ?? modelId,
    maxTurns: options.maxTurns ?? maxTurns,
  }
  return compileGraph(buildLinearGraph({ id: "machine", kind: "machine", config })).graph
}
