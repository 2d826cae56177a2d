import { expect, it } from "vitest"
import { startReferenceServer } from "../support/connections.ts"
import { graph, output, ref, tool } from "../support/graphs.ts"
import { ALLOW_LOOPBACK, startApi } from "../support/loopback-api.ts"
import { createOpenApiDocument } from "../support/openapi.ts"
import { getRejection, waitForOpenWaits } from "./wait.ts"

export function testConnections(backend) {
  it("runs the MCP reference server's tools in a graph, with a credential", async () => {
    const server = await startReferenceServer()
    const { weft } = await backend.open(ALLOW_LOOPBACK)
    await weft.credentials.set({ name: "mcp", type: "bearer", domains: [server.host], secret: "token-0123456789" })
    const operations = ["echo", "get-sum", "get-structured-content"]
    await weft.connections.set({ name: "demo", kind: "mcp", url: server.url, credential: "mcp", operations })
    const nodes = {
      weather: tool("demo__get-structured-content", { location: "Chicago" }),
      sum: tool("demo__get-sum", { a: ref("weather", "structuredContent.temperature"), b: 1000 }),
      echo: tool("demo__echo", { message: ref("sum", "text") }),
      o: output(ref("echo", "text")),
    }
    const run = await weft.start({ graph: graph(nodes) })
    expect(await run.result()).toBe("Echo: The sum of 36 and 1000 is 1036.")
    expect(new Set(server.requests.map(({ authorization }) => authorization))).toEqual(
      new Set(["Bearer token-0123456789"]),
    )
    expect(server.countSessions()).toBe(0)
  })

  it("keeps the tools that a run started with, after their connection is replaced and deleted", async () => {
    const [first, second] = [await startApi(), await startApi()]
    const { weft, restart } = await backend.open(ALLOW_LOOPBACK)
    const connect = ({ url }) =>
      weft.connections.set({
        name: "shop",
        kind: "openapi",
        document: createOpenApiDocument("", url),
        needsApproval: true,
      })
    const start = () => weft.start({ graph: graph({ refund: tool("shop__createRefund", { amount: 5 }) }) })
    await connect(first)
    const run = await start()
    const [wait] = await waitForOpenWaits(weft, run)
    await connect(second)
    await weft.connections.delete("shop")
    await restart()
    await weft.decide(wait.id, { approved: true })
    await run.result()
    expect([first.requests.map(({ body }) => body), second.requests]).toEqual([['{"amount":5}'], []])
    expect((await getRejection(start())).message).toContain('there is no tool "shop__createRefund"')
  })
}
