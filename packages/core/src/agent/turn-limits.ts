import type { AgentSpec } from "../graph/agent-config.ts"
import type { Round } from "./transcript.ts"

const CHARS_PER_TOKEN = 4

export type Limit = "turns" | "tokens" | "context"

/** An agent's limits apply to its whole conversation, whichever run paid for it. */
const getUsage = ({ turn }: Round) => turn.inheritedUsage ?? turn.usage

const countTokens = (rounds: readonly Round[]) =>
  rounds.map(getUsage).reduce((sum, { inputTokens, outputTokens }) => sum + inputTokens + outputTokens, 0)

/** The limit, if any, that makes the next turn an agent's last. */
export function findReachedLimit(spec: AgentSpec, rounds: readonly Round[]): Limit | undefined {
  if (spec.toolTokenBudget !== null && countTokens(rounds) >= spec.toolTokenBudget) return "tokens"
  const last = rounds.at(-1)
  if (last && spec.contextLength && spec.contextManagement === false) {
    const { inputTokens, outputTokens } = getUsage(last)
    const shown = last.results.map(({ modelOutput, output, error }) => modelOutput ?? output ?? error)
    const growth = outputTokens + JSON.stringify(shown).length / CHARS_PER_TOKEN
    // The next prompt contains the last round. One more round with tools would add about as much again.
    if (inputTokens + 2 * growth > spec.contextLength * (1 - spec.answerReservePercent / 100)) return "context"
  }
  return rounds.length + 1 >= spec.maxTurns ? "turns" : undefined
}
