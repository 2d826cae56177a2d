import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { RunError } from "../../../values/errors.ts"
import type { NodeCheckpoints } from "../../driver/NodeCheckpoints.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"
import type {
  MachineFailed,
  MachineHost,
  MachineInput,
  MachineSnapshot,
  MachineStep,
  MachineToolCall,
  Statechart,
} from "../../../machine/protocol.ts"
import { Conversation, type ConversationState } from "./Conversation.ts"
import { evaluateGuard } from "./guards.ts"
import { MachineTools } from "./MachineTools.ts"
import { type MachineMeta, MachineTrace } from "./MachineTrace.ts"

/** What is sent here while a `meta.ai` state waits goes to the model, unless the machine has an event of this name. */
const MESSAGE_CHANNEL = "message"

/** The failures of a call that `onError` receives. Any other is the run's, or leaves the call's outcome unknown. */
const isToolFailure = (error: RunError) =>
  ["ToolError", "ToolDeniedError", "ValueError"].includes(error._tag) ||
  (error._tag === "ToolSchemaError" && error.side === "input")

/** What guards and tools see as `event.error`, beside its message. */
const getErrorFields = (error: RunError) => ({
  _tag: error._tag,
  ...(error._tag === "ToolError" && { reason: error.reason }),
})

type Failure = RunError | MachineFailed

/** A replay goes through this many inputs at most, unless the conversation is long. Each may cost some guards. */
const INPUTS_PER_CHECKPOINT = 8
/** A checkpoint copies the conversation. Spacing them by its length keeps their total size linear in it. */
const MESSAGES_PER_INPUT = 8

/** All that a machine needs to continue without its earlier outcomes. */
export interface MachineProgress {
  readonly snapshot: MachineSnapshot
  readonly deadlines: readonly (readonly [timerId: string, dueAt: number])[]
  readonly inputCount: number
  readonly waitCount: number
  readonly conversation: ConversationState
  readonly meta: MachineMeta
}

/** Drives a statechart for one node. A replay steps it again from its latest checkpoint. */
export class MachineRun {
  readonly #task: NodeTask<"machine">
  readonly #chart: Statechart
  readonly #checkpoints: NodeCheckpoints<MachineProgress>
  readonly #tools: MachineTools
  readonly #trace: MachineTrace
  readonly #conversation: Conversation
  readonly #host: MachineHost<RunError, never>
  readonly #events: readonly string[]
  /** When each running timer is due. */
  readonly #deadlines: Map<string, number>
  /** The invocations that have started and whose outcome has not been taken, by key. */
  readonly #calls = new Map<string, Fiber.Fiber<MachineInput, RunError>>()
  #step!: Pick<MachineStep, "snapshot" | "next">
  /** The waits, invocations and model turns that have ended. */
  #inputCount: number
  #checkpointIndex: number
  #waitCount: number

  constructor(
    task: NodeTask<"machine">,
    chart: Statechart,
    checkpoints: NodeCheckpoints<MachineProgress>,
    stored?: MachineProgress,
  ) {
    this.#task = task
    this.#chart = chart
    this.#checkpoints = checkpoints
    this.#tools = new MachineTools(task)
    this.#trace = new MachineTrace(task, stored?.meta)
    this.#conversation = new Conversation(task, stored?.conversation)
    this.#deadlines = new Map(stored?.deadlines)
    this.#inputCount = this.#checkpointIndex = stored?.inputCount ?? 0
    this.#waitCount = stored?.waitCount ?? 0
    if (stored) this.#step = { snapshot: stored.snapshot, next: chart.getNextWork(stored.snapshot) }
    this.#events = Object.keys(task.node.config.definition.events ?? {})
    this.#host = { guard: (request) => evaluateGuard(task, request), action: (call) => this.#tools.call(call) }
  }

