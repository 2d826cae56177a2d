import type { WfStep } from "weft-sdk/client"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { formatCount, isRecord } from "../kit/format.ts"
import { StackButton } from "../kit/primitives.tsx"
import { Value } from "../kit/Value.tsx"
import { getParentPath } from "./steps.ts"

/** Replaces the marker that an iteration puts in place of a failed item's result. */
function labelFailedItems(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(labelFailedItems)
  if (!isRecord(value)) return value
  const entries = Object.entries(value)
  const error = value["__iterationError"]
  if (entries.length === 1 && typeof error === "string") return `This item failed: ${error}`
  return Object.fromEntries(entries.map(([name, field]) => [name, labelFailedItems(field)]))
}

/** A value that the server may have omitted, with a button to fetch it. */
export function Truncatable({
  value,
  truncation,
  onLoad,
}: {
  value: unknown
  truncation: { length: number; preview: string } | undefined
  onLoad: () => void
}) {
  if (!truncation) return <Value value={labelFailedItems(value)} />
  return (
    <>
      <Value value={`${truncation.preview}…`} />
      <StackButton onClick={onLoad}>Load all {formatCount(truncation.length)} characters</StackButton>
    </>
  )
}

/** Loads the values of `outline`. A large one is loaded only on request. */
export function useStepValues(runId: string, outline: WfStep) {
  const { path } = outline
  // Fetch a page of one step, because a page omits large values and `getRunStep` does not.
  const page = useWfQuery("listRunSteps", [
    { runId, within: getParentPath(path), cursor: Math.max((outline.cursor ?? 0) - 1, 0), limit: 1 },
  ])
  const fullStep = useWfMutation((client) => client.getRunStep({ runId, path }))
  const step = fullStep.data ?? page.data?.steps.find((candidate) => candidate.path === path) ?? outline
  const renderValue = (name: "input" | "output" | "meta") => (
    <Truncatable value={step[name]} truncation={step.truncated?.[name]} onLoad={() => fullStep.mutate()} />
  )
  return { step, renderValue, isLoaded: !!page.data, error: page.error ?? fullStep.error }
}
