import { once } from "node:events"
import { connect, createServer } from "node:net"
import { expect, it, onTestFinished } from "vitest"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool } from "../../../test/support/host.ts"
import { startPooler } from "../../../test/support/pooler.ts"
import { usePostgres } from "../../../test/support/postgres.ts"

const postgres = usePostgres()

/** A TCP proxy on loopback. After `silence()`, its open connections drop all data without closing. */
async function startProxy(databaseUrl) {
  const url = new URL(databaseUrl)
  const targetPort = Number(url.port)
  const pairs = []
  const server = createServer((client) => {
    const upstream = connect(targetPort, "127.0.0.1")
    for (const socket of [client, upstream]) socket.on("error", () => {})
    client.pipe(upstream).pipe(client)
    pairs.push([client, upstream])
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  url.port = server.address().port
  function silence() {
    for (const socket of pairs.flat()) socket.unpipe().resume()
  }
  return { url: url.href, silence }
}

it.each([
  ["directly", async () => postgres.server.url],
  ["behind a pooler", () => startPooler(postgres.server)],
])("replaces a connection that has gone silent %s, and repeats no call", async (_name, getUrl) => {
  const proxy = await startProxy(await getUrl())
  const inFlight = createGate()
  const pay = createRecordingTool(() => inFlight.pass().then(() => "paid"))
  const weft = await postgres.openWeft({ tools: { pay } }, { database: proxy.url })
  const observer = await postgres.openWeft({}, { schema: weft.location.schema, worker: false })
  const { id } = await weft.start({ graph: graph({ p: tool("pay") }) })
  await inFlight.reached
  proxy.silence()
  inFlight.open()
  // The test's timeout is below the 120 s after which any connection is closed.
  expect([await observer.getRun(id).result(), pay.calls.length]).toEqual(["paid", 1])
})

it("keeps a connection whose query is only slow", async () => {
  const weft = await postgres.openWeft({}, { worker: false, schema: (await postgres.openWeft()).location.schema })
  const [blocker, observer] = [await postgres.connect(weft.location.schema), await postgres.connect()]
  await blocker.query("BEGIN; LOCK TABLE wf_workflow")
  const listing = weft.workflows.list()
  await waitUntil(async () => {
    const slow =
      "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query_start < now() - interval '6 s'"
    expect((await observer.query(slow)).rowCount).toBe(1)
  })
  await blocker.query("COMMIT")
  expect(await listing).toEqual([])
})
