import { cpSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { chat, createHostSpec } from "./stored/threads-scenario.ts"
import { createRecordingTool } from "./support/host.ts"
import { createTempDirectory, openWeft } from "./support/sqlite.ts"

async function openFixture() {
  const [directory, pay] = [createTempDirectory(), createRecordingTool()]
  cpSync(join(import.meta.dirname, "stored/thread-fixtures/0.1.0"), directory, { recursive: true })
  const weft = await openWeft(createHostSpec(pay), { database: join(directory, "weft.sqlite") })
  const sendMessage = async (request) => (await (await weft.start({ graph: chat, ...request })).result()).text
  return { weft, pay, sendMessage }
}

it("takes a trial that 0.1.0 stored out of its thread, and frees its idempotency key", async () => {
  const { sendMessage } = await openFixture()
  expect(await sendMessage({ threadId: "mixed", triggerInput: "next", idempotencyKey: "key" })).toBe("real,next")
})

it("rejects the repeat of a call that 0.1.0 left with an unknown outcome", async () => {
  const { sendMessage, pay } = await openFixture()
  expect(await sendMessage({ threadId: "unknown", triggerInput: "Pay A" })).toBe("execution-denied")
  expect(await sendMessage({ threadId: "unknown", triggerInput: "Pay B" })).toBe("json")
  expect(pay.calls.map(({ args }) => args)).toEqual([{ order: "B" }])
})

it("restarts a run that 0.1.0 stored with the same input", async () => {
  const { weft } = await openFixture()
  const { id } = (await weft.listRuns()).find(({ label }) => label === "order")
  expect(await (await weft.getRun(id).restart()).result()).toEqual({ amount: 4000 })
})
