import { expect, it } from "vitest"
import { formatMessage, openTab } from "../../../test/support/chat.ts"
import { agent, graph } from "../../../test/support/graphs.ts"
import { createRecordingTool } from "../../../test/support/host.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

const backend = createWorkerdBackend({ isShared: true })

it.each([true, false])("serves useChat in a Worker (client with config: %s)", async (hasConfig) => {
  const pay = createRecordingTool(() => "paid", { needsApproval: true })
  const model = [{ text: "On it.", toolCalls: [{ name: "pay" }] }, "Paid.", "Bye."]
  const { worker } = await backend.open({ tools: { pay }, model })
  const options = { graph: graph({ a: agent({ toolIds: ["pay"], stream: true }) }), hasConfig }
  async function handler(request) {
    const { url, method, headers } = request
    const init = { method, headers: Object.fromEntries(headers), body: (await request.text()) || undefined }
    const { status, text } = await worker.chat(options, url, init)
    return new Response(text || null, { status })
  }
  await (await openTab(handler)).sendMessage({ text: "Pay" })
  const tab = await openTab(handler)
  await tab.resumeStream()
  await tab.respond(tab.listRequests()[0], true)
  await tab.waitForReply("On it.[pay output-available]Paid.")
  await tab.sendMessage({ text: "Thanks" })
  await tab.sendMessage({ text: "Thank you", messageId: tab.messages[2].id })
  expect((await tab.loadHistory()).slice(2).map(formatMessage)).toEqual(["Thank you", "Bye."])
  expect([pay.calls.length, (await openTab(handler, { user: "bob" })).messages]).toEqual([1, []])
})
