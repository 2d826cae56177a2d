import {
  createDownload,
  type Experimental_DownloadFunction as DownloadFunction,
  type ToolSet,
  UnsupportedFunctionalityError,
} from "ai"
import { prepareMessages } from "../history/prepare-messages.ts"
import { getModelOrigin, getProviderRules, type ModelOrigin } from "../history/provider-rules.ts"
import { findFileProblem, readTextFile } from "../history/files.ts"
import { describeFile } from "../history/parts.ts"
import { ModelError } from "../../values/errors.ts"
import { listFiles } from "../history/normalize.ts"
import { findProviderToolIds } from "../provider-tools.ts"
import type { JsonSchema } from "../../values/host-schema.ts"
import { adaptModel, resolveModel } from "./adapt-model.ts"
import type { CallInspector } from "./CallInspector.ts"
import { buildJsonSettings } from "./tool-set.ts"
import { createTruncatedResponseError } from "./model-errors.ts"
import { addCacheBreakpoints, hasCacheControl } from "./prompt-cache.ts"
import { type CallOptions, readReply, type Reply } from "./reply.ts"
import type { TurnRequest } from "../turn-request.ts"

interface Declarations {
  readonly toolSet?: ToolSet | undefined
  readonly answerSchema?: JsonSchema | undefined
  readonly inspector?: CallInspector | undefined
}

export interface SentRequest extends Reply {
  readonly origin: ModelOrigin
  readonly wasStreamed: boolean
}

/** Prepares a request for its model's provider, and sends it. */
export async function sendRequest(
  request: TurnRequest,
  { toolSet, answerSchema, inspector }: Declarations,
  abortSignal: AbortSignal,
): Promise<SentRequest> {
  const { settings = {}, tools, capabilities, onDelta, observer } = request
  const model = resolveModel(request.model)
  const origin = getModelOrigin(model)
  const rules = getProviderRules(origin)
  const json = answerSchema && buildJsonSettings(answerSchema, model, request)
  const instructionText = [request.instructions, json?.instructions].filter((text) => text?.trim()).join("\n\n")
  const hasOwnBreakpoints = () =>
    hasCacheControl(settings.providerOptions as never) ||
    Object.values(toolSet ?? {}).some(({ providerOptions }) => hasCacheControl(providerOptions))
  const caching = rules.api === "anthropic" && !hasOwnBreakpoints() && request.caching
  const omissions = new Set<string>()
  let wasStreamed = false
  const failedUrls = new Set<string>()

  function buildMessages() {
    const instructions = instructionText ? [{ role: "system", content: instructionText } as const] : []
    const messages = prepareMessages([...instructions, ...request.messages], {
      ...origin,
      hasVision: capabilities?.vision,
      failedUrls,
      offersProviderTool: (toolName) => findProviderToolIds(tools, toolName).length > 0,
      onOmission: (note) => omissions.add(note.slice(1, -1)),
    })
    observer?.onPrompt(messages)
    return caching ? addCacheBreakpoints(messages, caching) : messages
  }

  const options = {
    ...settings,
    model: adaptModel(model, {
      rules,
      inspector,
      onDelta,
      onStream: () => (wasStreamed = true),
    }),
    abortSignal,
    allowSystemInMessages: true,
    download: createCachedDownload(failedUrls, abortSignal),
    ...(toolSet && { tools: toolSet, toolChoice: request.toolChoice }),
    ...(json && { output: json.output, providerOptions: json.providerOptions }),
  }
  const send = () => readReply({ ...options, messages: buildMessages() } as CallOptions)
  // No request has been sent yet if a download fails. Only the files of the last user message are required.
  const reply = await send().catch((thrown: unknown) => {
    const lastUserMessage = request.messages.findLast(({ role }) => role === "user")
    const files = lastUserMessage ? listFiles(lastUserMessage) : []
    for (const file of UnsupportedFunctionalityError.isInstance(thrown) ? files : []) {
      const problem = readTextFile(file) === undefined && findFileProblem(file, rules, origin.provider)
      if (!problem) continue
      const message = `The file ${describeFile(file)} cannot be sent to "${model.modelId}": ${problem}.`
      throw new ModelError({ message, retryable: false, code: "unsupported-file" })
    }
    const isRequired = files.some(({ data }) => data.type === "url" && failedUrls.has(data.url.href))
    return failedUrls.size === 0 || isRequired ? Promise.reject(thrown) : send()
  })
  // A stream that simply stops has no finish reason.
  if (wasStreamed && reply.finishReason === "other" && !reply.rawFinishReason) throw createTruncatedResponseError()
  observer?.onResponse(reply.response)
  return { ...reply, origin, wasStreamed, warnings: [...(request.warnings ?? []), ...omissions, ...reply.warnings] }
}

/** Downloads the files that a model does not fetch itself, each once, and adds those that fail to `failedUrls`. */
function createCachedDownload(failedUrls: Set<string>, abortSignal: AbortSignal): DownloadFunction {
  const downloads = new Map<string, Promise<{ data: Uint8Array; mediaType: string | undefined }>>()
  return async (requests) => {
    if (requests.length === 0) return []
    const files = requests.map(async ({ url, isUrlSupportedByModel }) =>
      isUrlSupportedByModel
        ? null
        : downloads.getOrInsertComputed(url.href, () => createDownload()({ url, abortSignal })),
    )
    for (const [index, { status }] of (await Promise.allSettled(files)).entries())
      if (status === "rejected") failedUrls.add(requests[index]!.url.href)
    return Promise.all(files)
  }
}
