import * as Effect from "effect/Effect"
import { type GraphInvalidError, prepareTestGraph } from "#internal/core"
import { MAX_PINNED_BYTES } from "#internal/core/values"
import { AccessPolicy } from "../../store/AccessPolicy.ts"
import { sql } from "../../db/sql.ts"
import { Storage } from "../../store/Store.ts"
import { createNotFoundError, InvalidRequestError } from "../../db/errors.ts"
import { loadRun } from "../../store/inspect.ts"
import { Runs } from "../../runtime/Runs.ts"
import { type StartOptions, testOverridesByRequest } from "../../runtime/runs/start.ts"
import { Definitions } from "../../runtime/definitions/Definitions.ts"
import { rejectReservedTrigger } from "../../store/definitions/reserved-triggers.ts"

/** What a test run leaves out. A node path has the ids of the enclosing iterations and loops, then the node's: `each/draft`. */
export interface PartialRunOptions {
  /** By node path, outputs that stand in for running the node. */
  readonly pins?: Readonly<Record<string, unknown>> | undefined
  /** The path of a node. Only that node and its ancestors run. */
  readonly stopAfter?: string | undefined
}

const buildRequest = Effect.fnUntraced(function* (
  graph: object,
  options: StartOptions,
  { pins = {}, stopAfter }: PartialRunOptions,
) {
  const pinnedPaths = Object.keys(pins)
  if (pinnedPaths.length === 0 && stopAfter === undefined) return { label: "Test run", ...options, graph }
  // A pin can stand in for an approval, or for the data that one was based on.
  if (!options.simulate)
    return yield* new InvalidRequestError({
      message: "A test run with pins or stopAfter always simulates its writes, so simulate cannot be false.",
    })
  const byteCount = new TextEncoder().encode(JSON.stringify(pins)).length
  if (byteCount > MAX_PINNED_BYTES)
    return yield* new InvalidRequestError({
      message: `pins has ${byteCount} bytes of JSON, and the limit is ${MAX_PINNED_BYTES}.`,
    })
  const testGraph = yield* Effect.try({
    try: () => prepareTestGraph(graph, pinnedPaths, stopAfter),
    catch: (error) => error as GraphInvalidError,
  })
  const request = { label: "Test run", ...options, graph: testGraph }
  testOverridesByRequest.set(request, { pins })
  return request
})

/** Runs a workflow's draft, or an unsaved graph in its place. The run is listed under the workflow, with no version. */
export const startDraftRun = Effect.fnUntraced(function* (
  workflowId: string,
  graph: object | undefined,
  options: StartOptions,
  partial: PartialRunOptions = {},
) {
  const workflow = yield* (yield* Definitions).workflows.get(workflowId)
  if (!workflow) return yield* createNotFoundError("workflow", workflowId)
  if (graph || !workflow.definedInCode) yield* rejectReservedTrigger(graph ?? workflow.draft.body)
  const start = (yield* Runs).start(yield* buildRequest(graph ?? (workflow.draft.body as object), options, partial))
  const runId = yield* Effect.updateService(start, AccessPolicy, (policy): AccessPolicy => ({
    checkReferences: (references) => policy.checkReferences(references),
    checkStart: (run) => policy.checkStart({ ...run, workflowId: workflow.id }),
  }))
  yield* (yield* Storage).rows(sql`UPDATE wf_run SET workflow_id = ${workflow.id} WHERE id = ${runId}`, {
    runIds: [runId],
  })
  return runId
})

/** The paths of the nodes that a test run has pinned. */
export const listPinnedNodePaths = (runId: string) =>
  Effect.map(loadRun(runId), ({ run }) => Object.keys(run.settings.testOverrides?.pins ?? {}))
