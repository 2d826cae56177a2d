// `npm run start:cloudflare`: applies the migrations, serves the support desk in local workerd, and sends it a ticket.
import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"

Object.assign(process.env, {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  DO_NOT_TRACK: "1",
  // Bundles Weft from its source, so that nothing has to be built first.
  WRANGLER_BUILD_CONDITIONS: "weft-source,workerd,worker,browser",
})
// Wrangler reads those variables as it loads.
const { unstable_startWorker: startWorker } = await import("wrangler")

const here = import.meta.dirname
const config = join(here, "wrangler.jsonc")
const { port, state } = parseArgs({
  options: {
    port: { type: "string", default: "8787" },
    state: { type: "string", default: join(here, ".wrangler/state") },
  },
}).values

const wrangler = join(here, "../../node_modules/wrangler/bin/wrangler.js")
const migrate = ["d1", "migrations", "apply", "WF_DB", "--local", "--config", config, "--persist-to", state]
execFileSync(process.execPath, [wrangler, ...migrate], { stdio: ["ignore", "ignore", "inherit"] })

const token = crypto.randomUUID()
const { OPENAI_API_KEY, OPENAI_BASE_URL, ANTHROPIC_API_KEY, WEFT_MODEL } = process.env
const secrets = Object.entries({ DESK_TOKEN: token, OPENAI_API_KEY, OPENAI_BASE_URL, ANTHROPIC_API_KEY, WEFT_MODEL })
const worker = await startWorker({
  config,
  bindings: Object.fromEntries(
    secrets.flatMap(([name, value]) => (value ? [[name, { type: "secret_text", value }]] : [])),
  ),
  dev: { persist: state, server: { hostname: "127.0.0.1", port: Number(port) }, inspector: false, logLevel: "warn" },
})
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void worker.dispose().then(() => process.exit()))

const { origin } = await worker.url
const authorization = `Bearer ${token}`
const fetchJson = async (path: string, init?: RequestInit) =>
  (await (await fetch(origin + path, { ...init, headers: { authorization } })).json()) as Record<string, string>

const ticket = readFileSync(join(here, "../support-desk/tickets/late-parcel.json"), "utf8")
console.log(`Ticket: ${JSON.parse(ticket).body}\n`)
const { runId } = await fetchJson("/tickets", { method: "POST", body: ticket })
let run = await fetchJson(`/runs/${runId}`)
while (run.status === "queued" || run.status === "running")
  run = await sleep(250).then(() => fetchJson(`/runs/${runId}`))

console.log(`Reply: ${run.output ?? run.error ?? run.status}

The desk is at ${origin}. Try a refund, which waits for your approval:

  desk() { curl -s -H 'authorization: ${authorization}' "${origin}$@"; echo; }
  desk /tickets -d @examples/support-desk/tickets/cracked-set.json
  desk /runs/<runId>
  desk /waits/<id of the wait> -d '{"approved": true}'

Stop it with Ctrl-C.`)

// Local workerd fires no cron trigger by itself.
const sweep = () => fetch(`${origin}/cdn-cgi/handler/scheduled`).catch(() => {})
await sweep()
setInterval(sweep, 60_000)
