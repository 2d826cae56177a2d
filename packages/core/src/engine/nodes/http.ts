import * as Effect from "effect/Effect"
import { callTool } from "../../tools/call.ts"
import { describeHttpCall, resolveRequest } from "../driver/http-call.ts"
import { allowCorrections } from "../driver/corrected-outputs.ts"
import type { NodeRunner } from "../driver/NodeRunners.ts"

export const runHttp: NodeRunner<"http"> = (task) => {
  const { run, outputs, step } = task
  const { config, execution } = task.node
  const call = describeHttpCall(run, config, execution)
  const args = resolveRequest(run, config, outputs)
  step.meta = { toolId: call.toolId, args }
  const isCompensated = config.compensation !== undefined
  const request = { ...call, ...allowCorrections(task), key: step.path, args, execution, isCompensated }
  return Effect.map(callTool(run, request), (output) => ({ output }))
}
