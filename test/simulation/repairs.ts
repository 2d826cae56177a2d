// An operator who resumes, retries, forks and restarts one payment job, sometimes twice at once.
import assert from "node:assert/strict"
import { z } from "zod"
import { each, graph, literal, node, ref, tool } from "../support/graphs.ts"
import { createTestConfig, hangForever } from "../support/host.ts"
import { ignoreErrors, waitUntilIdle } from "./operator.ts"
import { sleep } from "./virtual-loop.ts"

const triggers = {
  order: { description: "", inputSchema: z.object({ amount: z.number().transform((dollars) => dollars * 100) }) },
}

/** A chain of reads that may fail and of payments, each of which has its own `invoice`. */
function buildJob(random) {
  const manifest = []
  const check = () => tool("check", {}, { retries: { limit: 0 } })
  const pay = (invoice, line = literal(0)) => tool("pay", { invoice, line, amount: ref("t", "amount") })
  const shapes = [
    (id) => ({ [id]: check() }),
    (id) => ({ [id]: pay(id) }),
    (id) => ({
      [`${id}-lines`]: node("passthrough", { value: literal([0, 1]) }),
      [id]: each(ref(`${id}-lines`), { c: check(), p: pay(id, ref("item")) }),
    }),
    (id) => {
      manifest.push({
        kind: "workflow",
        id,
        versionId: id,
        versionNumber: 1,
        name: id,
        graph: graph({ p: pay(id), c: check() }),
      })
      return { [id]: node("workflow", { workflowId: id, inputs: { amount: ref("t", "amount") } }) }
    },
  ]
  const nodes = Object.assign({}, ...[0, 1, 2].map((index) => random.pick(shapes)(`n${index}`)))
  const json = graph({ t: node("trigger", { triggerKind: "order" }), ...nodes })
  return { graph: json, manifest, nodeIds: ["t", ...Object.keys(nodes)] }
}

export async function simulateRepairs(random, { open, count, cover }) {
  const payments = []
  const createConfig = (process) =>
    createTestConfig({
      triggers,
      buildRunDeps: ({ runId }) => ({ runId }),
      tools: {
        check: {
          recovery: "read-only",
          run: () =>
            sleep(random.below(200)).then(() => (random.chance(0.25) ? Promise.reject(new Error("Down.")) : "up")),
        },
        pay: {
          build:
            ({ runId }) =>
            async (args, { idempotencyKey }) => {
              if (process.isDead) return hangForever()
              if (random.chance(0.1)) throw new Error("Declined.")
              payments.push({ ...args, runId, idempotencyKey })
              return sleep(random.pick([1, 300, 900]), "paid")
            },
        },
      },
    })
  const { nodeIds, ...target } = buildJob(random)
  const world = await open({ createConfig, definitions: [] })
  const weft = world.client
  const runs = [await weft.start({ ...target, triggerInput: { amount: 40 } })]
  let confirmationCount = 0

  /** The operator looks the call up at the bank, and so is always right. */
  async function reconcile({ id, runId, idempotencyKey }) {
    count("reconciliation")
    const isPaid = payments.some((payment) => payment.runId === runId && payment.idempotencyKey === idempotencyKey)
    await weft.reconcile(id, { outcome: isPaid ? "succeeded" : "retry" })
  }

  async function repeat(run, name, options) {
    try {
      runs.push(await run[name](options))
      cover(`a ${name}`)
    } catch (error) {
      if (error._tag !== "UnconfirmedWritesError") return ignoreErrors("ConflictError", "UnreconciledError")(error)
      cover("a repeat that needs confirmation")
      if (!random.chance(0.15)) return
      confirmationCount++
      await repeat(run, name, { ...options, confirmWrites: true })
    }
  }

  for (let round = 0; round < 12; round++) {
    await sleep(random.pick([50, 500, 2000]))
    if (random.chance(0.15)) await runs.at(-1).cancel()
    for (const wait of await weft.listWaits()) if (random.chance(0.7)) await reconcile(wait)
    const run = random.pick(runs)
    const clicks = Array.from({ length: random.pick([1, 1, 2]) }, () => {
      const name = random.pick(["resume", "retryFailedItems", "fork", "restart"])
      return repeat(run, name, name === "fork" ? { from: random.pick(nodeIds) } : {})
    })
    await Promise.all(clicks)
  }
  await waitUntilIdle(world, reconcile)

  for (const [name, same] of Map.groupBy(payments, ({ invoice, line }) => `${invoice}/${line}`)) {
    assert(same.length <= 1 + confirmationCount, `The invoice ${name} was paid again without confirmation.`)
    for (const { amount } of same) assert.equal(amount, 4000, `The invoice ${name} was paid with another amount.`)
  }
}
