import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { step, workflow } from "weft-sdk"
import { createCloudflareWeft, migrateWfDb } from "weft-sdk/cloudflare"
import { workerdMachines } from "weft-sdk/cloudflare/machines"
import { makeGraphWorkflow } from "weft-sdk/cloudflare/runtime"
import { barista } from "../../../../../examples/order-machine/model.ts"
import { everyNode } from "../../../../core/test/code-every-node.ts"

const config = {
  getModel: () => barista,
  listModels: () => [],
  listProviders: () => [],
  toolRegistry: new Map(),
  buildRunDeps: () => ({}),
  triggers: {},
  egress: { allow: ["127.0.0.1"], secrets: () => ({ value: "shop-token", domains: ["127.0.0.1"] }) },
}

class Rate extends Context.Service<Rate, number>()("Rate") {}
const schemas = { input: Schema.Finite, output: Schema.Finite }
const convert = workflow({ id: "convert", ...schemas })
  .then(step({ id: "multiply", ...schemas, execute: ({ input }) => Rate.useSync((rate) => input * rate) }))
  .commit()

export const GraphWorkflow = makeGraphWorkflow(config, {
  definitions: [everyNode, convert],
  machines: workerdMachines,
  layer: () => Layer.succeed(Rate, 2),
})

export default {
  async fetch(request, env) {
    const weft = createCloudflareWeft(env, { config })
    const operations = {
      ...weft,
      migrate: () => migrateWfDb(env.WF_DB),
      everyNode: (input) => everyNode.triggerAndWait(input),
      convert: (input) => convert.triggerAndWait(input),
      triggerWithoutTenant: () => convert.trigger(1, { workspace: undefined }).catch(({ message }) => message),
      run: (id, method, ...args) => weft.getRun(id)[method](...args),
      events: (id) => Array.fromAsync(weft.getRun(id).events()),
      // Local Workflows do not resume by themselves after a restart, but any event wakes them.
      wake: async (id) => (await env.GRAPH_WORKFLOW.get(id)).sendEvent({ type: "wake", payload: null }),
    }
    const [name, ...args] = await request.json()
    return Response.json((await operations[name](...args)) ?? null)
  },
}
