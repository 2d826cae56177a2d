import {
  Bot,
  Braces,
  Clock,
  Code,
  Flag,
  GitBranch,
  Globe,
  Layers,
  Lightbulb,
  ListTree,
  Network,
  RefreshCw,
  Repeat,
  Rows3,
  Split,
  StickyNote,
  Trophy,
  UserCheck,
  Workflow,
  Wrench,
  Zap,
} from "lucide-react"
import type { GraphEdge, NodeKind } from "weft-sdk/graph"
import { BLANK } from "./bindings.tsx"
import { StepForm, ToolForm, WorkflowForm } from "./call-forms.tsx"
import { BranchForm, getBranchDetail } from "./BranchForm.tsx"
import { SwitchForm } from "./SwitchForm.tsx"
import { SetFieldsForm } from "./SetFieldsForm.tsx"
import { ApprovalForm, WaitForm } from "./wait-forms.tsx"
import { AggregateForm, IterationForm, OutputForm, RaceForm } from "./flow-forms.tsx"
import { NoteForm, PlaceholderForm } from "./annotation-forms.tsx"
import type { KindEntry, Outlet } from "./form.ts"
import { getUrlText, HttpForm, isHttpRead } from "./HttpForm.tsx"
import { TriggerForm } from "./TriggerForm.tsx"
import { createStarterGraph, isErrorEdge, type Node } from "../graph/model.ts"
import { Statechart } from "../graph/Statechart.tsx"
import { createLazyComponent } from "../kit/lazy-component.tsx"

const toOutlets = (...conditions: string[]) => conditions.map((condition) => ({ condition, label: condition }))
const YES_OR_NO = toOutlets("yes", "no")

