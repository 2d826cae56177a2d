import { EMPTY_SELECTION } from "../../canvas/Canvas.tsx"
import { StartDialog } from "../../forms/StartDialog.tsx"
import { pluralize } from "../../kit/format.ts"
import { LoadRunDialog } from "./LoadRunDialog.tsx"
import { createPin } from "./pins.ts"
import type { Testing } from "./useTesting.ts"

/** The dialog that starts a test run or loads a past run, if one is open. */
export function TestDialogs({ testing }: { testing: Testing }) {
  const { dialog, pins, trigger, triggerPath } = testing
  if (!dialog || !testing.canTest) return null
  if (dialog.type === "load") return <LoadRunDialog testing={testing} initialRunId={dialog.runId} />
  const { target } = dialog
  const pinCount = pins.size - Number(pins.has(triggerPath))
  function handleStarted(runId: string, input: unknown) {
    if (trigger && pins.has(triggerPath)) testing.setPin(triggerPath, createPin(trigger, input))
    testing.showRun({ runId, input })
    if (!target) testing.editing.select(EMPTY_SELECTION)
  }
  return (
    <StartDialog
      title={target ? "Enter the input for this test" : "Test the draft"}
      isTest={!target}
      getNote={(isReal) =>
        pinCount > 0 &&
        (isReal
          ? "Pins are ignored when changes are real, so every node runs."
          : `This test skips ${pluralize(pinCount, "pinned node")}.`)
      }
      trigger={trigger?.config ?? {}}
      lastInput={pins.get(triggerPath)?.output ?? testing.test.input}
      start={(client, params) => testing.startRun(client, params, target)}
      onStarted={handleStarted}
      onClose={() => testing.setDialog(undefined)}
    />
  )
}
