import * as Effect from "effect/Effect"
import { type AgentSpec, resolveAgentSpec, overrideConfig } from "../../graph/agent-config.ts"
import { describeUngatedTool } from "../../agent/provider-tools.ts"
import {
  GraphInvalidError,
  OutputContractError,
  type Problem,
  TriggerInputError,
  toRunError,
} from "../../values/errors.ts"
import { listAnswerSchemaProblems } from "../../graph/kinds/answer-schema.ts"
import { WEBHOOK_TRIGGER } from "../../graph/kinds/webhook.ts"
import { getDefinitionId, isCodeTrigger } from "../../values/code-id.ts"
import type { CompiledGraph } from "../../graph/compile.ts"
import { listRegisteredToolIds } from "../../graph/machine/registered-tools.ts"
import { isErrorEdge } from "../../graph/decisions.ts"
import { iterateNodes } from "../../graph/plan.ts"
import { createProblem } from "../../graph/problem.ts"
import { getCompensation, getDescriptor, getSubgraph } from "../../graph/schema.ts"
import { withHostTimeout } from "../../values/host-call.ts"
import type { RunContext, TriggerEntry } from "../../services/config.ts"
import { Host } from "../../services/Host.ts"
import { ModelProvider } from "../../services/ModelProvider.ts"
import { ToolRegistry } from "../../services/ToolRegistry.ts"
import { fromJsonSchema, parseWith } from "../../values/host-schema.ts"
import { isOversized, OVERSIZED } from "../../values/json-size.ts"
import { isRecord, toStored } from "../../values/json.ts"
import { suggestName } from "../../values/suggest.ts"
import type { Manifest } from "../../graph/manifest.ts"
import { buildsProviderTool } from "./provider-tools.ts"

/** Each tool or model that a run may use, with a function that locates a problem at its first use. */
type Uses = Map<string, (message: string) => Problem>

/** A node or a stored agent that names tools and models. */
interface Dependent {
  readonly isCode: boolean
  readonly locate: (field: string, message: string) => Problem
}

/** The tools and models that a run may use, in its graph and in all that it calls. */
export function collectDependencies(
  graph: CompiledGraph,
  manifest: Manifest,
  context: Omit<RunContext, "triggerKind">,
) {
  const [tools, models]: [Uses, Uses] = [new Map(), new Map()]
  /** The models that are more than a fallback. */
  const primaryModels: Uses = new Map()
  /** Uses of a definition's code from outside, which would get around the approvals and branches before it. */
  const foreignCodeUses: Problem[] = []
  const add = (uses: Uses, id: string, field: string, dependent: Dependent) => {
    if (!dependent.isCode && isCodeTrigger(id)) {
      const fix = "Call that workflow with a workflow node."
      foreignCodeUses.push(
        dependent.locate(field, `"${id}" belongs to "${getDefinitionId(id)}", which is defined in code. ${fix}`),
      )
    }
    if (!uses.has(id)) uses.set(id, (message) => dependent.locate(field, message))
  }
  const addModels = (
    { modelId, fallbackModelIds = [] }: Partial<Pick<AgentSpec, "modelId" | "fallbackModelIds">>,
    dependent: Dependent,
  ) => {
    if (modelId) add(models, modelId, "modelId", dependent)
    if (modelId) add(primaryModels, modelId, "modelId", dependent)
    for (const id of fallbackModelIds) add(models, id, "fallbackModelIds", dependent)
  }
  const addAgent = (spec: AgentSpec, dependent: Dependent) => {
    addModels(spec, dependent)
    for (const id of context.freezeTools ? [] : spec.toolIds) add(tools, id, "toolIds", dependent)
  }
  const addGraph = ({ dependents, plan }: CompiledGraph, within: string) => {
    const isCode = isCodeTrigger(plan.trigger.node.config.triggerKind)
    for (const node of dependents) {
      const dependent: Dependent = {
        isCode,
        locate: (field, message) => createProblem(node, within, `config.${field}: ${message}`, `config.${field}`),
      }
      const [field, toolId] = getDescriptor(node.kind).getRegistryEntry?.(node.config) ?? []
      if (field && toolId !== undefined) add(tools, toolId, field, dependent)
      const compensation = getCompensation(node)
      if (compensation?.toolId) add(tools, compensation.toolId, "compensation.toolId", dependent)
      if (node.kind === "machine")
        for (const [field, id] of listRegisteredToolIds(node.config.definition)) add(tools, id, field, dependent)
      if (node.kind === "machine") addModels(node.config, dependent)
      if (node.kind === "agent" && node.config.modelId) addAgent(resolveAgentSpec(node, manifest, context), dependent)
    }
  }
  addGraph(graph, "")
  for (const frozen of manifest.all()) {
    const locate: Dependent["locate"] = (field, message) => ({
      message: `Agent "${frozen.name}": ${field}: ${message}`,
      field,
    })
    if (frozen.kind === "workflow") addGraph(frozen.compiled, ` in the workflow "${frozen.name}"`)
    else addAgent(overrideConfig(frozen.config, context), { isCode: false, locate })
  }
  return { tools, models, primaryModels, foreignCodeUses }
}

