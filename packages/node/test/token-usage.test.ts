import { createInProcessWfDataClient } from "weft-sdk/client"
import { expect, it } from "vitest"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { callWorkflow, publish } from "../../../test/conformance/children.ts"
import { agent, each, graph, ref, tool } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)
const twoAgents = { before: agent(), check: tool("check"), after: agent() }

// Two turns of 15 tokens each, at $1 a token.
it.each([
  ["resume", twoAgents, (run) => run.resume()],
  ["resume of a parent", { child: callWorkflow("inner") }, (run) => run.resume()],
  ["fork", twoAgents, (run) => run.fork({ from: "check" })],
  ["item retry", { loop: each(ref("t"), twoAgents) }, (run) => run.retryFailedItems()],
])("a %s counts each token once", async (_name, nodes, repeat) => {
  let turnCount = 0
  let isFixed = false
  const weft = await openWeft({
    model: () => `Turn ${++turnCount}`,
    listModels: () => [{ id: "model", label: "", costPerMTok: 1e6 }],
    tools: { check: { sideEffect: "read", run: () => (isFixed ? "ok" : Promise.reject(new Error("down"))) } },
  })
  await publish(weft, "inner", graph(twoAgents))
  const options = { triggerInput: [1], executionOverride: { retries: { limit: 0 } } }
  let run = await weft.start({ graph: graph(nodes), ...options })
  // The second repeat inherits turns that were inherited already.
  for (const shouldFix of [false, true]) {
    await collectEvents(run)
    isFixed = shouldFix
    run = await repeat(run)
  }
  await collectEvents(run)
  expect([(await run.status()).status, turnCount]).toEqual(["completed", 2])

  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
  const runs = await weft.listRuns()
  const handles = runs.map(({ id }) => weft.getRun(id))
  const events = (await Promise.all(handles.map((handle) => Array.fromAsync(handle.events())))).flat()
  const steps = (await Promise.all(handles.map((handle) => handle.steps()))).flat()
  const countTokens = (usages) => sum(usages.map(({ inputTokens, outputTokens }) => inputTokens + outputTokens))
  const { totals } = await client.getDashboard({})
  expect({
    runs: sum(runs.map(({ totalTokens }) => totalTokens)),
    events: countTokens(events.filter(({ type }) => type === "usage")),
    steps: countTokens(steps.flatMap(({ meta }) => meta?.totalUsage ?? [])),
    dashboard: totals.totalTokens,
    costUsd: totals.costUsd,
  }).toEqual({ runs: 30, events: 30, steps: 30, dashboard: 30, costUsd: 30 })
})

it("an agent's toolTokenBudget still counts the turns that it inherited", async () => {
  const toolChoices = []
  let isFixed = false
  function model({ turn, toolChoice }) {
    if (turn === 0) return { toolCalls: [{ name: "lookup" }], usage: { inputTokens: 990, outputTokens: 10 } }
    if (!isFixed) return Object.assign(new Error("down"), { isRetryable: false })
    toolChoices.push(toolChoice.type)
    return "Done"
  }
  const weft = await openWeft({ model, tools: { lookup: () => 1 } })
  const body = { modelId: "model", prompt: "Help.", userPrompt: "Go.", toolIds: ["lookup"], toolTokenBudget: 1000 }
  const { id: agentId } = await weft.agents.create({ name: "Clerk", body })
  const first = await weft.start({ graph: graph({ a: { kind: "agent", config: { agentId } } }) })
  await collectEvents(first)
  isFixed = true
  const second = await first.resume()
  await collectEvents(second)
  expect([toolChoices, (await second.describe()).totalTokens]).toEqual([["none"], 15])
})
