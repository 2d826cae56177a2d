import { z } from "zod"
import { type Answer, createId, type Dialect, parseArguments, Rejection, splitIntoDeltas } from "./dialect.ts"
import type { Message, ProviderRequest } from "./script.ts"

const FunctionName = z
  .string()
  .regex(/^[a-zA-Z_][\w.:-]{0,63}$/, "Invalid function name. Must start with a letter or an underscore.")
const InlineData = z.object({
  mimeType: z
    .string()
    .regex(/^(image\/(png|jpeg|webp|heic|heif)|application\/pdf|(text|audio|video)\/.+)$/, "Unsupported MIME type"),
  data: z.base64().min(1),
})
const id = z.string().optional()

const Part = z.strictObject({
  text: z.string().optional(),
  thought: z.boolean().optional(),
  thoughtSignature: z.string().optional(),
  inlineData: InlineData.optional(),
  fileData: z.object({ fileUri: z.string() }).optional(),
  functionCall: z.object({ id, name: FunctionName, args: z.record(z.string(), z.unknown()) }).optional(),
  functionResponse: z
    .object({
      id,
      name: FunctionName,
      response: z.looseObject({}),
      parts: z.array(z.object({ inlineData: InlineData })).optional(),
    })
    .optional(),
})
type Part = z.infer<typeof Part>

const Content = z.object({
  role: z.enum(["user", "model"]),
  parts: z.array(Part).min(1, "contents.parts must not be empty"),
})
type Content = z.infer<typeof Content>

const Declaration = z.object({ name: FunctionName, description: z.string(), parametersJsonSchema: z.looseObject({}) })

const Body = z.object({
  contents: z.array(Content).min(1),
  systemInstruction: z.object({ parts: z.array(z.object({ text: z.string().min(1) })) }).optional(),
  tools: z.array(z.object({ functionDeclarations: z.array(Declaration).default([]) })).default([]),
  toolConfig: z.object({ functionCallingConfig: z.object({ mode: z.string() }) }).optional(),
  generationConfig: z.object({ responseJsonSchema: z.looseObject({}).optional() }).optional(),
})

const TOOL_CHOICES: Record<string, ProviderRequest["toolChoice"]> = { AUTO: "auto", NONE: "none", ANY: "required" }
/** Google documents this value for a call that another model made. */
const SKIP_SIGNATURE = "skip_thought_signature_validator"

/** Gemini's `generateContent`. */
export function createGoogleDialect(): Dialect {
  const modelBySignature = new Map<string, string>()
  return {
    api: "google",
    callIdPrefix: "call",
    errorBody: (code, message) => ({
      error: { code, message, status: code === 400 ? "INVALID_ARGUMENT" : "UNAVAILABLE" },
    }),
    describeOverflow: (tokens, limit) =>
      `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${limit}).`,
    accept(json, path) {
      const [, model = "", method] = /models\/(.+):(\w+)/.exec(path) ?? []
      const { contents, systemInstruction, tools, toolConfig, generationConfig } = Body.parse(json)
      checkTurnOrder(contents)
      checkSignatures(contents, model, modelBySignature)
      const request = {
        model,
        stream: method === "streamGenerateContent",
        system: joinText(systemInstruction?.parts ?? []),
        messages: contents.flatMap(toMessages),
        tools: tools
          .flatMap((tool) => tool.functionDeclarations)
          .map(({ parametersJsonSchema: schema, ...tool }) => ({ ...tool, schema })),
        toolChoice: TOOL_CHOICES[toolConfig?.functionCallingConfig.mode ?? ""],
        responseSchema: generationConfig?.responseJsonSchema,
      }
      const issueSignature = () => {
        const signature = createId("signature")
        modelBySignature.set(signature, model)
        return signature
      }
      return { request, render: (answer) => renderResponse(model, answer, issueSignature) }
    },
  }
}

const countParts = (content: Content | undefined, key: keyof Part) =>
  content?.parts.filter((part) => part[key]).length ?? 0

