import { describe, expect, it } from "vitest"
import { step, workflow } from "weft-sdk/engine"
import { z } from "zod"
import { getRejection, waitForOpenWaits, waitUntil } from "../../../test/conformance/wait.ts"
import { graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createGate, IDEMPOTENT } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const WORK = graph({ work: tool("work", { name: ref("t") }) })

/** A tool whose calls each wait until `finishOldest` reaches them. */
function createSteppedTool() {
  const [started, active] = [[], []]
  const state = { started, active, maxActiveCount: 0, finishOldest: () => active.shift().open() }
  const run = async ({ name }) => {
    const gate = createGate()
    started.push(name)
    state.maxActiveCount = Math.max(state.maxActiveCount, active.push(gate))
    await gate.pass()
  }
  const waitForStarts = (count) => waitUntil(() => expect(started).toHaveLength(count))
  return Object.assign(state, { waitForStarts, tools: { work: { ...IDEMPOTENT, run } } })
}

async function startAll(client, names) {
  const runs = []
  for (const name of names) runs.push(await client.start({ graph: WORK, triggerInput: name }))
  return runs
}

const createGreeting = (text, options = {}) => {
  const schemas = { input: z.unknown(), output: z.string() }
  return workflow({ id: "greet", ...schemas, ...options })
    .then(step({ id: text, ...schemas, execute: () => text }))
    .commit()
}

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", usePostgres().openWeft],
])("on %s", (_name, open) => {
  it("gives the next free slots to other workspaces, ahead of a backlog", async () => {
    const work = createSteppedTool()
    const weft = await open({ tools: work.tools }, { worker: { maxRuns: 3 } })
    await startAll(weft.workspace("busy"), Array(30).fill("busy"))
    await work.waitForStarts(3)
    for (const name of ["a", "z"]) await startAll(weft.workspace(name), [name])
    for (const count of [4, 5, 6]) {
      work.finishOldest()
      await work.waitForStarts(count)
    }
    expect([new Set(work.started.slice(3, 5)), work.started[5]]).toEqual([new Set(["a", "z"]), "busy"])
  })

  it("takes workspaces in turn when there are more of them than one poll reads", async () => {
    const names = Array.from({ length: 70 }, (_, i) => `tenant-${i}`)
    const started = []
    const spec = { tools: { work: { ...IDEMPOTENT, run: ({ name }) => void started.push(name) } } }
    const client = await open(spec, { worker: { takesQueue: false, maxRuns: 1 } })
    await client.close()
    const starter = await open(spec, { ...client.location, worker: false })
    for (const name of names) await startAll(starter.workspace(name), [name, name])
    await open(spec, { ...client.location, worker: { maxRuns: 1 } })
    await waitUntil(() => expect(started).toHaveLength(140))
    expect(new Set(started.slice(0, 70)).size).toBe(70)
  })

  it("keeps to maxConcurrentRuns across workers, in order, and follows a change of it", async () => {
    const work = createSteppedTool()
    const first = await open({ tools: work.tools })
    const second = await open({ tools: work.tools }, first.location)
    // This process has started a run of the workspace before the other sets its limit.
    await (await second.workspace("acme").start({ graph: graph({}) })).result()
    expect(await first.workspace("acme").setLimits({ maxConcurrentRuns: 1 })).toMatchObject({ maxConcurrentRuns: 1 })

    const runs = await startAll(second.workspace("acme"), [0])
    await work.waitForStarts(1)
    runs.push(...(await startAll(second.workspace("acme"), [1, 2, 3, 4, 5])))
    await (await first.workspace("globex").start({ graph: graph({}) })).result()
    await waitUntil(async () => {
      const [rows] = await first.db.driver.batch([
        { text: "SELECT id FROM wf_run WHERE gate = 'workspace'", params: [] },
      ])
      expect(rows).toHaveLength(5)
    })
    work.finishOldest()
    await work.waitForStarts(2)
    await runs[1].cancel()
    work.finishOldest()
    await work.waitForStarts(3)
    expect(work.started).toEqual([0, 1, 2])

    await first.workspace("acme").setLimits({ maxCostUsdPerMonth: 5 })
    expect(await second.workspace("acme").getLimits()).toMatchObject({ maxConcurrentRuns: 1, maxCostUsdPerMonth: 5 })
    await first.workspace("acme").setLimits({ maxConcurrentRuns: null })
    await work.waitForStarts(6)
    expect(await first.getLimits()).toMatchObject({ maxConcurrentRuns: null, maxCostUsdPerMonth: null })
  })

  it("does not count a run that waits, for a decision or for its child, against the limit", async () => {
    const acme = (await open()).workspace("acme")
    await acme.setLimits({ maxConcurrentRuns: 1 })
    const waiting = await acme.start({ graph: graph({ review: node("approval", { title: "Review" }) }) })
    await waitForOpenWaits(acme, waiting)
    await acme.workflows.create({ name: "Child", body: graph({}) })
    const parent = await acme.start({
      graph: graph({ call: node("workflow", { workflowId: "child" }) }),
      triggerInput: 7,
    })
    expect(await parent.result()).toBe(7)
  })

  it("has the workflows in code in every workspace, at this process's version", async () => {
    const greet = createGreeting("hello")
    const before = await open({}, { definitions: [greet] })
    expect(await (await before.workspace("a").start({ workflow: "greet" })).result()).toBe("hello")
    expect((await before.workspace("b").workflows.list()).map(({ slug }) => slug)).toEqual(["greet"])
    await expect(greet.trigger(null, { workspace: undefined })).rejects.toThrow("workspace")
    const triggered = await greet.trigger(null, { workspace: "c" })
    expect((await before.workspace("c").listRuns()).map(({ id }) => id)).toEqual([triggered.id])
    await before.workspace("b").workflows.assign("greet", "manual")
    expect(await before.listRuns()).toEqual([])
    await before.close()

    const after = await open({}, { ...before.location, definitions: [createGreeting("welcome")] })
    expect(await (await after.workspace("b").emit("manual")).result()).toBe("welcome")
  })

  it("fires a stored workflow's schedule in its own workspace", async () => {
    const weft = await open({}, { worker: { pollMs: 10 } })
    const trigger = node("trigger", { triggerKind: "periodic", cron: "0 0 1 1 *" })
    await weft.workspace("acme").workflows.create({ name: "Yearly", body: graph({ t: trigger }) })
    await weft.db.driver.batch([{ text: "UPDATE wf_schedule SET next_at = 1000", params: [] }])
    await waitUntil(async () => expect(await weft.workspace("acme").listRuns({ status: "completed" })).toHaveLength(1))
    expect(await weft.listRuns()).toEqual([])
  })

  it("rejects a name that is not a tenant's, and a start that names its workspace", async () => {
    const weft = await open()
    for (const name of [undefined, null, "", 7, "x".repeat(101)])
      expect(() => weft.workspace(name)).toThrow("workspace must be a string of 1 to 100 characters")
    expect((await getRejection(weft.start({ graph: graph({}), workspace: "acme" }))).message).toContain("workspace")
    expect((await getRejection(weft.setLimits({ maxConcurentRuns: 1 }))).message).toContain("maxConcurrentRuns")
  })
})
