import type { ReactNode } from "react"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { downloadJson } from "../kit/download.ts"
import { formatMessage } from "../kit/messages.ts"
import { Button } from "../kit/primitives.tsx"
import type { Draft } from "./Draft.ts"

interface SaveErrorProps<Value> {
  draft: Draft<Value>
  compare: (before: Value, after: Value) => ReactNode
}

const renderAction = (label: string, run: () => unknown) => (
  <Button variant="outline" size="sm" onClick={() => run()}>
    {label}
  </Button>
)

/** The status and the Undo button of a draft that is saved on request. */
export function ManualDraftControls<Value>({ draft }: { draft: Draft<Value> }) {
  const { status, past } = draft.state
  return (
    <>
      <span className="wf-muted" role="status">
        {status === "saving" ? "Saving…" : status === "saved" ? past.length > 0 && "Saved" : "Unsaved changes"}
      </span>
      {status === "edited" && (
        <Button variant="ghost" onClick={draft.discard}>
          Discard
        </Button>
      )}
      <Button variant="ghost" disabled={past.length === 0} onClick={draft.undo}>
        Undo
      </Button>
    </>
  )
}

/** Shows why a draft is not saved, and the recovery actions. */
export function SaveErrorNotice<Value>({ draft, compare }: SaveErrorProps<Value>) {
  const { theirs, error, value, isBackedUp } = draft.state
  if (theirs) {
    const choices = (
      <>
        {renderAction("Use theirs", () => draft.resolve("theirs"))}
        {renderAction("Keep mine", () => draft.resolve("mine"))}
      </>
    )
    const renderDifferences = (close: () => void) => (
      <Dialog title="What differs" wide onClose={close}>
        <div className="wf-row">
          <span className="wf-muted">Keeping yours makes these changes to theirs.</span>
          <div className="wf-row wf-push">
            {renderAction("Download both", () => downloadJson("conflict", { mine: value, theirs: theirs.value }))}
            {choices}
          </div>
        </div>
        {compare(theirs.value, value)}
      </Dialog>
    )
    return (
      <div className="wf-banner" data-tone="warning">
        <span role="alert">
          Someone else has changed this {draft.source.isManual ? draft.source.kind : "draft"}, or you have in another
          tab. Choose which edit stays; Undo brings back the other.
        </span>
        <div className="wf-row wf-push">
          <DialogButton size="sm" label="Show what differs" renderDialog={renderDifferences} />
          {choices}
        </div>
      </div>
    )
  }
  if (!error) return null
  return (
    <div className="wf-banner" role="alert" data-tone="danger">
      <span>
        {formatMessage(error.message)} Your changes could not be saved.{" "}
        {isBackedUp ? "They are kept in this browser, even if you close it." : "Keep this tab open, or download them."}
      </span>
      <div className="wf-row wf-push">
        {renderAction("Download", () => downloadJson(draft.name, value))}
        {renderAction("Discard", draft.discard)}
        {renderAction("Try again", draft.flush)}
      </div>
    </div>
  )
}
