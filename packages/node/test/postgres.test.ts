import { inspect } from "node:util"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import pg from "pg"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { step, workflow } from "weft-sdk"
import { layerFromConfig } from "weft-sdk/engine"
import { createWeft, layerPostgres } from "weft-sdk/node"
import { layerWorkspace, Runs } from "weft-sdk/storage"
import { z } from "zod"
import { getRejection, waitForOpenWaits, waitUntil } from "../../../test/conformance/wait.ts"
import { each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, IDEMPOTENT } from "../../../test/support/host.ts"
import { startPooler } from "../../../test/support/pooler.ts"
import { createSchemaName, usePostgres } from "../../../test/support/postgres.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { memoryBlobs } from "../src/sqlite/blobs.ts"

// A host's database may default to any isolation level.
const postgres = usePostgres({ default_transaction_isolation: "serializable" })
const ECHO = graph({ echo: tool("echo", { value: ref("t") }) })
const APPROVAL = graph(
  { review: node("approval", { title: "Review" }), echo: tool("echo", { value: ref("t") }) },
  "t>review?yes>echo>o",
)
const LARGE_TEXT = "x".repeat(200_000)
// 1,024 characters of three bytes each, which do not compress.
const OVERSIZED_KEY = String.fromCharCode(...Array.from({ length: 1024 }, (_, i) => 0x4e00 + ((i * i * 7919) % 20_011)))
const NO_POLLING = { pollMs: 600_000 }
const runEcho = async (weft, triggerInput, options = {}) =>
  (await (await weft.start({ graph: ECHO, triggerInput, ...options })).result()).value

function createPool(options = {}) {
  const pool = new pg.Pool({ connectionString: postgres.server.url, ...options })
  onTestFinished(() => pool.end())
  return pool
}

describe("opening", () => {
  it("migrates once when ten processes start together", async () => {
    const schema = createSchemaName()
    const wefts = await Promise.all(Array.from({ length: 10 }, () => postgres.openWeft({}, { schema, listen: false })))
    expect(await Promise.all(wefts.map((weft, i) => runEcho(weft, i)))).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    expect((await (await postgres.connect(schema)).query("SELECT name FROM wf_migration")).rows).toEqual([
      { name: "0000_initial" },
      { name: "0001_threads_and_compensation" },
      { name: "0002_requests_and_audit" },
      { name: "0003_drop_tally" },
      { name: "0004_run_index" },
      { name: "0005_slot_figures" },
    ])
  })

  it("needs only the rights on a schema that an administrator has created", async () => {
    const admin = await postgres.connect()
    await admin.query(
      `CREATE ROLE app LOGIN; CREATE SCHEMA "AppFlows" AUTHORIZATION app; CREATE TABLE public.wf_run (own int)`,
    )
    const weft = await postgres.openWeft(
      {},
      { database: postgres.server.url.replace("weft@", "app@"), schema: "AppFlows" },
    )
    expect(await runEcho(weft, 1)).toBe(1)
    expect((await admin.query("SELECT * FROM public.wf_run")).rows).toEqual([])
  })

  it("uses the host's pool, whatever its type parsers and mode, and leaves it open", async () => {
    const pool = createPool({ max: 1, pipeline: true, types: { getTypeParser: () => () => "parsed" } })
    const weft = await postgres.openWeft({}, { database: pool })
    expect(await runEcho(weft, LARGE_TEXT)).toBe(LARGE_TEXT)
    await weft.close()
    expect((await pool.query("SELECT 1 AS one")).rows).toEqual([{ one: "parsed" }])
  })

  it("rejects a process without a worker until one has migrated, and a database of a newer release", async () => {
    expect((await getRejection(postgres.openWeft({}, { worker: false }))).message).toContain("A worker creates them")
    const { location } = await postgres.openWeft()
    await (await postgres.connect(location.schema)).query("INSERT INTO wf_migration VALUES ('9999_future')")
    expect((await getRejection(postgres.openWeft({}, location))).message).toContain("newer release")
  })

  it.each([
    ["a missing database", (url) => `${url}_missing`, 'database "postgres_missing" does not exist'],
    ["a slash in the password", (url) => url.replace("s3cret", "123/s3cret"), "Percent-encode"],
    ["a hash in the password", (url) => url.replace("s3cret", "s3cret#s3cret"), "Percent-encode"],
    ["another scheme", (url) => url.replace("postgres:", "mysql:"), "database must be"],
  ])("names the cause and not the password for %s", async (_name, change, cause) => {
    const error = await getRejection(
      createWeft({ database: change(postgres.server.url.replace("weft@", "weft:s3cret@")) }),
    )
    expect(error.message).toContain(cause)
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain("s3cret")
  })

  it("names the schema that has no tables", async () => {
    const error = await getRejection(createWeft({ database: postgres.server.url, schema: "wfet", worker: false }))
    expect(error.message).toContain("(schema wfet)")
  })

  it("is a layer for Effect hosts", async () => {
    const storage = Layer.provide(
      layerPostgres({ database: postgres.server.url, schema: createSchemaName() }),
      layerFromConfig({}),
    )
    const startAndList = Runs.use((runs) => Effect.andThen(runs.start({ graph: graph({}) }), runs.list()))
    const program = Effect.all([Effect.provide(startAndList, layerWorkspace("acme")), startAndList])
    const lists = await Effect.runPromise(Effect.provide(program, storage))
    expect(lists.map(({ length }) => length)).toEqual([1, 1])
  })
})

