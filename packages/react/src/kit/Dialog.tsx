import { X } from "lucide-react"
import { type ComponentType, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react"
import { useDialogRegistration } from "./open-dialogs.tsx"
import { Button, Form, IconButton } from "./primitives.tsx"
import { ErrorNotice } from "./states.tsx"
import type { ButtonProps } from "../data/components.ts"

interface DialogProps {
  title: string
  onClose: () => void
  children: ReactNode
  wide?: boolean
  /** The main button, which runs `mutation`. The mutation's error is shown. */
  submit?: {
    label: string
    mutation: { mutate: () => void; isPending: boolean; error: Error | null }
    disabled?: boolean
    destructive?: boolean
  }
}

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, onClose, children, wide, submit }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null)
  const titleId = useId()
  useDialogRegistration()
  // Before any effect inside it, because a canvas there must have its size when it first measures.
  useLayoutEffect(() => {
    const dialog = ref.current!
    const opener = document.activeElement as HTMLElement | null
    dialog.showModal()
    dialog.querySelector<HTMLElement>(".wf-dialog-body :is(input, textarea, select)")?.focus()
    return () => {
      dialog.close()
      opener?.focus()
    }
  }, [])
  return (
    <dialog
      ref={ref}
      className="wf-dialog"
      data-wide={wide}
      aria-labelledby={titleId}
      onCancel={(event) => event.target === ref.current && onClose()}
    >
      <Form onSubmit={() => submit?.mutation.mutate()}>
        <div className="wf-header">
          <h2 id={titleId}>{title}</h2>
          <span className="wf-push">
            <IconButton label="Close" icon={X} onClick={onClose} />
          </span>
        </div>
        <div className="wf-dialog-body">
          {children}
          <ErrorNotice error={submit?.mutation.error} />
        </div>
        {submit && (
          <div className="wf-dialog-footer">
            <Button variant="ghost" onClick={onClose}>
              {submit.label.startsWith("Cancel") ? "Go back" : "Cancel"}
            </Button>
            <Button
              type="submit"
              variant={submit.destructive ? "destructive" : "default"}
              disabled={submit.disabled || submit.mutation.isPending}
            >
              {submit.label}
            </Button>
          </div>
        )}
      </Form>
    </dialog>
  )
}

type DialogButtonProps = ButtonProps & {
  /** With `icon`, the button shows only the icon, and `label` is its accessible name. */
  label: string
  icon?: ComponentType
  renderDialog: (close: () => void) => ReactNode
}

/** A button that opens a dialog. Its children precede the label. */
export function DialogButton({ label, icon, renderDialog, children, ...props }: DialogButtonProps) {
  const [isOpen, setOpen] = useState(false)
  const button = { ...props, onClick: () => setOpen(true) }
  return (
    <>
      {icon ? (
        <IconButton {...button} label={label} icon={icon} />
      ) : (
        <Button {...button}>
          {children}
          {label}
        </Button>
      )}
      {isOpen && renderDialog(() => setOpen(false))}
    </>
  )
}
