// Unsaved drafts in `localStorage`. Each tab writes its own key, and holds the Web Lock of that name until it is removed.
import type { ResultOf } from "weft-sdk/client"
import { isRecord } from "../kit/format.ts"
import { DRAFT_KINDS, type DraftKind } from "./source.ts"

export interface Backup<Value = unknown> {
  readonly value: Value
  /** The revision on which `value` was edited. */
  readonly revision: number
  /** An earlier value whose save got no response, and which the server may therefore have. */
  readonly unconfirmed?: Value | undefined
}

/** Identifies a user in a workspace. */
export const getOwnerKey = ({ workspace, userId }: ResultOf<"getCaller">) => JSON.stringify([workspace, userId])

const getKeyPrefix = (owner: string) => `wf-draft:${owner}:`
const KEY_PATTERN = new RegExp(`^(${DRAFT_KINDS.join("|")}):(.+?):(.+)$`, "s")
const TAB_ID = crypto.getRandomValues(new Uint32Array(2)).join("-")

/** Storage may be full or forbidden. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage)
  } catch {
    return undefined
  }
}

/** Web Locks exist only in a secure context. Elsewhere, every other tab counts as closed. */
const withLock = async (name: string, work: () => Promise<void>) =>
  "locks" in navigator ? navigator.locks.request(name, work) : work()

/** This tab's backup of one draft. */
export class BackupWriter<Value> {
  readonly #key: string
  #lock: PromiseWithResolvers<void> | undefined

  constructor(owner: string, kind: DraftKind, id: string) {
    this.#key = `${getKeyPrefix(owner)}${kind}:${TAB_ID}:${id}`
  }

  /** Returns whether the browser has stored it. */
  write(backup: Backup<Value>): boolean {
    if (!this.#lock) {
      const { promise } = (this.#lock = Promise.withResolvers())
      withLock(this.#key, () => promise).catch(() => {})
    }
    return withStorage((storage) => (storage.setItem(this.#key, JSON.stringify(backup)), true)) ?? false
  }

  remove(): void {
    withStorage((storage) => storage.removeItem(this.#key))
    this.#lock?.resolve()
    this.#lock = undefined
  }
}

export interface ForeignBackup {
  readonly key: string
  readonly kind: DraftKind
  readonly id: string
}

/** The backups that other tabs, open or closed, have written for `owner`. */
export function listForeignBackups(owner: string): ForeignBackup[] {
  const prefix = getKeyPrefix(owner)
  return (withStorage(Object.keys) ?? []).flatMap((key) => {
    const [, kind, tabId, id] = (key.startsWith(prefix) && KEY_PATTERN.exec(key.slice(prefix.length))) || []
    return id === undefined || tabId === TAB_ID ? [] : [{ key, kind: kind as DraftKind, id }]
  })
}

const claimedKeys = new Set<string>()

/** Waits until the backup's tab has closed. If the backup is still there, it is removed once `adopt` resolves to true. */
export async function claimBackup(key: string, adopt: (backup: Backup) => Promise<boolean>): Promise<void> {
  if (claimedKeys.has(key)) return
  claimedKeys.add(key)
  try {
    await withLock(key, async () => {
      const backup = withStorage((storage) => JSON.parse(storage.getItem(key) ?? "null") as unknown)
      const isValid = isRecord(backup) && isRecord(backup.value) && typeof backup.revision === "number"
      if (!isValid || (await adopt(backup as unknown as Backup))) withStorage((storage) => storage.removeItem(key))
    })
  } finally {
    claimedKeys.delete(key)
  }
}
