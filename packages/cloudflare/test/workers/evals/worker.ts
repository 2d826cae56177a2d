import { env } from "cloudflare:workers"
import { createCloudflareWeft, createWfDb, migrateWfDb } from "weft-sdk/cloudflare"
import { makeGraphWorkflow } from "weft-sdk/cloudflare/runtime"
import { createWfSdkHandlers } from "weft-sdk/server"

/** Records each call outside the journal. Until the Worker has restarted, the call of the row "second" never returns. */
async function lookUp({ name }) {
  await env.WF_DB.prepare("INSERT INTO test_call VALUES (?)").bind(name).run()
  if (name === "second" && !env.HAS_RESTARTED) await scheduler.wait(600_000)
  return name
}

const config = {
  toolRegistry: new Map([
    ["lookup", { id: "lookup", description: "", kind: "function", sideEffect: "read", build: () => lookUp }],
  ]),
}

export const GraphWorkflow = makeGraphWorkflow(config)

const readColumn = async (query) => (await env.WF_DB.prepare(query).raw()).flat()

const operations = {
  "/migrate": () => migrateWfDb(env.WF_DB).then(() => env.WF_DB.exec("CREATE TABLE test_call (name)")),
  "/calls": () => readColumn("SELECT name FROM test_call ORDER BY rowid"),
  // Local Workflows do not resume by themselves after a restart, but any event wakes them.
  async "/wake"() {
    for (const id of await readColumn("SELECT id FROM wf_run WHERE finished_at IS NULL"))
      await (await env.GRAPH_WORKFLOW.get(id)).sendEvent({ type: "wake", payload: null })
  },
}

const handleRpc = createWfSdkHandlers({
  config,
  resolveContext: () => ({}),
  resolveDb: () => createWfDb(env.WF_DB),
  runtime: () => createCloudflareWeft(env, { config }),
})

export default {
  async fetch(request) {
    const operation = operations[new URL(request.url).pathname]
    return operation ? Response.json((await operation()) ?? null) : handleRpc(request)
  },
}