describe("values", () => {
  it("stores any text in a value, a key and an error", async () => {
    const text = `a\0b\uffff0\uffff\\u0000"{,}'$1?😀`
    const weft = await postgres.openWeft()
    const workspace = weft.workspace(text)
    const options = { label: text, subjectId: text, idempotencyKey: text, threadId: text }
    const run = await workspace.start({
      graph: graph({ fail: tool("fail", { message: ref("t") }) }),
      triggerInput: text,
      ...options,
    })
    await getRejection(run.result())
    expect(await run.describe()).toMatchObject({
      label: text,
      subjectId: text,
      threadId: text,
      error: expect.stringContaining(text),
    })
    expect(await runEcho(workspace, `${text}\ud800`)).toBe(`${text}\ud800`)
  })

  it("rejects a key that is too long for an index, and stores the starts that share its commit", async () => {
    const weft = await postgres.openWeft()
    await runEcho(weft, 0)
    const results = await Promise.all([
      runEcho(weft, 1),
      getRejection(runEcho(weft, 2, { idempotencyKey: OVERSIZED_KEY })),
      runEcho(weft, 3),
    ])
    expect(results).toEqual([1, expect.objectContaining({ message: expect.stringContaining("up to 2,000 bytes") }), 3])
  })

  it("keeps large values in a table, or in the host's blob store", async () => {
    const countRows = async ({ location }) =>
      (await (await postgres.connect(location.schema)).query("SELECT 1 FROM wf_blob")).rowCount
    const blobs = memoryBlobs()
    const put = vi.spyOn(blobs, "put")
    const [inTable, inStore] = [await postgres.openWeft(), await postgres.openWeft({}, { blobs })]
    for (const weft of [inTable, inStore]) {
      const run = await weft.start({ graph: ECHO, triggerInput: LARGE_TEXT })
      await run.result()
      expect((await run.status()).output).toEqual({ value: LARGE_TEXT })
    }
    expect([
      await countRows(inTable),
      await countRows(inStore),
      new Set(put.mock.calls.map(([key]) => key)).size,
    ]).toEqual([2, 0, 2])
  })
})

describe("a start in the host's transaction", () => {
  async function beginTransaction(pool) {
    const client = await pool.connect()
    await client.query("BEGIN ISOLATION LEVEL READ COMMITTED")
    return { client, end: (command) => client.query(command).finally(() => client.release()) }
  }

  it("executes after a commit and leaves nothing after a rollback, although the host has the pool's only connection", async () => {
    const record = createRecordingTool()
    const pool = createPool({ max: 1 })
    const weft = await postgres.openWeft({ tools: { record } }, { database: pool, worker: NO_POLLING })
    const request = (order) => ({
      graph: graph({ record: tool("record", { order: ref("t", "order") }) }),
      triggerInput: { order, LARGE_TEXT },
    })

    const discarded = await beginTransaction(pool)
    await weft.start(request(1), { transaction: discarded.client })
    await discarded.end("ROLLBACK")
    expect(await weft.listRuns()).toEqual([])

    const kept = await beginTransaction(pool)
    const run = await weft.start(request(2), { transaction: kept.client })
    expect(record.calls).toEqual([])
    await kept.end("COMMIT")
    expect(await run.result()).toEqual({ order: 2 })
    expect(record.calls).toHaveLength(1)
  })

  const greet = workflow({ id: "greet", input: z.string(), output: z.string() })
    .then(step({ id: "format", input: z.string(), output: z.string(), execute: ({ input }) => `Hello ${input}` }))
    .commit()
  const startGreeting = (weft, transaction) =>
    weft.workspace("acme").start({ workflow: "greet", triggerInput: "Ada" }, { transaction })

  it("publishes a workflow defined in code on a workspace's first use, also after a rollback", async () => {
    const pool = createPool({ max: 1 })
    const weft = await postgres.openWeft({}, { database: pool, definitions: [greet] })
    const discarded = await beginTransaction(pool)
    await startGreeting(weft, discarded.client)
    await discarded.end("ROLLBACK")

    const kept = await beginTransaction(pool)
    const run = await startGreeting(weft, kept.client)
    await kept.end("COMMIT")
    expect(await run.result()).toBe("Hello Ada")
    expect(await (await weft.workspace("acme").trigger(greet, "Grace")).result()).toBe("Hello Grace")
  })

  it("publishes one version when transactions that hold the whole pool are a workspace's first use", async () => {
    const pool = createPool({ max: 4 })
    const weft = await postgres.openWeft({}, { database: pool, definitions: [greet] })
    const transactions = await Promise.all(Array.from({ length: 4 }, () => beginTransaction(pool)))
    const runs = await Promise.all(
      transactions.map(({ client, end }) => startGreeting(weft, client).finally(() => end("COMMIT"))),
    )
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(Array(4).fill("Hello Ada"))
    expect(await weft.workspace("acme").workflows.listVersions("greet")).toHaveLength(1)
  })

  it("deduplicates within the transaction, and leaves it usable after a rejected start", async () => {
    const weft = await postgres.openWeft()
    const { client, end } = await beginTransaction(createPool())
    const start = (request) =>
      weft.workspace("acme").start({ graph: ECHO, idempotencyKey: "key", ...request }, { transaction: client })
    const [first, second] = await Promise.all([start(), start()])
    expect(second.id).toBe(first.id)
    expect((await getRejection(start({ idempotencyKey: OVERSIZED_KEY })))._tag).toBe("StorageError")
    expect((await end("COMMIT")).command).toBe("COMMIT")
    expect(await weft.workspace("acme").listRuns()).toHaveLength(1)
  })

  it("gives the SQLSTATE of a serialization failure, so that the host can retry its transaction", async () => {
    const weft = await postgres.openWeft()
    const client = await postgres.connect()
    await client.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    await weft.start({ graph: ECHO, idempotencyKey: "key" })
    const error = await getRejection(weft.start({ graph: ECHO, idempotencyKey: "key" }, { transaction: client }))
    await client.query("ROLLBACK")
    expect(error).toMatchObject({ _tag: "StorageError", sqlState: "40001" })
  })

  it("rejects what is not an open PostgreSQL transaction", async () => {
    const weft = await postgres.openWeft()
    const getMessage = async (weft, transaction) =>
      (await getRejection(weft.start({ graph: ECHO }, { transaction }))).message
    expect(await getMessage(weft, await postgres.connect())).toContain("has no open transaction")
    expect(await getMessage(weft, createPool())).toContain("must be a client of the package pg")
    expect(await getMessage(await openWeft(), await postgres.connect())).toContain("requires a PostgreSQL database")
    expect(await weft.listRuns()).toEqual([])
  })
})

