// `examples/nextjs` with the packed SDK, in a directory outside the repository, as a user would have it.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, existsSync, globSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest"
import { step, workflow } from "weft-sdk"
import { createWeft } from "weft-sdk/node"
import { z } from "zod"
import { launchBrowser } from "../scripts/browser.mjs"
import { waitUntil } from "./conformance/wait.ts"
import { exec, root } from "./support/cli.ts"

const cwd = mkdtempSync(join(tmpdir(), "weft-nextjs-"))
const next = join(cwd, "node_modules/next/dist/bin/next")
// The variables that `npm test` and Vitest set would point npm at this repository, and Next.js at a test mode.
const inheritedNames = Object.keys(process.env).filter((name) =>
  /^(npm_(config_local_prefix|package_|lifecycle_)|NODE_ENV$|DATABASE_URL$)/.test(name),
)
const env = { ...Object.fromEntries(inheritedNames.map((name) => [name, undefined])), NEXT_TELEMETRY_DISABLED: "1" }
const COUNT = Array.from({ length: 60 }, (_, index) => index + 1).join(" ")
// The example needs no config. This one omits what the test would not use. The server stays minified, which is what
// makes its bundles incompatible.
const NEXT_CONFIG = `export default (phase) => phase === "phase-production-server" ? {} : {
  experimental: {
    turbopackMinify: { server: phase === "phase-production-build", client: false },
    turbopackSourceMaps: false,
    turbopackInputSourceMaps: false,
    turbopackFileSystemCacheForBuild: false,
    turbopackFileSystemCacheForDev: false,
  },
}`
/** A route that passes the Weft of the instrumentation bundle to its own bundle's copy of the SDK. */
const FOREIGN_ROUTE = `import { createWfSdkHandlers } from "weft-sdk/server"
import { weft } from "../../../lib/weft"
export async function POST(req: Request) {
  let message = ""
  const onError = ({ err }: { err: unknown }) => void (message = String(err))
  await createWfSdkHandlers({ config: {}, runtime: () => weft, resolveContext: () => ({}), onError })(req)
  return new Response(message)
}`

async function runCommand(file, ...args) {
  const { code, stdout, stderr } = await exec(file, args, { cwd, env })
  expect(code, stdout + stderr).toBe(0)
  return stdout + stderr
}

async function startServer(command, database) {
  const server = spawn(process.execPath, [next, command, "--hostname", "127.0.0.1", "--port", "0"], {
    cwd,
    env: { ...process.env, ...env, DATABASE_URL: database, NO_COLOR: "1" },
    detached: true,
  })
  let log = ""
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (text) => (log += text))
  const exited = once(server, "exit")
  const stop = async () => {
    if (server.exitCode === null && server.signalCode === null) process.kill(-Number(server.pid), "SIGKILL")
    await exited
  }
  onTestFinished(stop)
  await waitUntil(() => expect(log).toContain("Ready"))
  return { url: /http:\/\/127\.0\.0\.1:\d+/.exec(log)[0], stop, getLog: () => log }
}

/** Stores runs of `report` from outside, so that any worker in the server may claim them, and returns their outputs. */
async function runReports(database, count) {
  const schemas = { input: z.object({}), output: z.string() }
  const report = workflow({ id: "report", ...schemas })
    .then(step({ id: "write", ...schemas, execute: () => "This process has no worker." }))
    .commit()
  await using weft = await createWeft({ database: join(cwd, database), worker: false, definitions: [report] })
  const outputs = []
  for (let index = 0; index < count; index++) outputs.push(await (await weft.trigger(report, {})).result())
  return outputs
}

