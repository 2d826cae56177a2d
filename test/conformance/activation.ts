import { expect, it } from "vitest"
import { graph, node, output, ref } from "../support/graphs.ts"
import { getRejection, waitForOpenWaits } from "./wait.ts"

const buildYearlyGraph = (cron = "0 0 1 1 *") => graph({ t: node("trigger", { triggerKind: "periodic", cron }) })

export function testActivation(backend) {
  it("has no next run while it is paused or archived, also after a publish", async () => {
    const { workflows } = (await backend.open()).weft
    const { id } = await workflows.create({ name: "Yearly", body: buildYearlyGraph(), paused: true })
    const getNextDay = async () => {
      const { nextRunAt } = await workflows.getActivation(id)
      return nextRunAt && new Date(nextRunAt).toISOString().slice(5, 10)
    }
    expect(await workflows.getActivation(id)).toEqual({
      paused: true,
      isAutomatic: true,
      nextRunAt: null,
      assignedTriggers: [],
    })
    await workflows.resume("yearly")
    expect(await getNextDay()).toBe("01-01")
    await workflows.pause(id)
    await workflows.publish(id, buildYearlyGraph("0 0 1 7 *"))
    await workflows.update(id, { archived: true })
    await workflows.resume(id)
    expect(await getNextDay()).toBe(null)
    await workflows.update(id, { archived: false })
    expect(await getNextDay()).toBe("07-01")
  })

  it("starts a paused workflow for no event, but for a direct start", async () => {
    const { weft } = await backend.open()
    const { id } = await weft.workflows.create({ name: "Handler", body: graph({}) })
    expect((await weft.workflows.getActivation(id)).isAutomatic).toBe(false)
    await weft.workflows.assign(id, "manual")
    await weft.workflows.pause(id)
    expect(await getRejection(weft.emit("manual", 1))).toMatchObject({
      _tag: "ConflictError",
      message: 'The workflow "Handler", which is assigned to the trigger "manual", is paused.',
    })
    expect(await weft.emitAll("manual", 2, { idempotencyKey: "event" })).toEqual([])
    expect(await (await weft.start({ workflow: id, triggerInput: 3 })).result()).toBe(3)
    await weft.workflows.resume(id)
    expect(await (await weft.emit("manual", 4)).result()).toBe(4)
    expect(await weft.listRuns()).toHaveLength(2)
  })

  it("deletes a workflow once nothing calls it, and its runs continue under its name", async () => {
    const { weft } = await backend.open()
    const { workflows } = weft
    const callee = await workflows.create({ name: "Callee", body: graph({}) })
    const body = graph({
      ask: node("approval", { title: "Continue?" }),
      call: node("workflow", { workflowId: "callee" }),
      o: output(ref("t")),
    })
    const caller = await workflows.create({ name: "Caller", body })
    const run = await weft.start({ workflow: caller.id, triggerInput: "kept" })
    const [wait] = await waitForOpenWaits(weft, run)

    await workflows.publish(caller.id, graph({}))
    await workflows.saveDraft(caller.id, body)
    expect((await getRejection(workflows.delete(callee.id))).message).toBe(
      'The workflow "Callee" cannot be deleted: it is used by the workflow "Caller".',
    )
    await workflows.assign(caller.id, "manual")
    await workflows.delete(caller.id)
    await workflows.delete("callee")
    expect([
      await workflows.list(),
      await workflows.get(caller.id),
      await workflows.getVersion(caller.versionId),
    ]).toEqual([[], undefined, undefined])
    for (const start of [() => weft.start({ workflow: caller.id }), () => weft.emit("manual")])
      expect((await getRejection(start()))._tag).toBe("NotFoundError")
    expect((await workflows.create({ name: "Caller", body: graph({}) })).slug).toBe("caller")

    await weft.decide(wait.id, { approved: true })
    expect(await run.result()).toBe("kept")
    expect(await run.describe()).toMatchObject({ workflowName: "Caller", workflowSlug: "caller" })
  })
}
