import { afterAll, beforeAll, expect, it } from "vitest"
import { createTestHarness } from "wrangler"
import { code, graph } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { buildWorker } from "../../../test/support/workerd/build.ts"
import { everyNode, everyNodeCase } from "../../core/test/code-every-node.ts"
import { expectOrderSurvivesRestarts } from "../../node/test/machine-order.ts"

const configPath = new URL("workers/code-machine/wrangler.json", import.meta.url)
const worker = { configPath, prebuiltWorkerDir: await buildWorker(configPath) }
const harness = createTestHarness({ workers: [worker] })

async function call(...request) {
  const response = await harness.fetch("/", { method: "POST", body: JSON.stringify(request) })
  if (!response.ok) throw new Error(await response.text())
  return response.json()
}

beforeAll(() => harness.listen().then(() => call("migrate")))
afterAll(() => harness.close())

it("a code workflow returns the same result in memory, on SQLite and in workerd", async () => {
  const { input, output } = everyNodeCase
  await openWeft({}, { definitions: [everyNode] })
  const results = [await everyNode.run(input), await everyNode.triggerAndWait(input), await call("everyNode", input)]
  expect(results).toEqual([output, output, output])
})

it("a code node runs in workerd", async () => {
  const { id } = await call("start", {
    graph: graph({
      n: code(`({ n }: { n: number }) => {
      console.log(n)
      const { search } = new URL("?q=é", "https://a.example")
      return [(n * 2).toLocaleString("de", { minimumFractionDigits: 1 }), search, Buffer.from("é").toString("base64")]
    }`),
    }),
    triggerInput: { n: 21 },
  })
  expect(await call("run", id, "result")).toEqual(["42,0", "?q=%C3%A9", "w6k="])
  expect(await call("events", id)).toContainEqual(expect.objectContaining({ type: "log", message: "21" }))
})

it("a step uses a service of makeGraphWorkflow's layer", async () => {
  expect(await call("convert", 21)).toBe(42)
})

it("trigger rejects a workspace that is undefined, as on Node", async () => {
  expect(await call("triggerWithoutTenant")).toMatch(/^workspace must be a string .*, not nothing/)
})

it("an order survives a restart of workerd in every state, and repeats no call", async () => {
  const createRunHandle = ({ id }) => ({
    id,
    sendChannel: (...args) => call("run", id, "sendChannel", ...args),
    result: () => call("run", id, "result"),
    status: () => call("run", id, "status"),
    steps: () => call("run", id, "steps"),
    async *events() {
      yield* await call("events", id)
    },
  })
  const weft = {
    start: (request) => call("start", request).then(createRunHandle),
    listWaits: (filter) => call("listWaits", filter),
    reconcile: (...args) => call("reconcile", ...args),
  }
  async function restart(runId) {
    await harness.update({ workers: [{ ...worker, vars: { BOOT: crypto.randomUUID() } }] })
    await call("wake", runId)
  }
  await expectOrderSurvivesRestarts({ weft, restart })
}, 120_000)
