import { once } from "node:events"
import { createServer } from "node:http"
import { onTestFinished } from "vitest"

/** Serves `handler` on a free loopback port until the test ends, and returns the port. */
export async function startLoopbackServer(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => {
    server.close()
    server.closeAllConnections()
  })
  return server.address().port
}
