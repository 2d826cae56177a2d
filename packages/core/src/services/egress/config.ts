import { option, type OptionFields } from "../../values/check-options.ts"
import type { EgressTransport } from "./transport.ts"

/** A secret, and the only hosts that it may be sent to (`host` or `host:port`, without subdomains). */
export interface EgressSecret {
  readonly value: string
  readonly domains: readonly string[]
}

/** The host's rules for the requests of `http` nodes, connections and machines. */
export interface EgressConfig {
  /** Host names, addresses or CIDR ranges that may be reached although they are not public. */
  readonly allow?: readonly string[]
  /** Looks up `${secret:NAME}` at the time of each request. */
  readonly secrets?: (name: string) => EgressSecret | undefined | Promise<EgressSecret | undefined>
  /** The addresses of a host name. The Node layer defaults to the system's; without one, only literals are checked. */
  readonly resolve?: (hostname: string) => Promise<readonly string[]>
  /** With no resolver, reject every host name that is not in `allow`. Only a platform with no private network can do without. */
  readonly refuseUnresolved?: boolean
  /** Sends a request that has passed every check. */
  readonly transport?: EgressTransport
  /** For one request, with its lookups, redirects and body. Default 30,000. */
  readonly timeoutMs?: number
  /** Default 20 MiB, and 1 MiB for a machine. */
  readonly maxResponseBytes?: number
}

export const EGRESS_OPTIONS: OptionFields<EgressConfig> = {
  allow: option.strings,
  secrets: option.function,
  resolve: option.function,
  refuseUnresolved: option.boolean,
  transport: option.function,
  timeoutMs: option.positive,
  maxResponseBytes: option.limit,
}
