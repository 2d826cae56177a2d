import * as Effect from "effect/Effect"
import {
  listAgentShapeProblems,
  compileGraph,
  compileGraphInSlices,
  decodeAgentConfig,
  type GraphInvalidError,
  listReferences,
  listShapeProblems,
  runInSlices,
} from "#internal/core"
import { ScheduleError } from "../../db/errors.ts"
import * as tables from "../../db/schema/definitions.ts"
import { findReservedTrigger } from "./reserved-triggers.ts"
import type { Kind } from "./lifecycle.ts"
import { buildScheduleWrites } from "./schedule.ts"
import { buildSubscriptionWrite } from "./subscriptions.ts"

/** How stored workflows are kept and checked. */
export const WORKFLOW: Kind = {
  name: "workflow",
  entity: tables.wfWorkflow,
  version: tables.wfWorkflowVersion,
  draft: tables.wfWorkflowDraft,
  listShapeProblems: (graph) => runInSlices(() => listShapeProblems(graph)),
  compile(graph) {
    const forgery = findReservedTrigger(graph)
    if (forgery) return Effect.fail(forgery)
    return Effect.mapError(compileGraphInSlices(graph), (error) => {
      const { problems } = error
      const isSchedule =
        problems.length > 0 && problems.every(({ field }) => field === "config.cron" || field === "config.timezone")
      return isSchedule
        ? new ScheduleError({ problems, message: problems.map(({ message }) => message).join(" ") })
        : error
    })
  },
  buildPublicationWrites(graph, id, now) {
    const { config } = compileGraph(graph).plan.trigger.node
    return [...buildScheduleWrites(id, config, now), buildSubscriptionWrite(id, config)]
  },
  listReferences: (graph) => listReferences(compileGraph(graph)),
}

/** How stored agents are kept and checked. */
export const AGENT: Kind = {
  name: "agent",
  entity: tables.wfAgent,
  version: tables.wfAgentVersion,
  draft: tables.wfAgentDraft,
  listShapeProblems: (config) => Effect.sync(() => listAgentShapeProblems(config)),
  compile: (config, name) =>
    Effect.as(
      Effect.try({ try: () => decodeAgentConfig(config, name), catch: (thrown) => thrown as GraphInvalidError }),
      config,
    ),
  listReferences: (config) => decodeAgentConfig(config, "").subAgents.targets,
}
