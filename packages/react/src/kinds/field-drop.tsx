// Moves a field from a node's input to one of its settings: by dragging, or by picking it and then the setting.
import { CornerDownLeft } from "lucide-react"
import { createContext, type DragEvent, type ReactNode, use, useState } from "react"
import type { Binding } from "weft-sdk/graph"
import { findUnusedName } from "../forms/lists.tsx"
import { Button } from "../kit/primitives.tsx"

export type FieldRef = Extract<Binding, { kind: "ref" }>

export interface FieldTransfer {
  /** The field that is being dragged, or that has been picked. */
  readonly field: FieldRef
  readonly name: string
  readonly isDragged: boolean
  readonly finish: () => void
}

export const ActiveTransfer = createContext<FieldTransfer | undefined>(undefined)

/** A name for the value of `ref` that `bindings` does not have: the last word of its path. */
export function findBindingName({ nodeId, path }: FieldRef, bindings: object = {}): string {
  const word = /[\p{L}_][\p{L}\p{N}_]*(?=[^\p{L}_]*$)/u.exec(path || nodeId)?.[0] ?? "value"
  return findUnusedName(word, (name) => Object.hasOwn(bindings, name))
}

interface DropTargetProps {
  /** What a drop does, after the field's name: "Use “subject” …". */
  action: string
  /** `event` is absent if the field was picked. */
  onDrop: (field: FieldRef, event?: DragEvent) => void
  children: ReactNode
}

/** Of nested targets, the innermost takes the drop. */
export function DropTarget({ action, onDrop, children }: DropTargetProps) {
  const transfer = use(ActiveTransfer)
  const [isOver, setOver] = useState(false)
  const isOwnEvent = ({ target, currentTarget }: DragEvent) =>
    transfer?.isDragged === true && (target as Element).closest(".wf-drop-target") === currentTarget
  function handleDragOver(event: DragEvent) {
    setOver(isOwnEvent(event))
    if (isOwnEvent(event)) event.preventDefault()
  }
  function handleDrop(event: DragEvent) {
    setOver(false)
    if (!isOwnEvent(event)) return
    // The browser or a code editor would otherwise insert the dragged text too.
    event.preventDefault()
    event.stopPropagation()
    onDrop(transfer!.field, event)
    transfer!.finish()
  }
  function handlePick(target: Element) {
    onDrop(transfer!.field)
    transfer!.finish()
    target.querySelector<HTMLElement>("select, textarea, [contenteditable], button")?.focus()
  }
  return (
    <div
      className="wf-drop-target"
      data-state={transfer?.isDragged ? (isOver ? "over" : "ready") : undefined}
      onDragOver={handleDragOver}
      onDragLeave={() => setOver(false)}
      onDropCapture={handleDrop}
    >
      {children}
      {transfer && !transfer.isDragged && (
        <Button
          variant="outline"
          size="sm"
          className="wf-drop-button"
          onClick={({ currentTarget }) => handlePick(currentTarget.closest(".wf-drop-target")!)}
        >
          <CornerDownLeft />
          Use “{transfer.name}” {action}
        </Button>
      )}
    </div>
  )
}

/** The index in the text of `control` that the pointer of `event` is over. */
export function findDropIndex(control: Element | null, { clientX, clientY }: DragEvent): number | undefined {
  const caret = document.caretPositionFromPoint?.(clientX, clientY)
  return caret && caret.offsetNode === control ? caret.offset : undefined
}

/** Inserts `${name}` at `index` of a text with values, and binds it to `ref`. A value that is bound already is reused. */
export function insertVariable(
  text: string,
  inputs: Readonly<Record<string, Binding>>,
  ref: FieldRef,
  index = Infinity,
) {
  const isSame = (other: Binding) => other.kind === "ref" && other.nodeId === ref.nodeId && other.path === ref.path
  const name =
    Object.keys(inputs).find((key) => /^\w+$/.test(key) && isSame(inputs[key]!)) ?? findBindingName(ref, inputs)
  // An insertion inside another variable would break that one.
  const enclosing = [...text.matchAll(/\$\{[^}]*\}/g)].find(
    (match) => match.index < index && index < match.index + match[0].length,
  )
  const start = enclosing ? enclosing.index + enclosing[0].length : index
  const head = text.slice(0, start)
  // `$${name}` is an escape, so a currency sign before the value must be a value too.
  const dollarName = head.endsWith("$") && findUnusedName("dollar", (key) => key === name || Object.hasOwn(inputs, key))
  const before = `${dollarName ? `${head.slice(0, -1)}\${${dollarName}}` : head}\${${name}}`
  const added: Record<string, Binding> = {
    ...(dollarName && { [dollarName]: { kind: "literal", value: "$" } }),
    [name]: ref,
  }
  return { text: before + text.slice(start), inputs: { ...inputs, ...added }, caretIndex: before.length }
}
