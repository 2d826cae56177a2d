// What later turns are sent of a run in which no model has answered. A guard or a redaction in front of the agent must
// hold for them too, so they get only what that agent was sent, or was certain to be sent.
import type { ModelMessage } from "ai"
import {
  findOutputText,
  isChatInput,
  listUserMessages,
  toUnansweredMessage,
  type UserMessage,
} from "../../agent/user-messages.ts"
import { listBindings } from "../../graph/bindings.ts"
import { iterateNodes, type Plan, type PlanNode } from "../../graph/plan.ts"

/** What is stored of such a run. */
export interface UnansweredRun {
  readonly plan: Plan
  readonly input: unknown
  /** The user's message, if it is not the input. Only the names of its files are used. */
  readonly message: UserMessage | undefined
  /** What `ThreadView.saveUnanswered` has stored. */
  readonly sentMessages: readonly ModelMessage[] | undefined
  readonly output: unknown
}

const WITHHELD_MESSAGE: ModelMessage = { role: "user", content: "[A message was not passed on to the assistant.]" }

/** Whether `planned` is an agent of the thread that is sent the run's `input`, a chat message, as it is. */
export const readsChatInput = ({ node, usesThread, incoming }: PlanNode, input: unknown) =>
  node.kind === "agent" && usesThread && incoming.every(({ from }) => from.sequence === 0) && isChatInput(input)

const hasModelNode = ({ graph }: Plan) =>
  iterateNodes(graph).some(({ kind }) => kind === "agent" || kind === "workflow" || kind === "machine")

/** Whether `input` is a chat message that no node of `plan` could reject or change on its way to a model. */
const isInputUnfiltered = (plan: Plan, input: unknown) =>
  plan.trigger.outgoing.some(({ to }) => readsChatInput(to, input)) || (isChatInput(input) && !hasModelNode(plan))

export const toUnansweredMessages = (messages: readonly ModelMessage[]) =>
  listUserMessages({ messages }).map(toUnansweredMessage)

/** Whether `text` is written in the graph, so that it cannot quote a message. */
const isLiteralText = ({ nodes }: Plan, text: string) =>
  nodes.some(({ node }) =>
    listBindings(node).some(([, binding]) =>
      binding.kind === "literal"
        ? findOutputText(binding.value) === text
        : binding.kind === "template" && binding.template === text,
    ),
  )

const hasExcludedAgent = ({ nodes }: Plan) =>
  nodes.some(({ node }) => node.kind === "agent" && node.config.useThread === false)

function listInputMessages({ input, message }: UnansweredRun): ModelMessage[] {
  const messages = listUserMessages(input)
  const { parts, ...last } = messages.pop()!
  const hasFiles = parts.some(({ type }) => type === "file")
  const files = hasFiles ? [] : (message?.parts.filter(({ type }) => type === "file") ?? [])
  return [...messages, { ...last, parts: [...parts, ...files] }].map(toUnansweredMessage)
}

/** The messages of `run`. If it has no `partialReplies`, its text output is its reply. */
export function listUnansweredMessages(run: UnansweredRun, partialReplies: readonly ModelMessage[]): ModelMessage[] {
  const { plan, input, output } = run
  if (!run.message && listUserMessages(input).length === 0) return [...partialReplies]
  const messages = run.sentMessages ?? (isInputUnfiltered(plan, input) ? listInputMessages(run) : undefined)
  const text = partialReplies.length === 0 && !hasExcludedAgent(plan) && findOutputText(output)
  const replies: readonly ModelMessage[] =
    text && (messages || isLiteralText(plan, text))
      ? [{ role: "assistant", content: [{ type: "text", text }] }]
      : partialReplies
  return [...(messages ?? [WITHHELD_MESSAGE]), ...replies]
}
