// OpenWorkflow on node:sqlite or PostgreSQL. Stock, its worker polls every 0.1-1 s and result() every 1 s, which would
// swamp everything else; so unless `stock`, the worker is ticked by hand and the result read at once.
import { setImmediate as yieldToEventLoop } from "node:timers/promises"
import { OpenWorkflow } from "openworkflow"
import { BackendPostgres } from "openworkflow/postgres"
import { BackendSqlite } from "openworkflow/sqlite"
import { codeFirst } from "../lib/code-first.mjs"
import { createAiLoop } from "../lib/model.mjs"

export async function open({ file, url, sync, stock }) {
  const backend = url ? await BackendPostgres.connect(url) : BackendSqlite.connect(file)
  if (sync) backend.db.exec(`PRAGMA synchronous=${sync}`) // not a public option
  const ow = new OpenWorkflow({ backend })
  const gates = new Map()
  const getGate = (id) => gates.get(id) ?? gates.set(id, Promise.withResolvers()).get(id)
  let worker
  const define = (fn) => {
    const workflow = ow.defineWorkflow({ name: "w" }, async ({ input, step, run }) => {
      try {
        return await fn(input, (name, body) => step.run({ name }, body))
      } finally {
        if (!stock) getGate(run.id).resolve()
      }
    })
    if (stock) {
      worker = ow.newWorker()
      void worker.start()
      return async (input) => (await workflow.run(input)).result()
    }
    return async (input) => {
      const { id } = (await workflow.run(input)).workflowRun
      await ow.newWorker().tick()
      await getGate(id).promise
      gates.delete(id)
      for (;;) {
        await yieldToEventLoop()
        const run = await backend.getWorkflowRun({ workflowRunId: id })
        if (run.status === "completed") return run.output
        if (run.status !== "running") throw new Error(run.error?.message ?? run.status)
      }
    }
  }
  return {
    ...codeFirst(define, createAiLoop),
    async close() {
      await worker?.stop()
      await backend.stop()
    },
  }
}
