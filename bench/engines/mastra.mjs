// Mastra's default engine. In memory = no Mastra instance and no store, its cheapest form.
// `options` are workflow options; storageVersion 2 is its experimental per-step storage.
import { createStep, createWorkflow } from "@mastra/core/workflows"
import { z } from "zod"
import { add, addSchema, createMockModel } from "../lib/model.mjs"

const V = z.object({ n: z.number(), pad: z.string().optional() })

export async function open({ file, durable, options }) {
  const storage = durable && new (await import("@mastra/libsql")).LibSQLStore({ id: "bench", url: `file:${file}` })
  const step = (id, body) =>
    createStep({ id, inputSchema: V, outputSchema: V, execute: ({ inputData }) => body(inputData) })
  const createFlow = (id, inputSchema = V) => createWorkflow({ id, inputSchema, outputSchema: z.any(), options })
  const buildChain = (id, bodies) => bodies.reduce((w, body, i) => w.then(step(`${id}_${i}`, body)), createFlow(id))
  const createJoinStep = () =>
    createStep({
      id: "join",
      inputSchema: z.any(),
      outputSchema: z.number(),
      execute: async ({ inputData }) => Object.values(inputData).reduce((a, v) => a + v.n, 0),
    })
  async function createRunner(draft) {
    let workflow = draft.commit()
    if (storage) {
      const { Mastra } = await import("@mastra/core/mastra")
      workflow = new Mastra({ workflows: { workflow }, storage, logger: false }).getWorkflow("workflow")
      await storage.init()
    }
    return async (inputData) => {
      const out = await (await workflow.createRun()).start({ inputData })
      if (out.status !== "success") throw new Error(`${out.status}: ${out.error?.message}`)
      return out.result
    }
  }
  return {
    chain: (n, body) => createRunner(buildChain("w", Array(n).fill(body))),
    fanout: (n, body) =>
      createRunner(
        createFlow("w")
          .parallel(Array.from({ length: n }, (_, i) => step(`s${i}`, body)))
          .then(createJoinStep()),
      ),
    foreach: (_n, body, concurrency) =>
      createRunner(createFlow("w", z.array(V)).foreach(step("s", body), { concurrency })),
    // Mastra has no free-form edges: a multi-step branch has to be a nested workflow.
    branches: (rows) =>
      createRunner(
        createFlow("w")
          .parallel(rows.map((row, i) => buildChain(`b${i}`, row).commit()))
          .then(createJoinStep()),
      ),
    ...(!durable &&
      !options && {
        async agent(turns) {
          const [{ Agent }, { createTool }] = await Promise.all([
            import("@mastra/core/agent"),
            import("@mastra/core/tools"),
          ])
          const tools = { add: createTool({ id: "add", description: "Add one", inputSchema: addSchema, execute: add }) }
          const agent = new Agent({ id: "a", name: "a", instructions: "count", model: createMockModel(turns), tools })
          return async () => (await agent.generate("count", { maxSteps: turns + 1 })).text
        },
      }),
    close: () => storage && storage.close(),
  }
}
