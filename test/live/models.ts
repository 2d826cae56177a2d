import { createAnthropic } from "@ai-sdk/anthropic"
import { createGoogle } from "@ai-sdk/google"
import { createOpenAI } from "@ai-sdk/openai"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { afterAll } from "vitest"
import { createClient, PROVIDER_APIS, startProviderServer } from "../support/providers/index.ts"
import { replyAsModel } from "./loopback-script.ts"

/** The models to test, by name: one for each key in the environment or, with `WEFT_LIVE=loopback`, the loopback server's. */
export async function loadModels() {
  const { env } = process
  if (env.WEFT_LIVE === "loopback") {
    const server = await startProviderServer(replyAsModel)
    afterAll(() => server.close())
    return new Map(PROVIDER_APIS.map((api) => [api, createClient(api, server.baseURL).model]))
  }
  const models = new Map()
  if (env.OPENAI_API_KEY) {
    const modelId = env.WEFT_LIVE_OPENAI_MODEL ?? "gpt-5-mini"
    models.set("openai-responses", createOpenAI().responses(modelId)).set("openai-chat", createOpenAI().chat(modelId))
  }
  if (env.ANTHROPIC_API_KEY)
    models.set("anthropic", createAnthropic()(env.WEFT_LIVE_ANTHROPIC_MODEL ?? "claude-haiku-4-5"))
  if (env.GOOGLE_GENERATIVE_AI_API_KEY)
    models.set("google", createGoogle()(env.WEFT_LIVE_GOOGLE_MODEL ?? "gemini-flash-latest"))
  if (env.WEFT_LIVE_COMPATIBLE_URL) {
    if (!env.WEFT_LIVE_COMPATIBLE_MODEL)
      throw new Error("WEFT_LIVE_COMPATIBLE_URL requires WEFT_LIVE_COMPATIBLE_MODEL.")
    const settings = {
      name: "compatible",
      baseURL: env.WEFT_LIVE_COMPATIBLE_URL,
      apiKey: env.WEFT_LIVE_COMPATIBLE_KEY,
      includeUsage: true,
    }
    models.set("compatible", createOpenAICompatible(settings)(env.WEFT_LIVE_COMPATIBLE_MODEL))
  }
  if (models.size > 0) return models
  throw new Error(
    "No model is configured. Set OPENAI_API_KEY, ANTHROPIC_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY or WEFT_LIVE_COMPATIBLE_URL, or set WEFT_LIVE=loopback.",
  )
}
