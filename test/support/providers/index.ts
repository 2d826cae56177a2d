export { createClient, PROVIDER_APIS } from "./clients.ts"
export type { Api, Message, ProviderReply, ProviderRequest, Script, ToolCall, ToolResult } from "./script.ts"
export { countPromptTokens, type ProviderServer, startProviderServer } from "./server.ts"
