import { type KeyboardEvent, type MouseEvent, useRef } from "react"
import { useWfContext } from "../data/context.ts"

const CONTROL = "button, a, input[type=checkbox], label, [role=menuitem], [role=switch]"

/**
 * Returns a capturing click handler that discards the second click of a double-click if the first began an action, or if
 * another control has moved under the pointer. Otherwise it would undo a toggle, confirm a dialog or answer the next card.
 */
export function useDoubleClickGuard() {
  const { actions } = useWfContext()
  const firstClick = useRef<{ control: Element | null; actionCount: number }>(undefined)
  return (event: MouseEvent) => {
    const control = (event.target as Element).closest(CONTROL)
    if (event.detail <= 1) firstClick.current = { control, actionCount: actions.actionCount }
    else if (control && firstClick.current) {
      const first = firstClick.current
      // A label forwards its click to its input, which is then the first click's control.
      const isSameControl = control === first.control || (control as HTMLLabelElement).control === first.control
      if (isSameControl && first.actionCount === actions.actionCount) return
      event.preventDefault()
      event.stopPropagation()
    }
  }
}

/** A held Enter would press a button again, or submit the dialog that it has just opened. */
export function discardRepeatedEnter(event: KeyboardEvent): void {
  if (event.repeat && event.key === "Enter" && (event.target as Element).matches("button, input"))
    event.preventDefault()
}
