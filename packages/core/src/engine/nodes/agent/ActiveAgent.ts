import * as Effect from "effect/Effect"
import type { DeclaredTool } from "../../../agent/declarations.ts"
import type { CallPlan } from "../../../agent/loop.ts"
import { type CallResult, listCallParts, type Round } from "../../../agent/transcript.ts"
import { SINGLE_CALL } from "../../../durable/policy.ts"
import { type AgentSpec, resolveAgentSpec } from "../../../graph/agent-config.ts"
import { NodeError, type RunError } from "../../../values/errors.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"
import { createCallRunner } from "./calls.ts"
import { buildDelegates, type Delegate } from "./delegates.ts"
import { buildHandoffs, type Handoff, MAX_HANDOFFS } from "./handoffs.ts"
import { listToolIdsByName, withCodeDelegates, wrapNonObjectInputs } from "./in-code.ts"

function resolveSpec(task: NodeTask<"agent">): AgentSpec {
  const { run, node } = task
  let spec = withCodeDelegates(task, resolveAgentSpec(node, run.spec.manifest, run.context))
  if (spec.inputKind === "input" && node.config.conversation) spec = { ...spec, inputKind: "conversation" }
  return run.context.freezeTools ? { ...spec, toolIds: [], subAgents: { ...spec.subAgents, targets: [] } } : spec
}

/** The agent that takes a node's turns: the node's own, or one that has received the conversation. */
export class ActiveAgent {
  readonly task: NodeTask<"agent">
  readonly spec: AgentSpec
  /** The agent that handed the conversation to this one. */
  readonly previous: ActiveAgent | undefined
  /** The handoffs that lead here from the node's own agent. */
  readonly handoffNames: readonly string[]
  readonly handoffs: ReadonlyMap<string, Handoff>
  readonly toolIdsByName: readonly (readonly [name: string, id: string])[]
  readonly #toolIds: ReadonlyMap<string, string>
  readonly #delegates: ReadonlyMap<string, Delegate>
  readonly #makeCall: ReturnType<typeof createCallRunner>

  static readonly create = Effect.fnUntraced(function* (
    task: NodeTask<"agent">,
    origin?: { readonly previous: ActiveAgent; readonly name: string },
  ): Effect.fn.Return<ActiveAgent, RunError> {
    const spec = resolveSpec(task)
    const targets = spec.subAgents.targets.filter(({ isHandoff }) => !isHandoff)
    return new ActiveAgent(task, spec, yield* wrapNonObjectInputs(task, buildDelegates(task.run, targets)), origin)
  })

  private constructor(
    task: NodeTask<"agent">,
    spec: AgentSpec,
    delegates: ReadonlyMap<string, Delegate>,
    origin: { readonly previous: ActiveAgent; readonly name: string } | undefined,
  ) {
    this.task = task
    this.spec = spec
    this.previous = origin?.previous
    this.handoffNames = origin ? [...origin.previous.handoffNames, origin.name] : []
    const targets = spec.subAgents.targets.filter(({ isHandoff }) => isHandoff)
    this.handoffs = buildHandoffs(task, targets, origin !== undefined)
    this.toolIdsByName = listToolIdsByName(task, spec)
    this.#toolIds = new Map(this.toolIdsByName)
    this.#delegates = delegates
    this.#makeCall = createCallRunner(task.run, spec, delegates)
  }

  get hasTools(): boolean {
    return this.spec.toolIds.length + this.spec.subAgents.targets.length > 0
  }

  /** The tools that are not in the registry. */
  get declaredTools(): ReadonlyMap<string, DeclaredTool> {
    return this.handoffs.size > 0
      ? new Map<string, DeclaredTool>([...this.#delegates, ...this.handoffs])
      : this.#delegates
  }

  /** The id of the tool that the model knows by this name. */
  resolveToolId(name: string): string {
    return this.#toolIds.get(name) ?? name
  }

  /** Makes a call, after `handoffCount` handoffs in this node. */
  callTool(plan: CallPlan, handoffCount: number): Effect.Effect<CallResult, RunError> {
    const { call, agentStep } = plan
    if (this.handoffs.has(call.toolName)) return this.#recordHandoff(plan, handoffCount)
    const toolId = this.resolveToolId(call.toolName)
    if (toolId === call.toolName) return this.#makeCall(plan)
    return this.#makeCall({ ...plan, call: { ...call, toolName: toolId }, agentStep: { ...agentStep, toolId } })
  }

  /** The name of the handoff that succeeded in `round`, if one did. */
  findHandoffName({ turn, results }: Round): string | undefined {
    if (this.handoffs.size === 0) return undefined
    return listCallParts(turn).find(
      ({ toolName }, index) => this.handoffs.has(toolName) && results[index] && !results[index].error,
    )?.toolName
  }

  /** The agent that the handoff `name` leads to, or `undefined` if this one has no such handoff. */
  followHandoff(name: string): Effect.Effect<ActiveAgent | undefined, RunError> {
    const handoff = this.handoffs.get(name)
    if (!handoff?.node) return Effect.succeed(handoff && this.previous)
    return ActiveAgent.create({ ...this.task, node: handoff.node }, { previous: this, name })
  }

  #recordHandoff({ key, turn, agentStep }: CallPlan, handoffCount: number): Effect.Effect<CallResult, RunError> {
    const firstIndex = listCallParts(turn).findIndex(
      ({ toolName }, index) => this.handoffs.has(toolName) && !turn.rejected?.[index],
    )
    const message =
      handoffCount >= MAX_HANDOFFS
        ? `The conversation has been transferred ${MAX_HANDOFFS} times. Answer it yourself.`
        : firstIndex !== agentStep.index && "The conversation was transferred by an earlier call."
    const step = this.task.run.durable.step(key, { ...SINGLE_CALL, agentStep: { ...agentStep, isHandoff: true } }, () =>
      message
        ? Effect.fail(new NodeError({ message }))
        : Effect.succeed({ output: "The conversation has been transferred to you. Continue it." }),
    )
    return Effect.catchTag(step, "NodeError", ({ _tag, message }) => Effect.succeed({ error: { _tag, message } }))
  }
}
