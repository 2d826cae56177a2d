// Each race runs twice: as shipped, where its invariant must hold, and with the locks removed, where it must break.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { RunStore, SERVICES } from "#internal/sql"
import { readDashboard } from "#internal/sql/features"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { graph } from "../../../test/support/graphs.ts"
import { usePostgres } from "../../../test/support/postgres.ts"

const postgres = usePostgres()
const GRAPH = graph({})
const HOUR_MS = 3_600_000
const createLease = (until = Date.now() + HOUR_MS) => ({ owner: crypto.randomUUID(), until })

function removeLocks({ db: { driver } }) {
  const batch = driver.batch.bind(driver)
  const unlock = (statement) => ({ ...statement, text: statement.text.replace(" FOR UPDATE SKIP LOCKED", "") })
  driver.batch = async (statements, options) => {
    if (!statements.every(({ text }) => /^\s*select/i.test(text)))
      return batch(statements.map(unlock), { ...options, locks: {} })
    const results = []
    for (const statement of statements) results.push(...(await batch([statement], options)))
    return results
  }
}

/** Two clients with connections of their own, and the means to stop `first` inside a transaction. */
async function openRace(hasLocks) {
  const { location } = await postgres.openWeft({}, { queue: "unused", worker: { takesQueue: false } })
  const admin = await postgres.connect(location.schema)
  const query = async (text, ...values) => (await admin.query(text, values)).rows
  const openClient = async (name) => {
    const database = `${location.database}?application_name=${name}`
    const weft = await postgres.openWeft({}, { ...location, database, worker: false })
    if (!hasLocks) removeLocks(weft)
    const { context } = weft[SERVICES]
    const run = (effect) => Effect.runPromise(Effect.provideContext(effect, context))
    const store = new Proxy(Context.get(context, RunStore), {
      get:
        (operations, name) =>
        (...args) =>
          run(operations[name](...args)),
    })
    return { weft, run, store, claim: (id, lease = createLease()) => store.claimRun(id, lease, Date.now() + 1000) }
  }
  const [first, second] = [await openClient("first"), await openClient("second")]
  const countBlocked = async () =>
    Number((await query("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted"))[0].count)

  /**
   * Stops `pausedOperation` after it writes to `table`, or before its commit. Then runs `otherOperation` until that ends
   * or waits for a lock, lets both finish, and returns their results or errors.
   */
  async function interleave({ table, beforeCommit = true }, pausedOperation, otherOperation) {
    await admin.query(`CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
      CREATE CONSTRAINT TRIGGER pause AFTER INSERT OR UPDATE ON ${table} ${beforeCommit ? "INITIALLY DEFERRED" : ""}
        FOR EACH ROW WHEN (current_setting('application_name') = 'first') EXECUTE FUNCTION pause();
      SELECT pg_advisory_lock(1)`)
    const paused = pausedOperation().catch((error) => error)
    await waitUntil(async () => expect(await countBlocked()).toBe(1))
    let hasEnded = false
    const other = otherOperation()
      .catch((error) => error)
      .finally(() => (hasEnded = true))
    await waitUntil(async () => expect(hasEnded || (await countBlocked()) > 1).toBe(true))
    await admin.query("SELECT pg_advisory_unlock(1)")
    return Promise.all([paused, other])
  }

  const start = async (options = {}) => (await second.weft.start({ graph: GRAPH, ...options })).id
  const readRun = async (id) => (await query("SELECT * FROM wf_run WHERE id = $1", id))[0]
  return { first, second, query, countBlocked, interleave, start, readRun }
}

const sendMessage = (client, runId, json) =>
  client.store.sendMessage(runId, { address: "channel:c", json, audit: { action: "message", details: {} } }, Date.now())
const finishRun = (client, claim) =>
  client.store.commitChanges(claim, [{ type: "finish", status: "completed", failedItems: 0, at: Date.now() }])

async function claimTogether({ first, second, interleave, start }, options) {
  const ids = [await start(options), await start(options)]
  const claims = await interleave(
    { table: "wf_run" },
    () => first.claim(ids[0]),
    () => second.claim(ids[1]),
  )
  return claims.filter((claim) => claim !== undefined).map(({ epoch }) => epoch)
}

async function reserveTogether({ first, second, interleave, query }, spender, month) {
  const reserve = (client) => () => client.store.reserveBudget(spender, month, { tokens: 10, costUsd: 0.6 })
  const results = await interleave({ table: "wf_budget" }, reserve(first), reserve(second))
  const [{ cost_usd: costUsd }] = await query("SELECT cost_usd FROM wf_budget")
  return { reservations: results.filter((result) => result !== undefined).length, costUsd }
}

