import { randomUUID } from "node:crypto"
import { expect, it } from "vitest"
import { graph } from "../../../../test/support/graphs.ts"
import { createClient } from "./client.ts"

export function testRequestIds(getUrl) {
  it("applies concurrent and later calls with one requestId once", async () => {
    const client = createClient(getUrl("a"))
    const label = randomUUID()
    const params = { graph: graph({}), label, requestId: randomUUID() }
    const results = await Promise.all(Array.from({ length: 5 }, () => client.startRun(params)))
    results.push(await client.startRun(params), await client.startRun({ ...params, requestId: randomUUID() }))
    const { runs } = await client.listRuns({ search: label })
    expect(runs).toHaveLength(2)
    expect(results.map(({ runId }) => runId)).toEqual([...Array(6).fill(runs[1].id), runs[0].id])
  })
}
