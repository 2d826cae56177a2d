import * as Effect from "effect/Effect"
import { describeMissing } from "#internal/core"
import { IS_UNFINISHED, sql } from "#internal/sql"
import { isPostgres } from "../postgres/options.ts"
import { connectToPostgres, connectToSqlite, type DatabaseLocation, requireTables, tryDatabase } from "./connect.ts"

/** Unfinished runs of one workspace and queue that require the same tools. */
export interface StalledGroup {
  readonly workspace: string | null
  readonly queue: string
  readonly missingToolIds: readonly string[]
  readonly reasons: readonly string[]
  readonly runIds: readonly string[]
}

type GroupRow = { workspace: string; queue: string; needs: string; ids: string }

/** Finds the unfinished runs, in all workspaces, that no worker with `tools` would claim. It writes nothing. */
export const checkDeployment = Effect.fnUntraced(function* (
  location: DatabaseLocation,
  tools: ReadonlyMap<string, unknown>,
  queue: string | undefined,
) {
  const usesPostgres = isPostgres(location.database)
  const { name, driver, migrations } = usesPostgres
    ? yield* connectToPostgres(location)
    : yield* connectToSqlite(location.database as string, { readOnly: true })
  const pendingMigrations = yield* tryDatabase(name, () => requireTables(driver, migrations))
  const workspaceColumn = pendingMigrations.includes("0002_workspaces") ? sql`''` : sql`workspace`
  const selectGroups = sql`SELECT ${workspaceColumn} AS workspace, queue, needs, json_group_array(id) AS ids FROM wf_run
    WHERE ${IS_UNFINISHED} AND ${queue === undefined ? sql`TRUE` : sql`queue = ${queue}`} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`
  const [groups] = yield* tryDatabase(name, () => driver.batch([selectGroups]))

  let unfinishedCount = 0
  const stalled: StalledGroup[] = []
  for (const { workspace, queue, needs, ids } of groups as GroupRow[]) {
    const runIds = (JSON.parse(ids) as string[]).toSorted()
    const missingToolIds = (JSON.parse(needs) as string[]).filter((id) => !tools.has(id))
    unfinishedCount += runIds.length
    if (missingToolIds.length === 0) continue
    const reasons = [...new Set(missingToolIds.map((id) => describeMissing(id)))]
    stalled.push({ workspace: workspace || null, queue, missingToolIds, reasons, runIds })
  }
  return { unfinishedCount, stalled, pendingMigrations }
}, Effect.scoped)
