import { type FinishReason, isStepCount, type ModelMessage, type OutputInterface } from "ai"
import * as Effect from "effect/Effect"
import {
  addUsage,
  NO_USAGE,
  takeTurn,
  type TurnRequest,
  runAgentTurns,
  extractAnswer,
  askModel,
  type Async,
  type BuiltTool,
  callHost,
  listCallParts,
  describeRound,
  describeUngatedTool,
  findIncompleteReply,
  fromJsonSchema,
  type HostSchema,
  isProviderExecuted,
  isRunError,
  joinReplyText,
  logError,
  getErrorMessage,
  MODEL_TURN,
  ModelError,
  newId,
  reviveError,
  type Round,
  startsAtMostOnce,
  storeError,
  type TurnPlan,
} from "#internal/core"
import { makeSteps } from "../steps/WorkflowSteps.ts"
import { createConfigError } from "../workspace/bindings.ts"
import { createCallRunner } from "./calls.ts"
import { ChunkWriter } from "./ChunkWriter.ts"
import { getDeclaredRecovery, recordIntent, resolveStepConfig } from "./recovery.ts"
import { type AgentOptions, type AgentResult, type AgentStep, LLM_TURN } from "./settings.ts"

const DEFAULT_TURNS = 20

/** Core's agent loop, with each turn and each call in a step of the host's own Workflow. */
export async function runAgent<Output>(
  options: AgentOptions<Output>,
  tools: ReadonlyMap<string, BuiltTool>,
): Promise<AgentResult<Output>> {
  const { model, step, prompt, writable, preventClose } = options
  if (!model) throw createConfigError("model", "An agent needs a model.")
  if (typeof step?.do !== "function")
    throw createConfigError("step", "An agent needs the step that is passed to the Workflow's run().")
  if (!prompt?.length) throw createConfigError("prompt", "An agent needs a prompt: a string, or an array of messages.")
  for (const [name, { native }] of tools) {
    if (isProviderExecuted(native) && native.needsApproval)
      throw createConfigError(`tools.${name}`, describeUngatedTool(name))
  }
  for (const name of Object.keys(typeof options.recovery === "object" ? options.recovery : {})) {
    if (!tools.has(name))
      throw createConfigError(`recovery.${name}`, `recovery names "${name}", which is not one of the tools.`)
  }
  const chunks = writable && new ChunkWriter(writable)
  try {
    return await Effect.runPromise(runConversation(options, tools, await toHostSchema(options.output), chunks))
  } catch (thrown) {
    throw isRunError(thrown) ? reviveError(storeError(thrown)) : thrown
  } finally {
    chunks?.release(!preventClose)
  }
}

