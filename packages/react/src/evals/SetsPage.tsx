import { FlaskConical } from "lucide-react"
import { Link } from "../kit/navigation.tsx"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { formatTime, toSentenceCase } from "../kit/format.ts"
import { Page, Section } from "../kit/layout.tsx"
import { Empty } from "../kit/states.tsx"
import { QueryTable } from "../kit/Table.tsx"
import { Reports } from "./Reports.tsx"
import { SetDialog } from "./SetDialog.tsx"
import { DialogButton } from "../kit/Dialog.tsx"

export function EvalSetsPage() {
  const sets = useWfQuery("listEvalSets", [])
  const create = useCan()("definitions:edit") && (
    <DialogButton label="New set" renderDialog={(close) => <SetDialog onClose={close} />} />
  )
  return (
    <Page title="Evals" actions={create}>
      <Section title="Sets">
        <QueryTable
          query={sets}
          empty={
            <Empty icon={FlaskConical} title="No eval sets yet">
              A set holds inputs for an agent or a workflow, with checks of what it should do.
            </Empty>
          }
          columns={[
            { header: "Name", cell: ({ id, name }) => <Link to={`evals/${id}`}>{name}</Link> },
            { header: "Tests", cell: ({ targetKind }) => toSentenceCase(targetKind) },
            { header: "Rows", numeric: true, cell: ({ rowCount }) => rowCount },
            { header: "Changed", cell: ({ updatedAt }) => formatTime(updatedAt) },
          ]}
        />
      </Section>
      <Reports />
    </Page>
  )
}
