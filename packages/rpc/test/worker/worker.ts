// The route as a host on Cloudflare mounts it, with a database for each of two workspaces.
import { env } from "cloudflare:workers"
import { createCloudflareWeft, createWfDb, makeScheduledHandler, migrateWfDb } from "weft-sdk/cloudflare"
import { makeGraphWorkflow, makeRunRoom } from "weft-sdk/cloudflare/runtime"
import { step, workflow } from "weft-sdk/engine"
import { createWfSdkHandlers } from "weft-sdk/server"
import { z } from "zod"
import { config, route } from "../support/host.ts"

const schemas = { input: z.unknown(), output: z.unknown() }
const payout = workflow({ id: "payout", ...schemas })
  .then(step({ id: "pay", ...schemas, execute: () => "paid" }))
  .commit()
const refund = workflow({ id: "refund", ...schemas })
  .approval({ title: "Manager" })
  .then(payout)
  .commit()

const resolveDb = (env, workspace) => env[`DB_${workspace}`]
export const GraphWorkflow = makeGraphWorkflow(config, { resolveDb, definitions: [refund] })
export const RunRoom = makeRunRoom(config, { resolveDb })

const getWorkspace = (req) => new URL(req.url).pathname.slice(1)
const handler = createWfSdkHandlers({
  ...route,
  config,
  resolveDb: (req) => createWfDb(resolveDb(env, getWorkspace(req))),
  runtime(req) {
    const definitions = new URL(req.url).searchParams.has("code") ? [refund] : []
    return createCloudflareWeft(env, { config, resolveDb, definitions, workspace: getWorkspace(req) })
  },
})

export default {
  async fetch(req) {
    const runId = new URL(req.url).searchParams.get("socket")
    if (runId) {
      const weft = createCloudflareWeft(env, { config, resolveDb, workspace: getWorkspace(req) })
      return weft.openSocket(req, runId, { authorize: () => true, canInspect: () => true })
    }
    if (getWorkspace(req) === "page")
      return new Response("<!doctype html>", { headers: { "content-type": "text/html" } })
    if (getWorkspace(req) === "sweep") {
      await env.DB_b.prepare(await req.text()).run()
      await makeScheduledHandler(config, { resolveDb, workspaces: () => ["b"] })({}, env)
      return Response.json(await env.DB_b.prepare("SELECT count(*) FROM wf_run_block WHERE is_indexed").raw())
    }
    if (getWorkspace(req) !== "migrate") return handler(req)
    await Promise.all([migrateWfDb(env.DB_a), migrateWfDb(env.DB_b)])
    return new Response()
  },
}
