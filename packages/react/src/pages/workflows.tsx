import { Play, Plus, Workflow } from "lucide-react"
import { useState } from "react"
import { ACTIVATION_REFETCH_MS, ActiveSwitch } from "../drafts/ActiveSwitch.tsx"
import { WorkflowEditor } from "../embeds/embeds.tsx"
import { Link, useNavigation } from "../kit/navigation.tsx"
import { useHasWorkspaceScope } from "../data/access.ts"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { StartDialog } from "../forms/StartDialog.tsx"
import { type TriggerConfig, TriggerFields } from "../forms/TriggerFields.tsx"
import { getTriggerLabel } from "../kit/trigger-labels.ts"
import { createStarterGraph } from "../graph/model.ts"
import { TEMPLATES, type WorkflowTemplate } from "../graph/templates.ts"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { CheckField, SelectField, TextField } from "../kit/fields.tsx"
import { formatCount, formatTime } from "../kit/format.ts"
import { Page } from "../kit/layout.tsx"
import { Badge, Button } from "../kit/primitives.tsx"
import { Empty, Loaded, Notice } from "../kit/states.tsx"
import { type Column, renderLinkCell, Table } from "../kit/Table.tsx"
import { SearchFilter } from "./filters.tsx"
import { WorkflowActions, type WorkflowRow as Row } from "./workflow-actions.tsx"

const collator = new Intl.Collator(undefined, { numeric: true })

type SortOrder = { value: string; label: string; compare: (left: Row, right: Row) => number }

const SORT_ORDERS: readonly SortOrder[] = [
  { value: "name", label: "Name", compare: (left, right) => collator.compare(left.name, right.name) },
  { value: "edited", label: "Last edited", compare: (left, right) => right.updatedAt - left.updatedAt },
  { value: "created", label: "Newest", compare: (left, right) => right.createdAt - left.createdAt },
]
const RUN_SORT_ORDERS: readonly SortOrder[] = [
  { value: "run", label: "Last run", compare: (left, right) => (right.lastRunAt ?? 0) - (left.lastRunAt ?? 0) },
  { value: "runs", label: "Most runs", compare: (left, right) => right.runCount - left.runCount },
]

const getStartLabel = (row: Row) => (row.definedInCode ? "From code" : getTriggerLabel(row.triggerKind))
/** Whether its trigger is an event that it neither handles nor subscribes to. */
const isUnassigned = ({ triggerKind, isAutomatic, definedInCode, archived }: Row) =>
  !isAutomatic && !definedInCode && !archived && !["manual", "periodic", "webhook"].includes(triggerKind ?? "manual")
const foldText = (text: string) => text.normalize("NFKD").replaceAll(/\p{M}/gu, "").toLowerCase()

/** Whether each word of `search` is in the name, the description or the trigger, whatever its case and accents. */
function matchesSearch(row: Row, search: string) {
  const text = foldText(`${row.name} ${row.description ?? ""} ${getStartLabel(row)}`)
  return foldText(search)
    .split(/\s+/)
    .every((word) => text.includes(word))
}

