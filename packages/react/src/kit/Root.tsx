import { createContext, type ReactNode, use } from "react"
import { useWfContext } from "../data/context.ts"
import { discardRepeatedEnter, useDoubleClickGuard } from "./useDoubleClickGuard.ts"

const IsInside = createContext(false)

/** The element that every style is scoped to. Only the outermost one sets the theme, and shows its `footer`. */
export function Root({
  className = "",
  children,
  footer,
}: {
  className?: string
  children: ReactNode
  footer?: ReactNode
}) {
  const { theme } = useWfContext()
  const isInside = use(IsInside)
  const guardClick = useDoubleClickGuard()
  return (
    <div
      className={isInside ? className : `wf-root ${className}`}
      data-wf-theme={theme}
      onClickCapture={isInside ? undefined : guardClick}
      onKeyDownCapture={discardRepeatedEnter}
    >
      <IsInside value>{children}</IsInside>
      {!isInside && footer}
    </div>
  )
}
