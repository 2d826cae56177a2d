import { Activity, Wrench } from "lucide-react"
import { useState } from "react"
import type { ResultOf } from "weft-sdk/client"
import { getParent as getParentPath } from "#internal/core/values"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { ContextFields } from "../forms/ContextFields.tsx"
import { getInitialValue, SchemaForm } from "../forms/SchemaField.tsx"
import { CheckField } from "../kit/fields.tsx"
import { formatDuration, formatTime, toSentenceCase } from "../kit/format.ts"
import { Facts, Page, Section, Status } from "../kit/layout.tsx"
import { Button, Form } from "../kit/primitives.tsx"
import { Empty, ErrorNotice, Loaded, Notice } from "../kit/states.tsx"
import { QueryTable, renderLinkCell } from "../kit/Table.tsx"
import { Value } from "../kit/Value.tsx"
import { PreviewRun } from "../inbox/PreviewRun.tsx"
import { describeCallOutcome, formatAuthor } from "../runs/reconciliation.ts"
import { ToolUsers } from "./UsedBy.tsx"

type Tool = ResultOf<"listTools">[number]

const renderSideEffect = ({ sideEffect }: Tool) => (
  <Status status={`${sideEffect}s`} tone={sideEffect === "write" ? "warning" : "neutral"} />
)
const formatApproval = ({ needsApproval }: Tool) => (needsApproval ? "Needed" : "Not needed")

export function ToolsPage() {
  return (
    <Page title="Tools">
      <QueryTable
        query={useWfQuery("listTools", [])}
        empty={
          <Empty icon={Wrench} title="No tools">
            Tools let workflows read and change your data. A developer adds them.
          </Empty>
        }
        columns={[
          {
            header: "Name",
            cell: (tool) => renderLinkCell(`tools/${encodeURIComponent(tool.id)}`, tool.name, tool.description),
          },
          { header: "Effect", cell: renderSideEffect },
          { header: "Approval", cell: formatApproval },
        ]}
      />
    </Page>
  )
}

export function ToolPage({ toolId }: { toolId: string }) {
  const can = useCan()
  const tools = useWfQuery("listTools", [])
  const tool = tools.data?.find(({ id }) => id === toolId)
  return (
    <Page parent={{ label: "Tools", to: "tools" }} title={tool?.name ?? toolId}>
      <Loaded query={tools}>
        {() =>
          !tool ? (
            <Empty title="There is no such tool" />
          ) : (
            <>
              <p>{tool.description}</p>
              <Facts
                facts={{
                  Id: <code>{tool.id}</code>,
                  Effect: renderSideEffect(tool),
                  Approval: formatApproval(tool),
                  Recovery: toSentenceCase(tool.recovery),
                }}
              />
              <ToolUsers toolId={toolId} />
              {can("definitions:edit") && can("runs:trigger") && (
                <Section title="Try it">
                  <ToolForm tool={tool} />
                </Section>
              )}
              {can("runs:inspect") && <RecentCalls toolId={toolId} />}
            </>
          )
        }
      </Loaded>
    </Page>
  )
}

function ToolForm({ tool }: { tool: Tool }) {
  const [args, setArgs] = useState(() => getInitialValue(tool.inputSchema))
  const [context, setContext] = useState<Record<string, string>>({})
  const call = useWfMutation((client) =>
    client.runToolPreview({ toolId: tool.id, args: args as Record<string, unknown>, context }),
  )
  const isWrite = tool.sideEffect === "write"
  return (
    <div className="wf-card wf-stack">
      <Form className="wf-stack" onSubmit={() => call.mutate()}>
        <SchemaForm schema={tool.inputSchema} value={args} onChange={setArgs} />
        <ContextFields value={context} onChange={setContext} />
        {isWrite && <Notice tone="warning">This is a real call: it changes data, and is recorded as a run.</Notice>}
        <div className="wf-row">
          <Button type="submit" variant={isWrite ? "destructive" : "outline"} disabled={call.isPending}>
            Call the tool
          </Button>
          {call.data?.status === "completed" && <small>{formatDuration(call.data.durationMs)}</small>}
        </div>
      </Form>
      <ErrorNotice error={call.error} />
      {call.data &&
        (call.data.status === "completed" ? (
          <Value value={call.data.output} />
        ) : (
          <PreviewRun
            key={call.data.runId}
            runId={call.data.runId}
            renderOutput={(output) => <Value value={output} />}
          />
        ))}
    </div>
  )
}

function renderCallStatus({ status, reconciliation }: ResultOf<"listToolInvocations">[number]) {
  const outcome = describeCallOutcome(reconciliation)
  if (!outcome) return <Status status={status} />
  return (
    <>
      <Status tone={outcome.tone} status={outcome.text} /> <small>{formatAuthor(reconciliation?.decidedBy)}</small>
    </>
  )
}

function RecentCalls({ toolId }: { toolId: string }) {
  const [includeTrials, setIncludeTrials] = useState(false)
  return (
    <Section
      title="Recent calls"
      actions={<CheckField label="Include trials" value={includeTrials} onChange={setIncludeTrials} />}
    >
      <QueryTable
        query={useWfQuery("listToolInvocations", [{ toolId, includeTrials }], { keepPrevious: true })}
        empty={<Empty icon={Activity} title="No recent calls" />}
        columns={[
          {
            header: "Run",
            cell: (call) =>
              renderLinkCell(
                `runs/${call.runId}?${new URLSearchParams({ node: call.nodeId, item: getParentPath(call.path) })}`,
                call.workflowName ?? "Run",
                call.error ?? call.truncated?.args?.preview ?? JSON.stringify(call.args),
                call.isTrial && <Status tone="info" status={call.isSimulated ? "simulated" : "real call in a trial"} />,
              ),
          },
          { header: "Status", cell: renderCallStatus },
          { header: "Started", cell: ({ startedAt }) => formatTime(startedAt) },
        ]}
      />
    </Section>
  )
}