describe("several processes", () => {
  it("wakes a worker by notification, also after the server has dropped its connections", async () => {
    const { location } = await postgres.openWeft({}, { worker: NO_POLLING })
    const client = await postgres.openWeft({}, { ...location, worker: false })
    const admin = await postgres.connect()
    const listListeners = async () =>
      (await admin.query("SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND state = 'idle'")).rows
    await waitUntil(async () => expect(await listListeners()).toHaveLength(1))
    const run = await client.start({ graph: APPROVAL, triggerInput: 7 })
    const [wait] = await waitForOpenWaits(client, run)

    await admin.query("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'weft'")
    await waitUntil(async () => expect(await listListeners()).toHaveLength(1))
    await client.decide(wait.id, { approved: true })
    expect(await run.result()).toEqual({ value: 7 })
  })

  it("uses the database's clock, so a machine that is an hour ahead takes no live lease", async () => {
    const gate = createGate()
    const hold = createRecordingTool(gate.pass, IDEMPOTENT)
    const first = await postgres.openWeft({ tools: { hold } }, { worker: { leaseMs: 600_000 } })
    const held = await first.start({ graph: graph({ hold: tool("hold") }) })
    await gate.reached

    const now = Date.now()
    const origin = performance.timeOrigin
    vi.spyOn(Date, "now").mockReturnValue(now + 3_600_000)
    vi.spyOn(performance, "timeOrigin", "get").mockReturnValue(origin + 3_600_000)
    onTestFinished(() => void vi.restoreAllMocks())
    const ahead = await postgres.openWeft({ tools: { hold } }, first.location)
    // A thread's run is claimed by a poll, which would take any earlier run that is due.
    const later = await ahead.start({ graph: ECHO, threadId: "thread" })
    await later.result()
    vi.restoreAllMocks()
    for (const time of [(await later.describe()).createdAt, Number.parseInt(later.id.slice(0, 12), 16)])
      expect(time).toBeLessThan(now + 600_000)
    gate.open()
    await held.result()
    expect(hold.calls).toHaveLength(1)
  })

  it("works through a transaction-mode pooler", async () => {
    const database = await startPooler(postgres.server)
    const schema = createSchemaName()
    const wefts = await Promise.all(
      [1, 2].map(() => postgres.openWeft({}, { database, schema, worker: { pollMs: 20 } })),
    )
    const list = graph({ list: each(ref("t"), { echo: tool("echo", { value: ref("item") }) }) })
    const runs = await Promise.all(
      Array.from({ length: 40 }, (_, n) =>
        wefts[n % 2].start({ graph: list, triggerInput: [n, n], concurrency: { key: "key", limit: 5 } }),
      ),
    )
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(runs.map((_, value) => [{ value }, { value }]))

    const run = await wefts[0].start({ graph: APPROVAL, triggerInput: 7 })
    await wefts[1].decide((await waitForOpenWaits(wefts[1], run))[0].id, { approved: true })
    expect(await run.result()).toEqual({ value: 7 })
  })
})
