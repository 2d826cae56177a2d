import { type ReactNode, useState } from "react"
import type { ResultOf } from "weft-sdk/client"
import { Dialog } from "../kit/Dialog.tsx"
import { formatTime } from "../kit/format.ts"
import { Tabs } from "../kit/layout.tsx"
import { Button } from "../kit/primitives.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import type { Draft } from "./Draft.ts"

export interface HistoryProps<Value> {
  versions: ResultOf<"listVersions"> | undefined
  useVersion: (versionId: string) => { value: Value | undefined; error: Error | null }
  compare: (before: Value, after: Value) => ReactNode
  onRestore: (value: Value) => void
}

/** The published versions, each compared with the draft or with its predecessor. */
export function History<Value>(props: HistoryProps<Value> & { draft: Draft<Value>; onClose: () => void }) {
  const { versions = [], useVersion, draft, compare, onRestore, onClose } = props
  const [index, setIndex] = useState(0)
  const [against, setAgainst] = useState<"changes_since" | "what_it_changed">("changes_since")
  const version = versions[index]!
  const chosen = useVersion(version.id)
  const previous = useVersion((versions[index + 1] ?? version).id)
  const [before, after] =
    against === "changes_since" ? [chosen.value, draft.state.value] : [previous.value, chosen.value]
  function restore() {
    onRestore(chosen.value!)
    onClose()
  }
  return (
    <Dialog title="Version history" wide onClose={onClose}>
      <div className="wf-history">
        <div className="wf-list">
          {versions.map(({ id, versionNumber, changeNote, aiSummaryShort, publishedAt, publishedBy }, i) => (
            <button key={id} type="button" aria-pressed={i === index} onClick={() => setIndex(i)}>
              <span>
                <strong>Version {versionNumber}</strong>
                <span>{changeNote ?? aiSummaryShort}</span>
                <small>
                  {formatTime(publishedAt)} {publishedBy}
                </small>
              </span>
            </button>
          ))}
        </div>
        <div className="wf-stack">
          <div className="wf-row">
            <Tabs label="Compare" tabs={["changes_since", "what_it_changed"]} value={against} onChange={setAgainst} />
            {!draft.isReadOnly && (
              <span className="wf-push">
                <Button variant="outline" size="sm" disabled={!chosen.value} onClick={restore}>
                  Restore version {version.versionNumber}
                </Button>
              </span>
            )}
          </div>
          <ErrorNotice error={chosen.error ?? previous.error} />
          {before && after && (
            <div key={version.id + against} className="wf-stack">
              {compare(before, after)}
            </div>
          )}
        </div>
      </div>
    </Dialog>
  )
}
