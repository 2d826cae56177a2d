// The page that `weft dev` serves: the hub on the browser's own history.
import { StrictMode, useSyncExternalStore } from "react"
import { createRoot } from "react-dom/client"
import { createHttpWfDataClient } from "weft-sdk/client"
import { WfApp } from "../app/WfApp.tsx"
import { WfSdkProvider } from "../data/WfSdkProvider.tsx"

const client = createHttpWfDataClient({ baseUrl: "/rpc" })

function subscribeToHistory(listener: () => void) {
  addEventListener("popstate", listener)
  return () => removeEventListener("popstate", listener)
}

function navigate(to: string) {
  history.pushState(null, "", `/${to}`)
  dispatchEvent(new PopStateEvent("popstate"))
}

function Hub() {
  const path = useSyncExternalStore(subscribeToHistory, () => location.pathname + location.search)
  return <WfApp basePath="/" path={path} navigate={navigate} />
}

createRoot(document.querySelector("main")!).render(
  <StrictMode>
    <WfSdkProvider client={client}>
      <Hub />
    </WfSdkProvider>
  </StrictMode>,
)
