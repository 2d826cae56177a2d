import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react"
import type { Node } from "../../graph/model.ts"
import { ActiveTransfer, type FieldTransfer } from "../../kinds/field-drop.tsx"
import { Dialog } from "../../kit/Dialog.tsx"
import { ErrorNotice } from "../../kit/states.tsx"
import { type InspectorProps, Settings } from "../inspector/Inspector.tsx"
import { ActionButtons, ItemPickers } from "./controls.tsx"
import { InputPane } from "./InputPane.tsx"
import { OutputPane } from "./OutputPane.tsx"
import type { Testing } from "./useTesting.ts"

type Props = InspectorProps & { testing: Testing; node: Node; tools: ReactNode }

/** A node's input, settings and output, side by side. */
export function NodeView({ testing, node, tools, ...inspector }: Props) {
  const [active, setActive] = useState<Omit<FieldTransfer, "finish">>()
  const transfer = active && { ...active, finish: () => setActive(undefined) }
  const view = useRef<HTMLDivElement>(null)
  const listDropButtons = () => [...view.current!.querySelectorAll<HTMLElement>(".wf-drop-button")]
  useEffect(() => {
    if (active?.isDragged === false) listDropButtons()[0]?.focus()
  }, [active])

  /** While a field is picked, the arrow keys move between its targets, and Escape cancels. */
  function handleKeyDown(event: KeyboardEvent) {
    if (active?.isDragged !== false) return
    const buttons = listDropButtons()
    const index = buttons.indexOf(event.target as HTMLElement)
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key]
    if (event.key === "Escape") {
      view.current!.querySelector<HTMLElement>('.wf-source [aria-pressed="true"]')?.focus()
      setActive(undefined)
    } else if (offset && index >= 0) buttons.at((index + offset) % buttons.length)!.focus()
    else return
    event.preventDefault()
  }

  const renderLayout = (form: ReactNode) => (
    <div ref={view} className="wf-node-view" onKeyDown={handleKeyDown}>
      <Pane title="Input" actions={<ItemPickers testing={testing} />}>
        <InputPane isReadOnly={inspector.isReadOnly} transfer={transfer} onTransfer={setActive} />
      </Pane>
      <Pane title="Settings" actions={tools}>
        <ActiveTransfer value={transfer}>{form}</ActiveTransfer>
      </Pane>
      <Pane title="Output" actions={<ActionButtons actions={testing.listRunActions(node)} />}>
        <ErrorNotice error={testing.error} />
        <OutputPane testing={testing} node={node} />
      </Pane>
    </div>
  )
  return (
    <Dialog title={node.label} onClose={testing.closeNode}>
      <Settings node={node} {...inspector} renderLayout={renderLayout} />
    </Dialog>
  )
}

function Pane({ title, actions, children }: { title: string; actions: ReactNode; children: ReactNode }) {
  return (
    <section aria-label={title}>
      <div className="wf-row">
        <h3>{title}</h3>
        <div className="wf-row wf-push">{actions}</div>
      </div>
      <div className="wf-stack" tabIndex={0}>
        {children}
      </div>
    </section>
  )
}
