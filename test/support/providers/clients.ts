import { createAnthropic } from "@ai-sdk/anthropic"
import { createGoogle } from "@ai-sdk/google"
import { createOpenAI } from "@ai-sdk/openai"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import type { Api } from "./script.ts"

const apiKey = "sk-never-to-be-stored"

const CLIENTS = {
  "openai-responses": (baseURL, modelId = "gpt-5") => {
    const openai = createOpenAI({ baseURL, apiKey })
    return { model: openai.responses(modelId), searchTool: openai.tools.webSearch({}) }
  },
  "openai-chat": (baseURL, modelId = "gpt-4o") => ({ model: createOpenAI({ baseURL, apiKey }).chat(modelId) }),
  anthropic: (baseURL, modelId = "claude-sonnet-4-5") => {
    const anthropic = createAnthropic({ baseURL, apiKey })
    return { model: anthropic(modelId), searchTool: anthropic.tools.webSearch_20250305({}) }
  },
  google: (baseURL, modelId = "gemini-3-pro-preview") => ({ model: createGoogle({ baseURL, apiKey })(modelId) }),
  compatible: (baseURL, modelId = "llama-4") => ({
    model: createOpenAICompatible({ name: "local", baseURL: `${baseURL}/compatible`, includeUsage: true })(modelId),
  }),
}

export const PROVIDER_APIS = Object.keys(CLIENTS) as Api[]

/** The real client of `api`, for the loopback server at `baseURL`, and its provider-executed search tool if it has one. */
export const createClient = (api: Api, baseURL: string, modelId?: string) => CLIENTS[api](baseURL, modelId)
