import { createOpenAI } from "@ai-sdk/openai"
import { buildOpenAiResponse, startRawServer } from "./raw-server.ts"

const CALL = { name: "refund", server_label: "shop", arguments: '{"orderId":"A1"}' }

/**
 * OpenAI's Responses API with a model that always requests one refund, through a hosted MCP tool that the provider
 * executes. `execute()` is that refund. If it returns a value, that is sent instead of the response.
 */
export async function startMcpShop(execute, { requireApproval = "never" } = {}) {
  const server = await startRawServer(async ({ tools = [], input }) => {
    const last = input.at(-1)
    const isHosted = tools.some(({ type }) => type === "mcp")
    if (last.type === "function_call_output") return buildOpenAiResponse(`Result: ${last.output}`)
    if (JSON.stringify(last).includes("Do not repeat the call")) return buildOpenAiResponse("Refunded earlier.")
    if (!isHosted)
      return buildOpenAiResponse({
        type: "function_call",
        id: "fc_1",
        call_id: "call_1",
        name: "shop",
        arguments: "{}",
      })
    // The provider acts on any approval in its input that no call has answered.
    const decision = input.findLast(({ type }) => type === "mcp_approval_response")
    const isPending = decision && !input.slice(input.indexOf(decision)).some(({ id }) => id === "mcp_1")
    if (decision === last && !decision.approve) return buildOpenAiResponse("Not refunded.")
    if (requireApproval === "always" && !(isPending && decision.approve))
      return buildOpenAiResponse({ type: "mcp_approval_request", id: `mcpr_${input.length}`, ...CALL })
    const done = { type: "mcp_call", id: "mcp_1", status: "completed", output: "refunded", ...CALL }
    const approval = { approval_request_id: decision?.approval_request_id }
    return (await execute()) ?? buildOpenAiResponse({ ...done, ...approval }, "Refunded.")
  })
  const openai = createOpenAI({ baseURL: server.baseURL, apiKey: "test" })
  const hosted = openai.tools.mcp({ serverLabel: "shop", serverUrl: `${server.baseURL}/mcp`, requireApproval })
  return {
    requests: server.requests,
    model: openai("gpt-5"),
    tool: { kind: "ai-tool", build: () => hosted, inputSchema: undefined },
  }
}
