import { Changes } from "../drafts/Changes.tsx"
import type { RowValue } from "../drafts/manual-sources.ts"
import { toSentenceCase, toText } from "../kit/format.ts"
import type { CheckTargets } from "./useCheckTargets.ts"

/** A row's fields as text, by their labels. */
function describeRow({ name, description, input, tools, checks }: RowValue, { describeCheck }: CheckTargets) {
  const { kind, ...inputFields } = input
  const { mode, ...toolFields } = tools
  const fields: [string, unknown][] = [
    ["Name", name],
    ["Description", description],
    ["Kind", kind],
    ["Tools that read", mode],
    ...Object.entries({ ...inputFields, ...toolFields }).map(([key, value]): [string, unknown] => [
      toSentenceCase(key),
      value,
    ]),
    ...checks.checks.flatMap((check, index): [string, unknown][] => [
      [`Check ${index + 1}`, describeCheck(check)],
      [
        `Judge of check ${index + 1}`,
        check.type === "llm_judge" ? [check.modelId, check.path].filter(Boolean).join(", ") : "",
      ],
    ]),
    ["The row passes when", checks.op === "and" ? "Every check passes" : "Any check passes"],
  ]
  return new Map(fields.flatMap(([label, value]) => (value == null || value === "" ? [] : [[label, toText(value)]])))
}

export function RowChanges({ before, after, targets }: { before: RowValue; after: RowValue; targets: CheckTargets }) {
  const [old, now] = [describeRow(before, targets), describeRow(after, targets)]
  const changes = [...new Set([...old.keys(), ...now.keys()])]
    .map((label) => ({ label, before: old.get(label), after: now.get(label) }))
    .filter((change) => change.before !== change.after)
  return <Changes changes={changes} />
}
