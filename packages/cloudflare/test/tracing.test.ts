import { expect, it } from "vitest"
import { expectOneTree, startReceiver, startTracedRun, waitForSpans } from "../../../test/conformance/tracing.ts"
import { createRecordingTool, createGate, IDEMPOTENT } from "../../../test/support/host.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

const backend = createWorkerdBackend()

it("exports one span tree for a run that resumes after workerd is killed", async () => {
  const [receiver, stuck] = [await startReceiver(), createGate()]
  let thirdTurns = 0
  const model = ({ turn }) =>
    turn === 2 && thirdTurns++ === 0 ? stuck.pass() : turn < 3 ? { toolCalls: [{ name: "look" }] } : "Done."
  const { weft, crash } = await backend.open({
    tools: { look: createRecordingTool(undefined, IDEMPOTENT) },
    model,
    telemetry: { otlpEndpoint: receiver.otlpEndpoint },
  })
  const run = await startTracedRun(weft)
  await stuck.reached
  await waitForSpans(receiver, "execute_tool look", 2)
  await waitForSpans(receiver, "invoke_workflow manual", 1)
  await crash()
  await run.sendChannel("wake up")
  expect(await run.result()).toEqual({ text: "Done." })
  await expectOneTree(receiver)
})
