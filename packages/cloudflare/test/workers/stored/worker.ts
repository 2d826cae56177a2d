// The host of the stored fixtures, on Cloudflare.
import { createCloudflareWeft, makeScheduledHandler, migrateWfDb } from "weft-sdk/cloudflare"
import { makeGraphWorkflow } from "weft-sdk/cloudflare/runtime"
import { createHostSpec, definitions } from "../../../../../test/stored/scenario.ts"
import { createTestConfig } from "../../../../../test/support/host.ts"

const spec = createHostSpec(false)
const config = createTestConfig(spec)
export const GraphWorkflow = makeGraphWorkflow(config, { definitions })
const scheduled = makeScheduledHandler(config, { definitions })

const createOperations = (env, weft) => ({
  async load({ inserts, blobs }) {
    await env.WF_DB.batch(inserts.map(({ query, values }) => env.WF_DB.prepare(query).bind(...values)))
    for (const [key, text] of blobs) await env.WF_BLOBS.put(key, text)
  },
  migrate: () => migrateWfDb(env.WF_DB),
  listBudgets: async () => (await env.WF_DB.prepare("SELECT workspace, tokens FROM wf_budget").all()).results,
  /** Sweeps, answers the open waits, and returns the unfinished runs. */
  async advance() {
    await scheduled({}, env)
    for (const { id, kind, runId } of await weft.listWaits()) {
      if (kind === "approval") await weft.decide(id, { approved: true })
      else if (kind === "event") await weft.getRun(runId).sendChannel("chat", "hello", { key: id })
      else await weft.reconcile(id, { outcome: "succeeded", output: "reconciled" })
    }
    return weft.listRuns({ unfinished: true })
  },
  async collect() {
    const results = {}
    for (const { id, label, status } of await weft.listRuns()) {
      if (label)
        results[label] = await (status === "failed" ? await weft.getRun(id).resume() : weft.getRun(id)).result()
    }
    const callCounts = Object.entries(spec.tools).map(([id, { calls }]) => [id, calls.length])
    return { results, callCounts: Object.fromEntries(callCounts) }
  },
})

export default {
  async fetch(request, env) {
    const operations = createOperations(env, createCloudflareWeft(env, { config, definitions }))
    return Response.json((await operations[new URL(request.url).pathname.slice(1)](await request.json())) ?? null)
  },
}
