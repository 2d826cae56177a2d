import * as Effect from "effect/Effect"
import { formatProblemList, getErrorMessage } from "#internal/core"
import { checkEvalRow, type WrittenEvalRow } from "#internal/sql/features"
import { parseJson, readTextFile } from "../shared/json-file.ts"
import { type LocatedRow, parseCsvRows } from "./csv-rows.ts"

const MAX_REPORTED_PROBLEMS = 20

const parseJsonLines = (text: string): LocatedRow[] =>
  text
    .split("\n")
    .flatMap((row, i) =>
      row.trim() ? { line: i + 1, read: () => parseJson(row, "the row", { isFragment: true }) } : [],
    )

/** Reads eval rows from JSON Lines or CSV. Throws with the line number of each invalid row. */
export async function readRowFile(file: string): Promise<WrittenEvalRow[]> {
  const text = readTextFile(file).replace(/\r\n?/g, "\n")
  const isJson = /\.(jsonl?|ndjson)$/i.test(file) || (!/\.[ct]sv$/i.test(file) && text.trimStart().startsWith("{"))
  if (isJson && text.trimStart().startsWith("["))
    throw new Error(
      `${file}: expected JSON Lines, but found a JSON array. Put each row on a line of its own, with no brackets or commas between.`,
    )
  const [rows, problems]: [WrittenEvalRow[], { message: string }[]] = [[], []]
  const lineByName = new Map<string, number>()
  for (const located of isJson ? parseJsonLines(text) : parseCsvRows(text, file)) {
    const addProblem = (message: string) => problems.push({ message: `${file}:${located.line}: ${message}` })
    const read = Effect.try({ try: () => located.read(), catch: (thrown) => [getErrorMessage(thrown)] })
    const checked = await Effect.runPromise(Effect.result(Effect.flatMap(read, checkEvalRow)))
    if (checked._tag === "Failure") {
      checked.failure.forEach(addProblem)
      continue
    }
    const { name } = checked.success
    if (lineByName.has(name)) addProblem(`line ${lineByName.get(name)} has the name "${name}" too.`)
    lineByName.set(name, located.line)
    rows.push(checked.success)
  }
  const omittedCount = problems.splice(MAX_REPORTED_PROBLEMS).length
  if (omittedCount > 0) problems.push({ message: `and ${omittedCount} more` })
  if (problems.length > 0) throw new Error(formatProblemList("No row was imported:", problems))
  if (rows.length === 0) throw new Error(`${file}: the file has no rows.`)
  return rows
}
