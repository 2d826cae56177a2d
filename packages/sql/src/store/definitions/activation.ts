import * as Effect from "effect/Effect"
import { WEBHOOK_TRIGGER } from "#internal/core"
import { sql } from "../../db/sql.ts"
import { Storage } from "../Store.ts"
import type { Definition } from "./lifecycle.ts"
import { iterateRawNodes, readAssignments } from "./overview.ts"

/** Whether, and when, a workflow starts without being named in a start. */
export interface Activation {
  readonly paused: boolean
  /** Whether it has a schedule, a webhook, a subscription or an assignment, which pausing stops. */
  readonly isAutomatic: boolean
  /** The next tick of its schedule. It is null without a schedule, and while the workflow is paused or archived. */
  readonly nextRunAt: number | null
  /** The kinds of event for which `emit` starts it. */
  readonly assignedTriggers: readonly string[]
}

/** Returns the function from a workflow and its latest graph to its `Activation`. `workflowId` narrows what is read. */
export const readActivations = Effect.fnUntraced(function* (workflowId?: string) {
  const schedules = yield* (yield* Storage).rows<{ id: string; nextAt: number }>(
    sql`SELECT workflow_id AS id, next_at AS nextAt FROM wf_schedule
      WHERE ${workflowId === undefined ? sql`TRUE` : sql`workflow_id = ${workflowId}`}`,
  )
  const ticks = new Map(schedules.map(({ id, nextAt }) => [id, nextAt]))
  const getAssignedTriggers = yield* readAssignments()
  return ({ id, paused, archived }: Definition, graph: unknown): Activation => {
    const trigger = iterateRawNodes(graph).find(
      ({ kind, config }) => kind === "trigger" && config.triggerKind !== "iteration_item",
    )?.config
    const assignedTriggers = getAssignedTriggers(id)
    const isListening = trigger?.triggerKind === WEBHOOK_TRIGGER || trigger?.subscribe === true
    return {
      paused,
      isAutomatic: ticks.has(id) || isListening || assignedTriggers.length > 0,
      nextRunAt: paused || archived ? null : (ticks.get(id) ?? null),
      assignedTriggers,
    }
  }
})
