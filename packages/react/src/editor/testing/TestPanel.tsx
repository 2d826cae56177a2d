import { History, PinOff, X } from "lucide-react"
import type { ReactNode } from "react"
import { toNodePath } from "#internal/core/values"
import { useCan } from "../../data/hooks.ts"
import { Section, Status, Tabs } from "../../kit/layout.tsx"
import { Link } from "../../kit/navigation.tsx"
import { FreezeDuringDialog } from "../../kit/open-dialogs.tsx"
import { Button, IconButton } from "../../kit/primitives.tsx"
import { ErrorNotice, Notice } from "../../kit/states.tsx"
import type { LiveRun } from "../../runs/useRun.ts"
import { RunActions } from "../../viewer/actions.tsx"
import { RunPanel } from "../../viewer/RunPanel.tsx"
import { StepPanel } from "../../viewer/StepPanel.tsx"
import { Waits } from "../../viewer/Waits.tsx"
import { Inspector, type InspectorProps } from "../inspector/Inspector.tsx"
import { CompactActionButtons, ItemPickers } from "./controls.tsx"
import type { Testing } from "./useTesting.ts"

/** The side panel's content: the selected node's settings, or the test run. */
export function TestPanel({ testing, ...inspector }: InspectorProps & { testing: Testing }) {
  const { test, setTest, live, openedNode } = testing
  const { node } = testing.editing
  const pinProblem = node && testing.problemsByPath.get(testing.getPath(node.id))
  const actions = node ? (
    <>
      <CompactActionButtons actions={testing.listNodeActions(node)} />
      {pinProblem && !openedNode && <Notice tone="warning">{pinProblem}</Notice>}
    </>
  ) : (
    <TestData testing={testing} />
  )
  return (
    <>
      {test.view && (
        <div className="wf-row">
          <Tabs
            label="Panel"
            tabs={["settings", "test_run"]}
            value={test.view}
            onChange={(view) => setTest({ ...test, view })}
          />
          <span className="wf-push">
            <IconButton label="Close the test run" icon={X} onClick={() => setTest({ ...test, view: undefined })} />
          </span>
        </div>
      )}
      {!openedNode && <ErrorNotice error={testing.error} />}
      {live && test.view === "test_run" ? (
        <RunDetails testing={testing} live={live} actions={node && actions} />
      ) : (
        <Inspector {...inspector} actions={actions} hidesSettings={!!openedNode} />
      )}
    </>
  )
}

function RunDetails({ testing, live, actions }: { testing: Testing; live: LiveRun; actions: ReactNode }) {
  const { test, editing, transcripts, openedNode } = testing
  const { node } = editing
  const step = node && testing.stepMarks?.byNode.get(node.id)
  /** `itemPath` is that of an item of the selected iteration or loop. */
  function openItem(itemPath: string) {
    testing.selectItems(itemPath)
    editing.open([...editing.iterationIds, node!.id])
  }
  function openStep(path: string) {
    const nodeIds = testing.nodesByPath.get(toNodePath(path))?.nodeIds
    if (!nodeIds) return
    testing.selectItems(path)
    editing.open(nodeIds.slice(0, -1), nodeIds.at(-1))
  }
  return (
    <>
      <div className="wf-row" data-run-status={live.run.status}>
        <h2>
          {step ? node.label : <Link to={`runs/${live.run.id}`}>{test.isLoaded ? "Loaded run" : "Test run"}</Link>}
        </h2>
        {!step && <Status status={live.run.status} />}
        <FreezeDuringDialog>
          {!step && !test.isLoaded && live.run.finishedAt === null && (
            <span className="wf-push">
              <RunActions live={live} onOpenRun={(runId) => testing.setTest({ ...test, runId })} />
            </span>
          )}
        </FreezeDuringDialog>
      </div>
      {actions}
      {!openedNode && (
        <>
          <ItemPickers testing={testing} />
          <Waits key={step?.path} live={live} path={step?.status === "waiting" ? step.path : undefined} />
          {node && !step && node.kind !== "note" && live.run.finishedAt !== null && (
            <Notice>This run did not reach “{node.label}”.</Notice>
          )}
          {step ? (
            <StepPanel
              key={`${live.run.id} ${step.path}`}
              live={live}
              step={step}
              turns={transcripts.get(step.path)}
              onOpenItem={openItem}
              onOpenStep={openStep}
            />
          ) : (
            <RunPanel live={live} transcripts={transcripts} onOpenStep={openStep} />
          )}
        </>
      )}
    </>
  )
}

/** The workflow's pins, and the way to take them from a past run. */
function TestData({ testing }: { testing: Testing }) {
  const { pins, nodesByPath, problemsByPath, editing } = testing
  const canInspect = useCan()("runs:inspect")
  if (!testing.canTest || (!canInspect && pins.size === 0)) return null
  return (
    <Section title="Test data">
      {pins.size > 0 && (
        <div className="wf-list">
          {[...pins.keys()].map((path) => {
            const { node, nodeIds } = nodesByPath.get(path)!
            const problem = problemsByPath.get(path)
            return (
              <button key={path} type="button" onClick={() => editing.open(nodeIds.slice(0, -1), node.id)}>
                <i className="wf-dot" data-tone={problem ? "warning" : "info"} />
                <span>
                  <strong>{node.label}</strong>
                  <small>{problem ?? "Pinned"}</small>
                </span>
              </button>
            )
          })}
        </div>
      )}
      <div className="wf-row wf-node-actions">
        {canInspect && (
          <Button variant="outline" size="sm" onClick={() => testing.setDialog({ type: "load" })}>
            <History />
            Load a past run
          </Button>
        )}
        {pins.size > 0 && (
          <Button variant="outline" size="sm" onClick={() => testing.savePins(new Map())}>
            <PinOff />
            Unpin all
          </Button>
        )}
      </div>
    </Section>
  )
}
