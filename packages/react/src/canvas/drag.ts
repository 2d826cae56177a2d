import type { NodeChangeset, useReactFlowStoreApi } from "@xyflow/react"
import type { CardNode } from "./NodeCard.tsx"

/**
 * Shows the position changes of a drag. They bypass props, through which each frame would render twice. Until the drop
 * they also bypass `setNodes`, which visits every node and edge, so that a frame's cost depends only on what is in view.
 */
export function applyMoves(
  stores: ReturnType<typeof useReactFlowStoreApi<CardNode>>,
  changeset: NodeChangeset<CardNode>,
) {
  const moves = [...changeset].filter((change) => change.type === "position")
  if (moves.length === 0) return
  const { nodes, nodeLookup } = stores.nodesStore.getState()
  const { setNodes, pubSub, nodesSelectionActive } = stores.optionsStore.getState()
  // The frame around a box selection follows only `setNodes`.
  if (nodesSelectionActive || moves.some(({ dragging }) => !dragging)) return setNodes(changeset.applyTo(nodes))
  for (const { id, position } of moves) {
    const node = nodeLookup.get(id)
    if (node && position)
      nodeLookup.set(id, { ...node, position, internals: { ...node.internals, positionAbsolute: position } })
  }
  pubSub.publishNodes(new Set(moves.map(({ id }) => id)))
}
