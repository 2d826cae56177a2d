import type { BoundValue, Statement } from "#internal/sql"
import type { Query } from "./pipeline.ts"

export interface PlannedQuery extends Query {
  readonly merge?: Statement["merge"]
}

/** Few sizes, so that each is prepared once. */
const ROW_COUNTS = [64, 16, 4, 2, 1]
const VALUES_ROW = /(?<=VALUES )\(.*?\)(?= ON CONFLICT|\) AS)/

const textsByRowCount = new Map<string, Map<number, string> | undefined>()

/** `text` with its `VALUES` row repeated, by row count, or `undefined` if it has no such row. */
const getRepeatedTexts = ({ text, values }: Query) =>
  textsByRowCount.getOrInsertComputed(text, () => {
    if (!VALUES_ROW.test(text)) return undefined
    const renumber = (row: string, index: number) =>
      row.replace(/\$(\d+)/g, (_, position) => `$${Number(position) + index * values.length}`)
    const repeat = (count: number) =>
      text.replace(VALUES_ROW, (row) => Array.from({ length: count }, (_, index) => renumber(row, index)).join(", "))
    return new Map(ROW_COUNTS.map((count) => [count, repeat(count)]))
  })

function combineRows(queries: readonly PlannedQuery[]): readonly PlannedQuery[] {
  const texts = getRepeatedTexts(queries[0]!)
  if (!texts) return queries
  const combined: Query[] = []
  let start = 0
  for (const [count, text] of texts) {
    for (; start + count <= queries.length; start += count) {
      const values: BoundValue[] = []
      for (let i = start; i < start + count; i++) values.push(...queries[i]!.values)
      combined.push({ text, values })
    }
  }
  return combined
}

/** Applies each query's `merge`. A statement costs the server about ten times what one more row in it does. */
export function mergeQueries(queries: readonly PlannedQuery[]): PlannedQuery[] {
  const groups = {
    first: new Map<string, Map<unknown, PlannedQuery>>(),
    last: new Map<string, Map<unknown, PlannedQuery>>(),
  }
  const unmerged: PlannedQuery[] = []
  for (const query of queries) {
    const { text, values, merge } = query
    if (!merge) unmerged.push(query)
    else {
      // The last value is the workspace.
      const key = typeof merge.key === "string" ? `${merge.key} ${String(values.at(-1))}` : (merge.key ?? query)
      groups[merge.position].getOrInsertComputed(text, () => new Map()).set(key, query)
    }
  }
  const combine = (position: keyof typeof groups) =>
    [...groups[position].values()].flatMap((byKey) => combineRows([...byKey.values()]))
  return combine("first").concat(unmerged, combine("last"))
}
