// Floor: one row for each step in PostgreSQL, committed before the step's result is used. Steps that end during a
// commit share the next. No run row, no lease.
import pg from "pg"
import { codeFirst } from "../lib/code-first.mjs"
import { createMinimalLoop } from "../lib/model.mjs"

export async function open({ url }) {
  const client = new pg.Client(url)
  await client.connect()
  await client.query("CREATE TABLE step (run int, name text, output text, PRIMARY KEY (run, name))")
  const insert = { name: "insert", text: "INSERT INTO step SELECT * FROM unnest($1::int[], $2::text[], $3::text[])" }
  let nextBatch
  let lastCommit
  let runCount = 0

  function storeRow(row) {
    if (!nextBatch) {
      const columns = (nextBatch = [[], [], []])
      lastCommit = Promise.all([lastCommit, new Promise(setImmediate)]).then(() => {
        nextBatch = undefined
        return client.query({ ...insert, values: columns })
      })
    }
    row.forEach((value, i) => nextBatch[i].push(value))
    return lastCommit
  }
  const define = (fn) => (input) => {
    const run = runCount++
    return fn(input, async (name, body) => {
      const output = await body()
      await storeRow([run, name, JSON.stringify(output)])
      return output
    })
  }
  return { ...codeFirst(define, createMinimalLoop), close: () => client.end() }
}
