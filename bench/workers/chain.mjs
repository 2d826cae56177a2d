// One chain of increments, as a graph and as a hand-written Workflow. A request runs one of them to its end.
import { WorkflowEntrypoint } from "cloudflare:workers"
import { migrateWfDb, startGraphRun } from "weft-sdk/cloudflare"
import { makeGraphWorkflow } from "weft-sdk/cloudflare/runtime"
import { createConfig } from "../lib/graphs.mjs"

// Local Workflows run in the Worker's own isolate, so it can see an instance end without polling the platform.
let hasEnded, lastResult
const inc = async ({ n }) => (lastResult = n + 1)

export class GraphWorkflow extends makeGraphWorkflow(createConfig({ inc })) {
  run(event, step) {
    return super.run(event, step).finally(() => (hasEnded = true))
  }
}

export class ByHand extends WorkflowEntrypoint {
  async run({ instanceId, payload }, step) {
    let n = 0
    for (let i = 0; i < payload.length; i++) {
      n = await step.do(`n${i}`, async () => {
        const result = await inc({ n })
        await this.env.WF_DB.prepare("INSERT INTO by_hand VALUES (?, ?, ?)").bind(instanceId, i, result).run()
        return result
      })
    }
    hasEnded = true
  }
}

export default {
  async fetch(request, env) {
    const { graph, length } = await request.json()
    if (!graph && !length) {
      await migrateWfDb(env.WF_DB)
      return Response.json(await env.WF_DB.exec("CREATE TABLE by_hand (run, step, result, PRIMARY KEY (run, step))"))
    }
    hasEnded = lastResult = undefined
    await (graph ? startGraphRun(env, { graph, triggerInput: 0 }) : env.BY_HAND.create({ params: { length } }))
    for (;;) {
      if (hasEnded) return Response.json(lastResult)
      await scheduler.wait(2)
    }
  },
}
