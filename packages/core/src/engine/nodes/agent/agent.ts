import type { FileUIPart } from "ai"
import * as Effect from "effect/Effect"
import { extractAnswer, getAnswerSchema } from "../../../agent/answer.ts"
import { ActiveAgent } from "./ActiveAgent.ts"
import type { AgentSpec } from "../../../graph/agent-config.ts"
import { listUserMessages } from "../../../agent/user-messages.ts"
import { SINGLE_CALL } from "../../../durable/policy.ts"
import type { RunThread } from "../../state/RunThread.ts"
import { ThreadMember } from "./ThreadMember.ts"
import { runAgentTurns, type TurnPlan } from "../../../agent/loop.ts"
import {
  type AgentInputs,
  type AnyMessage,
  describeMessage,
  buildInitialMessages,
  toModelMessages,
} from "../../../agent/initial-messages.ts"
import { findReachedLimit } from "../../../agent/turn-limits.ts"
import {
  addUsage,
  listCallParts,
  describeRound,
  NO_USAGE,
  getTurnText,
  type Round,
  type Turn,
} from "../../../agent/transcript.ts"
import { logForNode } from "../../driver/GraphExecutor.ts"
import { getErrorMessage, NodeError } from "../../../values/errors.ts"
import { resolveBinding, resolveBindings } from "../../../graph/bindings.ts"
import { readKey } from "../../../values/path.ts"
import { fillTemplate } from "../../../values/template.ts"
import { readsChatInput } from "../../state/unanswered.ts"
import { checkInput } from "./in-code.ts"
import { prepareTools } from "./tools.ts"
import type { NodeRunner, NodeTask } from "../../driver/NodeRunners.ts"
import { type PreparedTurn, runTurnStep } from "../turn-step.ts"

export const runAgent: NodeRunner<"agent"> = Effect.fnUntraced(function* (task) {
  const { run, step, planned, executor } = task
  if (executor.item && run.thread && task.node.config.useThread)
    return yield* new NodeError({ message: "config.useThread cannot be true inside an iteration or a loop." })
  const thread = planned.usesThread && !executor.item ? run.thread : undefined
  const ownAgent = yield* ActiveAgent.create(task)
  const { spec } = ownAgent
  const inputs = resolveInputs(task, spec, thread)
  const initialMessages = buildInitialMessages(spec, inputs)
  const meta = {
    model: spec.modelId,
    systemPrompt: initialMessages.instructions,
    messages: initialMessages.messages.map(describeMessage),
    ...spec.identity,
    steps: [] as ReturnType<typeof describeRound>[],
    totalUsage: NO_USAGE,
  }
  step.meta = meta
  let agent = ownAgent.handoffs.size > 0 ? yield* resumeHandoffs(ownAgent, thread) : ownAgent
  const member = thread && new ThreadMember(thread)
  const takeTurn = createTurnRunner(task, spec, inputs, member)
  /** Each agent has its own limits, which count from its first round. */
  let ownRounds: Round[] = []
  let handoffCount = 0
  const listEarlierMessages = async () => [
    ...(member?.context.messages ?? []),
    ...(await toModelMessages(initialMessages.messages, [])),
  ]

  const loop = runAgentTurns({
    path: step.path,
    prepareTurn: () =>
      Effect.sync(() => {
        const limit = findReachedLimit(agent.spec, ownRounds)
        if (limit === "tokens") step.meta!.stoppedOnTokenBudget = true
        if (limit === "context") step.meta!.stoppedOnContextLimit = true
        if (limit) return { toolChoice: "none" }
        const requiresTool = agent.hasTools && ownRounds.length === 0 && agent.spec.requireToolFirstTurn
        return { toolChoice: requiresTool ? "required" : undefined }
      }),
    takeTurn: (plan) => takeTurn(agent, plan),
    callTool: (plan) => agent.callTool({ ...plan, listEarlierMessages }, handoffCount),
    onRound(round) {
      meta.steps.push(describeRound(round, meta.steps.length))
      meta.totalUsage = addUsage(meta.totalUsage, round.turn.usage)
      member?.addRound(round)
      if (!round.turn.compaction) ownRounds.push(round)
      const name = agent.findHandoffName(round)
      if (name === undefined) return Effect.void
      return Effect.map(agent.followHandoff(name), (next) => {
        agent = next!
        ownRounds = []
        handoffCount++
        step.meta!.handoffs = agent.handoffNames
        thread?.saveHandoffs(task.node.id, agent.handoffNames)
      })
    },
  })
  const { rounds } = yield* member
    ? Effect.onExit(loop, (exit) => Effect.sync(() => member.leave(exit._tag === "Success")))
    : loop
  return extractAnswer(spec.output, rounds)
})

/** The agent that last received the conversation in `thread`. If a handoff no longer exists, the one before it. */
const resumeHandoffs = Effect.fnUntraced(function* (ownAgent: ActiveAgent, thread: RunThread | undefined) {
  const { run, node, step } = ownAgent.task
  // A step, so that a repair and a replay without the thread begin with the same agent.
  const names = yield* run.durable.step(`${step.path}/handoffs`, SINGLE_CALL, () =>
    Effect.succeed((readKey(thread?.view.handoffs, node.id) ?? []) as readonly string[]),
  )
  let agent = ownAgent
  for (const name of names) {
    const next = yield* agent.followHandoff(name)
    if (!next) break
    agent = next
    step.meta!.handoffs = agent.handoffNames
  }
  return agent
})

