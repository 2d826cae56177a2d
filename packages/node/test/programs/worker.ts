// A worker in a process of its own, for tests to kill and to pause. It logs each call in a file, outside the journal,
// and hangs at the one named by HANG_AT until a file named `go` appears.
import { appendFileSync, existsSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { createWeft } from "weft-sdk/node"
import { createTestConfig } from "../../../../test/support/host.ts"

async function logCall(name) {
  appendFileSync("calls.txt", `${name}\n`)
  while (name === process.env.HANG_AT && !existsSync("go")) await sleep(10)
  return name
}

const config = createTestConfig({
  telemetry: process.env.OTLP ? { otlpEndpoint: process.env.OTLP } : undefined,
  tools: { look: { sideEffect: "read", run: ({ n }) => logCall(`look ${n}`) }, refund: () => logCall("refund") },
  model: async ({ turn }) => (
    await logCall(`turn ${turn + 1}`),
    turn < 3 ? { toolCalls: [{ name: "look", input: { n: turn + 1 } }] } : "Done."
  ),
})
await createWeft({
  config,
  database: "weft.db",
  worker: process.env.LEASE_MS ? { leaseMs: Number(process.env.LEASE_MS) } : true,
})
console.log("ready")