/** `play` returns `expected` with the locks, and `broken` without them. */
const RACES = {
  "a stale worker's commit and a takeover": {
    expected: ["step"],
    broken: [],
    async play({ first, second, interleave, start }) {
      const id = await start()
      const stale = await first.claim(id, createLease(0))
      const change = { type: "appendEntry", cursor: 1, entry: { key: "step", attempts: 1, at: 1, value: 1 } }
      const [committed, claim] = await interleave(
        { table: "wf_run_entry" },
        () => first.store.commitChanges(stale, [change]),
        () => second.claim(id),
      )
      expect(committed).not.toBeInstanceOf(Error)
      return claim.entries.map(({ key }) => key)
    },
  },

  "two reservations from one run's budget": {
    expected: { reservations: 1, costUsd: 0.6 },
    broken: { reservations: 2, costUsd: 1.2 },
    play: (race) => reserveTogether(race, { budget: { id: "run", maxCostUsd: 1 } }, undefined),
  },

  "two reservations from a workspace's month": {
    expected: { reservations: 1, costUsd: 0.6 },
    broken: { reservations: 2, costUsd: 1.2 },
    async play(race) {
      await race.second.weft.setLimits({ maxCostUsdPerMonth: 1 })
      return reserveTogether(race, {}, "2030-01")
    },
  },

  "two messages that commit out of order": {
    expected: [1, 2],
    broken: [2],
    async play({ first, second, interleave, start }) {
      const runId = await start()
      const received = []
      const read = async () =>
        received.push(...(await second.store.readInbox({ runId, epoch: 0 }, received.at(-1)?.id ?? 0)))
      await interleave(
        { table: "wf_message", beforeCommit: false },
        () => sendMessage(first, runId, "1"),
        () => sendMessage(second, runId, "2").then(read),
      )
      await read()
      return received.map(({ payload }) => payload)
    },
  },

  "a message and the suspension of its run": {
    expected: "due",
    broken: "asleep",
    async play({ first, second, interleave, start, readRun }) {
      const id = await start()
      const claim = await second.claim(id)
      const suspend = { type: "suspend", wakeAt: undefined, lastMessageId: 0, at: Date.now() }
      await interleave(
        { table: "wf_message" },
        () => sendMessage(first, id, "1"),
        () => second.store.commitChanges(claim, [suspend]),
      )
      return (await readRun(id)).due_at === null ? "asleep" : "due"
    },
  },

  "two decisions on one approval": {
    expected: 1,
    broken: 2,
    async play({ first, second, interleave, start, query }) {
      const claim = await second.claim(await start())
      await second.store.commitChanges(claim, [
        { type: "openWait", wait: { id: "wait", key: "a", request: { kind: "approval" } }, at: 1 },
      ])
      await interleave(
        { table: "wf_message", beforeCommit: false },
        () => first.weft.decide("wait", { approved: true }),
        () => second.weft.decide("wait", { approved: false }),
      )
      return (await query("SELECT id FROM wf_message")).length
    },
  },

  "two claims under one concurrency key": {
    expected: [1],
    broken: [1, 1],
    play: (race) => claimTogether(race, { concurrency: { key: "account", limit: 1 } }),
  },

  "two claims under a workspace's limit": {
    expected: [1],
    broken: [1, 1],
    play: (race) => race.second.weft.setLimits({ maxConcurrentRuns: 1 }).then(() => claimTogether(race)),
  },

  "a blocked claim and the end of the run that blocks it": {
    expected: null,
    broken: "key",
    async play({ first, second, interleave, start, readRun }) {
      const options = { concurrency: { key: "account", limit: 1 } }
      const [claim, blockedId] = [await second.claim(await start(options)), await start(options)]
      await interleave(
        { table: "wf_run" },
        () => first.claim(blockedId),
        () => finishRun(second, claim),
      )
      return (await readRun(blockedId)).gate
    },
  },

  "two starts in one thread": {
    expected: { leasedCount: 1, depths: [0, 1] },
    // The thread's row still orders the commits, but neither message follows the other.
    broken: { leasedCount: 1, depths: [0, 0] },
    async play({ first, second, interleave, start, query }) {
      await finishRun(second, await second.claim(await start()))
      const request = { graph: GRAPH, threadId: "thread" }
      const [{ id }] = await interleave(
        { table: "wf_run" },
        () => first.weft.start(request),
        async () => second.claim(await start(request)),
      )
      await second.claim(id)
      const messages = await query("SELECT depth FROM wf_thread_message ORDER BY depth")
      const leased = await query("SELECT id FROM wf_run WHERE owner IS NOT NULL")
      return { leasedCount: leased.length, depths: messages.map(({ depth }) => Number(depth)) }
    },
  },

  "a cancel and the insertion of a child": {
    expected: "cancelled",
    broken: "queued",
    async play({ first, second, interleave, start, readRun }) {
      const claim = await first.claim(await start())
      const child = { ...claim.run, id: "child", parentRunId: claim.run.id }
      await interleave(
        { table: "wf_run" },
        () => first.store.commitChanges(claim, [{ type: "createChild", child }]),
        () => second.weft.getRun(claim.run.id).cancel(),
      )
      return (await readRun("child")).status
    },
  },

  "two claims of one callback": {
    expected: 1,
    broken: 2,
    async play({ first, second, interleave, start }) {
      const claim = await second.claim(await start())
      await second.store.commitChanges(claim, [{ type: "enqueueCallback", id: "callback", callback: "onWait", at: 1 }])
      const claimAll = (client) => () => client.store.claimCallbacks({ runId: claim.run.id }, Date.now())
      return (await interleave({ table: "wf_callback" }, claimAll(first), claimAll(second))).flat().length
    },
  },

  "two workers that poll together": {
    expected: 2,
    broken: 1,
    async play({ first, second, interleave, start }) {
      await Promise.all([start(), start()])
      const filter = { queue: "default", rootRunIds: [], toolIds: [], owner: "", leasedRunIds: [] }
      const reserve = (client) => () => client.store.reserveDueRuns(filter, new Map([["", 1]]), Date.now() + 1000)
      return new Set(
        (await interleave({ table: "wf_run" }, reserve(first), reserve(second))).flat().map(({ id }) => id),
      ).size
    },
  },

  "two saves of one draft revision": {
    expected: [2, "ConflictError"],
    broken: [2, 3],
    async play({ first, second, interleave }) {
      const { id } = await second.weft.workflows.create({ name: "Flow", body: GRAPH })
      const save = (client) => () => client.weft.workflows.saveDraft(id, GRAPH, { revision: 1 })
      return (await interleave({ table: "wf_workflow_draft" }, save(first), save(second))).map(
        (result) => result._tag ?? result.revision,
      )
    },
  },

  "two publications of one definition at startup": {
    expected: [2, 2],
    broken: [2, 2, 3],
    async play({ first, second, interleave, query }) {
      const ensure = (client, body) => () => client.weft.workflows.ensure({ slug: "flow", name: "Flow", body })
      await ensure(second, GRAPH)()
      const changed = graph({ wait: { kind: "passthrough" } })
      const results = await interleave(
        { table: "wf_workflow_version" },
        ensure(first, changed),
        ensure(second, changed),
      )
      const extra = await query(
        "SELECT version_number::int AS number FROM wf_workflow_version WHERE version_number > 2",
      )
      return [...results.map(({ versionNumber }) => versionNumber), ...extra.map(({ number }) => number)]
    },
  },

  "two rollups of the dashboard": {
    expected: 1,
    broken: 2,
    async play({ first, second, interleave, start, query }) {
      await finishRun(second, await second.claim(await start()))
      // The rollup passes only runs whose id is minutes old.
      await query("UPDATE wf_run SET id = '0001'")
      const read = (client) => () => client.run(readDashboard({}))
      await interleave({ table: "wf_run_sum" }, read(first), read(second))
      return (await read(second)()).totals.counts.runs
    },
  },

  "an event page and a commit to two of its tables": {
    expected: 3,
    broken: 1,
    async play({ first, countBlocked, start, query }) {
      const id = await start()
      const readEvents = (cursor) => Array.fromAsync(first.weft.getRun(id).events({ follow: false, cursor }))
      await query("BEGIN")
      await query("LOCK TABLE wf_run_log")
      const page = readEvents(0)
      await waitUntil(async () => expect(await countBlocked()).toBe(1))
      await query(
        `INSERT INTO wf_run_step (run_id, path, cursor, node_id, node_kind, sequence, status, announced, started_at, finished_at)
          VALUES ($1, 't', 2, 't', 'trigger', 0, 'completed', FALSE, 1, 1)`,
        id,
      )
      await query(`INSERT INTO wf_run_log (run_id, cursor, events) VALUES ($1, 3, '[{"type":"log","ts":1}]')`, id)
      await query("COMMIT")
      const events = await page
      return events.length + (await readEvents(events.at(-1)?.cursor ?? 0)).length
    },
  },
}

describe.each(Object.entries(RACES))("%s", (_name, race) => {
  it("keeps its invariant", async () => expect(await race.play(await openRace(true))).toEqual(race.expected))
  it("breaks it without the lock", async () => expect(await race.play(await openRace(false))).toEqual(race.broken))
})
