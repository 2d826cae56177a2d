// Converts a reconciliation to an entry of an agent's journal.
import type { Entry, AgentStepInfo } from "../durable/Journal.ts"
import { describeUnknownOutcome, type UnknownCall } from "../tools/unknown-calls.ts"
import { listCallParts, NO_USAGE, type Round, type Turn } from "./transcript.ts"

/** Replaces a turn whose response was lost after the provider had executed `toolId`. */
export const createReconciledTurn = (toolId: string, output: unknown): Turn => ({
  content: [],
  finishReason: "reconciled",
  usage: NO_USAGE,
  providerToolIds: [toolId],
  reconciled: `Your last reply was lost, but its call of "${toolId}" succeeded, with the result ${JSON.stringify(output ?? null)}. Do not repeat the call. Continue.`,
})

/** The agent's call at `key`, if it is one. */
function findCallSubject(agents: ReadonlyMap<string, readonly Round[]>, key: string): AgentStepInfo | undefined {
  const [, path = "", ...numbers] = /^(.*)\/turn:(\d+)\/call:(\d+)$/.exec(key) ?? []
  const [turn = 0, index = 0] = numbers.map(Number)
  const round = agents.get(path)?.[turn]
  const call = round && listCallParts(round.turn)[index]
  return call && { type: "call", path, turn, index, toolCallId: call.toolCallId, toolName: call.toolName }
}

/** The outcome of an agent's step, as far as it is known, or `undefined` if `call` is no step of an agent. */
export function describeAsEntry(agents: ReadonlyMap<string, readonly Round[]>, call: UnknownCall): Entry | undefined {
  const { key, request, answer } = call
  const subject = request.turn ?? findCallSubject(agents, key)
  if (!subject) return undefined
  const entry = { key, at: 0, attempts: 1, subject: { ...subject, toolId: request.toolId } }
  if (answer?.outcome === "succeeded") {
    const { output } = answer
    return { ...entry, value: request.turn ? createReconciledTurn(request.toolId, output) : { output } }
  }
  const message = !answer
    ? describeUnknownOutcome(request.toolId)
    : (answer.outcome === "failed" && answer.error) || "An operator has confirmed that the call did not take effect."
  return { ...entry, error: { _tag: "ToolError", message } }
}
