import { stripVTControlCharacters } from "node:util"
import { expect, it, onTestFinished, vi } from "vitest"
import { compileGraph } from "#internal/core"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createProgressPrinter } from "../src/cli/shared/progress.ts"

it("prints a step's waits apart from its own time, and counts overlapping waits once", () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true)
  onTestFinished(() => write.mockRestore())
  const printEvent = createProgressPrinter(compileGraph(graph({ pay: tool("pay") })).plan, 0)
  for (const event of [
    { ts: 10, type: "wait", wait: { id: "a", path: "pay/turn:0/call:0" } },
    { ts: 20, type: "wait", wait: { id: "b", path: "pay/turn:0/call:1" } },
    { ts: 9000, type: "wait-end", waitId: "a" },
    { ts: 12_010, type: "wait-end", waitId: "b" },
    { ts: 12_040, type: "node-end", path: "pay", nodeKind: "agent", status: "completed", durationMs: 12_040 },
  ])
    printEvent(event)
  expect(stripVTControlCharacters(write.mock.calls.join(""))).toContain("agent, 40 ms, waited 12.0 s")
})
