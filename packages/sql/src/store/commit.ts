import * as Effect from "effect/Effect"
import { reduceStep, type Wait, type WaitEnding } from "#internal/core"
import { bindList, sql, Statement, withMerge } from "../db/sql.ts"
import { admitBacklog, admitNext } from "./admission.ts"
import { HAS_COST_CAP, listBudgetLocks, replaceReservation } from "./budget.ts"
import type { Change, StepChange } from "./changes.ts"
import type { Claim } from "./claim.ts"
import { insertInheritance } from "./create-run.ts"
import { answerWait, insertMessage } from "./inbox.ts"
import { propagateLateError } from "./late-errors.ts"
import { insertEntry, truncateErrorMessage } from "./rows.ts"
import type { Store } from "./Store.ts"
import { findRunRow, insertRun, type StoredRun } from "./StoredRun.ts"
import { closeWaits, terminate } from "./terminate.ts"
import { setThreadState, setUnansweredMessages } from "./thread-writes.ts"
import { setRunUsage } from "./usage.ts"

/**
 * Applies `changes` in one transaction, or fails with `PreconditionFailedError` if the run's epoch is no longer that
 * of `claim`. Values are encoded in this call, so running the returned Effect again writes the same rows.
 */
export function commitChanges(store: Store, claim: Claim, changes: readonly Change[]) {
  const { run, epoch } = claim
  const fence = sql`INSERT INTO wf_guard SELECT 1 FROM (VALUES (${run.id}, CAST(${epoch} AS bigint))) AS fence
    WHERE NOT EXISTS (SELECT 1 FROM every.wf_run WHERE id = column1 AND epoch = column2)`
  const statements = [withMerge("last", undefined, fence)]
  let childSnapshots: Set<StoredRun["graph" | "manifest"]> | undefined
  let keys: string[] | undefined
  let changesAdmission = false
  let endsModelTurn = false
  for (const change of changes) {
    if (change.type === "createChild") (childSnapshots ??= new Set()).add(change.child.graph).add(change.child.manifest)
    if (change.type === "finalizeReservation") (keys ??= []).push(...listBudgetLocks(change.reservation))
    endsModelTurn ||= change.type === "setUsage"
    changesAdmission ||= ADMISSION_CHANGES.has(change.type)
    const built = buildStatements(store, claim, change)
    if (built instanceof Statement) statements.push(built)
    else for (const statement of built) statements.push(statement)
  }
  if (childSnapshots) statements.push(...store.snapshots.buildGuards(...childSnapshots))
  // A run that was claimed before its workspace had a cap learns of it here, without a round trip.
  if (endsModelTurn) statements.push(withMerge("last", "", sql`SELECT 1 WHERE ${HAS_COST_CAP}`))
  const locks =
    changesAdmission || childSnapshots
      ? { runIds: [run.id], changesAdmission, keys }
      : { rootRunIds: [run.rootRunId], keys }
  const write = store.batch(statements, locks)
  const commit: Effect.Effect<void, Effect.Error<typeof write>> = endsModelTurn
    ? Effect.map(write, (results) => void (store.hasCostCap ||= results.at(-1)!.length > 0))
    : write
  if (!childSnapshots) return commit
  return Effect.asVoid(
    Effect.catchTag(commit, "PreconditionFailedError", (error) =>
      // Unless the run has another epoch, a snapshot was deleted with another run.
      Effect.flatMap(findRunRow(store, run.id), (row) =>
        row?.epoch === epoch ? Effect.andThen(store.snapshots.restore(...childSnapshots), commit) : Effect.fail(error),
      ),
    ),
  )
}

/** The changes that free a slot, or that write to a run that may be waiting for one. */
const ADMISSION_CHANGES = new Set<Change["type"]>(["suspend", "finish", "cancelChild", "answerParent"])

