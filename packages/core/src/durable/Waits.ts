import { newId } from "../values/ids.ts"
import type { RunError } from "../values/errors.ts"
import type { Timer, TimerQueue } from "./TimerQueue.ts"
import { Fifo } from "./Fifo.ts"
import { Address, type Journal, type Message, type Wait, type WaitEnding, type WaitRequest } from "./Journal.ts"
import type { Activity } from "./ItemSlots.ts"
import { PathIndex } from "./PathIndex.ts"
import * as StepPath from "../values/StepPath.ts"

/** How a wait ended. Its owner calls `close` in the tick in which it stores what follows from that. */
export interface WaitResult {
  readonly ending: WaitEnding
  readonly messages: readonly Message[]
  readonly close: () => void
}

interface Pending {
  readonly wait: Wait
  readonly addresses: readonly string[]
  readonly done: (result: WaitResult) => void
  timer?: Timer
}

interface WaitsHost {
  readonly journal: Journal
  readonly timers: TimerQueue
  readonly cancellation: RunError | undefined
  time(): number
  setActivity(key: string, activity: Activity): void
  /** Keeps the run from going idle until the returned function is called. */
  beginPendingWork(): () => void
}

/** One run's open waits and unread messages, and the routing between them. */
export class Waits {
  readonly #host: WaitsHost
  readonly #inherited: Map<string, Wait>
  readonly #pending = new Set<Pending>()
  readonly #pendingByPath = new PathIndex<Pending>()
  readonly #listeners = new Map<string, Set<Pending>>()
  readonly #unread = new Map<string, Fifo<Message>>()
  readonly #abandoned = new Set<string>()
  /** The keys of the steps whose waits are not abandoned with their paths. */
  readonly exemptKeys = new Set<string>()
  #lastMessageId = 0

  constructor(host: WaitsHost) {
    this.#host = host
    this.#inherited = new Map(host.journal.history.waits.map((wait) => [`${wait.request.kind} ${wait.key}`, wait]))
  }

  get size(): number {
    return this.#pending.size
  }

  /** Whether an earlier execution left a wait at this key. */
  hasInherited(key: string, kind: WaitRequest["kind"]): boolean {
    return this.#inherited.has(`${kind} ${key}`)
  }

