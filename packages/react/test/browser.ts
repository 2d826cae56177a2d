import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { expect, onTestFinished } from "vitest"
import { createHttpWfDataClient } from "weft-sdk/client"
import { launchBrowser } from "../../../scripts/browser.mjs"
import { openWeft } from "../../../test/support/sqlite.ts"
import { createHubHandler } from "../../node/src/dev/hub.ts"
import { serveWeft } from "../../node/src/server/serve.ts"

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8")

/** One for all the files of a worker. It exits when the worker does. */
let browser

/** A browser profile, whose tabs share their storage. It fails its test if anything reaches a console, apart from what `allowed` matches. */
export async function openProfile(url, allowed = /$^/, options = {}) {
  const profile = await (
    await (browser ??= launchBrowser())
  ).newContext({ baseURL: url, viewport: { width: 1440, height: 900 }, ...options })
  profile.setDefaultTimeout(Number(process.env.UI_TIMEOUT ?? 20_000))
  const consoleMessages = []
  profile.on(
    "console",
    (message) => ["error", "warning"].includes(message.type()) && consoleMessages.push(message.text()),
  )
  profile.on("weberror", (thrown) => consoleMessages.push(thrown.error().message))
  onTestFinished(async () => {
    const unexpected = consoleMessages.filter((line) => !allowed.test(line))
    await profile.close()
    expect(unexpected).toEqual([])
  })
  return profile
}

/** A tab in a profile of its own. */
export const openTab = async (url, { allowed = /$^/, ...options } = {}) =>
  (await openProfile(url, allowed, options)).newPage()

/** The hub as `weft dev` serves it, on a new SQLite file. It needs `node scripts/bundle.mjs` to have run. */
export async function serveHub(config, definitions?) {
  const weft = await openWeft(undefined, { config, definitions })
  const server = await serveWeft(weft, { port: 0, fallback: createHubHandler() })
  onTestFinished(() => server.close({ graceMs: 0 }))
  const url = new URL(server.url).origin
  return { weft, url, client: createHttpWfDataClient({ baseUrl: server.url }) }
}

/** `serveHub`, and a tab on it. */
export async function openHub(config, { definitions, ...tab } = {}) {
  const hub = await serveHub(config, definitions)
  return { ...hub, page: await openTab(hub.url, tab) }
}

export async function expectAccessible(page) {
  await page.evaluate(`void (window.axe ?? (() => { ${AXE} })())`)
  const { violations } = await page.evaluate(`axe.run({ resultTypes: ["violations"] })`)
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical")
  expect(serious.map(({ id, nodes }) => `${id} on ${page.url()}: ${nodes[0].html} ${nodes[0].failureSummary}`)).toEqual(
    [],
  )
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true })
export const field = (scope, label) => scope.getByLabel(label, { exact: true })
export const card = (page, id) => page.locator(`.react-flow__node[data-id="${id}"]`)
export const waitUntil = (read) => expect.poll(read, { timeout: 15_000 })
