import { Upload } from "lucide-react"
import { useRef } from "react"
import { useWfMutation } from "../data/hooks.ts"
import type { Graph } from "../graph/model.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { pluralize } from "../kit/format.ts"
import { IconButton } from "../kit/primitives.tsx"
import { ErrorNotice, Notice } from "../kit/states.tsx"
import { GraphDiff } from "./GraphDiff.tsx"
import { parseGraphFile } from "./state/graph-file.ts"
import { listGraphChanges } from "./state/graph-changes.ts"

interface ImportProps {
  draft: Graph
  onReplace: (graph: Graph) => void
}

/** Replaces the draft with a file's graph, once the author has seen what that changes. */
export function ImportButton({ draft, onReplace }: ImportProps) {
  const fileInput = useRef<HTMLInputElement>(null)
  const reading = useWfMutation((_, file: File) => parseGraphFile(file))
  return (
    <>
      <IconButton label="Import" icon={Upload} onClick={() => fileInput.current?.click()} />
      <input
        ref={fileInput}
        hidden
        type="file"
        accept=".json,application/json"
        onChange={({ target }) => {
          if (target.files?.[0]) reading.mutate(target.files[0])
          target.value = ""
        }}
      />
      {reading.error && (
        <Dialog title="Nothing was imported" onClose={reading.reset}>
          <ErrorNotice error={reading.error} />
        </Dialog>
      )}
      {reading.data && (
        <Confirmation draft={draft} imported={reading.data} onReplace={onReplace} onClose={reading.reset} />
      )}
    </>
  )
}

function Confirmation({ draft, imported, onReplace, onClose }: ImportProps & { imported: Graph; onClose: () => void }) {
  const removedCount = listGraphChanges(draft, imported, () => undefined).nodes.filter(
    ({ type }) => type === "Removed",
  ).length
  function mutate() {
    onReplace(imported)
    onClose()
  }
  const mutation = { mutate, isPending: false, error: null }
  return (
    <Dialog
      title="Replace the draft with this file?"
      wide
      onClose={onClose}
      submit={{ label: "Replace the draft", destructive: removedCount > 0, mutation }}
    >
      <Notice tone={removedCount > 0 ? "warning" : "info"}>
        {imported.nodes.length === 0 && "The file has no nodes. "}
        {removedCount > 0 && `It removes ${pluralize(removedCount, "node")} from the draft. `}
        Undo brings the draft back, and runs are unaffected until you publish.
      </Notice>
      <GraphDiff before={draft} after={imported} />
    </Dialog>
  )
}