function checkTurnOrder(contents: Content[]): void {
  for (const [index, content] of contents.entries()) {
    const [previous, next] = [contents[index - 1], contents[index + 1]]
    if (content.parts.some(({ text, thoughtSignature }) => text === "" && !thoughtSignature))
      throw new Rejection("Unable to submit request because it must have a text parameter.")
    if (countParts(content, "functionResponse") > 0 && countParts(previous, "functionCall") === 0)
      throw new Rejection("Please ensure that function response turn comes immediately after a function call turn.")
    if (countParts(content, "functionCall") === 0) continue
    if (previous?.role !== "user")
      throw new Rejection(
        "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
      )
    if (countParts(next, "functionResponse") !== countParts(content, "functionCall"))
      throw new Rejection(
        "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.",
      )
  }
}

function checkSignatures(contents: Content[], model: string, modelBySignature: Map<string, string>): void {
  for (const { thoughtSignature } of contents.flatMap(({ parts }) => parts)) {
    if (thoughtSignature && thoughtSignature !== SKIP_SIGNATURE && modelBySignature.get(thoughtSignature) !== model)
      throw new Rejection("Corrupted thought signature.")
  }
  const turnStart = contents.findLastIndex(
    (content) => content.role === "user" && countParts(content, "functionResponse") === 0,
  )
  for (const { parts } of model.startsWith("gemini-3") ? contents.slice(turnStart) : []) {
    const firstCall = parts.find(({ functionCall }) => functionCall)
    if (firstCall && !firstCall.thoughtSignature)
      throw new Rejection("Function call is missing a thought_signature in functionCall parts.")
  }
}

const joinText = (parts: Part[]) => parts.map(({ text = "" }) => text).join("")

function toMessages({ role, parts }: Content): Message[] {
  const text = joinText(parts.filter(({ thought }) => !thought))
  if (role === "model") {
    const reasoning = joinText(parts.filter(({ thought }) => thought))
    const toolCalls = parts.flatMap(({ functionCall: call }) =>
      call ? { id: call.id ?? "", name: call.name, input: call.args } : [],
    )
    return [{ role: "assistant", text, ...(reasoning && { reasoning }), toolCalls }]
  }
  const results = parts.flatMap(({ functionResponse: result }): Message[] => {
    const { error, content = error } = result?.response ?? {}
    const text = typeof content === "string" ? content : JSON.stringify(content)
    return result ? [{ role: "tool", callId: result.id ?? "", text, isError: error !== undefined }] : []
  })
  if (results.length > 0) return results
  const urls = parts.flatMap(({ inlineData, fileData }) =>
    inlineData ? `data:${inlineData.mimeType};base64,${inlineData.data}` : (fileData?.fileUri ?? []),
  )
  const { images = [], files = [] } = Object.groupBy(urls, (url) =>
    url.startsWith("data:image/") ? "images" : "files",
  )
  return [{ role: "user", text, images, files }]
}

function renderResponse(model: string, answer: Answer, issueSignature: () => string) {
  const { reasoning, text, image, search, toolCalls, usage } = answer
  const buildParts = (split: (text: string) => string[]): Part[] => [
    ...split(reasoning ?? "").map((text) => ({ text, thought: true })),
    ...split(text ?? "").map((text) => ({ text })),
    ...(image ? [{ inlineData: { mimeType: "image/png", data: image }, thoughtSignature: issueSignature() }] : []),
    ...toolCalls.map(({ id, name, arguments: json }, index) => ({
      functionCall: { id, name, args: parseArguments(json) as never },
      thoughtSignature: index === 0 ? issueSignature() : undefined,
    })),
  ]
  const { reasoningTokens = 0 } = usage
  const end = {
    finishReason: answer.filtered ? "SAFETY" : answer.truncated ? "MAX_TOKENS" : "STOP",
    groundingMetadata: search && {
      webSearchQueries: [search.query],
      groundingChunks: [{ web: { uri: search.url, title: "Page" } }],
    },
  }
  const usageMetadata = {
    promptTokenCount: usage.inputTokens,
    cachedContentTokenCount: usage.cacheReadTokens,
    candidatesTokenCount: usage.outputTokens - reasoningTokens,
    thoughtsTokenCount: reasoningTokens,
  }
  const buildChunk = (parts: Part[], isLast: boolean) => ({
    candidates: [{ content: { role: "model", parts }, ...(isLast && end) }],
    modelVersion: model,
    ...(isLast && { usageMetadata }),
  })
  return {
    body: buildChunk(
      buildParts((text) => (text ? [text] : [])),
      true,
    ),
    events: [...buildParts(splitIntoDeltas).map((part) => buildChunk([part], false)), buildChunk([], true)].map(
      (data) => ({ data }),
    ),
  }
}
