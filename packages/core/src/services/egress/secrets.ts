import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { EgressConfig } from "./config.ts"
import { type CredentialLookup, MIN_CREDENTIAL_LENGTH, type ResolvedCredential, toAuthorization } from "./credential.ts"
import type { Destination } from "./destination.ts"
import { EgressRefused } from "./errors.ts"
import { isOnDomain } from "../../values/urls.ts"

const placeholder = /\$\{secret:([^${}]*)\}/g

/** Fills in `${secret:NAME}` for one destination. Returns the headers, and the values that went into them. */
export const fillSecrets = Effect.fnUntraced(function* (
  {
    lookUp,
    lookUpCredential,
  }: { readonly lookUp: EgressConfig["secrets"]; readonly lookUpCredential: CredentialLookup | undefined },
  tool: string,
  { url, isListed }: Destination,
  templates: Readonly<Record<string, string>>,
) {
  const names = Object.values(templates).flatMap((value) =>
    [...value.matchAll(placeholder)].map(([, name = ""]) => name),
  )
  const values = new Map<string, string>()
  for (const name of new Set(names)) {
    const reject = (problem: string) =>
      new EgressRefused({ tool, reason: "secret", detail: `secret "${name}" ${problem}` })
    if (url.protocol !== "https:" && !isListed) return yield* reject("may be sent only over https")
    // What the host's callback threw is dropped, since it might quote the secret.
    const secret =
      (yield* Effect.tryPromise({ try: async () => lookUp?.(name), catch: () => reject("could not be read") })) ??
      (yield* Effect.mapBoth(lookUpCredential?.(name) ?? Effect.undefined, {
        onSuccess: toSecret,
        onFailure: ({ message }) => reject(`could not be read: ${message.replace(/\.$/, "")}`),
      }))
    // One message for both cases, so that an author cannot learn which secrets exist.
    if (!secret?.domains?.some((domain) => isOnDomain(url, domain))) {
      return yield* reject(`is not one that the host provides for "${url.host}"`)
    }
    // As when it is read from an environment variable that is not set.
    if (typeof secret.value !== "string" || secret.value === "") return yield* reject("has no value")
    values.set(name, secret.value)
  }
  const fill = (template: string) => template.replace(placeholder, (_, name: string) => values.get(name) ?? "")
  return { headers: Record.map(templates, fill), secrets: [...values.values(), ...listCredentials(templates)] }
})

function toSecret(credential: ResolvedCredential | undefined) {
  const value = credential && toAuthorization(credential)?.secrets[0]
  return value === undefined ? undefined : { value, domains: credential!.domains }
}

export const CREDENTIAL_HEADER = /auth|key|token|secret|cookie|password/i

/** The credentials that an author wrote straight into headers, without a scheme such as `Bearer`. */
const listCredentials = (headers: Readonly<Record<string, string>>): string[] =>
  Object.entries(headers)
    .filter(([name]) => CREDENTIAL_HEADER.test(name))
    .map(([, value]) => value.replace(/^\w+ /, ""))
    .filter((value) => value.length >= MIN_CREDENTIAL_LENGTH)

/** Hides secrets that a server echoed, as they are or escaped for JSON, HTML or a URL, before a trace can record them. */
export function createRedactor(secrets: readonly string[]): (text: string) => string {
  // HTTP drops the spaces around a header's value.
  const trimmed = [...new Set(secrets.map((secret) => secret.trim()))].filter((secret) => secret !== "")
  if (trimmed.length === 0) return (text) => text
  const patterns = [...new Set(trimmed.flatMap((secret) => [secret, secret.replaceAll("\\", "\\\\")]))]
    .toSorted((a, b) => b.length - a.length)
    .map((secret) => secret.replace(/\W/g, listEncodings))
  const echoed = new RegExp(patterns.join("|"), "g")
  return (text) => text.replace(echoed, "[secret]")
}

const NAMED_ESCAPES: Record<string, string> = {
  '"': "&quot;",
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  " ": "\\+",
  "\t": "\\\\t",
}

/** A pattern for a number in hexadecimal, in either case. */
const toHex = (number: number, digits: number) =>
  number
    .toString(16)
    .padStart(digits, "0")
    .replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`)

/** Encoders differ in which characters they escape, so each character may have any of its forms. */
function listEncodings(character: string): string {
  const code = character.charCodeAt(0)
  const percent = [...new TextEncoder().encode(character)].map((byte) => `%${toHex(byte, 2)}`)
  const forms = [
    `\\\\u${toHex(code, 4)}`,
    percent.join(""),
    `&#0*${code};`,
    `&#x0*${toHex(code, 1)};`,
    NAMED_ESCAPES[character] ?? [],
  ]
  // A secret's own backslashes are doubled all at once, above: were each optional, a run of them would backtrack.
  const literal = `${'"/'.includes(character) ? "\\\\?" : ""}\\u${code.toString(16).padStart(4, "0")}`
  return `(?:${[...forms.flat(), literal].join("|")})`
}
