// Turns the bindings of an HTTP request into values. What a template inserts stays data, wherever it lands.
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { NodeError } from "../values/errors.ts"
import { formatPreview, isRecord } from "../values/json.ts"
import { fillJsonTemplate, fillTemplate, fillXmlTemplate, toText } from "../values/template.ts"
import { parseJsonWithIntegerStrings } from "../values/unsafe-integer.ts"
import { type Outputs, resolveBinding, resolveBindings, resolveTemplateInputs } from "./bindings.ts"
import type { Template } from "./kinds/fields.ts"
import type { HttpRequest } from "./kinds/http-request.ts"

/** A request as an approver and the trace see it. It never contains its credential. */
export interface HttpArguments {
  readonly method: string
  readonly url: string
  readonly query?: Readonly<Record<string, unknown>> | undefined
  readonly headers?: Readonly<Record<string, unknown>> | undefined
  readonly body?: unknown
}

/** `isSimulated` is whether the request will not be sent. */
export function resolveHttpArguments(request: HttpRequest, outputs: Outputs, isSimulated: boolean): HttpArguments {
  const resolveIfAny = (bindings: HttpRequest["query"] = {}) =>
    Object.keys(bindings).length > 0 ? resolveBindings(bindings, outputs) : undefined
  const url =
    request.url.kind === "template"
      ? fillUrl(request.url.template, resolveUrlInputs(request.url, outputs, isSimulated))
      : resolveBinding(request.url, outputs)
  if (typeof url !== "string") throw new NodeError({ message: `url must be a string, not ${formatPreview(url)}.` })
  const headers = resolveIfAny(request.headers)
  return {
    method: request.method.toUpperCase(),
    url,
    query: resolveIfAny(request.query),
    headers,
    body: resolveIfAny(request.bodyFields) ?? resolveBody(request, outputs, headers),
  }
}

const isSimulatedOutput = (output: unknown): boolean =>
  isRecord(output) && (output.simulated === true || (isRecord(output.body) && output.body.simulated === true))

/** A simulated write returns no id, so a simulated request that would insert one gets a placeholder. */
function resolveUrlInputs(url: Template, outputs: Outputs, isSimulated: boolean) {
  const values = resolveTemplateInputs(url, outputs)
  if (!isSimulated) return values
  return Record.map(url.inputs, (input, name) =>
    input.kind === "ref" && isSimulatedOutput(outputs.outputOf(input.nodeId))
      ? (values[name] ?? "simulated")
      : values[name],
  )
}

const encodeValue = (value: unknown) => encodeURIComponent(toText(value).toWellFormed())

export function fillUrl(template: string, values: Readonly<Record<string, unknown>>): string {
  const pathEnd = template.search(/[?#]|$/)
  const segments = template.slice(0, pathEnd).split("/")
  const path = segments.map((segment) => {
    const filled = fillTemplate(segment, (name) => {
      if (values[name] !== undefined && values[name] !== null) return encodeValue(values[name])
      const problem = values[name] === null ? "null" : "missing"
      throw new NodeError({ message: `url: \${${name}} is ${problem}, which would change the URL's path.` })
    })
    // `DELETE /users/${id}` must not become a request for `/users/` or for `/`.
    if (filled !== segment && /^(\.|%2e){0,2}$/i.test(filled))
      throw new NodeError({
        message: `url: ${segment} is ${JSON.stringify(filled)}, which would change the URL's path.`,
      })
    return filled
  })
  return path.join("/") + fillTemplate(template.slice(pathEnd), (name) => encodeValue(values[name]))
}

function resolveBody(
  { body, bodyType }: HttpRequest,
  outputs: Outputs,
  headers: HttpArguments["headers"] = {},
): unknown {
  if (body?.kind !== "template") {
    const value = body && resolveBinding(body, outputs)
    return bodyType === "json" ? parseIfJsonText(value) : value
  }
  const values = resolveTemplateInputs(body, outputs)
  const getValue = (name: string) => values[name]
  if (bodyType === "json") return parseJsonWithIntegerStrings(fillJsonTemplate(body.template, getValue))
  // A text body is escaped for the format that its header declares.
  const contentType = toText(Object.entries(headers).findLast(([name]) => /^content-type$/i.test(name))?.[1])
  if (bodyType === "form" || /x-www-form-urlencoded/i.test(contentType))
    return fillTemplate(body.template, (name) => encodeValue(values[name]))
  if (/json\s*(;|$)/i.test(contentType)) return fillJsonTemplate(body.template, getValue)
  return (/[/+]xml\s*(;|$)/i.test(contentType) ? fillXmlTemplate : fillTemplate)(body.template, getValue)
}

/** The text of an object or an array, as an agent writes it or an author pastes it, is not encoded a second time. */
const parseIfJsonText = (value: unknown) =>
  typeof value === "string" && /^\s*[{[]/.test(value)
    ? Result.getOrElse(
        Result.try(() => parseJsonWithIntegerStrings(value)),
        () => value,
      )
    : value
