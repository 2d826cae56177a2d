import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Definitions } from "weft-sdk/storage"
import { AGENT, WORKFLOW } from "#internal/sql"
import { countRuns, listDependents, listPublished, namesDefinition, readActivations } from "#internal/sql/features"
import { Count, Flag, Id, createObjectSchema, optional, Text, TextOrNull, TimeOrNull } from "../table/fields.ts"
import { command, method } from "../table/method.ts"
import { createLifecycleMethods, Entity, requireDefinition, requireEditable, toEntity } from "./lifecycle.ts"

/** A graph as its author wrote it: defaults are not filled in, and a draft may be unfinished. */
export interface WrittenGraph {
  readonly version: 1
  readonly nodes: readonly Readonly<Record<string, unknown>>[]
  readonly edges: readonly Readonly<Record<string, unknown>>[]
}
const Graph = createObjectSchema<WrittenGraph>("A workflow graph, as it was written.")

const lifecycle = createLifecycleMethods<
  "workflow",
  "graph",
  WrittenGraph,
  object,
  { readonly paused?: boolean | undefined }
>("workflow", "graph", Graph, { paused: optional(Flag) })

const Activation = Schema.Struct({
  paused: Flag,
  /** Whether it has a schedule, a webhook, a subscription or an assignment, which pausing stops. */
  isAutomatic: Flag,
  /** Null without a schedule, and while it is paused or archived. */
  nextRunAt: TimeOrNull,
  /** The kinds of event for which `emit` starts it. */
  assignedTriggers: Schema.Array(Text),
})

export const workflowMethods = {
  listWorkflows: method({
    summary: "The workflows, by name. Archived and hidden ones come only if asked for.",
    scope: "definitions:read",
    params: { includeArchived: optional(Flag), includeHidden: optional(Flag) },
    result: Schema.Array(
      Schema.Struct({
        ...Entity.fields,
        latestVersionNumber: Count,
        triggerKind: Text,
        ...Activation.fields,
        agents: Schema.Array(Schema.Struct({ id: Id, name: Text, icon: TextOrNull, color: TextOrNull })),
        /** These two omit test runs. They are the whole workspace's, so they are 0 and null for a caller that may not see all runs. */
        runCount: Count,
        lastRunAt: TimeOrNull,
      }),
    ),
    handle: Effect.fnUntraced(function* ({ includeArchived, includeHidden }, { caller }) {
      const [workflows, agents, getActivation] = yield* Effect.all([
        listPublished(WORKFLOW),
        listPublished(AGENT),
        readActivations(),
      ])
      const counts = caller.can("runs:inspect") && !caller.bounds ? yield* countRuns() : undefined
      return workflows
        .filter(({ archived, hidden }) => (includeArchived || !archived) && (includeHidden || !hidden))
        .map((workflow) => ({
          ...toEntity(workflow),
          ...(counts?.get(workflow.id) ?? { runCount: 0, lastRunAt: null }),
          latestVersionNumber: workflow.versionNumber,
          triggerKind: String((workflow.body as WrittenGraph).nodes.flatMap(getTriggerKind)[0]),
          ...getActivation(workflow, workflow.body),
          agents: agents
            .filter(namesDefinition("agent", workflow.body))
            .map(({ id, name, icon, color }) => ({ id, name, icon, color })),
        }))
    }),
  }),

  getWorkflow: lifecycle.get,
  createWorkflow: lifecycle.create,
  updateWorkflow: lifecycle.update,

  assignWorkflow: command({
    summary: "Assigns the workflow that emit starts for a trigger kind, replacing any earlier assignment.",
    scope: "definitions:edit",
    params: { workflowId: Id, triggerKind: Id },
    handle: ({ workflowId, triggerKind }, { caller }) =>
      Definitions.use(({ workflows }) => workflows.assign(workflowId, triggerKind, caller.userId)),
  }),

  pauseWorkflow: command({
    summary: "Stops the workflow's schedule, webhook and events from starting it. Runs in flight continue.",
    scope: "definitions:edit",
    params: { workflowId: Id },
    errors: ["ConflictError"],
    handle: ({ workflowId }) => Definitions.use(({ workflows }) => workflows.pause(workflowId)),
  }),

  resumeWorkflow: command({
    summary: "Ends a pause. The ticks, deliveries and events that the workflow missed start no run.",
    scope: "definitions:edit",
    params: { workflowId: Id },
    errors: ["ConflictError"],
    handle: ({ workflowId }) => Definitions.use(({ workflows }) => workflows.resume(workflowId)),
  }),

  getWorkflowActivation: method({
    summary: "Whether the workflow starts automatically, whether it is paused, and its next scheduled run.",
    scope: "definitions:read",
    params: { workflowId: Id },
    result: Activation,
    handle: ({ workflowId }) => Definitions.use(({ workflows }) => workflows.getActivation(workflowId)),
  }),

  listWorkflowDependents: method({
    summary: "The workflows and agents that call the workflow, in a draft too, and the eval sets that test it.",
    scope: "definitions:read",
    params: { workflowId: Id },
    result: Schema.Array(
      Schema.Struct({ kind: Schema.Literals(["workflow", "agent", "eval set"]), id: Id, name: Text }),
    ),
    handle: ({ workflowId }) => Effect.flatMap(requireDefinition("workflow", workflowId), listDependents),
  }),

  duplicateWorkflow: method({
    summary: "Copies the workflow's latest version and its draft. The copy of an automatic workflow is paused.",
    scope: "definitions:edit",
    params: { workflowId: Id, name: Id },
    result: Schema.Struct({ workflowId: Id, slug: Id }),
    errors: ["GraphInvalidError", "ScheduleError", "ConflictError"],
    handle: Effect.fnUntraced(function* ({ workflowId, name }, { caller: { userId: by } }) {
      const workflows = yield* requireEditable("workflow", workflowId)
      const { description, icon, color, latest, draft } = yield* requireDefinition("workflow", workflowId)
      const { isAutomatic: paused } = yield* (yield* Definitions).workflows.getActivation(workflowId)
      const { id, slug } = yield* workflows.create({ name, description, icon, color, paused, body: latest.body, by })
      yield* workflows.saveDraft(id, draft.body, { by })
      return { workflowId: id, slug }
    }),
  }),

  deleteWorkflow: command({
    summary: "Deletes the workflow's versions, draft and triggers, and keeps its runs. It must have no dependents.",
    scope: "definitions:edit",
    params: { workflowId: Id },
    errors: ["ConflictError"],
    handle: ({ workflowId }) => Definitions.use(({ workflows }) => workflows.delete(workflowId)),
  }),

  updateDraft: lifecycle.saveDraft,
  discardDraft: lifecycle.discardDraft,
  saveVersion: lifecycle.publish,
  summarizeChanges: lifecycle.summarizeChanges,
  listVersions: lifecycle.listVersions,
  getVersion: lifecycle.getVersion,
}

const getTriggerKind = ({ kind, config }: WrittenGraph["nodes"][number]) =>
  kind === "trigger" ? [(config as { triggerKind: string }).triggerKind] : []
