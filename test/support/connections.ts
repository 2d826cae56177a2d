import { once } from "node:events"
import { createServer } from "node:http"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import { createServer as createReferenceServer } from "@modelcontextprotocol/server-everything/dist/server/index.js"
import { onTestFinished } from "vitest"

/** The MCP reference server on loopback, with sessions. `requests` has the headers of each request. */
export async function startReferenceServer() {
  const [transports, requests] = [new Map(), []]
  async function openSession() {
    const { server, cleanup } = createReferenceServer()
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => void transports.set(id, transport),
      onsessionclosed: (id) => void (transports.delete(id), cleanup(id)),
    })
    await server.connect(transport)
    return transport
  }
  const server = createServer(async (request, response) => {
    requests.push(request.headers)
    await (transports.get(request.headers["mcp-session-id"]) ?? (await openSession())).handleRequest(request, response)
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => server.close().closeAllConnections())
  const host = `127.0.0.1:${server.address().port}`
  return { host, url: `http://${host}/mcp`, requests, countSessions: () => transports.size }
}
