import { Download, Play } from "lucide-react"
import { useMemo } from "react"
import type { ResultOf } from "weft-sdk/client"
import { useWfClient } from "../data/context.ts"
import { useWfQuery } from "../data/hooks.ts"
import { ACTIVATION_REFETCH_MS, ActiveSwitch } from "../drafts/ActiveSwitch.tsx"
import type { Draft } from "../drafts/Draft.ts"
import { DraftHeader } from "../drafts/DraftHeader.tsx"
import { downloadJson } from "../kit/download.ts"
import { type Graph, readGraph } from "../graph/model.ts"
import { formatTime } from "../kit/format.ts"
import { Button, IconButton } from "../kit/primitives.tsx"
import { GraphDiff } from "./GraphDiff.tsx"
import { ImportButton } from "./ImportButton.tsx"
import { usePublishOptions } from "./state/usePublishOptions.ts"
import { loadGraph } from "./state/workflow-draft.ts"

export interface EditorEvents {
  readonly onPublished?: (version: { versionId: string; versionNumber: number }) => void
  readonly onArchived?: () => void
}

interface ToolbarProps extends EditorEvents {
  stored: NonNullable<ResultOf<"getWorkflow">>
  draft: Draft<Graph>
  onReplace: (graph: Graph) => void
  onTest: (() => void) | undefined
}

function useVersion(versionId: string) {
  const { data, error } = useWfQuery("getVersion", [versionId])
  return { value: useMemo(() => (data ? readGraph(data.graph) : undefined), [data]), error }
}

export function Toolbar({ stored, draft, onReplace, onTest, onPublished, onArchived }: ToolbarProps) {
  const client = useWfClient()
  const { workflow, currentVersion } = stored
  const workflowId = workflow.id
  const graph = draft.state.value
  const versions = useWfQuery("listVersions", [workflowId]).data
  const activation = useWfQuery("getWorkflowActivation", [workflowId], { refetchInterval: ACTIVATION_REFETCH_MS }).data
  const published = useMemo(() => readGraph(currentVersion.graph), [currentVersion.graph])
  const options = usePublishOptions(stored, graph, activation)
  return (
    <DraftHeader
      parent={{ label: "Workflows", to: "workflows" }}
      versionNumber={currentVersion.versionNumber}
      published={published}
      draft={draft}
      details={{ entity: workflow, save: (details) => client.updateWorkflow({ workflowId, ...details }), onArchived }}
      history={{
        versions,
        useVersion,
        compare: (before, after) => <GraphDiff before={before} after={after} />,
        onRestore: (restored) => onReplace(loadGraph(restored)),
      }}
      publishing={{ options, onPublished, summarize: () => client.summarizeChanges({ workflowId, graph }) }}
      leading={
        activation &&
        !workflow.archived && (
          <ActiveSwitch {...activation} id={workflowId} name={workflow.name}>
            {activation.nextRunAt !== null && <small>Next run {formatTime(activation.nextRunAt)}</small>}
          </ActiveSwitch>
        )
      }
    >
      <IconButton label="Export" icon={Download} onClick={() => downloadJson(workflow.slug, graph)} />
      {!draft.isReadOnly && <ImportButton draft={graph} onReplace={onReplace} />}
      {onTest && (
        <Button variant="outline" size="sm" onClick={onTest}>
          <Play />
          Test run
        </Button>
      )}
    </DraftHeader>
  )
}
