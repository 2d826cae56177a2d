// Short scenarios on real providers: `npm run test:live`. They spend tokens, so `npm test` does not run them.
import { describe, expect, it, vi } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { z } from "zod"
import { createRandom } from "../simulation/random.ts"
import { agent, graph } from "../support/graphs.ts"
import { createRecordingTool } from "../support/host.ts"
import { createHistory } from "../support/providers/random-history.ts"
import { openWeft } from "../support/sqlite.ts"
import { loadModels } from "./models.ts"

const models = await loadModels()
const SUPPORT = {
  systemPrompt: "You are a shop's assistant. Call track to look an order up. Be brief.",
  toolIds: ["track"],
}

async function openShop(contextLength?) {
  const track = createRecordingTool(({ orderId }) => ({ orderId, arrives: "Tuesday" }), {
    description: "Returns the day on which an order arrives.",
    sideEffect: "read",
    inputSchema: z.object({ orderId: z.string() }),
  })
  const listModels = () => [...models.keys()].map((id) => ({ id, label: id, contextLength }))
  const weft = await openWeft({ getModel: (id) => models.get(id), listModels, tools: { track } })
  async function ask(config, triggerInput, threadId?) {
    const run = await weft.start({ graph: graph({ a: agent(config) }), triggerInput, threadId })
    const output = await run.result()
    return { output, turns: (await run.steps())[1].meta.steps }
  }
  return { weft, track, ask }
}

/** A turn that needed a second request has met a rule of its provider that `prepareMessages` lacks. */
const listRepairs = (turns) =>
  turns.flatMap(({ warnings = [] }) => warnings.filter((text) => text.includes("were sent without")))

describe.each([...models.keys()])("%s", (modelId) => {
  it("calls a tool and streams its answer", async () => {
    const { track, ask } = await openShop()
    const { output, turns } = await ask({ ...SUPPORT, modelId, stream: true }, "When does order A17 arrive?")
    expect(output.text).toContain("Tuesday")
    expect([track.calls.map(({ args }) => args), listRepairs(turns)]).toEqual([[{ orderId: "A17" }], []])
    expect(turns[0].usage.inputTokens).toBeGreaterThan(0)
  })

  it("answers in a schema", async () => {
    const { ask } = await openShop()
    const schema = { type: "object", properties: { cents: { type: "integer" } }, required: ["cents"] }
    expect((await ask({ modelId, schema }, "How much are 12 dollars?")).output).toEqual({ cents: 1200 })
  })

  it("remembers a thread's first message after a summary", async () => {
    const { ask } = await openShop(8000)
    const config = { modelId, systemPrompt: "Answer a question briefly, and anything else with OK." }
    await ask(config, "Remember my booking code, KESTREL-4821. I will ask for it later.", "thread")
    const turns = []
    for (let day = 0; day < 4; day++)
      turns.push(
        ...(await ask(config, `My diary, day ${day}: ${"I walked along the river. ".repeat(280)}`, "thread")).turns,
      )
    expect(turns.some(({ compaction }) => compaction?.summary)).toBe(true)
    expect((await ask(config, "What is my booking code?", "thread")).output.text).toContain("KESTREL-4821")
  })

  it("accepts random histories", async () => {
    const { ask } = await openShop(8000)
    // The generated files are only headers, which a real provider rejects, so a repair is allowed here.
    for (let seed = 0; seed < 5; seed++) {
      const messages = [...createHistory(createRandom(seed)), { role: "user", content: "Reply with OK." }]
      expect((await ask({ modelId }, { messages })).output.text).toMatch(/\S/)
    }
  })

  it("passes a judged eval, whose judge fails a rubric that is not met", async () => {
    const { weft } = await openShop()
    const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
    const createRow = (name, day) => ({
      name,
      input: { kind: "conversation", turns: [{ role: "user", text: "When does order A17 arrive?" }] },
      tools: { mode: "live" },
      checks: {
        op: "and",
        checks: [{ type: "llm_judge", modelId, rubric: `The answer says that the order arrives on ${day}.` }],
      },
    })
    const rows = [createRow("Met", "Tuesday"), createRow("Not met", "Friday")]
    const file = { kind: "eval", slug: "orders", name: "Orders", targetKind: "workflow", target: "none", rows }
    const { setId } = await client.saveEvalSet({ file })
    const { evalRunId } = await client.runEvals({
      setIds: [setId],
      graph: graph({ a: agent({ ...SUPPORT, modelId }) }),
    })
    await vi.waitUntil(async () => (await client.getEvalRun(evalRunId)).run.status !== "running", {
      timeout: 240_000,
      interval: 200,
    })
    expect((await client.getEvalRun(evalRunId)).results.map(({ status }) => status)).toEqual(["pass", "fail"])
  })
})

describe.each([...models.keys()].filter((id) => id === "anthropic"))("%s", (modelId) => {
  it("reads the prompt from the cache in a thread's second message", async () => {
    const { ask } = await openShop()
    const config = {
      modelId,
      systemPrompt: `Reply with OK. ${"This sentence makes the prompt long enough to cache. ".repeat(500)}`,
    }
    await ask(config, "Hello.", "thread")
    expect((await ask(config, "Hello again.", "thread")).turns[0].usage.cacheReadTokens).toBeGreaterThan(4000)
  })
})

it("one thread with tool calls moves through every model, and back", async () => {
  const { ask } = await openShop()
  for (const [index, modelId] of [...models.keys(), ...models.keys()].entries()) {
    const { output, turns } = await ask({ ...SUPPORT, modelId }, `When does order A${index} arrive?`, "thread")
    expect({ modelId, text: output.text, repairs: listRepairs(turns) }).toEqual({
      modelId,
      text: expect.stringContaining("Tuesday"),
      repairs: [],
    })
  }
})
