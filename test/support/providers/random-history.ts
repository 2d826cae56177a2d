// Generates what users, tools and models put into a conversation, with a bias toward what providers reject.

const PNG = "iVBORw0KGgoAAAANSUhEUg=="
const TEXTS = [
  "Hello.",
  "Wie geht's? 你好 👋",
  "Cut in half: \ud83d",
  "\udc4b and more",
  "",
  " \n",
  "NUL \0",
  "w".repeat(1500),
]
const CALL_IDS = [undefined, undefined, "call_1", "functions.look:0", "a|b", "x".repeat(70), "é"]
const TOOL_NAMES = ["look", "look", "look", "2fa", "made.up/tool", "t".repeat(130)]

const FILES = [
  { mediaType: "image/png", data: PNG },
  { mediaType: "image/png", data: `data:image/png;base64,${PNG}` },
  { mediaType: "image/png", data: "" },
  { mediaType: "image/png", data: "not base64!" },
  { mediaType: "image/svg+xml", data: btoa("<svg/>") },
  { mediaType: "image/gif", data: btoa("GIF89a") },
  { mediaType: "application/pdf", data: btoa("%PDF-1.7"), filename: "a.pdf" },
  { mediaType: "application/zip", data: btoa("PK") },
  { mediaType: "audio/wav", data: btoa("RIFF") },
  { mediaType: "text/csv; charset=utf-8", data: btoa("a,b") },
  { mediaType: "text/plain", data: { type: "text", text: "Notes \ud83d" } },
  { mediaType: "application/pdf", data: { type: "reference", reference: { other: "file_1" } } },
].map((file) => ({ type: "file", ...file }))

const createText = (random) => ({ type: "text", text: random.pick(TEXTS) })
const createList = (random, maxLength, create) => Array.from({ length: random.below(maxLength + 1) }, create)

export const createUserMessage = (random) => ({
  role: "user",
  content: random.chance(0.5)
    ? random.pick(TEXTS)
    : createList(random, 3, () => (random.chance(0.5) ? createText(random) : random.pick(FILES))),
})

/** A tool's result, in the AI SDK's form. */
export const createToolOutput = (random) =>
  random.pick([
    () => ({ type: "text", value: random.pick(TEXTS) }),
    () => ({ type: "error-text", value: random.pick(TEXTS) }),
    () => ({ type: "json", value: { [random.pick(TEXTS)]: [random.pick(TEXTS)], $ref: "#/a" } }),
    () => ({ type: "execution-denied" }),
    () => ({
      type: "content",
      value: createList(random, 3, () => (random.chance(0.5) ? createText(random) : random.pick(FILES))),
    }),
    () => ({ type: "text", value: "h".repeat(random.chance(0.1) ? 1_100_000 : 9000) }),
  ])()

/** What a loopback server's model says next. */
export function createReply(random, { api, toolChoice, tools }, offersSearch) {
  const mayCall = toolChoice !== "none" && tools.length > 0 && random.chance(0.6)
  const createCall = () => ({
    // The Responses server knows its calls by id, so no other server issues the same ones.
    id: random.pick(CALL_IDS)?.concat(api === "openai-responses" ? "r" : ""),
    name: random.pick(TOOL_NAMES),
    input: { q: random.pick(TEXTS) },
  })
  return {
    text: random.chance(0.8) ? random.pick(TEXTS) : undefined,
    reasoning: random.chance(0.4) ? "Let me think." : undefined,
    search:
      offersSearch && toolChoice !== "none" && random.chance(0.3)
        ? { query: "weft", url: "https://source.example/" }
        : undefined,
    image: random.chance(0.15) ? PNG : undefined,
    toolCalls: mayCall ? createList(random, 3, createCall) : [],
  }
}

/** Messages in any order, as a host may supply them: calls without results, results without calls, and foreign parts. */
export function createHistory(random) {
  const createNames = () => ({ toolCallId: random.pick(CALL_IDS) ?? "", toolName: random.pick(TOOL_NAMES) })
  const createCall = () => ({
    type: "tool-call",
    ...createNames(),
    input: random.pick([{}, { q: "\ud83d" }, "text", null, [1]]),
  })
  const createResult = ({ toolCallId, toolName }) => ({
    type: "tool-result",
    toolCallId,
    toolName,
    output: createToolOutput(random),
  })
  const createAssistantPart = () =>
    random.pick([
      () => createText(random),
      () => ({ type: "reasoning", text: "Unsigned." }),
      () => ({ type: "reasoning", text: "Signed.", providerOptions: { other: { signature: "s" } } }),
      () => ({ ...createCall(), providerExecuted: true }),
      () => createResult(createNames()),
      () => ({ type: "file", mediaType: "image/png", data: PNG }),
      () => ({ type: "custom", kind: "other.block" }),
    ])()
  const createRound = () => {
    const calls = createList(random, 3, createCall)
    const results = calls.filter(() => random.chance(0.85)).map(createResult)
    return [
      { role: "assistant", content: [...createList(random, 2, createAssistantPart), ...calls] },
      { role: "tool", content: random.chance(0.5) ? results : results.toReversed() },
    ]
  }
  const createMessages = () =>
    random.pick([
      () => createUserMessage(random),
      () => createUserMessage(random),
      createRound,
      createRound,
      () => ({ role: "assistant", content: random.pick(TEXTS) }),
      () => ({ role: "system", content: random.pick(TEXTS) }),
      () => ({ role: "tool", content: [createResult(createNames())] }),
    ])()
  return createList(random, 8, createMessages).flat()
}
