import { expect, it } from "vitest"
import { step, tool, workflow } from "weft-sdk"
import { z } from "zod"
import { getRejection, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const input = z.object({ orderId: z.string(), amount: z.number().max(100) })
const output = z.number()
const pay = tool({
  id: "pay",
  description: "Pays",
  input,
  output,
  needsApproval: true,
  execute: ({ amount }) => amount,
})
const undo = step({ id: "undo", input: z.unknown(), output: z.null(), execute: () => null })

async function startPayment(options?) {
  const payment = workflow({ id: "payment", input, output }).then(pay, options).commit()
  const weft = await openWeft({}, { definitions: [payment] })
  const run = await weft.trigger(payment, { orderId: "A", amount: 90 })
  const [wait] = await waitForOpenWaits(weft, run)
  return { run, correct: (corrections) => weft.decide(wait.id, { approved: true, corrections }) }
}

it("calls a tool of a workflow in code with the corrected arguments, and shows them in its step", async () => {
  const { run, correct } = await startPayment()
  expect((await getRejection(correct({ amount: 101 }))).message).toContain("not valid: amount")
  await correct({ amount: 5 })
  expect(await run.result()).toBe(5)
  const { meta } = (await run.steps()).find(({ nodeId }) => nodeId === "pay")
  expect(meta).toMatchObject({ args: { orderId: "A", amount: 5 }, isCorrected: true })
})

it("rejects a correction that the tool's compensation would not see", async () => {
  const { correct } = await startPayment({ compensate: undo })
  expect((await getRejection(correct({ amount: 5 }))).message).toContain("no arguments that can be corrected")
})
