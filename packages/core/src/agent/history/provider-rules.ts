// What each kind of API accepts in a prompt, beyond what the AI SDK's client for it converts by itself.
import type { LanguageModel } from "ai"
import { toToolName } from "./tool-names.ts"

/** The provider and the model, as the AI SDK's client names them. */
export interface ModelOrigin {
  readonly provider: string
  readonly modelId: string
}

export interface ProviderRules {
  readonly api: "anthropic" | "google" | "openai-responses" | "openai-chat" | "compatible" | "unknown"
  /** The keys of `providerOptions` under which its client stores the state of a message part. */
  readonly optionKeys: readonly string[]
  readonly mediaTypes: RegExp
  /** Characters of one image, as base64. */
  readonly maxImageLength?: number
  readonly callId: RegExp
  /** The further ids that the API accepts if the same model issued them. */
  readonly ownCallId?: RegExp | undefined
  readonly toolNameStart?: RegExp
  /** Whether a tool's result may contain files. If not, they follow it in a user message. */
  readonly hasFilesInResults: boolean
  /** Whether system messages must come first, and a user message next. */
  readonly hasStrictOrder: boolean
  /** Whether two adjacent messages must have different roles. */
  readonly hasAlternatingRoles?: boolean
  /** Whether an assistant message must separate a tool's result from a user message. */
  readonly requiresReplyToResults?: boolean
}

const IMAGE_OR_PDF = /^(image(\/(jpeg|jpg|png|gif|webp|\*))?|application\/pdf)$/

const ANTHROPIC: ProviderRules = {
  api: "anthropic",
  optionKeys: ["anthropic", "bedrock", "amazonBedrock"],
  mediaTypes: /^(image(\/(jpeg|jpg|png|gif|webp|\*))?|application\/pdf|text\/plain)$/,
  maxImageLength: 5 * 1024 * 1024,
  callId: /^[\w-]{1,64}$/,
  hasFilesInResults: true,
  hasStrictOrder: true,
}
const GOOGLE: ProviderRules = {
  api: "google",
  optionKeys: ["google", "vertex", "googleVertex"],
  mediaTypes: /^(image(\/(jpeg|jpg|png|webp|heic|heif|\*))?|application\/pdf|text\/plain|(audio|video)\/.+)$/,
  callId: /^.+$/,
  toolNameStart: /^[a-z_]/i,
  hasFilesInResults: true,
  hasStrictOrder: true,
  hasAlternatingRoles: true,
}
const OPENAI_RESPONSES: ProviderRules = {
  api: "openai-responses",
  optionKeys: ["openai", "azure", "xai"],
  mediaTypes: IMAGE_OR_PDF,
  callId: /^.{1,64}$/,
  hasFilesInResults: true,
  hasStrictOrder: false,
}
const OPENAI_CHAT: ProviderRules = {
  ...OPENAI_RESPONSES,
  api: "openai-chat",
  optionKeys: [],
  callId: /^.{1,40}$/,
  hasFilesInResults: false,
}
/** The chat templates of open models are stricter than OpenAI's API. */
const COMPATIBLE: ProviderRules = {
  ...OPENAI_CHAT,
  api: "compatible",
  callId: /^[\w-]{1,40}$/,
  ownCallId: /^.{1,40}$/,
  hasStrictOrder: true,
  hasAlternatingRoles: true,
}
const MISTRAL: ProviderRules = {
  ...COMPATIBLE,
  callId: /^[a-zA-Z\d]{9}$/,
  ownCallId: undefined,
  requiresReplyToResults: true,
}
const UNKNOWN: ProviderRules = {
  api: "unknown",
  optionKeys: [],
  mediaTypes: /./,
  callId: /^.+$/,
  hasFilesInResults: true,
  hasStrictOrder: false,
}

export const getModelOrigin = (model: LanguageModel): ModelOrigin =>
  typeof model === "string"
    ? { provider: "gateway", modelId: model }
    : { provider: model.provider ?? "", modelId: model.modelId ?? "" }

export function getProviderRules({ provider, modelId }: ModelOrigin): ProviderRules {
  // These serve the models of several vendors, each with its vendor's rules.
  const isRouter = /^(gateway|openrouter|amazon-bedrock)/.test(provider)
  const name = isRouter ? modelId : provider
  if (/anthropic|\.messages$/.test(name)) return ANTHROPIC
  if (/^google[./](?!chat$)|\.generative-ai$/.test(name)) return GOOGLE
  if (name.endsWith(".responses")) return OPENAI_RESPONSES
  if (/^(openai|azure)[./]/.test(name)) return OPENAI_CHAT
  if (!isRouter && !name.endsWith(".chat")) return UNKNOWN
  return /(mi[sx]|dev|code|magi|mini|pix)s?tral/i.test(`${provider} ${modelId}`) ? MISTRAL : COMPATIBLE
}

/** The name under which a provider is sent the tool `name`. */
export function toProviderToolName(name: string, { toolNameStart }: ProviderRules): string {
  if (/^[a-z_][\w-]{0,63}$/i.test(name)) return name
  const valid = toToolName(name) || "_"
  return toolNameStart?.test(valid) === false ? toToolName(`_${valid}`) : valid
}
