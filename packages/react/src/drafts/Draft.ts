import { hasCode, isTransientError } from "../data/hooks.ts"
import type { Backup, BackupWriter } from "./backups.ts"
import { type DraftSource, isSameJson, type PublishedVersion, type Snapshot } from "./source.ts"

export interface DraftState<Value> {
  readonly value: Value
  readonly past: readonly Value[]
  readonly future: readonly Value[]
  /** `edited` is for a manual source, whose changes wait for `flush`. */
  readonly status: "saved" | "edited" | "saving" | "failed" | "conflict"
  /** Why the last save failed. It is set until one succeeds. */
  readonly error?: Error | undefined
  /** In a conflict, what was saved elsewhere. */
  readonly theirs?: { readonly value: Value; readonly revision: number } | undefined
  /** Whether the unsaved value would survive a closed tab. */
  readonly isBackedUp: boolean
}

/** The user who edits a draft. A draft without one is read-only. */
export interface DraftOwner<Value> {
  readonly key: string
  readonly backup: BackupWriter<Value>
  /** Rejects if another user has signed in since. */
  assertSignedIn(): Promise<void>
}

const SAVE_AFTER_MS = 600
const MIN_RETRY_MS = 1000
const MAX_RETRY_MS = 15_000
const MERGE_MS = 1000
const MAX_UNDO_STEPS = 200

/** A value that is being edited: its undo history, and its saves, one at a time and each on the last one's revision. */
export class Draft<Value> {
  state: DraftState<Value>
  source: DraftSource<Value>
  owner: DraftOwner<Value> | undefined
  readonly name: string
  readonly #listeners = new Set<() => void>()
  /** The latest that the server is known to have. */
  #saved: { readonly value: Value; readonly body: unknown; readonly revision: number }
  /** The revision on which the value was edited. For an adopted backup, it may be earlier than the saved one. */
  #revision: number
  /** A value whose save has got no response. It is sent again before any later one. */
  #unconfirmed: Value | undefined
  #failureCount = 0
  #queue: Promise<unknown> = Promise.resolve()
  #timer: ReturnType<typeof setTimeout> | undefined
  #lastEdit: { mergeKey: string | undefined; at: number } | undefined

  constructor(source: DraftSource<Value>, { name, body, revision }: Snapshot, owner?: DraftOwner<Value>) {
    const value = source.parse(body)
    this.source = source
    this.owner = owner
    this.name = name
    this.#saved = { value, body, revision }
    this.#revision = revision
    this.state = { value, past: [], future: [], status: "saved", isBackedUp: true }
  }

  get isReadOnly() {
    return !this.owner
  }

  get revision() {
    return this.#revision
  }

