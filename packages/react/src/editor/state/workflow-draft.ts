import type { ResultOf, WfDataClient } from "weft-sdk/client"
import { useWfClient } from "../../data/context.ts"
import type { DraftSource, Snapshot } from "../../drafts/source.ts"
import { useDraft } from "../../drafts/useDraft.ts"
import { ensurePositions } from "../../canvas/layout.ts"
import { type Graph, readGraph } from "../../graph/model.ts"
import { retireNodeIds } from "./edits.ts"
import { isEquivalentGraph } from "./graph-changes.ts"

type StoredWorkflow = NonNullable<ResultOf<"getWorkflow">>

export const loadGraph = (written: unknown) => ensurePositions(readGraph(written))

const toSnapshot = ({ workflow, draft, currentVersion }: StoredWorkflow): Snapshot => ({
  name: workflow.name,
  body: draft.graph,
  revision: draft.revision,
  version: { ...currentVersion, body: currentVersion.graph },
})

export const createWorkflowSource = (client: WfDataClient, workflowId: string): DraftSource<Graph> => ({
  kind: "workflow",
  id: workflowId,
  load: () => client.getWorkflow(workflowId).then((stored) => (stored ? toSnapshot(stored) : undefined)),
  parse: loadGraph,
  save: (graph, revision) => client.updateDraft({ workflowId, graph, revision }),
  publish: (graph, revision, changeNote) => client.saveVersion({ workflowId, graph, revision, changeNote }),
  isEquivalent: isEquivalentGraph,
  carryOver: retireNodeIds,
})

export const useWorkflowDraft = (stored: StoredWorkflow, isReadOnly: boolean) =>
  useDraft(createWorkflowSource(useWfClient(), stored.workflow.id), toSnapshot(stored), isReadOnly)
