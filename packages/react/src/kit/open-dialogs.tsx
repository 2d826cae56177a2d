// A refetch may remove the button that opened a dialog, and with it the dialog and what was typed there.
import { createContext, type ReactNode, use, useCallback, useLayoutEffect, useState } from "react"

/** Adds to the number of open dialogs that each ancestor counts. */
export const OpenDialogs = createContext<(change: number) => void>(() => {})

/** Whether a dialog is open below, and the value to provide as `OpenDialogs`. */
export function useOpenDialogs() {
  const addToParent = use(OpenDialogs)
  const [count, setCount] = useState(0)
  const addDialogs = useCallback(
    (change: number) => {
      setCount((current) => current + change)
      addToParent(change)
    },
    [addToParent],
  )
  return [count > 0, addDialogs] as const
}

/** Counts the calling component as an open dialog while it is mounted. */
export function useDialogRegistration(): void {
  const addDialogs = use(OpenDialogs)
  useLayoutEffect(() => {
    addDialogs(1)
    return () => addDialogs(-1)
  }, [addDialogs])
}

/** Renders the same `children` for as long as a dialog among them is open. */
export function FreezeDuringDialog({ children }: { children: ReactNode }) {
  const [isOpen, addDialogs] = useOpenDialogs()
  const [frozen, setFrozen] = useState<{ children: ReactNode }>()
  if (isOpen !== (frozen !== undefined)) setFrozen(isOpen ? { children } : undefined)
  return <OpenDialogs value={addDialogs}>{frozen ? frozen.children : children}</OpenDialogs>
}
