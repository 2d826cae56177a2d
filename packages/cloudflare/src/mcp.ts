// An entry point of its own: a bundler includes the MCP SDK in every Worker that can reach it.
import type { McpLoader } from "#internal/rpc/integrations"
import { loadMcpRoute } from "#internal/rpc/mcp"

/** Enables `weft.createMcpHandler`. Pass it to `createCloudflareWeft` as `mcp`. */
export const workerdMcp: McpLoader = loadMcpRoute
