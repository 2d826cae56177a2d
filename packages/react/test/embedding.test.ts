import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { createElement } from "react"
import { renderToString } from "react-dom/server"
import { expect, it, onTestFinished } from "vitest"
import { createHttpWfDataClient } from "weft-sdk/client"
import { RunProgress, WfApp, WfSdkProvider } from "weft-sdk/ui"
import { root } from "../../../test/support/cli.ts"
import { docsRoot } from "../../../test/support/docs-root.ts"
import { createTempDirectory } from "../../../test/support/sqlite.ts"
import { button, card, waitUntil, expectAccessible, openHub, openTab } from "./browser.ts"
import { bundleHost } from "./host-page.ts"
import { chain, openSupportDesk } from "./desk.ts"

it("renders on a server", () => {
  const app = createElement(WfApp, { basePath: "/", path: "", navigate() {} })
  const client = createHttpWfDataClient({ baseUrl: "/rpc" })
  expect(
    renderToString(createElement(WfSdkProvider, { client }, app, createElement(RunProgress, { runId: "r" }))),
  ).toContain("Starting…")
})

it("has no style that applies outside its root", async () => {
  const page = await openTab(undefined)
  const css = readFileSync(join(root, "dist/react/styles.css"), "utf8")
  const selectors = await page.evaluate((text) => {
    const sheet = new CSSStyleSheet()
    sheet.replaceSync(text)
    const within = ({ cssRules = [] }) => [...cssRules].flatMap((rule) => rule.selectorText ?? within(rule))
    return within(sheet)
  }, css)
  expect(selectors.length).toBeGreaterThan(100)
  expect(selectors.filter((selector) => !selector.includes(".wf-root"))).toEqual([])
})

const HOST_CSS = `body { letter-spacing: 2px; text-align: center; text-transform: uppercase; word-break: break-all }
  h1, h2, h3, p, a, dl, dt, dd, ol, ul, li, div, span, small, strong, i, code, pre, label, button, input, select, textarea,
  table, th, td, tr, nav, aside, section, article, form, details, summary, dialog, svg, path, main a, main div h1, a:link, input[type=search],
  tr:nth-child(odd), td:first-child, p:last-child, h2:first-child, li:first-child, dd:last-of-type, button:enabled, input:enabled {
    color: red; background: yellow; margin: 9px; padding: 7px; border: 3px solid; font: italic 31px serif;
    text-decoration: underline; list-style: square; min-height: 40px; float: left; opacity: 0.5; fill: blue }
  h1::before, dt::after { content: "*" }`

/** The computed style of each element of the hub, as one line. */
const listStyles = (page) =>
  page.locator(".wf-root, .wf-root *").evaluateAll((elements) => {
    const properties =
      `color background-color margin padding border font text-decoration-line list-style min-height float
      letter-spacing text-align text-transform word-break fill width height`.split(/\s+/)
    return elements.map((element) => {
      const style = getComputedStyle(element)
      const generated = ["::before", "::after"].map((pseudo) => getComputedStyle(element, pseudo).content)
      return [
        element.cloneNode().outerHTML,
        ...generated,
        ...properties.map((name) => style.getPropertyValue(name)),
      ].join("; ")
    })
  })

it("keeps its look under a host's element rules", async () => {
  const { page, client } = await openHub(openSupportDesk().config, { bypassCSP: true, reducedMotion: "reduce" })
  const graph = chain([{ id: "ask", kind: "agent", config: { modelId: "support", systemPrompt: "Help." } }])
  const { workflowId } = await client.createWorkflow({ name: "Desk", graph })
  const { runId } = await client.startRun({ workflow: workflowId })
  await waitUntil(async () => (await client.getRunStatus(runId)).status).toBe("completed")
  const screens = {
    "/workflows": () => page.locator("tbody tr").waitFor(),
    [`/runs/${runId}?node=ask`]: () => page.getByRole("heading", { name: "Input" }).waitFor(),
    [`/${workflowId}/edit`]: () =>
      card(page, "ask")
        .click()
        .then(() => page.locator(".cm-editor").first().waitFor()),
  }
  for (const [path, open] of Object.entries(screens)) {
    await page.goto(path)
    await open()
    const sheet = await page.addStyleTag({ content: HOST_CSS })
    const setEnabled = (isEnabled) => sheet.evaluate((element, value) => void (element.disabled = !value), isEnabled)
    // The page may still be loading its data, which is a difference too.
    await waitUntil(async () => {
      await setEnabled(false)
      const expected = await listStyles(page)
      await setEnabled(true)
      return (await listStyles(page))
        .flatMap((line, index) => (line === expected[index] ? [] : [expected[index], line]))
        .slice(0, 4)
    }).toEqual([])
    expect(await page.locator("body").evaluate((body) => getComputedStyle(body).letterSpacing)).toBe("2px")
  }
})

