import type { ReactNode } from "react"
import type { WfDataClient } from "weft-sdk/client"
import { useWfMutation } from "../data/hooks.ts"
import { Dialog, DialogButton } from "./Dialog.tsx"

interface ConfirmProps {
  /** The verb on both buttons. */
  label: string
  /** What it acts on. */
  subject: string
  act: (client: WfDataClient) => Promise<unknown>
  /** The consequence. */
  children: ReactNode
}

/** A button for an action that cannot be undone. */
export const ConfirmButton = (props: ConfirmProps) => (
  <DialogButton
    variant="ghost"
    size="sm"
    label={props.label}
    aria-label={`${props.label} ${props.subject}`}
    renderDialog={(close) => <Confirmation {...props} onClose={close} />}
  />
)

function Confirmation({ label, subject, act, children, onClose }: ConfirmProps & { onClose: () => void }) {
  const mutation = useWfMutation(act, onClose)
  return (
    <Dialog title={`${label} ${subject}?`} onClose={onClose} submit={{ label, destructive: true, mutation }}>
      <p>{children}</p>
    </Dialog>
  )
}
