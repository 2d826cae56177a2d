// Floor: node:sqlite in WAL mode, one insert per step, committed before the step's result is used.
// `group` lets steps that finish in the same event-loop turn share a commit. No run row, no lease.
import { DatabaseSync } from "node:sqlite"
import { codeFirst } from "../lib/code-first.mjs"
import { createMinimalLoop } from "../lib/model.mjs"

export function open({ file, sync, group }) {
  const db = new DatabaseSync(file)
  db.exec(
    `PRAGMA journal_mode=WAL; PRAGMA synchronous=${sync}; CREATE TABLE step (run INTEGER, name TEXT, output TEXT)`,
  )
  const insert = db.prepare("INSERT INTO step VALUES (?, ?, ?)")
  const begin = db.prepare("BEGIN"),
    commit = db.prepare("COMMIT")
  let pending,
    runs = 0
  const batch = () =>
    (pending ??= new Promise((resolve) => {
      begin.run()
      setImmediate(() => {
        pending = undefined
        commit.run()
        resolve()
      })
    }))
  const define = (fn) => (input) => {
    const run = runs++
    return fn(input, async (name, body) => {
      const out = await body()
      const committed = group && batch()
      insert.run(run, name, JSON.stringify(out))
      if (committed) await committed
      return out
    })
  }
  return { ...codeFirst(define, createMinimalLoop), close: () => db.close() }
}
