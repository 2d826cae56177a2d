// `#internal/rpc/mcp`: an entry point of its own, because a bundler includes the MCP SDK wherever this is reachable.

/** Loads the MCP route. */
export const loadMcpRoute = async () => (await import("./mcp/handler.ts")).createMcpRoute
