import { Lock } from "lucide-react"
import { useMemo } from "react"
import type { ResultOf } from "weft-sdk/client"
import { useWfQuery } from "../data/hooks.ts"
import { Collapsible } from "../kit/Collapsible.tsx"
import { ConnectionBanner } from "../kit/ConnectionBanner.tsx"
import { Page } from "../kit/layout.tsx"
import { joinClassNames } from "../kit/primitives.tsx"
import { Root } from "../kit/Root.tsx"
import { Boundary, Empty, Loaded } from "../kit/states.tsx"
import { useOpenWaits } from "../runs/useOpenWaits.ts"
import { Link, NavigationContext } from "../kit/navigation.tsx"
import { isSectionAllowed, parsePath, resolveRoute } from "./routes.ts"
import { type SectionEntry, SECTIONS, type WfSection } from "./sections.ts"
import { UnsavedDrafts } from "./UnsavedDrafts.tsx"

/** The props of `WfApp`. */
export interface WfAppProps {
  /** Where the app is mounted, such as `/admin/workflows`. */
  readonly basePath: string
  /** The current location, relative to `basePath`, including its query string. */
  readonly path: string
  /** Navigates to a location that is relative to `basePath`. */
  readonly navigate: (to: string) => void
  /** The sections to offer, in order. The default is all that the caller's scopes allow. */
  readonly sections?: readonly WfSection[]
  /** The default is true. */
  readonly dashboard?: boolean
  readonly className?: string
}

/** The whole hub, on any router. It fills its parent, which must have a height. */
export function WfApp({ basePath, path, navigate, sections, dashboard = true, className }: WfAppProps) {
  const caller = useWfQuery("getCaller", [])
  const sectionNames = (sections ?? Object.keys(SECTIONS)).join()
  const offered = useMemo(() => {
    const names = new Set(["dashboard", ...sectionNames.split(",").filter(Boolean)] as WfSection[])
    return [...names].filter((name) => dashboard || name !== "dashboard").map((name): SectionEntry => SECTIONS[name])
  }, [sectionNames, dashboard])
  const navigation = useMemo(() => {
    const { pathname, search } = parsePath(path)
    const canOpen = (to: string) =>
      !!caller.data && typeof resolveRoute(parsePath(to).pathname, offered, caller.data) === "object"
    return { basePath, pathname, query: new URLSearchParams(search), navigate, canOpen }
  }, [basePath, path, navigate, offered, caller.data])
  return (
    <Root className={joinClassNames("wf-app", className)} footer={<ConnectionBanner />}>
      <NavigationContext value={navigation}>
        <Loaded query={caller}>
          {(loaded) => <Shell pathname={navigation.pathname} offered={offered} caller={loaded} />}
        </Loaded>
      </NavigationContext>
    </Root>
  )
}

const getHomePath = ({ routes }: SectionEntry) => Object.keys(routes)[0]!

const NoAccess = () => (
  <Empty icon={Lock} title="You do not have access">
    Ask an administrator for it.
  </Empty>
)

interface ShellProps {
  offered: readonly SectionEntry[]
  caller: ResultOf<"getCaller">
  pathname: string
}

function Shell({ offered, caller, pathname }: ShellProps) {
  const sections = offered.filter((section) => isSectionAllowed(section, caller))
  if (sections.length === 0) return <NoAccess />
  // The app's own address leads to the caller's first section.
  const route = resolveRoute(pathname || getHomePath(sections[0]!), offered, caller)
  return (
    <div className="wf-shell">
      <Collapsible name="section names" side="left" isSecondary>
        <nav className="wf-nav" aria-label="Sections">
          {sections.map((section) => (
            <Link
              key={section.label}
              to={getHomePath(section)}
              title={section.label}
              aria-current={typeof route === "object" && section === route.section ? "page" : undefined}
            >
              <section.icon />
              <span>{section.label}</span>
              {section === SECTIONS.inbox && <InboxCount />}
            </Link>
          ))}
        </nav>
      </Collapsible>
      <Boundary key={pathname}>
        {route === "no-access" ? (
          <Page title="No access">
            <NoAccess />
          </Page>
        ) : route === "not-found" ? (
          <Page title="Not found">
            <Empty title="There is no such page">Check the link, or choose a section.</Empty>
          </Page>
        ) : (
          <route.Page {...route.params} />
        )}
      </Boundary>
      <UnsavedDrafts />
    </div>
  )
}

function InboxCount() {
  const count = useOpenWaits().data?.filter(({ run }) => !run.isTrial).length
  return count ? <b>{count > 99 ? "99+" : count}</b> : null
}
