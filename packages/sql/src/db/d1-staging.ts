// A batch that is too large for one D1 request stays one transaction: its bulk is written to `wf_staged_value` first,
// where nothing else reads it, and the batch selects it from there.
import { newId } from "#internal/core"
import { replaceOutsideLiterals } from "./dialect/compile.ts"
import type { Merge, Row, SqlValue } from "./sql.ts"

/** A statement in SQLite's dialect, with numbered placeholders. */
export interface D1Query {
  readonly text: string
  readonly values: readonly SqlValue[]
  readonly merge?: Merge | undefined
}

export type SendBatch = (queries: readonly D1Query[]) => Promise<Row[][]>

/** A request may have 32 MiB, and a character takes up to 3 bytes. */
const MAX_REQUEST_LENGTH = 8_000_000
/** A row may have 2 MB. */
const MAX_CHUNK_LENGTH = 500_000
const MIN_STAGED_VALUE_LENGTH = 4096
/** An insert whose placeholders are all in its one `VALUES` row. */
const SINGLE_ROW_INSERT = /^([^?]*) VALUES \((.*?)\)( ON CONFLICT[^?]*)$/

const measureQuery = ({ text, values }: D1Query) =>
  values.reduce<number>((length, value) => length + (typeof value === "string" ? value.length : 0) + 8, text.length)

export const fitsInOneRequest = (queries: readonly D1Query[]) =>
  queries.reduce((length, query) => length + measureQuery(query), 0) <= MAX_REQUEST_LENGTH

/** Splits `items` into consecutive groups whose lengths add up to at most `maxLength`. */
function splitByLength<A>(items: readonly A[], maxLength: number, measure: (item: A) => number): A[][] {
  const groups: A[][] = []
  let length = Infinity
  for (const item of items) {
    if (length + measure(item) > maxLength) {
      groups.push([])
      length = 0
    }
    groups.at(-1)!.push(item)
    length += measure(item)
  }
  return groups
}

/** Stores `content`, and returns the id of its row. */
type Stage = (content: string) => string

const replacePlaceholders = (text: string, replace: (index: number) => string) =>
  replaceOutsideLiterals(text, /\?\d+/, (placeholder) => replace(Number(placeholder.slice(1)) - 1))

function stageLargeValues({ text, values }: D1Query, stage: Stage): D1Query {
  const isLarge = (value: SqlValue | undefined): value is string =>
    typeof value === "string" && value.length >= MIN_STAGED_VALUE_LENGTH
  return {
    text: replacePlaceholders(text, (index) =>
      isLarge(values[index]) ? `(SELECT content FROM wf_staged_value WHERE id = ?${index + 1})` : `?${index + 1}`,
    ),
    values: values.map((value) => (isLarge(value) ? stage(value) : value)),
  }
}

/** Turns the executions of one insert into a few that read JSON arrays, since many small rows are mostly SQL text. */
function stageRows(text: string, queries: readonly D1Query[], stage: Stage): D1Query[] {
  const [, head, row, tail] = SINGLE_ROW_INSERT.exec(text)!
  const columns = replacePlaceholders(row!, (index) => `(item.value ->> ${index})`)
  const select = `${head} SELECT ${columns} FROM wf_staged_value AS staged, json_each(staged.content) AS item WHERE staged.id = ?1${tail}`
  const latest = new Map(queries.map((query) => [query.merge!.key, query]))
  const rows: string[] = []
  const oversized: D1Query[] = []
  for (const query of latest.values()) {
    const json = JSON.stringify(query.values)
    if (json.length < MAX_CHUNK_LENGTH) rows.push(json)
    else oversized.push(stageLargeValues(query, stage))
  }
  return splitByLength(rows, MAX_CHUNK_LENGTH, (json) => json.length + 1)
    .map((chunk): D1Query => ({ text: select, values: [stage(`[${chunk.join(",")}]`)] }))
    .concat(oversized)
}

/** Runs `queries` in one transaction, after as many other requests as their size requires. */
export async function sendStagedBatch(send: SendBatch, queries: readonly D1Query[], workspace: string) {
  const [batchId, now] = [newId(), Date.now()]
  const inserts: D1Query[] = []
  const stage: Stage = (content) => {
    const id = `${batchId}/${inserts.length}`
    const text = "INSERT INTO wf_staged_value (workspace, id, created_at, content) VALUES (?1, ?2, ?3, ?4)"
    inserts.push({ text, values: [workspace, id, now, content] })
    return id
  }
  const { rows = [], others = [] } = Object.groupBy(queries, ({ text, merge }) =>
    merge?.position === "first" && SINGLE_ROW_INSERT.test(text) ? "rows" : "others",
  )
  const merged = [...Map.groupBy(rows, ({ text }) => text)].flatMap(([text, group]) => stageRows(text, group, stage))
  const body = merged.concat(others.map((query) => stageLargeValues(query, stage)))

  const stagedRows = "FROM wf_staged_value WHERE id BETWEEN ?1 AND ?1 || '0'"
  const cleanup = { text: `DELETE ${stagedRows}`, values: [batchId] }
  const guard = {
    text: `INSERT INTO wf_guard SELECT 1 WHERE (SELECT count(*) ${stagedRows}) <> ?2`,
    values: [batchId, inserts.length],
  }
  try {
    for (const request of splitByLength(inserts, MAX_REQUEST_LENGTH, measureQuery)) await send(request)
    const [, ...results] = await send([guard, ...body, cleanup])
    const resultsByQuery = new Map(others.map((query, index) => [query, results[merged.length + index]!]))
    return queries.map((query) => resultsByQuery.get(query) ?? [])
  } catch (thrown) {
    // If this fails too, the scheduled handler deletes the rows.
    await send([cleanup]).catch(() => {})
    throw thrown
  }
}
