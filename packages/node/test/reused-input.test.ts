import { expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { replayRun } from "weft-sdk/eval"
import { z } from "zod"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { graph, node } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

it("passes a run's input unchanged to an eval row and a replay that are created from it", async () => {
  const inputSchema = z.object({ amount: z.number().transform((dollars) => dollars * 100) })
  const weft = await openWeft({ triggers: { order: { description: "", inputSchema } } })
  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
  await weft.workflows.create({ name: "charge", body: graph({ t: node("trigger", { triggerKind: "order" }) }) })
  const run = await weft.start({ workflow: "charge", triggerInput: { amount: 40 } })
  await collectEvents(run)
  expect((await replayRun({ fixture: await run.fixture() })).output).toEqual({ amount: 4000 })

  const { setId } = await client.createEvalSet({ name: "Set", targetKind: "workflow", targetId: "charge" })
  const { rowId } = await client.createEvalRowFromRun({ setId, runId: run.id })
  const { evalRunId } = await client.runEvals({ setIds: [setId] })
  await waitUntil(async () => expect((await client.getEvalRun(evalRunId)).run.status).toBe("completed"))
  const [automatic] = (await client.getEvalRun(evalRunId)).results
  const manual = await client.startEvalRun({ ...(await client.createEvalRun({ setIds: [setId], total: 1 })), rowId })
  for (const { wfRunId } of [automatic, manual]) expect(await weft.getRun(wfRunId).result()).toEqual({ amount: 4000 })
})

async function restartAfterDeploy(inputSchema, deployedSchema) {
  const first = await openWeft({ triggers: { order: { description: "", inputSchema } } })
  await first.workflows.create({ name: "charge", body: graph({ t: node("trigger", { triggerKind: "order" }) }) })
  const run = await first.start({ workflow: "charge", triggerInput: { amount: 40 } })
  await collectEvents(run)
  await first.close()
  const triggers = { order: { description: "", inputSchema: deployedSchema } }
  const weft = await openWeft({ triggers }, { database: first.database })
  return (await weft.getRun(run.id).restart()).result()
}

it.each([
  [z.number(), 40],
  [z.number().transform((dollars) => dollars * 100), 4000],
])("restarts with the defaults that a deploy has added, and applies no transform twice", async (amount, expected) => {
  const schema = z.object({ amount })
  const deployed = schema.extend({ fee: z.number().default(2) })
  expect(await restartAfterDeploy(schema, deployed)).toEqual({ amount: expected, fee: 2 })
})

it("rejects a restart whose input the deployed schema rejects", async () => {
  const schema = z.object({ amount: z.number() })
  await expect(restartAfterDeploy(schema, schema.extend({ fee: z.number() }))).rejects.toMatchObject({
    _tag: "TriggerInputError",
    message: expect.stringContaining("fee"),
  })
})

it("restarts with a parsed input that is not itself a valid input", async () => {
  const schema = z.object({ amount: z.number() }).transform(({ amount }) => ({ cents: amount * 100 }))
  expect(await restartAfterDeploy(schema, schema)).toEqual({ cents: 4000 })
})
