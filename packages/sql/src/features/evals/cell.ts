// How a row becomes a run of its target.
import type { RunContext } from "weft-sdk/engine"
import { buildChain } from "../../runtime/runs/chain.ts"
import type { EvalInput, EvalRow } from "./format.ts"
import type { Variant } from "./grade.ts"
import type { UnattendedContext } from "./unattended.ts"

const NODE_TIMEOUT_MS = 7 * 60_000

/** The id under which a set's target stands in an eval run's manifest. No stored definition can have it. */
export const getTargetId = (setId: string) => `(target of ${setId})`

/** An agent is tested between a trigger and an Output. */
export const buildAgentGraph = (agentId: string) =>
  buildChain(
    { id: "trigger", kind: "trigger", config: { triggerKind: "manual" } },
    {
      id: "agent",
      kind: "agent",
      config: { agentId, conversation: { kind: "ref", nodeId: "trigger", path: "messages" } },
    },
    { id: "output", kind: "output" },
  )

export function buildTriggerInput(input: EvalInput): unknown {
  if (input.kind !== "conversation") return input.kind === "trigger" && input.payload !== undefined ? input.payload : {}
  const messages = input.turns.map(({ role, text, toolCalls = [] }, turn) => {
    const calls = toolCalls.map(({ tool, args = {}, output = {} }, i) => ({
      type: `tool-${tool}`,
      toolCallId: `call_${turn}_${i}`,
      state: "output-available",
      input: args,
      output,
    }))
    return { id: `turn-${turn}`, role, parts: [...calls, ...(text ? [{ type: "text", text }] : [])] }
  })
  return { messages }
}

export const isParsedInput = (input: EvalInput) => input.kind === "trigger" && input.parsed === true

export const buildCellContext = (
  { input, tools }: EvalRow,
  { modelId, promptBody: prompt }: Variant,
  config?: NonNullable<RunContext["agentOverride"]>["config"],
): Omit<UnattendedContext, "triggerKind"> => ({
  simulate: true,
  approvals: tools.approvals ?? "approve",
  responses: (tools.decisions ?? tools.messages) && { decisions: tools.decisions, messages: tools.messages },
  fixtures: tools.mode === "mocked" ? tools.fixtures : undefined,
  liveReads: tools.mode === "live",
  freezeTools: tools.mode === "frozen",
  promptVariables: input.variables,
  agentOverride: (modelId ?? prompt ?? config) === undefined ? undefined : { modelId, prompt, config },
  executionOverride: { timeoutMs: NODE_TIMEOUT_MS },
})
