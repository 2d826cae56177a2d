// A worker whose lease expires after an attempt has begun, while that waits for the host or for storage.
import { expect, it, vi } from "vitest"
import { agent, graph, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, IDEMPOTENT } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const LEASE_MS = 600_000

// The first model call loads its modules, and a commit meanwhile would reveal the takeover.
it.each([
  ["tool", tool("write"), false],
  ["model", agent(), false],
  ["tool", tool("write"), true],
  ["model", agent(), true],
])("calls a %s only if no other worker has the run (%#)", async (_name, node, isTakenOver) => {
  const gate = createGate()
  const write = createRecordingTool(() => "written", IDEMPOTENT)
  const model = vi.fn(() => "Hello")
  const worker = { leaseMs: LEASE_MS, pollMs: LEASE_MS }
  const weft = await openWeft({ tools: { write }, model, buildRunDeps: gate.pass }, { worker })
  await weft.start({ graph: graph({ node }) })
  await gate.reached

  const { driver } = weft.db
  if (isTakenOver) await driver.batch([{ text: "UPDATE wf_run SET epoch = epoch + 1", params: [] }])
  const getTime = Date.now
  vi.spyOn(Date, "now").mockImplementation(() => getTime() + 2 * LEASE_MS)
  gate.open({})
  await weft.close({ graceMs: LEASE_MS })
  expect(write.calls.length + model.mock.calls.length).toBe(isTakenOver ? 0 : 1)
})
