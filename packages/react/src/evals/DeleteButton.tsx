import type { WfDataClient } from "weft-sdk/client"
import { useNavigation } from "../kit/navigation.tsx"
import { useWfMutation } from "../data/hooks.ts"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"

/** Confirms, deletes, and navigates to `returnTo`. */
export function DeleteButton({
  name,
  remove,
  returnTo,
}: {
  name: string
  remove: (client: WfDataClient) => Promise<unknown>
  returnTo: string
}) {
  const { navigate } = useNavigation()
  const deletion = useWfMutation(remove, () => navigate(returnTo))
  const submit = { label: "Delete", destructive: true, mutation: deletion }
  const renderDialog = (close: () => void) => (
    <Dialog title={`Delete ${name}?`} onClose={close} submit={submit}>
      <p>This cannot be undone. Its results stay in the reports.</p>
    </Dialog>
  )
  return <DialogButton variant="ghost" label="Delete" renderDialog={renderDialog} />
}
