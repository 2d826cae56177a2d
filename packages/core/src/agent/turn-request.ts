import type { LanguageModel, ModelMessage, ToolChoice, ToolSet } from "ai"
import type { CallSettings } from "../graph/kinds/model-settings.ts"
import type { ModelOption } from "../services/config.ts"
import type { HostSchema } from "../values/host-schema.ts"
import type { DeclaredTools } from "./declarations.ts"

/** Receives what a provider is sent, and what it reports of its response. */
export interface RequestObserver {
  /** The instructions are the first message. */
  onPrompt(messages: readonly ModelMessage[]): void
  onResponse(response: { readonly id?: string | undefined; readonly modelId?: string | undefined }): void
}

/** One request to a model. */
export interface TurnRequest {
  readonly model: LanguageModel
  readonly capabilities?: ModelOption["capabilities"]
  readonly instructions: string | undefined
  readonly messages: readonly ModelMessage[]
  readonly tools: DeclaredTools
  readonly toolChoice?: ToolChoice<ToolSet> | undefined
  /** The shape of the final answer. */
  readonly schema?: HostSchema | undefined
  readonly settings?: CallSettings | undefined
  /** What to mark for a provider that caches only on request. */
  readonly caching?: "prompt" | "instructions" | undefined
  /** How `messages` differ from the stored ones. The turn keeps these for the trace. */
  readonly warnings?: readonly string[] | undefined
  /** Which calls are generated once more: those that are not JSON (the default), all invalid ones, or none. */
  readonly repair?: "malformed" | "invalid" | "none"
  /** Call ids that are taken, besides those in `messages`. The turn's own are added to it. */
  readonly sharedCallIds?: Set<string> | undefined
  /** Streams the turn to this listener. */
  readonly onDelta?: ((type: "text" | "reasoning", delta: string) => void) | undefined
  readonly observer?: RequestObserver | undefined
}
