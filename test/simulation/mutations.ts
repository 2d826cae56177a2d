import { CallInspector } from "../../packages/core/src/agent/model/CallInspector.ts"

const replaceIn = (row, column, from, to) => (row[column] ? { ...row, [column]: row[column].replace(from, to) } : row)

/**
 * Deliberate bugs, which show that the checks can fail. `statements` and `rows` change what passes between a worker and
 * its database, `clientRows` what the operator's process reads, and `patch` the engine's code.
 */
export const MUTATIONS = {
  channels: { rows: (rows) => rows.filter(({ payload }) => payload !== '"m0"') },
  fencing: { statements: (all) => all.filter(({ text }) => !text.includes("wf_guard")) },
  state: { rows: (rows) => rows.map((row) => replaceIn(row, "output", '"checkpoint"', '"lost"')) },
  permits: { rows: (rows) => rows.filter(({ status }) => status !== "held") },
  "race replay": {
    rows: (rows) =>
      rows[0] && "attempts" in rows[0] && "key" in rows[0] ? rows.toSorted((a, b) => (a.key < b.key ? -1 : 1)) : rows,
  },
  // The stored input is parsed again.
  restarts: {
    clientRows: (rows) => rows.map((row) => replaceIn(row, "settings", '"isChecked":true', '"isChecked":false')),
  },
  // What newer forks and restarts wrote is overlooked.
  forks: { clientRows: (rows) => rows.map((row) => ("isNewer" in row ? { ...row, isNewer: 0 } : row)) },
  threads: { rows: (rows) => rows.filter((row) => Object.keys(row).join() !== "id,key,request") },
  // The intent of an idempotent write is overlooked, so a cancel cannot tell that it may have taken effect.
  "write intents": {
    rows: (rows) => rows.filter(({ status, request }) => status !== "held" || !request.includes('"write"')),
  },
  // The writes of a child that has completed do not reach its parent.
  "child writes": { rows: (rows) => rows.map((row) => replaceIn(row, "payload", '"writes"', '"lost"')) },
  // A resume does not see what was undone.
  "undone writes": {
    clientRows: (rows) => rows.map((row) => (row.compensation ? { ...row, compensation: null } : row)),
  },
  "call ids": { patch: () => (CallInspector.prototype.inspect = (part) => part) },
}
