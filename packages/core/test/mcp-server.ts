// A real MCP server on stdio, built with the official SDK.
import { appendFileSync } from "node:fs"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { z } from "zod"

const server = new McpServer({ name: "sums", version: "1.0.0" })
const inputSchema = { a: z.number(), b: z.number() }
server.registerTool("add", { description: "Adds.", inputSchema, annotations: { readOnlyHint: true } }, ({ a, b }) => ({
  content: [{ type: "text", text: String(a + b) }],
}))
server.registerTool("ledger.post", { description: "Fails." }, () => ({
  isError: true,
  content: [{ type: "text", text: "The ledger is closed." }],
}))
if (process.argv.includes("--orders")) {
  server.registerTool("create_order", { description: "Creates an order." }, () => ({
    content: [],
    structuredContent: { orders: [{ id: 2 ** 53 }] },
  }))
}
const logIndex = process.argv.indexOf("--log")
if (logIndex > 0) {
  server.registerTool("get_pid", { description: "Returns the process id." }, () => ({
    content: [{ type: "text", text: String(process.pid) }],
  }))
  server.registerTool("write_and_exit", { description: "Writes, and exits before it responds." }, () => {
    appendFileSync(process.argv[logIndex + 1], "write\n")
    process.exit(1)
  })
}
await server.connect(new StdioServerTransport())
