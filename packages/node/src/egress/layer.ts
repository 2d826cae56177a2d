import { lookup } from "node:dns/promises"
import type * as Layer from "effect/Layer"
import { Egress, type EgressConfig } from "#internal/core"
import { pinnedTransport } from "./transport.ts"

/** Egress that resolves each hostname once, checks every address, and connects only to those addresses. */
export function nodeEgressLayer(config: EgressConfig = {}): Layer.Layer<Egress> {
  const { resolve = resolveHostname, transport = pinnedTransport } = config
  return Egress.layer({ ...config, resolve, transport })
}

async function resolveHostname(hostname: string): Promise<string[]> {
  const found = await lookup(hostname, { all: true })
  return found.map(({ address }) => address)
}
