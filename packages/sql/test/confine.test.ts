import { DatabaseSync } from "node:sqlite"
import { expect, it } from "vitest"
import { toSqliteQuery } from "../src/db/dialect/sqlite.ts"

/** Runs `text` in the workspace `own`, on a table that also has a row of `other`. */
function execute(text, ...params) {
  const db = new DatabaseSync(":memory:")
  db.exec(
    "CREATE TABLE wf_item (workspace, id PRIMARY KEY, n); INSERT INTO wf_item VALUES ('own', 'a', 1), ('other', 'b', 2)",
  )
  const query = toSqliteQuery({ text, params }, "own")
  const readValues = (statement, values = []) =>
    db
      .prepare(statement)
      .all(...values)
      .map((row) => Object.values(row).join(" "))
  return { result: readValues(query.text, query.values), table: readValues("SELECT * FROM wf_item ORDER BY id") }
}

it.each([
  "SELECT id FROM wf_item",
  'select id from "wf_item" where n = 1 or n = 2',
  "SELECT y.id FROM wf_item AS x LEFT JOIN wf_item AS y ON TRUE",
  "SELECT (SELECT max(id)\n FROM\n wf_item)",
  "WITH RECURSIVE ids(id) AS (SELECT min(id) FROM wf_item UNION SELECT wf_item.id FROM ids JOIN wf_item ON TRUE) SELECT id FROM ids",
])("reads only the workspace's rows: %s", (text) => expect(execute(text).result).toEqual(["a"]))

it.each([
  ["DELETE FROM wf_item", ["other b 2"]],
  ["DELETE FROM wf_item WHERE id = 'a' OR id = 'b' RETURNING id", ["other b 2"]],
  ["UPDATE wf_item AS x SET n = (SELECT sum(n) + 5 FROM wf_item WHERE TRUE)", ["own a 6", "other b 2"]],
  ["UPDATE wf_item SET n = ' WHERE ( ? ' WHERE n = 1 OR n = 2", ["own a  WHERE ( ? ", "other b 2"]],
  ["INSERT INTO wf_item (id, n) SELECT id || 'x', n FROM wf_item", ["own a 1", "own ax 1", "other b 2"]],
  ["INSERT INTO wf_item (id, n) VALUES ('b', 9) ON CONFLICT (id) DO UPDATE SET n = 9", ["own a 1", "other b 2"]],
])("writes only the workspace's rows: %s", (text, table) => expect(execute(text).table).toEqual(table))

it("replaces the workspace that Drizzle binds", () => {
  const { table } = execute('insert into "wf_item" ("workspace", "id", "n") values (?, ?, ?)', "other", "c", "3")
  expect(table.at(-1)).toBe("own c 3")
})

it("reads all workspaces only where a table is named for it", () => {
  expect(execute("SELECT id FROM every.wf_item").result).toEqual(["a", "b"])
})

it.each([
  "SELECT 1 FROM wf_item AS x, wf_item AS y",
  "SELECT 1 FROM main.wf_item",
  "INSERT INTO wf_item VALUES ('other', 'c', 3)",
  "INSERT OR REPLACE INTO wf_item (id) VALUES ('b')",
  "INSERT INTO wf_item (id) VALUES ('c'), ('d')",
  "INSERT INTO wf_item (id) SELECT 'c' UNION SELECT 'd'",
  "WITH x AS (SELECT 1) UPDATE wf_item SET n = 0",
])("rejects what it cannot confine: %s", (text) => expect(() => execute(text)).toThrow("cannot be confined"))