function resolveInputs(
  { run, node: { config }, input, outputs }: NodeTask<"agent">,
  { inputKind }: AgentSpec,
  thread: RunThread | undefined,
): AgentInputs {
  const bound = Object.entries(config.inputs).map(([name, binding]) => [name, resolveBinding(binding, outputs)])
  const conversation =
    inputKind === "conversation" &&
    (config.conversation ? resolveBinding(config.conversation, outputs) : thread && listUserMessages(input))
  return {
    variables: { ...run.context.promptVariables, ...Object.fromEntries(bound) },
    subject: inputKind === "input" ? input : conversation || undefined,
  }
}

/** Makes each turn a step. Models, tools, blobs and images are all fetched inside it. */
function createTurnRunner(
  task: NodeTask<"agent">,
  spec: AgentSpec,
  inputs: AgentInputs,
  member: ThreadMember | undefined,
) {
  const { run, executor, node, planned, outputs } = task
  const images = Object.entries(resolveBindings(node.config.imageInputs, outputs)).filter(([, value]) => value !== null)
  const { code } = node.config
  const schema = (code && run.getToolEntry(code.id).outputSchema) || getAnswerSchema(spec.output)
  const answer = planned.isAnswer && !executor.item && !schema
  const streams = run.recorder.streams && (node.config.stream ?? (answer && spec.identity !== undefined))
  let initialMessages: Turn["opening"]
  const prepared = new Map<ActiveAgent, PreparedTurn>()
  const prepare = (agent: ActiveAgent) =>
    Effect.map(
      prepareAgent(task, agent, { ...spec, prompt: agent.spec.prompt }, inputs, images, member),
      (agentRequest) => {
        const request = { ...agentRequest, schema }
        // The thread's next run must see these messages, and they cannot be rebuilt from the turns.
        if (member) initialMessages = request.messages
        if (!run.spec.depsPerStep) prepared.set(agent, request)
        return request
      },
    )

  return (agent: ActiveAgent, plan: TurnPlan) =>
    runTurnStep(task, {
      plan,
      settings: agent.spec,
      answer,
      streams,
      request: Effect.suspend(() => (prepared.has(agent) ? Effect.succeed(prepared.get(agent)!) : prepare(agent))),
      finish(finishedTurn) {
        logAgentProgress(task, finishedTurn, agent)
        return plan.number === 0 && initialMessages ? { ...finishedTurn, opening: initialMessages } : finishedTurn
      },
    })
}

/** The instructions, messages and tools of `agent`. `spec` is the node's own, with that agent's prompt. */
const prepareAgent = Effect.fnUntraced(function* (
  task: NodeTask<"agent">,
  agent: ActiveAgent,
  spec: AgentSpec,
  inputs: AgentInputs,
  images: readonly (readonly [name: string, value: unknown])[],
  member: ThreadMember | undefined,
) {
  const { run, planned } = task
  const session = yield* run.getSession()
  const checkedInputs = yield* checkInput(task, yield* run.blobs.expand(inputs, session))
  const { instructions, messages } = buildInitialMessages(spec, checkedInputs)
  // A ref stays in the message, and is resolved for each turn: its URL may expire.
  const attached = yield* Effect.forEach(images, ([name, value]) => run.blobs.checkImage(name, value))
  const tools = yield* prepareTools(run, session, agent.toolIdsByName, agent.declaredTools)
  const converted = yield* Effect.tryPromise({
    try: () => toModelMessages(messages, [...listMissingFiles(messages, member?.attachments), ...attached]),
    catch: (thrown) =>
      new NodeError({ message: `The agent's messages cannot be sent to a model: ${getErrorMessage(thrown)}` }),
  })
  if (member?.isFirst && !readsChatInput(planned, task.input)) member.saveUnanswered(converted)
  return { instructions, context: member?.context, messages: converted, ...tools }
})

/** Those of a user's `attachments` that the node's input has not brought along. */
const listMissingFiles = (messages: readonly AnyMessage[], attachments: readonly FileUIPart[] = []) =>
  attachments.filter(
    ({ url }) =>
      !messages.some(
        (message) => "parts" in message && message.parts.some((part) => "url" in part && part.url === url),
      ),
  )

/** Logs an agent's reasoning and tool calls as progress, if `informUser.mode` is `dynamic`. */
function logAgentProgress(task: NodeTask<"agent">, turn: Turn, agent: ActiveAgent): void {
  const { informUser } = task.node
  if (informUser.mode !== "dynamic") return
  const reasoning = getTurnText(turn, "reasoning").trim()
  if (informUser.reasoning && reasoning) logForNode(task, "progress", reasoning)
  for (const { toolName, input } of informUser.tools ? listCallParts(turn) : []) {
    const label = task.run.tools.get(agent.resolveToolId(toolName))?.statusLabel
    const getValue = (name: string) => readKey(input, name)
    if (label) logForNode(task, "progress", fillTemplate(label, getValue))
  }
}
