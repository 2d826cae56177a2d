// The settings of an HTTP request, for an `http` node and for a compensation.
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { withDefault } from "../../values/schema-fields.ts"
import { fillJsonTemplate, fillTemplate } from "../../values/template.ts"
import { findHeaderProblem, parseHttpUrl } from "../../values/urls.ts"
import type { Report } from "./descriptor.ts"
import { Binding, Bindings, flattenBindings } from "./fields.ts"

const { optional } = Schema

export const HttpRequest = Schema.Struct({
  method: withDefault(Schema.NonEmptyString, "GET"),
  url: Binding,
  query: Bindings,
  headers: Bindings,
  body: optional(Binding),
  /** An object for the body, field by field. */
  bodyFields: optional(Schema.Record(Schema.String, Binding)),
  bodyType: withDefault(Schema.Literals(["json", "form", "text", "multipart"]), "json"),
  credential: optional(Schema.NonEmptyString),
  idempotencyHeader: optional(Schema.NonEmptyString),
  needsApproval: optional(Schema.Boolean),
})
export type HttpRequest = typeof HttpRequest.Type

export const isHttpRead = ({ method }: Pick<HttpRequest, "method">) => /^(GET|HEAD)$/i.test(method)

export const getHttpRecovery = (request: Pick<HttpRequest, "method" | "idempotencyHeader">) =>
  isHttpRead(request) ? "read-only" : request.idempotencyHeader ? "idempotent-write" : "unknown-outcome"

/** The scheme and the host of a URL's text, and the rest. */
export const splitUrl = (text: string) =>
  /^(\s*https?:\/\/[^/\\?#]*)?(.*)$/is.exec(text)!.slice(1) as [string | undefined, string]

const getUrlText = ({ url }: HttpRequest) =>
  url.kind === "template" ? url.template : url.kind === "literal" ? String(url.value) : undefined

/** What stands for a tool's id in waits, spans, fixtures and repairs, as in `POST api.example.com`. A path may be secret. */
export function getHttpToolId(request: HttpRequest): string {
  const host = URL.parse(splitUrl(getUrlText(request) ?? "")[0] ?? "")?.host
  return `${request.method.toUpperCase()} ${host ?? "*"}`
}

export const isHttpToolId = (toolId: string) => /^[A-Z-]+ \S+$/.test(toolId)

export const getHttpBindings = ({ url, query, headers, body, bodyFields }: HttpRequest) => ({
  url,
  body,
  ...flattenBindings("query", query),
  ...flattenBindings("headers", headers),
  ...flattenBindings("bodyFields", bodyFields),
})

/** `prefix` is the path of the request in its node. */
export function checkHttpRequest(request: HttpRequest, report: Report, prefix: string): void {
  const { method, url, headers, body, bodyFields, bodyType, idempotencyHeader } = request
  const reject = (field: string, problem: string) => report(`${prefix}.${field} ${problem}`, `${prefix}.${field}`)
  if (!/^[a-z][a-z-]*$/i.test(method)) reject("method", `must be an HTTP method, not ${JSON.stringify(method)}.`)

  const text = getUrlText(request)
  const [origin = ""] = splitUrl(text ?? "")
  if (text?.trim() === "") reject("url", "is empty.")
  else if (url.kind === "template" && (origin || url.template.trimStart().slice(0, 2)).includes("${"))
    reject("url", "inserts a value into its scheme or host. Write the host out, or bind the whole URL to one value.")
  else if (text !== undefined && !parseHttpUrl(url.kind === "template" ? fillTemplate(text, () => "x") : text))
    reject("url", "must start with https:// or http://, and have no user name or password. Use a credential for those.")

  for (const name of [...Object.keys(headers), ...(idempotencyHeader ? [idempotencyHeader] : [])]) {
    const problem = findHeaderProblem(name, "")
    if (problem)
      reject(name === idempotencyHeader ? "idempotencyHeader" : "headers", `names "${name}", which ${problem}.`)
  }

  const hasFields = Object.keys(bodyFields ?? {}).length > 0
  if (body && hasFields) reject("bodyFields", "and body are both set. Remove one.")
  else if ((body || hasFields) && isHttpRead(request))
    reject("body", `is set, and a ${method} request cannot have one.`)
  else if (hasFields && bodyType === "text") reject("bodyFields", `needs a bodyType other than "text".`)
  else if (body?.kind === "template" && bodyType === "multipart")
    reject("body", `cannot be a template. Use bodyFields.`)
  else if (body?.kind === "template" && bodyType === "json") {
    if (Result.isFailure(Result.try(() => JSON.parse(fillJsonTemplate(body.template, () => 0)))))
      reject("body", `is a template that is not JSON. Correct it, or set bodyType to "text".`)
  }
}
