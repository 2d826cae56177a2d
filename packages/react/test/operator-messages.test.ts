import { expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { getRejection, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { graph, node } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { describeJsonError } from "../src/kit/json.ts"
import { formatMessage } from "../src/kit/messages.ts"

it("words the server's own errors without ids, methods or scopes", async () => {
  const weft = await openWeft(undefined, { config: createTestConfig() })
  const connect = (context, options = {}) =>
    createInProcessWfDataClient(weft.createHandler({ resolveContext: () => context, ...options }))
  const client = connect({})
  const run = await weft.start({ graph: graph({ ask: node("approval", { title: "Refund?" }) }) })
  const [{ id: waitId, runId }] = await waitForOpenWaits(weft, run)
  const format = async (call) => formatMessage((await getRejection(call)).message)
  const messages = [
    await format(connect({ scopes: ["runs:inspect"] }).decide({ waitId, approved: true })),
    await format(connect({}, { authorize: () => false }).cancelRun(runId)),
    await format(client.retryRun({ runId, mode: "restart" })),
    await format(client.cancelRun("0".repeat(32))),
    await format(client.decide({ waitId: "0".repeat(32), approved: true })),
  ]
  await run.cancel()
  messages.push(
    await format(client.decide({ waitId, approved: true })),
    await format(client.sendChannel({ runId, channel: "chat" })),
  )
  expect(messages).toEqual([
    "You do not have the permission to approve requests. Ask an administrator.",
    "You do not have the permission to do this to this run.",
    expect.stringMatching(/^This run is still \w+\.$/),
    "This run no longer exists, or you may not see it.",
    "This request no longer exists, or you may not see it.",
    "This request was cancelled.",
    "This run has ended (cancelled), so it takes no more messages.",
  ])
})

it("replaces the JSON parser's message, and keeps its line", async () => {
  const error = await getRejection(Promise.try(() => JSON.parse('{\n"a": 1,\n}')))
  expect(describeJsonError(error)).toMatch(/^This is not valid JSON at line 3\. /)
})
