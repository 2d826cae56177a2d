// The route as a host on Cloudflare mounts it, with one database for all workspaces.
import { env } from "cloudflare:workers"
import { createCloudflareWeft, migrateWfDb } from "weft-sdk/cloudflare"
import { makeGraphWorkflow } from "weft-sdk/cloudflare/runtime"
import { createWfSdkHandlers } from "weft-sdk/server"
import { config, dumpWorkspace, prepareWorkspace } from "../isolation/host.ts"
import { route } from "../support/host.ts"

export const GraphWorkflow = makeGraphWorkflow(config)

const openWeft = () => createCloudflareWeft(env, { config })
const handler = createWfSdkHandlers({ ...route, config, runtime: () => openWeft() })

const operations = {
  "/migrate": () => migrateWfDb(env.WF_DB),
  "/prepare": ({ workspace }) => prepareWorkspace(openWeft(), workspace),
  async "/dump"({ workspace }) {
    const { objects } = await env.WF_BLOBS.list()
    const blobs = await Promise.all(objects.map(async ({ key }) => [key, await (await env.WF_BLOBS.get(key)).text()]))
    return dumpWorkspace(openWeft().db, blobs, workspace)
  },
}

export default {
  async fetch(req) {
    const operation = operations[new URL(req.url).pathname]
    return operation ? Response.json((await operation(await req.json())) ?? null) : handler(req)
  },
}
