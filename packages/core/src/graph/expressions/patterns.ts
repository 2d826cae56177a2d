// Static analysis of a JSON Schema's `pattern`, without loading the engine that runs it.
import { isRecord } from "../../values/json.ts"
import { listSubschemas } from "../../values/subschemas.ts"

/** An escape, a class, the opening of a group, a count, or one other character. */
const TOKEN = /\\[pPu]\{[^}]*\}|\\k<|\\.|\[(?:\\.|[^\\\]])*\]|\((?:\?<?[=!]|\?<[^>]*>|\?)?|\{\d+(?:,\d*)?\}|./gsu
const MAX_REPEATS = 1000

const tokenize = (pattern: string): string[] => pattern.match(TOKEN) ?? []
const isLookahead = (token: string | undefined) => token === "(?=" || token === "(?!"

/** JSON Schema requires Unicode mode, but many patterns have escapes such as `\-` that only the older mode allows. */
export function compileRegExp(pattern: string): RegExp {
  try {
    return new RegExp(pattern, "u")
  } catch {
    return new RegExp(pattern)
  }
}

/** The same test, without what the linear engine cannot read: captures, `[\b]`, and the long names of properties. */
export function simplifyPattern({ source, flags, unicode }: RegExp): RegExp {
  const tokens = tokenize(source).map((token) => {
    if (/^\((\?<[^=!].*)?$/.test(token)) return "(?:"
    const isClass = token.startsWith("[")
    return token.replace(/\\[pP]\{(?![A-Z][a-z]?\})[^}]+\}|\\./gs, (escape) => {
      if (isClass && escape === "\\b") return "\\x08"
      if (!unicode || escape.length === 2) return escape
      return isClass ? getRanges(escape) : `[${getRanges(escape)}]`
    })
  })
  return new RegExp(tokens.join(""), flags)
}

const ranges = new Map<string, string>()

/** The code points that a `\p{...}` matches, as the inside of a class. */
function getRanges(property: string): string {
  let found = ranges.get(property)
  if (found !== undefined) return found
  const propertyPattern = new RegExp(property, "u")
  let isInside = false
  found = ""
  for (let point = 0; point <= 0x110000; point++) {
    if (isInside === (point < 0x110000 && propertyPattern.test(String.fromCodePoint(point)))) continue
    found += isInside ? `-\\u{${(point - 1).toString(16)}}` : `\\u{${point.toString(16)}}`
    isInside = !isInside
  }
  ranges.set(property, found)
  return found
}

/** Takes the lookaheads at the very start out of a pattern, as patterns of their own that must match or must not. */
export function listConditions(pattern: string): { source: string; mustMatch: boolean }[] {
  const tokens = tokenize(pattern)
  let depth = 0
  const depths = tokens.map((token) => (depth += token.startsWith("(") ? 1 : token === ")" ? -1 : 0))
  // Before an alternative, a lookahead would bind only the first.
  const hasAlternative = tokens.some((token, i) => token === "|" && depths[i] === 0)
  if (tokens[0] !== "^" || hasAlternative) return [{ source: pattern, mustMatch: true }]
  const conditions = []
  let at = 1
  while (isLookahead(tokens[at])) {
    const end = depths.indexOf(0, at)
    if (end < 0 || /^[*+?{]/.test(tokens[end + 1] ?? "")) break
    conditions.push({ source: `^(?:${tokens.slice(at + 1, end).join("")})`, mustMatch: tokens[at] === "(?=" })
    at = end + 1
  }
  return [...conditions, { source: `^${tokens.slice(at).join("")}`, mustMatch: true }]
}

const listPatterns = (schema: unknown): string[] =>
  (isRecord(schema) ? listSubschemas(schema) : []).flatMap(({ pattern, patternProperties }) => [
    ...(typeof pattern === "string" ? [pattern] : []),
    ...(isRecord(patternProperties) ? Object.keys(patternProperties) : []),
  ])

/** One sentence for each pattern of a schema that cannot be run without backtracking. */
export const listPatternProblems = (schema: unknown): string[] =>
  listPatterns(schema).flatMap((pattern) => {
    const problem = findPatternProblem(pattern)
    return problem ? [`the pattern /${pattern}/ ${problem}.`] : []
  })

const NEEDS_BACKTRACKING = "which an engine that never backtracks cannot run"

function findPatternProblem(pattern: string): string | undefined {
  try {
    compileRegExp(pattern)
  } catch {
    return "is not a regular expression"
  }
  const tokens = listConditions(pattern).flatMap(({ source }) => tokenize(source))
  if (tokens.some((token) => /^\\([1-9]|k<)/.test(token))) return `has a backreference, ${NEEDS_BACKTRACKING}`
  if (tokens.some(isLookahead)) return `has a lookahead that is not at its start, ${NEEDS_BACKTRACKING}`
  return countMaxRepeats(tokens) > MAX_REPEATS
    ? `repeats a part more than ${MAX_REPEATS} times. Use minLength and maxLength`
    : undefined
}

/** Counts within counts multiply. */
function countMaxRepeats(tokens: readonly string[]): number {
  const enclosing: number[] = []
  let [maxCount, last] = [1, 1]
  for (const token of tokens) {
    const [, count] = /^\{(?:\d+,)?(\d+),?\}$/.exec(token) ?? []
    if (token.startsWith("(")) {
      enclosing.push(maxCount)
      maxCount = 1
    } else if (token === ")") [last, maxCount] = [maxCount, Math.max(maxCount, enclosing.pop() ?? 1)]
    else if (count !== undefined) maxCount = Math.max(maxCount, last * Number(count))
    else last = 1
  }
  return maxCount
}
