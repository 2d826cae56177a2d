import { once } from "node:events"
import { createServer } from "node:http"
import { afterAll, beforeAll } from "vitest"
import { toNodeListener } from "weft-sdk/node"
import { createWfSdkHandlers } from "weft-sdk/server"
import { config, route } from "./host.ts"
import { testRpcRoute } from "./suite.ts"

/** Runs the route's suite over HTTP. `open(config)` returns the clients of the workspaces `a` and `b`, and `close`. */
export function testRouteOnNode(open, options = () => ({})) {
  let opened
  const runtime = (req) => opened[new URL(req.url).pathname.slice(1)]
  const server = createServer(toNodeListener(createWfSdkHandlers({ ...route, config, runtime, ...options(runtime) })))
  beforeAll(async () => {
    opened = await open(config)
    await once(server.listen(0, "127.0.0.1"), "listening")
  })
  afterAll(async () => {
    server.close()
    await opened.close()
  })
  testRpcRoute((workspace) => `http://127.0.0.1:${server.address().port}/${workspace}`)
}
