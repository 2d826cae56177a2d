import { execFileSync } from "node:child_process"
import { DatabaseSync } from "node:sqlite"
import { setTimeout as sleep } from "node:timers/promises"
import { join } from "node:path"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { Statement, toSqliteQuery } from "#internal/sql"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection, waitForOpenWaits, waitForStatus, waitUntil } from "../../../test/conformance/wait.ts"
import { each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, IDEMPOTENT } from "../../../test/support/host.ts"
import { startPooler } from "../../../test/support/pooler.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"

const LEASE_MS = 900
const worker = { leaseMs: LEASE_MS, pollMs: 10 }
const ask = node("approval", { title: "Go?" })
const postgres = usePostgres()

const blockEventLoop = (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
const query = async ({ db }, text) => (await db.driver.batch([new Statement(text, [])], { workspace: "" }))[0]

/** Calls `intercept` before each batch of `weft`. It may throw. */
function interceptBatches({ db: { driver } }, intercept) {
  const batch = driver.batch.bind(driver)
  driver.batch = async (statements, options) => {
    intercept(statements.map(({ text }) => text).join(";"))
    return batch(statements, options)
  }
}

function stepClock(ms) {
  const { now } = Date
  Date.now = () => now() + ms
  onTestFinished(() => void (Date.now = now))
}

function captureErrorLog() {
  const spy = vi.spyOn(console, "error").mockImplementation(() => {})
  onTestFinished(() => spy.mockRestore())
  return () => spy.mock.calls.map((args) => args.join(" "))
}

const BACKENDS = {
  SQLite: {
    open: openWeft,
    /** Reads without the event loop. */
    readDueAt({ database }, table) {
      using db = new DatabaseSync(database, { timeout: 5000 })
      return db.prepare(`SELECT due_at FROM ${table}`).get().due_at
    },
    async lockWrites({ database }) {
      const db = new DatabaseSync(database, { timeout: 5000 })
      db.exec("BEGIN IMMEDIATE")
      return async () => db.close()
    },
  },
  PostgreSQL: {
    open: (spec?, options?) => postgres.openWeft(spec, options),
    readDueAt({ database, schema }, table) {
      const program = `const client = new (require("pg").Client)("${database}")
        client.connect().then(() => client.query("SELECT due_at FROM ${schema}.${table}"))
          .then(({ rows }) => (console.log(rows[0].due_at), client.end()))`
      return Number(execFileSync(process.execPath, ["-e", program]))
    },
    async lockWrites({ schema }) {
      const client = await postgres.connect(schema)
      await client.query("BEGIN; SELECT 1 FROM wf_run FOR UPDATE")
      return () => client.query("COMMIT")
    },
  },
}

/** Blocks the event loop until `isDone` holds for the stored `due_at`. Returns false after 10 s. */
function blockUntil(backend, weft, table, isDone) {
  for (const deadline = Date.now() + 10_000; Date.now() < deadline; blockEventLoop(200))
    if (isDone(backend.readDueAt(weft.location, table))) return true
  return false
}

describe.each(Object.entries(BACKENDS))("a worker on %s", (_name, backend) => {
  const { open } = backend
  async function openPair(spec) {
    const weft = await open(spec, { worker })
    return [weft, await open(spec, { ...weft.location, worker })]
  }

  it("keeps its run and its callback while they block the event loop", async () => {
    const blockPastLease = (table) => {
      const expiresBy = Date.now() + LEASE_MS
      return blockUntil(backend, weft, table, (dueAt) => dueAt > expiresBy + LEASE_MS / 2)
    }
    const parse = createRecordingTool(() => blockPastLease("wf_run"))
    const renewals = []
    const onRunComplete = () => void renewals.push(blockPastLease("wf_callback"))
    const [weft] = await openPair({ tools: { parse }, onRunComplete })
    expect(await (await weft.start({ graph: graph({ p: tool("parse") }) })).result()).toBe(true)
    await waitUntil(() => expect(renewals).toEqual([true]))
    expect(await query(weft, "SELECT epoch, recoveries FROM wf_run")).toEqual([{ epoch: 1, recoveries: 0 }])
  })

  it("lets its leases expire once it has been blocked for maxBlockedMs", async () => {
    const hang = () => blockUntil(backend, weft, "wf_run", (dueAt) => dueAt < Date.now() - 100)
    const weft = await open({ tools: { hang } }, { worker: { leaseMs: 300, maxBlockedMs: 400 } })
    expect(await (await weft.start({ graph: graph({ h: tool("hang") }) })).result()).toBe(true)
  })

  it("takes over no healthy run after a write lock that outlasts the lease", async () => {
    const gate = createGate()
    const pay = createRecordingTool(() => gate.pass().then(() => "paid"))
    const wefts = await openPair({ tools: { pay } })
    const runs = await Promise.all(wefts.map((weft) => weft.start({ graph: graph({ p: tool("pay") }) })))
    await waitUntil(() => expect(pay.calls).toHaveLength(2))
    const unlock = await backend.lockWrites(wefts[0].location)
    await sleep(LEASE_MS * 1.5)
    await unlock()
    await sleep(LEASE_MS)
    gate.open()
    expect(await query(wefts[0], "SELECT epoch FROM wf_run")).toEqual([{ epoch: 1 }, { epoch: 1 }])
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(["paid", "paid"])
  })

  it("keeps a result that it cannot store, and shows why until it can", async () => {
    const readLog = captureErrorLog()
    let isFull = false
    const exportData = createRecordingTool(() => ((isFull = true), "data"))
    const weft = await open({ tools: { exportData } }, { worker })
    const client = await open({}, { ...weft.location, worker: false })
    let failureCount = 0
    interceptBatches(weft, (text) => {
      if (isFull && text.includes("INSERT INTO wf_run_step")) throw (failureCount++, new Error("no space left"))
    })
    const run = client.getRun((await weft.start({ graph: graph({ e: tool("exportData"), ask }) })).id)
    const error = "The run is waiting for storage, and has lost nothing: Storage failed: no space left"
    await waitUntil(async () => expect(await run.status()).toMatchObject({ status: "running", error }))
    await waitUntil(() => expect(failureCount).toBeGreaterThan(2))
    isFull = false
    await waitUntil(async () => expect(await run.status()).toMatchObject({ status: "waiting", error: null }))
    expect([exportData.calls.length, readLog().filter((line) => line.includes("no space left")).length]).toEqual([1, 1])
  })

  it("delivers a slow callback once, and more than one page of callbacks without a poll", async () => {
    const gate = createGate()
    const keys = []
    const onWait = (_, { key }) => (keys.push(key), gate.pass())
    const weft = await open({ onWait }, { worker: { leaseMs: LEASE_MS, pollMs: 3_600_000 } })
    await weft.start({
      graph: graph({ loop: each(ref("t"), { ask }, { concurrency: 256 }) }),
      triggerInput: Array(300).fill(0),
    })
    await waitUntil(() => expect(keys).toHaveLength(300))
    await open({ onWait }, { ...weft.location, worker })
    await sleep(LEASE_MS * 2)
    gate.open()
    await waitUntil(async () => expect(await query(weft, "SELECT id FROM wf_callback")).toEqual([]))
    expect(keys).toHaveLength(300)
  })

  it("takes over the callback of a worker that has stopped", async () => {
    const [gate, keys] = [createGate(), []]
    const first = await open({ onRunComplete: gate.pass }, { worker: { leaseMs: 300 } })
    const run = await first.start({ graph: graph({}) })
    await gate.reached
    await first.close({ graceMs: 0 })
    await open({ onRunComplete: (_, { key }) => void keys.push(key) }, { ...first.location, worker })
    await waitUntil(() => expect(keys).toEqual([`${run.id}:complete`]))
  })

  it("makes queued work due that was stored before the clock stepped back", async () => {
    const setUp = await open({}, { queue: "idle" })
    const run = await setUp.start({ graph: graph({}), triggerInput: "late", queue: "default" })
    await query(setUp, "UPDATE wf_run SET due_at = due_at + 3600000, created_at = created_at + 3600000")
    await open({}, { ...setUp.location, worker })
    expect(await run.result()).toBe("late")
  })

  it("polls once for all listeners, and each gets the events of another process", async () => {
    const weft = await open({}, { worker })
    const client = await open({}, { ...weft.location, worker: false })
    const run = client.getRun((await weft.start({ graph: graph({ ask }), triggerInput: "go" })).id)
    const [wait] = await waitForOpenWaits(weft, run)
    await waitUntil(async () => expect(await query(weft, "SELECT owner FROM wf_run")).toEqual([{ owner: null }]))
    const texts = []
    interceptBatches(client, (text) => text.includes("wf_run") && texts.push(text))
    const listeners = Array.from({ length: 20 }, () => Promise.all([collectEvents(run), run.result()]))
    const isPoll = (text) => text.includes("AS timeline")
    await waitUntil(() => expect(texts.filter(isPoll).length).toBeGreaterThan(3))
    // Each of the 40 reads once at its start, and at most once more after the first poll.
    expect(texts.filter((text) => !isPoll(text)).length).toBeLessThanOrEqual(80)
    await weft.decide(wait.id, { approved: true })
    for (const [events, output] of await Promise.all(listeners))
      expect([events.at(-1).status, output]).toEqual(["completed", "go"])
  })

  it("is not replayed for each timer of a run with a concurrency key, and yields to a run that waits for it", async () => {
    const weft = await open()
    const concurrency = { key: "tenant", limit: 1 }
    const loop = each(ref("t"), { w: node("wait", { delayMs: 10 }) }, { concurrency: 100 })
    const run = await weft.start({ graph: graph({ loop, ask }), triggerInput: Array(1500).fill(0), concurrency })
    await waitForOpenWaits(weft, run)
    const [{ epoch }] = await query(weft, "SELECT epoch FROM wf_run")
    expect(epoch).toBeLessThanOrEqual(3)
    expect(await (await weft.start({ graph: graph({}), triggerInput: "next", concurrency })).result()).toBe("next")
  })

  it("pages through waits of several kinds in order, and by run filter", async () => {
    const weft = await open()
    const json = graph({ ask, reply: node("wait", { channel: "replies" }) }, "t>ask t>reply ask>o reply>o")
    const runs = await Promise.all(["a", "b", "c"].map((subjectId) => weft.start({ graph: json, subjectId })))
    await Promise.all(runs.map((run) => waitForOpenWaits(weft, run, 2)))
    const all = await weft.listWaits()
    const ids = all.map(({ id }) => id)
    expect([ids.length, ids]).toEqual([6, ids.toSorted()])
    expect(await weft.listWaits({ after: ids[1], limit: 3, status: "all" })).toEqual(all.slice(2, 5))
    expect(await weft.listWaits({ kind: "event" })).toEqual(all.filter(({ kind }) => kind === "event"))

    const handler = weft.createHandler({ resolveContext: () => ({ runFilter: { subjectId: "b" } }) })
    const { waits } = await createInProcessWfDataClient(handler).listWaits({})
    expect(waits.map(({ runId }) => runId)).toEqual([runs[1].id, runs[1].id])
  })
})

it("finishes its payments through a PostgreSQL restart, and so do the listeners in another process", async () => {
  const readLog = captureErrorLog()
  const gate = createGate()
  const spec = { tools: { pay: createRecordingTool(() => gate.pass().then(() => "paid")) } }
  const first = await postgres.openWeft(spec, { worker })
  const second = await postgres.openWeft(spec, { ...first.location, worker })
  const client = await postgres.openWeft(spec, { ...first.location, worker: false })
  const runs = await Promise.all([first, second].map((weft) => weft.start({ graph: graph({ p: tool("pay") }) })))
  await waitUntil(() => expect(spec.tools.pay.calls).toHaveLength(2))
  await postgres.server.shutDown("SIGINT")
  const watched = runs.map(({ id }) => client.getRun(id))
  const listeners = Promise.all(
    watched.flatMap((run) => [run.result(), collectEvents(run).then((events) => events.at(-1).status)]),
  )
  gate.open()
  await sleep(LEASE_MS * 4)
  await postgres.server.start()
  expect(await listeners).toEqual(["paid", "completed", "paid", "completed"])
  expect(await query(client, "SELECT epoch FROM wf_run")).toEqual([{ epoch: 1 }, { epoch: 1 }])
  // Each worker logs up to five failures. Its upkeep and the heartbeat log their own if they run during the outage.
  expect(readLog().filter((line) => line.includes("worker will try again")).length).toBeLessThanOrEqual(10)
})

it("renews its leases through a transaction-mode pooler while the event loop is blocked", async () => {
  const parse = () => {
    const expiresBy = Date.now() + LEASE_MS
    return blockUntil(BACKENDS.PostgreSQL, weft, "wf_run", (dueAt) => dueAt > expiresBy + LEASE_MS / 2)
  }
  const database = await startPooler(postgres.server)
  const weft = await postgres.openWeft({ tools: { parse } }, { database, listen: false, worker })
  expect(await (await weft.start({ graph: graph({ p: tool("parse") }) })).result()).toBe(true)
})

it("notifies result() in another process on PostgreSQL, without a poll", async () => {
  const gate = createGate()
  const weft = await postgres.openWeft({ tools: { hold: () => gate.pass().then(() => "done") } })
  const client = await postgres.openWeft({}, { ...weft.location, worker: false })
  interceptBatches(client, (text) => {
    if (text.includes("AS timeline")) throw new Error("polling is off")
  })
  const result = client.getRun((await weft.start({ graph: graph({ h: tool("hold") }) })).id).result()
  const observer = await postgres.connect()
  const listListeners = async () =>
    (await observer.query("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND state = 'idle'")).rows
  await waitUntil(async () => expect(await listListeners()).toHaveLength(2))
  gate.open()
  expect(await result).toBe("done")
})

describe("a worker", () => {
  it("opens a locked file without blocking the event loop", async () => {
    const database = join(createTempDirectory(), "weft.db")
    using other = new DatabaseSync(database)
    other.exec("BEGIN EXCLUSIVE")
    // Only this event loop can release the lock.
    setTimeout(() => other.exec("COMMIT"), 200)
    const weft = await openWeft({}, { database })
    expect(await query(weft, "SELECT journal_mode FROM pragma_journal_mode")).toEqual([{ journal_mode: "wal" }])
  })

  it("does not time a call out while its intent waits for storage", async () => {
    captureErrorLog()
    const weft = await openWeft({ tools: { pay: () => "paid" } })
    let failureCount = 0
    interceptBatches(weft, (text) => {
      if (text.includes("INSERT INTO wf_wait") && failureCount++ < 2) throw new Error("disk I/O error")
    })
    expect(await (await weft.start({ graph: graph({ p: tool("pay", {}, { timeoutMs: 300 }) }) })).result()).toBe("paid")
  })

  it("keeps a call in flight when its inbox cannot be read", async () => {
    captureErrorLog()
    const gate = createGate()
    const weft = await openWeft({ tools: { pay: () => gate.pass().then(() => "paid") } })
    let failureCount = 0
    interceptBatches(weft, (text) => {
      if (text.startsWith("SELECT epoch FROM") && failureCount++ < 2) throw new Error("disk I/O error")
    })
    const run = await weft.start({ graph: graph({ p: tool("pay"), reply: node("wait", { channel: "replies" }) }) })
    await gate.reached
    await run.sendChannel("replies", "thanks")
    await waitUntil(() => expect(failureCount).toBeGreaterThan(2))
    gate.open()
    expect(await run.result()).toBe("thanks")
  })

  it("counts no crash for a claim that cannot load its run", async () => {
    captureErrorLog()
    const weft = await openWeft({}, { worker })
    const run = await weft.start({ graph: graph({ e: tool("echo"), first: ask, second: ask }) })
    const [wait] = await waitForOpenWaits(weft, run)
    await waitUntil(async () => expect(await query(weft, "SELECT owner FROM wf_run")).toEqual([{ owner: null }]))
    let failureCount = 0
    interceptBatches(weft, (text) => {
      if (!text.includes("UPDATE") && text.includes("FROM wf_run_entry") && ++failureCount)
        throw new Error("disk I/O error")
    })
    await weft.decide(wait.id, { approved: true })
    await waitUntil(() => expect(failureCount).toBeGreaterThan(1))
    await waitUntil(async () => expect((await run.status()).error).toContain("disk I/O error"))
    expect(await query(weft, "SELECT recoveries FROM wf_run")).toEqual([{ recoveries: 0 }])
  })

  it("executes only one run at a time that has outlived 8 workers", async () => {
    const gate = createGate()
    const tools = { hold: createRecordingTool(gate.pass, IDEMPOTENT) }
    const setUp = await openWeft({ tools }, { queue: "idle" })
    const start = (json) => setUp.start({ graph: json, queue: "default" })
    const suspects = [await start(graph({ h: tool("hold") })), await start(graph({ h: tool("hold") }))]
    await query(setUp, "UPDATE wf_run SET recoveries = 8")
    await openWeft({ tools }, { ...setUp.location, worker })
    await gate.reached
    await (await start(graph({}))).result()
    expect(tools.hold.calls).toHaveLength(1)
    gate.open()
    for (const run of suspects) await waitForStatus(run, "completed")
  })

  it("reads a response that arrived while another run blocked the event loop, before it times the call out", async () => {
    const gate = createGate()
    const tools = {
      pay: () => gate.pass().then(() => "paid"),
      parse: () => (blockEventLoop(1400), void setTimeout(() => gate.open(), 10)),
    }
    const weft = await openWeft({ tools })
    const run = await weft.start({ graph: graph({ p: tool("pay", {}, { timeoutMs: 300 }) }) })
    await gate.reached
    await weft.start({ graph: graph({ p: tool("parse") }) })
    expect(await run.result()).toBe("paid")
  })

  it("times a call out after the clock steps back", async () => {
    const gate = createGate()
    const weft = await openWeft({ tools: { hang: gate.pass } })
    const run = await weft.start({ graph: graph({ h: tool("hang", {}, { timeoutMs: 200 }) }) })
    await gate.reached
    stepClock(-3_600_000)
    expect((await getRejection(run.result()))._tag).toBe("StepTimeoutError")
  })

  it("neither times out nor takes over a call after the clock steps forward", async () => {
    const gate = createGate()
    const spec = { tools: { pay: () => gate.pass().then(() => "paid") } }
    const weft = await openWeft(spec, { worker })
    await openWeft(spec, { ...weft.location, worker })
    const run = await weft.start({ graph: graph({ p: tool("pay") }) })
    await gate.reached
    stepClock(3_600_000)
    await sleep(LEASE_MS)
    gate.open()
    expect(await query(weft, "SELECT epoch FROM wf_run")).toEqual([{ epoch: 1 }])
    expect(await run.result()).toBe("paid")
  })

  it("serves workspaces in turn under maxCalls", async () => {
    const gate = createGate()
    const work = createRecordingTool(gate.pass, IDEMPOTENT)
    const weft = await openWeft({ tools: { work } }, { worker: { maxCalls: { tools: { work: 1 } } } })
    const runs = []
    for (const [name, count] of [
      ["busy", 5],
      ["quiet", 2],
    ]) {
      const loop = each(ref("t"), { w: tool("work", { name }) }, { concurrency: 5 })
      const run = await weft.workspace(name).start({ graph: graph({ loop }), triggerInput: Array(count).fill(0) })
      await waitUntil(async () =>
        expect((await run.steps()).filter(({ nodeId }) => nodeId === "w")).toHaveLength(count),
      )
      runs.push(run)
    }
    gate.open()
    await Promise.all(runs.map((run) => run.result()))
    expect(work.calls.map(({ args }) => args.name).join(" ")).toBe("busy busy quiet busy quiet busy busy")
  })

  it("lists waits through indexes", async () => {
    const weft = await openWeft()
    const { driver } = weft.db
    const batch = driver.batch.bind(driver)
    const plans = new Set()
    using db = new DatabaseSync(weft.database)
    driver.batch = (statements, options) => {
      for (const statement of statements.filter(({ text }) => text.startsWith("SELECT * FROM wf_wait"))) {
        const { text, values } = toSqliteQuery(statement, options.workspace)
        for (const { detail } of db.prepare(`EXPLAIN QUERY PLAN ${text}`).all(...values))
          if (/^(SCAN|SEARCH) wf_/.test(detail)) plans.add(detail.replace(/.* INDEX /, ""))
      }
      return batch(statements, options)
    }
    for (const filter of [{ kind: "approval" }, { status: "all" }, { runId: "run" }]) await weft.listWaits(filter)
    await createInProcessWfDataClient(
      weft.createHandler({ resolveContext: () => ({ runFilter: { actorId: "a" } }) }),
    ).listWaits({})
    expect([...plans]).toEqual([
      "wf_wait_open (workspace=? AND kind=? AND id>?)",
      "wf_wait_kind (workspace=? AND kind=? AND id>?)",
      "wf_wait_run (run_id=?)",
      "sqlite_autoindex_wf_run_1 (id=?)",
      "wf_run_children (parent_run_id=?)",
      "wf_run_actor (workspace=? AND actor_id=?)",
    ])
  })
})