const runConversation = Effect.fnUntraced(function* <Output>(
  options: AgentOptions<Output>,
  tools: ReadonlyMap<string, BuiltTool>,
  schema: HostSchema | undefined,
  chunks: ChunkWriter | undefined,
) {
  const {
    model,
    fallbackModels = [],
    system,
    prompt,
    name = "agent",
    toolChoice,
    stopWhen = isStepCount(DEFAULT_TURNS),
  } = options
  const steps = makeSteps(options.step, options)
  const initialMessages: readonly ModelMessage[] =
    typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt
  const repair = options.repair === false ? "none" : "invalid"
  const input = {
    instructions: system,
    messages: initialMessages,
    tools,
    schema,
    repair,
    settings: options,
    onDelta: chunks?.delta,
  } as const
  const models = new Map([
    ["model", model],
    ...fallbackModels.map((fallback, index) => [`fallback:${index}`, fallback] as const),
  ])
  let totalUsage = NO_USAGE
  const agentSteps: AgentStep[] = []
  const makeCall = createCallRunner(options, steps, chunks, initialMessages)
  const singleCallTool = [...tools].find(
    ([id, { native }]) =>
      isProviderExecuted(native) &&
      startsAtMostOnce({ id, description: "", recovery: getDeclaredRecovery(options, id) }, native),
  )?.[0]
  let turnId = ""

  const runTurnStep = Effect.fnUntraced(function* (plan: TurnPlan) {
    const { key, history, previousTurn } = plan
    const stepNumber = agentSteps.length
    if (!previousTurn?.compaction) {
      yield* invokeCallback("experimental_onStepStart", () =>
        options.experimental_onStepStart?.({ stepNumber, messages: [...initialMessages, ...history] }),
      )
    }
    // The provider may write during this turn, so only a request that it has rejected is sent again.
    const intent = singleCallTool === undefined ? undefined : yield* recordIntent(steps, key)
    let attemptCount = 0
    const attemptTurn = Effect.fnUntraced(function* (attempt: number) {
      attemptCount = attempt
      if (intent?.mayHaveStarted) {
        const message = `The model call was interrupted, and the provider may have executed "${singleCallTool}", so it was not made again.`
        return yield* new ModelError({ message, retryable: false })
      }
      if (intent) intent.mayHaveStarted = true
      // A compaction is part of the UI step of the reply that follows it.
      if (attempt > 1 || !previousTurn?.compaction) chunks?.startTurn(plan.number, attempt)
      let callCount = 0
      const call = (request: TurnRequest) =>
        Effect.suspend(() => {
          if (callCount++ > 0) chunks?.resetTurn()
          return askModel(request)
        })
      const turn = yield* takeTurn(
        { ...input, plan },
        {
          modelIds: [...models.keys()],
          getModel: (id) =>
            Effect.succeed({
              model: models.get(id)!,
              contextLength: id === "model" ? options.contextLength : undefined,
              call,
            }),
          hasUnknownOutcome: (error) =>
            intent !== undefined && error._tag === "ModelError" && error.mayHaveRun === true,
        },
      )
      if (chunks && !turn.compaction) yield* chunks.endTurn(turn)
      // A model's call ids are unique only within a conversation. This makes idempotency keys unique everywhere.
      return { id: newId(), turn }
    })
    const stored = yield* steps.do(key, attemptTurn, {
      ...resolveStepConfig(LLM_TURN, options.llmPolicy),
      retryIf(error) {
        if (error._tag !== "ModelError" || !error.retryable) return false
        if (intent) intent.mayHaveStarted = error.mayHaveRun === true
        return (
          error.isOutage === true ||
          options.llmPolicy?.retries !== undefined ||
          attemptCount <= MODEL_TURN.retries.limit
        )
      },
    })
    turnId = stored.id
    return stored.turn
  })

  const shouldStop = async () => {
    const conditions = agentSteps.length === 0 ? [] : [stopWhen].flat()
    return (await Promise.all(conditions.map(async (isMet) => isMet({ steps: agentSteps as never })))).includes(true)
  }

  const runToEnd = Effect.gen(function* () {
    yield* invokeCallback("experimental_onStart", () => options.experimental_onStart?.({ messages: initialMessages }))
    const { rounds, messages } = yield* runAgentTurns<Error>({
      path: name,
      prepareTurn: () => Effect.map(callHost("stopWhen", shouldStop), (isMet) => (isMet ? "stop" : { toolChoice })),
      takeTurn: runTurnStep,
      callTool(plan) {
        const tool = plan.call.providerExecuted ? undefined : tools.get(plan.call.toolName)
        return makeCall(plan, tool, `${turnId}:${plan.agentStep.index}`)
      },
      onRound(round) {
        totalUsage = addUsage(totalUsage, round.turn.usage)
        if (round.turn.compaction) return Effect.void
        agentSteps.push(toAgentStep(round, agentSteps.length))
        return invokeCallback("onStepEnd", () => options.onStepEnd?.(agentSteps.at(-1)!))
      },
    })
    const { turn } = rounds.at(-1)!
    const incomplete = listCallParts(turn).length === 0 && findIncompleteReply(turn)
    if (incomplete) return yield* incomplete
    const text = joinReplyText(rounds)
    const hasAnswer = options.output && listCallParts(turn).length === 0
    const parseAnswer = () => extractAnswer({ kind: "object", schema: {} }, rounds).output
    const output =
      hasAnswer && (schema ? yield* Effect.try({ try: parseAnswer, catch: (error) => error as Error }) : text)
    const { finishReason } = turn
    const result = { text, messages: [...initialMessages, ...messages], steps: agentSteps, totalUsage, finishReason }
    return hasAnswer ? { ...result, output: output as Output } : result
  })

  // The stream's last chunk is a step too, or a replay would send it again.
  const end = (chunk: Parameters<ChunkWriter["flush"]>[0]) =>
    chunks ? steps.do(`${name}/end`, chunks.flush(chunk)) : Effect.void
  const result: AgentResult<Output> = yield* Effect.tapError(runToEnd, ({ message }) =>
    end({ type: "error", errorText: message }),
  )
  yield* end({ type: "finish", finishReason: result.finishReason as FinishReason })
  yield* invokeCallback("onEnd", () => options.onEnd?.(result))
  return result
})

const invokeCallback = (name: string, callback: () => Async<void> | undefined) =>
  Effect.catch(callHost(name, callback), ({ message }) => logError(message))

function toAgentStep(round: Round, number: number): AgentStep {
  const { reasoning, toolCalls, ...described } = describeRound(round, number)
  return {
    ...described,
    reasoningText: reasoning,
    toolCalls: toolCalls.map(({ toolCallId, toolName, input }) => ({ toolCallId, toolName, input })),
    toolResults: toolCalls,
  }
}

/** An AI SDK output as a schema, whose own parser validates the answer. */
async function toHostSchema(output: OutputInterface | undefined): Promise<HostSchema | undefined> {
  const format = await output?.responseFormat
  if (!output || format?.type !== "json") return undefined
  return fromJsonSchema({ ...format.schema }, async (value) => {
    try {
      return { value: (await output.parseCompleteOutput({ text: JSON.stringify(value) }, {} as never)) as unknown }
    } catch (thrown) {
      return { issues: [{ message: getErrorMessage((thrown as Error).cause ?? thrown) }] }
    }
  })
}
