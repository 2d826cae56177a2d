import { type Edge, MarkerType, type Node, ReactFlow, ReactFlowProvider } from "@xyflow/react"
import { useMemo } from "react"
import type { MachineDefinition, MachineState, MachineTransition } from "weft-sdk/graph"
import { isRecord } from "../kit/format.ts"
import { computePositions } from "./layout.ts"
import { CanvasControls, useViewProps } from "./CanvasControls.tsx"

type Transitions = NonNullable<MachineState["always"]>

export const normalizeTransitions = (transitionConfig: Transitions | undefined): MachineTransition[] =>
  [transitionConfig ?? []]
    .flat()
    .map((transition) => (typeof transition === "string" ? { target: transition } : transition))

export const getReferenceName = (reference: MachineTransition["guard"]) =>
  typeof reference === "object" ? reference?.type : reference

function listOutgoingTransitions({ on, after, always, invoke }: MachineState): [string, Transitions | undefined][] {
  const timers = Object.entries(after ?? {}).map(([ms, transitionConfig]): [string, Transitions] => [
    `after ${ms} ms`,
    transitionConfig,
  ])
  return [
    ...Object.entries(on ?? {}),
    ...timers,
    ["always", always],
    ["done", invoke?.onDone],
    ["error", invoke?.onError],
  ]
}

/** The path from the top of the state that a transition names. */
function resolveTarget(target: string, from: readonly string[]): string {
  if (target.startsWith("#")) return target.slice(target.indexOf(".") + 1)
  return target.startsWith(".") ? from.join(".") + target : [...from.slice(0, -1), target].join(".")
}

function buildChart(definition: MachineDefinition | undefined) {
  const nodes: Omit<Node, "position">[] = []
  const links = new Map<string, Edge & { label: string }>()
  function link(source: string, target: string, event: string) {
    const id = `${source} ${target}`
    const label = [links.get(id)?.label, event].filter(Boolean).join(", ")
    links.set(id, { id, source, target, label, type: "smoothstep", markerEnd: { type: MarkerType.ArrowClosed } })
  }
  function visit({ states, initial }: MachineState, parent: readonly string[]) {
    for (const [name, state] of Object.entries(states ?? {})) {
      if (!isRecord(state as unknown)) continue
      const path = [...parent, name]
      const id = path.join(".")
      const traits = [name === initial && "initial", state.type, state.meta?.ai && "AI", state.invoke?.input?.name]
      const label = (
        <>
          <strong>{path.join(" › ")}</strong>
          <small>{traits.filter(Boolean).join(" · ")}</small>
        </>
      )
      nodes.push({ id, className: `wf-state wf-state-${state.type ?? "plain"}`, data: { label } })
      if (state.initial) link(id, `${id}.${state.initial}`, "initial")
      for (const [event, transitionConfig] of listOutgoingTransitions(state)) {
        for (const { target, guard } of normalizeTransitions(transitionConfig).filter(Boolean))
          link(
            id,
            typeof target === "string" ? resolveTarget(target, path) : id,
            guard ? `${event} [${getReferenceName(guard)}]` : event,
          )
      }
      visit(state, path)
    }
  }
  visit(definition?.machine ?? {}, [])
  const positions = computePositions(
    nodes.map(({ id }) => id),
    [...links.values()],
    80,
  )
  return {
    nodes: nodes.map((node) => ({ ...node, position: positions.get(node.id)! })),
    edges: [...links.values()].filter(({ target }) => positions.has(target)),
  }
}

/** A machine's states and transitions. */
export function Statechart({ definition }: { definition: MachineDefinition | undefined }) {
  const { nodes, edges } = useMemo(() => buildChart(definition), [definition])
  const viewProps = useViewProps()
  return (
    <div className="wf-canvas wf-statechart" role="group" aria-label="Statechart">
      <ReactFlowProvider key={nodes.length}>
        <ReactFlow
          nodes={nodes}
          edges={edges}
          nodesDraggable={false}
          nodesConnectable={false}
          elementsSelectable={false}
          {...viewProps}
        >
          <CanvasControls />
        </ReactFlow>
      </ReactFlowProvider>
    </div>
  )
}
