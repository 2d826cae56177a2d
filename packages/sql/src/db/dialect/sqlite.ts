import { type BoundValue, createCompiler, isRead, type SqlValue } from "./compile.ts"

const compile = createCompiler({
  formatPlaceholder: (position) => `?${position}`,
  translate: (text) =>
    text
      .replace(/\bLIST\((\+\?\d+)\)/g, "(SELECT value FROM json_each($1))")
      .replace(/\bbyte_at\((\w+), ((?:[^()]|\([^()]*\))+)\)/g, "unicode(substr(CAST($1 AS blob), $2 + 1, 1))")
      .replace(/\boctet_length\((\w+)\)/g, "length(CAST($1 AS blob))")
      .replace(/ FOR (UPDATE|KEY SHARE)( SKIP LOCKED)?/g, "")
      .replaceAll(" LATERAL(", " (")
      .replaceAll("greatest(", "max(")
      .replaceAll(" ILIKE ", " LIKE "),
})

const encodeValue = (value: BoundValue) => (typeof value === "object" && value !== null ? JSON.stringify(value) : value)

/** A statement as SQLite and D1 take it. Without a workspace, it is the host's own or a migration, and stays as it is. */
export function toSqliteQuery(
  { text, params, asArrays }: { text: string; params: readonly BoundValue[]; asArrays?: boolean | undefined },
  workspace: string | undefined,
) {
  if (workspace === undefined) return { text, values: params.map(encodeValue), asArrays, isRead: isRead(text) }
  const compiled = compile(text, true)
  // oxlint-disable-next-line unicorn/no-new-array -- A `push` would allocate it twice, on the commit path.
  const values = new Array<SqlValue>(params.length + Number(compiled.bindsWorkspace))
  for (let i = 0; i < values.length; i++) values[i] = i < params.length ? encodeValue(params[i]!) : workspace
  return { text: compiled.text, values, asArrays, isRead: compiled.isRead }
}
