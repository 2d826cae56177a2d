import {
  Address,
  type Entry,
  type Journal,
  type Message,
  type Reconciliation,
  type Wait,
  type WaitEnding,
} from "../../durable/Journal.ts"
import type { StepPolicy } from "../../durable/policy.ts"
import type { MemoryBackend } from "../../engine/memory.ts"
import type { RunError } from "../../values/errors.ts"
import type { Disk, StoredRun } from "./Disk.ts"

/** One execution's journal on a `Disk`. The backend behind it is notified of a write only once that is stored. */
export class DiskJournal implements Journal {
  readonly history: Journal["history"]
  readonly startedAt: number
  readonly #disk: Disk
  readonly #run: StoredRun
  readonly #runId: string
  readonly #backend: MemoryBackend
  readonly #finished: ReadonlySet<string>
  /** The steps whose stored value wraps the tool's output, where it is not that output itself. */
  readonly #wrapped = new Set<string>()

  constructor(disk: Disk, backend: MemoryBackend, runId: string, now: number) {
    const run = disk.runs.getOrInsert(runId, { startedAt: now, entries: [], waits: new Map(), read: [] })
    this.#disk = disk
    this.#run = run
    this.#runId = runId
    this.#backend = backend
    this.#finished = new Set(run.entries.map(({ key }) => key))
    this.startedAt = run.startedAt
    this.history = { entries: [...run.entries], waits: [...run.waits.values()] }
  }

  append(entry: Entry): void {
    // A copy, as storage would make, since the run keeps using the value.
    const copy = structuredClone(entry)
    const { value, key } = copy
    const output = this.#wrapped.has(key) ? (value as { output?: unknown } | undefined)?.output : value
    this.#disk.lost.set(this.#getStepId(key), { ...copy, value: output })
    const store = () => {
      this.#disk.lost.delete(this.#getStepId(key))
      this.#run.entries.push(copy)
    }
    this.#disk.write(`the outcome of ${key}`, store, () => this.#backend.append(entry))
    this.#disk.setRunning(this.#getStepId(key), false)
  }

  writeCallIntent(intent: Wait, done: () => void): void {
    const name = this.#getStepId(intent.key)
    this.#disk.write(`the call intent for ${intent.key}`, () => this.#run.waits.set(intent.id, intent))
    this.#disk.setRunning(name, false)
    this.commit(() => {
      this.#disk.setRunning(name, true)
      done()
    })
  }

  openWait(wait: Wait): void {
    const isInherited = this.history.waits.some(({ id, held }) => held && id === wait.id)
    this.#disk.write(
      `the ${wait.request.kind} wait at ${wait.key}`,
      () => this.#run.waits.set(wait.id, wait),
      () => (isInherited ? this.#reconcile(wait) : this.#backend.openWait(wait)),
    )
    this.#disk.setRunning(this.#getStepId(wait.key), false)
  }

  closeWait(wait: Wait, ending: WaitEnding, consumed: readonly Message[]): void {
    this.#disk.write(undefined, () => {
      this.#run.read.push(...consumed.map(({ address }) => address))
      // A child may have work left after its answer. Its wait is how a restart finds it.
      if (wait.request.kind !== "child" || ending !== "answered") this.#run.waits.delete(wait.id)
    })
  }

  waitEnded(wait: Wait, ending: WaitEnding, messages: readonly Message[]): void {
    this.#backend.waitEnded(wait, ending, messages)
  }

  commit(done: () => void): void {
    this.#disk.commit(done)
  }

  expire(_wait: Wait, done: () => void): void {
    this.commit(done)
  }

  abandonChild(wait: Wait): void {
    this.commit(() => this.#backend.abandonChild(wait))
  }

  cancelChild(wait: Wait, error: RunError): void {
    this.commit(() => this.#backend.cancelChild(wait, error))
  }

  runAttempt(key: string, policy: StepPolicy, attempt: (done: () => void) => void): void {
    const disk = this.#disk
    disk.setRunning(this.#getStepId(key), !disk.isDead)
    if (disk.isDead) return
    if (this.#finished.has(key)) disk.repeated.push(key)
    if (policy.reconciled) this.#wrapped.add(key)
    attempt(() => {})
  }

  idle(wakeAt: number | undefined): void {
    if (!this.#disk.isDead) this.#backend.idle(wakeAt)
  }

  busy(): void {
    this.#backend.busy()
  }

  #getStepId(key: string): string {
    return `${this.#runId} ${key}`
  }

  /** Reconciles the call with its actual outcome, as an operator would. */
  #reconcile({ id, key }: Wait): void {
    const lost = this.#disk.lost.get(this.#getStepId(key))
    const answer: Reconciliation = !lost
      ? { outcome: "retry" }
      : lost.error
        ? { outcome: "failed", error: lost.error.message }
        : { outcome: "succeeded", output: lost.value }
    this.#backend.send(Address.wait(id), answer)
  }
}