it("RunProgress renders Markdown, and stops asking about an unknown run", async () => {
  const { page, client } = await openHub(openSupportDesk({ reply: "It is **on its way** <b>now</b>" }).config, {
    bypassCSP: true,
    allowed: /404/,
  })
  const { runId } = await client.startRun({
    graph: chain([{ id: "ask", kind: "agent", config: { modelId: "support" } }]),
  })
  const methods = []
  page.on(
    "request",
    (request) => request.postDataJSON()?.params?.runId === "unknown" && methods.push(request.postDataJSON().method),
  )
  await page.clock.install()
  await page.goto("/health")
  await page.addScriptTag({
    content: await bundleHost(`<RunProgress runId="${runId}" /><RunProgress runId="unknown" />`),
  })
  await page.locator(".wf-progress strong").getByText("on its way").waitFor()
  await page.getByText("<b>now</b>").waitFor()
  await page.getByText("This could not be found.").waitFor()
  await page.clock.runFor(60_000)
  // A request that the timers had started would precede this one.
  await page.evaluate(() => fetch("/health"))
  expect(methods.toSorted((a, b) => a.localeCompare(b))).toEqual(["getRunStatus", "streamRun"])
})

it("the example host has its own router, primitives and theme, and shows a run's progress", async () => {
  const host = spawn(
    process.execPath,
    [join(docsRoot, "examples/embedded-editor/start.ts"), "0", join(createTempDirectory(), "host.db")],
    { stdio: ["ignore", "pipe", "inherit"] },
  )
  onTestFinished(() => void host.kill())
  const [url] = /http\S+/.exec(String(await once(host.stdout, "data")))
  const page = await openTab(url)
  await page.goto("/")
  await button(page, "Ask about my parcel").click()
  await page.getByText("Asking the carrier about").waitFor()
  await page.getByText("Your Walnut desk lamp").waitFor()

  await page.getByRole("link", { name: "Automation" }).click()
  await card(page, "draft").click()
  await page.locator(".cm-editor").waitFor()
  expect(await button(page, "Publish").getAttribute("class")).toContain("shop-button")
  expect(await page.locator(".wf-button, .wf-input, .wf-badge, .wf-label, .wf-checkbox").count()).toBe(0)
  expect(await page.locator(".wf-root").evaluate((element) => getComputedStyle(element).backgroundColor)).toBe(
    "rgb(255, 253, 248)",
  )
  await expectAccessible(page)
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/host.png` })
  await page.getByLabel("Dark").check()
  expect(await page.locator(".wf-root").evaluate((element) => getComputedStyle(element).backgroundColor)).toBe(
    "rgb(25, 26, 22)",
  )
  await expectAccessible(page)

  await page.getByRole("link", { name: "Activity" }).click()
  await page.getByRole("link", { name: "Support desk" }).click()
  await card(page, "reply").waitFor()
  expect(page.url()).toContain("/activity/runs/")
})

it("follows a room's socket, and continues over the event stream when that drops", async () => {
  const { page, client } = await openHub(openSupportDesk().config, { bypassCSP: true })
  const { runId } = await client.startRun({ graph: chain([{ id: "ask", kind: "approval", config: { title: "Go?" } }]) })
  const script = await bundleHost(`<RunProgress runId="${runId}" />`, { socketUrl: `(id) => "/rooms/" + id` })

  // A fake of a room, which exists only on Cloudflare.
  let room
  await page.routeWebSocket(/rooms/, (socket) => {
    room = socket
    socket.send(JSON.stringify({ type: "log", cursor: 1, data: { level: "progress", message: "Looking", ts: 1 } }))
    socket.send(JSON.stringify({ type: "answer", cursor: 2, data: "So far" }))
  })
  await page.goto("/health")
  await page.addScriptTag({ content: script })
  await waitUntil(() => page.locator(".wf-progress").textContent()).toBe("WaitingLookingSo far")

  const resumed = page.waitForRequest((request) => request.postDataJSON()?.method === "streamRun")
  await room.close()
  expect((await resumed).postDataJSON().params).toEqual({ runId, cursor: 2 })
  await client.decide({ waitId: (await client.listWaits()).waits[0].id, approved: true })
  await page.getByText("Done").waitFor()
})
