import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { buildManifest, type CompiledGraph, createRemoteEntry, newId } from "#internal/core"
import { type AgentConfigInput, type ManifestEntry, type StepRecord, ToolRegistry } from "weft-sdk/engine"
import { InvalidRequestError } from "weft-sdk/storage"
import {
  AccessPolicy,
  createNotFoundError,
  findConnectionTools,
  freezeConnectionTools,
  Storage,
  WorkerConfig,
} from "#internal/sql"
import { checkRunModels, findFrozen } from "#internal/sql/features"
import type { Caller, Identity } from "../access/Caller.ts"
import { Cost, Count, Id, Json, JsonObject, createObjectSchema, optional, Variables } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { buildSingleNodeGraph, runOneNode } from "./in-memory.ts"
import { runStoredPreview, toPreviewFailure } from "./preview-run.ts"
import { START_ERRORS } from "./run-control.ts"
import { computeStepCosts, RunStatus } from "./views.ts"

type PreviewContext = Identity & { readonly promptVariables: Readonly<Record<string, string>> }

/** The run's context, from the values that the playground collected. */
const resolveContext = Effect.fnUntraced(function* (caller: Caller, values: Readonly<Record<string, string>> = {}) {
  const { subjectId, correlationId, actorId, ...promptVariables } = values
  return { ...(yield* caller.resolveIdentity({ subjectId, correlationId, actorId })), promptVariables }
})

const toLiteral = (value: unknown) => ({ kind: "literal", value })

/** The steps of a workflow in code are internal: alone, they would skip the approvals around them. */
const getPublicTool = Effect.fnUntraced(function* (toolId: string) {
  const registered = (yield* ToolRegistry).get(toolId)
  const [connected] = registered ? [] : yield* findConnectionTools(yield* Storage, [toolId])
  const tool = connected ? createRemoteEntry(connected) : registered
  return tool && !tool.internal ? tool : yield* createNotFoundError("tool", toolId)
})

/** Runs an agent whose tools are all simulated. It changes nothing, so it is not stored and its approvals are granted. */
const runSimulatedPreview = Effect.fnUntraced(function* (
  graph: CompiledGraph,
  agent: ManifestEntry & { readonly kind: "agent" },
  context: PreviewContext,
  env: unknown,
) {
  const definitions = yield* buildManifest(graph, (ref) =>
    ref.id === agent.id ? Effect.succeed(agent) : findFrozen(ref),
  )
  const manifest = yield* freezeConnectionTools(graph, definitions, [{}])
  yield* checkRunModels(yield* Storage, graph, manifest, {})
  const [id, createdAt, { queue }] = [newId(), yield* Clock.currentTimeMillis, yield* WorkerConfig]
  // The caller is waiting, so the model's retries do not outlast an outage.
  const executionOverride = { retries: { limit: 3 } }
  const settings = { context: { simulate: true } }
  yield* (yield* AccessPolicy).checkStart({
    ...context,
    id,
    rootRunId: id,
    graph,
    manifest,
    settings,
    queue,
    createdAt,
  })
  const request = {
    ...context,
    graph,
    manifest: manifest.entries,
    env,
    simulate: true,
    approve: () => true,
    executionOverride,
  }
  const result = yield* Effect.mapError(runOneNode(request), (error) => toPreviewFailure(error))
  return { ...result, runId: null, status: "completed" as const, waitIds: [] }
})

const getDurationMs = (step: StepRecord | undefined) => (step ? step.finishedAt! - step.startedAt : 0)

const resultFields = {
  /** Unless this is `completed`, the run is still active, `output` is null and `durationMs` is 0. */
  status: RunStatus,
  /** The approvals, reconciliations and messages that the run waits for. */
  waitIds: Schema.Array(Id),
  output: Json,
  durationMs: Count,
}
const PREVIEW_ERRORS = ["PreviewFailedError", ...START_ERRORS] as const

