import { History as HistoryIcon, Redo2, Settings, Undo2 } from "lucide-react"
import { type ReactNode, useState } from "react"
import { DialogButton } from "../kit/Dialog.tsx"
import { Header } from "../kit/layout.tsx"
import { Badge, Button, IconButton } from "../kit/primitives.tsx"
import { DetailsDialog, type DetailsProps } from "./DetailsDialog.tsx"
import type { Draft } from "./Draft.ts"
import { SaveErrorNotice } from "./DraftStatus.tsx"
import { PublishDialog, type PublishProps } from "./PublishDialog.tsx"
import { History, type HistoryProps } from "./versions.tsx"

interface DraftHeaderProps<Value> {
  parent: { label: string; to: string }
  versionNumber: number
  /** The value of the latest version. */
  published: Value
  draft: Draft<Value>
  details: DetailsProps
  history: HistoryProps<Value>
  publishing: PublishProps
  /** Shown before the buttons. */
  leading?: ReactNode
  /** Additional buttons. */
  children: ReactNode
}

const STATUS_LABELS = {
  edited: "Not saved",
  saved: "Saved",
  saving: "Saving…",
  failed: "Not saved",
  conflict: "Not saved",
}

/** The header of the agent and workflow editors: the save status, the version history, the settings and publishing. */
export function DraftHeader<Value>(props: DraftHeaderProps<Value>) {
  const { parent, versionNumber, published, draft, details, history, publishing, leading, children } = props
  const { isReadOnly, state } = draft
  const [isPublishing, setPublishing] = useState(false)
  const hasChanges = !draft.source.isEquivalent!(published, state.value)
  const status = (
    <>
      <Badge>v{versionNumber}</Badge>
      {isReadOnly && <Badge>{details.entity.definedInCode ? "Defined in code" : "Read-only"}</Badge>}
      {!isReadOnly && <small role="status">{STATUS_LABELS[state.status]}</small>}
      {hasChanges && (
        <Button variant="ghost" size="sm" disabled={isReadOnly} onClick={() => setPublishing(true)}>
          <i className="wf-dot" data-tone="warning" />
          Unpublished changes
        </Button>
      )}
    </>
  )
  const renderHistory = (close: () => void) =>
    history.versions && <History {...history} draft={draft} onClose={close} />
  const renderDetails = (close: () => void) => <DetailsDialog {...details} onClose={close} />
  function discardChanges() {
    history.onRestore(published)
    setPublishing(false)
  }
  const actions = (
    <>
      {leading}
      <DialogButton label="Version history" icon={HistoryIcon} renderDialog={renderHistory} />
      {!isReadOnly && <DialogButton label="Settings" icon={Settings} renderDialog={renderDetails} />}
      {children}
      {!isReadOnly && (
        <Button size="sm" variant={hasChanges ? "default" : "outline"} onClick={() => setPublishing(true)}>
          Publish
        </Button>
      )}
    </>
  )
  return (
    <>
      <Header parent={parent} title={details.entity.name} status={status} actions={actions} />
      <SaveErrorNotice draft={draft} compare={history.compare} />
      {isPublishing && (
        <PublishDialog
          {...publishing}
          draft={draft}
          versionNumber={versionNumber}
          changes={hasChanges ? history.compare(published, state.value) : undefined}
          onDiscard={discardChanges}
          onClose={() => setPublishing(false)}
        />
      )}
    </>
  )
}

export const UndoButtons = <Value,>({ draft }: { draft: Draft<Value> }) => (
  <>
    <IconButton label="Undo" icon={Undo2} disabled={draft.state.past.length === 0} onClick={draft.undo} />
    <IconButton label="Redo" icon={Redo2} disabled={draft.state.future.length === 0} onClick={draft.redo} />
  </>
)
