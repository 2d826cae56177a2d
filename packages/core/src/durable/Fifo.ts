const COMPACT_AFTER = 1024

/** A queue that reuses one array, so that passing an item through it allocates nothing. */
export class Fifo<A> {
  readonly #items: (A | undefined)[] = []
  #head = 0
  #tail = 0

  get size(): number {
    return this.#tail - this.#head
  }

  push(item: A): void {
    this.#items[this.#tail++] = item
  }

  peek(): A | undefined {
    return this.size > 0 ? this.#items[this.#head] : undefined
  }

  some(predicate: (item: A) => boolean): boolean {
    for (let index = this.#head; index < this.#tail; index++) if (predicate(this.#items[index]!)) return true
    return false
  }

  shift(): A | undefined {
    if (this.size === 0) return undefined
    const item = this.#items[this.#head]
    this.#items[this.#head++] = undefined
    if (this.size === 0) this.#head = this.#tail = 0
    else if (this.#head > COMPACT_AFTER && this.#head > this.size) {
      this.#items.splice(0, this.#head)
      this.#tail -= this.#head
      this.#head = 0
    }
    return item
  }
}