  /** Takes over the wait that an earlier execution left at this key, if it did. */
  inherit(key: string, kind: WaitRequest["kind"]): Wait | undefined {
    if (this.#inherited.size === 0) return undefined
    const wait = this.#inherited.get(`${kind} ${key}`)
    this.#inherited.delete(`${kind} ${key}`)
    return wait
  }

  /** Keeps a reconciliation that stays open after its step has ended, as the next execution would inherit it. */
  leaveOpen(wait: Wait): void {
    this.#inherited.set(`${wait.request.kind} ${wait.key}`, wait)
  }

  /** Takes over the reconciliation that a step at or under `path` left open, if one did. */
  inheritReconciliation(path: string): Wait | undefined {
    const isMatch = ({ key, request }: Wait) => request.kind === "reconciliation" && StepPath.isAtOrUnder(key, path)
    const wait = this.#inherited.values().find(isMatch)
    return wait && this.inherit(wait.key, "reconciliation")
  }

  /** The open waits for child runs at or under `path`. */
  listChildren(path: string): Wait[] {
    const inherited = this.#inherited.get(`child ${path}`)
    const pending = Array.from(this.#pendingByPath.list(path), ({ wait }) => wait)
    return inherited ? [inherited] : pending.filter(({ request }) => request.kind === "child")
  }

  open(key: string, request: WaitRequest, timeoutMs: number | undefined, done: Pending["done"]): void {
    const inherited = this.inherit(key, request.kind)
    if (inherited) return this.resume(inherited, done)
    const deadline = timeoutMs === undefined ? undefined : this.#host.time() + timeoutMs
    const wait = { id: newId(), key, request, deadline }
    if (this.#canBeAbandoned(wait) && this.isAbandoned(key))
      return done({ ending: "cancelled", messages: [], close() {} })
    this.#storeWait(wait)
    this.resume(wait, done)
  }

  /** Listens for the end of a wait that is already stored. */
  resume(stored: Wait, done: Pending["done"]): void {
    const wait = stored.held ? { ...stored, held: false } : stored
    if (stored.held) this.#storeWait(wait)
    const { request, deadline } = wait
    const addresses = request.kind === "event" ? request.channels.map(Address.channel) : [Address.wait(wait.id)]
    const pending: Pending = { wait, addresses, done }
    this.#pending.add(pending)
    this.#pendingByPath.add(wait.key, pending)
    for (const address of addresses) this.#listeners.getOrInsert(address, new Set()).add(pending)

    if (this.#deliverUnread(pending)) return
    if (this.isAbandoned(wait.key)) this.#abandonWait(pending)
    if (!this.#pending.has(pending)) return
    this.#host.setActivity(wait.key, getActivity(request))
    if (deadline === undefined || !this.#pending.has(pending)) return
    if (deadline <= this.#host.time()) return this.#expireWait(pending)
    pending.timer = { at: deadline, onTimeout: () => this.#expireWait(pending) }
    this.#host.timers.set(pending.timer)
  }

  /** Receives the run's messages. Those that it has seen before are ignored. */
  deliver(messages: readonly Message[]): void {
    const newMessages = messages.filter(({ id }) => id > this.#lastMessageId)
    this.#lastMessageId = newMessages.at(-1)?.id ?? this.#lastMessageId
    for (const message of newMessages) this.#unread.getOrInsertComputed(message.address, () => new Fifo()).push(message)
    for (const { address } of newMessages) {
      if (address === Address.abandon) this.abandon("")
      for (const pending of this.#listeners.get(address) ?? [])
        if (!this.#unread.has(address) || this.#deliverUnread(pending)) break
    }
  }

  abandon(path: string): void {
    this.#abandoned.add(path)
    for (const pending of this.#pendingByPath.list(path)) this.#abandonWait(pending)
  }

  #storeWait(wait: Wait): void {
    this.#host.journal.openWait(wait)
    this.#host.journal.commit(this.#host.beginPendingWork())
  }

  isAbandoned(key: string): boolean {
    if (this.#abandoned.size === 0 || this.exemptKeys.has(key)) return false
    return this.#abandoned.has("") || StepPath.listPrefixes(key).some((path) => this.#abandoned.has(path))
  }

  /** The pause between two attempts is part of a running step and is awaited, unless it is to outlast an outage. */
  #canBeAbandoned({ request }: Wait): boolean {
    if (request.kind !== "timer" || this.#host.cancellation) return true
    return request.attempts === undefined || request.waitedMs !== undefined
  }

  #abandonWait(pending: Pending): void {
    if (this.exemptKeys.has(pending.wait.key)) return
    // A child run is running work, so it is awaited. Only its own waits are cancelled.
    if (pending.wait.request.kind === "child") this.#host.journal.abandonChild(pending.wait)
    else if (this.#canBeAbandoned(pending.wait)) this.#endWait(pending, "cancelled", [])
  }

  #expireWait(pending: Pending): void {
    if (pending.wait.request.kind === "timer") return this.#endWait(pending, "expired", [])
    const finished = this.#host.beginPendingWork()
    this.#host.journal.expire(pending.wait, () => {
      if (this.#pending.has(pending)) this.#endWait(pending, "expired", [])
      finished()
    })
  }

  #deliverUnread(pending: Pending): boolean {
    const { request } = pending.wait
    const messages: Message[] = []
    for (let next = this.#takeOldestMessage(pending); next; next = this.#takeOldestMessage(pending)) {
      messages.push(next)
      if (request.kind !== "event" || !request.batch) break
    }
    if (messages.length > 0) this.#endWait(pending, "answered", messages)
    return messages.length > 0
  }

  #takeOldestMessage({ wait, addresses }: Pending): Message | undefined {
    const [queue] = addresses
      .flatMap((address) => this.#unread.get(address) ?? [])
      .toSorted((a, b) => a.peek()!.id - b.peek()!.id)
    // A message sent after the deadline, while no worker had the run, is for a later wait.
    if (!queue || (wait.request.kind === "event" && queue.peek()!.sentAt > (wait.deadline ?? Infinity)))
      return undefined
    const first = queue.shift()!
    if (queue.size === 0) this.#unread.delete(first.address)
    return first
  }

  #endWait(pending: Pending, ending: WaitEnding, messages: readonly Message[]): void {
    const { wait, addresses, timer, done } = pending
    this.#pending.delete(pending)
    this.#pendingByPath.delete(wait.key, pending)
    this.#host.timers.clear(timer)
    for (const address of addresses) {
      const listeners = this.#listeners.get(address)
      if (listeners?.delete(pending) && listeners.size === 0) this.#listeners.delete(address)
    }
    this.#host.journal.waitEnded(wait, ending, messages)
    done({ ending, messages, close: () => this.#host.journal.closeWait(wait, ending, messages) })
  }
}

function getActivity(request: WaitRequest): Activity {
  if (request.kind === "timer") return request.attempts === undefined ? "sleeping" : "running"
  return request.kind === "child" ? "running" : "waiting"
}
