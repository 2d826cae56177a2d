import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import type { LanguageModel } from "ai"
import { scriptedModel } from "weft-sdk/eval"
import { createReply } from "./script.ts"

export interface ModelEnv {
  readonly OPENAI_API_KEY?: string | undefined
  readonly OPENAI_BASE_URL?: string | undefined
  readonly ANTHROPIC_API_KEY?: string | undefined
  /** The provider's name for the model, if not the default. */
  readonly WEFT_MODEL?: string | undefined
}

/** A real model if there is a key for one, and otherwise a scripted one. */
export function selectModel({
  OPENAI_API_KEY,
  OPENAI_BASE_URL,
  ANTHROPIC_API_KEY,
  WEFT_MODEL,
}: ModelEnv): LanguageModel {
  if (OPENAI_API_KEY) {
    const openai = createOpenAI({ apiKey: OPENAI_API_KEY, baseURL: OPENAI_BASE_URL || "https://api.openai.com/v1" })
    // Ollama and similar servers implement the Chat Completions API.
    const name = WEFT_MODEL || "gpt-4o-mini"
    return OPENAI_BASE_URL ? openai.chat(name) : openai(name)
  }
  if (ANTHROPIC_API_KEY) return createAnthropic({ apiKey: ANTHROPIC_API_KEY })(WEFT_MODEL || "claude-haiku-4-5")
  return scriptedModel(async (request) => {
    // Long enough to watch, and to interrupt.
    await new Promise((resolve) => setTimeout(resolve, 500))
    return createReply(request)
  })
}
