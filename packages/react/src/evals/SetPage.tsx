import { Link, useNavigation } from "../kit/navigation.tsx"
import { useHasWorkspaceScope } from "../data/access.ts"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { toSentenceCase } from "../kit/format.ts"
import { Page, Section } from "../kit/layout.tsx"
import { Button } from "../kit/primitives.tsx"
import { Empty, ErrorNotice, Loaded } from "../kit/states.tsx"
import { PagedTable } from "../kit/Table.tsx"
import { DeleteButton } from "./DeleteButton.tsx"
import type { EvalRow, EvalSet } from "./model.ts"
import { Reports } from "./Reports.tsx"
import { RowFromRun } from "./RowFromRun.tsx"
import { SetDialog } from "./SetDialog.tsx"
import { StartDialog } from "./StartDialog.tsx"
import { DialogButton } from "../kit/Dialog.tsx"

export function EvalSetPage({ setId }: { setId: string }) {
  return <Loaded query={useWfQuery("getEvalSet", [setId])}>{(found) => <SetView {...found} />}</Loaded>
}

function SetView({ set, rows }: { set: EvalSet; rows: readonly EvalRow[] }) {
  const { navigate } = useNavigation()
  const can = useCan()
  const canReadReports = useHasWorkspaceScope("runs:inspect")
  const isWorkflow = set.targetKind === "workflow"
  const add = useWfMutation(
    (client) =>
      client.upsertEvalRow({
        setId: set.id,
        name: `Row ${rows.length + 1}`,
        input: { kind: isWorkflow ? "trigger" : "task" },
      }),
    ({ rowId }) => navigate(`evals/${set.id}/samples/${rowId}`),
  )
  const actions = can("definitions:edit") && (
    <>
      <DeleteButton name={set.name} remove={(client) => client.deleteEvalSet(set.id)} returnTo="evals" />
      <DialogButton
        variant="outline"
        label="Settings"
        renderDialog={(close) => <SetDialog set={set} onClose={close} />}
      />
      {can("runs:trigger") && canReadReports && (
        <DialogButton
          label="Run"
          disabled={rows.length === 0}
          renderDialog={(close) => <StartDialog set={set} rowCount={rows.length} onClose={close} />}
        />
      )}
    </>
  )
  const rowActions = can("definitions:edit") && (
    <>
      {isWorkflow && <RowFromRun set={set} />}
      <Button variant="outline" size="sm" disabled={add.isPending} onClick={() => add.mutate()}>
        Add row
      </Button>
    </>
  )
  return (
    <Page title={set.name} parent={{ label: "Evals", to: "evals" }} actions={actions}>
      {set.description && <p className="wf-muted">{set.description}</p>}
      <ErrorNotice error={add.error} />
      <Section title="Rows" actions={rowActions}>
        <PagedTable
          rows={rows}
          empty={<Empty title="No rows yet">A row is one input, with checks of what should come of it.</Empty>}
          columns={[
            { header: "Name", cell: ({ id, name }) => <Link to={`evals/${set.id}/samples/${id}`}>{name}</Link> },
            { header: "Input", cell: ({ input }) => toSentenceCase(input.kind) },
            { header: "Tools", cell: ({ tools }) => toSentenceCase(tools.mode) },
            { header: "Checks", numeric: true, cell: ({ checks }) => checks.checks.length },
          ]}
        />
      </Section>
      <Reports setId={set.id} />
    </Page>
  )
}
