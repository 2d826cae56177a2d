import * as Effect from "effect/Effect"
import type { RunEvent } from "#internal/core"
import { sql } from "../db/sql.ts"
import type { Fence } from "./changes.ts"
import { CURSORS_PER_EPOCH } from "./cursors.ts"
import type { Store } from "./Store.ts"

/**
 * Stores the `events` of a reply that listeners had received when another process cancelled the run. They take the
 * current time, so a later run that has already read the thread reads it the same on replay.
 */
export function saveLateText(store: Store, { runId, epoch }: Fence, events: readonly RunEvent[]) {
  const ts = store.now()
  // The commit that was in flight may have stored some of them.
  const insert = ({ cursor, ...event }: RunEvent) => sql`INSERT INTO wf_run_log (run_id, cursor, events)
    SELECT id, ${cursor}, ${store.encode([{ ...event, ts }], runId)} FROM wf_run
    WHERE id = ${runId} AND status IN ('cancelled', 'compensating') AND NOT EXISTS (
      SELECT 1 FROM wf_run_log WHERE run_id = ${runId} AND cursor >= ${cursor} AND cursor < ${(epoch + 1) * CURSORS_PER_EPOCH})`
  return Effect.asVoid(store.run(events.map(insert), { runIds: [runId] }))
}
