import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Manifest } from "./manifest.ts"
import { GraphInvalidError, NodeError } from "../values/errors.ts"
import { decodeWithIssues } from "../values/schema-issues.ts"
import { AgentOutput } from "./kinds/agent.ts"
import { MODEL_SETTING_FIELDS, MODEL_SETTING_NAMES, pickModelSettings } from "./kinds/model-settings.ts"
import type { GraphNode } from "./schema.ts"
import { integer, withDefault } from "../values/schema-fields.ts"

const SubAgentTarget = Schema.Struct({
  kind: Schema.Literals(["agent", "workflow"]),
  id: Schema.NonEmptyString,
  version: withDefault(Schema.NullOr(integer(1)), null),
  toolName: Schema.optional(Schema.String),
  label: Schema.optional(Schema.String),
  /** Passes the conversation to the agent, instead of giving it a task. */
  isHandoff: Schema.optional(Schema.Boolean),
})
export type SubAgentTarget = typeof SubAgentTarget.Type

/** The settings of a stored agent. */
export const agentConfigSchema = Schema.Struct({
  modelId: Schema.NonEmptyString,
  ...MODEL_SETTING_FIELDS,
  prompt: Schema.NonEmptyString,
  inputKind: withDefault(Schema.Literals(["task", "conversation"]), "task"),
  userPrompt: withDefault(Schema.String, ""),
  toolIds: withDefault(Schema.Array(Schema.NonEmptyString), []),
  maxTurns: withDefault(integer(1, 100), 5),
  requireToolFirstTurn: withDefault(Schema.Boolean, false),
  toolTokenBudget: withDefault(Schema.NullOr(integer(1000)), null),
  answerReservePercent: withDefault(Schema.Finite.check(Schema.isBetween({ minimum: 2, maximum: 50 })), 10),
  output: withDefault(AgentOutput, { kind: "text" }),
  subAgents: withDefault(
    Schema.Struct({
      targets: withDefault(Schema.Array(SubAgentTarget), []),
      maxConcurrent: withDefault(integer(1, 20), 4),
      maxSpawns: withDefault(integer(1, 50), 10),
    }),
    {},
  ),
})
/** A stored agent's settings, with their defaults filled in. */
export type AgentConfig = typeof agentConfigSchema.Type
/** A stored agent's settings as an author writes them, with defaults left out. */
export type AgentConfigInput = typeof agentConfigSchema.Encoded

/** Fills in an agent's defaults, or throws a `GraphInvalidError` that lists its problems. */
export function decodeAgentConfig(json: unknown, name: string): AgentConfig {
  const createError = (issues: readonly { field: string; message: string }[]) =>
    GraphInvalidError.of(issues.map(({ field, message }) => ({ field, message: `Agent "${name}": ${message}` })))
  const config = Result.getOrThrowWith(decodeWithIssues(agentConfigSchema, json, { closed: true }), createError)
  if (config.inputKind === "conversation" || config.userPrompt.trim()) return config
  throw createError([
    { field: "userPrompt", message: "userPrompt must not be blank: it is a task agent's only message." },
  ])
}

/** Of an agent's settings, the ones that stop it from being saved as a draft. */
export const listAgentShapeProblems = (json: unknown) =>
  Result.match(decodeWithIssues(agentConfigSchema, json, { closed: false }), {
    onSuccess: () => [],
    onFailure: (issues) => issues.filter(({ wrongType }) => wrongType),
  })

/** An agent as the loop needs it, whichever way it was written. `input` takes its messages from the node's input. */
export type AgentSpec = Omit<AgentConfig, "inputKind"> & {
  readonly inputKind: AgentConfig["inputKind"] | "input"
  readonly contextLength?: number | undefined
  readonly identity?: { readonly agentId: string; readonly agentVersion: number }
}

/** Replaces the settings of every agent in a run. */
export interface AgentOverride {
  readonly config?: AgentConfigInput
  readonly modelId?: string
  readonly prompt?: string
}
export type Overrides = { readonly agentOverride?: AgentOverride | undefined }

const NO_MODEL_SETTINGS = Object.fromEntries(MODEL_SETTING_NAMES.map((name) => [name, undefined]))

export function overrideConfig<Spec extends AgentSpec>(spec: Spec, { agentOverride }: Overrides): Spec {
  if (!agentOverride) return spec
  const { config, modelId, prompt } = agentOverride
  const base = config ? { ...spec, ...NO_MODEL_SETTINGS, ...decodeAgentConfig(config, "override") } : spec
  // A run that tries one model must not get the answer of another.
  const model = modelId !== undefined && modelId !== base.modelId && { modelId, fallbackModelIds: undefined }
  const contextLength = (modelId ?? base.modelId) === spec.modelId ? spec.contextLength : undefined
  return { ...base, ...model, contextLength, prompt: prompt ?? base.prompt }
}

const DEFAULTS = decodeAgentConfig({ modelId: "-", prompt: "-", inputKind: "conversation" }, "")

/** The agent that a node runs. Throws if the manifest lacks a stored one. */
export function resolveAgentSpec({ config }: GraphNode<"agent">, manifest: Manifest, context: Overrides): AgentSpec {
  const { agentId, version, modelId, systemPrompt = "", toolIds = [], maxSteps = DEFAULTS.maxTurns, schema } = config
  if (modelId !== undefined) {
    const output = config.output ?? (schema ? { kind: "object", schema } : DEFAULTS.output)
    const inline = { modelId, prompt: systemPrompt, toolIds, maxTurns: maxSteps, output, ...pickModelSettings(config) }
    const targets = (config.handoffs ?? []).map(
      ({ agentId: id, ...target }) => ({ ...target, kind: "agent", id, isHandoff: true }) as const,
    )
    const subAgents = { ...DEFAULTS.subAgents, targets }
    return overrideConfig<AgentSpec>({ ...DEFAULTS, ...inline, subAgents, inputKind: "input" }, context)
  }
  const frozen = manifest.agent(agentId, version)
  if (!frozen) {
    const which = version === null ? `published agent "${agentId}"` : `version ${version} of the agent "${agentId}"`
    throw new NodeError({ message: agentId ? `There is no ${which}.` : "No agent is chosen." })
  }
  const identity = { agentId, agentVersion: frozen.versionNumber }
  return overrideConfig({ ...frozen.config, contextLength: frozen.contextLength, identity }, context)
}
