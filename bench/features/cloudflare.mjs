// A chain on local Workflows, from its start to its instance's end, beside a hand-written Workflow that makes one
// `step.do` and one D1 write for each node. The two alternate.
import { createTestHarness } from "wrangler"
import { buildGraph } from "../engines/weft.mjs"
import { median } from "../lib/engines.mjs"
import { expectEqual, measureMs } from "../lib/feature.mjs"
import { chain, inc } from "../lib/graphs.mjs"

const harness = createTestHarness({ workers: [{ configPath: new URL("../workers/wrangler.jsonc", import.meta.url) }] })
await harness.listen()
const post = async (body) => (await harness.fetch("/", { method: "POST", body: JSON.stringify(body) })).json()
await post({})

const rows = []
for (const [length, rounds] of [
  [20, 15],
  [200, 3],
]) {
  const graph = buildGraph(chain(length, inc))
  const timeRequest = (body) => measureMs(async () => expectEqual(await post(body), length))
  const pairs = []
  while (pairs.length < rounds) pairs.push([await timeRequest({ graph }), await timeRequest({ length })])
  const [weft, byHand] = [0, 1].map((side) => Math.round(median(pairs.map((pair) => pair[side]))))
  rows.push({ length, "Weft, ms": weft, "by hand, ms": byHand, ratio: +(weft / byHand).toFixed(2) })
}
console.table(rows)
await harness.close()