/** Describes why the registry has no entry for `toolId`, and how to restore it. */
export function describeMissing(toolId: string): string {
  const definition = getDefinitionId(toolId)
  if (definition === undefined) return `there is no tool "${toolId}".`
  const part = toolId.split("/")[1]
  return part === undefined
    ? `"${definition}" is defined in code that is not registered here. Add it to \`definitions\`.`
    : `the registered code of "${definition}" has no "${part}". Deploy code that has it.`
}

/** Rejects a graph that names a tool or a model which the host lacks. Returns the ids of the required tools. */
export const checkAgainstHost = Effect.fnUntraced(function* (
  graph: CompiledGraph,
  manifest: Manifest,
  context: RunContext,
) {
  const [registry, provider] = [yield* ToolRegistry, yield* ModelProvider]
  const { tools, models, foreignCodeUses } = yield* Effect.try({
    try: () => collectDependencies(graph, manifest, context),
    catch: (thrown) => thrown as GraphInvalidError,
  })
  const problems = foreignCodeUses.concat(
    manifest.entries.length > 0 ? listUndecidedEdges(graph, manifest, context) : [],
  )
  problems.push(...findAnswerSchemaProblems(manifest, context))
  if (graph.storesCheckpoints) problems.push(...(yield* listConditionProblems(graph)))
  for (const [id, locate] of tools) {
    const entry = registry.get(id)
    if (!entry && manifest.hasTool(id)) {
      tools.delete(id)
      continue
    }
    if (entry?.needsApproval && (yield* buildsProviderTool(entry, context)))
      problems.push(locate(describeUngatedTool(id)))
    if (entry) continue
    const publicToolIds = isCodeTrigger(id) ? [] : [...registry.keys()].filter((other) => !isCodeTrigger(other))
    problems.push(locate(describeMissing(id) + suggestName(id, publicToolIds)))
  }
  for (const [id, locate] of models) {
    const lookup = yield* Effect.result(withHostTimeout(`getModel("${id}")`, provider.get(id, context)))
    if (lookup._tag === "Failure") problems.push(locate(`the model "${id}" is unknown: ${lookup.failure.message}`))
  }
  if (problems.length > 0) return yield* GraphInvalidError.of(problems)
  return [...tools.keys()]
})

/** A loop's `until` is first evaluated after a pass, which may have written. */
function listConditionProblems({ graph }: CompiledGraph): Effect.Effect<Problem[]> {
  const loops = [...iterateNodes(graph)].filter((node) => node.kind === "loop").filter(({ config }) => config.until)
  if (loops.length === 0) return Effect.succeed([])
  return Effect.map(
    Effect.promise(() => import("../../graph/expressions/check.ts")),
    ({ findExpressionProblem }) =>
      loops.flatMap((node) => {
        const problem = findExpressionProblem(node.config.until!, "config.until", { isCondition: true })
        return problem ? [createProblem(node, "", problem, "config.until")] : []
      }),
  )
}

/** An inline agent's schema is checked with its graph. This checks those of the stored agents. */
const findAnswerSchemaProblems = (manifest: Manifest, context: RunContext): Problem[] =>
  manifest.all().flatMap((frozen) => {
    const output = frozen.kind === "agent" ? overrideConfig(frozen.config, context).output : undefined
    const problems = output?.kind === "object" ? listAnswerSchemaProblems(output.schema) : []
    return problems.map((problem) => ({ message: `Agent "${frozen.name}": output: ${problem}`, field: "output" }))
  })

