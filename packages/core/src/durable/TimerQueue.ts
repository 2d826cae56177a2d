import type { Clock } from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"

export interface Timer {
  readonly at: number
  /** Its position in the queue's heap, while it is set. */
  heapIndex?: number | undefined
  /** Orders the timers that have the same `at`. */
  sequence?: number
  onTimeout(): void
}

/** `setTimeout` accepts about 24 days at most, so a longer sleep is split. */
const MAX_SLEEP_MS = 24 * 3_600_000

const isEarlier = (a: Timer, b: Timer) => a.at < b.at || (a.at === b.at && a.sequence! < b.sequence!)

/** Many deadlines on one sleeping fiber. Nearly every timeout is cleared unused, so setting one must cost little. */
export class TimerQueue {
  readonly now: () => number
  readonly #heap: Timer[] = []
  readonly #clock: Clock
  readonly #graceMs: number
  #sequence = 0
  #sleepFiber: Fiber<void> | undefined
  #wakeAt = Infinity

  /** Each `at` is on the scale of `now`. A wake-up that is over `graceMs` late waits `graceMs` more before it fires. */
  constructor(clock: Clock, now: () => number, graceMs = Infinity) {
    this.#clock = clock
    this.now = now
    this.#graceMs = graceMs
  }

  /** Adds `timer`, or moves it to its new `at`. */
  set(timer: Timer): void {
    timer.sequence = this.#sequence++
    this.#restoreOrder(timer, timer.heapIndex ?? this.#heap.push(timer) - 1)
    if (timer.at < this.#wakeAt) this.#sleepUntil(timer.at)
  }

  all(): Timer[] {
    return this.#heap.toSorted((a, b) => a.sequence! - b.sequence!)
  }

  clear(timer: Timer | undefined): void {
    const index = timer?.heapIndex
    if (index === undefined) return
    timer!.heapIndex = undefined
    const last = this.#heap.pop()!
    if (last !== timer) this.#restoreOrder(last, index)
  }

  earliest(): number | undefined {
    const at = this.#heap[0]?.at
    return at === Infinity ? undefined : at
  }

  stop(): void {
    for (const timer of this.#heap.splice(0)) timer.heapIndex = undefined
    this.#wakeAt = -Infinity
    this.#sleepFiber?.interruptUnsafe()
  }

  /** Stores `timer` in the heap, sifting it up or down from `index`. */
  #restoreOrder(timer: Timer, index: number): void {
    const heap = this.#heap
    for (;;) {
      let next = (index - 1) >> 1
      if (index === 0 || !isEarlier(timer, heap[next]!)) {
        next = 2 * index + 1
        if (next + 1 < heap.length && isEarlier(heap[next + 1]!, heap[next]!)) next++
        if (next >= heap.length || !isEarlier(heap[next]!, timer)) break
      }
      heap[index] = heap[next]!
      heap[index]!.heapIndex = index
      heap[(index = next)] = timer
    }
    heap[index] = timer
    timer.heapIndex = index
  }

  #sleepUntil(at: number, hasHadGrace = false): void {
    this.#sleepFiber?.interruptUnsafe()
    this.#wakeAt = at
    const ms = Math.min(Math.max(Math.ceil(at - this.now()), 1), MAX_SLEEP_MS)
    this.#sleepFiber = Effect.runFork(Effect.map(this.#clock.sleep(Duration.millis(ms)), () => this.#wake(hasHadGrace)))
  }

  #wake(hasHadGrace: boolean): void {
    const now = this.now()
    this.#sleepFiber = undefined
    if (!hasHadGrace && now - this.#wakeAt > this.#graceMs) return this.#sleepUntil(now + this.#graceMs, true)
    this.#wakeAt = Infinity
    for (let timer = this.#heap[0]; timer && timer.at <= now; timer = this.#heap[0]) {
      this.clear(timer)
      timer.onTimeout()
    }
    const next = this.earliest()
    if (next !== undefined && next < this.#wakeAt) this.#sleepUntil(next)
  }
}
