import { describe, expect, it } from "vitest"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { graph, node, tool } from "../../../test/support/graphs.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

const backend = createWorkerdBackend()

/** The tables and the objects of `WF_BLOBS` that contain `text`. */
async function findText(worker, text) {
  const dump = {}
  for (const { name } of await worker.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'wf%'"))
    dump[name] = JSON.stringify(await worker.sql(`SELECT * FROM ${name}`))
  for (const key of await worker.listBucket("")) dump[key] = await worker.getObject(key)
  return Object.keys(dump).filter((name) => dump[name].includes(text))
}

async function readSnapshot(room) {
  const { webSocket } = await room.fetch("http://room/", { headers: { upgrade: "websocket" } })
  const message = Promise.withResolvers()
  webSocket.addEventListener("message", ({ data }) => message.resolve(data))
  webSocket.accept()
  return message.promise.finally(() => webSocket.close())
}

describe.each([false, true])("with isShared: %s", (isShared) => {
  it("deletes a run's rows, objects, room and instance, then the workspace, and applies retention", async () => {
    const { weft, worker, workspace, harness } = await backend.open({}, { cron: false, isShared })
    const start = async (marker) => {
      const large = `${workspace}-${marker}`.padEnd(140_000, "x")
      const run = await weft.start({
        graph: graph({ e: tool("echo", { large }), a: node("approval", { title: "?" }) }),
      })
      await waitForOpenWaits(weft, run)
      return run
    }
    const findMarker = (marker) => findText(worker, `${workspace}-${marker}`)
    const [erased, expired] = [await start("erased"), await start("expired"), await start("kept")]
    expect(await findMarker("erased")).toHaveLength(2)

    const rooms = (await harness.getWorker().getEnv())[isShared ? "SHARED_RUN_ROOM" : "RUN_ROOM"]
    const room = rooms.get(rooms.idFromName(`${workspace}/${erased.id}`))
    await room.setOutput("in the room")
    expect(await readSnapshot(room)).toContain("in the room")

    expect(await weft.deleteRuns({ runId: erased.id })).toBe(1)
    expect(await readSnapshot(room)).not.toContain("in the room")
    expect(await findMarker("erased")).toEqual([])
    expect((await getRejection(worker.instance(`${workspace}-${erased.id}`, "status"))).message).toMatch(/not.found/)

    await expired.cancel()
    await worker.scheduled(undefined, { retention: { olderThanMs: 0 } })
    expect(await findMarker("expired")).toEqual([])
    expect(await findMarker("kept")).toHaveLength(2)

    await worker.putFile("upload", `${workspace}-upload`)
    expect(await weft.deleteWorkspace(workspace)).toBe(1)
    expect(await findText(worker, workspace)).toEqual([])
    const again = await weft.start({ graph: graph({}), triggerInput: 1 })
    expect((await collectEvents(again)).at(-1).status).toBe("completed")
  })
})
