import {
  canonicalJson,
  type Plan,
  type PlanNode,
  findNode,
  getDescriptor,
  getPassRange,
  PathTable,
  StepPath,
} from "#internal/core"

/** The paths of all that comes after the node at `path`: in its own graph, and after each iteration that encloses it. */
export function listDownstreamPaths(plan: Plan, path: string): string[] {
  const segments = StepPath.listSegments(path)
  const prefix = segments.slice(0, -1)
  const later = new Set(findNode(plan, path)!.outgoing.map(({ to }) => to))
  for (const planned of later) for (const { to } of planned.outgoing) later.add(to)
  const own = [...later].map(({ segment }) => [...prefix, segment].join("/"))
  return prefix.length === 0 ? own : [...own, ...listDownstreamPaths(plan, segments.slice(0, -2).join("/"))]
}

/**
 * `paths`, with what depends on them in each loop around them: the condition after their pass, and all later passes.
 * A path that lies in such a later pass is left out.
 */
export function addLaterPasses(plan: Plan, paths: readonly string[]): string[] {
  const firstPasses = new Map<string, number>()
  for (const path of paths) {
    for (let inner = path; !StepPath.isTopLevel(inner); inner = StepPath.getContainer(inner)) {
      const container = StepPath.getContainer(inner)
      if (!isLoop(plan, container)) continue
      const index = Number(StepPath.listSegments(inner).at(-2))
      firstPasses.set(container, Math.min(index, firstPasses.get(container) ?? index))
    }
  }
  const ranges = [...firstPasses].map(([loop, index]) => [getPassRange(loop, index + 1), true] as const)
  const inLaterPass = new PathTable(ranges)
  const conditions = [...firstPasses].map(([loop, index]) => `${loop}/until:${index}`)
  return [...[...paths, ...conditions].filter((path) => !inLaterPass.find(path)), ...ranges.map(([range]) => range)]
}

export const isLoop = (plan: Plan, path: string) => {
  const planned = findNode(plan, path)
  return planned !== undefined && getDescriptor(planned.node.kind).repeatsSubgraph === true
}

/** What decides a node's work. Its label, its position on the canvas and its compensation do not. */
function getExecutionFingerprint({ node, join, incoming, subplan }: PlanNode): unknown {
  const config = subplan
    ? { ...node.config, subgraph: subplan.nodes.map(getExecutionFingerprint), width: 0, height: 0 }
    : { ...node.config, compensation: undefined }
  return [
    node.id,
    node.kind,
    config,
    join,
    incoming.map(({ from, condition, isError }) => [from.node.id, condition, isError]),
  ]
}

/** The paths of the top-level nodes of `next` that `earlier` lacks or defines otherwise, and of all after them. */
export function listChangedPaths(earlier: Plan, next: Plan): string[] {
  const changed = new Set<PlanNode>()
  for (const planned of next.nodes) {
    const before = earlier.byId.get(planned.node.id)
    const isSame =
      before && canonicalJson(getExecutionFingerprint(before)) === canonicalJson(getExecutionFingerprint(planned))
    if (!isSame || planned.incoming.some(({ from }) => changed.has(from))) changed.add(planned)
  }
  return [...changed].map(({ segment }) => segment)
}
