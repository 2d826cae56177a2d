// The editor and the viewer bring a canvas with them, so each is loaded only when it is shown.
import type { WorkflowEditorProps } from "../editor/Editor.tsx"
import { ConnectionBanner } from "../kit/ConnectionBanner.tsx"
import { createLazyComponent } from "../kit/lazy-component.tsx"
import { joinClassNames } from "../kit/primitives.tsx"
import { Root } from "../kit/Root.tsx"
import { Boundary } from "../kit/states.tsx"
import type { RunViewerProps } from "../viewer/Viewer.tsx"

const Editor = createLazyComponent(async () => (await import("../editor/Editor.tsx")).Editor)
const Viewer = createLazyComponent(async () => (await import("../viewer/Viewer.tsx")).Viewer)

/** Edits a workflow's draft, tests it and publishes it. It fills its parent. */
export function WorkflowEditor(props: WorkflowEditorProps) {
  return (
    <Root className={joinClassNames("wf-embed", props.className)} footer={<ConnectionBanner />}>
      <Boundary key={props.workflowId}>
        <Editor {...props} />
      </Boundary>
    </Root>
  )
}

/** Shows a run as it happens: its graph, timeline and steps. It fills its parent. */
export function RunViewer(props: RunViewerProps) {
  return (
    <Root className={joinClassNames("wf-embed", props.className)} footer={<ConnectionBanner />}>
      <Boundary key={props.runId}>
        <Viewer {...props} />
      </Boundary>
    </Root>
  )
}
