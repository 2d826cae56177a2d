import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync, statSync, writeFileSync } from "node:fs"
import { request } from "node:http"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it, onTestFinished, vi } from "vitest"
import { createHttpWfDataClient } from "weft-sdk/client"
import { bin, exec } from "../../../test/support/cli.ts"
import { graph, http, node, tool } from "../../../test/support/graphs.ts"
import { ALLOW_LOOPBACK, startApi } from "../../../test/support/loopback-api.ts"
import { openWeft, createTempDirectory } from "../../../test/support/sqlite.ts"
import { keys } from "../src/cli/commands/keys.ts"
import { serveWeft } from "../src/server/serve.ts"

async function serve(weft, options = {}) {
  const server = await serveWeft(weft, { port: 0, ...options })
  onTestFinished(() => server.close({ graceMs: 0 }))
  return server
}

async function fetchStatus(url, headers) {
  const sent = request(url, { method: "POST", headers: { "content-type": "application/json", ...headers } })
  const [response] = await once(sent.end(`{"method":"getCaller"}`), "response")
  return response.resume().statusCode
}

it("runs the curl script of the docs, with a key from weft keys", async () => {
  const weft = await openWeft()
  await weft.workflows.create({ name: "Refund", body: graph({ ok: node("approval", { title: "Refund?" }) }) })
  const printed = vi.spyOn(console, "log").mockImplementation(() => {})
  onTestFinished(() => printed.mockRestore())
  await keys.run(["create", "script"], { scope: ["executions"], db: weft.database, json: true })
  const { id, secret } = JSON.parse(printed.mock.lastCall[0])
  const { url } = await serve(weft, { requireKey: true })

  const [, script] = /```sh\n(.*?)```/s.exec(readFileSync("docs/reference/rpc.md", "utf8"))
  const run = () =>
    promisify(execFile)("sh", ["-c", script], { env: { PATH: process.env.PATH, WEFT_URL: url, WEFT_API_KEY: secret } })
  const lines = (await run()).stdout.split("\n")
  expect(lines).toContainEqual(expect.stringContaining(`"type":"wait-end"`))
  expect(JSON.parse(lines.at(-1))).toEqual({ status: "completed", output: { amount: 40 }, error: null, failedItems: 0 })

  expect(JSON.stringify(await weft.db.driver.batch([{ text: "SELECT * FROM wf_api_key", params: [] }]))).not.toContain(
    secret,
  )
  await keys.run(["revoke", id], { db: weft.database })
  await expect(run()).rejects.toThrow("401")
})

it("starts with a required key when only a tenant has one", async () => {
  const weft = await openWeft()
  const { url } = await serve(weft, { workspace: "acme" })
  await createHttpWfDataClient({ baseUrl: url }).createApiKey({ name: "k", scopes: ["executions"] })
  expect(await fetchStatus((await serve(weft, { requireKey: true })).url, {})).toBe(401)
  await expect(serveWeft(weft, { port: 0, requireKey: true, workspace: "other" })).rejects.toThrow("needs an API key")
})

it("checks Host and Origin, and does not leave loopback without a key", async () => {
  const weft = await openWeft()
  const { url } = await serve(weft)
  const variants = [
    {},
    { origin: new URL(url).origin },
    { host: "evil.test" },
    { origin: "http://evil.test" },
    { origin: "null" },
  ]
  expect(await Promise.all(variants.map((headers) => fetchStatus(url, headers)))).toEqual([200, 200, 403, 403, 403])
  await expect(serveWeft(weft, { host: "0.0.0.0", port: 0 })).rejects.toThrow("needs an API key")
  await expect(serveWeft(weft, { port: Number(new URL(url).port) })).rejects.toThrow("is in use")

  await createHttpWfDataClient({ baseUrl: url }).createApiKey({ name: "k", scopes: ["executions"] })
  const proxied = await serve(weft, { allowedHosts: ["weft.test"] })
  expect(await fetchStatus(proxied.url, { host: "weft.test" })).toBe(401)
})

/** Starts a Node process. `waitForOutput` waits for a match on its stdout. */
function spawnNode(...args) {
  const child = spawn(process.execPath, ["--conditions=weft-source", ...args], { stdio: ["ignore", "pipe", "ignore"] })
  onTestFinished(() => void child.kill("SIGKILL"))
  let output = ""
  child.stdout.on("data", (text) => (output += text))
  return { child, waitForOutput: (pattern) => vi.waitUntil(() => pattern.exec(output)?.[0], { timeout: 30_000 }) }
}

const EXPRESS_HOST = `
  import express from "express"
  import { createWeft, nodeRequestOf, toNodeListener } from "weft-sdk/node"
  import { createTestConfig } from "./test/support/host.ts"
  const weft = await createWeft({ config: createTestConfig(), database: ":memory:" })
  const resolveContext = (req) => ({ userId: nodeRequestOf(req).baseUrl })
  const listener = toNodeListener(weft.createHandler({ maxBodyBytes: 1000, resolveContext }))
  const app = express().use("/parsed", express.json(), listener).use("/raw", listener)
  const server = app.listen(0, "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port))`

