import { DatabaseSync } from "node:sqlite"
import { expect, it } from "vitest"
import { toSqliteQuery } from "#internal/sql"
import { SqliteDriver } from "../../packages/node/src/sqlite/SqliteDriver.ts"
import { migrations } from "../../packages/sql/src/db/migrations.generated.ts"

/** The tables that grow with every run. A partial index, such as that of unfinished runs, may be read whole. */
const FULL_SCAN =
  /^SCAN (wf_run(_step|_entry|_log|_usage)?|wf_wait|wf_message|run|child|other)\b(?!.* INDEX wf_run_(unfinished|due|admitted|gated|backlog)|.* INDEX wf_wait_open)/

/** Records the statements that the tests of this file send to SQLite. Returns the function that adds a test of their plans. */
export function recordQueryPlans() {
  const texts = new Set()
  const { batch } = Object.getOwnPropertyDescriptors(SqliteDriver.prototype)
  SqliteDriver.prototype.batch = function (statements, options) {
    if (options?.workspace !== undefined) for (const { text } of statements) texts.add(text)
    return batch.value.call(this, statements, options)
  }
  return () =>
    it("has read the runs of all workspaces in no statement", () => {
      const db = new DatabaseSync(":memory:")
      for (const { statements } of migrations) db.exec(statements.join("\n"))
      const explain = (text) => db.prepare(`EXPLAIN QUERY PLAN ${toSqliteQuery({ text, params: [] }, "").text}`).all()
      const scansAll = (text) => explain(text).some(({ detail }) => FULL_SCAN.test(detail))
      expect(scansAll("SELECT id FROM wf_run WHERE trace_id = ?")).toBe(true)
      expect(texts.size).toBeGreaterThan(50)
      expect([...texts].filter((text) => scansAll(text) && !text.endsWith("ORDER BY id DESC LIMIT 1"))).toEqual([])
    })
}
