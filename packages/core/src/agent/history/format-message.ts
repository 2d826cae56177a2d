import type { ModelMessage } from "ai"
import { type NormalFile, readTextFile } from "./files.ts"
import { describeFile, formatResult, listParts, type Part } from "./parts.ts"
import { truncateText } from "./tokens.ts"

/** A normalized message as text, in which each call's arguments and each result have at most `maxResultTokens`. */
export const formatMessageText = (message: ModelMessage, maxResultTokens: number): string =>
  listParts(message)
    .flatMap((part) => formatPart(part, maxResultTokens))
    .join("\n")

function formatPart(part: Part, maxResultTokens: number): string | [] {
  switch (part.type) {
    case "text":
      return part.text
    case "file":
      return `[A file ${describeFile(part)}] ${readTextFile(part as NormalFile) ?? ""}`
    case "tool-call":
      return `[Called "${part.toolName}" with ${truncateText(JSON.stringify(part.input ?? {}), maxResultTokens)}]`
    case "tool-result": {
      const outcome = /^(error|execution-denied)/.test(part.output.type) ? "Failure" : "Result"
      return `[${outcome} of "${part.toolName}": ${truncateText(formatResult(part.output), maxResultTokens)}]`
    }
    default:
      return []
  }
}
