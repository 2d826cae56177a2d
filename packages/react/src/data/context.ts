import { createContext, use } from "react"
import type { WfDataClient } from "weft-sdk/client"
import type { ActionTracker } from "./ActionTracker.ts"
import type { WfComponents } from "./components.ts"

export interface WfContext {
  readonly client: WfDataClient
  /** The prefix of every query key, which isolates two providers on one query client. */
  readonly cacheKey: string
  readonly actions: ActionTracker
  readonly components: Partial<WfComponents>
  readonly theme: "light" | "dark" | "system"
  readonly hideCanvasAttribution: boolean
  readonly socketUrl: ((runId: string) => string) | undefined
}

export const Context = createContext<WfContext | undefined>(undefined)

export function useWfContext(): WfContext {
  const context = use(Context)
  if (!context) throw new Error("This component must be inside a <WfSdkProvider>.")
  return context
}

/** Returns the provider's `client`. */
export const useWfClient = () => useWfContext().client