/** Only now is it known whether a stored agent answers yes or no. */
function listUndecidedEdges({ graph }: CompiledGraph, manifest: Manifest, context: RunContext): Problem[] {
  const graphs = [graph, ...[...iterateNodes(graph)].flatMap((node) => getSubgraph(node) ?? [])]
  return graphs.flatMap(({ nodes, edges }) => {
    const routed = new Set(
      edges.filter((edge) => edge.condition !== null && !isErrorEdge(edge)).map(({ source }) => source),
    )
    return nodes.flatMap((node) => {
      const frozen =
        node.kind === "agent" && routed.has(node.id) && manifest.agent(node.config.agentId, node.config.version)
      if (!frozen || overrideConfig(frozen.config, context).output.kind === "boolean") return []
      return [
        createProblem(node, "", `its edges have conditions, but the agent "${frozen.name}" does not answer yes or no.`),
      ]
    })
  })
}

/** The trigger's output: the run's input, as its kind of trigger reads it. */
export const parseTriggerInput = Effect.fnUntraced(function* (graph: CompiledGraph, input: unknown, now: number) {
  const { node } = graph.plan.trigger
  const { triggerKind } = node.config
  const createInputError = (message: string) =>
    new TriggerInputError({ nodeId: node.id, message: createProblem(node, "", message).message })
  const { triggers } = yield* Host
  const entry = triggers.get(triggerKind)
  let parsed = input
  if (triggerKind === "manual") parsed = input === undefined ? {} : input
  else if (triggerKind === "periodic") parsed = { scheduledAt: (isRecord(input) && input.scheduledAt) || new Date(now) }
  else if (entry) {
    // A schema takes far longer than this to read a large value.
    if (isOversized(input)) return yield* createInputError(`input cannot be stored: ${OVERSIZED}.`)
    const definition = getDefinitionId(triggerKind)
    const fix = definition ? ". Change the input, or the definition's input schema." : ""
    const createSchemaError = (issues: string) =>
      createInputError(`the input for "${definition ?? triggerKind}" is not valid: ${issues}${fix}`)
    // A schedule passes a Date, but a definition's input has the ISO 8601 string.
    const tick = node.config.cron !== undefined && isRecord(input) && input.scheduledAt
    const given = definition && tick instanceof Date ? { scheduledAt: tick.toISOString() } : input
    parsed = yield* Effect.mapError(parseWith(entry.inputSchema, given), createSchemaError)
  } else if (triggerKind === WEBHOOK_TRIGGER) {
    if (input !== undefined && !isRecord(input))
      return yield* createInputError("the input of a webhook trigger must be { body, query, headers }.")
    parsed = { body: null, query: {}, headers: {}, ...input }
  } else if (triggerKind !== "iteration_item") {
    return yield* createInputError(
      `config.triggerKind: there is no trigger "${triggerKind}".${suggestName(triggerKind, ["manual", ...triggers.keys()])}`,
    )
  }
  const stored = yield* Effect.try({
    try: () => toStored(parsed, "input"),
    catch: (thrown) => createInputError(toRunError(thrown).message),
  })
  if (node.config.inputSchema) yield* checkTriggerSchema(graph, stored)
  return stored
})

/** Checks a JSON `input` against the trigger node's own `inputSchema`, which needs nothing from the host. */
export function checkTriggerSchema(graph: CompiledGraph, input: unknown): Effect.Effect<unknown, TriggerInputError> {
  const { node } = graph.plan.trigger
  const { triggerKind, inputSchema } = node.config
  if (!inputSchema) return Effect.void
  const [name, value] = triggerKind === WEBHOOK_TRIGGER && isRecord(input) ? ["body", input.body] : ["input", input]
  return Effect.mapError(parseWith(fromJsonSchema(inputSchema), value), (issues) => {
    const { message } = createProblem(node, "", `the ${name} does not satisfy config.inputSchema: ${issues}`)
    return new TriggerInputError({ nodeId: node.id, message })
  })
}

/** The run's result: an Output's value, as the trigger's contract reads it. */
export const parseResult = (contract: NonNullable<TriggerEntry["outputContractSchema"]>, value: unknown) =>
  parseWith(contract, toStored(value, "result")).pipe(
    Effect.mapError(
      (issues) =>
        new OutputContractError({
          message: `The result violates the trigger's contract: ${issues}. Change what the last node returns, or the output schema.`,
        }),
    ),
    Effect.map((parsed) => toStored(parsed, "result")),
  )
