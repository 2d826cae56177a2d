import { Handle, type Node as FlowNode, type NodeProps, Position } from "@xyflow/react"
import { Plus, Undo2 } from "lucide-react"
import { type CSSProperties, Fragment, memo, use } from "react"
import type { Tone } from "../kit/layout.tsx"
import { getCompensation, type Node } from "../graph/model.ts"
import { getNodeCaption, getKindEntry } from "../kinds/kinds.tsx"
import { type CardOutlet, ERROR_OUTLET_Y } from "./geometry.ts"
import { type EdgeOrigin, RequestNode } from "./insertion-context.ts"

/** A node's annotation on the canvas, such as its status or its problems. `idle` fades the node. */
export interface Mark {
  readonly tone: Tone | "idle"
  readonly text?: string
  readonly detail?: string
}

export type CardNode = FlowNode<{
  node: Node
  outlets: readonly CardOutlet[]
  footerHeight: number
  /** An outlet that is `free` shows only while the node is hovered or selected. */
  errorOutlet: "connected" | "free" | undefined
  mark: Mark | undefined
}>

export type { EdgeOrigin }

export const ERROR_ORIGIN: EdgeOrigin = { condition: null, on: "error" }

/** A handle is named by its condition, not its index, so reordering cases does not reconnect edges. */
export const getHandleId = ({ condition, on }: EdgeOrigin) => on ?? (condition === null ? "out" : `when:${condition}`)
export const parseHandleId = (handle: string | null | undefined): EdgeOrigin =>
  handle === "error" ? ERROR_ORIGIN : { condition: handle?.startsWith("when:") ? handle.slice(5) : null }

export function KindIcon({ kind }: { kind: string }) {
  const { icon: Icon, group } = getKindEntry(kind)
  return (
    <span className="wf-kind" data-group={group}>
      <Icon />
    </span>
  )
}

interface AddButtonProps {
  source: string
  origin: EdgeOrigin
  label: string
  /** The button of an outlet that is not `free` shows only while its node is hovered or selected. */
  state: "free" | "connected" | "error"
  style?: CSSProperties
}

function AddButton({ source, origin, label, state, style }: AddButtonProps) {
  const requestNode = use(RequestNode)
  return (
    requestNode && (
      <button
        type="button"
        className="wf-outlet-add nodrag nopan"
        aria-label={label}
        title={label}
        tabIndex={state === "free" ? 0 : -1}
        data-state={state}
        style={style}
        onClick={(event) => {
          const { left, bottom } = event.currentTarget.getBoundingClientRect()
          requestNode({ kind: "outlet", source, origin }, { x: left, y: bottom + 4 })
        }}
        onDoubleClick={(event) => event.stopPropagation()}
      >
        <Plus />
      </button>
    )
  )
}

function Card({ data: { node, outlets, footerHeight, errorOutlet, mark }, isConnectable }: NodeProps<CardNode>) {
  const compensation = getCompensation(node)
  return (
    <div
      className="wf-node"
      data-kind={node.kind}
      data-tone={mark?.tone}
      title={mark?.detail}
      style={footerHeight > 0 ? { paddingBottom: footerHeight } : undefined}
    >
      {node.kind !== "note" && (
        <>
          <Handle type="target" position={Position.Top} isConnectable={isConnectable && node.kind !== "trigger"} />
          <KindIcon kind={node.kind} />
        </>
      )}
      <div className="wf-node-text">
        <strong>{node.label}</strong>
        <small>{getNodeCaption(node)}</small>
      </div>
      {compensation && (
        <span className="wf-node-undo" title={`Its compensation is ${compensation.toolId}`}>
          <Undo2 />
        </span>
      )}
      {mark?.text && <span className="wf-node-mark">{mark.text}</span>}
      {footerHeight > 0 && (
        <div className="wf-node-outlets" style={{ height: footerHeight }}>
          {outlets.map(({ label, width }, i) => (
            <span key={i} style={{ width }}>
              {label}
            </span>
          ))}
        </div>
      )}
      {outlets.map(({ condition, label, x, isConnected }) => (
        <Fragment key={getHandleId({ condition })}>
          <Handle
            id={getHandleId({ condition })}
            type="source"
            position={Position.Bottom}
            isConnectable={isConnectable}
            style={{ left: x }}
          />
          <AddButton
            source={node.id}
            origin={{ condition }}
            label={`Add ${isConnected ? "another path" : "a node"} after ${node.label}${label && `, on ${label}`}`}
            state={isConnected ? "connected" : "free"}
            style={{ left: x }}
          />
        </Fragment>
      ))}
      {errorOutlet && (
        <>
          <Handle
            id="error"
            type="source"
            position={Position.Right}
            isConnectable={isConnectable}
            data-error={errorOutlet}
            style={{ top: ERROR_OUTLET_Y }}
          />
          <AddButton
            source={node.id}
            origin={ERROR_ORIGIN}
            label={`Add a node for when ${node.label} fails`}
            state="error"
          />
        </>
      )}
    </div>
  )
}

export const NodeCard = memo(Card, (a, b) => a.data === b.data && a.isConnectable === b.isConnectable)
