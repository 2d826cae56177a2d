import { describe, expect, it } from "vitest"
import { makeBlobRef } from "weft-sdk/engine"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { waitUntil, getRejection, waitForStatus, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { agent, each, graph, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createGate, IDEMPOTENT } from "../../../test/support/host.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

const backend = createWorkerdBackend()
/** Without the scheduled handler, which would hide a lost wake-up. */
const open = (spec?, options?) => backend.open(spec, { cron: false, ...options })

const buildChain = (length, make) => graph(Object.fromEntries(Array.from({ length }, (_, i) => [`n${i}`, make(i)])))
const approval = graph({ ask: node("approval", { title: "Go on?" }) })

/** What each instance used, once all have ended. */
const waitForUsage = (worker) =>
  waitUntil(async () => {
    const instances = Object.values(await worker.usage())
    expect(instances.length > 0 && instances.every(({ hasEnded }) => hasEnded)).toBe(true)
    return instances
  })

describe("cost", () => {
  async function measureCost(graph, spec = {}) {
    const { weft, worker } = await open({
      tools: { read: { run: () => 1, sideEffect: "read" } },
      onRunComplete() {},
      ...spec,
    })
    await weft.start({ graph })
    const [{ steps, waits, queries, flushes }] = await waitForUsage(worker)
    return { steps: steps.length + waits, queries: queries - flushes }
  }
  const buildCallingModel = (times) => ({
    model: ({ turn }) => (turn < times ? { toolCalls: [{ name: "read" }] } : "Done."),
  })
  /** The state reads before and after, the claim, the graph, the end and the callback. Excludes progress flushes. */
  const FIXED_QUERIES = 9

  it.each([
    ["repeatable tool calls", 20, 1, () => measureCost(buildChain(20, () => tool("read")))],
    ["unknown-outcome calls", 20, 2, () => measureCost(buildChain(20, () => tool("echo")))],
    [
      "an agent's turns and calls",
      19,
      // Each of the 10 turns reads the disabled models, unless another did within the last second.
      29 / 19,
      () => measureCost(graph({ a: agent({ toolIds: ["read"], maxSteps: 20 }) }), buildCallingModel(9)),
    ],
    ["pure nodes", 0, 0, () => measureCost(buildChain(20, () => node("transform", { expression: "1" })))],
  ])("takes N + 3 steps for %s", async (_name, n, queriesPerStep, measure) => {
    const { steps, queries } = await measure()
    expect(steps).toBe(n + 3)
    expect(queries).toBeLessThanOrEqual(n * queriesPerStep + FIXED_QUERIES)
  })
})

describe("recovery", () => {
  it("resumes after workerd is killed: no finished step again, the same winner and error, each row and chunk once", async () => {
    const [slowBranch, last] = [createGate(), createGate()]
    const tools = {
      fast: createRecordingTool(() => "fast"),
      slow: createRecordingTool(() => slowBranch.pass().then(() => "slow")),
      broken: createRecordingTool(() =>
        Promise.reject(Object.assign(new Error("No stock."), { _tag: "OutOfStock", sku: "A1" })),
      ),
      last: createRecordingTool(() => last.pass(), IDEMPOTENT),
    }
    let turns = 0
    const { weft, worker, crash } = await open({ tools, model: () => (turns++, "One two three.") })
    const nodes = {
      slow: tool("slow"),
      fast: tool("fast"),
      race: node("race"),
      say: agent({ stream: true }),
      broken: tool("broken", {}, { continueOnError: true }),
      last: tool("last"),
      o: output(ref("race")),
    }
    const run = await weft.start({ graph: graph(nodes, "t>slow>race t>fast>race race>say>broken>last>o") })
    await last.reached
    slowBranch.open()
    await waitUntil(async () =>
      expect((await run.steps()).find(({ path }) => path === "slow").status).toBe("completed"),
    )

    await crash()
    // Any message wakes it, as the scheduled handler would once the lease expires.
    await run.sendChannel("anything")
    await waitUntil(() => expect(tools.last.calls).toHaveLength(2))
    last.open()

    expect(await run.result()).toBe("fast")
    const events = await collectEvents(run)
    expect([turns, ...["fast", "slow", "broken"].map((id) => tools[id].calls.length)]).toEqual([1, 1, 1, 1])
    expect(tools.last.calls[1].key).toBe(tools.last.calls[0].key)
    expect(events.flatMap(({ delta }) => delta ?? []).join("")).toBe("One two three.")
    const ends = events.filter(({ type }) => type === "node-end").map(({ path }) => path)
    expect(ends.toSorted()).toEqual(["t", ...Object.keys(nodes)].toSorted())
    const [{ failure }] = await worker.sql("SELECT failure FROM wf_run_step WHERE path = 'broken'")
    expect(JSON.parse(failure)).toMatchObject({ _tag: "ToolError", reason: { _tag: "OutOfStock", sku: "A1" } })
    expect(Object.keys(await worker.usage())).toHaveLength(1)
  })

  it("loses no run whose instance could not be created, and no message that was not delivered", async () => {
    const { weft, worker } = await open()
    await worker.setOutages("workflow")
    const { workflowRunId } = await worker.startGraphRun({ graph: approval, triggerKind: "manual", triggerInput: 7 })
    const run = weft.getRun(workflowRunId)
    expect(await worker.usage()).toEqual({})

    await worker.setOutages()
    await worker.scheduled()
    const [wait] = await waitForOpenWaits(weft, run)
    await waitUntil(async () => expect(await worker.sql("SELECT owner FROM wf_run")).toEqual([{ owner: null }]))
    await worker.setOutages("workflow")
    await weft.decide(wait.id, { approved: true })
    expect((await run.status()).status).toBe("waiting")

    await worker.setOutages()
    await worker.scheduled()
    expect(await run.result()).toBe(7)
  })

  it("creates a new instance for a run whose instance has ended", async () => {
    const { weft, worker } = await open()
    const { workflowRunId, instanceId } = await worker.startGraphRun({ graph: approval, triggerInput: 7 })
    const run = weft.getRun(workflowRunId)
    const [wait] = await waitForOpenWaits(weft, run)
    await worker.instance(instanceId, "terminate")
    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toBe(7)
    expect(Object.keys(await worker.usage())).toEqual([instanceId, `${instanceId}-2`])
  })

  it("makes no progress while its instance is paused", async () => {
    const { weft, worker } = await open()
    const { workflowRunId, instanceId } = await worker.startGraphRun({ graph: approval, triggerInput: 7 })
    const run = weft.getRun(workflowRunId)
    const [wait] = await waitForOpenWaits(weft, run)
    await worker.instance(instanceId, "pause")
    await waitUntil(async () => expect((await worker.instance(instanceId, "status")).status).toBe("paused"))
    await weft.decide(wait.id, { approved: true })
    expect((await run.status()).status).toBe("waiting")
    await worker.instance(instanceId, "resume")
    expect(await run.result()).toBe(7)
    expect(Object.keys(await worker.usage())).toEqual([instanceId])
  })

  it("keeps a run whose code a deploy lacks, until one has it", async () => {
    const { weft, worker } = await open()
    const run = await weft.start({ graph: approval, triggerInput: 7 })
    const [wait] = await waitForOpenWaits(weft, run)
    await waitUntil(async () => expect(await worker.sql("SELECT owner FROM wf_run")).toEqual([{ owner: null }]))
    await worker.sql(`UPDATE wf_run SET needs = '["removed"]'`)
    await weft.decide(wait.id, { approved: true })
    await waitForUsage(worker)
    expect(await run.describe()).toMatchObject({ status: "waiting", error: expect.stringContaining("removed") })

    await worker.sql("UPDATE wf_run SET needs = '[]', due_at = 0")
    await waitUntil(async () => {
      await worker.scheduled()
      expect(await run.describe()).toMatchObject({ status: "completed", error: null })
    })
  })

  it("retries through a D1 outage", async () => {
    const gate = createGate()
    const slow = createRecordingTool(() => gate.pass(), IDEMPOTENT)
    const { weft, worker } = await open({ tools: { slow } })
    const run = await weft.start({ graph: graph({ a: tool("slow") }) })
    await gate.reached
    await worker.setOutages("d1")
    await run.sendChannel("anything")
    gate.open(1)
    await waitUntil(async () => expect(Object.values(await worker.usage())[0].rejectedCalls).toBeGreaterThan(0))
    await worker.setOutages()
    expect(await run.result()).toBe(1)
  })

  it("checks the input in a step when the start has no config, and resumes a failed run", async () => {
    const flaky = createRecordingTool(() => (flaky.calls.length === 1 ? Promise.reject(new Error("Not yet.")) : "ok"))
    const { weft, worker } = await open({ tools: { flaky } })
    const go = graph({ t: node("trigger", { triggerKind: "go" }), a: tool("flaky") })
    const startRun = async (input) => weft.getRun((await worker.startGraphRun(input)).workflowRunId)
    expect((await getRejection((await startRun({ graph: go, triggerInput: 1 })).result()))._tag).toBe(
      "TriggerInputError",
    )
    const unknownTool = await startRun({ graph: graph({ a: tool("nothing") }) })
    expect((await getRejection(unknownTool.result()))._tag).toBe("GraphInvalidError")
    const failed = await startRun({ graph: go, triggerInput: {} })
    await waitForStatus(failed, "failed")
    expect(await (await startRun({ resumeFromRunId: failed.id })).result()).toBe("ok")
  })

  it("fires a schedule once, however many handlers run", async () => {
    const { weft, worker } = await open()
    const trigger = node("trigger", { triggerKind: "periodic", cron: "0 0 1 1 *" })
    await weft.workflows.create({ name: "Yearly", body: graph({ t: trigger }) })
    await worker.sql("UPDATE wf_schedule SET next_at = ?", Date.UTC(2020, 0, 1))
    await Promise.all([worker.scheduled(), worker.scheduled(), worker.scheduled()])
    const runs = await worker.sql("SELECT id FROM wf_run")
    expect(runs).toHaveLength(1)
    expect(await weft.getRun(runs[0].id).result()).toEqual({ scheduledAt: expect.stringMatching(/-01-01T00:00/) })
  })

  it("fires no tick of a paused workflow, also after it is resumed", async () => {
    const { weft, worker } = await open()
    const trigger = node("trigger", { triggerKind: "periodic", cron: "0 0 1 1 *" })
    const { id } = await weft.workflows.create({ name: "Yearly", body: graph({ t: trigger }), paused: true })
    await worker.sql("UPDATE wf_schedule SET next_at = ?", Date.UTC(2020, 0, 1))
    await worker.scheduled()
    await weft.workflows.resume(id)
    await worker.scheduled()
    expect(await worker.sql("SELECT id FROM wf_run")).toEqual([])
  })

  it("fires a schedule although another part of the sweep fails", async () => {
    const { weft, worker } = await open()
    const trigger = node("trigger", { triggerKind: "periodic", cron: "0 0 1 1 *" })
    await weft.workflows.create({ name: "Yearly", body: graph({ t: trigger }) })
    await worker.sql("UPDATE wf_schedule SET next_at = ?", Date.UTC(2020, 0, 1))
    await worker.sql("ALTER TABLE wf_callback RENAME TO away")
    await worker.scheduled().catch(() => {})
    await worker.sql("ALTER TABLE away RENAME TO wf_callback")
    const runs = await worker.sql("SELECT id FROM wf_run")
    expect(runs).toHaveLength(1)
    await weft.getRun(runs[0].id).result()
  })
})

describe("tenants", () => {
  it("fires a tenant's schedules and delivers its callbacks while a callback of another hangs", async () => {
    const hanging = createGate()
    const notifiedRunIds = []
    const tenants = [
      await open({ onRunFailed: hanging.pass }),
      await open({ onRunFailed: (_ctx, { workflowRunId }) => void notifiedRunIds.push(workflowRunId) }),
    ]
    const pendingRunIds = []
    for (const { weft, worker } of tenants) {
      const run = await weft.start({ graph: graph({}) })
      await waitForUsage(worker)
      await worker.sql(
        "INSERT INTO wf_callback (id, run_id, queue, callback, due_at) VALUES (?1, ?1, 'default', 'onRunFailed', 0)",
        run.id,
      )
      pendingRunIds.push(run.id)
    }
    const { weft, worker } = tenants[1]
    const trigger = node("trigger", { triggerKind: "periodic", cron: "0 0 1 1 *" })
    await weft.workflows.create({ name: "Yearly", body: graph({ t: trigger }) })
    await worker.sql("UPDATE wf_schedule SET next_at = ?", Date.UTC(2020, 0, 1))

    const sweep = worker.scheduled(tenants.map(({ workspace }) => workspace))
    await hanging.reached
    await waitUntil(async () =>
      expect([notifiedRunIds, (await weft.listRuns()).length]).toEqual([[pendingRunIds[1]], 2]),
    )
    hanging.open()
    await sweep
    expect(await tenants[0].worker.sql("SELECT id FROM wf_callback")).toEqual([])
  })

  it("isolates two tenants that use the same idempotency key and blob key", async () => {
    const reader = graph({ read: tool("echo", { text: ref("t") }), o: output(ref("read", "text")) })
    const tenants = []
    for (const name of ["acme", "ünï/côdé & co."]) {
      const tenant = await open({ resolveBlobRef: ({ key }) => tenant.worker.getFile(key) }, { name })
      await tenant.worker.putFile("report", name.repeat(50_000))
      const run = await tenant.weft.start({
        graph: reader,
        triggerInput: makeBlobRef({ key: "report" }),
        idempotencyKey: "order-1",
      })
      tenants.push({ ...tenant, name, run })
    }
    for (const [own, other] of [tenants, tenants.toReversed()]) {
      expect(await own.run.result()).toBe(own.name.repeat(50_000))
      expect((await getRejection(own.weft.getRun(other.run.id).status()))._tag).toBe("NotFoundError")
      expect((await own.worker.startGraphRun({ graph: reader, idempotencyKey: "order-1" })).workflowRunId).toBe(
        own.run.id,
      )
      const prefix = `weft/@${encodeURIComponent(own.workspace)}/`
      expect(await own.worker.listBucket(`${prefix}values/${own.run.id}/`)).toHaveLength(2)
      await collectEvents(own.run)
      await own.weft.prune({ olderThanMs: 0 })
      expect(await own.worker.listBucket(prefix)).toEqual([`${prefix}files/report`])
    }
  })
})

describe("limits", () => {
  it("fails a run by the name of its damaged blob, and resumes it once that is restored", async () => {
    const { weft, worker, workspace, restart } = await open({
      tools: { load: () => ({ amount: 100, padding: "x".repeat(200_000) }) },
    })
    const nodes = {
      l: tool("load"),
      m: node("wait", { channel: "go" }),
      o: node("output", { source: ref("l", "amount") }),
    }
    const run = await weft.start({ graph: graph(nodes) })
    await waitForStatus(run, "waiting")
    await restart()
    const [key] = await worker.listBucket(`weft/@${workspace}/values/${run.id}/`)
    const text = await worker.getObject(key)
    await worker.putObject(key, text.replace("100", "900"))
    await run.sendChannel("go")
    expect((await getRejection(run.result())).message).toContain(`The blob "${key.split("/values/")[1]}" is damaged`)
    await worker.putObject(key, text)
    expect(await (await run.resume()).result()).toBe(100)
  })

  it("names the binding to add when a value needs a bucket", async () => {
    const { weft } = await open({ tools: { big: () => "x".repeat(200_000) } }, { bucket: false })
    const run = await weft.start({ graph: graph({ a: tool("big") }) })
    expect((await getRejection(run.result())).message).toContain('Add the binding WF_BLOBS to "r2_buckets"')
  })

  it("counts an instance's steps across its replays, and keeps a wait open across instances", async () => {
    const gate = createGate()
    const step = createRecordingTool(({ i }) => (i === 14 ? gate.pass() : i), IDEMPOTENT)
    const { weft, worker, restart } = await open({ tools: { step } }, { instanceLimits: { steps: 20 } })
    const steps = Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`n${i}`, tool("step", { i })]))
    const nodes = { ...steps, ask: node("approval", { title: "Go on?" }), both: node("aggregate") }
    const run = await weft.start({ graph: graph(nodes, `t>${Object.keys(steps).join(">")}>both>o t>ask>both`) })
    await gate.reached
    await restart()
    gate.open()
    await waitForStatus(run, "waiting")
    await weft.decide((await waitForOpenWaits(weft, run))[0].id, { approved: true })
    expect(await run.result()).toEqual([29, {}])
    const instances = await waitForUsage(worker)
    expect(instances.length).toBeGreaterThan(1)
    for (const { steps } of instances)
      expect(steps.filter((name) => name.startsWith("step:")).length).toBeLessThanOrEqual(20)
  })

  it("moves a run to a new instance when an invocation nears its quota of D1 queries", async () => {
    const { weft, worker } = await open({}, { instanceLimits: { queries: 15 } })
    const run = await weft.start({ graph: buildChain(20, (i) => tool("echo", { i })) })
    expect(await run.result()).toEqual({ i: 19 })
    for (const { maxQueries } of await waitForUsage(worker)) expect(maxQueries).toBeLessThan(25)
  })

  it("takes the items of a five-step agent through successive instances", { timeout: 600_000 }, async () => {
    const itemCount = Number(process.env.ITEM_COUNT ?? 400)
    const { weft, worker } = await open()
    const items = Array.from({ length: itemCount }, (_, i) => `item ${i}`)
    const all = each(ref("t"), { a: agent({ modelId: "local", toolIds: ["local"] }) }, { concurrency: 50 })
    const run = await weft.start({ graph: graph({ all }), triggerInput: items })
    // One request for the result could outlast the HTTP client's timeout on a busy machine.
    await expect
      .poll(async () => (await run.describe()).finishedAt, { timeout: 590_000, interval: 1000 })
      .not.toBeNull()
    expect(await run.result()).toEqual(items.map((text) => ({ text })))
    expect(await worker.localCalls()).toEqual(Array.from({ length: 2 * itemCount }, () => 1))
    // The harness fails any test in which an instance passes a limit.
    const instances = await waitForUsage(worker)
    expect(instances.length).toBeGreaterThan(1)
  })
})

it("executes a run with the Recorder and the Scheduling of the layer option", async () => {
  const { weft, worker } = await open({ tools: { read: { run: () => 1, sideEffect: "read" } } })
  await worker.useHostServices()
  const run = await weft.start({ graph: graph({ read: tool("read") }) })
  expect(await run.result()).toBe(1)
  const calls = await worker.listServiceCalls()
  const countCalls = (type) => calls.filter((call) => call === type).length
  expect(["make", "node-start", "node-end", "output"].map(countCalls)).toEqual([1, 3, 3, 1])
})
