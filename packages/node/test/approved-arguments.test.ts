import { expect, it } from "vitest"
import { z } from "zod"
import { waitForOpenWaits, waitUntil } from "../../../test/conformance/wait.ts"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const order = z.object({ amount: z.number() })
const inCents = z.object({ amount: z.number().transform((dollars) => dollars * 100) })

/** Approves every wait of one call, after a deploy of `deployedSchema`. Returns what was shown and what ran. */
async function approveCall(inputSchema, deployedSchema = inputSchema) {
  const pay = createRecordingTool(() => "paid")
  const createSpec = (schema) => ({ tools: { pay: { ...pay, inputSchema: schema, needsApproval: true } } })
  const first = await openWeft(createSpec(inputSchema))
  const { id } = await first.start({ graph: graph({ p: tool("pay", { amount: 5 }) }) })
  await waitForOpenWaits(first, { id })
  await first.close()
  const weft = await openWeft(createSpec(deployedSchema), { database: first.database })
  const summaries = []
  await waitUntil(async () => {
    for (const wait of await weft.listWaits({ runId: id })) {
      expect(wait).not.toHaveProperty("arguments")
      summaries.push(wait.summary)
      await weft.decide(wait.id, { approved: true })
    }
    expect((await weft.getRun(id).status()).status).toBe("completed")
  })
  expect(pay.calls).toHaveLength(1)
  return { summaries, args: pay.calls[0].args }
}

it("shows an approver the result of transforms and defaults", async () => {
  const args = { amount: 500, includesShipping: true }
  const schema = inCents.extend({ includesShipping: z.boolean().default(true) })
  expect(await approveCall(schema)).toEqual({ summaries: [args], args })
})

it("runs with the generated defaults that were approved", async () => {
  const meta = z
    .object({ reference: z.string(), at: z.date() })
    .default(() => ({ reference: crypto.randomUUID(), at: new Date() }))
  const { summaries, args } = await approveCall(order.extend({ meta }))
  expect(args.meta.at).toBeInstanceOf(Date)
  expect(summaries).toEqual([JSON.parse(JSON.stringify(args))])
})

it("asks again if a deploy changes the parsed arguments", async () => {
  expect(await approveCall(order, inCents)).toEqual({
    summaries: [{ amount: 5 }, { amount: 500 }],
    args: { amount: 500 },
  })
})

it("asks twice for a transform whose result always changes, and runs with the second result", async () => {
  const { summaries, args } = await approveCall(
    z.object({ amount: z.number().transform((amount) => amount + Math.random()) }),
  )
  expect(summaries).toEqual([expect.anything(), args])
})
