// The part of the MCP SDK that Weft uses. The build bundles it, so a host does not install the SDK's 10 MB.
export {
  type CallToolResult,
  createMcpHandler,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type Tool,
} from "@modelcontextprotocol/server"
