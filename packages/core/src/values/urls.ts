/** Where a machine's tools may send requests, as its author wrote it. */
export interface Server {
  /** The one host that tools may reach, without its subdomains. With a port, only that port. */
  readonly domain?: string
  /** A webhook tool is a POST to `<toolWebhookUrl>/<name>`. */
  readonly toolWebhookUrl?: string
  /** Sent with every request. A value may contain `${secret:NAME}`. */
  readonly headers?: Readonly<Record<string, string>>
}

/** Headers that choose the site or frame the message, which only the transport may set. */
const transportHeaders = /^(host|connection|content-length|transfer-encoding|upgrade|expect|keep-alive|te|trailer)$/i

/** Parses an http or https URL that carries no credentials. */
export function parseHttpUrl(text: string, base?: URL): URL | undefined {
  const url = URL.parse(text, base?.href)
  if (url === null || !/^https?:$/.test(url.protocol) || url.username !== "" || url.password !== "") return undefined
  return url
}

/** A URL's host name, without the final dot that would give one host two spellings. */
export function getHostname(url: URL): string {
  return url.hostname.replace(/\.$/, "")
}

/** Reads `host` or `host:port`, normalised as a URL's would be. */
export function parseDomain(domain: string): { hostname: string; port: number | undefined } | undefined {
  const url = /[\s/\\?#@*]/.test(domain) ? undefined : parseHttpUrl(`http://${domain}`)
  if (url === undefined) return undefined
  return { hostname: getHostname(url), port: /:\d+$/.test(domain) ? getPort(url) : undefined }
}

export function isOnDomain(url: URL, domain: string): boolean {
  const allowed = parseDomain(domain)
  return allowed?.hostname === getHostname(url) && (allowed.port === undefined || allowed.port === getPort(url))
}

/** Why a header cannot be sent, as the end of a sentence. It never quotes the value. */
export function findHeaderProblem(name: string, value: unknown): string | undefined {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return "has a name that HTTP does not allow"
  if (transportHeaders.test(name)) return "cannot be set by a workflow"
  if (typeof value !== "string" || /[^\t -~\xa0-\xff]/.test(value)) return "must be one line of Latin-1 text"
  return undefined
}

function getPort(url: URL): number {
  if (url.port !== "") return Number(url.port)
  return url.protocol === "https:" ? 443 : 80
}
