import { CsvError, type Info, parse } from "csv-parse/sync"
import { setProperty, suggestName } from "#internal/core"
import { parsePath } from "#internal/core/values"
import { parseJson } from "../shared/json-file.ts"

/** A row of a file, and the line where it starts. `read` throws if the row is malformed. */
export interface LocatedRow {
  readonly line: number
  read(): unknown
}

const UNKEYED_KINDS = ["name", "description", "input", "tools", "checks", "message"]
const KEYED_KINDS = ["var", "fixture"]
const MATCH_KINDS = ["equals", "contains", "regex"]
const KINDS = [...UNKEYED_KINDS, ...KEYED_KINDS, ...MATCH_KINDS, "payload", "rubric", "called"]
const DELIMITERS = [",", ";", "\t", "|"]
const MAX_HEADER_LINE = 20

/** A header such as `payload.order.total:json`. */
interface Column {
  readonly header: string
  readonly kind: string
  readonly key: string
  readonly isJson: boolean
}

function parseColumn(header: string): Column {
  const [, word = "", key = "", suffix] = /^([^.]*?)(?:(?:\.|(?=\[["']))(.*?))?(:json)?$/is.exec(header)!
  const kind = word.toLowerCase()
  const isJson =
    suffix !== undefined || ["input", "tools", "checks", "fixture"].includes(kind) || (kind === "payload" && !key)
  return { header, kind, key, isJson }
}

const isComment = ({ header }: Column) => header.startsWith("#")

function findColumnProblem({ header, kind, key }: Column, all: readonly Column[]): string | undefined {
  if (!KINDS.includes(kind))
    return `"${header}" is not a column.${suggestName(kind, KINDS) || ` For a field of the input, name it payload.${header}. To ignore the column, start it with #.`}`
  if (KEYED_KINDS.includes(kind) && !key) return `"${header}" must be written ${kind}.<name>.`
  if (UNKEYED_KINDS.includes(kind) && key) return `"${header}" must be written ${kind}.`
  const mayRepeat = [...MATCH_KINDS, "rubric", "called"].includes(kind)
  const isRepeated = all.filter((other) => other.kind === kind && other.key === key).length > 1
  return isRepeated && !mayRepeat ? `there are two columns "${header}".` : undefined
}

/** Spreadsheets put titles above a table and differ in their delimiter. The `name` column identifies both. */
function findHeader(text: string): { delimiter: string; line: number } | undefined {
  for (const [i, line] of text.split("\n", MAX_HEADER_LINE).entries()) {
    const delimiter = DELIMITERS.find((candidate) => {
      const [cells = []] = parse(line, { delimiter: candidate, trim: true, skip_records_with_error: true })
      return cells.length > 1 && cells.some((cell) => cell.trim().toLowerCase() === "name")
    })
    if (delimiter) return { delimiter, line: i + 1 }
  }
  return undefined
}

function setPath(root: Record<string, unknown>, [key, ...rest]: string[], value: unknown): void {
  if (rest.length === 0) return setProperty(root, key!, value)
  if (!Object.hasOwn(root, key!)) setProperty(root, key!, {})
  setPath(root[key!] as Record<string, unknown>, rest, value)
}

function buildRow(columns: readonly (Column | undefined)[], cells: readonly string[]): unknown {
  const orphanIndex = cells.findIndex((cell, i) => cell !== "" && !columns[i])
  if (orphanIndex >= 0)
    throw new Error(`cell ${orphanIndex + 1} has no header. Quote text that contains the delimiter.`)
  const row: Record<string, unknown> = {}
  const checks: object[] = []
  const used = new Map<string, string>()
  /** Each part of a row comes from its JSON column or from the short columns, and never from both. */
  const claimSource = (part: string, source: string) => {
    if ((used.get(part) ?? source) !== source)
      throw new Error(`the row has both ${used.get(part)} and ${source}. Keep one.`)
    used.set(part, source)
  }
  for (const [i, column] of columns.entries()) {
    if (!column || !cells[i] || isComment(column)) continue
    const { header, kind, key, isJson } = column
    const value = isJson ? parseJson(cells[i], `the column ${header}`, { isFragment: true }) : cells[i]
    if (kind === "message") {
      claimSource("input", kind)
      claimSource("variables", "short columns")
      setPath(row, ["input", "kind"], "conversation")
      setPath(row, ["input", "turns"], [{ role: "user", text: value }])
    } else if (kind === "payload") {
      claimSource("input", key ? "payload.<field>" : kind)
      setPath(row, ["input", "kind"], "trigger")
      setPath(row, ["input", "payload", ...parsePath(key)], value)
    } else if (kind === "var") {
      claimSource("variables", "short columns")
      setPath(row, ["input", "variables", key], value)
      setPath(row, ["input", "kind"], (row.input as { kind?: string }).kind ?? "task")
    } else if (kind === "fixture") {
      claimSource("tools", "fixture.<tool>")
      setPath(row, ["tools", "mode"], "mocked")
      setPath(row, ["tools", "fixtures", key], value)
    } else if (UNKEYED_KINDS.includes(kind)) {
      claimSource(kind, kind)
      if (kind === "input") claimSource("variables", kind)
      row[kind] = value
    } else {
      claimSource("checks", "a column for one check")
      const path = key || undefined
      if (kind === "called") checks.push({ type: "tool_called", toolId: value, called: true })
      else
        checks.push(
          kind === "rubric"
            ? { type: "llm_judge", rubric: value, path }
            : { type: "output_match", match: kind, path, value },
        )
    }
  }
  if (checks.length === 0 && Object.keys(row).join() === "name")
    throw new Error("the row has only a name. Complete the row, or delete it if it is a note.")
  return checks.length > 0 ? { ...row, checks: { op: "and", checks } } : row
}

/** Parses the rows of a CSV file. Cells are unmodified strings, unless their column contains JSON. */
export function parseCsvRows(text: string, file: string): LocatedRow[] {
  const found = findHeader(text)
  if (!found) throw new Error(`${file}: the file needs a header row with "name" and at least one more column.`)
  const table = text
    .split("\n")
    .slice(found.line - 1)
    .join("\n")
  const records: { cells: string[]; line: number }[] = []
  let line = found.line
  try {
    parse(table, {
      delimiter: found.delimiter,
      trim: true,
      relax_column_count: true,
      on_record(cells: string[], { lines }: Info) {
        records.push({ cells: cells.map((cell) => cell.trim()), line })
        line = found.line + lines
        return null
      },
    })
  } catch (thrown) {
    if (!(thrown instanceof CsvError)) throw thrown
    throw new Error(
      `${file}:${line}: the row has unbalanced quotes. Put a cell with quotes in quotes, and double those inside.`,
    )
  }

  const [header, ...body] = records
  const columns = header!.cells.map((cell) => (cell === "" ? undefined : parseColumn(cell)))
  const named = columns.filter((column) => column !== undefined).filter((column) => !isComment(column))
  const problem = named.map((column) => findColumnProblem(column, named)).find(Boolean)
  if (problem) throw new Error(`${file}:${found.line}: ${problem}`)
  const isHeader = (cells: string[]) => cells.every((cell, i) => cell === header!.cells[i])
  return body
    .filter(({ cells }) => cells.some(Boolean) && !isHeader(cells))
    .map(({ cells, line }) => ({ line, read: () => buildRow(columns, cells) }))
}
