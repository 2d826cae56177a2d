import { once } from "node:events"
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { inspect } from "node:util"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { createWeft } from "weft-sdk/node"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { startReceiver } from "../../../test/conformance/tracing.ts"
import { getRejection, waitForOpenWaits, waitUntil } from "../../../test/conformance/wait.ts"
import { answerAllWaits } from "../../../test/stored/answer-waits.ts"
import { createHostSpec, definitions, runs } from "../../../test/stored/scenario.ts"
import { root } from "../../../test/support/cli.ts"
import { graph, node, tool } from "../../../test/support/graphs.ts"
import { createGate } from "../../../test/support/host.ts"
import { createSchemaName, usePostgres } from "../../../test/support/postgres.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"
import { main } from "../src/cli/main.ts"
import { serveWeft } from "../src/server/serve.ts"

const postgres = usePostgres()
const CONFIG = join(root, "test/support/weft.config.ts")
const approval = graph({ ask: node("approval", { title: "Go?" }) })
const query = async (weft, text) => (await weft.db.driver.batch([{ text, params: [] }]))[0]

/** Runs the CLI in this process. */
async function runCli(...args) {
  using stdout = vi.spyOn(console, "log").mockImplementation(() => {})
  using stderr = vi.spyOn(process.stderr, "write").mockImplementation(() => true)
  const code = await main(args)
  const [out, err] = [stdout, stderr].map(({ mock }) => mock.calls.map(([text]) => text).join("\n"))
  return { code, stdout: out, stderr: err, json: () => JSON.parse(out) }
}
const toFlags = ({ database, schema }) => ["--db", database, ...(schema ? ["--schema", schema] : [])]

function copyFixture() {
  const directory = createTempDirectory()
  cpSync(join(root, "test/stored/fixtures/0.1.0"), directory, { recursive: true })
  return join(directory, "weft.sqlite")
}

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", postgres.openWeft],
])("%s", (_, open) => {
  it("reports metrics and stalled runs, for the database and for a workspace", async () => {
    const gate = createGate()
    const tools = { block: gate.pass, removed: () => 1 }
    const first = await open({ tools })
    const producer = await open({ tools }, { ...first.location, worker: false })
    await waitForOpenWaits(first, await first.start({ graph: approval }))
    await first.close()
    const acme = producer.workspace("acme")
    const stalled = await acme.start({ graph: graph({ r: tool("removed") }) })
    const concurrency = { key: "k", limit: 1 }
    for (const _ of [1, 2]) await producer.start({ graph: graph({ b: tool("block") }), concurrency })
    await query(producer, `UPDATE wf_run SET due_at = due_at - 3600000 WHERE id = '${stalled.id}'`)
    await open({ tools: { block: gate.pass } }, first.location)
    await gate.reached

    const isAboutOneHour = expect.toSatisfy((ms) => Math.floor(ms / 3_600_000) === 1)
    const shared = { queueDepth: 1, oldestDueAgeMs: isAboutOneHour, stalledRuns: 1, failingCallbacks: 0 }
    const openWaits = { approval: 0, reconciliation: 0, event: 0 }
    expect(await acme.getMetrics()).toEqual({ ...shared, leasedRuns: 0, throttledRuns: 0, openWaits })
    const expected = { ...shared, leasedRuns: 1, throttledRuns: 1, openWaits: { ...openWaits, approval: 1 } }
    await waitUntil(async () => expect(await producer.getMetrics()).toEqual(expected))

    const check = (...args) => runCli("check", "--config", CONFIG, ...toFlags(first.location), ...args)
    const { code, stdout } = await check()
    expect(code).toBe(1)
    expect(stdout).toContain(
      `1 run(s) in workspace "acme", queue "default": ${stalled.id}\n  there is no tool "removed".\nThis code would stall 3 of 4`,
    )
    expect(await check("--queue", "other")).toMatchObject({
      code: 0,
      stdout: "This code would stall 0 of 0 unfinished run(s).",
    })
  })

  it("runs, approves, lists and deletes in a workspace from the CLI", async () => {
    const { location } = await open()
    const file = join(createTempDirectory(), "graph.json")
    writeFileSync(file, JSON.stringify(approval))
    const weft = (...args) => runCli(...args, "--config", CONFIG, ...toFlags(location), "--json")
    const inAcme = (...args) => weft(...args, "--workspace", "acme")
    const started = await inAcme("run", file)
    const { id, waits } = started.json()
    expect(started.stderr).toContain(`weft approve ${waits[0].id} --workspace acme`)
    expect((await weft("runs")).json()).toEqual([])
    expect((await inAcme("approve", id)).json().status).toBe("completed")

    for (const args of [[], ["--subject", ""], ["--all"]]) expect((await weft("delete", ...args)).code).toBe(2)
    expect((await weft("delete", "--run", id)).json()).toEqual({ deleted: 0 })
    expect((await inAcme("delete", "--run", id)).json()).toEqual({ deleted: 1 })
    await inAcme("keys", "create", "key", "--scope", "executions")
    expect([(await inAcme("keys", "list")).json().length, (await weft("keys", "list")).json().length]).toEqual([1, 0])
    expect((await inAcme("delete", "--all")).code).toBe(0)
    expect((await inAcme("keys", "list")).json()).toEqual([])
  })
})

