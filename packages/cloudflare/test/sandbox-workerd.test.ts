import { fileURLToPath } from "node:url"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { createTestHarness } from "wrangler"
import { sandboxSuite } from "../../core/test/sandbox-suite.ts"
import { startLoopbackServer } from "../../node/test/egress-server.ts"

const configPath = fileURLToPath(new URL("workers/sandbox/wrangler.json", import.meta.url))
const harness = createTestHarness({ workers: [{ configPath }] })
beforeAll(() => harness.listen())
afterAll(() => harness.close())

const bindRemoteMethod =
  (method) =>
  async (...args) => {
    const response = await harness.fetch("/", { method: "POST", body: JSON.stringify([method, ...args]) })
    return response.json()
  }

describe("in workerd", () => {
  sandboxSuite({ guard: bindRemoteMethod("guard"), tool: bindRemoteMethod("tool") })

  it("a machine runs a guard, a webhook and a local tool that is redirected", async () => {
    const port = await startLoopbackServer((request, response) => {
      if (request.url === "/old") response.writeHead(302, { location: "/new" }).end()
      else response.end(JSON.stringify({ seen: request.url }))
    })
    const origin = `http://127.0.0.1:${port}`
    const definition = {
      server: { domain: `127.0.0.1:${port}`, toolWebhookUrl: `${origin}/tools` },
      guards: { isHooked: `context.seen === "/tools/hook"` },
      tools: { hook: null, local: `async () => (await fetch("${origin}/old")).json()` },
      context: { seen: "string" },
      machine: {
        initial: "a",
        states: {
          a: { always: { target: "b", actions: "hook" } },
          b: { always: { target: "c", guard: "isHooked", actions: "local" } },
          c: { type: "final" },
        },
      },
    }
    expect(await bindRemoteMethod("machine")(definition, { allow: ["127.0.0.1"] })).toEqual({
      kind: "done",
      output: { value: "c", context: { seen: "/new" } },
    })
  })
})
