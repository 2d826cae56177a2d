// The values of a run, as the editor shows them and reuses them.
import type { WfDataClient, WfRun, WfStep } from "weft-sdk/client"
import { getNodeFingerprint } from "weft-sdk/graph"
import { MAX_PINNED_BYTES, toNodePath } from "#internal/core/values"
import { type Graph, readGraph } from "../../graph/model.ts"
import { findAncestors } from "../state/edits.ts"
import {
  canPin,
  createPin,
  fitsSizeLimit,
  formatNodePath,
  indexNodes,
  type LocatedNode,
  type Pin,
  type Pins,
} from "./pins.ts"

export interface RunData {
  readonly run: WfRun
  readonly graph: Graph
  readonly nodesByPath: ReadonlyMap<string, LocatedNode>
  /** By node path, the steps of the run's own graph and of the requested items. */
  readonly steps: ReadonlyMap<string, WfStep>
}

const MAX_STEPS_PER_GRAPH = 2000
/** Outputs that a page of steps omits are fetched up to this many characters in all. */
const MAX_FETCHED_LENGTH = 4 * MAX_PINNED_BYTES

/** `itemPaths` are those of items or passes, such as `each/3`. */
export async function loadRunData(client: WfDataClient, runId: string, itemPaths: readonly string[] = []) {
  const head = await client.getRun(runId)
  if (!head) return null
  const pages = await Promise.all(
    ["", ...itemPaths].map((within) => client.listRunSteps({ runId, within, limit: MAX_STEPS_PER_GRAPH })),
  )
  let remainingLength = MAX_FETCHED_LENGTH
  async function completeStep(step: WfStep) {
    const length = step.truncated?.output?.length
    if (length === undefined || length > Math.min(remainingLength, MAX_PINNED_BYTES)) return step
    remainingLength -= length
    return (await client.getRunStep({ runId, path: step.path })) ?? step
  }
  const steps = await Promise.all(pages.flatMap((page) => page.steps).map(completeStep))
  const graph = readGraph(head.graph)
  const data: RunData = {
    run: head.run,
    graph,
    nodesByPath: indexNodes(graph),
    steps: new Map(steps.map((step) => [toNodePath(step.path), step])),
  }
  return data
}

/** The pin that repeats what the node at `path` did in the run. A denial or a timeout cannot be pinned. */
export function findRunPin({ steps, nodesByPath }: RunData, path: string): Pin | undefined {
  const [step, located] = [steps.get(path), nodesByPath.get(path)]
  if (!located || !canPin(located) || step?.status !== "completed" || step.truncated?.output) return undefined
  const decision = step.branchResult?.result
  const isRepeatable = located.node.kind === "approval" ? decision === "yes" : decision !== "timeout"
  return isRepeatable ? createPin(located.node, step.output) : undefined
}

/** Adds each of `candidates` to `pins` if it still fits. */
function addWithinLimit(pins: Pins, candidates: readonly (readonly [string, Pin])[]): Pins {
  const all = new Map([...pins, ...candidates])
  if (fitsSizeLimit(all)) return all
  const fitting = new Map(pins)
  for (const [path, pin] of candidates) if (!fitsSizeLimit(fitting.set(path, pin))) fitting.delete(path)
  return fitting
}

/** Pins for the top-level nodes that the run and `root` share, and the labels of those whose output is too large. */
export function pinRun(data: RunData, root: Graph) {
  const shared = root.nodes
    .map((node) => ({ node, path: formatNodePath([node.id]) }))
    .filter(
      ({ node, path }) => data.nodesByPath.get(path)?.node.kind === node.kind && canPin({ node, nodeIds: [node.id] }),
    )
  const candidates = shared.flatMap(({ path }) => {
    const pin = findRunPin(data, path)
    return pin ? [[path, pin] as const] : []
  })
  const pins = addWithinLimit(new Map(), candidates)
  const isOversized = (path: string) =>
    !pins.has(path) && (data.steps.get(path)?.truncated?.output || findRunPin(data, path))
  return { pins, oversizedLabels: shared.filter(({ path }) => isOversized(path)).map(({ node }) => node.label) }
}

const formatSources = ({ edges }: Graph, nodeId: string) =>
  JSON.stringify(
    edges.filter(({ target }) => target === nodeId).map(({ source, condition, on }) => [source, condition, on]),
  )

/**
 * `pins`, and the run's outputs for the ancestors of the top-level node `nodeId`. An output is left out, so that its
 * node runs again, if that node or one before it has different settings, edges or pinned data now.
 */
export function reuseOutputs(data: RunData, root: Graph, nodeId: string, pins: Pins): Pins {
  const ancestorIds = findAncestors(root, nodeId)
  const ancestors = root.nodes.filter(({ id }) => ancestorIds.has(id))
  const outdatedIds = new Set<string>()
  for (const node of ancestors) {
    const path = formatNodePath([node.id])
    const earlier = data.nodesByPath.get(path)?.node
    const isCurrent = pins.has(path)
      ? JSON.stringify(pins.get(path)!.output) === JSON.stringify(findRunPin(data, path)?.output)
      : earlier &&
        getNodeFingerprint(earlier) === getNodeFingerprint(node) &&
        formatSources(data.graph, node.id) === formatSources(root, node.id)
    if (!isCurrent) outdatedIds.add(node.id)
  }
  const edgesBySource = Map.groupBy(root.edges, ({ source }) => source)
  for (const id of outdatedIds) for (const { target } of edgesBySource.get(id) ?? []) outdatedIds.add(target)
  const reused = ancestors.flatMap(({ id, kind }) => {
    const path = formatNodePath([id])
    const pin = kind === "trigger" || outdatedIds.has(id) || pins.has(path) ? undefined : findRunPin(data, path)
    return pin ? [[path, pin] as const] : []
  })
  return addWithinLimit(pins, reused)
}