/** The UI of each node kind, in palette order. Forms that need the code editor or a dialog are loaded on demand. */
export const KINDS: { readonly [Kind in NodeKind]: KindEntry<Kind> } = {
  agent: {
    name: "Agent",
    icon: Bot,
    group: "Act",
    canWrite: true,
    description: "Ask a model, which may use tools",
    createConfig: ({ modelId }) => ({ modelId, ...(modelId && { systemPrompt: "", stream: true }) }),
    getDetail: ({ modelId }) => modelId,
    listOutlets: ({ output, agentId = "" }, decidingAgents) =>
      output?.kind === "boolean" || decidingAgents?.has(agentId) ? YES_OR_NO : undefined,
    Form: createLazyComponent(async () => (await import("./AgentForm.tsx")).AgentForm),
  },
  tool: {
    name: "Tool",
    icon: Wrench,
    group: "Act",
    canWrite: true,
    description: "Call one tool",
    getDetail: ({ toolId }) => toolId,
    isRead: ({ toolId }, { tools }) => tools?.find(({ id }) => id === toolId)?.sideEffect === "read",
    Form: ToolForm,
  },
  http: {
    name: "HTTP request",
    icon: Globe,
    group: "Act",
    canWrite: true,
    description: "Call an API",
    createConfig: () => ({ url: BLANK }),
    getDetail: ({ method = "GET", url }) => `${method} ${URL.parse(getUrlText(url) ?? "")?.host ?? ""}`,
    isRead: isHttpRead,
    Form: HttpForm,
  },
  workflow: {
    name: "Workflow",
    icon: Workflow,
    group: "Act",
    canWrite: true,
    description: "Run another workflow",
    Form: WorkflowForm,
  },
  machine: {
    name: "State machine",
    icon: Network,
    group: "Act",
    canWrite: true,
    description: "Move between states on events",
    createConfig: () => ({
      definition: {
        events: { finish: null },
        machine: { initial: "open", states: { open: { on: { finish: "done" } }, done: { type: "final" } } },
      },
    }),
    renderDiagram: ({ definition }) => <Statechart definition={definition} />,
    Form: createLazyComponent(async () => (await import("./MachineForm.tsx")).MachineForm),
  },
  step: {
    name: "Code step",
    icon: Code,
    group: "Act",
    canWrite: true,
    description: "Run a step that is written in code",
    isCodeOnly: true,
    Form: StepForm,
  },
  branch: {
    name: "Branch",
    icon: GitBranch,
    group: "Decide",
    description: "Go one way if a condition holds",
    getDetail: getBranchDetail,
    listOutlets: () => YES_OR_NO,
    Form: BranchForm,
  },
  switch: {
    name: "Switch",
    icon: Split,
    group: "Decide",
    description: "Choose a path by a value",
    removesEdgesWithOutlet: true,
    listOutlets: ({ cases = [] }) => [
      ...cases.map(({ key, value }) => ({
        condition: key,
        label: value?.kind === "literal" && typeof value.value === "string" && value.value ? value.value : key,
      })),
      ...toOutlets("else"),
    ],
    Form: SwitchForm,
  },
  approval: {
    name: "Approval",
    icon: UserCheck,
    group: "Decide",
    description: "Ask a person",
    unconditionalLabel: "approved",
    createConfig: () => ({ title: "Approve this step" }),
    listOutlets: () => YES_OR_NO,
    Form: ApprovalForm,
  },
  passthrough: {
    name: "Set fields",
    icon: Rows3,
    group: "Data",
    description: "Gather values under names",
    Form: SetFieldsForm,
  },
  transform: {
    name: "Transform",
    icon: Braces,
    group: "Data",
    description: "Reshape data with JSONata",
    Form: createLazyComponent(async () => (await import("./TransformForm.tsx")).TransformForm),
  },
  code: {
    name: "Code",
    icon: Code,
    group: "Data",
    description: "Run a few lines of TypeScript",
    createConfig: () => ({ code: "(input) => {\n  return input\n}" }),
    Form: createLazyComponent(async () => (await import("./CodeForm.tsx")).CodeForm),
  },
  aggregate: {
    name: "Aggregate",
    icon: Layers,
    group: "Data",
    description: "Join paths into a list",
    Form: AggregateForm,
  },
  trigger: {
    name: "Trigger",
    icon: Zap,
    group: "Flow",
    description: "Where a run starts",
    createConfig: () => ({ triggerKind: "manual" }),
    getDetail: ({ cron, triggerKind }) => cron ?? (triggerKind === "iteration_item" ? undefined : triggerKind),
    Form: TriggerForm,
  },
  loop: {
    name: "Loop",
    icon: RefreshCw,
    group: "Flow",
    description: "Repeat steps until a condition holds",
    subgraphUnit: "pass",
    createConfig: ({ reserveId }) => ({
      subgraph: createStarterGraph(
        { triggerKind: "iteration_item" },
        reserveId("pass"),
        reserveId("result"),
        "Previous pass",
      ),
    }),
    getDetail: ({ until }) => until && `until ${until}`,
    Form: createLazyComponent(async () => (await import("./LoopForm.tsx")).LoopForm),
  },
  iteration: {
    name: "For each",
    icon: Repeat,
    group: "Flow",
    description: "Run steps for each item of a list",
    subgraphUnit: "item",
    createConfig: ({ reserveId }) => ({
      subgraph: createStarterGraph({ triggerKind: "iteration_item" }, reserveId("item"), reserveId("result"), "Item"),
    }),
    Form: IterationForm,
  },
  race: {
    name: "Race",
    icon: Trophy,
    group: "Flow",
    description: "Go on with the first path to arrive",
    Form: RaceForm,
  },
  wait: {
    name: "Wait",
    icon: Clock,
    group: "Flow",
    description: "Pause for a time or a message",
    createConfig: () => ({ delayMs: 60_000 }),
    getDetail: ({ channel }) => channel,
    listOutlets: ({ channel }) => (channel === undefined ? undefined : toOutlets("received", "timeout")),
    Form: WaitForm,
  },
  output: {
    name: "Output",
    icon: Flag,
    group: "Flow",
    description: "The result of the run",
    listOutlets: () => [],
    Form: OutputForm,
  },
  note: {
    name: "Note",
    icon: StickyNote,
    group: "Plan",
    description: "A comment on the canvas",
    listOutlets: () => [],
    Form: NoteForm,
  },
  "feature-request": {
    name: "Placeholder",
    icon: Lightbulb,
    group: "Plan",
    description: "Stands in for a step to come",
    Form: PlaceholderForm,
  },
}

/** A draft may contain a kind that this version does not support. */
export const getKindEntry = (kind: string) =>
  (KINDS[kind as NodeKind] ?? {
    name: kind,
    icon: ListTree,
    group: "Plan",
    description: "",
    Form: () => null,
  }) as KindEntry

/** The line under a node's label. */
export function getNodeCaption(node: Node): string {
  if (node.kind === "note") return node.config.text ?? ""
  const { name, getDetail } = getKindEntry(node.kind)
  return [name, getDetail?.(node.config)].filter(Boolean).join(" · ")
}

/** Lists a node's declared outlets, plus one for any other outgoing edge, so that no edge is hidden. The error outlet is separate. */
export function listOutlets(node: Node, outgoing: readonly GraphEdge[] = [], decidingAgents?: ReadonlySet<string>) {
  const entry = getKindEntry(node.kind)
  const outlets: Outlet[] = [...(entry.listOutlets?.(node.config, decidingAgents) ?? [{ condition: null, label: "" }])]
  for (const { condition } of outgoing.filter((edge) => !isErrorEdge(edge))) {
    if (!outlets.some((outlet) => outlet.condition === condition))
      outlets.push({ condition, label: condition ?? entry.unconditionalLabel ?? "always" })
  }
  return outlets
}
