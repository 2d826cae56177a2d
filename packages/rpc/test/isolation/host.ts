// The host of the isolation tests, for Node and for workerd.
import { getTableColumns, getTableName } from "drizzle-orm"
import * as tables from "weft-sdk/storage/schema"
import { newId, sha256 } from "#internal/core"
import { Statement } from "#internal/sql"
import { config as baseConfig } from "../support/host.ts"

const block = {
  id: "block",
  kind: "function",
  description: "Returns when it is aborted.",
  sideEffect: "read",
  build:
    () =>
    (_args, { signal }) =>
      new Promise((resolve) => signal.addEventListener("abort", () => resolve(null))),
}

export const config = { ...baseConfig, toolRegistry: new Map([...baseConfig.toolRegistry, ["block", block]]) }

/** The rows of one workspace by table, and its blobs. `blobs` has those of all workspaces, as `[key, text]`. */
export async function dumpWorkspace({ driver }, blobs, workspace) {
  const names = Object.values(tables)
    .filter((table) => "workspace" in getTableColumns(table))
    .map((table) => getTableName(table))
  const results = await driver.batch(
    names.map((name) => new Statement(`SELECT * FROM ${name} WHERE workspace = ?`, [workspace ?? ""])),
  )
  // While the test runs, a lease is renewed, and the indexer computes a slot's figures from its sums.
  const serialize = ({ totals: _totals, workflows: _workflows, ...row }) =>
    JSON.stringify(row.owner ? { ...row, due_at: null } : row)
  const prefix = workspace && `workspaces/${(await sha256(workspace)).slice(0, 32)}/`
  return {
    ...Object.fromEntries(names.map((name, i) => [name, results[i].map(serialize).toSorted()])),
    blobs: Object.fromEntries(blobs.filter(([key]) => (prefix ? key.includes(prefix) : !key.includes("workspaces/")))),
  }
}

/** Stores what no RPC method can: a cap, a pruned run, an empty block, and two runs that are old enough for the dashboard to keep their sums. */
export async function prepareWorkspace(weft, workspace) {
  await (workspace ? weft.workspace(workspace) : weft).setLimits({ maxCostUsdPerMonth: 1e6 })
  const createdAt = Date.now() - 3_600_000
  const insertRun = (status, finishedAt, id = newId(createdAt)) =>
    new Statement(
      `INSERT INTO wf_run (workspace, id, key_prefix, root_run_id, status, created_at, finished_at, epoch, queue, needs, graph_hash, trigger_kind, is_eval, settings)
        VALUES (?, ?, ?, ?, ?, ?, ?, 1, 'default', '[]', '', 'manual', FALSE, '{"context":{}}')`,
      [workspace ?? "", id, id, id, status, createdAt, finishedAt],
    )
  const insertPrunedRun = new Statement("INSERT INTO wf_pruned_run (workspace, id, root_run_id) VALUES (?, ?, '')", [
    workspace ?? "",
    newId(),
  ])
  const insertBlock = [
    "INSERT INTO wf_run_block (workspace, last_id, after_id, is_indexed) VALUES (?, '0', '', TRUE)",
    "INSERT INTO wf_run_filter (workspace, shard, block_id, bits) VALUES (?, 0, '0', '0')",
  ].map((text) => new Statement(text, [workspace ?? ""]))
  await weft.db.driver.batch([
    insertRun("completed", createdAt + 1),
    insertRun("waiting", null),
    insertPrunedRun,
    ...insertBlock,
  ])
}
