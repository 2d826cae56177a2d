import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { createHttpWfDataClient } from "weft-sdk/client"
import { createTestHarness } from "wrangler"
import { root } from "../../../test/support/cli.ts"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { button, field, openTab, waitUntil } from "./browser.ts"
import { bundleHost } from "./host-page.ts"

const harness = createTestHarness({ workers: [{ configPath: join(root, "packages/rpc/test/worker/wrangler.jsonc") }] })
let origin

beforeAll(async () => {
  ;({ origin } = (await harness.listen()).url)
  await harness.fetch("/migrate")
})
afterAll(() => harness.close())

it("follows a run over its room's socket in workerd, across an eviction of the room", async () => {
  const client = createHttpWfDataClient({ baseUrl: `${origin}/a` })
  const look = { ...tool("echo"), informUser: { mode: "static", note: "Looking it up" } }
  const nodes = { ask: node("approval", { title: "Go on?" }), look, say: agent({ stream: true }) }
  const { runId } = await client.startRun({ graph: graph(nodes, "t>ask ask?yes>look>say>o") })
  await waitUntil(async () => (await client.getRunStatus(runId)).status).toBe("waiting")

  const page = await openTab(origin)
  const [methods, messageTypes] = [new Set(), new Set()]
  page.on("request", (request) => methods.add(request.postDataJSON()?.method))
  page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => messageTypes.add(JSON.parse(payload).type)),
  )
  await page.goto("/page")
  await page.addStyleTag({ path: join(root, "dist/react/styles.css") })
  const jsx = `<RunProgress runId="${runId}" /><div style={{ height: 700 }}><RunViewer runId="${runId}" /></div>`
  await page.addScriptTag({ content: await bundleHost(jsx, { baseUrl: "/a", socketUrl: `(id) => "/a?socket=" + id` }) })
  await page.getByText("Live", { exact: true }).waitFor()

  await harness.getWorker().evictDurableObject("RunRoom", { name: `a/${runId}`, webSockets: "hibernate" })
  await button(field(page, "Go on?"), "Approve").click()
  await page.locator('[data-run-status="completed"]').waitFor()
  const { output } = await client.getRunStatus(runId)
  // Only events carry a progress line, and the answer of a run whose output is an object.
  await waitUntil(() => page.locator(".wf-progress").textContent()).toBe(`DoneLooking it up${output.text}`)
  await page.getByRole("treeitem", { name: /^Turn 1/ }).waitFor()
  expect([...messageTypes]).toEqual(expect.arrayContaining(["answer", "status"]))
  expect(methods).not.toContain("streamRun")
})
