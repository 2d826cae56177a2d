// Which items of an iteration execute at once. When a call starts is no part of the journal, so these rules need not be
// deterministic. When an item starts is, so each start beyond the first `concurrency` workers is an outcome of its own.
import type { IterationWorkers } from "./Durable.ts"
import { Fifo } from "./Fifo.ts"
import { PathIndex } from "./PathIndex.ts"

/** What a step or a wait is doing. `waiting` is for a decision or a message. */
export type Activity = "running" | "sleeping" | "waiting"

/** An attempt or a child run that may start only while its items have their slots. */
export interface SlotRequest {
  onSlotAcquired(): void
  onAbandoned(): void
}

class Pool {
  /** By item index. */
  readonly items = new Map<string, Item>()
  readonly queue = new Fifo<Item>()
  /** Unset once the iteration has ended. */
  workers: IterationWorkers | undefined
  usedSlotCount = 0
  waitingItemCount = 0
  /** Set while the driver waits for the outcome that adds a worker. It stores that outcome. */
  addWorker: (() => void) | undefined
  constructor(workers: IterationWorkers) {
    this.workers = workers
  }
}

class Item {
  readonly pool: Pool
  readonly index: string
  readonly counts: Record<Activity, number> = { running: 0, sleeping: 0, waiting: 0 }
  requests: Operation[] | undefined
  hasSlot = false
  isQueued = false
  isWaiting = false
  isChanged = false
  constructor(pool: Pool, index: string) {
    this.pool = pool
    this.index = index
  }

  /** A timer beside a wait is usually its deadline, so it keeps no slot. */
  get needsSlot(): boolean {
    const { running, sleeping, waiting } = this.counts
    return running > 0 || (sleeping > 0 && waiting === 0)
  }
}

class Operation {
  /** The items that it lies in, outermost first. */
  readonly items: readonly Item[]
  readonly key: string
  activity: Activity | undefined
  request: SlotRequest | undefined
  constructor(key: string, items: readonly Item[]) {
    this.key = key
    this.items = items
  }
}

/** The slots of one execution's iterations. An item whose steps only wait for a decision or a message has none. */
export class ItemSlots {
  readonly #pools = new Map<string, Pool>()
  readonly #operations = new Map<string, Operation>()
  readonly #blocked = new PathIndex<Operation>()
  readonly #changedItems = new Fifo<Item>()
  readonly #changedPools = new Set<Pool>()

  /** Limits the items under `path` until `close` is called. `offerWorker` takes the function that adds the next worker. */
  open(path: string, workers: IterationWorkers) {
    const pool = new Pool(workers)
    this.#pools.set(path, pool)
    return {
      offerWorker: (addWorker: () => void) => {
        pool.addWorker = addWorker
        this.#changedPools.add(pool)
      },
      close: () => {
        this.#pools.delete(path)
        pool.workers = pool.addWorker = undefined
      },
    }
  }