function buildStatements(store: Store, { run, waits }: Claim, change: Change): Statement | Statement[] {
  const { id } = run
  switch (change.type) {
    case "putStep":
      return upsertStep(store, id, change)
    case "appendEntry":
      return insertEntry(store, id, change.cursor, change.entry)
    case "appendEvents":
      return withMerge(
        "first",
        undefined,
        sql`INSERT INTO wf_run_log (run_id, cursor, events) VALUES (${id}, ${change.cursor}, ${store.encode(change.events, id)}) ON CONFLICT DO NOTHING`,
      )
    case "setUsage":
      return withMerge("first", `${id} ${change.modelId}`, setRunUsage(id, change.modelId, change.usage))
    case "setStatus":
      return sql`UPDATE wf_run SET status = ${change.status} WHERE id = ${id}`
    case "beginCompensation":
      return sql`UPDATE wf_run SET status = 'compensating', failure = ${store.encode(change.failure, id)} WHERE id = ${id}`
    case "setCompensation": {
      const { runId, path } = change.location
      return sql`UPDATE wf_run_step SET compensation = ${JSON.stringify(change.state)} WHERE run_id = ${runId} AND path = ${path}`
    }
    case "setReplayIndex":
      return sql`UPDATE wf_run SET replay_index = ${change.index && JSON.stringify(change.index)} WHERE id = ${id}`
    case "setFailedItemCount":
      // A replay counts from zero again.
      return sql`UPDATE wf_run SET failed_items = greatest(failed_items, ${change.count}) WHERE id = ${id}`
    case "setOutput":
      return sql`UPDATE wf_run SET output = ${store.encode(change.output, id)}, output_node_id = ${change.outputNodeId} WHERE id = ${id}`
    case "resetRecoveries":
      return sql`UPDATE wf_run SET recoveries = 0 WHERE id = ${id}`
    case "setThreadState":
      return setThreadState(store, id, change.handoffs, change.compaction)
    case "setUnansweredMessages":
      return setUnansweredMessages(store, id, change.messages)
    case "finalizeReservation":
      return replaceReservation(change.reservation, change.spend)
    case "openWait":
      return upsertWait(id, change.wait, change.at)
    case "closeWait":
      return closeWait(change.wait, change.ending)
    case "expireWait":
      return sql`UPDATE wf_wait SET status = 'expired' WHERE id = ${change.waitId} AND status = 'open'`
    case "markRead":
      return sql`UPDATE wf_message SET is_read = TRUE, payload = NULL WHERE id IN ${bindList(change.messageIds)}`
    case "sendMessage": {
      const { recipientId, address, payload, at, dedupeKey } = change
      return insertMessage(recipientId, address, store.encode(payload, recipientId), at, dedupeKey)
    }
    case "createChild": {
      const { child, inheritance } = change
      return [insertRun(store, child), ...(inheritance ? insertInheritance(store, child, inheritance) : [])]
    }
    case "cancelChild":
      return terminate(change.childId, change.error, change.at)
    case "answerParent":
      return answerWait(id, "child", store.encode(change.answer, run.parentRunId!), change.at)
    case "enqueueCallback":
      return sql`INSERT INTO wf_callback (id, run_id, queue, callback, due_at)
        VALUES (${change.id}, ${id}, ${run.queue}, ${change.callback}, ${change.at}) ON CONFLICT DO NOTHING`
    case "extendLease":
      return sql`UPDATE wf_run SET due_at = ${change.until} WHERE id = ${id}`
    case "suspend": {
      const { lastMessageId, wakeAt, at } = change
      // The run stays due if an unread message has an id above `lastMessageId`. Otherwise its wake-up would be lost.
      const update = sql`UPDATE wf_run SET owner = NULL, recoveries = 0, due_at = CASE
          WHEN EXISTS (SELECT 1 FROM wf_message WHERE run_id = ${id} AND id > ${lastMessageId} AND NOT is_read) THEN CAST(${at} AS bigint) ELSE ${wakeAt} END
        WHERE id = ${id} RETURNING CASE WHEN due_at <= ${at} THEN id END AS run_id_to_wake`
      return [update, ...admitSuccessors(run, at)]
    }
    case "finish": {
      const { status, failure, failedItems, at } = change
      return [
        sql`UPDATE wf_run SET status = ${status}, error = ${truncateErrorMessage(failure?.message)}, failure = ${store.encode(failure, id)},
          failed_items = ${failedItems}, finished_at = ${at}, owner = NULL, due_at = NULL WHERE id = ${id}`,
        ...(waits.length > 0 ? [closeWaits(sql`(${id})`)] : []),
        ...(status === "completed" ? propagateLateError(run, failure !== undefined) : []),
        ...admitSuccessors(run, at),
      ]
    }
  }
}

const admitSuccessors = ({ id, concurrency, threadId }: StoredRun, now: number) =>
  concurrency || threadId ? [admitNext(sql`(${id})`, now), admitBacklog(now)] : [admitBacklog(now)]

function upsertStep(store: Store, runId: string, { step, via, isStartEmitted, cursor, entry }: StepChange): Statement {
  const reduced = reduceStep(step, via)
  const encode = (value: unknown) => store.encode(value, runId)
  const hasEnded = cursor !== undefined
  const upsert = sql`INSERT INTO wf_run_step (run_id, path, cursor, node_id, node_kind, parent_node_id, item_index, sequence,
        status, announced, attempts, started_at, finished_at, via, error, branch_result, failure, meta, output)
      VALUES (${runId}, ${step.path}, ${cursor}, ${step.nodeId}, ${step.nodeKind}, ${step.parentNodeId}, ${step.itemIndex},
        ${step.sequence}, ${hasEnded ? step.status : "running"}, ${isStartEmitted}, ${entry?.attempts}, ${step.startedAt},
        ${step.finishedAt}, ${reduced.via && JSON.stringify(reduced.via)}, ${truncateErrorMessage(step.error)}, ${encode(step.branchResult)},
        ${encode(entry ? entry.error : step.failure)}, ${encode(reduced.meta)}, ${encode(entry ? entry.value : reduced.output)})
      ON CONFLICT (run_id, path) DO UPDATE SET cursor = excluded.cursor, sequence = excluded.sequence, status = excluded.status,
        announced = excluded.announced, attempts = excluded.attempts, started_at = excluded.started_at,
        finished_at = excluded.finished_at, via = excluded.via, error = excluded.error, branch_result = excluded.branch_result,
        failure = excluded.failure, meta = excluded.meta, output = excluded.output`
  return withMerge("first", step, upsert)
}

function upsertWait(runId: string, { id, key, request, deadline, held }: Wait, now: number): Statement {
  const storedRequest = JSON.stringify(request.kind === "child" ? { kind: "child" } : request)
  return sql`INSERT INTO wf_wait (id, run_id, key, kind, status, deadline, created_at, request)
    VALUES (${id}, ${runId}, ${key}, ${request.kind}, ${held ? "held" : "open"}, ${deadline}, ${now}, ${storedRequest})
    ON CONFLICT (id) DO UPDATE SET status = excluded.status WHERE wf_wait.status = 'held'`
}

/** Only approvals and reconciliations are kept, as an audit record. */
const closeWait = ({ id, request, held }: Wait, ending: WaitEnding) =>
  held || (request.kind !== "approval" && request.kind !== "reconciliation")
    ? sql`DELETE FROM wf_wait WHERE id = ${id}`
    : sql`UPDATE wf_wait SET settled = TRUE, status = CASE status WHEN 'open' THEN ${ending} ELSE status END WHERE id = ${id}`
