// An HTTP request as a tool call, so that it is approved, simulated, started once and reconciled like any other.
import type { Outputs } from "../../graph/bindings.ts"
import { type HttpArguments, resolveHttpArguments } from "../../graph/http-arguments.ts"
import { getHttpRecovery, getHttpToolId, type HttpRequest } from "../../graph/kinds/http-request.ts"
import type { ExecutionPolicy } from "../../graph/schema.ts"
import { isRetryableHttpError, sendHttpRequest, toHttpOutput } from "../../remote/http-request.ts"
import type { ToolRegistryEntry } from "../../services/tool-entry.ts"
import type { CallRequest } from "../../tools/call.ts"
import { isSimulated } from "../../tools/simulation.ts"
import { isLostResponse } from "../../values/lost-response.ts"
import type { Run } from "./Run.ts"

export function resolveRequest({ context }: Run, request: HttpRequest, outputs: Outputs): HttpArguments {
  const isSimulatedCall =
    context.simulate === true &&
    isSimulated(context, { id: getHttpToolId(request), description: "", recovery: getHttpRecovery(request) })
  return resolveHttpArguments(request, outputs, isSimulatedCall)
}

/** What `callTool` needs to send `request`, apart from its key and its `HttpArguments`. */
export function describeHttpCall(run: Run, request: HttpRequest, execution: ExecutionPolicy | undefined) {
  const toolId = getHttpToolId(request)
  const settings = { ...request, toolId, timeoutMs: execution?.timeoutMs }
  const entry: ToolRegistryEntry = {
    id: toolId,
    kind: "function",
    description: "",
    internal: true,
    recovery: getHttpRecovery(request),
    needsApproval: request.needsApproval,
    isRetryable: isRetryableHttpError,
    hasUntrustedOutput: true,
    build: () => (args: HttpArguments, call) => sendHttpRequest(run, settings, args, call.idempotencyKey),
  }
  return { toolId, entry, isLostResponse, simulate: toHttpOutput } satisfies Partial<CallRequest>
}
