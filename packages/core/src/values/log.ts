import * as Effect from "effect/Effect"
import { getErrorMessage } from "./errors.ts"

/** C0 and C1 controls, bidirectional controls, and the line and paragraph separators. */
const CONTROL_CHARACTER = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu

/**
 * Replaces each control character with its JSON escape, so `text` cannot steer a terminal, reorder a line or start
 * a new one. Characters in `preserved` are left unchanged. JSON text keeps its value if its whitespace is preserved.
 */
export const escapeControlCharacters = (text: string, preserved = ""): string =>
  text.replace(CONTROL_CHARACTER, (character) => {
    if (preserved.includes(character)) return character
    return character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`
  })

/** Logs `message` as one line. Use it for every log call: messages quote users' text. */
export const logError = (message: string): Effect.Effect<void> => Effect.logError(escapeControlCharacters(message))

/** Like `logError`, at the warning level. */
export const logWarning = (message: string): Effect.Effect<void> => Effect.logWarning(escapeControlCharacters(message))

/** Writes `summary` and what was thrown, with its stack if it has one, as one line. */
export const writeErrorToConsole = (summary: string, thrown: unknown): void =>
  console.error(
    escapeControlCharacters(`${summary} ${(thrown instanceof Error && thrown.stack) || getErrorMessage(thrown)}`),
  )
