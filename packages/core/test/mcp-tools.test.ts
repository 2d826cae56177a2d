import { fileURLToPath } from "node:url"
import { Experimental_StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio"
import { expect, it, onTestFinished } from "vitest"
import { agent, mcpTools, workflow } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"

async function connect(options = {}, serverArgs = []) {
  const args = [fileURLToPath(new URL("mcp-server.ts", import.meta.url)), ...serverArgs]
  const transport = new Experimental_StdioMCPTransport({ command: process.execPath, args })
  const server = await mcpTools({ transport, ...options })
  onTestFinished(() => server.close())
  return server.tools
}

it("an agent uses the tools of an MCP server, which are unknown-outcome whatever the server hints", async () => {
  const tools = await connect()
  expect(Object.values(tools).map(({ id, recovery }) => [id, recovery])).toEqual([
    ["add", "unknown-outcome"],
    ["ledger_post", "unknown-outcome"],
  ])
  const model = scriptedModel([{ toolCalls: [{ name: "add", input: { a: 2, b: 3 } }, { name: "ledger_post" }] }, "5"])
  const clerk = agent({ id: "clerk", input: z.string(), instructions: "Add.", model, tools })
  expect(await clerk.generate("2 + 3")).toEqual({ text: "5" })
  expect(model.calls[1].prompt.at(-1).content.map(({ output }) => output)).toMatchObject([
    { type: "content", value: [{ type: "text", text: "5" }] },
    { type: "error-text", value: "The ledger is closed." },
  ])
})

it("uses the host's settings for recovery and approval", async () => {
  const { sums_add } = await connect({ prefix: "sums_", recovery: { add: "read-only" }, needsApproval: true })
  expect(sums_add.recovery).toBe("read-only")
  const flow = workflow({ id: "add", input: z.any(), output: z.any() }).then(sums_add).commit()
  await expect(flow.run({ a: 1, b: 1 }, { approve: () => false })).rejects.toThrow("denied")
})

it("rejects a setting for a tool that the server lacks", async () => {
  await expect(connect({ needsApproval: { ad: true } })).rejects.toThrow(`has no tool "ad". Did you mean "add"?`)
})

it("rejects a result with an integer beyond 2^53 by its path", async () => {
  const { create_order } = await connect({}, ["--orders"])
  const flow = workflow({ id: "order", input: z.any(), output: z.any() }).then(create_order).commit()
  await expect(flow.run({})).rejects.toMatchObject({
    _tag: "ToolSchemaError",
    side: "output",
    message: expect.stringContaining("structuredContent.orders[0].id: the integer is beyond 2^53"),
  })
})
