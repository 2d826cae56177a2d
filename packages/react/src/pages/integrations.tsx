import { KeyRound, Plug, Plus } from "lucide-react"
import type { ReactNode } from "react"
import { useHasWorkspaceScope } from "../data/access.ts"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { CREDENTIAL_TYPES, CredentialDialog, type CredentialInfo } from "../forms/CredentialDialog.tsx"
import { ConfirmButton } from "../kit/ConfirmButton.tsx"
import { DialogButton } from "../kit/Dialog.tsx"
import { formatTime } from "../kit/format.ts"
import { Page, Section } from "../kit/layout.tsx"
import { Empty } from "../kit/states.tsx"
import { type Column, QueryTable } from "../kit/Table.tsx"
import { type Connection, CONNECTION_KINDS, ConnectionDialog } from "./ConnectionDialog.tsx"

type RenderDialog = (close: () => void) => ReactNode

const renderCreateButton = (label: string, renderDialog: RenderDialog) => (
  <DialogButton variant="outline" size="sm" label={label} renderDialog={renderDialog}>
    <Plus />
  </DialogButton>
)

const renderRowButton = (label: string, name: string, renderDialog: RenderDialog) => (
  <DialogButton variant="ghost" size="sm" label={label} aria-label={`${label} ${name}`} renderDialog={renderDialog} />
)

export function IntegrationsPage() {
  return (
    <Page title="Integrations">
      <Credentials />
      {useCan()("definitions:read") && <Connections />}
    </Page>
  )
}

function Credentials() {
  const canManage = useHasWorkspaceScope("credentials:manage")
  const columns: Column<CredentialInfo>[] = [
    { header: "Name", cell: ({ name }) => name },
    { header: "Kind", cell: ({ type }) => CREDENTIAL_TYPES[type].label },
    { header: "Hosts", cell: ({ domains }) => domains.join(", ") },
    { header: "Changed", cell: ({ updatedAt }) => formatTime(updatedAt) },
  ]
  const actions: Column<CredentialInfo> = {
    header: "Actions",
    numeric: true,
    cell: (row) => (
      <>
        {renderRowButton("Replace", row.name, (close) => (
          <CredentialDialog isReplacing initial={row} onClose={close} />
        ))}
        <ConfirmButton label="Delete" subject={row.name} act={(client) => client.deleteCredential(row.name)}>
          Every request and webhook that uses it will fail, also in runs that have started.
        </ConfirmButton>
      </>
    ),
  }
  return (
    <Section
      title="Credentials"
      actions={canManage && renderCreateButton("New credential", (close) => <CredentialDialog onClose={close} />)}
    >
      <QueryTable
        query={useWfQuery("listCredentials", [])}
        getKey={({ name }) => name}
        columns={canManage ? [...columns, actions] : columns}
        empty={
          <Empty icon={KeyRound} title="No credentials">
            A credential is a key or a password that requests can use, and that nobody can read back.
          </Empty>
        }
      />
    </Section>
  )
}

function Connections() {
  const canEdit = useCan()("definitions:edit")
  const columns: Column<Connection>[] = [
    { header: "Name", cell: ({ name }) => name },
    { header: "Kind", cell: ({ kind }) => CONNECTION_KINDS.find(({ value }) => value === kind)!.label },
    { header: "Credential", cell: ({ credential }) => credential },
    { header: "Tools", numeric: true, cell: ({ tools }) => tools.length },
  ]
  const actions: Column<Connection> = {
    header: "Actions",
    numeric: true,
    cell: (row) => (
      <>
        {renderRowButton("Change", row.name, (close) => (
          <ConnectionDialog stored={row} onClose={close} />
        ))}
        <ConfirmButton label="Delete" subject={row.name} act={(client) => client.deleteConnection(row.name)}>
          A workflow that uses one of its tools can then not be started. Runs that have started go on.
        </ConfirmButton>
      </>
    ),
  }
  return (
    <Section
      title="Connections"
      actions={canEdit && renderCreateButton("New connection", (close) => <ConnectionDialog onClose={close} />)}
    >
      <QueryTable
        query={useWfQuery("listConnections", [])}
        columns={canEdit ? [...columns, actions] : columns}
        empty={
          <Empty icon={Plug} title="No connections">
            A connection turns an OpenAPI document or an MCP server into tools for workflows and agents.
          </Empty>
        }
      />
    </Section>
  )
}
