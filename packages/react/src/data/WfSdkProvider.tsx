import { QueryClient, QueryClientProvider } from "@tanstack/react-query"
import { type ReactNode, useMemo, useState } from "react"
import type { WfDataClient } from "weft-sdk/client"
import { ActionTracker } from "./ActionTracker.ts"
import type { WfComponents } from "./components.ts"
import { Context } from "./context.ts"

/** The props of `WfSdkProvider`. */
export interface WfSdkProviderProps {
  /** To switch user or workspace, also change the provider's `key`, which clears its cache. */
  readonly client: WfDataClient
  readonly children?: ReactNode
  /** Replacements for the default primitives. */
  readonly components?: Partial<WfComponents>
  /** Your TanStack `QueryClient`. The type is structural, because the UI bundles its own copy of the class. */
  readonly queryClient?: Pick<QueryClient, "mount" | "unmount">
  /** The default is `system`. */
  readonly theme?: "light" | "dark" | "system"
  /** On Cloudflare, the URL of a run's room. Without it, runs are followed over the event stream. */
  readonly socketUrl?: (runId: string) => string
  /** Hides the React Flow link on each canvas. Its authors ask those who do to subscribe to React Flow Pro. */
  readonly hideCanvasAttribution?: boolean
}

let providerCount = 0

/** Provides the client, primitives and theme to descendant components and hooks. */
export function WfSdkProvider({
  client,
  children,
  components,
  queryClient,
  theme = "system",
  socketUrl,
  hideCanvasAttribution = false,
}: WfSdkProviderProps) {
  const [own] = useState(() => ({
    queries: new QueryClient(),
    cacheKey: `wf-${++providerCount}`,
    actions: new ActionTracker(),
  }))
  const { Button, Badge, Input, Label, Textarea, Select, Checkbox } = components ?? {}
  const context = useMemo(
    () => ({
      client,
      theme,
      socketUrl,
      hideCanvasAttribution,
      cacheKey: own.cacheKey,
      actions: own.actions,
      components: { Button, Badge, Input, Label, Textarea, Select, Checkbox },
    }),
    [client, theme, socketUrl, hideCanvasAttribution, own, Button, Badge, Input, Label, Textarea, Select, Checkbox],
  )
  return (
    <QueryClientProvider client={(queryClient as QueryClient | undefined) ?? own.queries}>
      <Context value={context}>{children}</Context>
    </QueryClientProvider>
  )
}
