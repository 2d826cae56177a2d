import type { ModelMessage, ToolCallPart, ToolChoice, ToolSet } from "ai"
import * as Effect from "effect/Effect"
import type { AgentStepInfo } from "../durable/Journal.ts"
import type { RunError } from "../values/errors.ts"
import { type Compaction, getCompaction } from "./context/active-context.ts"
import {
  type CallResult,
  createCorrectionRequest,
  listCallParts,
  toMessages,
  createRejection,
  type Round,
  type Turn,
} from "./transcript.ts"

/** One model turn that the agent loop requests. */
export interface TurnPlan {
  readonly key: string
  /** From 0. */
  readonly number: number
  readonly toolChoice: ToolChoice<ToolSet> | undefined
  /** The messages after the agent's initial ones. */
  readonly history: readonly ModelMessage[]
  /** The latest compaction that this agent has made. */
  readonly compaction?: Compaction | undefined
  /** The turn before this one, whose usage says how large its prompt was. */
  readonly previousTurn?: Turn | undefined
}

/** One tool call that the agent loop requests. */
export interface CallPlan {
  readonly key: string
  /** With `providerExecuted`, only the decision on it is to be made: an error denies it, and any output approves it. */
  readonly call: ToolCallPart
  readonly turn: Turn
  readonly agentStep: AgentStepInfo & { readonly type: "call" }
  readonly history: readonly ModelMessage[]
  /** The messages before `history`, for a tool that reads the conversation. */
  readonly listEarlierMessages?: () => Promise<readonly ModelMessage[]>
}

/** What differs from one kind of agent to another. `takeTurn` and `callTool` each make one durable step. */
export interface AgentLoop<E = RunError> {
  readonly path: string
  /** Decides, from the rounds so far, how the next turn may use tools, or that there is to be none. */
  prepareTurn(rounds: readonly Round[]): Effect.Effect<{ readonly toolChoice?: TurnPlan["toolChoice"] } | "stop", E>
  /** A turn with a `compaction` is no reply: the loop requests the same turn again, under the next number. */
  takeTurn(plan: TurnPlan): Effect.Effect<Turn, E>
  /** A failure that the model should receive is a result. One that fails the Effect ends the agent. */
  callTool(plan: CallPlan): Effect.Effect<CallResult, E>
  onRound?(round: Round): Effect.Effect<void, E>
}

export interface LoopResult {
  /** Without the compactions. */
  readonly rounds: readonly Round[]
  /** The model's messages and the tools' results. */
  readonly messages: readonly ModelMessage[]
  readonly compaction: Compaction | undefined
}

/** One turn, then its calls, `concurrency` at a time. */
export const runRound = Effect.fnUntraced(function* <E>(
  agent: Pick<AgentLoop<E>, "path" | "takeTurn" | "callTool">,
  plan: Omit<TurnPlan, "key">,
  concurrency: 1 | "unbounded",
): Effect.fn.Return<Round & { readonly results: readonly CallResult[] }, E> {
  const { path } = agent
  const { number, toolChoice, history } = plan
  const key = `${path}/turn:${number}`
  const turn = yield* agent.takeTurn({ ...plan, key })
  // A model that calls tools despite `toolChoice: "none"` has none of them executed.
  const calls = toolChoice === "none" ? [] : listCallParts(turn)
  const attempts = calls.map((call, index) => {
    const rejected = turn.rejected?.[index]
    if (rejected) return Effect.succeed(createRejection(rejected))
    const { toolCallId, toolName, providerExecuted } = call
    const isApproval = providerExecuted || undefined
    const agentStep = { type: "call", path, turn: number, index, toolCallId, toolName, isApproval } as const
    return agent.callTool({ key: `${key}/call:${index}`, call, agentStep, turn, history })
  })
  if (concurrency === 1) return { turn, results: yield* Effect.all(attempts) }
  // Every call that has started ends before one's failure ends the agent.
  const exits = yield* Effect.forEach(attempts, Effect.exit, { concurrency })
  return { turn, results: yield* Effect.all(exits) }
})

/** The agent loop: one round after another, until the model calls nothing. */
export const runAgentTurns = Effect.fnUntraced(function* <E>(agent: AgentLoop<E>): Effect.fn.Return<LoopResult, E> {
  const rounds: Round[] = []
  const history: ModelMessage[] = []
  let isSecondRequest = false
  let compaction: Compaction | undefined
  let previousTurn: Turn | undefined
  for (let number = 0; ; number++) {
    const turnSettings = isSecondRequest ? ({ toolChoice: "none" } as const) : yield* agent.prepareTurn(rounds)
    if (turnSettings === "stop") break
    const { toolChoice } = turnSettings
    const round = yield* runRound(agent, { number, toolChoice, history, compaction, previousTurn }, "unbounded")
    const { turn, results } = round
    previousTurn = turn
    compaction = getCompaction(turn) ?? compaction
    if (!turn.compaction) rounds.push(round)
    history.push(...toMessages(round))
    if (agent.onRound) yield* agent.onRound(round)

    if (turn.compaction || results.length > 0 || turn.reconciled || (turn.isPaused && toolChoice !== "none")) continue
    if (turn.invalidObject === undefined || isSecondRequest) break
    isSecondRequest = true
    history.push(createCorrectionRequest(turn.invalidObject))
  }
  return { rounds, messages: history, compaction }
})
