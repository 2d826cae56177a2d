import {
  Activity,
  Bot,
  Cpu,
  FlaskConical,
  Inbox,
  LayoutDashboard,
  MessageSquareHeart,
  Plug,
  Workflow,
  Wrench,
} from "lucide-react"
import type { ComponentType } from "react"
import type { ResultOf, Scope } from "weft-sdk/client"
import { hasWorkspaceScope } from "../data/access.ts"
import { createLazyComponent } from "../kit/lazy-component.tsx"

/** A page receives its route's `:name` parameters as props. */
export type PageComponent = ComponentType<Record<string, string>>

export interface SectionEntry {
  readonly label: string
  readonly icon: ComponentType
  /** A caller needs one of these. */
  readonly scopes: readonly Scope[]
  /** The first is the section's home. Of those that match a path, the earliest wins. */
  readonly routes: Readonly<Record<string, PageComponent>>
  /** By route, what a caller needs besides. */
  readonly guards?: Readonly<Record<string, (caller: ResultOf<"getCaller">) => boolean>>
}

/** A page that is loaded when it is first shown. */
const lazyPage = <Name extends string>(load: () => Promise<Record<NoInfer<Name>, unknown>>, name: Name) =>
  createLazyComponent(async () => (await load())[name] as PageComponent)

const loadRuns = () => import("../pages/runs.tsx")
const loadEvals = () => import("../evals/index.ts")
const loadTools = () => import("../pages/tools.tsx")
const loadFeedback = () => import("../pages/feedback.tsx")
const loadWorkflows = () => import("../pages/workflows.tsx")

/** Keeps only the names in the type, since a host does not have the icons' types. */
const defineSections = <Name extends string>(all: Record<Name, SectionEntry>) => all

/** Every section of the app, in the order of its navigation. */
export const SECTIONS = defineSections({
  dashboard: {
    label: "Overview",
    icon: LayoutDashboard,
    scopes: ["runs:inspect"],
    routes: { "": lazyPage(() => import("../pages/dashboard.tsx"), "DashboardPage") },
  },
  inbox: {
    label: "Inbox",
    icon: Inbox,
    scopes: ["runs:approve"],
    routes: { inbox: lazyPage(() => import("../pages/inbox.tsx"), "InboxPage") },
  },
  workflows: {
    label: "Workflows",
    icon: Workflow,
    scopes: ["definitions:read"],
    routes: {
      workflows: lazyPage(loadWorkflows, "WorkflowsPage"),
      ":workflowId/edit": lazyPage(loadWorkflows, "WorkflowPage"),
    },
  },
  agents: {
    label: "Agents",
    icon: Bot,
    scopes: ["definitions:read"],
    routes: {
      agents: lazyPage(() => import("../pages/agents.tsx"), "AgentsPage"),
      "agents/:agentId/edit": lazyPage(() => import("../agents/AgentEditor.tsx"), "AgentPage"),
    },
  },
  runs: {
    label: "Runs",
    icon: Activity,
    scopes: ["runs:inspect"],
    routes: { runs: lazyPage(loadRuns, "RunsPage"), "runs/:runId": lazyPage(loadRuns, "RunPage") },
  },
  evals: {
    label: "Evals",
    icon: FlaskConical,
    scopes: ["definitions:read"],
    routes: {
      evals: lazyPage(loadEvals, "EvalSetsPage"),
      "evals/runs/:evalRunId": lazyPage(loadEvals, "EvalReportPage"),
      "evals/:setId": lazyPage(loadEvals, "EvalSetPage"),
      "evals/:setId/samples/:rowId": lazyPage(loadEvals, "EvalRowPage"),
    },
    guards: { "evals/runs/:evalRunId": (caller) => hasWorkspaceScope(caller, "runs:inspect") },
  },
  tools: {
    label: "Tools",
    icon: Wrench,
    scopes: ["definitions:read"],
    routes: { tools: lazyPage(loadTools, "ToolsPage"), "tools/:toolId": lazyPage(loadTools, "ToolPage") },
  },
  integrations: {
    label: "Integrations",
    icon: Plug,
    scopes: ["definitions:read", "credentials:manage"],
    routes: { integrations: lazyPage(() => import("../pages/integrations.tsx"), "IntegrationsPage") },
  },
  models: {
    label: "Models",
    icon: Cpu,
    scopes: ["definitions:read"],
    routes: { models: lazyPage(() => import("../pages/models.tsx"), "ModelsPage") },
  },
  feedback: {
    label: "Feedback",
    icon: MessageSquareHeart,
    scopes: ["feedback:review"],
    routes: {
      feedback: lazyPage(loadFeedback, "FeedbackPage"),
      "feedback/:subjectId": lazyPage(loadFeedback, "FeedbackDetailPage"),
    },
  },
})

/** The name of a section of `WfApp`. */
export type WfSection = keyof typeof SECTIONS
