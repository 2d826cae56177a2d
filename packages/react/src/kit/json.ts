// `weft-sdk/graph` would add the schema library to every page that has a field.
import { describeUnsafeInteger } from "#internal/core/values"

/** `JSON.parse` for text from a user. It throws for an integer that would be rounded. */
export function parseExactJson(text: string): unknown {
  const value: unknown = JSON.parse(text)
  const description = describeUnsafeInteger(text)
  if (description) throw new RangeError(description)
  return value
}

/** Each browser words a syntax error differently, and none for a reader who does not program. */
export function describeJsonError(error: Error): string {
  if (!(error instanceof SyntaxError)) return error.message
  const [location] = /line \d+/.exec(error.message) ?? []
  return `This is not valid JSON${location ? ` at ${location}` : ""}. Check its commas and brackets, and put text in double quotes.`
}
