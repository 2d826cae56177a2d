// WEFT_SEEDS=1000 runs more seeds than the suite does.
import { generateText } from "ai"
import { describe, expect, it, onTestFinished } from "vitest"
import { agent as defineAgent, makeBlobRef } from "weft-sdk/engine"
import { z } from "zod"
import { getRejection } from "../../../test/conformance/wait.ts"
import { createRandom } from "../../../test/simulation/random.ts"
import { agent, graph, ref } from "../../../test/support/graphs.ts"
import { createClient, PROVIDER_APIS, startProviderServer } from "../../../test/support/providers/index.ts"
import {
  createHistory,
  createReply,
  createToolOutput,
  createUserMessage,
} from "../../../test/support/providers/random-history.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const SEED_COUNT = Number(process.env.WEFT_SEEDS ?? 40)
const SEEDS = Array.from({ length: SEED_COUNT }, (_, seed) => seed)
const MODELS = [...PROVIDER_APIS, "google gemini-2.5-flash", "compatible mistral-large", "openai-responses gpt-4.1"]
const LAST_MESSAGE = { role: "user", content: "Continue." }

async function startServer(script, options?) {
  const server = await startProviderServer(script, options)
  onTestFinished(() => server.close())
  const getClient = (name) => createClient(name.split(" ")[0], server.baseURL, name.split(" ")[1])
  const listRejections = () => server.rejections.map(({ api, message }) => `${api}: ${message}`)
  return { server, getClient, listRejections }
}

describe.each(MODELS)("random messages on %s", (name) => {
  const listHistories = () => SEEDS.map((seed) => [...createHistory(createRandom(`${name} ${seed}`)), LAST_MESSAGE])

  it("are rejected if they are sent as they are", async () => {
    const { server, getClient } = await startServer(() => ({ text: "Done." }))
    const { model } = getClient(name)
    for (const messages of listHistories().slice(0, 40))
      await generateText({ model, messages, allowSystemInMessages: true, maxRetries: 0, onWarning() {} }).catch(
        () => {},
      )
    expect(server.rejections.length).toBeGreaterThanOrEqual(5)
  })

  it("are all accepted from an agent, at the first attempt", async () => {
    const { server, getClient, listRejections } = await startServer(() => ({ text: "Done." }))
    const helper = defineAgent({ id: "helper", input: z.any(), instructions: "Help.", model: getClient(name).model })
    for (const [seed, messages] of listHistories().entries()) {
      const outcome = await helper.generate({ messages }).catch(({ message }) => message)
      expect({ seed, outcome, rejections: listRejections() }).toEqual({
        seed,
        outcome: { text: "Done." },
        rejections: [],
      })
    }
    expect(server.requests).toHaveLength(SEED_COUNT)
  })
})

it(
  "no server rejects a random thread that changes its model between messages and within them",
  { timeout: SEED_COUNT * 3000 },
  async () => {
    let random = createRandom(0)
    let [contextLength, downApi, searchName] = []
    let provider
    const getClient = (name) => provider.getClient(name)
    function script(request) {
      if (request.system.startsWith("Summarize")) return { text: "A summary." }
      if (request.api === downApi && random.chance(0.5)) return { error: { status: 503 } }
      return createReply(
        random,
        request,
        /"type":"web_search(_\d+)?"[,}]/.test(JSON.stringify(request.body.tools ?? [])),
      )
    }
    const lookTool = {
      kind: "ai-tool",
      sideEffect: "read",
      build: () => ({ execute: () => createToolOutput(random), toModelOutput: ({ output }) => output }),
    }
    const weft = await openWeft({
      getModel: (name) => getClient(name).model,
      listModels: () => MODELS.map((id) => ({ id, label: id, contextLength })),
      tools: {
        look: lookTool,
        "2fa": lookTool,
        search: { kind: "ai-tool", build: () => getClient(searchName).searchTool },
      },
    })

    const counts = { fallbacks: 0, compactions: 0, searches: 0, failures: 0 }
    for (const seed of SEEDS) {
      random = createRandom(seed)
      provider = await startServer(script)
      contextLength = random.pick([undefined, 8000])
      for (let index = 0; index < 6; index++) {
        const [modelId, fallbackId] = [random.pick(MODELS), random.pick(MODELS)]
        downApi = modelId.split(" ")[0] === fallbackId.split(" ")[0] ? undefined : modelId.split(" ")[0]
        searchName = getClient(modelId).searchTool && random.chance(0.7) ? modelId : undefined
        const toolIds = ["look", "2fa", ...(searchName ? ["search"] : [])].slice(random.chance(0.15) ? 3 : 0)
        const config = { modelId, fallbackModelIds: [fallbackId], toolIds, maxSteps: 3, stream: random.chance(0.5) }
        const triggerInput = { messages: [createUserMessage(random), LAST_MESSAGE] }
        const run = await weft.start({ graph: graph({ a: agent(config) }), threadId: `thread-${seed}`, triggerInput })
        // A model may return a blank answer, which fails its run and leaves the thread to continue.
        const error = await run.result().then(
          () => undefined,
          ({ code, message }) => {
            counts.failures++
            return code === "no-answer" ? undefined : message
          },
        )
        expect({ seed, index, error, rejections: provider.listRejections() }).toEqual({
          seed,
          index,
          error: undefined,
          rejections: [],
        })
        for (const turn of (await run.steps())[1].meta.steps) {
          counts.fallbacks += Number(turn.modelId !== undefined)
          counts.compactions += Number(turn.compaction !== undefined)
          counts.searches += turn.toolCalls.filter(({ providerExecuted }) => providerExecuted).length
        }
      }
      await provider.server.close()
      provider.server.requests.length = 0
    }
    expect(Math.min(...Object.values(counts))).toBeGreaterThan(5)
  },
)

