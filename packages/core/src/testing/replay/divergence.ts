import type { Manifest } from "../../graph/manifest.ts"
import { findNode, type Plan } from "../../graph/plan.ts"
import { getCompensation, getDescriptor } from "../../graph/schema.ts"
import type { StepRecord } from "../../services/Recorder.ts"
import { canonicalJson, isRecord, formatPreview } from "../../values/json.ts"
import { formatPath } from "../../values/path.ts"

/** A point at which a replay did something other than the recorded run. */
export interface Divergence {
  /** The step's path. */
  readonly path: string
  /** `request` is what a model, a tool or a child run would have received. */
  readonly kind: "added" | "request" | "status" | "decision" | "output" | "compensation" | "skipped"
  readonly message: string
  readonly recorded?: unknown
  readonly replayed?: unknown
}

/** One pass over a recording. */
export interface Pass {
  readonly plan: Plan
  readonly manifest: Manifest
  readonly steps: readonly StepRecord[]
}

/** A step's external request. If that differs, its recorded response no longer applies. */
function getRequest({ plan, manifest }: Pass, { path, meta, input }: StepRecord): unknown {
  const { node } = findNode(plan, path)!
  if (node.kind === "tool" || node.kind === "http") return meta
  if (node.kind === "code") return { config: node.config, inputs: meta }
  if (node.kind === "agent") {
    const { agentId, version, ...inline } = node.config
    const { toolIds, output } = manifest.agent(agentId, version)?.config ?? inline
    const { model, systemPrompt, messages } = meta ?? {}
    return { model, systemPrompt, messages, toolIds, output, schema: inline.schema }
  }
  return ["step", "workflow", "machine", "wait"].includes(node.kind)
    ? { config: { ...node.config, compensation: undefined }, input }
    : undefined
}

/** The arguments of a compensation are not stored, so their bindings are compared. */
function getUndo({ plan }: Pass, { path, compensation }: StepRecord): unknown {
  const { args, http } = getCompensation(findNode(plan, path)!.node) ?? {}
  return compensation && { ...compensation, args, http }
}

/** The first path at which two values differ. */
function findFirstDifference(
  a: unknown,
  b: unknown,
  at: PropertyKey[] = [],
): { at: PropertyKey[]; a: unknown; b: unknown } {
  const isArray = Array.isArray(a) && Array.isArray(b)
  if (!isArray && !(isRecord(a) && isRecord(b))) return { at, a, b }
  const [left, right] = [a, b] as [Record<string, unknown>, Record<string, unknown>]
  const key = Object.keys({ ...left, ...right }).find((key) => canonicalJson(left[key]) !== canonicalJson(right[key]))!
  return findFirstDifference(left[key], right[key], [...at, isArray ? Number(key) : key])
}

/** Shows a long text from a little before where it parts from another. */
function formatExcerpt(value: unknown, other: unknown): string {
  if (typeof value !== "string" || typeof other !== "string") return formatPreview(value)
  let same = 0
  while (same < value.length && value[same] === other[same]) same++
  return formatPreview(same > 40 ? `...${value.slice(same - 20)}` : value)
}

/** Each step that differs, in the order the replay reached them, and then those that it never reached. */
export function listDivergences(original: Pass, replay: Pass): Divergence[] {
  const unmatched = new Map(original.steps.map((step) => [step.path, step]))
  const found = replay.steps.flatMap((step): Divergence[] => {
    const { path } = step
    const before = unmatched.get(path)
    unmatched.delete(path)
    if (!before) return [{ path, kind: "added", message: `${path} did not run in the recording.` }]
    const aspects = [
      ["request", getRequest(original, before), getRequest(replay, step)],
      ["status", before.error ?? before.status, step.error ?? step.status],
      ["decision", before.branchResult?.result, step.branchResult?.result],
      // An iteration starts before its items, and differs only because they do.
      [
        "output",
        ...[before, step].map(({ nodeKind, output }) => (getDescriptor(nodeKind).hasSubgraph ? undefined : output)),
      ],
      ["compensation", getUndo(original, before), getUndo(replay, step)],
    ] as const
    const differing = aspects.find(([, a, b]) => canonicalJson(a) !== canonicalJson(b))
    if (!differing) return []
    const [kind, recorded, replayed] = differing
    const { at, a, b } = findFirstDifference(recorded, replayed)
    const message = `${path}: ${formatPath([kind, ...at])} is ${formatExcerpt(b, a)}, and was ${formatExcerpt(a, b)}.`
    return [{ path, kind, message, recorded, replayed }]
  })
  for (const path of unmatched.keys())
    found.push({ path, kind: "skipped", message: `${path} ran in the recording, and did not run now.` })
  return found
}
