import { graphlib, layout } from "@dagrejs/dagre"

export const CARD = { width: 216, height: 52 }
export const ROW_GAP = 52
export const COLUMN_GAP = 36

/** The top left corner of each box, in rows from the top down. */
export function computePositions(
  ids: readonly string[],
  links: readonly { source: string; target: string }[],
  rowGap = ROW_GAP,
  getSize: (id: string) => typeof CARD = () => CARD,
) {
  const boxes = new graphlib.Graph().setGraph({
    nodesep: COLUMN_GAP,
    ranksep: rowGap,
    ranker: ids.length > 100 ? "tight-tree" : "network-simplex",
  })
  // Dagre stores its nodes in plain objects, so it receives indexes instead of author-defined ids.
  const keys = new Map(ids.map((id, i) => [id, `n${i}`]))
  for (const [id, key] of keys) boxes.setNode(key, { width: getSize(id).width, height: getSize(id).height })
  // Dagre puts the last edge leftmost, and outlets read from the left.
  for (const { source, target } of links.toReversed()) {
    if (keys.has(source) && keys.has(target)) boxes.setEdge(keys.get(source)!, keys.get(target)!, {})
  }
  layout(boxes)
  return new Map(
    [...keys].map(([id, key]) => {
      const { x, y, width, height } = boxes.node(key) as typeof CARD & { x: number; y: number }
      return [id, { x: Math.round(x - width / 2), y: Math.round(y - height / 2) }]
    }),
  )
}
