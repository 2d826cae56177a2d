import * as Effect from "effect/Effect"
import { runAgent } from "./nodes/agent/agent.ts"
import { runBranch, runSwitch } from "./nodes/decisions.ts"
import { getForwardedValue, runOutput, runPassthrough } from "./nodes/forward.ts"
import { runCode } from "./nodes/code.ts"
import { runHttp } from "./nodes/http.ts"
import { runIteration } from "./nodes/iteration.ts"
import { runLoop } from "./nodes/loop.ts"
import { runMachine } from "./nodes/machine/machine.ts"
import type { NodeRunners, NodeTask } from "./driver/NodeRunners.ts"
import { runPredicate, runStep } from "./nodes/step.ts"
import { runTool } from "./nodes/tool.ts"
import { runTransform } from "./nodes/transform.ts"
import { runApproval, runWait } from "./nodes/waits.ts"
import { runWorkflow } from "./nodes/workflow.ts"

const forward = ({ node, input, outputs }: NodeTask) =>
  Effect.succeed({ output: getForwardedValue(node, input, outputs) })

/** Weft's own runner for each kind of node. */
export const nodeRunners: NodeRunners["Service"] = {
  trigger: forward,
  agent: runAgent,
  tool: runTool,
  http: runHttp,
  code: runCode,
  step: runStep,
  machine: runMachine,
  branch(task) {
    const { predicateId } = task.node.config
    return predicateId === undefined ? runBranch(task) : runPredicate(task, predicateId)
  },
  switch: runSwitch,
  iteration: runIteration,
  loop: runLoop,
  workflow: runWorkflow,
  race: forward,
  aggregate: forward,
  passthrough: runPassthrough,
  transform: runTransform,
  approval: runApproval,
  wait: runWait,
  "feature-request": forward,
  note: forward,
  output: runOutput,
}
