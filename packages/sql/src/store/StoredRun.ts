import * as Effect from "effect/Effect"
import { cancelsGracefully, type CompiledGraph, getStableKey, type Manifest } from "#internal/core"
import type { RunContext } from "weft-sdk/engine"
import type { StorageError } from "../db/errors.ts"
import { sql, type Statement } from "../db/sql.ts"
import type { Lease } from "./claim.ts"
import type { RunRow, RunSettings } from "./rows.ts"
import { decode, type Store } from "./Store.ts"
import type { NewMessage } from "./thread-writes.ts"

type Text = string | null | undefined

/** All that is fixed when a run starts. */
export interface StoredRun {
  readonly id: string
  readonly workspace: string | undefined
  readonly graph: CompiledGraph
  readonly manifest: Manifest
  readonly input: unknown
  readonly settings: RunSettings
  readonly queue: string
  /** The ids of the tools that it may call, as JSON. */
  readonly requiredToolIds: string
  readonly keyPrefix: string
  readonly rootRunId: string
  readonly createdAt: number
  readonly isEval?: boolean | undefined
  readonly concurrency?: { readonly key: string; readonly limit: number } | undefined
  readonly threadId?: Text
  /** Set only until the run is stored. A successor without one has the message of its source. */
  readonly message?: NewMessage | undefined
  readonly workflowId?: Text
  readonly workflowVersionId?: Text
  readonly subjectId?: Text
  readonly correlationId?: Text
  readonly actorId?: Text
  readonly traceId?: Text
  readonly label?: Text
  readonly idempotencyKey?: Text
  readonly parentRunId?: Text
  readonly sourceRunId?: Text
}

/** The trigger of an eval run. No host has it, so only Weft can start such a run. */
export const EVAL_TRIGGER = "weft:eval"
/** The same for a bulk job. It is also the subject and the concurrency key of every job. */
export const BULK_TRIGGER = "weft:bulk"

export const getRootThreadId = (run: StoredRun) => run.threadId ?? run.settings.rootThreadId

/** What the idempotency key of the step of `run` at `key` is made from. */
export const getStoredStableKey = ({ keyPrefix, settings }: StoredRun, key: string) =>
  getStableKey({ keyPrefix, forkOverrides: settings.redo }, key)

export const isTrial = (run: { readonly settings: Pick<StoredRun["settings"], "context"> }) =>
  run.settings.context.simulate === true

/** A trial as lists mean it. One with `liveToolIds` makes real calls, and must not be hidden. */
export const IS_SIMULATED = sql`(CASE WHEN is_trial THEN NOT coalesce(has_live_tools, instr(settings, '"liveToolIds":["') > 0) ELSE FALSE END)`

export const hasLiveTools = ({ context }: Pick<RunSettings, "context">) => (context.liveToolIds?.length ?? 0) > 0

/** Where `has_live_tools` is NULL, this is false only if it would be. */
export const MAY_HAVE_LIVE_TOOLS = sql`(instr(settings, '"liveToolIds":["') > 0 OR substr(settings, 1, 1) = '@')`

/** Stores a run as queued or, with a lease, as already claimed. It returns no row if the idempotency key is taken. */
export function insertRun(store: Store, run: StoredRun, lease?: Lease): Statement {
  const { id, graph, createdAt } = run
  const { context, repeatedToolIds } = run.settings
  return sql`INSERT INTO wf_run (id, status, epoch, owner, due_at, queue, needs, concurrency_key, concurrency_limit, thread_id,
      workflow_id, workflow_version_id, graph_hash, manifest_hash, trigger_kind, subject_id, correlation_id, actor_id,
      trace_id, label, is_eval, is_trial, idempotency_key, key_prefix, root_run_id, parent_run_id, source_run_id,
      created_at, started_at, settings, input, cancels_gracefully, has_live_tools)
    VALUES (${id}, ${lease ? "running" : "queued"}, ${lease ? 1 : 0}, ${lease?.owner}, ${lease?.until ?? createdAt},
      ${run.queue}, ${run.requiredToolIds}, ${run.concurrency?.key}, ${run.concurrency?.limit}, ${run.threadId},
      ${run.workflowId}, ${run.workflowVersionId}, ${store.snapshots.getHash(graph)}, ${store.snapshots.getHash(run.manifest)},
      ${graph.plan.trigger.node.config.triggerKind}, ${run.subjectId}, ${run.correlationId}, ${run.actorId},
      ${run.traceId}, ${run.label}, ${run.isEval ?? false}, ${isTrial(run)}, ${run.idempotencyKey}, ${run.keyPrefix}, ${run.rootRunId},
      ${run.parentRunId}, ${run.sourceRunId}, ${createdAt}, ${lease ? createdAt : null},
      ${store.encode(run.settings, id)}, ${store.encode(run.input, id)},
      ${cancelsGracefully({ graph, manifest: run.manifest, context, repeatedToolIds })}, ${hasLiveTools(run.settings)})
    ON CONFLICT DO NOTHING RETURNING id, CASE WHEN owner IS NULL THEN id END AS run_id_to_wake`
}

export const loadStoredRun = Effect.fnUntraced(function* (
  store: Store,
  row: RunRow,
): Effect.fn.Return<StoredRun, StorageError> {
  yield* store.loadOffloadedValues([row], "input", "settings")
  return {
    id: row.id,
    workspace: store.workspace,
    graph: yield* store.snapshots.loadGraph(row.graph_hash),
    manifest: yield* store.snapshots.loadManifest(row.manifest_hash),
    input: decode(row.input),
    settings: decode(row.settings),
    queue: row.queue,
    requiredToolIds: row.needs,
    keyPrefix: row.key_prefix,
    rootRunId: row.root_run_id,
    createdAt: row.created_at,
    isEval: row.is_eval === 1,
    concurrency: row.concurrency_key === null ? undefined : { key: row.concurrency_key, limit: row.concurrency_limit! },
    threadId: row.thread_id,
    workflowId: row.workflow_id,
    workflowVersionId: row.workflow_version_id,
    subjectId: row.subject_id,
    correlationId: row.correlation_id,
    actorId: row.actor_id,
    traceId: row.trace_id,
    label: row.label,
    parentRunId: row.parent_run_id,
    sourceRunId: row.source_run_id,
  }
})

/** The context that the host's functions get for a stored run. */
export const buildRunContext = (run: StoredRun, env: unknown): RunContext => ({
  ...run.settings.context,
  triggerKind: run.graph.plan.trigger.node.config.triggerKind,
  runId: run.id,
  workspace: run.workspace,
  subjectId: run.subjectId ?? undefined,
  correlationId: run.correlationId ?? undefined,
  actorId: run.actorId ?? undefined,
  traceId: run.traceId ?? undefined,
  isEval: run.isEval || undefined,
  manifest: run.manifest.entries,
  env,
})

export const findRunRow = (store: Store, runId: string) =>
  Effect.map(store.rows<RunRow>(sql`SELECT * FROM wf_run WHERE id = ${runId}`), (rows) => rows.at(0))