beforeAll(async () => {
  cpSync(join(root, "examples/nextjs"), cwd, {
    recursive: true,
    filter: (path) => !/nextjs.(node_modules|\.next|weft)/.test(path),
  })
  writeFileSync(join(cwd, "next.config.mjs"), NEXT_CONFIG)
  mkdirSync(join(cwd, "app/api/foreign"))
  writeFileSync(join(cwd, "app/api/foreign/route.ts"), FOREIGN_ROUTE)
  await runCommand("npm", "pack", root, "--ignore-scripts")
  const [tarball] = globSync("*.tgz", { cwd })
  await runCommand("npm", "install", `./${tarball}`, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")
}, 300_000)
afterAll(() => rm(cwd, { recursive: true, force: true, maxRetries: 5 }))

it("serves a chat and the hub to two tenants from a production build", { timeout: 400_000 }, async () => {
  expect(await runCommand(process.execPath, next, "build")).not.toMatch(/warning/i)
  expect(existsSync(join(cwd, "weft.db"))).toBe(false)
  const { url, getLog, stop } = await startServer("start", "start.db")
  const browser = await launchBrowser()
  onTestFinished(() => browser.close())
  const pageErrors = []
  async function signIn(tenant) {
    const page = await browser.newPage()
    page.on("pageerror", (error) => pageErrors.push(error.message))
    await page.goto(url)
    await page.getByRole("button", { name: `Sign in to ${tenant}` }).click()
    await page.getByRole("heading", { name: `${tenant}: 0 runs` }).waitFor()
    return page
  }
  const page = await signIn("acme")
  const click = (name) => page.getByRole("button", { name, exact: true }).last().click()
  const listTexts = () => page.locator("article p").allTextContents()
  const waitForTexts = (...texts) =>
    waitUntil(async () => expect((await listTexts()).slice(-texts.length)).toEqual(texts))
  async function sendMessage(text) {
    await page.getByLabel("Message").fill(text)
    await click("Send")
  }

  await page.getByRole("link", { name: "New chat" }).click()
  await sendMessage("Hello")
  await waitForTexts("Hello", "Reply 1. You have said: Hello")
  await sendMessage("Book it")
  await waitForTexts('Allow book_table {"guests":4}? ApproveDeny')
  await click("Approve")
  await waitForTexts("Book it", "book_table: output-available", "Your table is booked.")

  await sendMessage("Count")
  await page.getByText(/^1 2 3/).waitFor()
  await page.reload()
  await waitForTexts("Your table is booked.", "Count", COUNT)
  await click("Edit")
  await sendMessage("Bye")
  await waitForTexts("Your table is booked.", "Bye", "Reply 2. You have said: Hello, Book it, Bye")
  await click("Regenerate")
  await waitForTexts("Your table is booked.", "Bye", "Reply 3. You have said: Hello, Book it, Bye")
  const texts = await listTexts()
  await page.reload()
  await waitForTexts(...texts)

  const otherPage = await signIn("globex")
  await otherPage.goto(page.url())
  await otherPage.getByLabel("Message").waitFor()
  expect(await otherPage.locator("article").count()).toBe(0)
  expect(await (await otherPage.request.post(`${url}/api/report`)).json()).toBe("Report, edition 1")
  expect((await fetch(`${url}/api/chat/any/messages`)).status).toBe(403)
  const foreignResponse = await page.request.post(`${url}/api/foreign`, { data: { method: "listRuns", params: {} } })
  expect(await foreignResponse.text()).toContain("Create the route with weft.createHandler.")

  const listHubRuns = (tab, name) => tab.locator(".wf-root tbody tr", { hasText: name }).count()
  for (const tab of [page, otherPage]) await tab.getByRole("link", { name: "Hub" }).click()
  await waitUntil(async () =>
    expect([await listHubRuns(page, "assistant"), await listHubRuns(otherPage, "report")]).toEqual([5, 1]),
  )
  expect([await listHubRuns(page, "report"), await listHubRuns(otherPage, "assistant")]).toEqual([0, 0])
  expect(await (await page.request.get(`${url}/hub/runs`)).text()).toContain("wf-root")
  await page.goto(url)
  expect(await page.locator("main").innerText()).toMatch(/acme: 5 runs[^]*Hello/)
  expect([pageErrors, getLog().match(/.*(error|⨯).*/gi)]).toEqual([[], null])

  // A new server gets no request, and still executes a stored run.
  await stop()
  const outputs = runReports("start.db", 1)
  await startServer("start", "start.db")
  expect(await outputs).toEqual(["Report, edition 1"])
})

it("runs only the newest code after three edits under next dev", { timeout: 400_000 }, async () => {
  const { url } = await startServer("dev", "dev.db")
  const file = join(cwd, "lib/definitions.ts")
  const init = { method: "POST", headers: { cookie: "tenant=acme" } }
  for (const edition of [1, 2, 3, 4]) {
    if (edition > 1) writeFileSync(file, readFileSync(file, "utf8").replace(/edition \d/, `edition ${edition}`))
    await vi.waitFor(
      async () => expect(await (await fetch(`${url}/api/report`, init)).json()).toBe(`Report, edition ${edition}`),
      {
        timeout: 120_000,
        interval: 200,
      },
    )
  }
  expect(new Set(await runReports("dev.db", 12))).toEqual(new Set(["Report, edition 4"]))
})
