import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../db/sql.ts"
import type { Store } from "./Store.ts"

/** Only a leased run's timeline changes within one epoch and status. */
const selectLastCursor = (table: Statement) => sql`CASE WHEN owner IS NOT NULL THEN
  (SELECT max(cursor) FROM ${table} AS timeline WHERE timeline.run_id = run.id) END`

/** For each of `runIds` that exists in any workspace, a value that changes whenever its status or its timeline does. */
export const readRunVersions = (store: Store, runIds: readonly string[]) =>
  Effect.map(
    store.rows(sql`SELECT id, epoch, status, owner, ${selectLastCursor(sql`every.wf_run_step`)} AS step,
        ${selectLastCursor(sql`every.wf_run_entry`)} AS entry, ${selectLastCursor(sql`every.wf_run_log`)} AS log
      FROM every.wf_run AS run WHERE id IN ${bindList(runIds)}`),
    (rows) =>
      new Map(
        rows.map(({ id, epoch, status, owner, step, entry, log }) => [
          id as string,
          `${epoch} ${status} ${owner} ${step} ${entry} ${log}`,
        ]),
      ),
  )
