import { Bot, Plus } from "lucide-react"
import { useState } from "react"
import { useNavigation } from "../kit/navigation.tsx"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { ModelField } from "../forms/agent-fields.tsx"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { CheckField, TextField } from "../kit/fields.tsx"
import { formatTime } from "../kit/format.ts"
import { Page } from "../kit/layout.tsx"
import { Badge } from "../kit/primitives.tsx"
import { Empty } from "../kit/states.tsx"
import { QueryTable, renderLinkCell } from "../kit/Table.tsx"

export function AgentsPage() {
  const [includeArchived, setIncludeArchived] = useState(false)
  const agents = useWfQuery("listAgents", [{ includeArchived }], { keepPrevious: true })
  const models = useWfQuery("getModelCatalog", []).data?.models
  const create = useCan()("definitions:edit") && (
    <DialogButton size="sm" label="New agent" renderDialog={(close) => <NewAgent onClose={close} />}>
      <Plus />
    </DialogButton>
  )
  return (
    <Page
      title="Agents"
      actions={
        <>
          <CheckField label="Show archived" value={includeArchived} onChange={setIncludeArchived} />
          {create}
        </>
      }
    >
      <QueryTable
        query={agents}
        empty={
          <Empty icon={Bot} title="No agents yet">
            An agent is a model with instructions and tools, which any workflow can use.
          </Empty>
        }
        columns={[
          {
            header: "Name",
            cell: (row) =>
              renderLinkCell(
                `agents/${row.id}/edit`,
                row.name,
                row.description,
                row.archived && <Badge>Archived</Badge>,
              ),
          },
          {
            header: "Model",
            cell: ({ config: { modelId } }) => {
              const model = models?.find(({ id }) => id === modelId)
              return (
                <>
                  {model?.label ?? modelId} {model?.isDisabled && <Badge>Disabled</Badge>}
                </>
              )
            },
          },
          { header: "Tools", numeric: true, cell: ({ config }) => config.toolIds?.length ?? 0 },
          { header: "Version", numeric: true, cell: (row) => row.latestVersionNumber },
          { header: "Updated", cell: (row) => formatTime(row.updatedAt) },
        ]}
      />
    </Page>
  )
}

function NewAgent({ onClose }: { onClose: () => void }) {
  const { navigate } = useNavigation()
  const [name, setName] = useState("")
  const [prompt, setPrompt] = useState("")
  const [chosen, setModelId] = useState<string>()
  const models = useWfQuery("listModels", []).data
  const modelId = chosen ?? models?.[0]?.id ?? ""
  const creating = useWfMutation(
    (client) => client.createAgent({ name, config: { modelId, prompt, userPrompt: "${input}" } }),
    ({ agentId }) => navigate(`agents/${agentId}/edit`),
  )
  return (
    <Dialog title="New agent" onClose={onClose} submit={{ label: "Create", mutation: creating }}>
      <TextField label="Name" required value={name} onChange={setName} />
      <ModelField required value={modelId} onChange={setModelId} />
      <TextField label="Instructions" required rows={4} value={prompt} onChange={setPrompt} />
    </Dialog>
  )
}
