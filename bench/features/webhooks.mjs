// Signed webhooks over loopback HTTP into one process, which also executes their runs. Build first: `npm run build`.
// Usage: node bench/features/webhooks.mjs [sqlite] [postgres]
import { fork } from "node:child_process"
import { createHmac, randomBytes } from "node:crypto"
import { once } from "node:events"
import { Agent, createServer, request } from "node:http"
import { loadavg } from "node:os"
import { setTimeout as sleep } from "node:timers/promises"
import { createTempDatabase, expectEqual } from "../lib/feature.mjs"

const CONNECTION_COUNT = 64
const WARM_UP_COUNT = 3000
const DELIVERY_COUNT = 10_000
const KEY = Buffer.from("the benchmark's signing secret")

const trigger = { triggerKind: "webhook", signature: { scheme: "standard-webhooks", credential: "sender" } }
const graph = {
  version: 1,
  nodes: [
    { id: "t", kind: "trigger", config: trigger },
    { id: "o", kind: "output" },
  ],
  edges: [{ id: "e", source: "t", target: "o" }],
}

/** Sends `count` distinct deliveries of 1 KB. It runs in a process of its own. */
async function sendDeliveries({ url, count }) {
  const agent = new Agent({ keepAlive: true })
  const latencies = []
  let sentCount = 0
  async function sendUntilDone() {
    while (sentCount++ < count) {
      const [id, timestamp] = [crypto.randomUUID(), Math.floor(Date.now() / 1000)]
      const body = JSON.stringify({ type: "order.created", id, note: "x".repeat(950) })
      const signature = createHmac("sha256", KEY).update(`${id}.${timestamp}.${body}`).digest("base64")
      const headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": `v1,${signature}`,
      }
      const start = performance.now()
      const [response] = await once(request(url, { method: "POST", agent, headers }).end(body), "response")
      expectEqual(response.statusCode, 202)
      await once(response.resume(), "end")
      latencies.push(performance.now() - start)
    }
  }
  await Promise.all(Array.from({ length: CONNECTION_COUNT }, sendUntilDone))
  agent.destroy()
  return latencies.toSorted((a, b) => a - b)
}

async function measure(name, database) {
  const { createWeft, toNodeListener } = await import("weft-sdk/node")
  await using weft = await createWeft({ database, encryptionKey: randomBytes(32).toBase64() })
  await weft.credentials.set({ name: "sender", type: "signing", secret: `whsec_${KEY.toBase64()}` })
  const { id } = await weft.workflows.create({ name: "Orders", body: graph })
  await using server = createServer(toNodeListener(weft.createWebhookHandler())).listen(0, "127.0.0.1")
  await once(server, "listening")
  const url = `http://127.0.0.1:${server.address().port}${await weft.workflows.getWebhookPath(id)}`
  const sender = fork(import.meta.filename, { execArgv: [] })
  const send = async (count) => (sender.send({ url, count }), (await once(sender, "message"))[0])
  sender.on("exit", (code) => code && process.exit(code))

  await send(WARM_UP_COUNT)
  const [start, startUsage] = [performance.now(), process.cpuUsage()]
  const latencies = await send(DELIVERY_COUNT)
  const getRate = () => Math.round((1000 * DELIVERY_COUNT) / (performance.now() - start))
  const acceptedRate = getRate()
  while ((await weft.listRuns({ unfinished: true, limit: 1 })).length > 0) await sleep(10)
  const [completedRate, { user, system }] = [getRate(), process.cpuUsage(startUsage)]
  sender.disconnect()
  const countRuns = { text: "SELECT count(*) AS n FROM wf_run WHERE status = 'completed'", params: [] }
  expectEqual(Number((await weft.db.driver.batch([countRuns]))[0][0].n), WARM_UP_COUNT + DELIVERY_COUNT)

  const formatPercentile = (fraction) => latencies[Math.floor(fraction * DELIVERY_COUNT)].toFixed(0)
  console.log(
    `${name}: ${acceptedRate} accepted/s, ${completedRate} completed/s, p50 ${formatPercentile(0.5)} ms, p99 ${formatPercentile(0.99)} ms, ` +
      `${Math.round((user + system) / DELIVERY_COUNT)} µs of CPU each, load average ${loadavg()[0].toFixed(1)}`,
  )
}

if (process.send) process.on("message", async (job) => process.send(await sendDeliveries(job)))
else {
  const backends = process.argv.length > 2 ? process.argv.slice(2) : ["sqlite", "postgres"]
  if (backends.includes("sqlite")) await measure("SQLite, synced", createTempDatabase())
  if (backends.includes("postgres")) {
    const { startPostgres } = await import("../../scripts/postgres.mjs")
    const server = await startPostgres()
    await measure("PostgreSQL, synced", server.url).finally(() => server.stop())
  }
}
