import * as IpNetwork from "effect/net/IpNetwork"
import * as NetAddress from "effect/net/NetAddress"
import * as Result from "effect/Result"
import { isOnDomain, parseDomain } from "../../values/urls.ts"

const NON_PUBLIC_NETWORKS = [
  "0.0.0.0/8", // this host
  "10.0.0.0/8", // private
  "100.64.0.0/10", // carrier-grade NAT, and some clouds' own services
  "127.0.0.0/8", // loopback
  "168.63.129.16/32", // Azure's service for its own machines
  "169.254.0.0/16", // link-local
  "172.16.0.0/12", // private
  "192.0.0.0/24", // protocol assignments
  "192.168.0.0/16", // private
  "198.18.0.0/15", // benchmarking
  "224.0.0.0/3", // multicast, reserved and broadcast
  "::/3", // with the next two, all but global unicast: loopback, unique-local, link-local and multicast
  "4000::/2",
  "8000::/1",
  "2001::/32", // Teredo and 6to4, which tunnel to any IPv4 address
  "2002::/16",
].map(IpNetwork.fromStringUnsafe)

const nat64 = IpNetwork.fromStringUnsafe("64:ff9b::/96")

/** Parses an address, with or without brackets. An IPv6 form of an IPv4 address is read as the address it reaches. */
export function parseAddress(text: string): NetAddress.IpAddress | undefined {
  const address = Result.getOrUndefined(NetAddress.ipFromString(stripBrackets(text)))
  if (address === undefined) return undefined
  if (NetAddress.isIpv6Address(address) && IpNetwork.contains(nat64, address)) {
    return NetAddress.ipv4FromBytesUnsafe(Uint8Array.from(NetAddress.ipv6ToOctets(address).slice(12)))
  }
  return NetAddress.toCanonical(address)
}

export function stripBrackets(hostname: string): string {
  return hostname.replace(/^\[(.*)\]$/, "$1")
}

/** False for text that is not an address. */
export function isPublicAddress(text: string): boolean {
  return isWithin(NON_PUBLIC_NETWORKS, text) === false
}

/** The host's exceptions, from `config.egress.allow`. Throws on an entry that could never match. */
export function compileAllowList(entries: readonly string[]) {
  const networks: IpNetwork.IpNetwork[] = []
  const domains: string[] = []
  for (const entry of entries) {
    const address = parseAddress(entry)
    const network = address
      ? IpNetwork.makeUnsafe(address, NetAddress.width(address))
      : Result.getOrUndefined(IpNetwork.fromString(entry))
    if (network !== undefined) networks.push(network)
    else if (parseDomain(entry) !== undefined) domains.push(entry)
    else throw new Error(`"${entry}" in egress.allow is not a host name, an address or a CIDR range.`)
  }
  return {
    hasHost: (url: URL) => domains.some((domain) => isOnDomain(url, domain)),
    hasAddress: (text: string) => isWithin(networks, text) === true,
  }
}

function isWithin(networks: readonly IpNetwork.IpNetwork[], text: string): boolean | undefined {
  const address = parseAddress(text)
  return address && networks.some((network) => IpNetwork.contains(network, address))
}
