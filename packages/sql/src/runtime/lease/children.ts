import * as Effect from "effect/Effect"
import { type ChildRunRequest, type Wait } from "#internal/core"
import type { StorageError } from "../../db/errors.ts"
import type { Change } from "../../store/changes.ts"
import type { RunStore } from "../../store/RunStore.ts"
import { getRootThreadId, getStoredStableKey, type StoredRun } from "../../store/StoredRun.ts"
import { listInheritedEntries } from "../inheritance/inherit.ts"
import { listInheritedWrites } from "../inheritance/retained-writes.ts"
import type { PendingChange } from "./Writer.ts"

/** Stores a child run in its parent's own commit, so there is never one without the other. It takes the wait's id. */
export function startChild(
  runStore: RunStore["Service"],
  parent: StoredRun,
  wait: Wait,
  request: ChildRunRequest,
  now: number,
): PendingChange {
  const { graph, input, authorizedBlobKeys, workflowVersionId, isQuiet, traceparent } = request
  const { context, budget, redo, isRepeat } = parent.settings
  const callee = parent.manifest.all().find(({ versionId }) => versionId === workflowVersionId)
  const child: StoredRun = {
    ...parent,
    id: wait.id,
    graph,
    input,
    settings: {
      context: { ...context, ...request.context, traceparent },
      budget,
      vouched: authorizedBlobKeys,
      isRepeat,
      isChecked: request.isChecked ?? false,
      rootThreadId: getRootThreadId(parent),
      isDelegated: request.subject ? true : parent.settings.isDelegated,
      repeatedToolIds: request.repeatedToolIds,
      relayAs: isQuiet ? undefined : wait.key,
    },
    keyPrefix: getStoredStableKey(parent, wait.key),
    createdAt: now,
    parentRunId: parent.id,
    workflowId: callee?.kind === "workflow" ? (callee.workflowId ?? callee.id) : null,
    workflowVersionId,
    threadId: null,
    label: null,
    idempotencyKey: null,
    sourceRunId: null,
  }
  if (!isRepeat) return { type: "createChild", child }

  return Effect.gen(function* (): Effect.fn.Return<Change, StorageError> {
    const earlierId = yield* runStore.findEarlierChild(child)
    const source = earlierId && (yield* runStore.loadSourceRun(earlierId))
    if (!source) return { type: "createChild", child }
    const inheritance = {
      entries: yield* listInheritedEntries(source),
      messages: yield* runStore.listUnreadMessages(earlierId),
    }
    // If the parent leaves its inherited writes standing, so does the child.
    const retainedKeys = redo?.retainedKeys && listInheritedWrites(source, inheritance.entries, () => false)
    const settings = { ...child.settings, redo: retainedKeys && { keyPrefixes: {}, outputs: {}, retainedKeys } }
    return { type: "createChild", child: { ...child, settings, sourceRunId: earlierId }, inheritance }
  })
}
