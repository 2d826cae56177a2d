import { Pencil } from "lucide-react"
import { use } from "react"
import type { WfStep } from "weft-sdk/client"
import type { Node } from "../../graph/model.ts"
import { Upstream } from "../../kinds/form.ts"
import { DialogButton } from "../../kit/Dialog.tsx"
import { formatTime } from "../../kit/format.ts"
import { Facts, Status } from "../../kit/layout.tsx"
import { formatMessage } from "../../kit/messages.ts"
import { Button } from "../../kit/primitives.tsx"
import { Notice } from "../../kit/states.tsx"
import { Summary, Value } from "../../kit/Value.tsx"
import { Transcript } from "../../viewer/Transcript.tsx"
import { Waits } from "../../viewer/Waits.tsx"
import { ActionButtons } from "./controls.tsx"
import { PinDialog } from "./PinDialog.tsx"
import { canPin, createPin } from "./pins.ts"
import type { RunData } from "./run-data.ts"
import type { Testing } from "./useTesting.ts"

type Props = { testing: Testing; node: Node }

/** What a node gave in the run that is shown, or its pin. */
export function OutputPane({ testing, node }: Props) {
  const { getSchema } = use(Upstream)
  const { live, data, editing, stepMarks } = testing
  const path = testing.getPath(node.id)
  const pin = testing.pins.get(path)
  const step = data?.steps.get(path)
  const isPinnable = testing.canTest && canPin({ node, nodeIds: [...editing.iterationIds, node.id] })
  const isRunning = testing.isStarting || testing.isBusy
  const turns = isRunning && testing.transcripts.get(stepMarks?.byNode.get(node.id)?.path ?? "")
  // A pin hides the step, unless the node has just run in spite of it.
  const hasOwnResult =
    step && live?.run.id === data?.run.id && !testing.test.isLoaded && !live?.pinnedNodePaths?.includes(path)
  const isNewResult =
    hasOwnResult && node.kind !== "approval" && JSON.stringify(step.output) !== JSON.stringify(pin?.output)
  return (
    <>
      <div className="wf-row">
        <ActionButtons actions={testing.listPinActions(node)} />
        {isPinnable && node.kind === "approval" && !pin && testing.listPinActions(node).length === 0 && (
          <Button variant="outline" size="sm" onClick={() => testing.setPin(path, createPin(node, null))}>
            Pin as approved
          </Button>
        )}
        {isPinnable && node.kind !== "approval" && (
          <DialogButton
            variant="outline"
            size="sm"
            label={pin ? "Edit pin" : "Enter data to pin"}
            renderDialog={(close) => (
              <PinDialog
                node={node}
                schema={getSchema({ nodeId: node.id })}
                initial={pin ? pin.output : step?.status === "completed" ? step.output : undefined}
                onSave={(output) => testing.savePin(path, createPin(node, output))}
                onClose={close}
              />
            )}
          >
            <Pencil />
          </DialogButton>
        )}
      </div>
      {live && <Waits key={step?.path} live={live} path={step?.status === "waiting" ? step.path : undefined} />}
      {pin && <PinnedOutput testing={testing} node={node} />}
      {isRunning ? (
        <>
          <div role="status">
            <Status status="running" />
          </div>
          {turns && <Transcript turns={turns} />}
        </>
      ) : step ? (
        (!pin || isNewResult) && <StepOutput step={step} data={data!} />
      ) : (
        !pin && <MissingOutput testing={testing} />
      )}
    </>
  )
}

function PinnedOutput({ testing, node }: Props) {
  const path = testing.getPath(node.id)
  const { output } = testing.pins.get(path)!
  const problem = testing.problemsByPath.get(path)
  const isApproval = node.kind === "approval"
  return (
    <>
      <Notice tone={problem ? "warning" : "info"}>
        {problem ??
          (isApproval
            ? "Pinned as approved in test runs, which only simulate writes. Real runs still ask."
            : `Pinned. Test runs use this data${node.kind === "trigger" ? " as their input" : " and skip the node"}. Real runs never do.`)}
      </Notice>
      {!isApproval && <Summary value={output} />}
    </>
  )
}

function StepOutput({ step, data: { run, graph } }: { step: WfStep; data: RunData }) {
  const truncation = step.truncated?.output
  return (
    <>
      <Facts
        facts={{
          Status: <Status status={step.status} />,
          "From the run of": formatTime(run.createdAt),
          Decision: step.branchResult?.result,
        }}
      />
      {step.branchResult?.reasoning && <p className="wf-muted">{step.branchResult.reasoning}</p>}
      {step.error && <Notice tone="danger">{formatMessage(step.error, graph, step.nodeId)}</Notice>}
      {truncation ? (
        <>
          <Value value={`${truncation.preview}…`} />
          <p className="wf-muted">This is the start of an output that is too large to pin.</p>
        </>
      ) : (
        step.status === "completed" && <Summary value={step.output} />
      )}
    </>
  )
}

function MissingOutput({ testing: { live, canTest, editing } }: { testing: Testing }) {
  if (live?.run.error) return <Notice tone="danger">{formatMessage(live.run.error, editing.root)}</Notice>
  if (live?.waits.length) return null
  return (
    <p className="wf-muted">
      {live ? "The last run took another path, or stopped before this node." : "No output yet."}
      {canTest && !live && " Run this node to see it."}
    </p>
  )
}
