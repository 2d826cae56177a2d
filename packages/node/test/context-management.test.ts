import { APICallError } from "ai"
import { describe, expect, it, onTestFinished } from "vitest"
import { defineMachine } from "weft-sdk/graph"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection, waitForStatus } from "../../../test/conformance/wait.ts"
import { agent, graph } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, hangForever } from "../../../test/support/host.ts"
import { createClient, PROVIDER_APIS, startProviderServer } from "../../../test/support/providers/index.ts"
import { openWeft, sqliteBackend } from "../../../test/support/sqlite.ts"

const WINDOW = 4000
const TASK = "Read all the pages."
const listModels = () => [{ id: "model", label: "Model", contextLength: WINDOW, costPerMTok: 1e6 }]
const countTokens = (prompt) => Math.ceil(JSON.stringify(prompt).length / 4)
const isSummaryRequest = ({ prompt }) => prompt[0].content.startsWith("Summarize the conversation")
const createOverflow = (message = "context_length_exceeded") =>
  new APICallError({ message, url: "", requestBodyValues: {}, statusCode: 400 })
const findFacts = (value) => [...new Set(JSON.stringify(value).match(/FACT-\d+/g))]
const listCompactions = async (run) =>
  (await run.steps()).find(({ nodeKind }) => nodeKind === "agent").meta.steps.filter(({ compaction }) => compaction)

/** A model that reads `pageCount` pages, one in each turn, and then answers with the facts that it can still see. */
function createReader({
  pageCount,
  noteLength = 0,
  pageLength = 2000,
  summarize = async (prompt) => findFacts(prompt),
  callsPerTurn = 1,
}) {
  const requests = []
  const read = createRecordingTool(({ page }) => `Page ${page}. ${"x".repeat(pageLength)}`, { sideEffect: "read" })
  async function model(request) {
    requests.push(request)
    const { prompt } = request
    if (countTokens(prompt) > WINDOW) return createOverflow()
    if (isSummaryRequest(request))
      return { text: String(await summarize(prompt)), usage: { inputTokens: 100, outputTokens: 7 } }
    const lastCall = prompt.findLast(({ role }) => role === "assistant")?.content.at(-1)
    const page = lastCall ? lastCall.input.page + 1 : 0
    if (page === pageCount) return findFacts(prompt).join() || "Done."
    const text = noteLength > 0 ? `${page < 3 ? `FACT-${page}` : ""} ${"n".repeat(noteLength)}` : undefined
    return { text, toolCalls: Array.from({ length: callsPerTurn }, () => ({ name: "read", input: { page } })) }
  }
  return { requests, read, spec: { model, tools: { read }, listModels } }
}
const startReader = (weft, config = {}, request = {}) =>
  weft.start({
    graph: graph({ a: agent({ toolIds: ["read"], maxSteps: 100, ...config }) }),
    triggerInput: TASK,
    ...request,
  })

/** How many requests do not start with the whole prompt of the one before. */
const countPrefixChanges = (prompts) =>
  prompts
    .slice(1)
    .filter((prompt, i) => JSON.stringify(prompt.slice(0, prompts[i].length)) !== JSON.stringify(prompts[i])).length

