import { Cpu, RefreshCw } from "lucide-react"
import { useState } from "react"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { TextField } from "../kit/fields.tsx"
import { formatCost, formatCount } from "../kit/format.ts"
import { Page } from "../kit/layout.tsx"
import { Badge, Button, Checkbox } from "../kit/primitives.tsx"
import { Empty, ErrorNotice, Loaded } from "../kit/states.tsx"
import { Table } from "../kit/Table.tsx"
import { DisableDialog, type Model, PriceDialog } from "./model-dialogs.tsx"
import { UserTable } from "./UsedBy.tsx"

export function ModelsPage() {
  const isAdmin = useCan()("definitions:admin")
  const [search, setSearch] = useState("")
  const catalog = useWfQuery("getModelCatalog", [])
  const refresh = useWfMutation((client, providerId: string) => client.refreshModels({ providerId }))
  const toggle = useWfMutation((client, change: { modelId: string; enabled: boolean }) =>
    client.setModelEnabled(change),
  )
  const [opened, setOpened] = useState<{ dialog: "price" | "disable" | "users"; model: Model }>()
  const close = () => setOpened(undefined)
  const getUsers = ({ id }: Model) =>
    (catalog.data && Object.hasOwn(catalog.data.usage, id) && catalog.data.usage[id]) || []
  function setEnabled(model: Model, enabled: boolean) {
    if (enabled || getUsers(model).length === 0) toggle.mutate({ modelId: model.id, enabled })
    else setOpened({ dialog: "disable", model })
  }
  const refreshable = catalog.data?.providers.filter(({ canRefresh }) => canRefresh && isAdmin)
  return (
    <Page
      title="Models"
      actions={refreshable?.map(({ id, label }) => (
        <Button key={id} variant="outline" size="sm" disabled={refresh.isPending} onClick={() => refresh.mutate(id)}>
          <RefreshCw />
          Refresh {label}
        </Button>
      ))}
    >
      <div className="wf-filters">
        <TextField label="Search" value={search} onChange={setSearch} />
      </div>
      <ErrorNotice error={refresh.error ?? toggle.error} />
      <Loaded query={catalog}>
        {({ models, providers }) => (
          <Table
            rows={models.filter(({ id, label }) => `${id} ${label}`.toLowerCase().includes(search.toLowerCase()))}
            empty={<Empty icon={Cpu} title={search ? "No models match" : "No models yet"} />}
            columns={[
              {
                header: "Model",
                cell: ({ id, label }) => (
                  <>
                    <strong>{label}</strong>
                    <small>{id}</small>
                  </>
                ),
              },
              {
                header: "Used by",
                cell: (model) => {
                  const [first, ...others] = getUsers(model)
                  return (
                    first && (
                      <Button variant="outline" size="sm" onClick={() => setOpened({ dialog: "users", model })}>
                        {first.name}
                        {others.length > 0 && ` and ${others.length} more`}
                      </Button>
                    )
                  )
                },
              },
              { header: "Provider", cell: ({ providerId }) => providers.find(({ id }) => id === providerId)?.label },
              { header: "Context", numeric: true, cell: (model) => formatCount(model.contextLength) },
              {
                header: "In / 1M",
                numeric: true,
                cell: (model) => formatCost(model.promptPricePerMTok ?? model.costPerMTok),
              },
              {
                header: "Out / 1M",
                numeric: true,
                cell: (model) => formatCost(model.completionPricePerMTok ?? model.costPerMTok),
              },
              {
                header: "Price",
                cell: (model) => (
                  <>
                    {isAdmin && (
                      <Button
                        variant="outline"
                        size="sm"
                        aria-label={`Set the price of ${model.label}`}
                        onClick={() => setOpened({ dialog: "price", model })}
                      >
                        Set
                      </Button>
                    )}{" "}
                    {model.hasCustomPrice && <Badge>Custom</Badge>}
                  </>
                ),
              },
              {
                header: "Enabled",
                numeric: true,
                cell: (model) =>
                  // A fetched model that was never enabled still runs where it is named.
                  !model.enabled && !model.isDisabled && getUsers(model).length > 0 ? (
                    <>
                      <small>Runs, but is in no picker</small>
                      {isAdmin &&
                        [true, false].map((enabled) => (
                          <Button
                            key={String(enabled)}
                            variant="ghost"
                            size="sm"
                            onClick={() => setEnabled(model, enabled)}
                          >
                            {enabled ? "Enable" : "Disable"}
                          </Button>
                        ))}
                    </>
                  ) : (
                    <Checkbox
                      aria-label={`Enable ${model.label}`}
                      checked={model.enabled}
                      disabled={!isAdmin}
                      onChange={({ target }) => setEnabled(model, target.checked)}
                    />
                  ),
              },
            ]}
          />
        )}
      </Loaded>
      {opened?.dialog === "price" && <PriceDialog model={opened.model} onClose={close} />}
      {opened?.dialog === "disable" && (
        <DisableDialog model={opened.model} users={getUsers(opened.model)} onClose={close} />
      )}
      {opened?.dialog === "users" && (
        <Dialog title={`What uses ${opened.model.label}`} onClose={close}>
          <UserTable users={getUsers(opened.model)} />
        </Dialog>
      )}
    </Page>
  )
}
