// Makes this release's fixtures: node --conditions=weft-source test/stored/make.ts
// A released fixture is never made again.
import { execFileSync } from "node:child_process"
import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { createWeft } from "weft-sdk/node"
import manifest from "../../package.json" with { type: "json" }
import { startPostgres } from "../../scripts/postgres.mjs"
import { createGate, createTestConfig } from "../support/host.ts"
import { ENCRYPTION_KEY } from "../support/loopback-api.ts"
import { createAdminClient, createTools, writeAdditions } from "./scenario-0.2.ts"
import { callee, definitions, createHostSpec, runs } from "./scenario.ts"

const directory = join(import.meta.dirname, "fixtures", manifest.version)
const writeJson = (name, value) => writeFileSync(join(directory, name), `${JSON.stringify(value, null, 2)}\n`)

async function waitForStatus(run, status) {
  while ((await run.status()).status !== status) await sleep(10)
  return run
}

/** Writes the scenario to `database`, and returns what a host exports from it. */
async function writeScenario(database) {
  const options = { definitions, database, encryptionKey: ENCRYPTION_KEY }
  const first = await createWeft({ ...options, config: createTestConfig({ tools: createTools(), model: "Noted." }) })
  for (const run of await writeAdditions(first)) await waitForStatus(run, "waiting")
  const specs = await createAdminClient(first).exportSpecs()
  await first.close()

  const refund = createGate()
  const spec = createHostSpec(true, refund.pass)
  Object.assign(spec.tools, createTools())
  const weft = await createWeft({ ...options, config: createTestConfig(spec) })
  await weft.workflows.create({ name: "callee", body: callee })
  const started = {}
  for (const [label, [request, status]] of Object.entries(runs))
    started[label] = await waitForStatus(await weft.start(Object.assign({ label }, request)), status)
  const recording = await started.completed.fixture()
  await refund.reached
  await weft.close({ graceMs: 200 })
  return { specs, recording }
}

rmSync(directory, { recursive: true, force: true })
const { specs, recording } = await writeScenario(join(directory, "weft.sqlite"))
writeJson("specs.json", specs)
writeJson("recording.json", recording)

const server = await startPostgres()
await writeScenario(server.url)
const dump = execFileSync("pg_dump", ["--inserts", "--no-owner", "--no-privileges", server.url], { encoding: "utf8" })
await server.stop()
// Comments name the server's build, and only psql reads the backslash commands.
writeFileSync(join(directory, "postgres.sql"), dump.replace(/^(--.*|\\(un)?restrict .*|)\n/gm, ""))
