import type { ResultOf } from "weft-sdk/client"
import { useWfMutation } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { NumberField, useFields } from "../kit/fields.tsx"
import { Button } from "../kit/primitives.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import { type Users, UserTable } from "./UsedBy.tsx"

export type Model = ResultOf<"getModelCatalog">["models"][number]

interface Props {
  model: Model
  onClose: () => void
}

export function DisableDialog({ model, users, onClose }: Props & { users: Users }) {
  const disable = useWfMutation((client) => client.setModelEnabled({ modelId: model.id, enabled: false }), onClose)
  return (
    <Dialog
      title={`Disable ${model.label}?`}
      onClose={onClose}
      submit={{ label: "Disable", destructive: true, mutation: disable }}
    >
      <p>
        Whatever needs this model can then no longer start, be published or be judged. Where it is only a fallback, it
        is skipped. Runs that have already started finish.
      </p>
      <UserTable users={users} />
    </Dialog>
  )
}

export function PriceDialog({ model, onClose }: Props) {
  const [values, field] = useFields({
    promptPricePerMTok: model.promptPricePerMTok ?? model.costPerMTok,
    completionPricePerMTok: model.completionPricePerMTok ?? model.costPerMTok,
    cacheReadPricePerMTok: model.cacheReadPricePerMTok,
    cacheWritePricePerMTok: model.cacheWritePricePerMTok,
  })
  const { promptPricePerMTok = 0, completionPricePerMTok = 0 } = values
  const price = { ...values, promptPricePerMTok, completionPricePerMTok }
  const save = useWfMutation((client) => client.setModelPrice({ modelId: model.id, price }), onClose)
  const reset = useWfMutation((client) => client.setModelPrice({ modelId: model.id, price: null }), onClose)
  return (
    <Dialog title={`Price of ${model.label}`} onClose={onClose} submit={{ label: "Save", mutation: save }}>
      <p className="wf-muted">In US dollars for a million tokens. Calls that already have a recorded cost keep it.</p>
      <NumberField label="Input" required min={0} {...field("promptPricePerMTok")} />
      <NumberField label="Output" required min={0} {...field("completionPricePerMTok")} />
      <NumberField
        label="Cached input"
        min={0}
        placeholder="From the input price"
        {...field("cacheReadPricePerMTok")}
      />
      <NumberField
        label="Cache writes"
        min={0}
        placeholder="From the input price"
        {...field("cacheWritePricePerMTok")}
      />
      {model.hasCustomPrice && (
        <div className="wf-row">
          <Button variant="outline" size="sm" disabled={reset.isPending} onClick={() => reset.mutate()}>
            Use the listed price
          </Button>
        </div>
      )}
      <ErrorNotice error={reset.error} />
    </Dialog>
  )
}
