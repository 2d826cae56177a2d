import { ReactFlowProvider } from "@xyflow/react"
import { useEffect, useMemo, useRef } from "react"
import type { ResultOf } from "weft-sdk/client"
import { useCan, useWfQuery } from "../data/hooks.ts"
import type { Graph } from "../graph/model.ts"
import { WorkflowId } from "../kinds/form.ts"
import { Collapsible } from "../kit/Collapsible.tsx"
import { MessageGraph } from "../kit/messages.ts"
import { Loaded } from "../kit/states.tsx"
import { EditorCanvas } from "./EditorCanvas.tsx"
import { buildProblemMarks, useProblems } from "./state/problems.ts"
import { buildEditingShortcuts, runShortcut } from "./state/shortcuts.ts"
import { type EditorEvents, Toolbar } from "./Toolbar.tsx"
import { useCatalog } from "../data/useCatalog.ts"
import { useWorkflowDraft } from "./state/workflow-draft.ts"
import { useEditing } from "./state/useEditing.ts"
import { useGraphCatalog } from "./state/useGraphCatalog.ts"
import { UndoButtons } from "../drafts/DraftHeader.tsx"
import { NodeView } from "./testing/NodeView.tsx"
import { TestDialogs } from "./testing/TestDialogs.tsx"
import { TestPanel } from "./testing/TestPanel.tsx"
import { useTesting } from "./testing/useTesting.ts"

/** The props of `WorkflowEditor`. */
export interface WorkflowEditorProps extends EditorEvents {
  /** An id or a slug. */
  readonly workflowId: string
  /** A past run of the workflow. The editor offers to load its data when it opens. */
  readonly runId?: string | undefined
  readonly className?: string
}

export function Editor({ workflowId, runId, onPublished, onArchived }: WorkflowEditorProps) {
  const workflow = useWfQuery("getWorkflow", [workflowId], { fresh: true })
  const caller = useWfQuery("getCaller", [])
  return (
    <Loaded query={caller}>
      {() => (
        <Loaded query={workflow}>
          {(stored) => (
            <ReactFlowProvider>
              <WorkflowId value={stored.workflow.id}>
                <Workbench stored={stored} runId={runId} onPublished={onPublished} onArchived={onArchived} />
              </WorkflowId>
            </ReactFlowProvider>
          )}
        </Loaded>
      )}
    </Loaded>
  )
}

function Workbench({
  stored,
  runId,
  ...events
}: EditorEvents & { runId: string | undefined; stored: NonNullable<ResultOf<"getWorkflow">> }) {
  const can = useCan()
  const workflowId = stored.workflow.id
  const isReadOnly = stored.workflow.definedInCode || !can("definitions:edit")
  const draft = useWorkflowDraft(stored, isReadOnly)
  const catalog = useCatalog()
  const editing = useEditing(draft, catalog, workflowId)
  const { root, graph, iterationIds, node } = editing
  const graphCatalog = useGraphCatalog(root, catalog)
  const problems = useProblems(root, graphCatalog)
  const problemMarks = useMemo(() => buildProblemMarks(graph, problems), [graph, problems])

  const testing = useTesting({ workflowId, editing, graphCatalog, isReadOnly, initialRunId: runId })
  const { runMarks, pinMarks, openTestDialog } = testing
  const draftMarks = useMemo(() => new Map([...pinMarks, ...problemMarks]), [pinMarks, problemMarks])
  const inspectorProps = { editing, catalog, graphCatalog, samples: testing.samples, problems, isReadOnly }

  // A control that selects another node is replaced with the form, and keyboard focus must stay in the editor.
  const inspector = useRef<HTMLElement>(null)
  const hadFocus = useRef(false)
  useEffect(() => {
    if (hadFocus.current && document.activeElement === document.body) inspector.current?.focus()
  }, [node?.id, iterationIds.length])

  const shortcuts = {
    ...buildEditingShortcuts(editing, draft),
    "mod+s": draft.flush,
    "mod+enter": () => openTestDialog?.(),
  }
  function replace(next: Graph) {
    draft.edit(() => next)
    editing.open([])
  }
  return (
    <MessageGraph value={root}>
      <div className="wf-fill" onKeyDown={(event) => runShortcut(event, shortcuts)}>
        <Toolbar stored={stored} draft={draft} onReplace={replace} onTest={openTestDialog} {...events} />
        <div className="wf-split">
          <EditorCanvas
            editing={editing}
            draft={draft}
            marks={runMarks?.marks ?? draftMarks}
            onOpenNode={testing.openNode}
            onShowSettings={testing.showSettings}
            listNodeActions={testing.listNodeActions}
            getEdgeTone={runMarks?.getEdgeTone}
            catalog={catalog}
          />
          <Collapsible name="inspector" side="right" expandKey={testing.test.runId}>
            <aside
              ref={inspector}
              className="wf-panel"
              aria-label="Inspector"
              tabIndex={0}
              onFocus={() => (hadFocus.current = true)}
            >
              <TestPanel testing={testing} {...inspectorProps} />
            </aside>
          </Collapsible>
        </div>
        {testing.openedNode && (
          <NodeView
            key={testing.openedNode.id}
            node={testing.openedNode}
            testing={testing}
            tools={!isReadOnly && <UndoButtons draft={draft} />}
            {...inspectorProps}
          />
        )}
        <TestDialogs testing={testing} />
      </div>
    </MessageGraph>
  )
}
