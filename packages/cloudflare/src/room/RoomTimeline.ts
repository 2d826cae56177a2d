import * as Effect from "effect/Effect"
import type { RunEvent } from "weft-sdk/engine"
import type { StorageError } from "weft-sdk/storage"
import { sliceEventAfter, CURSORS_PER_EPOCH } from "#internal/sql"
import type { LiveEvents } from "./RoomFeed.ts"

/** More events than a run emits between two writes. */
const TAIL_LENGTH = 1000

/** Calls `onEvent` with each stored event after `cursor`. */
type ReadStored = (cursor: number, onEvent: (event: RunEvent) => void) => Effect.Effect<void, StorageError>

/** A room's view of a run's timeline: the events in D1, then the latest pushed events, which may not be stored yet. */
export class RoomTimeline {
  readonly #readStored: ReadStored
  #tail: RunEvent[] = []
  /** The cursor before the tail. There is none until the first push, nor after an eviction. */
  #tailAfter: number | undefined

  constructor(readStored: ReadStored) {
    this.#readStored = readStored
  }

  push({ after: previous, events }: LiveEvents): void {
    const end = this.#tail.at(-1)?.cursor ?? -1
    // The push is from a superseded execution, or arrived out of order.
    if (previous < end) return
    if (previous > end) [this.#tail, this.#tailAfter] = [[], previous]
    this.#tail.push(...events)
    this.#tailAfter = this.#tail.splice(0, this.#tail.length - TAIL_LENGTH).at(-1)?.cursor ?? this.#tailAfter
  }

  /** Calls `onEvent` with every known event after `cursor`. Returns false if a gap must be stored before the rest. */
  read(cursor: number, isStale: boolean, onEvent: (event: RunEvent) => void): Effect.Effect<boolean, StorageError> {
    const [tail, tailAfter] = [[...this.#tail], this.#tailAfter]
    const emitUnseen = (event: RunEvent) => {
      const unseen = sliceEventAfter(event, cursor)
      if (unseen) onEvent(unseen)
      cursor = Math.max(cursor, event.cursor)
    }
    const needsStored = isStale || tailAfter === undefined || cursor < tailAfter
    return Effect.map(needsStored ? this.#readStored(Math.floor(cursor), emitUnseen) : Effect.void, () => {
      // Before the start of an epoch, there is only what is stored.
      if (tailAfter !== undefined && cursor < tailAfter && tailAfter % CURSORS_PER_EPOCH !== 0) return false
      tail.forEach(emitUnseen)
      return true
    })
  }
}
