import { type ComponentType, useEffect, useState } from "react"
import { Loading } from "./states.tsx"

/**
 * Creates a component whose code loads on first render, inside a `Boundary`. Unlike `lazy`, it has no minimum fallback
 * duration, loads nothing on a server, and retries after a failure.
 */
export function createLazyComponent<Props extends object>(
  load: () => Promise<ComponentType<Props>>,
): ComponentType<Props> {
  let loaded: ComponentType<Props> | undefined
  return function OnDemand(props: Props) {
    const [{ Component, error }, setState] = useState<{ Component?: typeof loaded; error?: Error }>({
      Component: loaded,
    })
    useEffect(() => {
      if (Component) return
      load().then(
        (fetched) => setState({ Component: (loaded = fetched) }),
        (failure: Error) => setState({ error: failure }),
      )
    }, [Component])
    if (error) throw error
    return Component ? <Component {...props} /> : <Loading />
  }
}