describe("a thread continues", () => {
  const sendMessage = async (weft, triggerInput, config = {}) =>
    await weft.start({ graph: graph({ a: agent(config) }), threadId: "thread", triggerInput })
  const listWarnings = async (run) => (await run.steps())[1].meta.steps.flatMap(({ warnings = [] }) => warnings)

  it.each(["openai-responses", "anthropic"])(
    "after %s has lost its earlier state, at the cost of one request",
    async (name) => {
      const script = () => ({ reasoning: "Let me think.", text: "Done." })
      let provider = await startServer(script)
      const weft = await openWeft({ getModel: () => provider.getClient(name).model })
      await (await sendMessage(weft, "First.")).result()
      provider = await startServer(script)
      const run = await sendMessage(weft, "Second.")
      expect(await run.result()).toEqual({ text: "Done." })
      expect(await listWarnings(run)).toEqual([expect.stringContaining("were sent without their provider state")])
      await (await sendMessage(weft, "Third.")).result()

      expect(provider.listRejections()).toHaveLength(1)
      const replies = provider.server.requests.at(-1).messages.filter(({ role }) => role === "assistant")
      expect(replies.map(({ text, reasoning }) => [text, reasoning])).toEqual([
        ["Done.", undefined],
        ["Done.", "Let me think."],
      ])
    },
  )

  it("if a provider rejects its state first, and its length next", async () => {
    const script = () => ({ reasoning: "Let me think.", text: "Done." })
    let provider = await startServer(script)
    const weft = await openWeft({ getModel: () => provider.getClient("anthropic").model })
    for (let index = 0; index < 4; index++) await (await sendMessage(weft, "word ".repeat(800))).result()
    provider = await startServer(script, { contextLength: 3000 })
    expect(await (await sendMessage(weft, "Hello.")).result()).toEqual({ text: "Done." })
    expect(provider.listRejections().slice(0, 2)).toEqual([
      expect.stringContaining("signature"),
      expect.stringContaining("too long"),
    ])
  })

  const createImageMessage = (data) => ({
    messages: [{ role: "user", content: [{ type: "file", mediaType: "image/png", data }] }],
  })

  it("after an image's URL has expired, and keeps its images after an unrelated rejection", async () => {
    let isExpired = false
    const { server, getClient } = await startServer(({ images, messages }) =>
      (isExpired && images.length > 0) || messages.at(-1).text === "Reject."
        ? { error: { status: 400 } }
        : { text: "Done." },
    )
    const weft = await openWeft({ getModel: () => getClient("openai-chat").model })
    await (await sendMessage(weft, createImageMessage("https://files.example/a.png"))).result()
    await getRejection((await sendMessage(weft, "Reject.")).result())
    await (await sendMessage(weft, "Hello.")).result()
    expect(server.requests.at(-1).images).toEqual(["https://files.example/a.png"])

    isExpired = true
    const requestCount = server.requests.length
    for (const text of ["Hello.", "Again."]) await (await sendMessage(weft, text)).result()
    expect(server.requests.slice(requestCount).map(({ images }) => images.length)).toEqual([1, 0, 0])
  })

  it("without an earlier file that cannot be downloaded, but not without one in the last message", async () => {
    const { server, getClient } = await startServer(() => ({ text: "Done." }))
    const weft = await openWeft({ getModel: () => getClient("compatible").model })
    const triggerInput = createImageMessage(`${server.baseURL}/gone.png`)
    const failed = await weft.start({
      graph: graph({ a: agent({}, { execution: { retries: { limit: 0 } } }) }),
      triggerInput,
    })
    expect(await getRejection(failed.result())).toMatchObject({ _tag: "ModelError" })
    const run = await sendMessage(weft, { messages: [...triggerInput.messages, LAST_MESSAGE] })
    expect(await run.result()).toEqual({ text: "Done." })
    expect(await listWarnings(run)).toEqual(["A file of type image/png is omitted: it could not be downloaded."])
  })

  it("with a new URL for each blob, and without a blob that is gone", async () => {
    const { server, getClient } = await startServer(() => ({ text: "Done." }))
    let signature = 1
    const resolveImageRef = async ({ key }) =>
      signature
        ? { url: `https://files.example/${key}?${signature}`, mediaType: "image/png" }
        : Promise.reject(new Error("Gone."))
    const weft = await openWeft({ getModel: () => getClient("openai-chat").model, resolveImageRef })
    for (const photo of [makeBlobRef({ key: "a.png" }), null, null]) {
      await (
        await sendMessage(weft, { messages: [LAST_MESSAGE], photo }, { imageInputs: { photo: ref("t", "photo") } })
      ).result()
      signature = (signature + 1) % 3
    }
    expect(server.requests.map(({ images }) => images)).toEqual([
      ["https://files.example/a.png?1"],
      ["https://files.example/a.png?2"],
      [],
    ])
    expect(server.requests[2].messages[0].text).toContain("is omitted: it is no longer available")
  })
})