it("mounts in Express with or without a body parser, and stops a body of unknown length at the limit", async () => {
  const origin = await spawnNode("--input-type=module", "--eval", EXPRESS_HOST).waitForOutput(/http:\S+/)
  for (const path of ["/parsed", "/raw"])
    expect((await createHttpWfDataClient({ baseUrl: origin + path }).getCaller()).userId).toBe(path)
  const body = new Blob(["x".repeat(100_000)]).stream()
  const response = await fetch(`${origin}/raw`, {
    method: "POST",
    body,
    duplex: "half",
    headers: { "content-type": "application/json" },
  })
  expect(response.status).toBe(413)
})

it("rejects an integer that Express's body parser has rounded, by path", async () => {
  const origin = await spawnNode("--input-type=module", "--eval", EXPRESS_HOST).waitForOutput(/http:\S+/)
  async function send(digits) {
    const body = `{"method":"emit","params":{"triggerKind":"go","triggerInput":{"ids":[1,${digits}]}}}`
    const response = await fetch(`${origin}/parsed`, {
      method: "POST",
      body,
      headers: { "content-type": "application/json" },
    })
    return [response.status, (await response.json()).error]
  }
  for (const digits of ["9007199254740993", "-1234567890123456789", "9".repeat(400)])
    expect(await send(digits)).toEqual([
      400,
      "params.triggerInput.ids[1] is an integer beyond 2^53, which the body parser may have rounded. Send it as a string.",
    ])
  expect(await send("9007199254740991")).toEqual([404, 'No workflow is assigned to the trigger "go".'])
})

it("on SIGTERM lets a call in flight commit, and exits though a stream is open", async () => {
  const directory = createTempDirectory()
  const config = join(directory, "weft.config.mjs")
  writeFileSync(
    config,
    `const untilStopped = () => new Promise((resolve) => { process.once("SIGTERM", () => setTimeout(resolve, 100, "finished")); console.log("called") })
    export default { getModel() {}, listModels: () => [], listProviders: () => [], buildRunDeps() {}, triggers: {},
      toolRegistry: new Map([["slow", { id: "slow", kind: "function", description: "", build: () => untilStopped }]]) }`,
  )
  const database = join(directory, "weft.db")
  const { child, waitForOutput } = spawnNode(
    "packages/node/src/cli/bin.ts",
    "serve",
    "--port=0",
    "--config",
    config,
    "--db",
    database,
  )
  const baseUrl = await waitForOutput(/http:\S+/)
  const { runId } = await createHttpWfDataClient({ baseUrl }).startRun({
    graph: graph({ s: tool("slow"), ok: node("approval", { title: "?" }) }),
  })
  const stream = await fetch(`${baseUrl}?stream=${runId}`)
  await waitForOutput(/called/)
  child.kill("SIGTERM")
  expect(await once(child, "exit")).toEqual([0, null])
  expect(await stream.text()).not.toContain("event: end")
  const steps = await (await openWeft({}, { database, worker: false })).getRun(runId).steps()
  expect(steps[1]).toMatchObject({ path: "s", status: "completed", output: "finished" })
})

it("weft dev creates an encryption key that git ignores, and reads its credentials after a restart", async () => {
  const [directory, api] = [createTempDirectory(), await startApi()]
  const config = join(directory, "weft.config.mjs")
  writeFileSync(config, `export default ${JSON.stringify(ALLOW_LOOPBACK)}`)
  async function withDevServer(use) {
    const args = ["dev", "--port=0", "--config", config, "--db", join(directory, "weft.db")]
    const { child, waitForOutput } = spawnNode(bin, ...args)
    await use(createHttpWfDataClient({ baseUrl: `${await waitForOutput(/http:\S+/)}/rpc` }))
    child.kill("SIGTERM")
    await once(child, "exit")
  }
  await withDevServer((client) =>
    client.setCredential({ name: "shop", type: "bearer", domains: [api.host], secret: "token-0123456789" }),
  )
  const keyPath = join(directory, ".weft", "encryption.key")
  const key = readFileSync(keyPath, "utf8")
  await withDevServer(async (client) => {
    await client.startRun({ graph: graph({ n: http("GET", api.url, { credential: "shop" }) }) })
    await vi.waitFor(() => expect(api.requests).toHaveLength(1), 10_000)
  })
  expect(api.requests[0].headers.authorization).toBe("Bearer token-0123456789")
  expect([readFileSync(keyPath, "utf8"), Uint8Array.fromBase64(key).length, statSync(keyPath).mode & 0o777]).toEqual([
    key,
    32,
    0o600,
  ])
  await exec("git", ["init", "--quiet", directory])
  expect((await exec("git", ["check-ignore", keyPath], { cwd: directory })).code).toBe(0)
})
