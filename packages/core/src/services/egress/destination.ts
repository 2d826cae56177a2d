import * as Effect from "effect/Effect"
import { compileAllowList, isPublicAddress, parseAddress, stripBrackets } from "./addresses.ts"
import type { EgressConfig } from "./config.ts"
import { EgressFailed, EgressRefused } from "./errors.ts"
import { getHostname } from "../../values/urls.ts"

/** A URL that may be requested. */
export interface Destination {
  readonly url: URL
  readonly addresses: readonly string[]
  /** Whether the host put it in `allow`, and so trusts the network path to it. */
  readonly isListed: boolean
}

/** Builds the check that every request and every redirect passes before anything is sent. */
export function createDestinationCheck({ allow = [], resolve, refuseUnresolved }: EgressConfig) {
  const allowed = compileAllowList(allow)

  function resolveAddresses(tool: string, url: URL): Effect.Effect<readonly string[], EgressFailed> {
    if (parseAddress(url.hostname) !== undefined) return Effect.succeed([stripBrackets(url.hostname)])
    if (resolve === undefined) return Effect.succeed([])
    const createLookupError = () =>
      new EgressFailed({ tool, reason: "lookup", detail: `"${url.hostname}" was not found` })
    return Effect.tryPromise({ try: () => resolve(url.hostname), catch: createLookupError }).pipe(
      Effect.filterOrFail((addresses) => addresses.length > 0, createLookupError),
    )
  }

  return Effect.fnUntraced(function* (
    tool: string,
    url: URL,
  ): Effect.fn.Return<Destination, EgressRefused | EgressFailed> {
    const addresses = yield* resolveAddresses(tool, url)
    if (allowed.hasHost(url)) return { url, addresses, isListed: true }
    if (refuseUnresolved && addresses.length === 0) {
      const detail = `this engine cannot check where "${url.hostname}" leads. List it in egress.allow, or set egress.resolve`
      return yield* new EgressRefused({ tool, reason: "address", detail })
    }

    // With no resolver, the names reserved for loopback are all that can be recognised.
    const known = addresses.length === 0 && /(^|\.)localhost$/.test(getHostname(url)) ? ["127.0.0.1"] : addresses
    if (!known.every((address) => isPublicAddress(address) || allowed.hasAddress(address))) {
      const detail = `"${url.hostname}" is a loopback, private or link-local address that is not in egress.allow`
      return yield* new EgressRefused({ tool, reason: "address", detail })
    }
    return { url, addresses, isListed: known.length > 0 && known.every(allowed.hasAddress) }
  })
}
