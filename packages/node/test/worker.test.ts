import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { describe, expect, it } from "vitest"
import { createEngine } from "weft-sdk/engine"
import cases from "../../../test/cases/graphs.json" with { type: "json" }
import { collectEvents } from "../../../test/conformance/cases.ts"
import { callWorkflow, publish } from "../../../test/conformance/children.ts"
import { waitUntil, getRejection, waitForStatus, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { agent, each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import {
  createRecordingTool,
  createGate,
  createTestConfig,
  IDEMPOTENT,
  hangForever,
} from "../../../test/support/host.ts"
import { openWeft, createTempDirectory, sqliteBackend } from "../../../test/support/sqlite.ts"

const ask = node("approval", { title: "Go?" })
function withDatabase(file, work) {
  using db = new DatabaseSync(file, { timeout: 5000 })
  return work(db)
}

describe("a worker", () => {
  it("needs no polling for what its own process starts, decides and cancels", async () => {
    const weft = await openWeft({}, { worker: { pollMs: 3_600_000 } })
    await publish(weft, "asks", graph({ ask }))
    const run = await weft.start({ graph: graph({ c: callWorkflow("asks") }), triggerInput: "through" })
    await weft.decide((await waitForOpenWaits(weft, run))[0].id, { approved: true })
    expect(await run.result()).toBe("through")
  })

  it("does not claim the runs of other queues, and those whose tools it lacks", async () => {
    const tools = { special: () => "done" }
    const plain = await openWeft({}, { worker: { pollMs: 5 } })
    const { database } = plain
    const client = await openWeft({ tools }, { database, worker: false })
    const lacking = await client.start({ graph: graph({ s: tool("special") }) })
    const elsewhere = await client.start({ graph: graph({ e: tool("echo") }), queue: "night" })
    await (await client.start({ graph: graph({ e: tool("echo") }) })).result()
    expect([(await lacking.status()).status, (await elsewhere.status()).status]).toEqual(["queued", "queued"])
    await openWeft({ tools }, { database })
    await openWeft({}, { database, queue: "night" })
    expect(await Promise.all([lacking.result(), elsewhere.result()])).toEqual(["done", {}])
  })

  it("completes children and waiting runs with one slot", async () => {
    const weft = await openWeft({}, { worker: { maxRuns: 1 } })
    await publish(weft, "inc", graph({ a: tool("add", { a: ref("t"), b: 1 }) }))
    await waitForOpenWaits(weft, await weft.start({ graph: graph({ ask }) }))
    const run = await weft.start({
      graph: graph({ loop: each(ref("t"), { c: callWorkflow("inc") }) }),
      triggerInput: [1, 2, 3, 4, 5, 6],
    })
    expect((await run.result()).map(({ sum }) => sum)).toEqual([2, 3, 4, 5, 6, 7])
  })

  it("caps the calls to one tool or model, across runs", async () => {
    const maxActive = { tool: 0, model: 0 }
    const active = { tool: 0, model: 0 }
    const createBusyCall = (kind) => async () => {
      maxActive[kind] = Math.max(maxActive[kind], ++active[kind])
      await new Promise((resolve) => setTimeout(resolve, 5))
      return String(active[kind]--)
    }
    const weft = await openWeft(
      { tools: { work: createBusyCall("tool") }, model: createBusyCall("model") },
      { worker: { maxCalls: { tools: { work: 3 }, models: { "*": 2 } } } },
    )
    const json = graph({ loop: each(ref("t"), { w: tool("work"), a: agent() }, { concurrency: 10 }) })
    const runs = await Promise.all([1, 2].map(() => weft.start({ graph: json, triggerInput: Array(10).fill(0) })))
    await Promise.all(runs.map((run) => run.result()))
    expect(maxActive).toEqual({ tool: 3, model: 2 })
  })

  it("lets an active call commit when it closes, starts no other, and frees the run at once", async () => {
    const inside = createGate()
    const tools = { first: createRecordingTool(inside.pass), second: createRecordingTool() }
    const weft = await openWeft({ tools }, { worker: { leaseMs: 3_600_000 } })
    const run = await weft.start({ graph: graph({ a: tool("first"), b: tool("second") }) })
    const result = getRejection(run.result())
    await inside.reached
    const closing = weft.close()
    inside.open()
    await closing
    expect([(await result).message, tools.second.calls]).toEqual([expect.stringContaining("has been closed"), []])
    expect(await getRejection(weft.listRuns())).toMatchObject({ _tag: "StorageError" })
    await (await openWeft({ tools }, { database: weft.database })).getRun(run.id).result()
    expect([tools.first.calls.length, tools.second.calls.length]).toEqual([1, 1])
  })

  it("finishes in its next poll the runs whose storage writes failed", async () => {
    const setUp = await openWeft({}, { queue: "idle" })
    const runs = await Promise.all(
      [1, 2, 3, 4].map((n) => setUp.start({ graph: graph({ e: tool("echo", { n }) }), queue: "later" })),
    )
    const worker = await openWeft({}, { database: setUp.database, worker: { pollMs: 10, takesQueue: false } })
    const { driver } = worker.db
    const batch = driver.batch.bind(driver)
    let failures = 0
    driver.batch = (statements, options) =>
      statements.length > 5 && failures++ < 3 ? Promise.reject(new Error("disk I/O error")) : batch(statements, options)
    for (const { id } of runs) worker.adopt(id)
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([1, 2, 3, 4].map((n) => ({ n })))
    expect(failures).toBeGreaterThan(3)
  })

  it("fails a run after repeated worker crashes, and lets it be resumed", async () => {
    let shouldHang = true
    const poison = createRecordingTool(() => (shouldHang ? hangForever() : "cured"), IDEMPOTENT)
    const { weft, restart } = await sqliteBackend.open({ tools: { poison } })
    const run = await weft.start({ graph: graph({ p: tool("poison") }) })
    for (let crashCount = 1; crashCount <= 11; crashCount++) {
      await waitUntil(() => expect(poison.calls).toHaveLength(crashCount))
      await restart()
    }
    expect((await getRejection(run.result())).message).toContain("died 10 times in a row")
    shouldHang = false
    expect(await (await run.resume()).result()).toBe("cured")
  })

  it("shows the operator a callback that keeps failing", async () => {
    const weft = await openWeft({ onRunComplete: () => Promise.reject(new Error("webhook is down")) })
    const run = await weft.start({ graph: graph({}) })
    await waitUntil(async () =>
      expect(await weft.listFailingCallbacks()).toMatchObject([
        { runId: run.id, error: expect.stringContaining("webhook is down") },
      ]),
    )
  })

  it("sends a listener in its own process each delta during the turn", async () => {
    const rest = createGate()
    const stream = () =>
      ReadableStream.from(
        (async function* () {
          yield { type: "text-start", id: "1" }
          for (const delta of ["One ", "two "]) yield { type: "text-delta", id: "1", delta }
          await rest.pass()
          yield { type: "text-end", id: "1" }
          yield {
            type: "finish",
            finishReason: { unified: "stop", raw: "stop" },
            usage: { inputTokens: {}, outputTokens: {} },
          }
        })(),
      )
    const model = {
      specificationVersion: "v4",
      provider: "test",
      modelId: "m",
      supportedUrls: {},
      doStream: async () => ({ stream: stream() }),
    }
    const weft = await openWeft({ getModel: () => model })
    const run = await weft.start({ graph: graph({ a: agent({ stream: true }) }) })
    const deltas = []
    for await (const event of run.events()) if (event.type === "text" && deltas.push(event.delta) === 2) rest.open()
    expect(deltas).toEqual(["One ", "two "])
    expect((await collectEvents(run)).flatMap(({ delta }) => delta ?? [])).toEqual(["One two "])
  })
})

describe("the database", () => {
  it("returns the same trace as a run in memory, although it stores each value once", async () => {
    const spec = {
      tools: { look: createRecordingTool() },
      model: [{ toolCalls: [{ name: "look", input: { q: 1 } }] }, "Found."],
    }
    const weft = await openWeft(spec)
    const nested = graph({
      rows: each(ref("t", "rows"), { cells: each(ref("item"), { a: agent({ toolIds: ["look"] }) }) }),
    })
    const timeless = cases.filter(({ graph, expect }) => !expect.error && !JSON.stringify(graph).includes('"sleep"'))
    const normalizeSteps = (steps) =>
      JSON.parse(
        JSON.stringify(steps, (key, value) =>
          ["startedAt", "finishedAt", "cursor", "attempts", "via"].includes(key) ? undefined : value,
        ),
      ).toSorted((a, b) => (a.path < b.path ? -1 : 1))
    for (const { graph, input: triggerInput } of [
      ...timeless,
      { graph: nested, input: { rows: [["a"], ["b", "c"]] } },
    ]) {
      const run = await weft.start({ graph, triggerInput })
      await collectEvents(run)
      expect(normalizeSteps(await run.steps())).toEqual(
        normalizeSteps((await createEngine(createTestConfig(spec)).run({ graph, triggerInput })).steps),
      )
    }
  })

  it("grows about twice as much for twice as many agent turns", async () => {
    async function measureBytes(turns) {
      const model = ({ turn }) => (turn < turns ? { text: "x".repeat(500), toolCalls: [{ name: "look" }] } : "Done.")
      const weft = await openWeft({ tools: { look: { sideEffect: "read", run: () => "y".repeat(500) } }, model })
      await collectEvents(await weft.start({ graph: graph({ a: agent({ toolIds: ["look"], maxSteps: 1000 }) }) }))
      return withDatabase(
        weft.database,
        (db) => db.prepare("SELECT sum(payload) AS bytes FROM dbstat WHERE name LIKE '%wf_run%'").get().bytes,
      )
    }
    expect((await measureBytes(200)) / (await measureBytes(100))).toBeCloseTo(2, 1)
  })

  it("spills large values to files, prunes them, and fails a run whose file is gone", async () => {
    const weft = await openWeft({ tools: { big: () => "x".repeat(2e6) } })
    const start = () => weft.start({ graph: graph({ b: tool("big"), ask }) })
    const [kept, damaged] = [await start(), await start()]
    await Promise.all([waitForStatus(kept, "waiting"), waitForStatus(damaged, "waiting")])
    const blobDirectory = `${weft.database}.blobs`
    expect(statSync(`${weft.database}-wal`).size).toBeLessThan(1e6)
    rmSync(join(blobDirectory, damaged.id), { recursive: true })
    for (const { id } of await weft.listWaits()) await weft.decide(id, { approved: true })
    expect((await getRejection(damaged.result())).message).toContain("missing from the blob store")
    await collectEvents(kept)
    expect(readdirSync(join(blobDirectory, kept.id))).toHaveLength(1)
    await weft.prune({ olderThanMs: 0 })
    expect(readdirSync(blobDirectory)).toEqual([])
  })

  it("may be the host's own, and is opened by several workers at once", async () => {
    const database = join(createTempDirectory(), "app.db")
    withDatabase(database, (db) =>
      db.exec("CREATE TABLE users (name); INSERT INTO users VALUES ('kept'); PRAGMA user_version = 7"),
    )
    await Promise.all([1, 2, 3].map(() => openWeft({}, { database })))
    const after = withDatabase(database, (db) =>
      db.prepare("SELECT name, user_version FROM users, pragma_user_version").get(),
    )
    expect({ ...after }).toEqual({ name: "kept", user_version: 7 })
  })

  it("waits for another process's lock", async () => {
    const weft = await openWeft()
    using other = new DatabaseSync(weft.database, { timeout: 5000 })
    other.exec("BEGIN IMMEDIATE")
    const starting = weft.start({ graph: graph({}), triggerInput: "through" })
    setTimeout(() => other.exec("COMMIT"), 100)
    expect(await (await starting).result()).toBe("through")
  })

  it("rejects a start when it is full, and its runs resume once there is space", async () => {
    const inside = createGate()
    const big = createRecordingTool(() => inside.pass().then(() => "x".repeat(100_000)), IDEMPOTENT)
    const weft = await openWeft({ tools: { big } }, { worker: { leaseMs: 300, pollMs: 10 } })
    const setMaxPageCount = (pages) => weft.db.driver.batch([{ text: `PRAGMA max_page_count = ${pages}`, params: [] }])
    const run = await weft.start({ graph: graph({ b: tool("big") }) })
    await inside.reached
    await setMaxPageCount(1)
    inside.open()
    const rejection = await getRejection(weft.start({ graph: graph({}), triggerInput: "x".repeat(100_000) }))
    expect(rejection).toMatchObject({ _tag: "StorageError", message: "Storage failed: database or disk is full" })
    expect((await run.status()).status).toBe("running")
    await setMaxPageCount(1e6)
    expect(await run.result()).toHaveLength(100_000)
    expect(await weft.listRuns()).toHaveLength(1)
  })

  it("is rejected, and left unchanged, when it is not a database or is from a newer release", async () => {
    const database = join(createTempDirectory(), "notes.db")
    expect((await getRejection(openWeft({}, { database, worker: false }))).message).toContain("start one first")
    expect(existsSync(database)).toBe(false)
    writeFileSync(database, "Some notes, in a file with an unlucky name.\n".repeat(50))
    expect((await getRejection(openWeft({}, { database }))).message).toMatch(/notes.db.*not a database/)
    expect(readFileSync(database, "utf8")).toHaveLength(2200)

    const weft = await openWeft()
    withDatabase(weft.database, (db) => db.exec("INSERT INTO wf_migration VALUES ('9999_future')"))
    expect((await getRejection(openWeft({}, { database: weft.database }))).message).toContain("newer release")
  })

  it("stores nothing for a start that is rejected", async () => {
    const weft = await openWeft()
    expect((await getRejection(weft.start({ graph: graph({}), simulat: true }))).message).toContain(
      'Did you mean "simulate"?',
    )
    expect(await getRejection(weft.start({ workflow: "nothing" }))).toMatchObject({ _tag: "NotFoundError" })
    expect(await getRejection(weft.start({ graph: graph({ x: tool("nothing") }) }))).toMatchObject({
      _tag: "GraphInvalidError",
    })
    expect(await weft.listRuns()).toEqual([])
  })
})

describe.each([
  ["workflows", (n) => graph({ e: tool("echo", { n }) }), graph({ e: tool("") })],
  ["agents", (n) => ({ modelId: "model", prompt: `Prompt ${n}`, userPrompt: "Go." }), { modelId: "", prompt: "" }],
])("%s", (kind, body, unfinished) => {
  it("have a draft and versions that never change", async () => {
    const store = (await openWeft())[kind]
    const { id, slug, versionId } = await store.create({ name: "Café order", body: body(1) })
    expect([slug, (await store.create({ name: "Café order", body: body(1) })).slug]).toEqual([
      "cafe-order",
      expect.stringMatching(/^cafe-order-/),
    ])
    expect(await getRejection(store.create({ name: "x", slug, body: body(1) }))).toMatchObject({
      _tag: "ConflictError",
    })

    const { revision } = await store.saveDraft(slug, unfinished, { revision: 1 })
    expect(await getRejection(store.saveDraft(id, body(9), { revision: 1 }))).toMatchObject({ _tag: "ConflictError" })
    expect(await getRejection(store.publish(id, unfinished))).toMatchObject({ _tag: "GraphInvalidError" })
    expect(await store.publish(id, body(2), { revision, changeNote: "Second" })).toMatchObject({ versionNumber: 2 })
    await store.saveDraft(id, body(3))
    await store.discardDraft(id)
    expect(await store.get(slug)).toMatchObject(
      JSON.parse(JSON.stringify({ draft: { body: body(2) }, latest: { versionNumber: 2, changeNote: "Second" } })),
    )
    expect((await store.getVersion(versionId)).body).toEqual(body(1))
    expect((await store.listVersions(id)).map(({ versionNumber }) => versionNumber)).toEqual([2, 1])
  })
})
