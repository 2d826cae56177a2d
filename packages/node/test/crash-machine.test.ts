import { expect, it, vi } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { defineMachine } from "weft-sdk/engine"
import { crashTest } from "weft-sdk/eval"
import { nodeMachines } from "weft-sdk/node"
import { openWeft } from "../../../test/support/sqlite.ts"
import { startLoopbackServer } from "./egress-server.ts"

const egress = { allow: ["127.0.0.1"] }

/** A machine that waits, and then calls a webhook. */
async function createChargeFixture(delay = 86_400_000) {
  const charges = []
  const port = await startLoopbackServer(({ url }, response) => response.end(JSON.stringify({ n: charges.push(url) })))
  const states = {
    waiting: { after: { [delay]: "charging" } },
    charging: { invoke: { src: "callTool", input: { name: "charge" }, onDone: "done" } },
    done: { type: "final" },
  }
  const graph = defineMachine({
    server: { domain: "127.0.0.1", toolWebhookUrl: `http://127.0.0.1:${port}` },
    tools: { charge: null },
    context: { n: "number" },
    machine: { initial: "waiting", states },
  })
  return { graph, charges }
}

it("a machine calls its webhook once, wherever it is killed", async () => {
  const { graph, charges } = await createChargeFixture()
  const report = await crashTest({
    graph,
    config: { egress },
    machines: nodeMachines,
    observe: () => charges.splice(0),
  })
  expect(report.output).toEqual({ value: "done", context: { n: 1 } })
  expect(report.boundaries).toContainEqual(expect.stringMatching(/^after storing .*the call intent .*call:charge/))
})

it("an eval sees a machine's call, and does not make it", async () => {
  const { graph, charges } = await createChargeFixture(1)
  const client = createInProcessWfDataClient((await openWeft({ egress })).createHandler({ resolveContext: () => ({}) }))
  const rows = [
    { name: "Charges", checks: { op: "and", checks: [{ type: "tool_called", toolId: "charge", called: true }] } },
  ]
  await client.saveEvalSet({
    file: { kind: "eval", slug: "s", name: "S", targetKind: "workflow", target: "none", rows },
  })
  const { evalRunId } = await client.runEvals({ setIds: ["s"], graph })
  const result = await vi.waitUntil(async () => (await client.getEvalRun(evalRunId)).results[0], { timeout: 20_000 })
  expect([result.error ?? result.status, charges]).toEqual(["pass", []])
})
