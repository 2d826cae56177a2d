import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { startDraftRun } from "#internal/sql/features"
import { GraphInput, Id, Json, optional } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { START_ERRORS, startAs, Started, startFields } from "./run-control.ts"

export const testRunMethods = {
  startTestRun: method({
    summary:
      "Runs a workflow's draft, or an unsaved graph. Reads are real, and writes are simulated unless simulate is false.",
    scope: "definitions:edit",
    params: {
      workflowId: Id,
      graph: optional(GraphInput),
      /** By node path, such as `each/draft`, outputs that stand in for running the node. Writes must be simulated. */
      pins: optional(Schema.Record(Schema.String, Json)),
      /** A node path. Only that node and its ancestors run. Writes must be simulated. */
      stopAfter: optional(Schema.NonEmptyString),
      ...startFields,
    },
    result: Started,
    errors: START_ERRORS,
    handle: Effect.fnUntraced(function* ({ workflowId, graph, pins, stopAfter, ...fields }, { caller }) {
      const { simulate = true, liveReads = simulate && !fields.fixtures } = fields
      if (!simulate) yield* caller.requireScope(["runs:trigger"], "A test run with real writes")
      return yield* startAs(caller, fields, (options) =>
        startDraftRun(workflowId, graph, { ...options, simulate, liveReads }, { pins, stopAfter }),
      )
    }),
  }),
}
