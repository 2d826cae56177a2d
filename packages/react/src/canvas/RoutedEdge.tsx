import { BaseEdge, type Edge, type EdgeProps, getSmoothStepPath } from "@xyflow/react"
import { use } from "react"
import { RequestNode } from "./insertion-context.ts"
import { getDistance } from "./path-search.ts"
import { getBottom, getCenter, type Point } from "./rects.ts"
import type { Route } from "./routing.ts"

export type RoutedFlowEdge = Edge<{ route: Route; buttonLabel: string }>

const CORNER_RADIUS = 10
const ARROW_LENGTH = 7
/** React Flow reports the rim of a handle, and a route ends at its center. */
const HANDLE_TOLERANCE = 12

function formatPath(points: readonly Point[]): string {
  const commands = points.map((point, i) => {
    const [before, after] = [points[i - 1], points[i + 1]]
    if (!before) return `M${point.x},${point.y}`
    if (!after) return `L${point.x},${point.y - ARROW_LENGTH / 2}`
    const radius = Math.min(CORNER_RADIUS, getDistance(before, point) / 2, getDistance(point, after) / 2)
    const formatTangent = ({ x, y }: Point) =>
      `${point.x + Math.sign(x - point.x) * radius},${point.y + Math.sign(y - point.y) * radius}`
    return `L${formatTangent(before)}Q${point.x},${point.y} ${formatTangent(after)}`
  })
  return commands.join("")
}

const Arrowhead = ({ x, y }: Point) => <path className="wf-edge-arrow" d={`M${x},${y}l-4.5,-${ARROW_LENGTH}h9z`} />

export function RoutedEdge(props: EdgeProps<RoutedFlowEdge>) {
  const requestNode = use(RequestNode)
  const { points, label, button } = props.data!.route
  const target = { x: props.targetX, y: props.targetY }
  const drift = Math.max(
    getDistance(points[0]!, { x: props.sourceX, y: props.sourceY }),
    getDistance(points.at(-1)!, target),
  )
  // Routes are computed on drop. While an end is dragged, the edge takes the direct path.
  if (drift > HANDLE_TOLERANCE)
    return (
      <>
        <BaseEdge path={getSmoothStepPath({ ...props, borderRadius: CORNER_RADIUS, offset: 12 })[0]} />
        <Arrowhead x={target.x} y={target.y + 4} />
      </>
    )
  const { x, y } = getCenter(button)
  return (
    <>
      <BaseEdge path={formatPath(points)} />
      <Arrowhead {...points.at(-1)!} />
      {label && (
        <g className="wf-edge-label">
          <rect x={label.x} y={label.y} width={label.width} height={label.height} rx={4} />
          <text x={getCenter(label).x} y={getBottom(label) - 4}>
            {label.text}
          </text>
        </g>
      )}
      {requestNode && (
        <path
          className="wf-edge-add"
          role="button"
          aria-label={props.data!.buttonLabel}
          d={`M${x - 8},${y}a8,8 0 1 0 16,0a8,8 0 1 0 -16,0m4.5,0h7m-3.5,-3.5v7`}
          onClick={(event) => requestNode({ kind: "edge", edgeId: props.id }, { x: event.clientX, y: event.clientY })}
        />
      )}
    </>
  )
}
