import { ChevronLeft, ChevronRight } from "lucide-react"
import { type ReactNode, useLayoutEffect, useRef, useState } from "react"
import { flushSync } from "react-dom"

/** In a root that is narrower than this, in pixels, a secondary panel starts collapsed. */
const WIDE_ROOT_WIDTH = 1280

interface CollapsibleProps {
  /** Completes the button's label, "Hide the …", and is the key of the stored preference. */
  name: string
  side: "left" | "right"
  isSecondary?: boolean
  /** The panel expands when this changes to a value other than `undefined`. */
  expandKey?: unknown
  children: ReactNode
}

// Access to `localStorage` throws in a sandboxed frame. The preference then lasts until the panel unmounts.
export function readPreference(key: string): boolean | undefined {
  try {
    const stored = localStorage.getItem(key)
    return stored === null ? undefined : stored === "true"
  } catch {
    return undefined
  }
}

export function writePreference(key: string, isCollapsed: boolean) {
  try {
    localStorage.setItem(key, String(isCollapsed))
  } catch {}
}

/** Expands the `Collapsible` around `panel` at once, so that its content can take focus. */
export const expandPanel = (panel: HTMLElement) =>
  flushSync(() => panel.parentElement!.querySelector<HTMLElement>(":scope > [aria-expanded=false]")?.click())

/** A side panel with a button on its inner border that collapses it. */
export function Collapsible({ name, side, isSecondary = false, expandKey, children }: CollapsibleProps) {
  const ref = useRef<HTMLDivElement>(null)
  const storageKey = `wf-collapsed:${name}`
  const [preference, setPreference] = useState(() => readPreference(storageKey))
  const [isNarrow, setNarrow] = useState(false)
  useLayoutEffect(() => {
    const root = ref.current!.closest(".wf-root")!
    const measureRoot = () => setNarrow(root.clientWidth < WIDE_ROOT_WIDTH)
    const observer = new ResizeObserver(measureRoot)
    measureRoot()
    observer.observe(root)
    return () => observer.disconnect()
  }, [])
  const [renderedKey, setRenderedKey] = useState(expandKey)
  if (expandKey !== renderedKey) {
    setRenderedKey(expandKey)
    if (expandKey !== undefined) setPreference(false)
  }
  const isCollapsed = preference ?? (isSecondary && isNarrow)
  const label = `${isCollapsed ? "Show" : "Hide"} the ${name}`
  function togglePanel() {
    setPreference(!isCollapsed)
    writePreference(storageKey, !isCollapsed)
  }
  return (
    <div ref={ref} className="wf-collapsible" data-side={side} data-collapsed={isCollapsed}>
      {children}
      <button type="button" aria-label={label} title={label} aria-expanded={!isCollapsed} onClick={togglePanel}>
        {isCollapsed === (side === "left") ? <ChevronRight /> : <ChevronLeft />}
      </button>
    </div>
  )
}
