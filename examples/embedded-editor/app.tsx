import "weft-sdk/ui/styles.css"
import "./shop.css"
import { useState } from "react"
import { createRoot } from "react-dom/client"
import { createHttpWfDataClient } from "weft-sdk/client"
import { RunProgress, useWfMutation, WfApp, WfSdkProvider, WorkflowEditor } from "weft-sdk/ui"
import { Link, Route, useLocation, useSearch } from "wouter"
import { Button, components } from "./primitives.tsx"

const client = createHttpWfDataClient({ baseUrl: "/api/workflows" })
const TICKET = { from: "customer-17@example.com", subject: "Where is my order?", body: "My parcel has not arrived." }

/** What a customer sees. */
function Help() {
  const ask = useWfMutation((weft) => weft.startRun({ workflow: "support-desk", triggerInput: TICKET }))
  return (
    <section className="shop-help">
      <h1>How can we help?</h1>
      <Button onClick={() => ask.mutate()}>Ask about my parcel</Button>
      {ask.data && <RunProgress runId={ask.data.runId} />}
    </section>
  )
}

/** Two sections of the hub, on the shop's own router. */
function Activity() {
  const [path, navigate] = useLocation()
  return (
    <WfApp
      basePath="/activity"
      path={`${path}?${useSearch()}`}
      navigate={(to) => navigate(`/${to}`)}
      sections={["runs", "inbox", "workflows"]}
      dashboard={false}
    />
  )
}

function Shop() {
  const [isDark, setDark] = useState(matchMedia("(prefers-color-scheme: dark)").matches)
  return (
    <WfSdkProvider client={client} components={components} theme={isDark ? "dark" : "light"}>
      <header className="shop-bar">
        <b>Homeware shop</b>
        <Link href="/">Help</Link>
        <Link href="/automation">Automation</Link>
        <Link href="/activity">Activity</Link>
        <label>
          <input type="checkbox" name="dark" checked={isDark} onChange={() => setDark(!isDark)} /> Dark
        </label>
      </header>
      <main>
        <Route path="/" component={Help} />
        <Route path="/automation">
          <WorkflowEditor workflowId="support-desk" />
        </Route>
        <Route path="/activity" nest component={Activity} />
      </main>
    </WfSdkProvider>
  )
}

createRoot(document.querySelector("#shop")!).render(<Shop />)
