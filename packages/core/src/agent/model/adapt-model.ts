// The AI SDK's single-call function only streams, and passes names and ids through unchanged.
import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4StreamPart } from "@ai-sdk/provider"
import { gateway, type LanguageModel, wrapLanguageModel } from "ai"
import { hasProperty } from "effect/Predicate"
import { type ProviderRules, toProviderToolName } from "../history/provider-rules.ts"
import type { CallInspector } from "./CallInspector.ts"
import { createConfigurationError } from "./model-errors.ts"
import { createStream, listStreamParts, type OnDelta, readStreamParts } from "./stream-parts.ts"

/** Any model, or a gateway's id, as a model of the current specification. */
export function resolveModel(model: LanguageModel): LanguageModelV4 {
  if (typeof model === "string")
    return resolveModel((globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model))
  if (!hasProperty(model, "specificationVersion"))
    throw createConfigurationError("The model is not an AI SDK language model. Check what getModel returns.")
  return wrapLanguageModel({ model, middleware: [] })
}

interface Adaptation {
  readonly rules: ProviderRules
  readonly inspector: CallInspector | undefined
  /** If it is set, the response is requested as a stream. */
  readonly onDelta: OnDelta | undefined
  /** Called if the response does come as a stream. */
  readonly onStream: () => void
}

/** A model whose `doStream` makes a plain request unless `onDelta` is set, and uses tool names that `rules` allow. */
export function adaptModel(
  model: LanguageModelV4,
  { rules, inspector, onDelta, onStream }: Adaptation,
): LanguageModelV4 {
  async function doStream(given: LanguageModelV4CallOptions) {
    const { options, declaredNames } = renameTools(given, rules)
    const inspect = (part: LanguageModelV4StreamPart) => {
      const toolName = part.type === "tool-call" && declaredNames.get(part.toolName)
      return inspector?.inspect(toolName ? { ...part, toolName } : part) ?? part
    }
    const result = onDelta && (await tryStream(model, options))
    if (result) onStream()
    const parts = result
      ? await readStreamParts(result.stream, onDelta)
      : listStreamParts(await model.doGenerate(options))
    return { stream: createStream(parts.map(inspect)) }
  }
  const { provider, modelId, supportedUrls } = model
  return {
    specificationVersion: "v4",
    provider,
    modelId,
    supportedUrls,
    doStream,
    doGenerate: (options) => model.doGenerate(options),
  }
}

/** Returns `undefined` for a model that cannot stream, such as a test model with only `doGenerate`. */
async function tryStream(model: LanguageModelV4, options: LanguageModelV4CallOptions) {
  try {
    return await model.doStream?.(options)
  } catch (thrown) {
    // The mocks of `ai/test` have a `doStream` even if none was given, and it throws this.
    if (thrown instanceof Error && /^not implemented$|doStream is not a function/i.test(thrown.message))
      return undefined
    throw thrown
  }
}

function renameTools(options: LanguageModelV4CallOptions, rules: ProviderRules) {
  const declaredNames = new Map<string, string>()
  const tools = options.tools?.map((tool) => {
    const name = tool.type === "function" ? toProviderToolName(tool.name, rules) : tool.name
    if (name === tool.name) return tool
    declaredNames.set(name, tool.name)
    return { ...tool, name }
  })
  if (declaredNames.size === 0) return { options, declaredNames }
  let { toolChoice } = options
  if (toolChoice?.type === "tool")
    toolChoice = { type: "tool", toolName: toProviderToolName(toolChoice.toolName, rules) }
  return { options: { ...options, tools, toolChoice }, declaredNames }
}