  /** Records what the operation at `key` is doing, or with `undefined` that it has its outcome. */
  setActivity(key: string, activity: Activity | undefined): Operation | undefined {
    if (this.#pools.size + this.#operations.size === 0) return undefined
    const operation = this.#operations.get(key) ?? (activity && this.#addOperation(key))
    if (!operation || operation.activity === activity) return operation
    for (const item of operation.items) {
      if (operation.activity) item.counts[operation.activity]--
      if (activity) item.counts[activity]++
      if (!item.isChanged) this.#changedItems.push(item)
      item.isChanged = true
    }
    operation.activity = activity
    if (!activity) this.#operations.delete(key)
    return operation
  }

  /** Returns true if the operation at `key` may start now. Otherwise a later `update` or `abandon` calls `request`. */
  acquire(key: string, request: SlotRequest): boolean {
    const operation = this.setActivity(key, "running")
    if (!operation || this.#takeSlots(operation)) return true
    operation.request = request
    this.#blocked.add(key, operation)
    return false
  }

  /** Cancels the requests at or under `path`. */
  abandon(path: string): void {
    for (const operation of this.#blocked.list(path)) this.#takeRequest(operation)?.onAbandoned()
  }

  /** Call it while the driver is suspended, so that no item is between two steps. Returns false once nothing is left to do. */
  update(mayAddWorker: boolean): boolean {
    for (let item = this.#changedItems.shift(); item; item = this.#changedItems.shift()) this.#updateItem(item)
    for (const pool of this.#changedPools) {
      if (this.#serveQueue(pool)) return true
      const { workers, addWorker } = pool
      const hasFreeSlot = workers && pool.waitingItemCount > workers.getCount() - workers.concurrency
      const needsWorker = addWorker && hasFreeSlot && workers.hasNextItem()
      if (!needsWorker) this.#changedPools.delete(pool)
      else if (mayAddWorker) {
        pool.addWorker = undefined
        addWorker()
        return true
      }
    }
    return false
  }

  #addOperation(key: string): Operation | undefined {
    const items: Item[] = []
    // A key alternates node segments and item indexes.
    for (let start = key.indexOf("/"); start >= 0;) {
      const end = key.indexOf("/", start + 1)
      if (end < 0) break
      const pool = this.#pools.get(key.slice(0, start))
      if (pool) items.push(pool.items.getOrInsertComputed(key.slice(start + 1, end), (index) => new Item(pool, index)))
      start = key.indexOf("/", end + 1)
    }
    if (items.length === 0) return undefined
    const operation = new Operation(key, items)
    this.#operations.set(key, operation)
    return operation
  }

  /** Takes the slots outermost first, so that no two items wait for each other. It stops in the first queue. */
  #takeSlots(operation: Operation): boolean {
    for (const item of operation.items) {
      const { workers } = item.pool
      if (item.hasSlot || !workers) continue
      // With no more workers than slots, every item has one, even if one that has just ended is still counted.
      if (workers.getCount() > workers.concurrency) {
        ;(item.requests ??= []).push(operation)
        this.#enqueue(item)
        return false
      }
      this.#setHasSlot(item, true)
    }
    return true
  }

  #updateItem(item: Item): void {
    const { pool, needsSlot } = item
    const isWaiting = !needsSlot && item.counts.waiting > 0
    pool.waitingItemCount += Number(isWaiting) - Number(item.isWaiting)
    item.isWaiting = isWaiting
    item.isChanged = false
    this.#changedPools.add(pool)
    if (!needsSlot) {
      this.#setHasSlot(item, false)
      if (!isWaiting) pool.items.delete(item.index)
    } else if (!item.hasSlot && !item.requests) {
      // After a replay, an item that was sleeping or running a child takes its slot back ahead of the queue.
      if (hasUnusedSlot(pool)) this.#setHasSlot(item, true)
      else this.#enqueue(item)
    }
  }

  /** Gives a free slot to the first item in the queue. Returns false if it did nothing. */
  #serveQueue(pool: Pool): boolean {
    const item = hasUnusedSlot(pool) ? pool.queue.shift() : undefined
    if (!item) return false
    const { requests = [] } = item
    item.requests = undefined
    item.isQueued = false
    this.#setHasSlot(item, item.needsSlot)
    for (const operation of requests)
      if (operation.request && this.#takeSlots(operation)) this.#takeRequest(operation)?.onSlotAcquired()
    return true
  }

  #enqueue(item: Item): void {
    if (!item.isQueued) item.pool.queue.push(item)
    item.isQueued = true
    this.#changedPools.add(item.pool)
  }

  #setHasSlot(item: Item, hasSlot: boolean): void {
    item.pool.usedSlotCount += Number(hasSlot) - Number(item.hasSlot)
    item.hasSlot = hasSlot
  }

  #takeRequest(operation: Operation): SlotRequest | undefined {
    const { request } = operation
    if (request) this.#blocked.delete(operation.key, operation)
    operation.request = undefined
    return request
  }
}

const hasUnusedSlot = ({ workers, usedSlotCount }: Pool) => workers !== undefined && usedSlotCount < workers.concurrency