it("checks a database of release 0.1.0 without changing it", async () => {
  const database = copyFixture()
  const before = readFileSync(database)
  const result = await runCli("check", "--config", CONFIG, "--db", database, "--json")
  expect(result.code).toBe(1)
  expect(result.json().pendingMigrations).toContain("0002_workspaces")
  expect(result.json().stalled.flatMap((group) => group.missingToolIds)).toContain("gated")
  expect(readFileSync(database).equals(before)).toBe(true)
})

describe("weft db copy", () => {
  const copy = (file, schema) => runCli("db", "copy", "--from", file, "--db", postgres.server.url, "--schema", schema)

  it("moves a database of release 0.1.0, whose runs finish without repeating a step", async () => {
    const [database, schema] = [copyFixture(), createSchemaName()]
    const before = readFileSync(database)
    expect(await copy(database, schema)).toMatchObject({ code: 0, stderr: "" })
    expect(readFileSync(database).equals(before)).toBe(true)

    const spec = createHostSpec(false)
    const weft = await postgres.openWeft(spec, { schema, definitions })
    const stored = (await weft.listRuns()).filter(({ label }) => label)
    expect(stored.length).toBeGreaterThanOrEqual(12)
    await answerAllWaits(weft)
    for (const { id, label, status } of stored) {
      const run = status === "failed" ? await weft.getRun(id).resume() : weft.getRun(id)
      expect([label, await run.result()]).toEqual([label, runs[label][2]])
    }
    const { work, big, gated, refund } = spec.tools
    expect([work, big, refund, gated].map(({ calls }) => calls.length)).toEqual([0, 0, 0, 1])
  })

  it("keeps order, sequences and workspaces, and copies all or nothing", async () => {
    const source = await openWeft()
    const schema = createSchemaName()
    const [label, large] = ["nul \0 \uffff 😀", "x".repeat(200_000)]
    const finished = await source.workspace("acme").start({ graph: graph({}), triggerInput: large, label })
    await collectEvents(finished)
    const waiting = await source.start({ graph: approval })
    await waitForOpenWaits(source, waiting)
    await Promise.all(Array.from({ length: 300 }, (_, i) => waiting.sendChannel("unread", i)))
    await query(source, "DELETE FROM wf_message WHERE id > 290")
    await query(source, "UPDATE wf_run SET rowid = 100 - rowid")
    const selectOrder = "SELECT rowid, id FROM wf_run ORDER BY rowid"
    const order = await query(source, selectOrder)

    expect((await copy(source.database, schema)).stderr).toContain("another process has it open")
    await source.close()
    const blobs = `${source.database}.blobs`
    cpSync(blobs, `${blobs}.backup`, { recursive: true })
    rmSync(blobs, { recursive: true })
    expect((await copy(source.database, schema)).stderr).toContain("is missing from the blob store")
    const client = await postgres.connect()
    expect((await client.query("SELECT 1 FROM pg_namespace WHERE nspname = $1", [schema])).rowCount).toBe(0)
    cpSync(`${blobs}.backup`, blobs, { recursive: true })
    expect((await copy(source.database, schema)).stdout).toMatch(/^Copied 2 run\(s\)/)
    expect((await copy(source.database, schema)).stderr).toContain("has rows")

    const weft = await postgres.openWeft({}, { schema })
    expect(await query(weft, selectOrder)).toEqual(order)
    const copied = weft.workspace("acme").getRun(finished.id)
    expect([await copied.result(), (await copied.describe()).label]).toEqual([large, label])
    await weft.getRun(waiting.id).sendChannel("unread", 0)
    const { id } = await weft.start({ graph: graph({}) })
    expect(await query(weft, "SELECT id FROM wf_message WHERE id > 290")).toEqual([{ id: 301 }])
    expect((await query(weft, selectOrder)).at(-1)).toEqual({ rowid: 100, id })
  })
})

