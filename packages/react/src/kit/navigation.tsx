import { createContext, type ComponentProps, use } from "react"

export interface Navigation {
  readonly basePath: string
  readonly pathname: string
  readonly query: URLSearchParams
  readonly navigate: (to: string) => void
  /** Whether the app offers the page at `to` to this caller. */
  readonly canOpen: (to: string) => boolean
}

export const NavigationContext = createContext<Navigation | undefined>(undefined)

/** Returns the app's location and router. Only pages of `WfApp` may use it. */
export function useNavigation() {
  const navigation = use(NavigationContext)!
  /** Updates query parameters. An empty value removes its parameter. */
  function setQuery(changes: Record<string, string | number | undefined>) {
    const entries = Object.entries({ ...Object.fromEntries(navigation.query), ...changes })
    const query = new URLSearchParams(entries.flatMap(([name, value]) => (value ? [[name, String(value)]] : [])))
    navigation.navigate(navigation.pathname + (query.size > 0 ? `?${query}` : ""))
  }
  return { ...navigation, setQuery }
}

/** Returns whether a link leads anywhere. Outside `WfApp`, none does. */
export const useCanOpen = () => use(NavigationContext)?.canOpen ?? (() => false)

/** A link within the app. It is plain text outside `WfApp`, and where the caller cannot open its target. */
export function Link({ to, ...props }: ComponentProps<"a"> & { to: string }) {
  const navigation = use(NavigationContext)
  if (!navigation?.canOpen(to)) return props.children
  return (
    <a
      {...props}
      href={`${navigation.basePath.replace(/\/$/, "")}/${to}`}
      onClick={(event) => {
        if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return
        event.preventDefault()
        navigation.navigate(to)
      }}
    />
  )
}
