import * as Effect from "effect/Effect"
import { getTableName } from "../../db/drizzle.ts"
import { ConflictError } from "../../db/errors.ts"
import * as definitions from "../../db/schema/definitions.ts"
import * as evals from "../../db/schema/evals.ts"
import * as features from "../../db/schema/features.ts"
import * as integrations from "../../db/schema/integrations.ts"
import * as runIndex from "../../db/schema/run-index.ts"
import * as runs from "../../db/schema/runs.ts"
import * as threads from "../../db/schema/threads.ts"
import * as workspaces from "../../db/schema/workspaces.ts"
import { guard, sql, Statement } from "../../db/sql.ts"
import type { Store } from "../Store.ts"
import { deleteMatchingRuns, eraseDeletedContent } from "./delete-runs.ts"
import { RUN_TABLES } from "./linked-runs.ts"
import { TRACE_TABLES } from "../trace-deletion.ts"

const MAX_RETRIES = 10

/** The names of the tables whose rows belong to a workspace. */
export const listWorkspaceTables = (): string[] =>
  [definitions, evals, features, integrations, runIndex, runs, threads, workspaces]
    .flatMap((tables) => Object.values(tables))
    .filter((table) => "workspace" in table)
    .map((table) => getTableName(table))

/** Deletes every row and blob of the workspace of `store`, and returns how many runs it had. */
export const deleteWorkspaceData = Effect.fnUntraced(function* (store: Store) {
  // These start runs.
  yield* store.run([sql`DELETE FROM wf_schedule`, sql`DELETE FROM wf_api_key`, sql`DELETE FROM wf_webhook`])
  // A snapshot is deleted only under its lock. A run's rows go with it, by its id.
  const tables = listWorkspaceTables().filter(
    (name) => !["wf_run", "wf_snapshot", "wf_blob_deletion", ...RUN_TABLES, ...TRACE_TABLES].includes(name),
  )
  const deleteOtherRows = store.batch([
    ...tables.map((name) => sql`DELETE FROM ${new Statement(name, [])}`),
    guard(sql`NOT EXISTS (SELECT 1 FROM wf_run INDEXED BY wf_run_list)`),
  ])
  let deletedCount = 0
  const deleteRows = Effect.gen(function* () {
    deletedCount += yield* deleteMatchingRuns(store, sql`TRUE`)
    yield* deleteOtherRows
  })
  // The guard fails if a run was started meanwhile.
  yield* deleteRows.pipe(
    Effect.retry({ while: (error) => error._tag === "PreconditionFailedError", times: MAX_RETRIES }),
    Effect.catchTag("PreconditionFailedError", () =>
      Effect.fail(
        new ConflictError({
          message: `deleteWorkspace: runs are still being started in workspace "${store.workspace}". Stop starting them, and call it again.`,
        }),
      ),
    ),
  )
  yield* eraseDeletedContent(store)
  // A workspace with its own database has the platform's whole blob store, which the platform clears.
  if (store.partition !== "") yield* store.blobs.deleteByPrefix("")
  return deletedCount
})