export const playgroundMethods = {
  runToolPreview: method({
    summary:
      "Executes a tool in a stored run. Responds when the run has ended or has an open wait, such as an approval.",
    scope: "definitions:edit",
    params: { toolId: Id, args: JsonObject, context: optional(Variables) },
    result: Schema.Struct({ runId: Id, ...resultFields, args: JsonObject }),
    errors: PREVIEW_ERRORS,
    handle: Effect.fnUntraced(function* ({ toolId, args, context }, { caller }) {
      yield* caller.requireScope(["runs:trigger"], "Really calling a tool")
      const tool = yield* getPublicTool(toolId)
      const runContext = yield* resolveContext(caller, context)
      const known: Record<string, unknown> = { ...runContext.promptVariables, ...runContext }
      const missing = tool.requiresContext?.find((key) => !known[key])
      if (missing)
        return yield* new InvalidRequestError({
          message: `params.context.${missing} is missing, and the tool needs it.`,
        })
      const graph = buildSingleNodeGraph({
        kind: "tool",
        label: toolId,
        config: { toolId, args: Record.map(args, toLiteral) },
      })
      const { step, ...result } = yield* runStoredPreview(caller, toolId, { graph, ...runContext })
      return { ...result, args, durationMs: getDurationMs(step) }
    }),
  }),

  runAgentPreview: method({
    summary:
      "Runs an unsaved agent once. Its tools are simulated, apart from those in liveToolIds, which make it a stored run.",
    scope: "definitions:edit",
    params: {
      config: createObjectSchema<AgentConfigInput>("An agent's config."),
      /** One user message, instead of `messages` or the agent's `userPrompt`. Also sets the variable `input`. */
      input: optional(Schema.String),
      promptVariables: optional(Variables),
      /** AI SDK UI messages, for a conversation agent. */
      messages: optional(Schema.Array(Json)),
      liveToolIds: optional(Schema.Array(Id)),
      context: optional(Variables),
    },
    result: Schema.Struct({ runId: Schema.NullOr(Id), ...resultFields, meta: JsonObject, costUsd: Cost }),
    errors: PREVIEW_ERRORS,
    handle: Effect.fnUntraced(function* (
      { config: written, input, promptVariables, messages, liveToolIds = [], context },
      { caller, env },
    ) {
      if (liveToolIds.length > 0) yield* caller.requireScope(["runs:trigger"], "liveToolIds")
      yield* Effect.forEach(liveToolIds, getPublicTool)
      const { promptVariables: contextVariables, ...identity } = yield* resolveContext(caller, context)
      const runContext = {
        ...identity,
        promptVariables: { ...contextVariables, ...promptVariables, ...(input && { input }) },
      }
      const isTask = written.inputKind !== "conversation"
      const usesInput = typeof written.userPrompt === "string" && written.userPrompt.includes("${input}")
      const config = isTask && input && !usesInput ? { ...written, userPrompt: "${input}" } : written
      const turns = [...(messages ?? []), ...(input ? [{ role: "user", parts: [{ type: "text", text: input }] }] : [])]
      const id = "(preview)"
      const entry: ManifestEntry & { readonly kind: "agent" } = {
        kind: "agent",
        id,
        versionId: id,
        versionNumber: 0,
        pinnedVersion: null,
        name: "Preview",
        config,
      }
      const graph = buildSingleNodeGraph({
        kind: "agent",
        label: "Preview",
        config: { agentId: id, conversation: isTask ? undefined : toLiteral(turns) },
      })
      const { step, ...result } =
        liveToolIds.length === 0
          ? yield* runSimulatedPreview(graph, entry, runContext, env)
          : yield* runStoredPreview(caller, "an agent", {
              ...runContext,
              graph,
              manifest: [entry],
              simulate: true,
              liveToolIds,
            })
      const costUsd = step ? (yield* computeStepCosts([step]))(step) : null
      return { ...result, meta: step?.meta ?? {}, durationMs: getDurationMs(step), costUsd }
    }),
  }),
}
