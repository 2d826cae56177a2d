import { AgentError, NodeError } from "../values/errors.ts"
import { listPatternProblems } from "../graph/expressions/patterns.ts"
import type { AgentOutput } from "../graph/kinds/agent.ts"
import { fromJsonSchema, type HostSchema, type JsonSchema, toValidationResult } from "../values/host-schema.ts"
import { listCallParts, listGeneratedFiles, type Round, getTurnText, type Turn } from "./transcript.ts"
import type { BranchResult } from "../graph/decisions.ts"

const YES_OR_NO = fromJsonSchema({
  type: "object",
  properties: { answer: { type: "boolean" }, reason: { type: "string" } },
  required: ["answer", "reason"],
  additionalProperties: false,
})

/** What the model's last turn must match, if it is not plain text. */
export const getAnswerSchema = (output: AgentOutput): HostSchema | undefined =>
  output.kind === "text" ? undefined : output.kind === "boolean" ? YES_OR_NO : toAnswerSchema(output.schema)

/** Throws for a schema that no answer can be validated against, before the model is called. */
function toAnswerSchema(schema: JsonSchema): HostSchema {
  const [problem] = listPatternProblems(schema)
  if (problem) throw new NodeError({ message: `The agent's output schema cannot be used: ${problem}` })
  return fromJsonSchema(schema, async (answer) => {
    const { listAnswerErrors } = await import("./check-answer.ts")
    return toValidationResult(answer, listAnswerErrors(schema, answer))
  })
}

export const createTurnLimitError = () =>
  new AgentError({
    code: "turn-limit",
    message: "The model was still calling tools when it reached its limit and had to answer.",
  })

/** The whole text of the last reply. A reply that the provider paused spans several turns. */
export function joinReplyText(rounds: readonly Round[]): string {
  const isContinued = ({ turn }: Round) => turn.isPaused && listCallParts(turn).length === 0
  const start = rounds.findLastIndex((round, index) => index < rounds.length - 1 && !isContinued(round)) + 1
  return rounds
    .slice(start)
    .map(({ turn }) => getTurnText(turn))
    .join("")
}

/** The error for a reply that ended early, if `turn` is one. Its content is not an answer. */
export function findIncompleteReply(turn: Turn): AgentError | undefined {
  const isIncomplete = turn.isIncomplete || turn.finishReason === "content-filter" || turn.finishReason === "length"
  return isIncomplete && turn.object === undefined ? createNoAnswerError("complete answer", turn) : undefined
}

/** An agent's output, from its last rounds. Throws rather than pass on a blank, partial or invalid answer. */
export function extractAnswer(
  output: AgentOutput,
  rounds: readonly Round[],
): { output: unknown; branchResult?: BranchResult } {
  const last = rounds.at(-1)!.turn
  if (listCallParts(last).length > 0 || last.isPaused) throw createTurnLimitError()
  const incomplete = findIncompleteReply(last)
  if (incomplete) throw incomplete
  if (last.invalidObject !== undefined) {
    throw new AgentError({
      code: "invalid-output",
      message: `The model returned an invalid answer twice: ${last.invalidObject}`,
    })
  }
  if (output.kind === "object") return { output: last.object }
  if (output.kind === "boolean") {
    const { answer, reason } = last.object as { answer: boolean; reason: string }
    return { output: { answer, reason }, branchResult: { result: answer ? "yes" : "no", reasoning: reason } }
  }
  const text = joinReplyText(rounds)
  const files = listGeneratedFiles(last)
  if (files.length > 0) return { output: { text, files } }
  if (!text.trim()) throw createNoAnswerError("answer", last)
  return { output: { text } }
}

const createNoAnswerError = (what: string, { finishReason }: Turn) =>
  new AgentError({ code: "no-answer", message: `The model returned no ${what} (it finished with "${finishReason}").` })
