import type { ResultOf } from "weft-sdk/client"
import { useWfQuery } from "../data/hooks.ts"
import { Section } from "../kit/layout.tsx"
import { Link } from "../kit/navigation.tsx"
import { Loaded } from "../kit/states.tsx"
import { Table } from "../kit/Table.tsx"

export type Users = ResultOf<"listToolUsers">

const KIND_LABELS = { workflow: "Workflow", agent: "Agent", eval: "Eval set" }
const getUserPath = ({ kind, id }: Users[number]) =>
  ({ workflow: `${id}/edit`, agent: `agents/${id}/edit`, eval: `evals/${id}` })[kind]

/** The workflows, agents and eval sets that use a model or a tool. */
export const UserTable = ({ users }: { users: Users }) => (
  <Table
    rows={users}
    empty={<p className="wf-muted">No published workflow or agent uses it, and no eval set.</p>}
    columns={[
      { header: "Name", cell: (user) => <Link to={getUserPath(user)}>{user.name}</Link> },
      { header: "Kind", cell: ({ kind }) => KIND_LABELS[kind] },
      { header: "Uses it", cell: ({ isIndirect }) => (isIndirect ? "Through what it calls" : "Directly") },
    ]}
  />
)

export const ToolUsers = ({ toolId }: { toolId: string }) => (
  <Section title="Used by">
    <Loaded query={useWfQuery("listToolUsers", [toolId])}>{(users) => <UserTable users={users} />}</Loaded>
  </Section>
)
