// A chat whose model reuses one call id and keeps asking for the same refunds, with trials and cancellations between.
import assert from "node:assert/strict"
import { scriptedModel } from "weft-sdk/eval"
import { agent, graph } from "../support/graphs.ts"
import { createTestConfig, hangForever } from "../support/host.ts"
import { ignoreErrors, waitUntilIdle } from "./operator.ts"
import { sleep } from "./virtual-loop.ts"

const ORDERS = ["A", "B", "C"]

export async function simulateThread(random, { open, count, cover }) {
  const [refunds, violations, approvals] = [[], [], new Map()]
  /** The orders of each response, joined, by run. A turn that is asked again may be answered differently. */
  const responses = new Map()

  const getModel = (_id, { runId, simulate }) =>
    scriptedModel(async ({ prompt }) => {
      if (!simulate && JSON.stringify(prompt).includes("A trial")) violations.push("A real run was shown a trial.")
      await sleep(random.below(200))
      const last = prompt.at(-1)
      if (JSON.stringify(last).includes("identical call is rejected")) cover("a repeat of an unknown call in a thread")
      if (last.role === "tool") return "Done."
      const orders = ORDERS.filter(() => random.chance(0.7))
      if (orders.length > 1) cover("calls that share an id")
      responses.getOrInsert(runId, new Set()).add(orders.join())
      const toolCalls = orders.map((order) => ({ name: "refund", id: "call_0", input: { order } }))
      return toolCalls.length > 0 ? { toolCalls } : "Nothing to refund."
    })

  const build =
    ({ runId, process }) =>
    async ({ order }, { toolCallId }) => {
      if (process.isDead) return hangForever()
      refunds.push({ order, runId })
      if (random.chance(0.2)) setTimeout(() => void weft.getRun(runId).cancel(), random.below(300))
      if (order === "C" && approvals.get(`${runId} ${toolCallId}`) !== order)
        violations.push(`The call ${toolCallId} ran with other arguments than were approved.`)
      const sql =
        "SELECT 1 FROM wf_wait WHERE kind = 'reconciliation' AND status = 'open' AND run_id <> ? AND request ->> '$.summary.order' = ?"
      if ((await world.query(sql, runId, order)).length > 0)
        violations.push(`The refund of ${order} was repeated while its outcome was unknown.`)
      return sleep(random.pick([1, 300, 900]), "refunded")
    }
  const createConfig = (process) =>
    createTestConfig({
      getModel,
      buildRunDeps: ({ runId }) => ({ runId, process }),
      tools: { refund: { build, needsApproval: ({ order }) => order === "C" } },
    })
  const world = await open({ createConfig, definitions: [] })
  const weft = world.client

  async function answerWait({ id, kind, runId, toolCallId, summary }) {
    if (kind === "reconciliation") return (count("reconciliation"), weft.reconcile(id, { outcome: "succeeded" }))
    const approved = random.chance(0.8)
    if (approved) approvals.set(`${runId} ${toolCallId}`, summary.order)
    await weft.decide(id, { approved }).catch(ignoreErrors("WaitCancelledError"))
  }

  const runs = []
  for (let index = 0; index < 6; index++) {
    const simulate = random.chance(0.2)
    const chat = graph({ a: agent({ toolIds: ["refund"], stream: random.chance(0.5) }) })
    const run = await weft.start({
      graph: chat,
      threadId: "chat",
      simulate,
      triggerInput: simulate ? "A trial" : "Refund",
    })
    runs.push({ run, simulate })
    await sleep(random.below(1200))
    for (const wait of await weft.listWaits())
      if (random.chance(wait.kind === "approval" ? 0.8 : 0.2)) await answerWait(wait)
    if (random.chance(0.2)) await run.cancel()
  }
  await waitUntilIdle(world, answerWait)

  assert.deepEqual(violations, [], violations[0])
  for (const { run, simulate } of runs) {
    const calls = (await Array.fromAsync(run.events())).filter(({ type }) => type === "tool-call")
    const requested = calls.map(({ input }) => input.order)
    assert(calls.length === 0 || responses.get(run.id).has(requested.join()), "The stored calls are not the model's.")
    const made = refunds.flatMap(({ runId, order }) => (runId === run.id ? order : []))
    assert(new Set(made).size === made.length, "One run made the same refund twice.")
    assert(
      made.every((order) => !simulate && requested.includes(order)),
      "A refund was made that no real run requested.",
    )
  }
  const parts = (await weft.threadMessages("chat")).flatMap(({ content }) => content)
  const ids = parts.flatMap(({ type, toolCallId }) => (type === "tool-call" ? toolCallId : []))
  assert(new Set(ids).size === ids.length, "Two calls of a thread share an id.")
}
