import * as Effect from "effect/Effect"
import type { Decision } from "../../durable/Journal.ts"
import { NodeError, ToolDeniedError } from "../../values/errors.ts"
import { resolveBinding } from "../../graph/bindings.ts"
import { truncateSummary } from "../../services/events.ts"
import { parseInstant } from "../../values/compare.ts"
import { formatPreview } from "../../values/json.ts"
import type { NodeRunner, NodeTask } from "../driver/NodeRunners.ts"

export const runApproval: NodeRunner<"approval"> = Effect.fnUntraced(function* (task) {
  const { run, node, input, outputs, step } = task
  const { title, summary, timeoutMs = node.execution?.timeoutMs } = node.config
  const request = {
    kind: "approval",
    title,
    summary: summary && truncateSummary(resolveBinding(summary, outputs)),
  } as const
  const decision = yield* run.durable.awaitResponse<Decision>(`${step.path}/approval`, request, timeoutMs)
  step.meta = { title, ...(decision ?? { approved: false, expired: true }) }
  const by = decision?.decidedBy ? ` by ${decision.decidedBy}` : ""
  const reasoning = !decision ? "Expired" : `${decision.approved ? "Approved" : "Denied"}${by}`
  const branchResult = (step.branchResult = { result: decision?.approved ? "yes" : "no", reasoning })
  if (decision?.approved || continuesAfterDenial(task)) return { output: input, branchResult }
  const note = decision?.note ? `: ${decision.note}` : "."
  return yield* new ToolDeniedError({ message: `"${title}" was not approved. ${reasoning}${note}` })
})

function continuesAfterDenial({ run, node, planned, step }: NodeTask<"approval">): boolean {
  if (node.config.required) return false
  if (planned.outgoing.some(({ condition }) => condition === "no")) return true
  return (run.spec.decisions?.listFollowedEdges(planned, step.path).length ?? 0) > 0
}

export const runWait: NodeRunner<"wait"> = Effect.fnUntraced(function* ({
  run: { durable },
  node,
  input,
  outputs,
  step,
}) {
  const { delayMs = 0, until, channel, timeoutMs = node.execution?.timeoutMs } = node.config
  const key = `${step.path}/wait`
  if (channel === undefined) {
    yield* durable.sleep(key, until ? { until: toInstant(resolveBinding(until, outputs)) } : delayMs)
    return { output: input }
  }
  const [message] = yield* durable.receive(key, { channels: [channel], timeoutMs })
  const branchResult = message
    ? { result: "received", reasoning: `A message arrived on "${channel}"` }
    : { result: "timeout", reasoning: `No message arrived on "${channel}" within ${timeoutMs} ms` }
  return { output: message ? message.payload : null, branchResult }
})

function toInstant(value: unknown): number {
  const instant = typeof value === "number" ? value : parseInstant(value)
  if (Math.abs(instant) <= 8.64e15) return instant
  throw new NodeError({
    message: `config.until must be an ISO 8601 date or epoch milliseconds, not ${formatPreview(value)}.`,
  })
}
