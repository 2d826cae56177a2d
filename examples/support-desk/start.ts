// `npm start [-- ticket.json] [--serve] [--port n]`: answers a ticket, or first finishes the run that the last start
// was killed in. On a terminal, or with --serve, it then serves the hub with a refund waiting for approval.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync, statSync } from "node:fs"
import { join, resolve } from "node:path"
import { parseArgs } from "node:util"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { createWeft } from "weft-sdk/node"
import config, { database } from "./weft.config.ts"

const here = import.meta.dirname
const SLUG = "support-desk"
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { serve: { type: "boolean" }, port: { type: "string", default: "4800" } },
})
const [ticket = join(here, "tickets/late-parcel.json")] = positionals

/** Stores the graph file as a workflow, again whenever the file is newer, and returns the state of earlier runs. */
async function prepareDatabase() {
  const weft = await createWeft({ config, database: join(here, database) })
  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
  const file = join(here, "support-desk.json")
  const graph = JSON.parse(readFileSync(file, "utf8"))
  try {
    const workflowId = (await client.getWorkflow(SLUG))?.workflow.id
    if (!workflowId)
      await client.createWorkflow({
        name: "Support desk",
        slug: SLUG,
        description: "Answers a customer's ticket",
        graph,
      })
    else if ((await client.listVersions(workflowId))[0]!.publishedAt < statSync(file).mtimeMs)
      await client.saveVersion({ workflowId, graph, changeNote: "From support-desk.json" })
    return {
      wasInterrupted: (await client.listRuns({ status: "running" })).total > 0,
      hasApproval: (await client.listWaits({ kind: "approval" })).waits.length > 0,
    }
  } finally {
    await weft.close()
  }
}

/** Runs the CLI, and exits if that fails. */
async function weft(args: string[], stdio: "inherit" | "ignore" = "inherit") {
  if (stdio === "inherit") console.error(`$ weft ${args.slice(0, 2).join(" ")}`)
  const child = spawn(process.execPath, [join(here, "../../dist/node/cli/bin.js"), ...args], { cwd: here, stdio })
  process.once("SIGTERM", () => child.kill())
  const [code] = await once(child, "exit")
  if (code !== 0) process.exit(code ?? 1)
}

const { wasInterrupted, hasApproval } = await prepareDatabase()
// Ctrl-C reaches the CLI by itself, which then stops cleanly.
process.on("SIGINT", () => {})
await weft(wasInterrupted ? ["resume"] : ["run", SLUG, "--input", `@${resolve(ticket)}`])

if (values.serve || process.stdout.isTTY) {
  console.error("\nA refund will be waiting for your approval in the inbox.")
  if (!hasApproval && positionals.length === 0)
    await weft(["run", SLUG, "--input", "@tickets/cracked-set.json"], "ignore")
  await weft(["dev", "--queue=cli", `--port=${values.port}`])
} else console.error("\nTo see it in a browser: npm start -- --serve")
