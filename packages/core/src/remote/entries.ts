// A `RemoteTool` as a registry entry.
import * as Effect from "effect/Effect"
import type { Manifest } from "../graph/manifest.ts"
import type { RemoteTool } from "../graph/remote-tool.ts"
import type { ToolRegistryEntry } from "../services/tool-entry.ts"
import { getNetwork } from "../tools/attempt.ts"
import { NonRetryableError } from "../values/retry.ts"
import { createArgumentSchema } from "./argument-schema.ts"
import { type HttpOutput, isRetryableHttpError } from "./http-request.ts"
import { callMcpTool, formatMcpOutput } from "./mcp.ts"
import { callOperation } from "./openapi-call.ts"

export function createRemoteEntry(tool: RemoteTool): ToolRegistryEntry {
  const { id, name, description, recovery, needsApproval, target } = tool
  return {
    id,
    name,
    description,
    kind: "function",
    inputSchema: createArgumentSchema(tool),
    recovery,
    needsApproval,
    isRetryable: isRetryableHttpError,
    hasUntrustedOutput: true,
    toModelOutput: target.kind === "mcp" ? formatMcpOutput : ({ status, body }: HttpOutput) => ({ status, body }),
    build: () => (args: Record<string, unknown>, call) => {
      const network = getNetwork(call)
      if (!network) return Effect.fail(new NonRetryableError(`The tool "${id}" can be called only in a run.`))
      return target.kind === "mcp"
        ? callMcpTool(network, tool, args)
        : callOperation(network, tool, target, args, call.idempotencyKey)
    },
  }
}

type Registry = ReadonlyMap<string, ToolRegistryEntry>
const registries = new WeakMap<Manifest, WeakMap<Registry, Registry>>()

/** `registry` with the tools that `manifest` has frozen. None of them replaces one of the host's. */
export function withFrozenTools(registry: Registry, manifest: Manifest): Registry {
  if (manifest.tools.length === 0) return registry
  return registries
    .getOrInsertComputed(manifest, () => new WeakMap())
    .getOrInsertComputed(
      registry,
      () => new Map([...manifest.tools.map((tool) => [tool.id, createRemoteEntry(tool)] as const), ...registry]),
    )
}
