import type { ModelMessage } from "ai"
import * as Effect from "effect/Effect"
import { findIncompleteReply, createTurnLimitError } from "../../../agent/answer.ts"
import { type ContextState, getCompaction } from "../../../agent/context/active-context.ts"
import { wrapInObjectSchema } from "../../../agent/object-root.ts"
import { type CallPlan, runRound, type TurnPlan } from "../../../agent/loop.ts"
import type { DeclaredTool } from "../../../agent/declarations.ts"
import { type CallResult, listCallParts, toMessages, createRejection, type Turn } from "../../../agent/transcript.ts"
import { SINGLE_CALL } from "../../../durable/policy.ts"
import { NodeError, type RunError } from "../../../values/errors.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"
import { runTurnStep } from "../turn-step.ts"
import { fromJsonSchema } from "../../../values/host-schema.ts"
import { isRecord } from "../../../values/json.ts"
import type { MachineInput, MachineModelBrief, MachineSnapshot } from "../../../machine/protocol.ts"

type EventInput = Extract<MachineInput, { kind: "event" }>
type EventTool = DeclaredTool & { toEvent(args: unknown): EventInput }

const GUIDANCE =
  "You act inside a state machine. Either reply to the user and wait, or call one tool to send that event."

/** A `Conversation` as JSON. */
export interface ConversationState {
  readonly hasReplied: boolean
  readonly messages: readonly ModelMessage[]
  readonly contextState: ContextState | undefined
  readonly previousTurn: Turn | undefined
  readonly turnCount: number
  readonly consecutiveTurnCount: number
}

/** What the model of one machine node is still sent. It is rebuilt on replay from a checkpoint and the later outcomes. */
export class Conversation {
  /** Whether the model sent the last message, and so is idle until the next event. */
  hasReplied: boolean
  readonly #task: NodeTask<"machine">
  /** Those that the summary in `#contextState` does not replace. */
  readonly #messages: ModelMessage[]
  #contextState: ContextState | undefined
  #previousTurn: Turn | undefined
  #turnCount: number
  #consecutiveTurnCount: number

  constructor(task: NodeTask<"machine">, stored?: ConversationState) {
    this.#task = task
    this.hasReplied = stored?.hasReplied ?? false
    this.#messages = [...(stored?.messages ?? [])]
    this.#contextState = stored?.contextState
    this.#previousTurn = stored?.previousTurn
    this.#turnCount = stored?.turnCount ?? 0
    this.#consecutiveTurnCount = stored?.consecutiveTurnCount ?? 0
  }

  getState(): ConversationState {
    return {
      hasReplied: this.hasReplied,
      messages: this.#messages,
      contextState: this.#contextState,
      previousTurn: this.#previousTurn,
      turnCount: this.#turnCount,
      consecutiveTurnCount: this.#consecutiveTurnCount,
    }
  }

  /** Adds an external event: a string unchanged, and any other event with its name. */
  addEvent(name: string, payload: unknown): void {
    const text = isRecord(payload) && Object.keys(payload).length === 1 ? payload.text : payload
    const content = typeof text === "string" && text ? text : `Event "${name}": ${JSON.stringify(payload ?? {})}`
    this.#messages.push({ role: "user", content })
    this.hasReplied = false
  }

