import { readFileSync } from "node:fs"
import { printParseErrorCode, visit } from "jsonc-parser"
import { describeUnsafeInteger, findUtf16Charset, MAX_VALUE_DEPTH } from "#internal/core"

/** Reads a text file, or standard input for `-`. */
export function readTextFile(file: string): string {
  let bytes: Buffer
  try {
    bytes = readFileSync(file === "-" ? 0 : file)
  } catch (thrown) {
    const { code, message } = thrown as NodeJS.ErrnoException
    throw new Error(
      `${file}: ${code === "ENOENT" ? "there is no such file." : code === "EISDIR" ? "the path is a directory." : message}`,
    )
  }
  try {
    return new TextDecoder(findUtf16Charset(bytes) ?? "utf-8", { fatal: true }).decode(bytes)
  } catch {
    throw new Error(`${file}: the file is not UTF-8 text. Save it again as UTF-8.`)
  }
}

export const readJsonFile = (file: string): unknown => parseJson(readTextFile(file), file)

/** Parses a command-line value: JSON, or `@file`. */
export const parseJsonArgument = (name: string, text: string | undefined): unknown =>
  text === undefined ? undefined : text.startsWith("@") ? readJsonFile(text.slice(1)) : parseJson(text, name)

/**
 * Parses JSON. An error names the position of invalid syntax, excessive nesting or a number that would change: as
 * `source:line:column`, or with `isFragment`, for JSON inside a row, as a character index.
 */
export function parseJson(text: string, source: string, { isFragment = false } = {}): unknown {
  const createError = (line: number, column: number, reason: string) =>
    new Error(`${source}${isFragment ? ", at character " : `:${line + 1}:`}${column + 1}: ${reason}`)
  let depth = 0
  let unsafeInteger: { line: number; column: number } | undefined
  // `visit` is recursive, so the limit also keeps it from overflowing the stack.
  const enter = (_offset: number, _length: number, line: number, column: number) => {
    if (++depth > MAX_VALUE_DEPTH)
      throw createError(line, column, `the JSON is nested more than ${MAX_VALUE_DEPTH} levels deep.`)
  }
  const leave = () => {
    depth--
  }
  visit(
    text,
    {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: leave,
      onArrayEnd: leave,
      onError(code, offset, length, line, column) {
        const reason = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase()
        const excerpt = length > 0 ? ` at ${text.slice(offset, offset + Math.min(length, 20))}` : ""
        throw createError(line, column, `not valid JSON: ${reason}${excerpt}.`)
      },
      onLiteralValue(value, offset, length, line, column) {
        if (typeof value !== "number") return
        const literal = text.slice(offset, offset + length)
        if (describeUnsafeInteger(literal)) unsafeInteger ??= { line, column }
        else if (!Number.isFinite(value)) throw createError(line, column, `the number ${literal} is out of range.`)
      },
    },
    { disallowComments: true },
  )
  if (unsafeInteger) throw createError(unsafeInteger.line, unsafeInteger.column, describeUnsafeInteger(text)!)
  return JSON.parse(text)
}
