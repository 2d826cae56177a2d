import { useEffect, useState, useSyncExternalStore } from "react"
import { useWfClient } from "../data/context.ts"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { getOwnerKey } from "./backups.ts"
import { Draft } from "./Draft.ts"
import { attachEditor, openDraft, recoverDrafts } from "./open-drafts.ts"
import type { DraftSource, Snapshot } from "./source.ts"

/** The draft of an editor, with any unsaved changes from this tab or a closed one. The caller must have been loaded. */
export function useDraft<Value>(source: DraftSource<Value>, snapshot: Snapshot, isReadOnly: boolean): Draft<Value> {
  const client = useWfClient()
  const caller = useWfQuery("getCaller", []).data
  const [draft] = useState(() =>
    isReadOnly || !caller ? new Draft(source, snapshot) : openDraft(client, getOwnerKey(caller), source, snapshot),
  )
  useSyncExternalStore(draft.subscribe, () => draft.state)
  useEffect(() => {
    if (!draft.owner) return undefined
    const detach = attachEditor(draft)
    const { source: own } = draft as Draft<unknown>
    recoverDrafts(client, draft.owner.key, async () => own, own)
    return detach
  }, [client, draft])
  return draft
}

/** The same for a manual source, with the function that saves it and then refreshes what is on screen. */
export function useManualDraft<Value>(source: DraftSource<Value>, snapshot: Snapshot, isReadOnly: boolean) {
  const draft = useDraft(source, snapshot, isReadOnly)
  const { mutate } = useWfMutation(() => draft.flush())
  return [draft, () => mutate()] as const
}