  /** The machine waits for the outside, so the model's turns are counted anew. */
  resetTurnCount(): void {
    this.#consecutiveTurnCount = 0
    // After a wait, the machine's own model is tried first again.
    if (this.#previousTurn?.modelId) this.#previousTurn = undefined
  }

  /** Runs one round. An event that the model picks goes to `send`, which returns the reason if it was rejected. */
  runRound<E>(
    snapshot: MachineSnapshot,
    brief: MachineModelBrief,
    send: (input: EventInput) => Effect.Effect<string | undefined, E>,
  ): Effect.Effect<void, E | RunError> {
    const { run, node, step } = this.#task
    const tools = buildEventTools(brief)
    const sendEvent = Effect.fnUntraced(function* ({ call, agentStep }: CallPlan) {
      const { turn, index } = agentStep
      const reason =
        index > 0 ? "Send one event at a time." : yield* send(tools.get(call.toolName)!.toEvent(call.input))
      const result: CallResult = reason ? createRejection(reason) : { output: "The event was taken." }
      // A step, so that the result is in the trace like that of any other call.
      const key = `${step.path}/turn:${turn}/event:${index}`
      yield* run.durable.step(key, { ...SINGLE_CALL, agentStep }, () => Effect.succeed(result))
      return result
    })
    const takeTurn = (plan: TurnPlan) =>
      Effect.tap(this.#takeTurn(plan, buildInstructions(snapshot, brief), tools), (turn) => {
        if (turn.compaction) return Effect.void
        const hasCalls = listCallParts(turn).length > 0
        if (hasCalls && plan.toolChoice === "none") return Effect.fail(createTurnLimitError())
        this.hasReplied = !hasCalls
        return !hasCalls && turn.isIncomplete ? Effect.fail(findIncompleteReply(turn)!) : Effect.void
      })
    return Effect.gen({ self: this }, function* () {
      const toolChoice = this.#consecutiveTurnCount + 1 >= node.config.maxTurns ? "none" : undefined
      const plan = {
        number: this.#turnCount++,
        toolChoice,
        history: this.#messages,
        previousTurn: this.#previousTurn,
      } as const
      const round = yield* runRound<E | RunError>({ path: step.path, takeTurn, callTool: sendEvent }, plan, 1)
      this.#messages.push(...toMessages(round))
      this.#previousTurn = round.turn
      // A compaction is no reply: the same turn is requested again, under the next number.
      if (!round.turn.compaction) this.#consecutiveTurnCount++
      const compaction = getCompaction(round.turn)
      if (!compaction) return
      this.#contextState = compaction.state
      this.#messages.splice(0, compaction.summarizedCount)
    })
  }

  #takeTurn(
    plan: TurnPlan,
    instructions: string,
    tools: ReadonlyMap<string, DeclaredTool>,
  ): Effect.Effect<Turn, RunError> {
    const { run, node, planned, executor } = this.#task
    const { modelId } = node.config
    if (modelId === undefined) return Effect.fail(new NodeError({ message: "config.modelId is missing." }))
    // Providers require the last message to have the role `user` or `tool`.
    const last = this.#messages.at(-1)?.role ?? "assistant"
    if (last === "assistant") this.#messages.push({ role: "user", content: "(It is your turn.)" })
    const settings = { ...node.config, modelId }
    const request = Effect.succeed({
      instructions,
      context: { state: this.#contextState, messages: [] },
      messages: [],
      tools,
    })
    const answer = planned.isAnswer && !executor.item
    return runTurnStep(this.#task, { plan, settings, answer, streams: run.recorder.streams, request })
  }
}

const buildInstructions = ({ value, context }: MachineSnapshot, { descriptions }: MachineModelBrief) =>
  [...descriptions, GUIDANCE, `State: ${JSON.stringify(value)}\nContext: ${JSON.stringify(context)}`].join("\n\n")

/** The events as tools, by names that a provider accepts. */
function buildEventTools({ events }: MachineModelBrief): Map<string, EventTool> {
  const tools = new Map<string, EventTool>()
  for (const { name, description, parameters } of events) {
    const toolName = name.replace(/[^\w-]/g, "_").slice(0, 60)
    const isObject = (parameters.type ?? "object") === "object"
    const schema = isObject ? parameters : wrapInObjectSchema("value", parameters)
    tools.set(tools.has(toolName) ? `${toolName}_${tools.size}` : toolName, {
      description,
      // The machine checks the payload, where the author's patterns run in the sandbox.
      inputSchema: fromJsonSchema(schema, async (value) => ({ value })),
      toEvent: (args) => {
        const payload = isObject || !isRecord(args) ? args : args.value
        return { kind: "event", name, payload, byModel: true }
      },
    })
  }
  return tools
}
