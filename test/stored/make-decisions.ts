// Makes `decision-fixtures/0.1.0`: node test/stored/make-decisions.ts <a built checkout of release 0.1.0>
// A released fixture is never made again.
import { rmSync } from "node:fs"
import { join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { pathToFileURL } from "node:url"
import { z } from "zod"
import { callees, createDefinitions, createTools, requests } from "./decisions-scenario.ts"

const importReleased = (path) => import(pathToFileURL(resolve(process.argv[2], path)).href)
const { host } = await importReleased("test/support/host.ts")
const engine = await importReleased("dist/core-for-node/index.js")
const { createWeft } = await importReleased("dist/node/index.js")

const directory = join(import.meta.dirname, "decision-fixtures/0.1.0")
rmSync(directory, { recursive: true, force: true })
const weft = await createWeft({
  config: host({ tools: createTools(true), model: { object: { ok: true } } }),
  definitions: createDefinitions(engine, z, true),
  database: join(directory, "weft.sqlite"),
})
for (const [name, body] of Object.entries(callees)) await weft.workflows.create({ name, body })

const SETTLE_MS = 300
for (const [label, request] of Object.entries(requests)) {
  const run = await weft.start({ label, ...request })
  await sleep(SETTLE_MS)
  if (label === "machine") await run.sendChannel("set", { n: "one", paid: true })
  if (label === "channel") await run.sendChannel("go", { yes: false })
  const approvals = label === "undecided approval" ? [] : await weft.listWaits({ runId: run.id, kind: "approval" })
  for (const { id } of approvals) await weft.decide(id, { approved: false })
  await sleep(SETTLE_MS)
  console.log(label, (await run.status()).status)
}
await weft.close()