export function WorkflowsPage() {
  const can = useCan()
  const { navigate, canOpen, query, setQuery } = useNavigation()
  const hasRunFigures = useHasWorkspaceScope("runs:inspect")
  const orders = hasRunFigures ? [...SORT_ORDERS, ...RUN_SORT_ORDERS] : SORT_ORDERS
  const [startedName, setStartedName] = useState<string>()
  const search = query.get("search") ?? ""
  const order = orders.find(({ value }) => value === query.get("sort")) ?? SORT_ORDERS[0]!
  const [includeArchived, setIncludeArchived] = useState(false)
  const [starting, setStarting] = useState<Row>()
  const workflows = useWfQuery("listWorkflows", [{ includeArchived }], {
    keepPrevious: true,
    refetchInterval: ACTIVATION_REFETCH_MS,
  })
  const create = can("definitions:edit") && (
    <DialogButton size="sm" label="New workflow" renderDialog={(close) => <NewWorkflow onClose={close} />}>
      <Plus />
    </DialogButton>
  )
  const columns: Column<Row>[] = [
    {
      header: "Name",
      cell: (row) =>
        renderLinkCell(`${row.id}/edit`, row.name, row.description, row.archived && <Badge>Archived</Badge>),
    },
    {
      header: "Starts",
      cell: (row) => (
        <>
          {getStartLabel(row)}
          {row.nextRunAt !== null && <small>Next run {formatTime(row.nextRunAt)}</small>}
          {isUnassigned(row) && <small>The event does not start it. Assign it under Publish.</small>}
        </>
      ),
    },
    { header: "Status", cell: (row) => !row.archived && <ActiveSwitch {...row} /> },
    { header: "Version", numeric: true, cell: (row) => row.latestVersionNumber },
  ]
  if (hasRunFigures)
    columns.push(
      {
        header: "Runs",
        numeric: true,
        cell: (row) => (row.runCount > 0 ? <Link to={`runs?workflow=${row.id}`}>{formatCount(row.runCount)}</Link> : 0),
      },
      { header: "Last run", cell: (row) => formatTime(row.lastRunAt) },
    )
  if (can("runs:trigger") || can("definitions:edit"))
    columns.push({
      header: "Actions",
      numeric: true,
      cell: (row) => (
        <div className="wf-row-actions">
          {can("runs:trigger") && !row.archived && (
            <Button variant="outline" size="sm" aria-label={`Run ${row.name}`} onClick={() => setStarting(row)}>
              <Play />
              Run
            </Button>
          )}
          {can("definitions:edit") && !row.definedInCode && <WorkflowActions workflow={row} />}
        </div>
      ),
    })
  return (
    <Page
      title="Workflows"
      actions={
        <>
          <CheckField label="Show archived" value={includeArchived} onChange={setIncludeArchived} />
          {create}
        </>
      }
    >
      <div className="wf-filters">
        <SearchFilter />
        <SelectField label="Sort by" options={orders} value={order.value} onChange={(sort) => setQuery({ sort })} />
      </div>
      {startedName && <Notice>A run of {startedName} has started.</Notice>}
      <Loaded query={workflows}>
        {(rows) => (
          <Table
            rows={rows.filter((row) => matchesSearch(row, search)).toSorted(order.compare)}
            columns={columns}
            empty={
              rows.length > 0 ? (
                <Empty title="No workflow matches">Try other words, or show the archived ones.</Empty>
              ) : (
                <Empty icon={Workflow} title="No workflows yet">
                  A workflow joins agents, tools and people into steps that run by themselves.
                </Empty>
              )
            }
          />
        )}
      </Loaded>
      {starting && (
        <StartDialog
          title={`Run ${starting.name}`}
          trigger={{ triggerKind: starting.triggerKind }}
          start={(client, params) => client.startRun({ workflow: starting.id, ...params })}
          onStarted={(runId) => {
            if (canOpen(`runs/${runId}`)) return navigate(`runs/${runId}`)
            setStartedName(starting.name)
            setStarting(undefined)
          }}
          onClose={() => setStarting(undefined)}
        />
      )}
    </Page>
  )
}

function NewWorkflow({ onClose }: { onClose: () => void }) {
  const { navigate } = useNavigation()
  const [name, setName] = useState("")
  const [trigger, setTrigger] = useState<TriggerConfig>({ triggerKind: "manual" })
  const [template, setTemplate] = useState<WorkflowTemplate>()
  const modelId = useWfQuery("listModels", []).data?.[0]?.id ?? ""
  const isAutomatic = !template && trigger.triggerKind !== "manual"
  const creating = useWfMutation(
    async (client) => {
      const { workflowId } = await client.createWorkflow({
        name,
        paused: isAutomatic,
        graph: createStarterGraph(template ? { triggerKind: "manual" } : trigger),
      })
      // Only the draft, so that nothing fires before its author has set it up.
      if (template) await client.updateDraft({ workflowId, graph: template.createGraph(modelId) })
      return workflowId
    },
    (workflowId) => navigate(`${workflowId}/edit`),
  )
  return (
    <Dialog title="New workflow" onClose={onClose} submit={{ label: "Create", mutation: creating }}>
      <TextField label="Name" required value={name} onChange={setName} />
      <SelectField
        label="Template"
        placeholder="None"
        hint={template?.description}
        options={TEMPLATES.map((offered) => ({ value: offered.name, label: offered.name }))}
        value={template?.name}
        onChange={(chosen) => {
          if (name === (template?.name ?? "")) setName(chosen)
          setTemplate(TEMPLATES.find((offered) => offered.name === chosen))
        }}
      />
      {!template && <TriggerFields value={trigger} onChange={setTrigger} />}
      {isAutomatic && <p className="wf-muted">It stays paused until you have built and published it.</p>}
    </Dialog>
  )
}

export function WorkflowPage({ workflowId }: { workflowId: string }) {
  const { navigate, query } = useNavigation()
  return (
    <WorkflowEditor
      workflowId={workflowId}
      runId={query.get("run") ?? undefined}
      onArchived={() => navigate("workflows")}
    />
  )
}
