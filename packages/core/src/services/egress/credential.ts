import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { findHeaderProblem, isOnDomain, parseDomain } from "../../values/urls.ts"

const { optional, NonEmptyString, Literal, Struct } = Schema

/** Every `type` of credential. */
export const CREDENTIAL_TYPES = ["bearer", "header", "query", "basic", "oauth2", "signing"] as const
export type CredentialType = (typeof CREDENTIAL_TYPES)[number]

const NamedValue = Struct({ name: NonEmptyString, value: NonEmptyString })
const Domains = Schema.Array(Schema.String)
const defineType = <Type extends CredentialType, Secret extends Schema.Top>(type: Type, secret: Secret) =>
  Struct({ type: Literal(type), domains: Domains, secret })

/** The schema of each type of credential, without its name. */
export const CREDENTIAL_SCHEMAS = {
  bearer: defineType("bearer", NonEmptyString),
  header: defineType("header", NamedValue),
  query: defineType("query", NamedValue),
  basic: defineType("basic", Struct({ username: Schema.String, password: Schema.String })),
  oauth2: defineType(
    "oauth2",
    Struct({
      tokenUrl: NonEmptyString,
      clientId: NonEmptyString,
      clientSecret: optional(NonEmptyString),
      /** With it the grant is `refresh_token`, and otherwise `client_credentials`. */
      refreshToken: optional(NonEmptyString),
      scope: optional(Schema.String),
      /** How the client authenticates. The default is `body`. */
      clientAuthentication: optional(Schema.Literals(["body", "basic"])),
    }),
  ),
  signing: Struct({ type: Literal("signing"), domains: optional(Domains), secret: NonEmptyString }),
}

/** A secret, and the only hosts that it may be sent to (`host` or `host:port`, without subdomains). */
export type Credential = (typeof CREDENTIAL_SCHEMAS)[CredentialType]["Type"]

/** A credential that is ready for use. An OAuth 2 one has become the `bearer` of its access token. */
export type ResolvedCredential = Exclude<Credential, { type: "oauth2" }> & { readonly isRefreshable?: boolean }

/** A credential cannot be read, decrypted or refreshed. The message never contains a secret. */
export class CredentialError extends Schema.TaggedError<CredentialError>()("CredentialError", {
  message: Schema.String,
  isRetryable: Schema.Boolean,
}) {}

/** Looks a credential up. `rejectedToken` is an access token that a server has refused, and that must be replaced. */
export type CredentialLookup = (
  name: string,
  options?: { readonly rejectedToken?: string | undefined },
) => Effect.Effect<ResolvedCredential | undefined, CredentialError>

/** What a credential adds to a request, and the values that a response must not echo. */
export interface Authorization {
  readonly headers: Readonly<Record<string, string>>
  readonly query?: Readonly<Record<string, string>>
  readonly secrets: readonly string[]
}

/** Hiding anything shorter would damage ordinary text. */
export const MIN_CREDENTIAL_LENGTH = 8

/** Some APIs take their key as the user name, with one of these as the password. */
const PLACEHOLDER_PASSWORD = /^(.?|api_token|x-oauth-basic)$/

/** The first of `secrets` is the value as a header would carry it. A `signing` credential is never sent. */
export function toAuthorization(credential: ResolvedCredential): Authorization | undefined {
  if (credential.type === "signing") return undefined
  if (credential.type === "bearer") {
    // A token is often copied with its scheme.
    const token = credential.secret.replace(/^Bearer +(?=\S)/i, "")
    return { headers: { authorization: `Bearer ${token}` }, secrets: [token] }
  }
  if (credential.type === "basic") {
    const { username, password } = credential.secret
    const encoded = new TextEncoder().encode(`${username}:${password}`).toBase64()
    const key = PLACEHOLDER_PASSWORD.test(password) ? username : password
    const parts = key.length >= MIN_CREDENTIAL_LENGTH ? [key] : []
    return { headers: { authorization: `Basic ${encoded}` }, secrets: [encoded, ...parts] }
  }
  const { name, value } = credential.secret
  const token = value.replace(/^\w+ /, "")
  const secrets = token.length >= MIN_CREDENTIAL_LENGTH ? [value, token] : [value]
  return credential.type === "header"
    ? { headers: { [name.toLowerCase()]: value }, secrets }
    : { headers: {}, query: { [name]: value }, secrets }
}

export const isBoundTo = ({ domains = [] }: { readonly domains?: readonly string[] | undefined }, url: URL) =>
  domains.some((domain) => isOnDomain(url, domain))

/** What the schema cannot state. It never quotes the secret. */
export function findCredentialProblem(credential: Credential): string | undefined {
  const { type, domains = [] } = credential
  if (type !== "signing" && domains.length === 0) return "domains must name at least one host."
  const invalid = domains.find((domain) => !parseDomain(domain))
  if (invalid !== undefined)
    return `domains has ${JSON.stringify(invalid)}. Write a host, such as "api.example.com", without a scheme, a path or a wildcard.`
  if (type === "oauth2") {
    const { tokenUrl, clientSecret, refreshToken } = credential.secret
    if (!/^https?:$/.test(URL.parse(tokenUrl)?.protocol ?? "")) return "secret.tokenUrl must be an http(s) URL."
    return clientSecret || refreshToken ? undefined : "secret needs a clientSecret or a refreshToken."
  }
  for (const [name, value] of Object.entries(toAuthorization(credential)?.headers ?? {})) {
    const problem = findHeaderProblem(name, value)
    if (problem) return `secret is sent as the header "${name}", which ${problem}.`
  }
  return undefined
}
