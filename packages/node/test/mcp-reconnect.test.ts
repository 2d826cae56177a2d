import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Experimental_StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import { describe, expect, it, onTestFinished } from "vitest"
import { mcpTools } from "weft-sdk/engine"
import { getRejection, waitUntil } from "../../../test/conformance/wait.ts"
import { graph, tool } from "../../../test/support/graphs.ts"
import { createGate } from "../../../test/support/host.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"

async function connect(options) {
  const connection = await mcpTools(options)
  onTestFinished(() => connection.close())
  const weft = await openWeft({ toolRegistry: new Map(Object.entries(connection.tools)) })
  const callTool = async (toolId) =>
    (await (await weft.start({ graph: graph({ call: tool(toolId) }) })).result()).content[0].text
  const listWaitKinds = async () => (await weft.listWaits()).map(({ kind }) => kind)
  return { connection, callTool, listWaitKinds }
}

/** A server with one tool, `write`. `onWrite` runs before each response. */
async function startHttpServer({ unknownSessionStatus = 404, onWrite = async (_count) => {} } = {}) {
  const sessions = new Map()
  const counts = { sessions: 0, writes: 0 }
  const http = createServer(async (request, response) => {
    const sessionId = request.headers["mcp-session-id"]
    if (sessions.has(sessionId)) return sessions.get(sessionId).handleRequest(request, response)
    if (sessionId) return response.writeHead(unknownSessionStatus).end("No valid session ID")
    const onsessioninitialized = (id) => void (counts.sessions++, sessions.set(id, transport))
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized })
    const server = new McpServer({ name: "ledger", version: "1" })
    server.registerTool("write", {}, async () => {
      await onWrite(++counts.writes)
      return { content: [{ type: "text", text: "Written." }] }
    })
    await server.connect(transport)
    await transport.handleRequest(request, response)
  })
  await once(http.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => http.close().closeAllConnections())
  const { port } = http.address()
  return { http, port, sessions, counts, transport: { type: "http", url: `http://127.0.0.1:${port}/mcp` } }
}

describe("over HTTP", () => {
  it.each([404, 400])(
    "concurrent writes share one new session after a %i, and each is made once",
    async (unknownSessionStatus) => {
      const { transport, sessions, counts } = await startHttpServer({ unknownSessionStatus })
      const { callTool } = await connect({ transport })
      sessions.clear()
      expect(await Promise.all([1, 2, 3, 4].map(() => callTool("write")))).toEqual(Array(4).fill("Written."))
      expect(counts).toEqual({ sessions: 2, writes: 4 })
    },
  )

  it("a call in flight finishes in its old session", async () => {
    const gate = createGate()
    const { transport, sessions, counts } = await startHttpServer({ onWrite: (count) => count === 1 && gate.pass() })
    const { callTool } = await connect({ transport })
    const slowCall = callTool("write")
    await gate.reached
    sessions.clear()
    await callTool("write")
    gate.open()
    expect([await slowCall, counts.writes]).toEqual(["Written.", 2])
  })

  it("a write whose response is lost awaits reconciliation, and the next call works", async () => {
    const server = await startHttpServer({ onWrite: (count) => count === 1 && server.http.closeAllConnections() })
    const { callTool, listWaitKinds } = await connect({ transport: server.transport })
    await getRejection(callTool("write"))
    expect([server.counts.writes, await listWaitKinds()]).toEqual([1, ["reconciliation"]])
    expect(await callTool("write")).toBe("Written.")
  })

  it("a call fails without a reconciliation while the server is down, and works once it is back", async () => {
    const { http, port, transport, sessions, counts } = await startHttpServer()
    const { callTool, listWaitKinds } = await connect({ transport })
    http.close().closeAllConnections()
    sessions.clear()
    // A pooled connection that the client has not seen close would make the outcome unknown.
    await waitUntil(() => expect(fetch(transport.url)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } }))
    expect(await getRejection(callTool("write"))).toMatchObject({ _tag: "ToolError" })
    await once(http.listen(port, "127.0.0.1"), "listening")
    expect([await callTool("write"), counts.writes, await listWaitKinds()]).toEqual(["Written.", 1, []])
  })

  it("close() is final", async () => {
    const { transport, counts } = await startHttpServer()
    const { connection, callTool } = await connect({ transport })
    await connection.close()
    await expect(callTool("write")).rejects.toThrow("closed by close()")
    expect(counts).toEqual({ sessions: 1, writes: 0 })
  })
})

it.each([
  ["a transport", (create) => create()],
  ["a function", (create) => create],
])(
  "over stdio, given %s, a server that exits is started again, and its write is not repeated",
  async (_name, toOption) => {
    const log = join(createTempDirectory(), "writes.log")
    const args = [fileURLToPath(new URL("../../core/test/mcp-server.ts", import.meta.url)), "--log", log]
    const transport = toOption(() => new Experimental_StdioMCPTransport({ command: process.execPath, args }))
    const { callTool, listWaitKinds } = await connect({ transport })

    const firstPid = Number(await callTool("get_pid"))
    process.kill(firstPid)
    await waitUntil(() => expect(() => process.kill(firstPid, 0)).toThrow("ESRCH"))
    const secondPid = await callTool("get_pid")
    await expect(callTool("write_and_exit")).rejects.toThrow('disconnected during the call of "write_and_exit"')
    expect(new Set([firstPid, secondPid, await callTool("get_pid")].map(Number)).size).toBe(3)
    expect([readFileSync(log, "utf8"), await listWaitKinds()]).toEqual(["write\n", ["reconciliation"]])
  },
)
