import { globSync, readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { z } from "zod"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { methods } from "../../rpc/src/methods/index.ts"
import { isReadMethod } from "../../rpc/src/values/method-names.ts"
import { openHub, waitUntil } from "./browser.ts"
import { CONTROLS, EXEMPT_METHODS } from "./controls.ts"

it("has a control for every method of the table that the UI calls to change something", () => {
  const files = globSync(`${import.meta.dirname}/../src/**/*.{ts,tsx}`)
  const source = files.map((file) => readFileSync(file, "utf8")).join("\n")
  const called = Object.keys(methods).filter(
    (name) => !isReadMethod(name) && new RegExp(String.raw`(?:[cC]lient(?:\(\))?|\n\s+)\.${name}\(`).test(source),
  )
  const covered = [...CONTROLS.flatMap((control) => control.methods), ...Object.keys(EXEMPT_METHODS)]
  expect(covered.toSorted()).toEqual(called.toSorted())
})

it("gives a double-click on each control one effect online, and none offline", { timeout: 240_000 }, async () => {
  const tools = {
    pay: createRecordingTool(() => "paid"),
    read: createRecordingTool(() => "read", { recovery: "read-only" }),
    stall: createRecordingTool(() => new Promise(() => {}), { recovery: "read-only" }),
    invalid: createRecordingTool(() => null, { outputSchema: z.string() }),
  }
  const config = {
    ...createTestConfig({ tools, model: "Done." }),
    listModels: () => [{ id: "model", label: "Model", providerId: "acme" }],
    listProviders: () => [{ id: "acme", label: "Acme", kind: "custom", apiKey: "key" }],
    fetchModelCatalog: async () => [{ id: "acme/small", modelId: "small", label: "Small" }],
    triggers: { ticket: { description: "A ticket", inputSchema: z.object({}) } },
  }
  const hub = await openHub(config, { allowed: /ERR_INTERNET_DISCONNECTED/, reducedMotion: "reduce" })
  const { page } = hub
  const countCalls = () => tools.pay.calls.length + tools.read.calls.length
  /** By request id, which the server applies once. */
  const changes = new Map()
  const pending = new Set()
  page.on("request", (request) => {
    const method = request.postDataJSON()?.method
    if (method && !isReadMethod(method)) pending.add(request)
  })
  page.on("requestfailed", (request) => pending.delete(request))
  page.on("response", (response) => {
    const request = response.request()
    if (!pending.delete(request)) return
    const { method, requestId, params } = request.postDataJSON()
    changes.set(requestId ?? params?.requestId ?? request, response.ok() ? method : `${method} failed`)
  })

  async function testOffline(control, callCount) {
    await page.context().setOffline(true)
    await control.dblclick()
    await page.getByRole("alert").getByText("The server could not be reached.").first().waitFor()
    await page.context().setOffline(false)
    await page.getByText("You are offline.").waitFor({ state: "detached" })
    await waitUntil(() => pending.size).toBe(0)
    expect([[...changes.values()], countCalls()]).toEqual([[], callCount])
    if (await page.getByRole("dialog", { name: /is still/ }).isVisible()) await page.keyboard.press("Escape")
  }

  async function testControl({ methods, open, calls = 0, isDraft = false }) {
    const control = await open(hub)
    await control.click({ trial: true })
    changes.clear()
    const callCount = countCalls()
    if (!isDraft) await testOffline(control, callCount)
    // One more click comes while the request is in flight, and one after the page has shown its result.
    await control.dblclick()
    await waitUntil(() => changes.size).toBeGreaterThanOrEqual(methods.length)
    await page.evaluate("new Promise(requestAnimationFrame)")
    await page.mouse.down({ clickCount: 3 })
    await page.mouse.up({ clickCount: 3 })
    await page.evaluate("new Promise(requestAnimationFrame)")
    await waitUntil(() => [pending.size, countCalls() - callCount]).toEqual([0, calls])
    expect([...changes.values()]).toEqual(methods)
  }

  const failures = []
  for (const control of CONTROLS) {
    await testControl(control).catch((error) => failures.push(`${control.methods[0]}: ${error.message.slice(0, 400)}`))
    await page.context().setOffline(false)
  }
  expect(failures).toEqual([])
})
