import { useEffect, useSyncExternalStore } from "react"
import { useWfClient } from "../data/context.ts"
import { isTransientError, useWfQuery } from "../data/hooks.ts"
import { getOwnerKey } from "../drafts/backups.ts"
import type { DraftState } from "../drafts/Draft.ts"
import { getUnattendedDrafts, type LoadSource, recoverDrafts, subscribeToDrafts } from "../drafts/open-drafts.ts"
import type { DraftKind } from "../drafts/source.ts"
import { downloadJson } from "../kit/download.ts"
import { formatMessage } from "../kit/messages.ts"
import { Link } from "../kit/navigation.tsx"
import { Button } from "../kit/primitives.tsx"

const loadManualSources = () => import("../drafts/manual-sources.ts")
const SOURCE_LOADERS = {
  workflow: async () => (await import("../editor/state/workflow-draft.ts")).createWorkflowSource,
  agent: async () => (await import("../agents/agent-draft.ts")).createAgentSource,
  row: async () => (await loadManualSources()).createRowSource,
  note: async () => (await loadManualSources()).createNoteSource,
}

const getEditorPath = (kind: DraftKind, id: string) =>
  ({
    workflow: `${id}/edit`,
    agent: `agents/${id}/edit`,
    row: `evals/${id}`,
    note: `feedback/${encodeURIComponent(id)}`,
  })[kind]

/** Whether a retry alone would fail again, as when the workflow has been deleted. */
const isRejected = ({ status, error }: DraftState<unknown>) => status === "failed" && !isTransientError(error)

/** Saves what closed tabs left unsaved, and warns on every page about the drafts that are not saved. */
export function UnsavedDrafts() {
  const client = useWfClient()
  const caller = useWfQuery("getCaller", []).data
  const mayEdit = caller?.scopes.some((scope) => scope === "definitions:edit" || scope === "feedback:review")
  const owner = caller && mayEdit ? getOwnerKey(caller) : undefined
  const drafts = useSyncExternalStore(subscribeToDrafts, getUnattendedDrafts, getUnattendedDrafts).filter(
    (draft) => draft.owner?.key === owner,
  )
  useEffect(() => {
    if (owner === undefined) return undefined
    const loadSource: LoadSource = async (kind, id) => (await SOURCE_LOADERS[kind]())(client, id)
    const recover = () => recoverDrafts(client, owner, loadSource)
    const listening = new AbortController()
    for (const type of ["online", "focus"]) addEventListener(type, recover, { signal: listening.signal })
    recover()
    return () => listening.abort()
  }, [client, owner])
  if (drafts.length === 0) return null
  return (
    <div className="wf-unsaved" role="alert">
      {drafts.map(({ source: { kind, id }, name, state, flush, discard }) => (
        <div key={kind + id} className="wf-notice wf-row" data-tone="warning">
          <span>
            Your changes to <Link to={getEditorPath(kind, id)}>{name}</Link> are not saved yet.
            {state.theirs && " Open it to choose which edit stays."}
            {isRejected(state) && ` ${formatMessage(state.error!.message)}`}
          </span>
          {(isRejected(state) || state.status === "edited") && (
            <>
              <Button variant="outline" size="sm" onClick={() => downloadJson(name, state.value)}>
                Download
              </Button>
              <Button variant="outline" size="sm" onClick={discard}>
                Discard
              </Button>
            </>
          )}
          {state.status === "failed" && (
            <Button variant="outline" size="sm" onClick={() => void flush()}>
              Try again
            </Button>
          )}
        </div>
      ))}
    </div>
  )
}
