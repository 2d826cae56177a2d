// Every write to stdout and stderr that can contain users' text goes through this module.
import { styleText } from "node:util"
import { escapeControlCharacters } from "#internal/core"

type Style = Parameters<typeof styleText>[0]

/** A part of a line. Its style is applied after its text has been escaped. */
export interface StyledText {
  readonly style: Style
  readonly text: string
}

export const colorize = (style: Style, text: string): StyledText => ({ style, text })

/** Continuation lines are indented, so a newline in `text` cannot forge a line of the command's own output. */
const escapeLine = (text: string) => escapeControlCharacters(text, "\n").replace(/\n(?! {2})/g, "\n  | ")

/** Writes one line of progress or diagnostics. */
export function writeStderr(...parts: (string | StyledText)[]): void {
  const rendered = parts.map((part) =>
    typeof part === "string"
      ? escapeLine(part)
      : styleText(part.style, escapeLine(part.text), { stream: process.stderr }),
  )
  process.stderr.write(`${rendered.join("")}\n`)
}

/** Prints a run's string output, with its line breaks and tabs. */
export const printText = (text: string) => console.log(escapeControlCharacters(text.replaceAll("\r\n", "\n"), "\n\t"))

export const printJson = (value: unknown, indent = 2) =>
  console.log(escapeControlCharacters(JSON.stringify(value ?? null, null, indent), "\n"))

/** Prints a command's result: `json` under `--json`, and otherwise the line or lines that `format` returns. */
export const printResult = (flags: { readonly json?: boolean }, json: unknown, format: () => string | string[]) =>
  flags.json ? printJson(json) : console.log([format()].flat().map(escapeLine).join("\n"))