it("never shows a password", async () => {
  const { port, directory } = postgres.server
  const admin = await postgres.connect()
  const rules = join(directory, "data/pg_hba.conf")
  writeFileSync(rules, `host all guarded 127.0.0.1/32 scram-sha-256\n${readFileSync(rules, "utf8")}`)
  await admin.query("CREATE ROLE guarded LOGIN PASSWORD 'correct'")
  await admin.query("SELECT pg_reload_conf()")
  const closedPort = await findClosedPort()
  const cases = [
    [`postgres://guarded:s3cret@127.0.0.1:${port}/postgres`, "password authentication failed"],
    [`postgres://guarded@127.0.0.1:${port}/postgres?password=s3cret`, "password authentication failed"],
    [`postgres://guarded:s3cret@127.0.0.1:${closedPort}/postgres`, "ECONNREFUSED"],
    [`postgres://guarded:s3cret@127.0.0.1:port/postgres`, "URL is not valid"],
    [`postgres://guarded:s3cret/x#@127.0.0.1:${port}/postgres`, "URL is not valid"],
    ...["postgress://", "postgres:/", "postgres//", "postgresql+psycopg://", '"postgres://', ""].map((scheme) => [
      `${scheme}guarded:s3cret@127.0.0.1:${port}/postgres`,
      "file system path",
    ]),
    [`host=127.0.0.1 port=${port} password=s3cret`, "file system path"],
  ]
  const source = copyFixture()
  const before = readdirSync(".")
  for (const [url, cause] of cases) {
    const error = await getRejection(createWeft({ database: url }))
    const outputs = [inspect(error, { depth: 10 })]
    for (const args of [["runs"], ["check", "--config", CONFIG], ["db", "copy", "--from", source]])
      outputs.push(JSON.stringify(await runCli(...args, "--db", url, "--json")))
    for (const output of outputs) expect(output).toContain(cause)
    for (const args of [
      [url],
      ["runs", url],
      ["db", url],
      ["db", "copy", "--from", url, "--db", url],
      ["runs", `--config=${url}`],
    ])
      outputs.push(JSON.stringify(await runCli(...args, "--json")))
    for (const output of outputs) expect(output).not.toContain("s3cret")
  }
  expect(readdirSync(".")).toEqual(before)
})

async function findClosedPort() {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await once(server.close(), "close")
  return port
}

it("exports the gauges over OTLP", async () => {
  const receiver = await startReceiver()
  const first = await openWeft({}, { worker: { takesQueue: false } })
  const producer = await openWeft({}, { ...first.location, worker: false, queue: "unserved" })
  await producer.start({ graph: approval })
  await (await openWeft({ telemetry: { otlpEndpoint: receiver.otlpEndpoint } }, first.location)).close()
  expect(receiver.metrics.findLast(({ name }) => name === "weft_queue_depth").gauge.dataPoints).toMatchObject([
    { asDouble: 1 },
  ])
})

it("serves metrics to a key with runs:inspect, and readiness to anyone", async () => {
  const gate = createGate()
  const weft = await postgres.openWeft({ tools: { block: gate.pass } })
  const createKey = async (scope, context = {}) => {
    const handler = weft.createHandler({ resolveContext: () => ({ additionalScopes: ["keys:manage"], ...context }) })
    return (await createInProcessWfDataClient(handler).createApiKey({ name: "key", scopes: [scope] })).secret
  }
  const keys = [
    await createKey("runs:inspect"),
    await createKey("runs:inspect", { workspace: "acme" }),
    await createKey("runs:trigger"),
  ]
  const server = await serveWeft(weft, { port: 0, requireKey: true })
  onTestFinished(() => server.close({ graceMs: 0 }))
  const get = (path, key?) =>
    fetch(new URL(path, server.url), { headers: key ? { authorization: `Bearer ${key}` } : {} })
  const other = weft.workspace("other")
  await waitForOpenWaits(other, await other.start({ graph: approval }))

  expect(await (await get("/metrics", keys[0])).text()).toContain(
    '# TYPE weft_open_waits gauge\nweft_open_waits{kind="approval"} 1\n',
  )
  expect(await (await get("/metrics", keys[1])).text()).toContain('weft_open_waits{kind="approval"} 0\n')
  const statuses = [get("/metrics", keys[2]), get("/metrics"), get("/ready")].map(
    async (response) => (await response).status,
  )
  expect(await Promise.all(statuses)).toEqual([403, 401, 200])

  await postgres.server.shutDown("SIGINT")
  expect([(await get("/ready")).status, (await get("/metrics", keys[0])).status]).toEqual([503, 503])
  expect(await weft.checkReadiness()).toEqual({ isReady: false, reason: expect.stringContaining("ECONNREFUSED") })
  await postgres.server.start()
  await waitUntil(async () => expect((await get("/ready")).status).toBe(200))

  await weft.start({ graph: graph({ b: tool("block") }) })
  await gate.reached
  const closing = weft.close()
  expect(await other.checkReadiness()).toEqual({ isReady: false, reason: "The process is draining." })
  expect((await get("/ready")).status).toBe(503)
  gate.open()
  await closing
})
