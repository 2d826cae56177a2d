import { useMemo } from "react"
import type { GraphEdge } from "weft-sdk/graph"
import { StandaloneCanvas } from "../canvas/Canvas.tsx"
import type { Mark } from "../canvas/NodeCard.tsx"
import { Changes, useGetName } from "../drafts/Changes.tsx"
import { layOutGraph } from "../canvas/layout.ts"
import type { Graph } from "../graph/model.ts"
import { getKindEntry } from "../kinds/kinds.tsx"
import { Status } from "../kit/layout.tsx"
import { type ChangeType, getEdgeKey, hasNodeChanged, listGraphChanges } from "./state/graph-changes.ts"

const TONES = { Added: "success", Changed: "warning", Removed: "danger" } as const
const createMark = (text: ChangeType): Mark => ({ tone: TONES[text], text })

function mergeGraphs(before: Graph, after: Graph) {
  const [old, now] = [before, after].map(({ nodes }) => new Map(nodes.map((node) => [node.id, node])))
  const nodes = [...new Map([...old!, ...now!]).values()]
  const marks = new Map<string, Mark>()
  for (const { id } of nodes) {
    const [oldNode, is] = [old!.get(id), now!.get(id)]
    if (!oldNode || !is) marks.set(id, createMark(is ? "Added" : "Removed"))
    else if (hasNodeChanged(oldNode, is)) marks.set(id, createMark("Changed"))
  }
  const [oldLinks, newLinks] = [before, after].map(({ edges }) => new Set(edges.map(getEdgeKey)))
  const edges = [...new Map([...before.edges, ...after.edges].map((edge) => [getEdgeKey(edge), edge])).values()].map(
    (edge, i) => ({ ...edge, id: `e${i}` }),
  )
  const getEdgeTone = (edge: GraphEdge) =>
    !newLinks!.has(getEdgeKey(edge)) ? TONES.Removed : oldLinks!.has(getEdgeKey(edge)) ? undefined : TONES.Added
  return { graph: layOutGraph({ version: 1, nodes, edges }), marks, getEdgeTone }
}

/** What was added, changed and removed, as a list and then on the two graphs drawn as one. */
export function GraphDiff({ before, after }: { before: Graph; after: Graph }) {
  const getName = useGetName()
  const canvasProps = useMemo(() => mergeGraphs(before, after), [before, after])
  const { nodes, edges } = useMemo(() => listGraphChanges(before, after, getName), [before, after, getName])
  return (
    <>
      {nodes.length + edges.length === 0 ? (
        <p className="wf-muted">No differences, apart from the layout.</p>
      ) : (
        <ul className="wf-graph-changes" aria-label="Changes">
          {nodes.map(({ type, node, parentLabels, settings }, index) => (
            <li key={index}>
              <div className="wf-row">
                <Status status={type} tone={TONES[type]} />
                <strong>{[...parentLabels, node.label].join(" › ")}</strong>
                <small>{getKindEntry(node.kind).name}</small>
              </div>
              {settings.length > 0 && <Changes changes={settings} />}
            </li>
          ))}
          {edges.map(({ type, description }, index) => (
            <li key={`edge ${index}`} className="wf-row">
              <Status status={type} tone={TONES[type]} />
              <span>{description}</span>
              <small>Connection</small>
            </li>
          ))}
        </ul>
      )}
      <div className="wf-diff-canvas">
        <StandaloneCanvas {...canvasProps} />
      </div>
    </>
  )
}
