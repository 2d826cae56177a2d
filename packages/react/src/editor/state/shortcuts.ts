import type { KeyboardEvent } from "react"
import { EMPTY_SELECTION } from "../../canvas/Canvas.tsx"
import type { Draft } from "../../drafts/Draft.ts"
import type { Graph } from "../../graph/model.ts"
import type { Editing } from "./useEditing.ts"

/** Keys, as in `mod+shift+z`, where `mod` is Ctrl or ⌘. */
export type Shortcuts = Readonly<Record<string, () => unknown>>

/** Handles only keys pressed inside the editor and outside its fields, so typing never changes the graph. Returns whether it did. */
export function runShortcut(event: KeyboardEvent<HTMLElement>, shortcuts: Shortcuts): boolean {
  const target = event.target as HTMLElement
  const isInside =
    event.currentTarget.contains(target) &&
    !target.closest("input, textarea, select, [contenteditable], dialog, fieldset")
  const name = [
    (event.ctrlKey || event.metaKey) && "mod",
    event.shiftKey && event.key !== "/" && "shift",
    event.key.toLowerCase(),
  ]
    .filter(Boolean)
    .join("+")
  const isCopyingText = name === "mod+c" && !getSelection()?.isCollapsed
  const canvas =
    target.closest<HTMLElement>(".wf-canvas") ?? event.currentTarget.querySelector<HTMLElement>(".wf-canvas")
  // Escape in a field of the inspector returns to the canvas, and keeps the selection.
  if (name === "escape" && !isInside && !event.defaultPrevented && target.matches("aside *:not(dialog *)"))
    canvas?.focus()
  if (!isInside || isCopyingText || event.altKey || !Object.hasOwn(shortcuts, name)) return false
  event.preventDefault()
  // The focused node may be removed next, and keyboard focus must stay in the editor.
  canvas?.focus()
  shortcuts[name]!()
  return true
}

export const buildEditingShortcuts = (editing: Editing, draft: Draft<Graph>): Shortcuts => ({
  "/": () => editing.requestNode(),
  delete: () => editing.removeSelected(),
  backspace: () => editing.removeSelected(),
  "shift+delete": editing.bypass,
  "shift+backspace": editing.bypass,
  escape: () => editing.select(EMPTY_SELECTION),
  "mod+a": editing.selectAll,
  "mod+c": () => editing.copy(),
  "mod+x": editing.cut,
  "mod+v": () => editing.paste(),
  "mod+d": editing.duplicate,
  "mod+z": draft.undo,
  "mod+y": draft.redo,
  "mod+shift+z": draft.redo,
  "shift+l": () => editing.layOut(),
})

export const SHORTCUT_HELP = {
  "Add a node": "/",
  "Go to a node, move it": "Arrows, with Shift",
  "Edit its settings, go back": "E, Esc",
  "Open it, leave a loop": "O, U",
  "Connect it, handle a failure": "C, F",
  "All actions": "M or right-click",
  "Select several": "Shift + drag",
  "Select all": "Ctrl/⌘ A",
  "Copy, cut, paste": "Ctrl/⌘ C, X, V",
  Duplicate: "Ctrl/⌘ D",
  "Undo, redo": "Ctrl/⌘ Z, Y",
  "Tidy up": "Shift L",
  "Test run": "Ctrl/⌘ Enter",
}
