// Confines a statement to one workspace, so that no query has to remember to. A worker's query that must see all
// workspaces names its table `every.wf_x`.

/** Stands for the workspace's value in the result. The dialect turns it into a parameter. */
export const WORKSPACE_PARAMETER = ":workspace"

/** `wf_guard` has no rows, and `wf_run_id` is a column. The last lookahead excludes a column's qualifier. */
const TABLE = String.raw`"?(wf_(?!guard\b|run_id\b)\w+)\b"?(?!"?\.)`
const ALIAS = String.raw`(?: AS (\w+)| "(\w+)")?`
const SOURCE = new RegExp(String.raw`(?<!^DELETE )\b(FROM|JOIN) ${TABLE}${ALIAS}( INDEXED BY \w+)?`, "gi")
const TARGET = new RegExp(String.raw`^(INSERT INTO|UPDATE|DELETE FROM) ${TABLE}${ALIAS}`, "i")
/** A table's name in any position. */
const MENTION = new RegExp(String.raw`(?<!every\.|BY |["\w])${TABLE}`, "gi")

const RUN_TABLE = /^wf_(run(_step|_entry|_log|_usage)?|wait|message|callback|thread_message)$/

/**
 * A planner takes a workspace for a selective key, and would read all of a large one's runs to find a few by id. So
 * for a run's tables, the condition can use an index only if the query names one.
 */
const buildCondition = (table: string, column: string, hasIndexHint = false) =>
  RUN_TABLE.test(table) && !hasIndexHint
    ? `coalesce(${column} = ${WORKSPACE_PARAMETER}, FALSE)`
    : `${column} = ${WORKSPACE_PARAMETER}`

const createError = (text: string) => new Error(`The statement cannot be confined to a workspace: ${text}`)

/** `text` with everything inside parentheses or a string literal replaced by spaces. */
function maskNested(text: string): string {
  let depth = 0
  return text.replace(/'[^']*'|[()]|[^'()]+/g, (token) => {
    if (token === "(") return depth++ === 0 ? token : " "
    if (token === ")") return --depth === 0 ? token : " "
    return depth > 0 || token.startsWith("'") ? " ".repeat(token.length) : token
  })
}

/** Adds `condition` to the outermost `WHERE` clause after `start`, or adds that clause. */
function addCondition(text: string, start: number, condition: string): string {
  const rest = maskNested(text).slice(start)
  const end = start + rest.search(/ RETURNING |$/i)
  const where = start + rest.search(/ WHERE |$/i)
  return where >= end
    ? `${text.slice(0, end)} WHERE ${condition}${text.slice(end)}`
    : `${text.slice(0, where)} WHERE ${condition} AND (${text.slice(where + " WHERE ".length, end)})${text.slice(end)}`
}

function confineInsert(text: string, table: string): string {
  const masked = maskNested(text)
  const conflictIndex = masked.search(/ DO UPDATE /i)
  const guarded =
    conflictIndex < 0 ? text : addCondition(text, conflictIndex, `${table}.workspace = excluded.workspace`)
  // One row or one SELECT, after a list of columns.
  const [head] = /^INSERT INTO \S+ \( *\) (VALUES \((?! *\),)|SELECT (?!.* UNION ))/i.exec(masked) ?? []
  if (!head) throw createError(text)
  const [columns, values] = [guarded.slice(0, head.length), guarded.slice(head.length)]
  // Drizzle lists every column, and binds the default of this one.
  return columns.includes('("workspace",')
    ? columns + values.replace("?", `coalesce(${WORKSPACE_PARAMETER}, ?)`)
    : `${columns.replace("(", "(workspace, ")}${WORKSPACE_PARAMETER}, ${values}`
}

/**
 * Replaces each table that `text` reads by the workspace's rows of it, and confines the table that it writes.
 * It throws for a table in any other position. `text` has single spaces.
 */
export function confineToWorkspace(text: string): string {
  const target = TARGET.exec(text)
  if ((text.match(SOURCE)?.length ?? 0) + (target ? 1 : 0) !== (text.match(MENTION)?.length ?? 0))
    throw createError(text)
  const columns = /\browid\b/.test(text) ? "rowid, *" : "*"
  const confined = text.replace(SOURCE, (_, keyword, table, alias, quotedAlias, hint = "") => {
    const rows = `SELECT ${/^wf_(run|wait)$/.test(table) ? columns : "*"} FROM ${table}${hint}`
    return `${keyword} (${rows} WHERE ${buildCondition(table, "workspace", hint !== "")}) AS ${alias ?? quotedAlias ?? table}`
  })
  if (!target) return confined
  const [, verb, table, alias] = target
  return /^INSERT/i.test(verb!)
    ? confineInsert(confined, table!)
    : addCondition(confined, 0, buildCondition(table!, `${alias ?? table}.workspace`))
}
