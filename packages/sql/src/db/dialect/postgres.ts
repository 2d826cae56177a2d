import { createCompiler, replaceOutsideLiterals } from "./compile.ts"

/** PostgreSQL's JSON functions reject NUL and lone surrogates, so these are replaced as they are in a text column. */
const castToJson = (operand: string) =>
  String.raw`regexp_replace(replace(${operand}, '\u0000', '\uffff0'), '\\ud[89a-f][0-9a-f]{2}', '\\ufffd', 'g')::json`

const FUNCTION_NAMES: Record<string, string> = {
  instr: "strpos",
  json_object: "json_build_object",
  json_group_array: "json_agg",
  json_group_object: "json_object_agg",
}

export const quoteIdentifier = (name: string) => `"${name.replaceAll('"', '""')}"`

/** Compiles Weft's SQL for the tables in `schema`. They are qualified, since a pooler keeps no `search_path`. */
export const createPostgresCompiler = (schema: string) =>
  createCompiler({
    formatPlaceholder: (position) => `$${position}`,
    translate: (text) =>
      // An unquoted alias would be folded to lower case.
      replaceOutsideLiterals(text, /(?<!["\w])[a-z]+[A-Z]\w*/, quoteIdentifier)
        // The planner cannot estimate a join on a range, and would read the larger table first.
        .replace(
          /JOIN \((SELECT [^()]+)\) AS (\w+) ON LATERAL\(([^()]+)\)/g,
          "JOIN LATERAL ($1 AND $3 OFFSET 0) AS $2 ON TRUE",
        )
        // It would also compare each row of a table that it takes for small with each run of a tree.
        .replace(/(?<!NOT) IN (\(WITH RECURSIVE tree\(id\).*? SELECT id FROM tree\))/g, " = ANY(ARRAY$1)")
        // SQLite's planner hints.
        .replace(/\+(?=\$\d|[a-z])| INDEXED BY \w+|CROSS (?=JOIN)/g, "")
        // Here `rowid` is an ordinary column.
        .replaceAll("SELECT rowid, *", "SELECT *")
        .replace(/NOT IN LIST\((\$\d+)\)/g, "<> ALL($1)")
        .replace(/\bIN LIST\((\$\d+)\)/g, "= ANY($1)")
        .replace(/\bLIST\((\$\d+)\)/g, "(SELECT unnest($1::text[]) AS value)")
        .replace(/\bbyte_at\((\w+), /g, "get_byte(textsend($1), ")
        .replace(/\b(\w+)(?= ->> )/g, castToJson)
        .replace(/\bjson_each\(([^()]+)\)/g, (_, array: string) => `json_array_elements_text(${castToJson(array)})`)
        .replace(/\b(instr|json_object|json_group_\w+)(?=\()/g, (name) => FUNCTION_NAMES[name]!)
        // Drizzle's SQLite builder qualifies the columns of a conflict target.
        .replace(/on conflict \([^)]+\)/g, (target) => target.replace(/"\w+"\./g, ""))
        .replace(/(?<=\b(?:FROM|JOIN|INTO|UPDATE) )(?="?wf_\w+\b(?!"?\.))/gi, () => `${quoteIdentifier(schema)}.`),
  })
