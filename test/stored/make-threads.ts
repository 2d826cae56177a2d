// Makes `thread-fixtures/0.1.0`: node test/stored/make-threads.ts <a built checkout of release 0.1.0>
// A released fixture is never made again.
import { rmSync } from "node:fs"
import { join, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import { chat, createHostSpec, order } from "./threads-scenario.ts"

const importReleased = (path) => import(pathToFileURL(resolve(process.argv[2], path)).href)
const { gate, host } = await importReleased("test/support/host.ts")
const { createWeft } = await importReleased("dist/node/index.js")

const directory = join(import.meta.dirname, "thread-fixtures/0.1.0")
rmSync(directory, { recursive: true, force: true })
const inFlight = gate()
const weft = await createWeft({ config: host(createHostSpec(inFlight.pass)), database: join(directory, "weft.sqlite") })
const runToEnd = async (request) => Array.fromAsync((await weft.start(request)).events())

await runToEnd({ graph: chat, threadId: "mixed", triggerInput: "real" })
await runToEnd({ graph: chat, threadId: "mixed", triggerInput: "trial", simulate: true, idempotencyKey: "key" })
await runToEnd({ graph: order, triggerInput: { amount: 40 }, label: "order" })
const paying = await weft.start({ graph: chat, threadId: "unknown", triggerInput: "Pay A" })
await inFlight.reached
await paying.cancel()
await weft.close({ graceMs: 0 })
