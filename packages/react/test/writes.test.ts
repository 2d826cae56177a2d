import { expect, it } from "vitest"
import { z } from "zod"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { button, expectAccessible, field, openHub, waitUntil } from "./browser.ts"

const listArguments = ({ calls }) => calls.map(({ args }) => args)

async function openShop(settings, options?) {
  const inputSchema = z.object({ amount: z.number() })
  const pay = createRecordingTool(() => "receipt-1", { inputSchema, ...settings })
  const model = [{ toolCalls: [{ name: "pay", input: { amount: 40 } }] }, "The refund is paid."]
  return { pay, ...(await openHub(createTestConfig({ tools: { pay }, model }), options)) }
}

it("asks for a decision before a tool preview writes, and lists the call", async () => {
  const { page, pay } = await openShop({ needsApproval: true })
  await page.goto("/tools/pay")
  await field(page, "Amount").fill("40")
  await button(page, "Call the tool").click()
  const preview = field(page, "Preview run")
  await button(preview, "Deny").click()
  await preview.getByRole("alert").waitFor()
  expect(pay.calls).toEqual([])

  await field(page, "Amount").fill("41")
  await button(page, "Call the tool").click()
  await preview.getByText("41", { exact: true }).waitFor()
  await expectAccessible(page)
  await field(page, "Amount").fill("42")
  await button(preview, "Approve").click()
  await preview.getByText("receipt-1").waitFor()
  expect(listArguments(pay)).toEqual([{ amount: 41 }])
  await preview.getByRole("link", { name: "Open the run" }).click()
  await page.getByRole("heading", { name: "Preview of pay" }).waitFor()
})

it("asks for a decision before the playground's agent writes, and then shows its transcript", async () => {
  const { page, pay, client } = await openShop({ needsApproval: true })
  const config = { modelId: "model", prompt: "Help.", userPrompt: "Pay.", toolIds: ["pay"] }
  await client.createAgent({ name: "Payer", config })
  await page.goto("/agents/payer/edit")
  await field(page, "Really call its tools").check()
  await button(page, "Try it").click()
  await button(page, "Approve").waitFor()
  expect(pay.calls).toEqual([])
  await button(page, "Approve").click()
  await field(page, "Transcript").getByText("The refund is paid.").waitFor()
  expect(listArguments(pay)).toEqual([{ amount: 40 }])
})

it("lists the writes that Run again would repeat, and repeats them only once confirmed", async () => {
  const { page, pay, weft } = await openShop({}, { allowed: /409/ })
  const run = await weft.start({ graph: graph({ charge: tool("pay", { amount: 40 }) }) })
  await run.result()
  await page.goto(`/runs/${run.id}`)
  await button(page, "Run again").click()
  const dialog = page.getByRole("dialog")
  await button(dialog, "Run again").click()
  await field(dialog, "Pay").getByText("40").waitFor()
  expect(listArguments(pay)).toEqual([{ amount: 40 }])
  await button(dialog, "Repeat these writes").click()
  await waitUntil(() => listArguments(pay)).toEqual([{ amount: 40 }, { amount: 40 }])
})

it("sends no integer that it would have to round", async () => {
  const { page, pay, weft } = await openShop({})
  await page.goto("/tools/pay")
  await field(page, "Amount").fill("9007199254740993")
  await page.getByText("This integer is beyond 2^53 and would be rounded.").waitFor()
  await button(page, "Call the tool").click()
  await field(page, "Amount").fill("7")
  await button(page, "Call the tool").click()
  await page.getByText("receipt-1").waitFor()
  expect(listArguments(pay)).toEqual([{ amount: 7 }])

  const run = await weft.start({ graph: graph({ w: { kind: "wait", config: { channel: "chat" } } }) })
  await page.goto(`/runs/${run.id}`)
  await field(page, "Type").selectOption("number")
  await field(page, "Message on chat").fill("9007199254740993")
  await page.getByText("This integer is beyond 2^53 and would be rounded.").waitFor()
  await button(page, "Send").click()
  await field(page, "Type").selectOption("string")
  await field(page, "Message on chat").fill("9007199254740993")
  await button(page, "Send").click()
  expect(await run.result()).toBe("9007199254740993")
})
