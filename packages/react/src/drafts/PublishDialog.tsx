import { type ReactNode, useState } from "react"
import type { WfDataClient } from "weft-sdk/client"
import { useWfMutation } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { CheckField, TextField } from "../kit/fields.tsx"
import { Button } from "../kit/primitives.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import type { Draft } from "./Draft.ts"
import type { PublishedVersion } from "./source.ts"

/** A step that the author may choose to follow the publication. */
export interface PublishOption {
  readonly label: string
  readonly hint: string
  readonly isDefault: boolean
  readonly apply: (client: WfDataClient) => Promise<unknown>
}

export interface PublishProps {
  summarize: () => Promise<{ short: string }>
  options?: readonly PublishOption[]
  notice?: ReactNode
  onPublished?: ((version: PublishedVersion) => void) | undefined
}

interface PublishDialogProps<Value> extends PublishProps {
  draft: Draft<Value>
  versionNumber: number
  /** How the draft differs from the latest version, or `undefined` if it does not. */
  changes: ReactNode
  onDiscard: () => void
  onClose: () => void
}

/** Shows the unpublished changes, and publishes them. */
export function PublishDialog<Value>(props: PublishDialogProps<Value>) {
  const { draft, versionNumber, changes, summarize, options = [], notice, onPublished, onDiscard, onClose } = props
  const [note, setNote] = useState("")
  const [choices, setChoices] = useState<Record<string, boolean>>({})
  const isChosen = ({ label, isDefault }: PublishOption) => choices[label] ?? isDefault
  const publishing = useWfMutation(
    async (client) => {
      const version = await draft.publish(note || undefined)
      for (const option of options.filter(isChosen)) await option.apply(client)
      return version
    },
    (version) => {
      onClose()
      onPublished?.(version)
    },
  )
  const summary = useWfMutation(summarize, ({ short }) => setNote(short))
  const optionFields = options.map((option) => (
    <CheckField
      key={option.label}
      label={option.label}
      hint={option.hint}
      value={isChosen(option)}
      onChange={(isChecked) => setChoices({ ...choices, [option.label]: isChecked })}
    />
  ))
  if (changes === undefined) {
    const submit = { label: "Apply", mutation: publishing, disabled: !options.some(isChosen) }
    return (
      <Dialog title="Nothing to publish" onClose={onClose} {...(options.length > 0 && { submit })}>
        <p>The draft is the same as version {versionNumber}, which new runs already use.</p>
        {optionFields}
      </Dialog>
    )
  }
  return (
    <Dialog
      title={`Publish version ${versionNumber + 1}`}
      wide
      onClose={onClose}
      submit={{ label: "Publish", mutation: publishing }}
    >
      <p className="wf-muted">
        New runs use version {versionNumber} until you publish. Runs under way keep the version that they started with.
      </p>
      <div className="wf-publish">
        <div className="wf-stack" role="group" aria-label="Unpublished changes" tabIndex={0}>
          {changes}
        </div>
        <div className="wf-stack">
          <TextField label="What changed" rows={3} value={note} onChange={setNote} />
          <div className="wf-row">
            <Button variant="outline" size="sm" disabled={summary.isPending} onClick={() => summary.mutate()}>
              Suggest a note
            </Button>
            <Button variant="ghost" size="sm" title="Undo brings them back" onClick={onDiscard}>
              Discard changes
            </Button>
          </div>
          <ErrorNotice error={summary.error} />
          {optionFields}
          {notice}
        </div>
      </div>
    </Dialog>
  )
}
