import type { ReactNode } from "react"
import { useWfMutation } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { CheckField, TextField, useFields } from "../kit/fields.tsx"

interface Details {
  readonly name: string
  readonly description: string | null
  readonly archived: boolean
}

export interface DetailsProps {
  entity: Details & { readonly definedInCode: boolean }
  save: (details: Details) => Promise<unknown>
  onArchived?: () => void
  /** Shown once Archived is checked. */
  archiveNotice?: ReactNode
}

/** Renames, describes or archives a workflow or an agent. */
export function DetailsDialog({
  entity,
  save,
  onArchived,
  archiveNotice,
  onClose,
}: DetailsProps & { onClose: () => void }) {
  const { name, description, archived } = entity
  const [details, field] = useFields({ name, description: description ?? "", archived })
  const saving = useWfMutation(
    () => save({ ...details, description: details.description || null }),
    () => {
      onClose()
      if (details.archived && !archived) onArchived?.()
    },
  )
  return (
    <Dialog title="Settings" onClose={onClose} submit={{ label: "Save", mutation: saving }}>
      <TextField label="Name" required {...field("name")} />
      <TextField label="Description" rows={3} {...field("description")} />
      <CheckField label="Archived" hint="It leaves the list, and can be restored." {...field("archived")} />
      {details.archived && !archived && archiveNotice}
    </Dialog>
  )
}
