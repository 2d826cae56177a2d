import { afterAll, beforeAll, expect, it } from "vitest"
import { createTestHarness } from "wrangler"
import { waitUntil } from "../../../test/conformance/wait.ts"

const configPath = new URL("workers/own-workflow/wrangler.jsonc", import.meta.url)
const harness = createTestHarness({ workers: [{ configPath }] })
beforeAll(() => harness.listen())
afterAll(() => harness.close())

function connectToInstance(binding, id = "one") {
  const call = async (method, options?, type?) =>
    (await harness.fetch("/", { method: "POST", body: JSON.stringify({ binding, id, method, options, type }) })).json()
  const waitForState = (expected) =>
    waitUntil(async () => {
      const state = await call("status")
      expect(state).toMatchObject(expected)
      return state
    })
  return { call, waitForState }
}

it("runs the usage example of ai-sdk-cloudflare-workflow-agent", async () => {
  const { call, waitForState } = connectToInstance("AGENT_WORKFLOW")
  await call("create", { params: { prompt: "How is the weather in Oslo?" } })
  expect((await waitForState({ status: "complete" })).output).toBe("It is sunny.")
})

it("replays steps and an agent during an approval, without repeating a step or a chunk", async () => {
  const { call, waitForState } = connectToInstance("REPLAYED")
  await call("create")
  await call("send", 5, "order:paid")
  await waitForState({ seen: { isAsking: true } })
  await call("restart", { from: { name: "decision", type: "waitForEvent" } })
  await waitForState({ seen: { invocations: 2 } })
  await call("send", { approved: true }, "decision")

  const { output, seen } = await waitForState({ status: "complete" })
  expect(output).toEqual({ error: "A1", length: 2_500_000, slept: true, event: 5, silence: null, text: "Refunded." })
  expect(seen).toMatchObject({ invocations: 2, checks: 2, turns: 3 })
  expect(seen.keys.map((key) => seen.keys.indexOf(key))).toEqual([0, 0, 2])
  const text = ["text-start", "text-delta", "text-end"]
  const toolCall = ["tool-input-available", "finish-step", "tool-output-available"]
  expect(seen.chunks.map(({ type }) => type)).toEqual(
    ["start", "start-step", text, toolCall, "start-step", toolCall, "start-step", text, "finish-step", "finish"].flat(),
  )
})

it.each(["steps", "tool", "approve"])("pauses and resumes an instance that is in %s", async (stage) => {
  const { call, waitForState } = connectToInstance("PAUSED", stage)
  await call("create", { params: { pauseIn: stage } })
  await waitForState({ seen: { stage } })
  await call("pause")
  await waitForState({ status: "paused" })
  await call("resume")
  expect((await waitForState({ status: "complete" })).output).toBe("Second. Done.")
})
