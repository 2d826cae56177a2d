import type { FilePart, ModelMessage, TextPart, ToolResultPart } from "ai"

export type Part = Exclude<ModelMessage["content"], string>[number]
export type ResultOutput = ToolResultPart["output"]

export const createTextPart = (text: string): TextPart => ({ type: "text", text })

export const listParts = ({ content }: ModelMessage): readonly Part[] =>
  typeof content === "string" ? [createTextPart(content)] : content

export const withParts = (message: ModelMessage, content: readonly Part[]) => ({ ...message, content }) as ModelMessage

/** Replaces each part with those that `map` returns. If it changes none, the result is `message` itself. */
export function mapParts(message: ModelMessage, map: (part: Part) => Part | readonly Part[]): ModelMessage {
  const parts = listParts(message)
  let mapped: Part[] | undefined
  for (let index = 0; index < parts.length; index++) {
    const part = parts[index]!
    const result = map(part)
    if (result !== part) mapped ??= parts.slice(0, index)
    mapped?.push(...[result].flat())
  }
  return mapped ? withParts(message, mapped) : message
}

export const describeFile = ({ filename, mediaType }: Pick<FilePart, "filename" | "mediaType">) =>
  filename ? `"${filename}" (${mediaType})` : `of type ${mediaType}`

/** A tool's result as one string. A file in it is only named. */
export function formatResult(output: ResultOutput): string {
  if (output.type === "execution-denied") return output.reason ?? "The call was denied."
  if (output.type !== "content") return typeof output.value === "string" ? output.value : JSON.stringify(output.value)
  return output.value
    .map((item) => (item.type === "text" ? item.text : item.type === "file" ? `[A file ${describeFile(item)}]` : ""))
    .join("\n")
}