describe("one long run", () => {
  it("trims old tool results, without a model call, and keeps the prefix between compactions", async () => {
    const { requests, spec } = createReader({ pageCount: 9 })
    const run = await startReader(await openWeft(spec))
    expect(await run.result()).toEqual({ text: "Done." })

    const compactions = await listCompactions(run)
    expect(compactions.map(({ compaction }) => compaction.summarizedCount)).toEqual([0, 0])
    expect([requests.length, countPrefixChanges(requests.map(({ prompt }) => prompt))]).toEqual([10, 2])
    const results = requests.at(-1).prompt.filter(({ role }) => role === "tool")
    expect(results[0].content[0].output.value).toMatch(/^Page 0\. x+\n\[\d+ characters are omitted\.\]\nx+$/)
    expect(results.at(-1).content[0].output.value).toHaveLength(2008)
    const stored = (await run.messages()).filter(({ role }) => role === "tool")
    expect(stored.map(({ content }) => content[0].output.value.length)).toEqual(Array(9).fill(2008))
  })

  it("summarizes older turns in a metered step, and keeps the task and the facts", async () => {
    const { requests, spec } = createReader({ pageCount: 30, noteLength: 800, pageLength: 50 })
    const weft = await openWeft(spec)
    // A compaction is not one of the 31 turns that the agent may take.
    const run = await startReader(weft, { maxSteps: 31 })
    expect(await run.result()).toEqual({ text: "FACT-0,FACT-1,FACT-2" })

    const [summaries, replies] = [
      requests.filter(isSummaryRequest),
      requests.filter((request) => !isSummaryRequest(request)),
    ]
    const compactions = await listCompactions(run)
    expect(summaries.length).toBeGreaterThan(1)
    expect([replies.length, compactions.length]).toEqual([31, summaries.length])
    expect(countPrefixChanges(replies.map(({ prompt }) => prompt))).toBe(compactions.length)
    expect(
      replies
        .at(-1)
        .prompt.slice(1, 3)
        .map(({ content }) => content[0].text),
    ).toEqual(["[The earlier part of this conversation was replaced by this summary.]\nFACT-0,FACT-1,FACT-2", TASK])
    expect(compactions.at(-1)).toMatchObject({ compaction: { summary: "FACT-0,FACT-1,FACT-2" }, costUsd: 107 })
    expect((await weft.listRuns())[0].totalTokens).toBe(31 * 15 + summaries.length * 107)
    const events = await collectEvents(run)
    expect(events.filter(({ type }) => type === "compaction")).toHaveLength(compactions.length)
    expect(events.filter(({ type, delta }) => type === "text" && delta.startsWith("FACT-0,"))).toHaveLength(1)
  })

  it("continues after a crash during a summary, and repeats no finished step", async () => {
    const gate = createGate()
    let summaryCount = 0
    const summarize = (prompt) => (++summaryCount === 2 ? (gate.pass(), hangForever()) : findFacts(prompt))
    const { requests, read, spec } = createReader({ pageCount: 30, noteLength: 800, pageLength: 50, summarize })
    const { weft, restart } = await sqliteBackend.open(spec)
    const run = await startReader(weft)
    await gate.reached
    await restart()
    expect(await run.result()).toEqual({ text: "FACT-0,FACT-1,FACT-2" })
    const compactionCount = (await listCompactions(run)).length
    expect([read.calls.length, requests.length]).toEqual([30, 31 + compactionCount + 1])
  })

  it("is resumed with its compactions", async () => {
    const { requests, read, spec } = createReader({ pageCount: 30, noteLength: 800, pageLength: 50 })
    let isBroken = true
    const model = (request) => (isBroken && read.calls.length === 25 ? new TypeError("A bug.") : spec.model(request))
    const run = await startReader(await openWeft({ ...spec, model }))
    await getRejection(run.result())
    isBroken = false
    const resumed = await run.resume()
    expect(await resumed.result()).toEqual({ text: "FACT-0,FACT-1,FACT-2" })
    expect([read.calls.length, requests.length]).toEqual([30, 31 + (await listCompactions(resumed)).length])
  })

  it.each([
    ["one result", { pageLength: 100_000 }, 1],
    ["the results of one turn", { pageLength: 6000, callsPerTurn: 8 }, 8],
  ])("truncates %s beyond the window, and says so in the trace", async (_name, options, warningCount) => {
    const { requests, spec } = createReader({ pageCount: 1, ...options })
    const run = await startReader(await openWeft(spec))
    expect([await run.result(), requests.length]).toEqual([{ text: "Done." }, 2])
    const { warnings } = (await run.steps())[1].meta.steps.at(-1)
    expect(warnings).toHaveLength(warningCount)
    expect(warnings[0]).toMatch(`The result of "read" (call_0_0) was truncated from ${options.pageLength + 8} to `)
  })

  it("uses an excerpt if the summary is blank", async () => {
    const { spec } = createReader({ pageCount: 15, noteLength: 800, pageLength: 50, summarize: () => " " })
    const run = await startReader(await openWeft(spec))
    expect((await run.result()).text).toMatch(/^FACT-0/)
    expect((await listCompactions(run))[0].warnings).toEqual([
      "The model returned no summary, so an excerpt replaces it.",
    ])
  })

  it("trusts the provider's count of a prompt over its own estimate", async () => {
    const { spec } = createReader({ pageCount: 12, pageLength: 700 })
    const counts = []
    async function model(request) {
      const reply = await spec.model(request)
      counts.push(3 * countTokens(request.prompt))
      return {
        ...(typeof reply === "string" ? { text: reply } : { toolCalls: reply.toolCalls }),
        usage: { inputTokens: counts.at(-1), outputTokens: 5 },
      }
    }
    await (await startReader(await openWeft({ ...spec, model }))).result()
    expect(Math.max(...counts)).toBeLessThan(WINDOW)
  })

  it("fails with the provider's error if contextManagement is off", async () => {
    const { requests, spec } = createReader({ pageCount: 20 })
    const run = await startReader(await openWeft(spec), { contextManagement: false })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ModelError", code: "context-overflow" })
    expect(countPrefixChanges(requests.map(({ prompt }) => prompt))).toBe(0)
  })

  it("never truncates the user's request, and fails after one call if that alone is too large", async () => {
    const { requests, spec } = createReader({ pageCount: 0 })
    const run = await startReader(await openWeft(spec), {}, { triggerInput: "x".repeat(40_000) })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ModelError", code: "context-overflow" })
    expect(requests.map(({ prompt }) => prompt[1].content[0].text.length)).toEqual([40_000])
  })

  it("counts a summary against the budget", async () => {
    const { spec } = createReader({ pageCount: 30, noteLength: 800, pageLength: 50 })
    const model = async (request) =>
      isSummaryRequest(request)
        ? { text: "Summary.", usage: { inputTokens: 90_000, outputTokens: 1 } }
        : spec.model(request)
    const run = await startReader(await openWeft({ ...spec, model }), {}, { budget: { maxTokens: 50_000 } })
    expect(await getRejection(run.result())).toMatchObject({ _tag: "BudgetExceededError" })
  })

  it("summarizes a given history of many windows piece by piece, and keeps its system message", async () => {
    const { requests, spec } = createReader({ pageCount: 0 })
    const exchanges = Array.from({ length: 40 }, (_, index) => [
      { role: "user", content: `FACT-${index} ${"u".repeat(1500)}` },
      { role: "assistant", content: "Noted." },
    ])
    const messages = [{ role: "system", content: "Be brief." }, ...exchanges.flat(), { role: "user", content: TASK }]
    const model = (request) => (isSummaryRequest(request) ? spec.model(request) : (requests.push(request), "Done."))
    await (await startReader(await openWeft({ ...spec, model }), {}, { triggerInput: { messages } })).result()
    const { prompt } = requests.at(-1)
    expect([prompt[1].content, findFacts(prompt).length]).toEqual(["Be brief.", 40])
    expect(Math.max(...requests.map(({ prompt }) => countTokens(prompt)))).toBeLessThan(WINDOW)
  })
})

