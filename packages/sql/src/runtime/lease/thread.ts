import type { ThreadView } from "#internal/core"
import { type LoadedThread, locateMessage } from "../../store/thread-history.ts"
import type { Writer } from "./Writer.ts"

/** The thread of a leased run. Its updates join the run's next commit. */
export const createThreadView = (thread: LoadedThread, writer: Writer): ThreadView => ({
  ...thread,
  save({ handoffs, compaction }) {
    const stored = compaction && { state: compaction.state, ...locateMessage(thread, compaction.summarizedCount) }
    writer.add({ type: "setThreadState", handoffs, compaction: stored })
    writer.scheduleFlush()
  },
  saveUnanswered(messages) {
    writer.add({ type: "setUnansweredMessages", messages })
    // A cancel rejects every later write, so this does not wait for the flush interval.
    writer.commit(() => {})
  },
})
