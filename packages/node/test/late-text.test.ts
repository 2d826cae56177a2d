// A cancellation from another process, while the worker has shown text that it has not stored.
import { describe, expect, it } from "vitest"
import { scriptedModel } from "weft-sdk"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { formatMessage } from "../../../test/support/chat.ts"
import { agent, graph } from "../../../test/support/graphs.ts"
import { createGate, hangForever } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const postgres = usePostgres()
const CHAT = graph({ a: agent({ stream: true }) })

/** Streams "First ", then "second " once `gate` opens, and never ends. */
function createModel(gate) {
  async function* generateParts() {
    yield { type: "text-delta", id: "t", delta: "First " }
    await gate.pass()
    yield { type: "text-delta", id: "t", delta: "second " }
    await hangForever()
  }
  return { ...scriptedModel(""), doStream: async () => ({ stream: ReadableStream.from(generateParts()) }) }
}

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", postgres.openWeft],
])("on %s", (_name, open) => {
  it.each(["before", "after"])("keeps the shown text once if its commit is delayed %s the database", async (phase) => {
    const [modelGate, commitGate] = [createGate(), createGate()]
    const worker = await open({ getModel: () => createModel(modelGate) }, { worker: { pollMs: 10 } })
    const client = await open({}, { ...worker.location, worker: false })
    const readReply = async () => formatMessage((await client.listThreadMessages("chat")).at(-1))
    const { driver } = worker.db
    const batch = driver.batch.bind(driver)
    driver.batch = async (statements, options) => {
      const isDelayed = /wf_guard/.test(statements[0]?.text) && JSON.stringify(statements).includes("second ")
      if (isDelayed && phase === "before") await commitGate.pass()
      const rows = await batch(statements, options)
      if (isDelayed && phase === "after") await commitGate.pass()
      return rows
    }

    const run = await worker.start({ graph: CHAT, triggerInput: "Hi", threadId: "chat" })
    const events = Array.fromAsync(run.events())
    await waitUntil(async () => expect(await readReply()).toBe("First "))
    modelGate.open()
    await commitGate.reached
    await client.getRun(run.id).cancel()
    expect((await events).flatMap(({ delta }) => delta ?? []).join("")).toBe("First second ")
    commitGate.open()
    await worker.close()

    expect(await readReply()).toBe("First second ")
    expect((await client.threadMessages("chat")).at(-1).content).toEqual([{ type: "text", text: "First second " }])
  })
})
