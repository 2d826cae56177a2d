// What the forms with a JSONata expression share.
import { useEffect, useState } from "react"
import { parsePath } from "#internal/core/values"
import { listSchemaPaths, inferSchema } from "../forms/schema.ts"
import { Notice } from "../kit/states.tsx"
import { Value } from "../kit/Value.tsx"
import { previewExpression } from "./preview.ts"

const FUNCTIONS = [
  "$count",
  "$sum",
  "$map",
  "$filter",
  "$join",
  "$split",
  "$string",
  "$number",
  "$uppercase",
  "$lowercase",
  "$sort",
  "$merge",
  "$keys",
  "$now",
]

/** JSONata maps over arrays without an index, and quotes a key in backticks. */
const toJsonataPath = (path: string) =>
  parsePath(path)
    .filter((key) => key !== "0")
    .map((key) => (/^[\p{L}_][\p{L}\p{N}_]*$/u.test(key) ? key : `\`${key}\``))
    .join(".")

export function listCompletions(sample: unknown, variableNames: readonly string[]): string[] {
  const paths = listSchemaPaths(inferSchema(sample)).map(({ path }) => toJsonataPath(path))
  return [...new Set(paths.filter(Boolean)), ...variableNames.map((name) => `$${name}`), ...FUNCTIONS]
}

/** `data` is the JSON of `{ input, variables }`. */
export function Preview({ expression, data }: { expression: string; data: string }) {
  const [outcome, setOutcome] = useState<{ value?: unknown; error?: string }>({})
  useEffect(() => {
    let isCurrent = expression.trim() !== ""
    const { input, variables } = JSON.parse(data) as { input: unknown; variables: Record<string, unknown> }
    const timer = setTimeout(async () => {
      if (!isCurrent) return setOutcome({})
      const next = await previewExpression(expression, input, variables).then(
        (value) => ({ value }),
        ({ message }: Error) => ({ error: message }),
      )
      if (isCurrent) setOutcome(next)
    }, 200)
    return () => {
      isCurrent = false
      clearTimeout(timer)
    }
  }, [expression, data])
  return outcome.error ? <Notice tone="warning">{outcome.error}</Notice> : <Value value={outcome.value} />
}
