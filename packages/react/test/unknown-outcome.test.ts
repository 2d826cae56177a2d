import { expect, it } from "vitest"
import { z } from "zod"
import { waitForOpenWaits, waitForStatus } from "../../../test/conformance/wait.ts"
import { agent, each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { card, field, openHub, waitUntil } from "./browser.ts"

const listRows = (page) => page.getByRole("treeitem").allTextContents()
const listTableRows = (page) => page.locator("tbody tr").allTextContents()

it("shows a call whose response was lost as unknown, and then as reconciled, wherever it appears", async () => {
  // The payment is made, and its result fails the outputSchema.
  const pay = { run: () => null, outputSchema: z.string() }
  const model = [{ toolCalls: [{ name: "pay", input: { amount: 5 } }] }, "Done."]
  const { page, weft } = await openHub(createTestConfig({ tools: { pay }, model }))
  const byNode = await weft.start({ graph: graph({ p: tool("pay") }) })
  await waitForStatus(byNode, "failed")
  const byAgent = await weft.start({ graph: graph({ a: agent({ toolIds: ["pay"] }) }) })
  await waitForStatus(byAgent, "completed")

  async function expectEverywhere(status, shortStatus, detail) {
    await page.goto("/tools/pay")
    await waitUntil(() => listTableRows(page)).toEqual(Array(2).fill(expect.stringContaining(status)))
    await page.goto(`/runs/${byNode.id}?node=p`)
    await card(page, "p").getByText(status).waitFor()
    await field(page, "Details").getByText(detail).first().waitFor()
    expect((await listRows(page)).join()).not.toContain("Failed")
    await page.goto(`/runs/${byAgent.id}?node=a`)
    await field(page, "Transcript").getByText(status, { exact: true }).waitFor()
    expect(await listRows(page)).toContainEqual(expect.stringMatching(`^pay ${detail}.*${shortStatus}$`))
  }
  await expectEverywhere("Outcome unknown", "Unknown", "The call may have taken effect.")
  expect(await page.locator("[data-run-status]").textContent()).toContain("Outcome unknown")
  await page.goto("/runs")
  await waitUntil(() => listTableRows(page)).toEqual(Array(2).fill(expect.stringContaining("Outcome unknown")))

  for (const { id } of await weft.listWaits())
    await weft.reconcile(id, { outcome: "succeeded", output: "paid", decidedBy: "Ann" })
  await expectEverywhere("Confirmed as made", "Made", "Confirmed as made by Ann.")
  expect(await page.locator("[data-run-status]").textContent()).not.toContain("unknown")
})

it("shows a For each as waiting while all its items wait, and a failed item's result in words", async () => {
  const { page, weft } = await openHub(createTestConfig())
  const nodes = {
    ask: node("approval", { title: "Go?" }),
    f: tool("fail", { message: "Closed" }, { retries: { limit: 0 } }),
  }
  const all = each(ref("t"), nodes, { allowFailedItems: true }, "item>ask ask?yes>f f>o")
  const run = await weft.start({ graph: graph({ all }), triggerInput: [1] })
  const [wait] = await waitForOpenWaits(weft, run)
  await page.goto(`/runs/${run.id}`)
  await card(page, "all").getByText("1 item · Waiting").waitFor()
  await weft.decide(wait.id, { approved: true })
  await waitUntil(() => field(page, "Details").textContent()).toMatch(/This item failed: .*Closed/)
})
