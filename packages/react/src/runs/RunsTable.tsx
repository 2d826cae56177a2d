import type { ReactNode } from "react"
import type { WfRun } from "weft-sdk/client"
import { CopyButton } from "../kit/CopyButton.tsx"
import { formatElapsed, formatCost, formatCount, formatTime } from "../kit/format.ts"
import { formatMessage } from "../kit/messages.ts"
import { Status } from "../kit/layout.tsx"
import { type Column, renderLinkCell, Table } from "../kit/Table.tsx"
import { formatUnknownCalls } from "./reconciliation.ts"
import { getRunName } from "./run-name.ts"

export function RunStatus({ run }: { run: WfRun }) {
  return (
    <>
      <Status status={run.status} />{" "}
      {run.isTrial && (
        <>
          <Status status="trial" />{" "}
        </>
      )}
      {run.failedItems > 0 && <Status tone="danger" status={`${run.failedItems} failed`} />}{" "}
      {run.unknownCalls > 0 && <Status tone="warning" status={formatUnknownCalls(run.unknownCalls)} />}
    </>
  )
}

const COLUMNS: Column<WfRun>[] = [
  {
    header: "Run",
    cell: (run) =>
      renderLinkCell(
        `runs/${run.id}`,
        getRunName(run),
        (run.error && formatMessage(run.error)) ?? (run.workflowName && run.label) ?? run.subjectId,
      ),
  },
  {
    header: "Id",
    cell: ({ id }) => (
      <span className="wf-short-id">
        <code title={id}>{id.slice(-8)}</code>
        <CopyButton text={id} name={`run id ${id.slice(-8)}`} />
      </span>
    ),
  },
  { header: "Status", cell: (run) => <RunStatus run={run} /> },
  { header: "Trigger", cell: (run) => run.triggerKind },
  { header: "Started", cell: (run) => formatTime(run.createdAt) },
  { header: "Duration", numeric: true, cell: formatElapsed },
  { header: "Tokens", numeric: true, cell: (run) => formatCount(run.totalTokens) },
  { header: "Cost", numeric: true, cell: (run) => formatCost(run.costUsd) },
]

export function RunsTable({ runs, empty }: { runs: readonly WfRun[]; empty: ReactNode }) {
  return <Table rows={runs} columns={COLUMNS} empty={empty} />
}