describe.each(PROVIDER_APIS)("a window that is not listed, on %s", (api) => {
  it("is inferred from the overflow error", async () => {
    let turnCount = 0
    const server = await startProviderServer(
      ({ system, messages }) => {
        if (system.startsWith("Summarize") || ++turnCount === 30) return { text: findFacts(messages).join() }
        return { text: `${turnCount === 1 ? "FACT-1" : ""} ${"n".repeat(1000)}`, toolCalls: [{ name: "read" }] }
      },
      { contextLength: WINDOW },
    )
    onTestFinished(() => server.close())
    const { model } = createClient(api, server.baseURL)
    const run = await startReader(await openWeft({ getModel: () => model, tools: { read: () => "Page." } }), {
      stream: true,
    })
    expect(await run.result()).toEqual({ text: "FACT-1" })
    expect(server.rejections).toHaveLength(1)
    expect((await listCompactions(run))[0].warnings[0]).toMatch(
      /^The context window of "model" is taken to be \d+ tokens/,
    )
  })
})

it("lowers the window step by step if the error does not state it", async () => {
  const { spec } = createReader({ pageCount: 2, pageLength: 400_000 })
  const run = await startReader(await openWeft({ ...spec, listModels: () => [] }))
  expect(await run.result()).toEqual({ text: "Done." })
})

it("compacts a machine's conversation", async () => {
  const prompts = []
  const model = (request) => {
    prompts.push(request.prompt)
    return isSummaryRequest(request) ? findFacts(request.prompt).join() : "r".repeat(2000)
  }
  const weft = await openWeft({ model, listModels })
  const machine = { initial: "talk", states: { talk: { meta: { ai: true }, on: { say: "talk" } } } }
  const run = await weft.start({
    graph: defineMachine(
      { machine, events: { say: JSON.stringify({ type: "object" }) } },
      { modelId: "model", temperature: 0 },
    ),
  })
  for (let index = 0; index < 15; index++) {
    await waitForStatus(run, "waiting")
    const promptCount = prompts.length
    await run.sendChannel("say", { text: `FACT-${index}` })
    await expect.poll(() => prompts.length, { interval: 2 }).toBeGreaterThan(promptCount)
  }
  await waitForStatus(run, "waiting")
  expect(Math.max(...prompts.map(countTokens))).toBeLessThan(WINDOW)
  expect(findFacts(prompts.at(-1))).toHaveLength(15)
})

it("a thread keeps its first fact and its prefix, and each trace has the context that was sent", async () => {
  const prompts = []
  const model = (request) => {
    if (isSummaryRequest(request)) return findFacts(request.prompt).join()
    prompts.push(request.prompt)
    return countTokens(request.prompt) > WINDOW ? createOverflow() : "r".repeat(400)
  }
  const weft = await openWeft({ model, listModels })
  const turns = []
  for (let index = 0; index < 60; index++) {
    const run = await weft.start({
      graph: graph({ a: agent() }),
      threadId: "thread",
      triggerInput: index ? `Message ${index}` : "FACT-1",
    })
    await run.result()
    turns.push(...(await run.steps())[1].meta.steps)
  }
  const compactionCount = turns.filter(({ compaction }) => compaction).length
  expect([prompts.length, findFacts(prompts.at(-1)), countPrefixChanges(prompts)]).toEqual([
    60,
    ["FACT-1"],
    compactionCount,
  ])
  expect(compactionCount).toBeLessThan(6)
  const { summary, omittedCount, messages } = turns.at(-1).context
  // The prompt also has the instructions, the summary and the new message.
  expect([summary, omittedCount + messages.length, messages.at(-2)]).toEqual([
    "FACT-1",
    prompts.at(-1).length - 3,
    { role: "user", text: "Message 58" },
  ])
})
