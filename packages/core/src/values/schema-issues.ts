import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type * as AST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import { isRecord, formatPreview } from "./json.ts"
import { formatPath, readPath } from "./path.ts"
import { suggestName } from "./suggest.ts"

/** A validation error in one field, in terms of the graph's JSON. */
export interface ValidationIssue {
  readonly field: string
  readonly message: string
  /** A value of the wrong type, as opposed to one that is missing, unknown or out of range. */
  readonly wrongType: boolean
}

type Path = readonly PropertyKey[]

/** Decodes `input`, or lists everything that is wrong with it. Field names start with `prefix`. */
export function decodeWithIssues<A>(
  schema: Schema.Codec<A, unknown>,
  input: unknown,
  options: { readonly prefix?: string; readonly closed: boolean },
): Result.Result<A, ValidationIssue[]> {
  const onExcessProperty = options.closed ? "error" : "ignore"
  const decode = (errors: "first" | "all") => Schema.decodeUnknownResult(schema)(input, { errors, onExcessProperty })
  const first = decode("first")
  const decoded = Result.isFailure(first) && isSmall(input) ? decode("all") : first
  return Result.mapError(decoded, ({ issue }) =>
    listLeafIssues(issue, []).map(({ path, issue }) => {
      const field = formatPath(options.prefix ? [options.prefix, ...path] : path)
      const value = path.reduce<unknown>(
        (at, key) => (isRecord(at) ? at[String(key)] : readPath(at, String(key))),
        input,
      )
      const wrongType = (issue._tag === "InvalidType" || issue._tag === "AnyOf") && value !== undefined
      return { field, wrongType, message: `${field || "the value"} ${formatIssue(issue, path, value)}` }
    }),
  )
}

/** An issue takes a hundred times the memory of the invalid value, so a larger input reports only its first issue. */
const MAX_VALUE_COUNT = 20_000

function isSmall(input: unknown): boolean {
  const values = [input]
  for (const value of values) {
    for (const child of typeof value === "object" && value !== null ? Object.values(value) : []) {
      if (values.push(child) > MAX_VALUE_COUNT) return false
    }
  }
  return true
}

function listLeafIssues(issue: SchemaIssue.Issue, path: Path): { path: Path; issue: SchemaIssue.Issue }[] {
  if (issue._tag === "Pointer") return listLeafIssues(issue.issue, [...path, ...issue.path])
  if (issue._tag === "Encoding") return listLeafIssues(issue.issue, path)
  const isGroup = (issue._tag === "Composite" || issue._tag === "AnyOf") && issue.issues.length > 0
  return isGroup ? issue.issues.flatMap((inner) => listLeafIssues(inner, path)) : [{ path, issue }]
}

const describeCheck = SchemaIssue.makeFormatterDefault()

function formatIssue(issue: SchemaIssue.Issue, path: Path, value: unknown): string {
  if (issue._tag === "UnexpectedKey") {
    const known = issue.ast._tag === "Objects" ? issue.ast.propertySignatures.map(({ name }) => String(name)) : []
    return `is not a setting.${suggestName(String(path.at(-1)), known)}`
  }
  if (value === undefined) return "is missing."
  if (value === "" && issue._tag === "Filter") return "must not be empty."
  const isTypeIssue = issue._tag === "InvalidType" || issue._tag === "AnyOf"
  const expected = isTypeIssue ? formatChoices(issue.ast).join(" or ") : describeCheck(issue).replace(/^Expected /, "")
  return `must be ${expected}, not ${formatPreview(value)}.`
}

function formatChoices(ast: AST.AST): string[] {
  switch (ast._tag) {
    case "Union":
      return ast.types.flatMap(formatChoices)
    case "Literal":
      return [JSON.stringify(ast.literal)]
    case "Objects": {
      const tag = ast.propertySignatures.find(({ type }) => type._tag === "Literal")
      return [tag ? `{${JSON.stringify(tag.name)}: ${formatChoices(tag.type)[0]}, ...}` : "an object"]
    }
    case "Arrays":
      return ["an array"]
    case "Boolean":
      return ["true", "false"]
    case "Null":
      return ["null"]
    case "Undefined":
      return []
    default:
      return [`a ${ast._tag.toLowerCase()}`]
  }
}