  subscribe = (listener: () => void) => {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** Edits in quick succession with one `mergeKey`, such as keystrokes in a field, are undone together. */
  edit = (change: (value: Value) => Value, mergeKey?: string) => {
    const { value, past } = this.state
    const next = change(value)
    if (next === value) return
    const last = this.#lastEdit
    const isMerged = mergeKey !== undefined && last?.mergeKey === mergeKey && Date.now() - last.at < MERGE_MS
    this.#setValue(next, isMerged ? past : [...past, value].slice(-MAX_UNDO_STEPS), [])
    this.#lastEdit = { mergeKey, at: Date.now() }
  }

  undo = () => {
    const { value, past, future } = this.state
    if (past.length > 0) this.#setValue(past.at(-1)!, past.slice(0, -1), [value, ...future])
  }

  redo = () => {
    const { value, past, future } = this.state
    if (future.length > 0) this.#setValue(future[0]!, [...past, value], future.slice(1))
  }

  /** Saves now. A failure becomes the status, so it never rejects. */
  flush = () => this.#enqueue(() => this.#save()).catch(() => {})

  /** Saves now, unless the source is manual. */
  autosave = () => {
    if (!this.source.isManual) void this.flush()
  }

  /** Saves and publishes the value. If the latest version already has it, as after a lost response, it returns that version. */
  publish = (changeNote: string | undefined) =>
    this.#enqueue(async (): Promise<PublishedVersion> => {
      await this.#save()
      const { value } = this.state
      const snapshot = await this.#load()
      const { id, versionNumber, body } = snapshot.version!
      if (this.source.isEquivalent!(this.source.parse(body), value)) return { versionId: id, versionNumber }
      if (snapshot.revision !== this.#revision) this.#rebase(snapshot)
      const { revision, ...version } = await this.source.publish!(value, this.#revision, changeNote)
      this.#confirm(value, revision)
      return version
    })

  /** Ends a conflict. The side that is not chosen is one undo away. */
  resolve = (side: "mine" | "theirs") => {
    const { value: mine, past, theirs } = this.state
    if (!theirs) return
    this.#revision = theirs.revision
    this.#saved = { ...theirs, body: theirs.value }
    this.#set({ theirs: undefined })
    if (side === "mine") this.#setValue(mine, [...past, theirs.value], [])
    else this.#setValue(theirs.value, [...past, mine], [])
    if (this.source.isManual) void this.flush()
  }

  /** Gives up the unsaved changes, which are then one undo away. */
  discard = () => {
    const { value, past, theirs } = this.state
    if (theirs) return this.resolve("theirs")
    this.#unconfirmed = undefined
    this.#set({ value: this.#saved.value, past: [...past, value], future: [] })
    this.#updateStatus()
  }

  /** Continues from the backup of a closed tab. The draft must be saved, and its value is then one undo away. */
  adopt({ value, revision, unconfirmed }: Backup<Value>) {
    this.#revision = revision
    this.#unconfirmed = unconfirmed
    this.#set({ value, past: [...this.state.past, this.state.value], future: [] })
    this.#updateStatus()
    this.autosave()
  }

  async #save(): Promise<void> {
    clearTimeout(this.#timer)
    try {
      if (this.state.error) await this.owner?.assertSignedIn()
      const { value } = this.state
      // An edit that is made meanwhile has its own timer.
      const isPending = () => this.#unconfirmed !== undefined || (this.state.value === value && this.#isUnsaved())
      while (isPending() && !this.state.theirs) await this.#send(this.#unconfirmed ?? value)
    } catch (error) {
      if (!this.state.theirs) this.#fail(error as Error)
      throw error
    }
    if (this.state.theirs) throw createConflictError()
  }

  async #send(value: Value) {
    this.#unconfirmed = value
    this.#updateStatus()
    try {
      this.#confirm(value, (await this.source.save(value, this.#revision)).revision)
    } catch (error) {
      const isOutdated = hasCode(error, "ConflictError") || hasCode(error, "NotFoundError")
      const snapshot = isOutdated ? await this.#load() : undefined
      if (snapshot && snapshot.revision !== this.#revision) return this.#rebase(snapshot)
      if (!isTransientError(error)) this.#unconfirmed = undefined
      throw error
    }
  }

  /** Moves to a later revision if that has a value of this draft's own. Otherwise it is a conflict, and it throws. */
  #rebase({ body, revision }: Snapshot) {
    const ownValue = [this.state.value, this.#unconfirmed].find((value) => value && isSameJson(value, body))
    if (ownValue) return this.#confirm(ownValue, revision)
    if (this.#saved.revision === this.#revision && isSameJson(this.#saved.body, body))
      return this.#confirm(this.#saved.value, revision, body)
    this.#unconfirmed = undefined
    this.#set({ theirs: { value: this.source.parse(body), revision } })
    this.#updateStatus()
    throw createConflictError()
  }

  #confirm(value: Value, revision: number, body: unknown = value) {
    this.#saved = { value, body, revision }
    this.#revision = revision
    this.#unconfirmed = undefined
    this.#failureCount = 0
    this.#set({ error: undefined })
    this.#updateStatus()
  }

  async #load() {
    const snapshot = await this.source.load()
    if (!snapshot) throw new Error(`This ${this.source.kind} has been deleted.`)
    return snapshot
  }

  #fail(error: Error) {
    this.#set({ error })
    this.#updateStatus()
    if (isTransientError(error)) this.#scheduleSave(Math.min(MIN_RETRY_MS * 2 ** this.#failureCount++, MAX_RETRY_MS))
  }

  #enqueue<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(work)
    this.#queue = result.catch(() => {})
    return result
  }

  #setValue(value: Value, past: readonly Value[], future: readonly Value[]) {
    if (this.isReadOnly) return
    this.#lastEdit = undefined
    this.#set({ value: this.source.carryOver?.(this.state.value, value) ?? value, past, future })
    this.#updateStatus()
    this.#scheduleSave(SAVE_AFTER_MS)
  }

  #scheduleSave(ms: number) {
    clearTimeout(this.#timer)
    this.#timer = setTimeout(this.autosave, ms)
  }

  #isUnsaved() {
    return this.state.value !== this.#saved.value || this.#unconfirmed !== undefined || !!this.state.theirs
  }

  /** Updates the status and the backup after a change or a save. */
  #updateStatus() {
    const { value, theirs, error } = this.state
    const backup = this.owner?.backup
    if (!this.#isUnsaved()) {
      backup?.remove()
      this.#revision = this.#saved.revision
      return this.#set({ status: "saved", error: undefined, isBackedUp: true })
    }
    const unconfirmed = this.#unconfirmed === value ? undefined : this.#unconfirmed
    const isBackedUp = backup?.write({ value, revision: this.#revision, unconfirmed }) ?? false
    const pendingStatus = this.source.isManual && this.#unconfirmed === undefined ? "edited" : "saving"
    this.#set({ status: theirs ? "conflict" : error ? "failed" : pendingStatus, isBackedUp })
  }

  #set(changes: Partial<DraftState<Value>>) {
    this.state = { ...this.state, ...changes }
    for (const listener of this.#listeners) listener()
  }
}

const createConflictError = () => new Error("This draft has been changed elsewhere. First choose which edit stays.")