  /** Runs the machine until it ends, and returns `{value, context}`. */
  runToEnd(): Effect.Effect<unknown, Failure> {
    return Effect.gen({ self: this }, function* () {
      const ended = yield* Effect.exit(this.#loop())
      this.#tools.close()
      yield* Fiber.awaitAll([...this.#calls.values()])
      return yield* ended
    })
  }

  #loop(): Effect.Effect<unknown, Failure> {
    return Effect.gen({ self: this }, function* () {
      if (this.#inputCount === 0) this.#applyStep(yield* this.#chart.start(this.#task.input, this.#host))
      for (; ; this.#inputCount++) {
        const { next, snapshot } = this.#step
        if (next.kind === "done") return next.output
        if (this.#isCheckpointDue()) yield* this.#saveCheckpoint()
        if (next.kind === "invoke") yield* this.#send(yield* this.#invoke(next.call))
        else if (!next.model || this.#conversation.hasReplied) yield* this.#wait(next.model !== undefined)
        else yield* this.#conversation.runRound(snapshot, next.model, (input) => this.#send(input))
      }
    })
  }

  #isCheckpointDue(): boolean {
    const interval = Math.max(INPUTS_PER_CHECKPOINT, this.#conversation.getState().messages.length / MESSAGES_PER_INPUT)
    if (this.#inputCount - this.#checkpointIndex < interval) return false
    // The outcome of a call that a timer has overtaken is never taken.
    for (const [key, fiber] of this.#calls) if (fiber.pollUnsafe() && !this.#isNeeded(key)) this.#calls.delete(key)
    return this.#calls.size === 0
  }

  #saveCheckpoint(): Effect.Effect<void> {
    this.#checkpointIndex = this.#inputCount
    return this.#checkpoints.save(this.#inputCount, {
      snapshot: this.#step.snapshot,
      deadlines: [...this.#deadlines],
      inputCount: this.#inputCount,
      waitCount: this.#waitCount,
      conversation: this.#conversation.getState(),
      meta: this.#trace.meta,
    })
  }

  #isNeeded(callKey: string): boolean {
    return this.#step.snapshot.invocations.some(({ key }) => key === callKey)
  }

  /** Sends `input` to the machine, and returns the reason if it was ignored. */
  #send(input: MachineInput): Effect.Effect<string | undefined, Failure> {
    if (input.kind === "timer") this.#deadlines.delete(input.id)
    return Effect.map(this.#chart.step(this.#step.snapshot, input, this.#host), (step) => {
      this.#applyStep(step, input.kind === "event" ? input.name : undefined)
      return step.ignored?.message
    })
  }

  #applyStep(step: MachineStep, event?: string): void {
    this.#step = step
    this.#trace.record(step, event)
    this.#tools.cancelUnneededWaits()
    if (step.taken.length > 0) this.#conversation.hasReplied = false
    for (const { id } of step.timersCancelled) this.#deadlines.delete(id)
    for (const { id, delayMs } of step.timersStarted) this.#deadlines.set(id, this.#task.run.durable.now() + delayMs)
  }

  #findEarliestTimer(): { readonly id: string; readonly dueAt: number } | undefined {
    let first: { id: string; dueAt: number } | undefined
    for (const [id, dueAt] of this.#deadlines) if (!first || dueAt < first.dueAt) first = { id, dueAt }
    return first
  }

  /** Waits for the next event, or for the first timer. The timer is the wait's deadline, so the earlier one wins. */
  #wait(isListening: boolean): Effect.Effect<void, Failure> {
    return Effect.gen({ self: this }, function* () {
      const { run, step, node } = this.#task
      const timer = this.#findEarliestTimer()
      const acceptsMessages = isListening && !this.#events.includes(MESSAGE_CHANNEL)
      const [received] = yield* run.durable.receive(`${step.path}/wait:${this.#waitCount++}`, {
        channels: acceptsMessages ? [...this.#events, MESSAGE_CHANNEL] : this.#events,
        timeoutMs: timer && timer.dueAt - run.clock.currentTimeMillisUnsafe(),
      })
      this.#conversation.resetTurnCount()
      if (!received) return yield* Effect.asVoid(this.#send({ kind: "timer", id: timer!.id }))
      const { channel: name, payload } = received
      const isEvent = this.#events.includes(name)
      const rejection = isEvent ? yield* this.#send({ kind: "event", name, payload }) : undefined
      if (rejection === undefined && node.config.modelId !== undefined) this.#conversation.addEvent(name, payload)
    })
  }

  /** The call's outcome, or the first timer if that is due sooner. Events stay in their queue meanwhile. */
  #invoke(call: MachineToolCall): Effect.Effect<MachineInput, RunError> {
    return Effect.gen({ self: this }, function* () {
      const { run, step } = this.#task
      const fiber =
        this.#calls.get(call.key) ?? (yield* Effect.forkChild(this.#getOutcome(call), { startImmediately: true }))
      this.#calls.set(call.key, fiber)
      const timer = this.#findEarliestTimer()
      let input: MachineInput
      if (timer && !fiber.pollUnsafe()) {
        const key = `${step.path}/wait:${this.#waitCount++}`
        const due = Effect.as(run.durable.sleep(key, { until: timer.dueAt }), { kind: "timer", id: timer.id } as const)
        input = yield* Effect.raceFirst(Fiber.join(fiber), due)
        if (input.kind === "timer") return input
        run.durable.abandon(key)
      } else input = yield* Fiber.join(fiber)
      this.#calls.delete(call.key)
      return input
    })
  }

  #getOutcome(call: MachineToolCall): Effect.Effect<MachineInput, RunError> {
    const { key } = call
    return Effect.matchEffect(
      this.#tools.call(call, () => this.#isNeeded(key)),
      {
        onSuccess: (output) => Effect.succeed({ kind: "invoke-done", key, output } as const),
        onFailure: (error) =>
          isToolFailure(error)
            ? Effect.succeed({
                kind: "invoke-error",
                key,
                message: error.message,
                fields: getErrorFields(error),
              } as const)
            : Effect.fail(error),
      },
    )
  }
}
