import { expect, it, onTestFinished } from "vitest"
import { createHttpWfDataClient } from "weft-sdk/client"
import { createTestHarness } from "wrangler"
import { waitForReport } from "../../../test/support/evals.ts"
import { graph, ref, tool } from "../../../test/support/graphs.ts"

const configPath = new URL("workers/evals/wrangler.json", import.meta.url)

it("an eval survives a restart of workerd in the middle of a row, and repeats no finished row", async () => {
  const harness = createTestHarness({ workers: [{ configPath }] })
  onTestFinished(() => harness.close())
  const connect = async () => createHttpWfDataClient({ baseUrl: new URL("rpc", (await harness.listen()).url).href })
  const call = async (path) => (await harness.fetch(path)).json()
  let client = await connect()
  await call("/migrate")
  const rows = ["first", "second", "third"].map((name) => ({
    name,
    input: { kind: "trigger", payload: { name } },
    tools: { mode: "live" },
    checks: { op: "and", checks: [{ type: "output_match", match: "equals", value: name }] },
  }))
  const file = { kind: "eval", slug: "names", name: "Names", targetKind: "workflow", target: "unsaved", rows }
  const { setId } = await client.saveEvalSet({ file })
  const tested = graph({ find: tool("lookup", { name: ref("t", "name") }) })
  const started = await client.runEvals({ setIds: [setId], graph: tested, concurrency: 1 })
  await expect.poll(() => call("/calls"), { timeout: 30_000 }).toEqual(["first", "second"])
  expect((await client.getEvalRun(started.evalRunId)).run).toMatchObject({ status: "running", passed: 1 })

  await harness.update({ workers: [{ configPath, vars: { HAS_RESTARTED: "yes" } }] })
  client = await connect()
  await call("/wake")
  expect((await waitForReport(client, started)).run).toMatchObject({ status: "completed", passed: 3, total: 3 })
  expect(await call("/calls")).toEqual(["first", "second", "second", "third"])
}, 90_000)
