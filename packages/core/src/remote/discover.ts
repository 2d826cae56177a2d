// Asks a connection's source what it offers.
import * as Effect from "effect/Effect"
import type { Offer } from "../graph/remote-tool.ts"
import { getErrorMessage } from "../values/errors.ts"
import { parseHttpUrl } from "../values/urls.ts"
import { USER_AGENT } from "./http-request.ts"
import { type Access, listMcpTools } from "./mcp.ts"

/** A remote MCP server, or an OpenAPI 3 document. */
export interface ConnectionSource {
  readonly kind: "mcp" | "openapi"
  /** The server's endpoint, or the address of the document. */
  readonly url?: string | undefined
  /** In place of `url`: the document, or its text as JSON or YAML. */
  readonly document?: unknown
  /** Replaces the document's `servers`. */
  readonly baseUrl?: string | undefined
  readonly credential?: string | undefined
}

/** Fails with a sentence. */
export function discoverOperations(access: Access, source: ConnectionSource): Effect.Effect<Offer, string> {
  const { kind, document, baseUrl, credential } = source
  const url = source.url?.trim()
  if (url !== undefined && !parseHttpUrl(url))
    return Effect.fail("url must start with https:// or http://, and have no user name or password.")
  if (kind === "mcp") {
    if (url === undefined || document !== undefined || baseUrl !== undefined)
      return Effect.fail(`The kind "mcp" needs url, and takes neither document nor baseUrl.`)
    return Effect.mapError(listMcpTools(access, { url, credential, subject: new URL(url).host }), getErrorMessage)
  }
  if ((url === undefined) === (document === undefined))
    return Effect.fail(`The kind "openapi" needs either url or document.`)
  const content = url === undefined ? Effect.succeed(document) : downloadDocument(access, url, credential)
  return Effect.flatMap(content, (given) =>
    Effect.tryPromise({
      try: async () => (await import("./openapi-document.ts")).readOpenApiDocument(given, { url, baseUrl }),
      catch: (thrown) => `The OpenAPI document cannot be read: ${getErrorMessage(thrown).trim().replace(/\.$/, "")}.`,
    }),
  )
}

/** Most documents are public, and on another host than their API, so the credential is sent only if it is asked for. */
const downloadDocument = Effect.fnUntraced(function* (
  { egress, lookUpCredential }: Access,
  url: string,
  credential?: string,
) {
  const download = (credentialName?: string) =>
    Effect.mapError(
      egress.request(
        { tool: "OpenAPI document", credentialName, lookUpCredential, isWrite: false },
        {
          url,
          method: "GET",
          headers: { accept: "application/json, application/yaml, */*;q=0.8", "user-agent": USER_AGENT },
        },
      ),
      (error) => `The OpenAPI document cannot be downloaded: ${"detail" in error ? `${error.detail}.` : error.message}`,
    )
  let response = yield* download()
  if (credential && (response.status === 401 || response.status === 403)) response = yield* download(credential)
  if (response.status === 200) return response.redact(new TextDecoder().decode(response.body))
  return yield* Effect.fail(`The OpenAPI document cannot be downloaded: url returned the status ${response.status}.`)
})
