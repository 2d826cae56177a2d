import { nextTick } from "#internal/core"

/**
 * Returns a function that schedules `task` for the event loop's next turn, unless it is already due. With one timer
 * for each call, a caller that also runs `task` early, in a loop, would accumulate them.
 */
export function coalesceToNextTick(task: () => void): () => void {
  let isDue = false
  return () => {
    if (isDue) return
    isDue = true
    nextTick(() => {
      isDue = false
      task()
    })
  }
}
