import { expect, it } from "vitest"
import { createEngine } from "weft-sdk/engine"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"

it("a long argument does not hide the others from an approver", async () => {
  const summaries = []
  const config = createTestConfig({ tools: { pay: { run: () => "paid", needsApproval: true } } })
  await createEngine(config).run({
    graph: graph({ pay: tool("pay", { note: "x".repeat(10_000), amount: 900 }) }),
    approve: ({ summary }) => summaries.push(summary) > 0,
  })
  expect(summaries).toEqual([{ truncated: true, preview: `{"note":"${"x".repeat(1024)}...","amount":900}` }])
})
