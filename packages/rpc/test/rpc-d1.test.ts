import { afterAll, beforeAll, expect, it } from "vitest"
import { createTestHarness } from "wrangler"
import { createClient, waitForEnd, captureError, waitForOpenWait } from "./support/client.ts"
import { testRpcRoute } from "./support/suite.ts"

const harness = createTestHarness({ workers: [{ configPath: new URL("worker/wrangler.jsonc", import.meta.url) }] })
let url

beforeAll(async () => {
  ;({ url } = await harness.listen())
  await harness.fetch("/migrate")
})
afterAll(() => harness.close())

testRpcRoute((workspace) => new URL(workspace, url).href)

it("publishes the runtime's definitions, and starts only those that are listed", async () => {
  const client = createClient(new URL("b?code", url).href)
  expect(await captureError(client.startRun({ workflow: "payout", triggerInput: {} }))).toMatchObject({
    status: 403,
    message: '"payout" is not listed in definitions, so only the code that uses it can start it.',
  })
  const run = await client.startRun({ workflow: "refund", triggerInput: {} })
  await client.decide({ waitId: (await waitForOpenWait(client, run)).id, approved: true })
  expect((await waitForEnd(client, run)).output).toBe("paid")
})

it("indexes runs in the scheduled handler, and searches them", async () => {
  const body = `INSERT INTO wf_run (id, status, epoch, queue, needs, graph_hash, trigger_kind, is_eval, key_prefix, root_run_id, created_at, finished_at, settings, input)
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2100)
    SELECT printf('%012x%020x', ${Date.now() - 150_000}, i), 'completed', 1, 'default', '[]', '', 'manual', 0, '', printf('%032x', i), i, i, '{}',
      CASE i WHEN 7 THEN '"СЪЕШЬ ЖЕ ЕЩЁ ЭТИХ МЯГКИХ ФРАНЦУЗСКИХ БУЛОК ДА ВЫПЕЙ ЧАЮ"' ELSE '"Hello"' END FROM n`
  expect(await (await harness.fetch("/sweep", { method: "POST", body })).json()).toEqual([[8]])
  const client = createClient(new URL("b", url).href)
  const search = "съешь же ещё этих мягких французских булок да выпей чаю"
  expect(await client.listRuns({ search, status: "completed", triggerKind: "manual" })).toMatchObject({
    total: 1,
    runs: [{ createdAt: 7 }],
  })
  expect((await client.getDashboard({ since: 100, until: 86_400_000 })).totals.runs).toBe(2001)
})
