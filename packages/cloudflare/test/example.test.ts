import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it, onTestFinished, vi } from "vitest"
import { docsRoot } from "../../../test/support/docs-root.ts"
import { createTempDirectory } from "../../../test/support/sqlite.ts"

const example = join(docsRoot, "examples/cloudflare")
const waitUntil = (check) => vi.waitFor(check, { timeout: 50_000, interval: 100 })

it("starts with one command, answers a ticket, and refunds after an approval", async () => {
  const args = ["--conditions=weft-source", join(example, "start.ts"), "--port=0", `--state=${createTempDirectory()}`]
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] })
  const exited = once(child, "exit")
  onTestFinished(() => child.kill() && exited)
  let printed = ""
  child.stdout.on("data", (text) => (printed += text))
  await waitUntil(() => expect(printed).toContain("Ctrl-C"))
  expect(printed).toContain("delayed by snow")

  const [, origin, authorization] = /is at (\S+)\..*authorization: (.+?)'/s.exec(printed)
  const sendRequest = (path, body?) =>
    fetch(origin + path, { headers: { authorization }, ...(body && { method: "POST", body }) })
  const ticket = readFileSync(join(example, "../support-desk/tickets/cracked-set.json"), "utf8")
  expect((await fetch(`${origin}/tickets`, { method: "POST", body: ticket })).status).toBe(401)
  expect((await sendRequest("/tickets", "{}")).status).toBe(400)

  const { runId } = await (await sendRequest("/tickets", ticket)).json()
  const waitForRunStatus = (status) =>
    waitUntil(async () => {
      const run = await (await sendRequest(`/runs/${runId}`)).json()
      expect(run.status).toBe(status)
      return run
    })
  const [{ id }] = (await waitForRunStatus("waiting")).waits
  expect((await sendRequest(`/waits/${id}`, `{"approved":true}`)).status).toBe(200)
  expect((await sendRequest(`/waits/${id}`, `{"approved":true}`)).status).toBe(409)
  expect((await waitForRunStatus("completed")).output).toContain("refunded $46")
  expect((await fetch(`${origin}/cdn-cgi/handler/scheduled`)).status).toBe(200)
})

it("bundles to less than 1 MiB gzipped", async () => {
  const wrangler = join(docsRoot, "node_modules/wrangler/bin/wrangler.js")
  const args = [wrangler, "deploy", "--dry-run", "--outdir", createTempDirectory()]
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: example })
  expect(Number(/gzip: ([\d.]+) KiB/.exec(stdout)[1])).toBeLessThan(1024)
})
