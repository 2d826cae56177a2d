import * as Effect from "effect/Effect"
import { resolveBindings } from "../../graph/bindings.ts"
import { callTool } from "../../tools/call.ts"
import { allowCorrections } from "../driver/corrected-outputs.ts"
import type { NodeRunner } from "../driver/NodeRunners.ts"

export const runTool: NodeRunner<"tool"> = (task) => {
  const { run, outputs, step } = task
  const { config, execution } = task.node
  const { toolId } = config
  const args = resolveBindings(config.args, outputs)
  step.meta = { toolId, args }
  const isCompensated = config.compensation !== undefined
  const { correctionRule, onCorrected } = allowCorrections(task)
  const request = { key: step.path, toolId, args, execution, isCompensated, correctionRule, onCorrected }
  return Effect.map(callTool(run, request), (output) => ({ output }))
}
