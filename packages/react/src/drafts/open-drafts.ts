// The drafts of this tab. One outlives its editor, so that it is retried, and warned about, until it is saved.
import type { WfDataClient } from "weft-sdk/client"
import { type Backup, BackupWriter, claimBackup, getOwnerKey, listForeignBackups } from "./backups.ts"
import { Draft } from "./Draft.ts"
import type { DraftKind, DraftSource, Snapshot } from "./source.ts"

type AnyDraft = Draft<unknown>

const drafts = new Map<string, AnyDraft>()
/** How many editors show each draft. */
const editorCounts = new WeakMap<object, number>()
const listeners = new Set<() => void>()
let unattendedDrafts: readonly AnyDraft[] = []

const getDraftKey = (owner: string, { kind, id }: Pick<DraftSource<unknown>, "kind" | "id">) => `${owner}:${kind}:${id}`
const isUnsaved = ({ state }: AnyDraft) => state.status !== "saved"
const warnBeforeUnload = (event: Event) => event.preventDefault()

function flushAll() {
  for (const draft of drafts.values()) draft.autosave()
}

function handleChange() {
  const unsaved = [...drafts.values()].filter(isUnsaved)
  const setListener = unsaved.length > 0 ? addEventListener : removeEventListener
  setListener("beforeunload", warnBeforeUnload)
  setListener("online", flushAll)
  const unattended = unsaved.filter((draft) => draft.state.status !== "saving" && !editorCounts.get(draft))
  if (unattended.length + unattendedDrafts.length === 0) return
  unattendedDrafts = unattended
  for (const listener of listeners) listener()
}

export function subscribeToDrafts(listener: () => void) {
  listeners.add(listener)
  return () => void listeners.delete(listener)
}

/** The drafts that are not saved, and that no editor shows. */
export const getUnattendedDrafts = () => unattendedDrafts

/** Returns this tab's draft of `source`, unless that is saved and older than `snapshot`. */
export function openDraft<Value>(client: WfDataClient, owner: string, source: DraftSource<Value>, snapshot: Snapshot) {
  const key = getDraftKey(owner, source)
  const known = drafts.get(key)
  const isCurrent = known && (isUnsaved(known) || known.revision >= snapshot.revision)
  const backup = isCurrent
    ? (known.owner!.backup as BackupWriter<Value>)
    : new BackupWriter<Value>(owner, source.kind, source.id)
  async function assertSignedIn() {
    if (getOwnerKey(await client.getCaller()) !== owner) throw new Error("Another user is signed in now.")
  }
  const draft = isCurrent ? (known as Draft<Value>) : new Draft(source, snapshot)
  // The provider may have a new client.
  draft.source = source
  draft.owner = { key: owner, backup, assertSignedIn }
  if (!isCurrent) {
    draft.subscribe(handleChange)
    drafts.set(key, draft as AnyDraft)
  }
  return draft
}

/** Marks `draft` as shown in an editor, until the returned function is called. */
export function attachEditor<Value>(draft: Draft<Value>) {
  const addToCount = (change: number) => {
    editorCounts.set(draft, (editorCounts.get(draft) ?? 0) + change)
    handleChange()
  }
  // The previous editor may have released it since it was opened.
  drafts.set(getDraftKey(draft.owner!.key, draft.source), draft as AnyDraft)
  addToCount(1)
  return () => {
    // The undo histories of earlier editors are released.
    for (const [key, other] of drafts) if (!isUnsaved(other) && !editorCounts.get(other)) drafts.delete(key)
    addToCount(-1)
    draft.autosave()
  }
}

async function waitUntilSaved(draft: AnyDraft) {
  const { promise, resolve } = Promise.withResolvers<void>()
  const unsubscribe = draft.subscribe(() => isUnsaved(draft) || resolve())
  await promise
  unsubscribe()
}

export type LoadSource = (kind: DraftKind, id: string) => Promise<DraftSource<unknown>>

/** Takes over the backups of `owner` as their tabs close. Two of one draft take turns, so the second is a conflict. `only` narrows them. */
export function recoverDrafts(
  client: WfDataClient,
  owner: string,
  loadSource: LoadSource,
  only?: DraftSource<unknown>,
): void {
  async function adoptBackup(kind: DraftKind, id: string, backup: Backup) {
    const source = await loadSource(kind, id)
    if (getOwnerKey(await client.getCaller()) !== owner) return false
    const snapshot = await source.load()
    // Another host on this origin may have it.
    if (!snapshot) return false
    const getDraft = () => {
      const known = drafts.get(getDraftKey(owner, source))
      return known && editorCounts.get(known) ? known : openDraft(client, owner, source, snapshot)
    }
    while (isUnsaved(getDraft())) await waitUntilSaved(getDraft())
    const draft = getDraft()
    draft.adopt(backup)
    return draft.state.isBackedUp
  }
  // After a failure, the backup remains for the next call.
  for (const { key, kind, id } of listForeignBackups(owner))
    if (!only || (only.kind === kind && only.id === id))
      claimBackup(key, (backup) => adoptBackup(kind, id, backup)).catch(() => {})
}
